"""Documents of 4 kB that are stored out of line, in a TOAST table."""

from collections.abc import Iterator
from dataclasses import replace

from ..case import Case, Route
from ..statements import cold, in_both_caches, statement, waste
from .waste import NONE_TO_SPARE, TWICE_PLUS_FOUR

TARGET = 10
NEWEST = "FROM documents ORDER BY updated_at DESC"
IN_FOLDER = "FROM documents WHERE folder_id = 7"
BY_INDEX = "Index Scan Backward"
BY_BITMAP = "Bitmap Heap Scan"


def cases() -> Iterator[Case]:
    ordered = statement(f"SELECT id, body {NEWEST} LIMIT 300", BY_INDEX)
    filtered = statement(f"SELECT id {IN_FOLDER} AND body->>'state' = '3'", BY_BITMAP)
    joined = statement(
        """SELECT p.id, d.body FROM passages p JOIN documents d ON d.id = p.document_id
        WHERE p.id BETWEEN 1001 AND 1300""",
        "Nested Loop",
    )
    page = statement(f"SELECT id, body {NEWEST} LIMIT 50", BY_INDEX)
    for label, query, target in (
        ("300 by index order", ordered, TARGET),
        ("400 through a bitmap with a filter", filtered, TARGET),
        ("300 through a join", joined, TARGET),
        ("a page of 50", page, 6),
    ):
        yield cold(label, query, target)
        yield from in_both_caches(label, query)
    yield cold("300 by index order", ordered, TARGET, Route.NEW_CONNECTION)
    for route in (Route.CURSOR, Route.COPY_TO):
        yield cold("a page of 50", page, route=route)

    every_row = "SELECT id FROM documents WHERE body->>'state' = '3' LIMIT 1000"
    yield cold("sequential scan", statement(every_row, "Seq Scan"))

    for label, sql, bound in (
        ("an unopened column", f"SELECT count(body) {IN_FOLDER}", NONE_TO_SPARE),
        ("a filter", f"SELECT body {IN_FOLDER} AND views % 50 = 0", TWICE_PLUS_FOUR),
        ("a top-N sort", f"SELECT body {IN_FOLDER} ORDER BY views LIMIT 5", TWICE_PLUS_FOUR),
    ):
        yield replace(waste(label, statement(sql), bound), waste_of_toast=True)
