"""One case for every speed that the project promises."""

from collections.abc import Iterator
from dataclasses import replace

from .. import queries
from ..case import (
    COMMON_ROUTES,
    DIRECT_IO,
    INDEX_PLAN,
    IO_URING,
    SYNC_IO,
    Cache,
    Case,
    Pgbench,
    Query,
    Route,
)
from ..layouts import JITTER, ORDERED, RANDOM
from ..queries import scan
from ..tables import VECTOR_DIMENSIONS

COLD_SECONDS = 2.5
CACHED_SECONDS = 2.0
PGBENCH_SECONDS = 6.0

RANDOM_ROWS = 2000
MILLION = 1_000_000
FIO_SHARE = 0.85


def _cold(label: str, query: Query, target: float, cache: Cache = Cache.COLD_HEAP) -> Case:
    return Case(label, query, cache, COLD_SECONDS, target=target)


def _cached(label: str, query: Query, cache: Cache = Cache.SHARED) -> Case:
    return Case(label, query, cache, CACHED_SECONDS)


def _random(label: str, query: Query, target: float) -> Case:
    return replace(_cold(label, query, target), random_reads=True)


def _cold_scans() -> Iterator[Case]:
    random = _random("random", scan("large", RANDOM, RANDOM_ROWS), 14)
    yield replace(random, target_device_share=FIO_SHARE, target_on_17=12)
    yield replace(random, depth=64, target=35)
    for settings in (IO_URING, SYNC_IO, DIRECT_IO):
        yield replace(random, server_settings=settings)
    short = _random("random 1,000 rows", scan("large", RANDOM, 1000), Case.target)
    yield replace(short, target_device_share=FIO_SHARE)
    yield _random("reject-all filter", scan("large", RANDOM, 1500, keep_per_mille=0), 12)
    half_visible = scan("half_visible", RANDOM, 3000, index_only=True)
    yield _random("index-only half visible", half_visible, 12)
    for layout, label in ((ORDERED, "exact"), (JITTER, "jittered")):
        yield _cold(f"descending {label}", scan("large", layout, 120_000, descending=True), 28)
        yield _cold(f"ascending {label}", scan("large", layout, 400_000), 1.3)
    yield replace(_cold("LIMIT 20", scan("large", RANDOM, 2000, limit=20), 4), seconds=0.6)


def _other_indexes() -> Iterator[Case]:
    nearest = "SELECT val FROM places ORDER BY gist <-> point(0.5, 0.5) LIMIT 1500"
    yield _random("GiST nearest neighbours", Query(nearest, ("places",), "using places_gist"), 10)
    inside = "SELECT val FROM places WHERE spgist <@ box(point(0.4, 0.4), point(0.427, 0.427))"
    yield _random("SP-GiST", Query(inside, ("places",), "Index Scan using places_spgist"), 10)
    equal = "SELECT val FROM places WHERE hash = 400"
    yield _random("hash", Query(equal, ("places",), "Index Scan using places_hash"), 10)
    centre = [0.3] * VECTOR_DIMENSIONS
    similar = f"SELECT val FROM vectors ORDER BY embedding <-> '{centre}' LIMIT 1500"
    yield _random("IVFFlat", Query(similar, ("vectors",), "using vectors_embedding"), 10)


def _merge_join() -> Query:
    """Neither index is unique, so the inner scan has to mark and restore its position."""
    keys = "BETWEEN 400000 AND 401499"
    sql = (
        "SELECT l.val FROM small s JOIN large l ON l.random = s.ordered"
        f" WHERE s.ordered {keys} AND l.random {keys}"
    )
    settings = {**INDEX_PLAN, "enable_mergejoin": "on", "enable_nestloop": "off"}
    plan = "Merge Join.*using small_ordered.*Index Scan using large_random"
    return Query(sql, ("small", "large"), plan, settings)


def _routes() -> Iterator[Case]:
    yield _random("merge join inner side", _merge_join(), 10)
    for route in COMMON_ROUTES:
        cold = _random("route", scan("large", RANDOM, 2000), 10)
        if route is not Route.SCROLL_CURSOR:
            cold = replace(_random("route", scan("large", RANDOM, 600), Case.target), seconds=1)
        yield replace(cold, route=route)
        cached = _cached("route", scan("small", RANDOM, 2000))
        yield replace(cached, route=route, seconds=0.6)
    yield _cold("parallel", queries.parallel_scan("large", 5000), 6)
    yield _cached("parallel", queries.parallel_scan("small", MILLION))


def _cached_scans() -> Iterator[Case]:
    for layout, label, target in (
        (RANDOM, "random", 1.5),
        (ORDERED, "key order", 1.3),
        (JITTER, "jitter", 1.2),
    ):
        query = scan("small", layout, MILLION, ordered=False)
        yield replace(_cached(f"million rows {label}", query), target=target)
    index_only = scan("small", RANDOM, MILLION, ordered=False, index_only=True)
    yield _cached("million rows index-only", index_only)
    from_kernel = _cached("random", scan("large", RANDOM, 50_000), Cache.PAGE_CACHE)
    yield replace(from_kernel, target=1.3)


def _joins_and_leaves() -> Iterator[Case]:
    for label, query, target in (
        ("join", queries.join("inner", 2000), 23),
        ("anti join", queries.join("anti", 2000), 23),
        ("three-table chain", queries.chain(2000), 37),
        ("IN list", queries.in_list(2000), 22),
        ("LIMIT 100 with two lookups", queries.latest_with_lookups(100), 10),
        ("filtered LIMIT 100 join", queries.filtered_join(100), 6.5),
        ("correlated subquery", queries.correlated_subquery(500), Case.target),
        ("join under LIMIT 1", queries.join("inner", 2000, limit=1), Case.target),
    ):
        yield replace(_cold(label, query, target, Cache.COLD), seconds=1.5)
        yield replace(_cached(label, query), seconds=0.8)
    descending = scan("large", ORDERED, 120_000, descending=True)
    yield _cold("leaves descending", descending, 25, Cache.COLD)
    index_only = scan("grown", RANDOM, 400_000, index_only=True)
    yield _cold("leaves index-only", index_only, 12, Cache.COLD)


def _pgbench() -> Iterator[Case]:
    table = "pgbench_accounts"
    lookup = f"SELECT abalance FROM {table} WHERE aid = 1000"
    ten = f"SELECT abalance FROM {table} WHERE aid >= :aid ORDER BY aid LIMIT 10"
    script = f"\\set aid random(10000, 490000)\n{ten};\n"
    for label, sql, load in (
        ("pgbench -S", lookup, Pgbench(None, 2500)),
        ("pgbench range LIMIT 10", ten.replace(":aid", "10000"), Pgbench(script, 2000)),
    ):
        query = Query(sql, (table,), "Index Scan", {"max_parallel_workers_per_gather": "0"})
        for route in (Route.SIMPLE, Route.PREPARED):
            yield Case(
                label,
                query,
                Cache.SHARED,
                PGBENCH_SECONDS,
                route,
                pgbench=load,
                target=0.98,
                target_on_17=0.98,
            )


def cases() -> Iterator[Case]:
    for group in (
        _cold_scans,
        _other_indexes,
        _routes,
        _cached_scans,
        _joins_and_leaves,
        _pgbench,
    ):
        yield from group()
