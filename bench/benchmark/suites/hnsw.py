"""Nearest-neighbour searches of pgvector's HNSW index."""

from collections.abc import Iterator
from dataclasses import replace

from ..application_data import embedding
from ..case import Case, Query, Route
from ..statements import cold, in_both_caches, statement

TARGET = 7


def _search(ef_search: int) -> Query:
    sql = f"SELECT id FROM passages ORDER BY embedding <=> '{embedding(7)}' LIMIT 10"
    query = statement(sql, "Index Scan using passages_embedding_idx")
    return replace(query, settings={"hnsw.ef_search": str(ef_search)})


def cases() -> Iterator[Case]:
    for ef_search in (40, 400):
        yield cold(f"ef_search {ef_search}", _search(ef_search), TARGET)
        yield from in_both_caches(f"ef_search {ef_search}", _search(ef_search))
    yield cold("ef_search 40", _search(40), TARGET, Route.NEW_CONNECTION)
