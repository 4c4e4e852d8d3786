"""Bitmap scans from each kind of index, alone and as the inner side of a join."""

from collections.abc import Iterator
from dataclasses import replace

from ..case import DIRECT_IO, IO_URING, SYNC_IO, Case, Query, Route
from ..statements import cold, in_both_caches, listed, some_uuids, statement, waste
from .waste import TWICE_PLUS_FOUR

TARGET = 4.3
BITMAP = "Bitmap Heap Scan"

# The planner finds a bitmap scan of this size too cheap to share.
PARALLEL = {"parallel_setup_cost": "0", "min_parallel_table_scan_size": "0", "cpu_tuple_cost": "1"}

# Each selects about 1,300 scattered pages.
CONDITIONS = {
    "B-tree": "depot BETWEEN 101 AND 104",
    "GIN": "labels && '{101, 102, 103, 104}'",
    "GiST": "destination <@ box '(40, 40), (44.5, 44.5)'",
}


def _scan(condition: str) -> Query:
    return statement(f"SELECT sum(weight) FROM parcels WHERE {condition}", BITMAP)


def _scans() -> Iterator[Case]:
    for index, condition in CONDITIONS.items():
        yield cold(index, _scan(condition), TARGET)
    scan = _scan(CONDITIONS["B-tree"])
    yield cold("B-tree", scan, TARGET, Route.NEW_CONNECTION)
    yield cold("B-tree, 20,000 pages", _scan("depot BETWEEN 101 AND 168"), TARGET)
    yield cold("reject-all filter", _scan(f"{CONDITIONS['B-tree']} AND weight < 0"), TARGET)
    parallel = replace(_scan("depot BETWEEN 101 AND 108"), plan=f"Parallel {BITMAP}")
    yield cold("parallel", replace(parallel, settings=PARALLEL), 4)
    for settings in (IO_URING, SYNC_IO, DIRECT_IO):
        yield replace(cold("B-tree", scan), server_settings=settings)


def _lookups() -> Iterator[Case]:
    uuids = f"SELECT * FROM events WHERE id IN ({listed(some_uuids('events', 500))})"
    join = """
        SELECT sum(p.weight) FROM communities c JOIN parcels p ON p.depot = c.id
        WHERE c.category = 7"""
    in_clause = """
        SELECT p.id FROM posts p JOIN users u ON u.id = p.author_id
        AND u.created_at < (SELECT min(c.created_at) FROM comments c WHERE c.post_id = p.id)
        WHERE p.id BETWEEN 1001 AND 1200"""
    in_key = """
        SELECT p.id, c.author_id FROM posts p
        JOIN comments c ON c.id = (SELECT max(id) FROM comments WHERE post_id = p.id)
        WHERE p.id BETWEEN 1001 AND 1200"""
    yield cold("500 uuids", statement(uuids, BITMAP), 7)
    yield cold("join to a bitmap", statement(join, f"Nested Loop.*{BITMAP} on parcels"), TARGET)
    yield cold("subquery in a join clause", statement(in_clause, "Filter: .*SubPlan"), 10)
    yield cold("subquery in an index condition", statement(in_key, "Cond: .id = .SubPlan"), 10)


def _no_loss() -> Iterator[Case]:
    dense = "SELECT sum(stock) FROM listings WHERE shop_id BETWEEN 101 AND 130"
    yield cold("dense", statement(dense, BITMAP))
    rows = f"SELECT id FROM parcels WHERE {CONDITIONS['GIN']}"
    for limit in (1, 20):
        limited = replace(
            statement(f"{rows} LIMIT {limit}", BITMAP), settings={"enable_seqscan": "off"}
        )
        yield cold(f"LIMIT {limit}", limited)
        yield waste(f"LIMIT {limit}", limited, TWICE_PLUS_FOUR)
    for label, sql in (
        ("400 pages", "SELECT sum(score) FROM posts WHERE community_id = 77"),
        ("6 pages", "SELECT sum(kind) FROM events WHERE user_id = 4242"),
    ):
        yield from in_both_caches(label, statement(sql, BITMAP))


def cases() -> Iterator[Case]:
    for group in (_scans, _lookups, _no_loss):
        yield from group()
