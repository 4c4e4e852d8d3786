"""Searches whose waits are for the pages of a GiST index."""

from collections.abc import Iterator

from ..case import Case, Query, Route
from ..statements import cold, in_both_caches, statement

TARGET = 8
USERS = "(SELECT id, home FROM users ORDER BY id LIMIT 500) u"


def _spatial(table: str, inside: str, near: str, home: str) -> dict[str, Query]:
    index = f"{table}_location_idx"
    nearest = f"SELECT location FROM {table} ORDER BY location <-> {home} LIMIT 1"
    return {
        "range": statement(f"SELECT count(*) FROM {table} WHERE {inside}", index),
        "join of 500 points": statement(
            f"SELECT count(*) FROM {USERS} JOIN {table} ON {near}",
            f"Nested Loop.*{index}",
        ),
        "nearest to each of 500": statement(
            f"SELECT u.id, n.* FROM {USERS}, LATERAL ({nearest}) n",
            f"Nested Loop.*{index}",
        ),
    }


def cases() -> Iterator[Case]:
    core = _spatial(
        "venues",
        "location <@ box '(20, 20), (69, 69)'",
        "location <@ circle(u.home, 0.1)",
        "u.home",
    )
    core["trigram search"] = statement(
        "SELECT id, name FROM companies ORDER BY name <-> 'bakerland pilots' LIMIT 10",
        "companies_name_idx",
    )
    for label, query in core.items():
        yield cold(label, query, TARGET)
        yield from in_both_caches(label, query)
    yield cold("range", core["range"], TARGET, Route.NEW_CONNECTION)

    postgis = _spatial(
        "sites",
        "location && ST_MakeEnvelope(40, 40, 44, 44)",
        "ST_DWithin(location, u.home::geometry, 0.1)",
        "u.home::geometry",
    )
    # PostGIS has no index-only scans, so its range waits for the table rather than the index.
    yield cold("PostGIS range", postgis.pop("range"))
    # These keys call PostGIS's functions, which never run early.
    for label, query in postgis.items():
        yield cold(f"PostGIS {label}", query)
        yield from in_both_caches(f"PostGIS {label}", query)
