"""Times the two sides in alternating rounds, and sums the rounds up."""

import math
import statistics
import time
from dataclasses import dataclass, field

from .caches import Caches
from .clients import Client

# Short turns, so that a disturbance of the machine meets both sides alike.
TURN_SECONDS = 0.002
# A side that is many times faster gets several runs: its turn is this share of stock's run.
TURN_SHARE = 0.25
# After a switch, a run as short as this would be distorted by the planning that the switch causes.
SHORT_RUN_SECONDS = 0.005
# A round as long as this averages out enough to stand alone.
LONG_ROUND_SECONDS = 2.0


@dataclass
class Rounds:
    stock: list[float] = field(default_factory=list)
    ours: list[float] = field(default_factory=list)
    capped: bool = False  # stock was stopped, so its time is a lower bound

    def add(self, stock: float, ours: float) -> None:
        self.stock.append(stock)
        self.ours.append(ours)

    @property
    def ratios(self) -> list[float]:
        return sorted(stock / ours for stock, ours in zip(self.stock, self.ours, strict=True))

    @property
    def speed_up(self) -> float:
        return statistics.median(self.ratios)

    @property
    def interval(self) -> tuple[float, float]:
        """About a 95% interval for the median ratio, by the sign test; the range, of few rounds."""
        ratios = self.ratios
        outside = max(0, math.floor(len(ratios) / 2 - math.sqrt(len(ratios))))
        return ratios[outside], ratios[-1 - outside]


def take_turn(client: Client, caches: Caches, seconds: float) -> float:
    """Run until the time is up, and return the median run."""

    def run() -> float:
        caches.reset()
        return client.run()

    start = time.perf_counter()
    times = [run()]
    if client.keeps_its_backend and times[0] < SHORT_RUN_SECONDS:
        times = [run()]
    while time.perf_counter() - start < seconds:
        times.append(run())
    return statistics.median(times)


def play(client: Client, caches: Caches, seconds: float, rounds: Rounds) -> None:
    """Add rounds for about so many seconds."""
    turn = TURN_SECONDS
    start = time.perf_counter()
    played = 0
    while True:
        times = {}
        for on in (True, False) if played % 2 else (False, True):
            client.switch(on)
            times[on] = take_turn(client, caches, turn)
            if played == 0 and not on:
                turn = max(turn, times[on] * TURN_SHARE)
        rounds.add(times[False], times[True])
        played += 1
        spent = time.perf_counter() - start
        has_enough = played >= 2 or spent > LONG_ROUND_SECONDS
        if has_enough and spent + spent / played / 2 > seconds:
            return
