"""The 22 queries of TPC-H, as DuckDB's tpch extension supplies them, with the planner left free."""

import re
from collections.abc import Iterator
from importlib.metadata import files

import duckdb

from ..case import Cache, Case, Query
from ..tpch_data import COLUMNS

SETTINGS = {"random_page_cost": "1.1"}


def _queries() -> list[tuple[int, str]]:
    packaged = files("duckdb-extension-tpch") or []
    extension = next(file for file in packaged if file.name == "tpch.duckdb_extension")
    with duckdb.connect() as connection:
        connection.load_extension(str(extension.locate()))
        return connection.execute("SELECT query_nr, query FROM tpch_queries()").fetchall()


def cases() -> Iterator[Case]:
    for number, sql in _queries():
        tables = tuple(table for table in COLUMNS if re.search(rf"\b{table}\b", sql))
        query = Query(sql.strip().rstrip(";"), tables, "Scan", SETTINGS)
        label = f"Q{number:02}"
        yield Case(label, query, Cache.COLD, 1.5, target_if_index_bound=5, time_other_plan=False)
        yield Case(label, query, Cache.WARM, 2.0, time_other_plan=False)
