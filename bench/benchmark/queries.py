"""The shapes of query that the suites are made of. Each has an integer column "val"."""

import random
from dataclasses import replace

from .case import INDEX_PLAN, Cache, Query
from .layouts import (
    LARGE_BITS,
    LOW_CARDINALITY,
    RANDOM,
    SMALL_BITS,
    WIDE,
    WIDE_BITS,
    WIDE_KEY_LENGTH,
    Layout,
)

# More rows than this are summed in the server: sending them would take longer than finding them.
MOST_ROWS_SENT = 2500

TABLE_BITS = {"large": LARGE_BITS, "half_visible": LARGE_BITS, "small": SMALL_BITS}
TABLE_BITS |= {"wide": WIDE_BITS, "grown": 21, "sales": SMALL_BITS}

PARALLEL_PLAN = {
    **INDEX_PLAN,
    "max_parallel_workers_per_gather": "2",
    "cpu_tuple_cost": "1",
    "parallel_setup_cost": "0",
    "parallel_tuple_cost": "0",
    "min_parallel_index_scan_size": "0",
    "min_parallel_table_scan_size": "0",
}

JOIN_KINDS = ("inner", "left", "semi", "anti")


def table_for(layout: Layout, cache: Cache) -> str:
    if layout is WIDE:
        return "wide"
    return "small" if cache is Cache.SHARED or cache.is_partial else "large"


def _bounds(table: str, rows: int, position: float) -> tuple[int, int]:
    """A range of keys. Near the ends of an index the planner itself would read from it."""
    size = 1 << TABLE_BITS[table]
    rows = min(rows, size)
    first = int((size - rows) * position)
    return first, first + rows - 1


def scan(
    table: str,
    layout: Layout,
    rows: int,
    *,
    descending: bool = False,
    index_only: bool = False,
    ordered: bool = True,
    keep_per_mille: int | None = None,
    limit: int | None = None,
    position: float = 0.4,
) -> Query:
    """A range of so many rows, before any filter or limit."""
    key = layout.name
    bounds: list[object] = [end // layout.rows_per_key for end in _bounds(table, rows, position)]
    if layout is WIDE:
        bounds = [f"'{end:0{WIDE_KEY_LENGTH}}'" for end in bounds]
    if layout is LOW_CARDINALITY and limit is None and rows < layout.rows_per_key:
        limit = rows

    from_index = f"length({key})" if layout is WIDE else key
    value = from_index if index_only else "val"
    sql = f"SELECT {value} AS val FROM {table} WHERE {key} BETWEEN {bounds[0]} AND {bounds[1]}"
    if keep_per_mille is not None:
        sql += f" AND {f'{from_index} % 1000' if index_only else 'val'} < {keep_per_mille}"
    if ordered or descending or limit:
        sql += f" ORDER BY {key}{' DESC' if descending else ''}"
    if limit:
        sql += f" LIMIT {limit}"
    node = f"Index {'Only ' if index_only else ''}Scan{' Backward' if descending else ''}"
    summed = min(rows, limit or rows) > MOST_ROWS_SENT
    return Query(sql, (table,), f"{node} using {table}_{key} ", summed=summed)


def parallel_scan(table: str, rows: int, layout: Layout = RANDOM) -> Query:
    """Summed in the query itself, as its rows come in no fixed order."""
    query = scan(table, layout, rows, ordered=False)
    sql = f"SELECT sum(val) AS val FROM ({query.sql}) AS scanned"
    return Query(sql, query.tables, f"Parallel {query.plan}", PARALLEL_PLAN)


def _sales(rows: int, position: float) -> str:
    first, last = _bounds("sales", rows, position)
    return f"s.id BETWEEN {first} AND {last}"


def _nested_loop(sql: str, rows: int, *inner: str, limit: int | None = None) -> Query:
    if limit:
        sql += f" LIMIT {limit}"
    plan = "Nested Loop.*Index Scan.* on sales" + "".join(f".*Index Scan.* on {t}" for t in inner)
    return Query(sql, ("sales", *inner), plan, summed=min(rows, limit or rows) > MOST_ROWS_SENT)


def join(kind: str, keys: int, *, limit: int | None = None, position: float = 0.4) -> Query:
    """So many sales, each looking up its one buyer among millions."""
    on = "b.id = s.buyer_id"
    sales = _sales(keys, position)
    if kind in ("inner", "left"):
        sql = f"SELECT s.id, b.val FROM sales s {kind.upper()} JOIN buyers b ON {on} WHERE {sales}"
    else:
        exists = "EXISTS" if kind == "semi" else "NOT EXISTS"
        buyer = f"SELECT FROM buyers b WHERE {on} AND b.val < 500"
        sql = f"SELECT s.id, s.val FROM sales s WHERE {sales} AND {exists} ({buyer})"
    return _nested_loop(sql, keys, "buyers", limit=limit)


def range_join(kind: str, table: str, layout: Layout, keys: int, matches: int) -> Query:
    """So many sales, each rescanning a short range of the table."""
    key = f"t.{layout.name}"
    first = f"s.buyer_id % {(1 << TABLE_BITS[table]) // layout.rows_per_key}"
    on = f"{key} >= {first} AND {key} < {first} + {max(1, matches // layout.rows_per_key)}"
    sales = _sales(keys, 0.4)
    if kind in ("inner", "left"):
        sql = f"SELECT t.val FROM sales s {kind.upper()} JOIN {table} t ON {on} WHERE {sales}"
    else:
        exists = "EXISTS" if kind == "semi" else "NOT EXISTS"
        match = f"SELECT FROM {table} t WHERE {on} AND t.val < 250"
        sql = f"SELECT s.val FROM sales s WHERE {sales} AND {exists} ({match})"
    return _nested_loop(sql, keys * matches, table)


def sorted_join(table: str, layout: Layout, keys: int, stride: int) -> Query:
    """So many sales, whose keys ascend through the table by a fixed stride."""
    first, _ = _bounds("sales", keys, 0.4)
    on = f"t.{layout.name} = (s.id - {first}) * {stride}"
    sales = _sales(keys, 0.4)
    sql = f"SELECT s.val + t.val AS val FROM sales s LEFT JOIN {table} t ON {on} WHERE {sales}"
    return _nested_loop(sql, keys, table)


def chain(keys: int, position: float = 0.4) -> Query:
    sql = (
        "SELECT s.id, p.val FROM sales s JOIN buyers b ON b.id = s.buyer_id"
        f" JOIN products p ON p.id = b.favourite_id WHERE {_sales(keys, position)}"
    )
    return _nested_loop(sql, keys, "buyers", "products")


def latest_with_lookups(limit: int) -> Query:
    sql = (
        "SELECT s.id, b.val, p.val AS product FROM sales s JOIN buyers b ON b.id = s.buyer_id"
        " JOIN products p ON p.id = s.product_id ORDER BY s.created_at DESC"
    )
    query = _nested_loop(sql, limit, "buyers", "products", limit=limit)
    return replace(query, plan="Nested Loop.*Nested Loop.*Backward using sales_created_at")


def filtered_join(limit: int) -> Query:
    """The first sales that pass a filter, as one in a hundred does, each with its buyer."""
    sql = (
        "SELECT s.id, b.val FROM sales s JOIN buyers b ON b.id = s.buyer_id"
        " WHERE s.val < 10 ORDER BY s.id"
    )
    return _nested_loop(sql, limit, "buyers", limit=limit)


def correlated_subquery(keys: int, position: float = 0.4) -> Query:
    lookup = "SELECT b.val FROM buyers b WHERE b.id = s.buyer_id"
    sql = f"SELECT s.id, ({lookup}) AS val FROM sales s WHERE {_sales(keys, position)}"
    return Query(sql, ("sales", "buyers"), "on sales.*SubPlan.*Index Scan using buyers_id")


def in_list(keys: int, seed: int = 1) -> Query:
    ids = ", ".join(map(str, random.Random(seed).sample(range(1 << LARGE_BITS), keys)))
    sql = f"SELECT id, val FROM buyers WHERE id IN ({ids})"
    return Query(sql, ("buyers",), "Index Scan using buyers_id")
