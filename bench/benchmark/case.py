"""What a case is: a query, the state that it starts in, and what is asked of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum

Settings = Mapping[str, str]

NEVER_SLOWER = 0.97

# The extension never changes the planner's choice, so a case has to make that choice for it.
INDEX_PLAN: Settings = {
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_sort": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_material": "off",
    "max_parallel_workers_per_gather": "0",
}


class Cache(Enum):
    """Where the pages are when a run starts. Cases run in this order, which saves reloading."""

    COLD = "cold"
    COLD_HEAP = "cold heap"
    STRETCHES = "cold stretches"
    ONE_IN_TWENTY = "1 in 20 cold"
    PAGE_CACHE = "page cache"
    WARM = "warm"
    SHARED = "shared buffers"

    @property
    def is_cold(self) -> bool:
        return self in (Cache.COLD, Cache.COLD_HEAP)

    @property
    def is_partial(self) -> bool:
        return self in (Cache.STRETCHES, Cache.ONE_IN_TWENTY)

    @property
    def reaches_device(self) -> bool:
        return self.is_cold or self.is_partial


class Route(Enum):
    """How the query reaches the executor."""

    SIMPLE = "simple"
    PREPARED = "prepared"
    CURSOR = "cursor"
    SCROLL_CURSOR = "scroll cursor"
    PLPGSQL = "PL/pgSQL loop"
    COPY_TO = "COPY TO"
    NEW_CONNECTION = "new connection"


# The routes that suites cross with their other choices. Generated cases are drawn from this list.
COMMON_ROUTES = (Route.SIMPLE, Route.PREPARED, Route.CURSOR, Route.SCROLL_CURSOR, Route.PLPGSQL)


@dataclass(frozen=True)
class Write:
    """What a statement changes. Each run is rolled back."""

    tables: tuple[str, ...]
    sent: str | None = None  # COPY or a series, for which the query stands in EXPLAIN
    copy_input: Callable[[], bytes] | None = None
    random_column: str = ""  # left out when outcomes are compared
    undo: tuple[str, ...] = ()  # in place of VACUUM


@dataclass(frozen=True)
class Query:
    sql: str
    tables: tuple[str, ...]
    plan: str  # a regular expression that stock's EXPLAIN must match
    settings: Settings = field(default_factory=lambda: INDEX_PLAN)
    summed: bool = False  # time the sum of column "val": sending the rows would hide the scan
    whole_tables: bool = False  # the cache state covers all that they own, not only the plan's part
    write: Write | None = None


@dataclass(frozen=True)
class Pgbench:
    """Time this under pgbench. The case's query then stands for it in the checks."""

    script: str | None  # None is the built-in one
    transactions: int
    clients: int = 1
    builtin: str = "select-only"


@dataclass(frozen=True)
class Case:
    label: str
    query: Query
    cache: Cache
    seconds: float  # to spend on timed rounds
    route: Route = Route.SIMPLE
    depth: int = 16
    server_settings: Settings = field(default_factory=dict)
    pgbench: Pgbench | None = None
    target: float = NEVER_SLOWER
    target_on_17: float = NEVER_SLOWER
    harmless_loss_seconds: float = 0  # a loss that is accepted whatever its share
    target_if_index_bound: float | None = None
    random_reads: bool = False  # so that fio's random reads are a fair limit
    target_device_share: float | None = None
    time_other_plan: bool = True
    waste_bound: tuple[int, int] | None = None  # at most a * stock's heap pages + b
    waste_of_toast: bool = False  # count the pages of TOAST tables alone

    @property
    def name(self) -> str:
        parts = [self.label, self.cache.value]
        if self.route is not Route.SIMPLE:
            parts.append(self.route.value)
        if self.depth != Case.depth:
            parts.append(f"depth {self.depth}")
        parts += [f"{name}={value}" for name, value in self.server_settings.items()]
        return ", ".join(parts)

    @property
    def has_device_limit(self) -> bool:
        return self.random_reads and self.cache.is_cold

    @property
    def settings(self) -> Settings:
        return {**self.query.settings, "effective_io_concurrency": str(self.depth)}

    @property
    def timed_sql(self) -> str:
        if self.query.summed and self.route in (Route.SIMPLE, Route.PREPARED):
            return f"SELECT sum(val) FROM ({self.query.sql}) AS scanned"
        return self.query.sql


IO_URING: Settings = {"io_method": "io_uring"}
SYNC_IO: Settings = {"io_method": "sync"}
DIRECT_IO: Settings = {**IO_URING, "debug_io_direct": "data"}
