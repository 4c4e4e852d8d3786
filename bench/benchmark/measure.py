"""Measures one case: checks its plan and rows, times it, and confirms a poor result."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

import psycopg

from . import disk, plans, rounds, tables
from .caches import LOADING_PASSES, Caches
from .case import NEVER_SLOWER, Cache, Case, Route, Settings
from .clients import (
    CAPPED,
    Client,
    NewConnectionClient,
    PgbenchClient,
    SessionClient,
    WritingClient,
)
from .result import Result
from .server import Server
from .session import Session
from .writes import Undo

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
LONGEST_SQL_SHOWN = 2000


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
        with server.connect() as session, _case_session(server, case, {}) as observed:
            _Measurement(server, session, observed, result, effort).run()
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
    if server.major_version < 18:
        return Result(case, case.target_on_17)
    return Result(case, case.target, case.target_device_share)


def _timeout(seconds: float) -> Settings:
    return {"statement_timeout": str(round(seconds * 1000))}


def relations_of(session: Session, case: Case) -> plans.Relations:
    """The relations that the case's cache state applies to. The session has the case's settings."""
    query = case.query
    if not query.whole_tables:
        return plans.relations_of(session, case.timed_sql)
    related = plans.foreign_key_tables(session, query.write.tables) if query.write else []
    return plans.relations_within(session, [*query.tables, *related])


@contextmanager
def _case_session(server: Server, case: Case, settings: Settings) -> Iterator[Session]:
    """A new backend with the case's settings, switched off, its catalog caches filled."""
    with server.connect_with_library() as session:
        session.set({**case.settings, **settings})
        for on in (True, False):
            session.switch(on)
            plans.explain(session, case.timed_sql)
        yield session


class _Measurement:
    def __init__(
        self, server: Server, session: Session, observed: Session, result: Result, effort: Effort
    ) -> None:
        """`session` manages the caches; `observed` makes the runs that check the case."""
        self._server = server
        self._session = session
        self._observed = observed
        self._result = result
        self._case = case = result.case
        self._effort = effort
        self._seconds = case.seconds * effort.factor
        self._plan = plans.explain(observed, case.timed_sql)
        self._caches = Caches(session, case.cache, relations_of(observed, case))
        write = case.query.write
        self._undo = Undo(session, write, case.cache.reaches_device) if write else None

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

    def _case_session(self, settings: Settings | None = None) -> AbstractContextManager[Session]:
        return _case_session(self._server, self._case, settings or {})

    def _session_client(self, session: Session) -> SessionClient:
        if self._undo and self._case.query.write:
            return WritingClient(session, self._case, self._case.query.write, self._undo)
        return SessionClient(session, self._case)

    def _timed_client(self, session: Session) -> Client:
        case = self._case
        if case.pgbench:
            return PgbenchClient(self._server, case, case.pgbench, self._undo)
        if case.route is Route.NEW_CONNECTION:
            return NewConnectionClient(self._server, case)
        return self._session_client(session)

    def _check_plan(self) -> None:
        self._result.details = self._case.timed_sql[:LONGEST_SQL_SHOWN]
        if not re.search(self._case.query.plan, self._plan, re.DOTALL):
            raise CaseFailure(f"the plan does not match {self._case.query.plan}\n{self._plan}")

    def _observe(self) -> None:
        """Run each side once, not to time it but to see what it does and what it returns."""
        case, result, session = self._case, self._result, self._observed
        timing = case.target_if_index_bound is not None
        # A write's foreign keys run a nested statement for each row.
        observer = plans.Observer(session, timing, nested=not case.query.write)
        client = self._session_client(session)

        def describe() -> None:
            result.details += f"\n{observer.describe_latest()}"

        def count_blocks() -> None:
            # The plan's count misses TOAST and triggers; that of the buffers, a scan's ring.
            if case.has_device_limit:
                result.blocks_needed = max(self._caches.pages_read_back(), observer.blocks_read)

        client.switch(True)
        self._warm_up(client, observer)
        self._caches.reset()
        before = tables.blocks_requested(session)
        ours, our_outcome = client.run_for_outcome(describe)
        result.blocks_requested = tables.blocks_requested(session) - before

        client.switch(False)
        if case.has_device_limit:
            self._caches.evict_from_shared_buffers()
        # On the pages that our run left cached, which saves time.
        _, stock_outcome = client.run_for_outcome(count_blocks)
        if stock_outcome != our_outcome:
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
                if observer.blocks_read == 0:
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
        heaps = self._caches.heaps(self._case.waste_of_toast)
        with self._case_session() as session:
            client = SessionClient(session, self._case)
            for on in (False, True):
                client.switch(on)
                self._caches.reset()
                client.run()
                pages = self._caches.pages_in_shared_buffers(heaps)
                # Advice reads past shared buffers. In key order, so does the kernel by itself.
                if self._case.random_reads:
                    time.sleep(IN_FLIGHT_SECONDS)
                    pages = max(pages, self._caches.pages_in_page_cache(heaps))
                counts.append(pages)
        self._result.heap_pages = counts[0], counts[1]

    def _measure_device(self) -> None:
        case = self._case
        if case.has_device_limit:
            rate = disk.random_reads_per_second(self._server, case.depth)
            self._result.device_reads_per_second = rate

    def _placement(self) -> AbstractContextManager[None]:
        case = self._case
        is_alone = "Gather" not in self._plan and (not case.pgbench or case.pgbench.clients == 1)
        # A long scan of the page cache may use the I/O workers, so the scheduler places it.
        is_short = case.cache is Cache.PAGE_CACHE and not case.query.summed
        if is_alone and (case.cache is Cache.SHARED or is_short):
            return self._server.on_one_cpu()
        return nullcontext()

    def _time(self, seconds: float) -> None:
        case = self._case
        with self._placement(), self._case_session() as session:
            client = self._timed_client(session)
            # A new backend has yet to map the shared buffers, and to plan a write's foreign keys.
            if case.cache is Cache.SHARED or (case.query.write and case.cache.is_cold):
                client.switch(False)
                client.run()
            rounds.play(client, self._caches, seconds, self._result.rounds)

    def _confirm(self) -> None:
        """Add rounds to a poor result, in new backends, for as long as it might be noise."""
        result = self._result
        seconds = max(self._seconds, self._case.seconds)  # a low effort only screens the cases
        for factor in CONFIRMATION_FACTORS:
            if not result.is_too_slow:
                return
            self._time(seconds * factor)
            is_dear = max(result.rounds.stock) > DEAR_RUN_SECONDS
            low, high = result.rounds.interval
            if is_dear or not low < result.required_speed_up < high:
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
