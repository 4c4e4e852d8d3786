"""What was found out about a case, and whether that meets its target."""

import statistics
from dataclasses import dataclass, field

from .case import Case
from .rounds import Rounds


@dataclass
class Result:
    case: Case
    target: float
    target_device_share: float | None = None
    rounds: Rounds = field(default_factory=Rounds)
    failure: str | None = None  # wrong rows, wrong plan or an error: the timings mean nothing
    look_ahead: str = ""
    blocks_read: int | None = None
    other_plan_seconds: float | None = None
    other_plan_capped: bool = False
    device_reads_per_second: float | None = None
    index_scan_share: float | None = None
    heap_pages: tuple[int, int] | None = None  # stock's and ours
    details: str = ""

    @property
    def is_timed(self) -> bool:
        return bool(self.rounds.ours) and not self.failure

    @property
    def device_seconds(self) -> float | None:
        """The least time in which the device could deliver the case's blocks."""
        if not (self.case.random_reads and self.blocks_read and self.device_reads_per_second):
            return None
        return self.blocks_read / self.device_reads_per_second

    @property
    def device_share(self) -> float | None:
        if not (self.is_timed and self.device_seconds):
            return None
        return self.device_seconds / statistics.median(self.rounds.ours)

    @property
    def allowed_heap_pages(self) -> int | None:
        if not (self.heap_pages and self.case.waste_bound):
            return None
        factor, slack = self.case.waste_bound
        return factor * self.heap_pages[0] + slack

    @property
    def is_too_slow(self) -> bool:
        if not self.is_timed:
            return False
        wanted, reached = self.target_device_share, self.device_share
        return self.rounds.speed_up < self.target or bool(wanted and reached and reached < wanted)

    @property
    def verdict(self) -> str:
        if self.failure:
            return f"FAILED: {self.failure}"
        if self.heap_pages and self.allowed_heap_pages is not None:
            return "met" if self.heap_pages[1] <= self.allowed_heap_pages else "MISSED"
        if not self.is_timed:
            return "checked"
        return "MISSED" if self.is_too_slow else "met"
