"""Measures one case: checks its plan and rows, times it, and confirms a poor result."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

import psycopg

from . import disk, plans, rounds
from .caches import LOADING_PASSES, Caches, files_of
from .case import NEVER_SLOWER, Cache, Case, Settings
from .clients import CAPPED, PgbenchClient, SessionClient
from .result import Result
from .server import Server
from .session import Session

# With index scans off and all else as usual, the planner takes a bitmap or sequential scan.
OTHER_PLAN: Settings = {
    "enable_indexscan": "off",
    "enable_indexonlyscan": "off",
    **{
        f"enable_{node}": "on"
        for node in ("seqscan", "bitmapscan", "sort", "hashjoin", "mergejoin", "material")
    },
}
OTHER_PLAN_MIN_CAP_SECONDS = 0.05
OTHER_PLAN_SHARE = 0.1  # of the case's time

CONFIRMATION_FACTORS = (2, 4, 8)
# A run this long is too dear to repeat as a rule, so its observed runs count as its one round.
DEAR_RUN_SECONDS = 8.0
INDEX_BOUND_SHARE = 0.5
CAP_MARGIN = 1.05  # stock is stopped only once it has run long enough to settle the verdict
IN_FLIGHT_SECONDS = 0.02


@dataclass(frozen=True)
class Effort:
    factor: float  # on each case's own time; 0 checks plans and rows only
    confirm: bool
    cap_seconds: float


class CaseFailure(Exception):
    """The case did not do what it is meant to."""


def measure(server: Server, case: Case, effort: Effort) -> Result:
    result = _with_targets(server, case)
    try:
        with server.connect() as session:
            _Measurement(server, session, result, effort).run()
    except (CaseFailure, psycopg.Error) as error:
        result.failure = str(error).partition("\n")[0]
        result.details += f"\n{error}"
        if isinstance(error, psycopg.OperationalError):
            server.await_recovery()
    return result


def _with_targets(server: Server, case: Case) -> Result:
    """Targets for reads from a device are set for the 1 ms disk; elsewhere, only never slower."""
    if case.cache.reaches_device and not server.has_slow_disk:
        return Result(case, NEVER_SLOWER)
    if server.major_version() < 18:
        return Result(case, case.target_on_17)
    return Result(case, case.target, case.target_device_share)


def _timeout(seconds: float) -> Settings:
    return {"statement_timeout": str(round(seconds * 1000))}


class _Measurement:
    def __init__(self, server: Server, session: Session, result: Result, effort: Effort) -> None:
        self._server = server
        self._session = session
        self._result = result
        self._case = result.case
        self._effort = effort
        self._seconds = self._case.seconds * effort.factor
        with self._case_session() as planning:
            relations = plans.relations_of(planning, self._case.timed_sql)
        self._caches = Caches(session, self._case.cache, relations)

    def run(self) -> None:
        self._check_plan()
        self._caches.establish()
        self._observe()
        if self._case.waste_bound:
            self._count_heap_pages()
        elif self._seconds:
            self._measure_device()
            if not self._result.is_timed:
                self._time(self._seconds)
            if self._effort.confirm:
                self._confirm()
            if self._case.time_other_plan and not self._case.pgbench:
                self._time_other_plan()

    @contextmanager
    def _case_session(self, settings: Settings | None = None) -> Iterator[Session]:
        """A new backend with the case's settings, switched off, its catalog caches filled."""
        with self._server.connect_with_library() as session:
            session.set({**self._case.settings, **(settings or {})})
            for on in (True, False):
                session.switch(on)
                plans.explain(session, self._case.timed_sql)
            yield session

    def _check_plan(self) -> None:
        with self._case_session() as session:
            plan = plans.explain(session, self._case.timed_sql)
        self._result.details = self._case.timed_sql
        if not re.search(self._case.query.plan, plan, re.DOTALL):
            raise CaseFailure(f"the plan does not match {self._case.query.plan}\n{plan}")

    def _observe(self) -> None:
        """Run each side once, not to time it but to see what it does and what it returns."""
        case, result = self._case, self._result
        with self._case_session() as session:
            observer = plans.Observer(session, timing=case.target_if_index_bound is not None)
            client = SessionClient(session, case)
            client.switch(True)
            self._warm_up(client, observer)
            self._caches.reset()
            ours = client.run()
            our_rows = client.latest_rows()
            result.look_ahead = observer.latest.look_ahead
            result.blocks_read = observer.latest.blocks_read
            result.details += f"\n{observer.latest.describe()}"

            client.switch(False)
            client.run()  # on the pages that our run left cached, which saves time
            if client.latest_rows() != our_rows:
                raise CaseFailure("rows differ")
            if case.timed_sql != case.query.sql:
                self._compare_summed_rows(session)
        if case.target_if_index_bound and self._seconds:
            self._profile_stock(case.target_if_index_bound, ours)

    def _warm_up(self, client: SessionClient, observer: plans.Observer) -> None:
        """Bring into shared buffers whatever should be there: the index, or everything."""
        if self._case.cache is Cache.COLD_HEAP:
            client.run()
        elif self._case.cache is Cache.SHARED:
            for _ in range(LOADING_PASSES):
                client.run()
                if observer.latest.blocks_read == 0:
                    return
            raise CaseFailure("its pages do not fit into shared_buffers")

    def _profile_stock(self, target: float, ours: float) -> None:
        """Find the share of stock's time that goes to index scans, which decides the target."""
        result = self._result
        cap = max(self._effort.cap_seconds, ours * target * CAP_MARGIN)
        with self._case_session(_timeout(cap)) as session:
            observer = plans.Observer(session, timing=True)
            self._caches.reset()
            stock = SessionClient(session, self._case).run()
        if stock != CAPPED:
            result.index_scan_share = observer.latest.index_scan_share
        # A run that was stopped is far longer than one that reads its tables in order.
        is_index_bound = stock == CAPPED or observer.latest.index_scan_share > INDEX_BOUND_SHARE
        if is_index_bound and self._server.has_slow_disk:
            result.target = target
        if stock > DEAR_RUN_SECONDS:
            result.rounds.add(min(stock, cap), ours)
            result.rounds.capped = stock == CAPPED

    def _compare_summed_rows(self, session: Session) -> None:
        """A sum is blind to order, so hash the rows beneath it in the order that they come."""
        digest = "hash_array_extended(array_agg(hash_record(scanned)), 0)"
        sql = f"SELECT {digest} FROM ({self._case.query.sql}) AS scanned"
        self._caches.reset()
        digests = set()
        for on in (True, False):
            session.switch(on)
            digests.add(session.value(sql))
        if len(digests) != 1:
            raise CaseFailure("rows differ, or their order")

    def _count_heap_pages(self) -> None:
        counts = []
        with self._case_session() as session:
            client = SessionClient(session, self._case)
            for on in (False, True):
                client.switch(on)
                self._caches.reset()
                client.run()
                pages = self._caches.heap_pages_in_shared_buffers()
                # Advice reads past shared buffers. In key order, so does the kernel by itself.
                if self._case.random_reads:
                    time.sleep(IN_FLIGHT_SECONDS)
                    pages = max(pages, self._caches.heap_pages_in_page_cache())
                counts.append(pages)
        self._result.heap_pages = counts[0], counts[1]

    def _measure_device(self) -> None:
        case = self._case
        if case.random_reads and case.cache.is_cold:
            file = files_of(self._session, "large")[0]
            self._result.device_reads_per_second = disk.random_reads_per_second(file, case.depth)

    def _placement(self) -> AbstractContextManager[None]:
        case = self._case
        is_alone = case.settings.get("max_parallel_workers_per_gather") == "0" and (
            case.pgbench is None or case.pgbench.clients == 1
        )
        # A long scan of the page cache may use the I/O workers, so the scheduler places it.
        is_short = case.cache is Cache.PAGE_CACHE and not case.query.summed
        if is_alone and (case.cache is Cache.SHARED or is_short):
            return self._server.on_one_cpu()
        return nullcontext()

    def _time(self, seconds: float) -> None:
        case = self._case
        with self._placement(), self._case_session() as session:
            client = (
                PgbenchClient(self._server, case, case.pgbench)
                if case.pgbench
                else SessionClient(session, case)
            )
            if case.cache is Cache.SHARED:
                client.switch(False)
                client.run()  # a new backend has yet to map the shared buffers
            rounds.play(client, self._caches, seconds, self._result.rounds)

    def _confirm(self) -> None:
        """Add rounds to a poor result, in new backends, for as long as it might be noise."""
        result = self._result
        for factor in CONFIRMATION_FACTORS:
            if not result.is_too_slow:
                return
            self._time(self._seconds * factor)
            is_dear = max(result.rounds.stock) > DEAR_RUN_SECONDS
            if is_dear or not result.rounds.interval[0] < result.target < result.rounds.interval[1]:
                return

    def _time_other_plan(self) -> None:
        result = self._result
        cap = max(2 * max(result.rounds.stock), OTHER_PLAN_MIN_CAP_SECONDS)
        with self._placement(), self._case_session(OTHER_PLAN) as session:
            relations = plans.relations_of(session, self._case.timed_sql)
            caches = Caches(self._session, self._case.cache, relations)
            client = SessionClient(session, self._case)
            session.set(_timeout(cap))
            seconds = rounds.take_turn(client, caches, self._seconds * OTHER_PLAN_SHARE)
        result.other_plan_capped = seconds == CAPPED
        result.other_plan_seconds = min(seconds, cap)
