"""Layouts, sizes, cache states and I/O methods crossed, in search of a case that is slower."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from .. import queries
from ..case import DIRECT_IO, IO_URING, SYNC_IO, Cache, Case, Pgbench, Query, Route
from ..layouts import JITTER, JITTERS, LAYOUTS, ORDERED, RANDOM, Layout
from ..queries import scan, table_for

SECONDS = 0.35
COLD_PAGES = 200
STATES = (Cache.COLD_HEAP, Cache.STRETCHES, Cache.ONE_IN_TWENTY, Cache.PAGE_CACHE, Cache.SHARED)
MAIN_STATES = (Cache.COLD_HEAP, Cache.PAGE_CACHE, Cache.SHARED)
MAIN_LAYOUTS = (RANDOM, ORDERED, JITTER)


def affordable_rows(layout: Layout, cache: Cache, cold_pages: int) -> int:
    """The longest range that costs stock about as long as so many reads from the 1 ms disk."""
    pages_per_cold_page = {Cache.STRETCHES: 2, Cache.ONE_IN_TWENTY: 20}.get(cache, 1)
    if cache.reaches_device:
        return layout.rows_within(cold_pages * pages_per_cold_page)
    return min(layout.rows_within(cold_pages * 50), cold_pages * 500)


def _case(label: str, query: Query, cache: Cache) -> Case:
    return Case(label, query, cache, SECONDS)


def _range(layout: Layout, cache: Cache, descending: bool = False, rows: int = 0) -> Case:
    rows = rows or affordable_rows(layout, cache, COLD_PAGES)
    query = scan(table_for(layout, cache), layout, rows, descending=descending)
    case = _case(f"{layout.name} {'down' if descending else 'up'} {rows:,} rows", query, cache)
    return replace(case, random_reads=layout is RANDOM and rows >= 100)


def _layouts(full: bool) -> Iterator[Case]:
    for layout, cache, descending in product(LAYOUTS, (Cache.COLD, *STATES), (False, True)):
        if full or cache in MAIN_STATES or layout in MAIN_LAYOUTS:
            yield _range(layout, cache, descending)


def _sizes(full: bool) -> Iterator[Case]:
    sizes = (1, 3, 10, 30, 100, 300, 1000, 10_000, 1_000_000) if full else (1, 10, 100, 1_000_000)
    for layout, cache, rows in product(MAIN_LAYOUTS, MAIN_STATES, sizes):
        is_read_in_order = layout is ORDERED or (full and layout is JITTER)
        if cache is Cache.SHARED or rows <= 1000 or is_read_in_order:
            yield _range(layout, cache, rows=rows)


def _index_only(full: bool) -> Iterator[Case]:
    states = (Cache.COLD, Cache.PAGE_CACHE, Cache.SHARED)
    for cache, descending in product(states, (False, True)):
        if descending and not full and cache is not Cache.COLD:
            continue
        direction = "down" if descending else "up"
        for label, table, layout, long in (
            ("all visible", table_for(ORDERED, cache), ORDERED, 50_000),
            ("scattered leaves", "grown", RANDOM, 50_000),
            ("half visible", "half_visible", RANDOM, 400 if cache.is_cold else 10_000),
        ):
            for rows in (10, long):
                query = scan(table, layout, rows, descending=descending, index_only=True)
                yield _case(f"index-only {label} {direction} {rows:,} rows", query, cache)


def _limits(full: bool) -> Iterator[Case]:
    limits = [1 << power for power in range(11)] if full else [1, 4, 32, 1024]
    for layout, cache, limit in product(MAIN_LAYOUTS[: 3 if full else 2], MAIN_STATES, limits):
        table = table_for(layout, cache)
        yield _case(f"{layout.name} LIMIT {limit}", scan(table, layout, 20_000, limit=limit), cache)
        if limit <= 32 and (full or layout is RANDOM):
            filtered = scan(table, layout, 20_000, limit=limit, keep_per_mille=250)
            yield _case(f"{layout.name} filtered LIMIT {limit}", filtered, cache)


def _joins(full: bool) -> Iterator[Case]:
    kinds = queries.JOIN_KINDS if full else ("inner", "semi", "anti")
    for kind, cache in product(kinds, (Cache.COLD, Cache.PAGE_CACHE, Cache.SHARED)):
        keys = 100 if cache.is_cold else 2000
        for count in (1, 10, keys) if full else (keys,):
            yield _case(f"{kind} join of {count:,} keys", queries.join(kind, count), cache)
        for layout in (RANDOM, ORDERED) if full else (RANDOM,):
            query = queries.range_join(kind, table_for(layout, cache), layout, keys // 10, 20)
            yield _case(f"{kind} join to {layout.name} ranges of 20", query, cache)


def _sorted_joins(full: bool) -> Iterator[Case]:
    """The kernel reads ahead for stock here, if the keys are dense enough."""
    states = (Cache.COLD, Cache.PAGE_CACHE) if full else (Cache.COLD,)
    layouts = (ORDERED, JITTER, JITTERS[4096])
    for layout, cache, stride in product(layouts, states, (1, 8, 40, 150)):
        keys = min(100_000 // stride, 400 if stride > 60 else 50_000)
        query = queries.sorted_join("large", layout, keys, stride)
        yield _case(f"join of {keys:,} keys {stride} apart to {layout.name}", query, cache)


def _scrolling() -> Iterator[Case]:
    """Such a scan sees no further than the end of its leaf."""
    for layout, rows in product((ORDERED, JITTER, JITTERS[4096]), (1000, 50_000)):
        query = replace(scan("large", layout, rows), summed=False)
        case = _case(f"{layout.name} up {rows:,} rows", query, Cache.COLD)
        yield replace(case, route=Route.SCROLL_CURSOR)


def _io_methods(full: bool) -> Iterator[Case]:
    layouts = LAYOUTS if full else (RANDOM, JITTER, JITTERS[4096])
    states = (Cache.COLD_HEAP, Cache.ONE_IN_TWENTY, Cache.PAGE_CACHE)
    for settings, layout, cache in product((IO_URING, SYNC_IO, DIRECT_IO), layouts, states):
        if settings is DIRECT_IO and cache is not Cache.COLD_HEAP:
            continue  # nothing comes from the page cache, so loading would take minutes
        if full or cache is not Cache.ONE_IN_TWENTY or layout is RANDOM:
            for descending in (False, True) if full else (False,):
                yield replace(_range(layout, cache, descending), server_settings=settings)


def _eight_clients() -> Iterator[Case]:
    for layout, cache, rows, transactions in (
        (RANDOM, Cache.COLD_HEAP, 200, 1),
        (RANDOM, Cache.COLD_HEAP, 5, 40),
        (JITTER, Cache.COLD_HEAP, 10_000, 1),
        (RANDOM, Cache.PAGE_CACHE, 4000, 1),
        (RANDOM, Cache.SHARED, 5000, 20),
        (JITTER, Cache.SHARED, 5000, 40),
        (RANDOM, Cache.SHARED, 10, 300),
    ):
        table, key = table_for(layout, cache), layout.name
        script = (
            "\\set first random(100000, 900000)\n"
            f"SELECT sum(val) FROM {table} WHERE {key} BETWEEN :first AND :first + {rows - 1};\n"
        )
        case = _case(f"8 clients {key} {rows:,} rows", scan(table, layout, rows), cache)
        load = Pgbench(script, transactions, clients=8)
        yield replace(case, route=Route.PREPARED, pgbench=load, seconds=4 * SECONDS)


def cases(full: bool) -> Iterator[Case]:
    for group in (_layouts, _sizes, _index_only, _limits, _joins, _sorted_joins, _io_methods):
        yield from group(full)
    yield from _scrolling()
    yield from _eight_clients()
