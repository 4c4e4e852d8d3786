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
    blocks_requested: int | None = None
    blocks_needed: int | None = None  # that stock reads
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
        if not (self.blocks_needed and self.device_reads_per_second):
            return None
        return self.blocks_needed / self.device_reads_per_second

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
    def required_speed_up(self) -> float:
        """The target, or less if that is what the case's harmless loss comes to."""
        if not self.case.harmless_loss_seconds:
            return self.target
        stock = statistics.median(self.rounds.stock)
        return min(self.target, stock / (stock + self.case.harmless_loss_seconds))

    @property
    def is_too_slow(self) -> bool:
        if not self.is_timed:
            return False
        wanted, reached = self.target_device_share, self.device_share
        is_short_of_device = bool(wanted and reached and reached < wanted)
        return self.rounds.speed_up < self.required_speed_up or is_short_of_device

    @property
    def verdict(self) -> str:
        if self.failure:
            return f"FAILED: {self.failure}"
        if self.heap_pages and self.allowed_heap_pages is not None:
            return "met" if self.heap_pages[1] <= self.allowed_heap_pages else "MISSED"
        if not self.is_timed:
            return "checked"
        return "MISSED" if self.is_too_slow else "met"
