"""Draws the speed-ups: a bar for each case, or a dot for each where there are too many to name."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .case import NEVER_SLOWER, Cache
from .report import headline, speed_up
from .result import Result

MOST_BARS = 70
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
MET, MISSED = "#336791", "#d9622b"


def _colours(results: Sequence[Result]) -> list[str]:
    return [MISSED if result.is_too_slow else MET for result in results]


def _bars(axes: Axes, results: Sequence[Result]) -> None:
    rows = range(len(results))
    ratios = [result.rounds.speed_up for result in results]
    axes.barh(rows, [ratio - 1 for ratio in ratios], left=1, color=_colours(results))
    axes.set_yticks(rows, [result.case.name for result in results], fontsize=9)
    axes.set_ylim(len(results) - 0.4, -0.6)
    for row, result in enumerate(results):
        end = max(1, ratios[row], result.target)
        axes.text(end * 1.04, row, speed_up(result), va="center", fontsize=9)
        if result.target > 1:
            axes.plot(result.target, row, "|", color="black", markersize=11)


def _dots(axes: Axes, results: Sequence[Result]) -> None:
    states = [state for state in Cache if any(r.case.cache is state for r in results)]
    for row, state in enumerate(states):
        group = [result for result in results if result.case.cache is state]
        heights = [row + 0.7 * (n / len(group) - 0.5) for n in range(len(group))]
        axes.scatter([r.rounds.speed_up for r in group], heights, s=14, c=_colours(group))
    axes.set_yticks(range(len(states)), [state.value for state in states])
    axes.axvline(NEVER_SLOWER, color=MISSED, linewidth=0.6, linestyle=":")
    axes.invert_yaxis()


def draw(paths: Sequence[Path], title: str, results: Sequence[Result]) -> None:
    has_bars = len(results) <= MOST_BARS
    height = 1.6 + 0.22 * len(results) if has_bars else 5
    figure = Figure(figsize=(9, height), layout="constrained")
    axes = figure.subplots()
    axes.set_xscale("log")
    (_bars if has_bars else _dots)(axes, results)

    ratios = [result.rounds.speed_up for result in results]
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.minorticks_off()
    axes.set_xlim(min(1, *ratios) * 0.85, max(*ratios, *(r.target for r in results)) * 1.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_axisbelow(True)
    axes.grid(axis="x", color="#dddddd")
    axes.spines[["top", "right"]].set_visible(False)
    key = "tick: target; orange: missed" if has_bars else "a dot for each case; orange: missed"
    axes.set_xlabel(f"speed-up over stock ({key})")
    figure.suptitle(f"{title}\n{headline(results)}", fontsize=11)
    for path in paths:
        figure.savefig(path, dpi=110)
