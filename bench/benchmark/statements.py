"""Makes queries and cases from statements on the application's tables, with the planner free."""

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from .application_data import ROWS, uuid_of
from .case import NEVER_SLOWER, Cache, Case, Query, Route, Write

COLD_SECONDS = 0.6
CACHED_SECONDS = 0.7


def statement(sql: str, plan: str = "", write: Write | None = None) -> Query:
    tables = tuple(table for table in ROWS if re.search(rf"\b{table}\b", sql))
    if write:
        tables = tuple(dict.fromkeys((*tables, *write.tables)))
    return Query(" ".join(sql.split()), tables, plan, {}, whole_tables=True, write=write)


def cold(
    label: str, query: Query, target: float = NEVER_SLOWER, route: Route = Route.SIMPLE
) -> Case:
    return Case(
        label,
        query,
        Cache.COLD,
        COLD_SECONDS,
        route,
        target=target,
        random_reads=True,
        time_other_plan=False,
    )


def cached(label: str, query: Query, cache: Cache = Cache.SHARED) -> Case:
    return Case(label, query, cache, CACHED_SECONDS, time_other_plan=False)


def in_both_caches(label: str, query: Query) -> Iterator[Case]:
    return (cached(label, query, cache) for cache in (Cache.PAGE_CACHE, Cache.SHARED))


def waste(label: str, query: Query, bound: tuple[int, int]) -> Case:
    return replace(cold(f"waste of {label}", query), seconds=0, waste_bound=bound)


def some_ids(table: str, count: int) -> list[int]:
    """Scattered rows, the same in every run."""
    return random.Random(f"{table}/{count}").sample(range(1, ROWS[table] + 1), count)


def some_uuids(table: str, count: int) -> list[str]:
    return [uuid_of(table, number) for number in some_ids(table, count)]


def listed(values: Iterable[int | str]) -> str:
    return ", ".join(map(repr, values))


def new_events(count: int) -> list[tuple[str, int, int, int, str]]:
    """Rows that "events" does not have yet, with random keys in all three of its indexes."""
    draw = random.Random(count)
    return [
        (uuid_of("new", number), user, draw.randrange(1 << 24), 1, "2026-01-01 00:00+00")
        for number, user in enumerate(some_ids("users", count))
    ]


def values(rows: Iterable[Iterable[int | str]]) -> str:
    return "VALUES " + ", ".join(f"({listed(row)})" for row in rows)


def copy_into_events(count: int) -> Query:
    rows = new_events(count)
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    write = Write(("events",), "COPY events FROM STDIN", text.encode)
    return statement(f"INSERT INTO events {values(rows[:1])}", write=write)
