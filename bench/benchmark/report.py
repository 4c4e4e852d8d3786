"""Writes results as a line of progress, a Markdown table and a CSV file."""

import csv
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from .result import Result


def _figure(value: float | None, digits: int = 3) -> str:
    """So many significant digits, and never an exponent."""
    if value is None:
        return ""
    return f"{value:.0f}" if value >= 10**digits else f"{value:#.{digits}g}".rstrip(".")


def _milliseconds(seconds: float | None, capped: bool = False) -> str:
    return "" if seconds is None else ("> " if capped else "") + _figure(seconds * 1000)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def speed_up(result: Result) -> str:
    return ("at least " if result.rounds.capped else "") + f"{_figure(result.rounds.speed_up)}x"


def _interval(result: Result) -> str:
    return " to ".join(map(_figure, result.rounds.interval)) if len(result.rounds.ours) > 1 else ""


def _target(result: Result) -> str:
    if result.allowed_heap_pages is not None:
        return f"{result.allowed_heap_pages} pages"
    share, loss = result.target_device_share, result.case.harmless_loss_seconds
    text = f"{result.target:g}x" + (f" or {loss * 1e6:g} µs" if loss else "")
    return text + (f", {share:.0%} of fio" if share else "")


def _look_ahead(result: Result) -> str:
    blocks = result.blocks_requested
    return "" if blocks is None else f"{blocks} blocks" if blocks else "no"


def _if_timed(cell: Callable[[Result], str]) -> Callable[[Result], str]:
    return lambda result: cell(result) if result.is_timed else ""


COLUMNS: dict[str, Callable[[Result], str]] = {
    "case": lambda r: r.case.name,
    "stock ms": _if_timed(
        lambda r: _milliseconds(statistics.median(r.rounds.stock), r.rounds.capped)
    ),
    "other plan ms": lambda r: _milliseconds(r.other_plan_seconds, r.other_plan_capped),
    "ours ms": _if_timed(lambda r: _milliseconds(statistics.median(r.rounds.ours))),
    "fio limit ms": lambda r: _milliseconds(r.device_seconds),
    "share of fio": lambda r: _percent(r.device_share),
    "stock in index scans": lambda r: _percent(r.index_scan_share),
    "stock pages": lambda r: str(r.heap_pages[0]) if r.heap_pages else "",
    "our pages": lambda r: str(r.heap_pages[1]) if r.heap_pages else "",
    "speed-up": _if_timed(speed_up),
    "interval": _if_timed(_interval),
    "rounds": _if_timed(lambda r: str(len(r.rounds.ours))),
    "look-ahead": _look_ahead,
    "target": _target,
    "verdict": lambda r: r.verdict,
}


def progress_line(result: Result) -> str:
    cells = {name: cell(result) for name, cell in COLUMNS.items()}
    name, verdict = cells.pop("case"), cells.pop("verdict")
    ratio = cells.pop("speed-up")
    rest = "; ".join(f"{column} {cell}" for column, cell in cells.items() if cell)
    return f"{verdict:7} {ratio:>7}  {name}  ({rest})"


def headline(timed: Sequence[Result]) -> str:
    mean = statistics.geometric_mean(result.rounds.speed_up for result in timed)
    best = max(timed, key=lambda result: result.rounds.speed_up)
    return f"Geometric mean: {_figure(mean)}x. Best: {speed_up(best)} ({best.case.name})"


def summary(results: Sequence[Result]) -> str:
    verdicts = Counter(result.verdict.partition(":")[0].lower() for result in results)
    text = f"{len(results)} cases: " + ", ".join(f"{n} {word}" for word, n in verdicts.items())
    timed = [result for result in results if result.is_timed]
    if timed:
        worst = min(timed, key=lambda result: result.rounds.speed_up)
        text += f". {headline(timed)}. Lowest: {speed_up(worst)} ({worst.case.name})"
    return text + "."


def write_markdown(path: Path, title: str, setup: Sequence[str], results: Sequence[Result]) -> None:
    rates = {r.case.depth: r.device_reads_per_second for r in results if r.device_reads_per_second}
    limits = [f"fio at depth {depth}: {rate:,.0f} reads/s" for depth, rate in rates.items()]
    used = {name: cell for name, cell in COLUMNS.items() if any(map(cell, results))}
    table = [
        list(used),
        ["---"] * len(used),
        *([cell(result) for cell in used.values()] for result in results),
    ]
    lines = [f"# {title}", "", *(f"- {fact}" for fact in [*setup, *limits]), ""]
    lines += [summary(results), "", *(f"| {' | '.join(row)} |" for row in table)]
    path.write_text("\n".join(lines) + "\n")


def write_csv(path: Path, results: Sequence[Result]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for result in results:
            cells = {name: cell(result) for name, cell in COLUMNS.items()}
            cells["speed-up"] = cells["speed-up"].removesuffix("x")
            writer.writerow(cells.values())
