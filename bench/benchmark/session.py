"""A connection to the server, thin enough to time queries of a few microseconds through."""

from collections.abc import Iterable
from typing import Any

import psycopg
from psycopg import pq
from psycopg.pq.abc import PGresult

from .case import Settings

SCHEMA = "prefetch_scan_bench"

Rows = list[tuple[bytes | None, ...]]


class Session:
    def __init__(self, conninfo: str) -> None:
        self.connection = psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)
        self.set({"search_path": f"{SCHEMA}, public", "statement_timeout": "0"})

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def execute(self, sql: str, *parameters: object) -> None:
        self.connection.execute(sql, parameters or None)

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.connection.execute(sql, parameters or None)]

    def value(self, sql: str, *parameters: object) -> Any:
        return self.column(sql, *parameters)[0]

    def set(self, settings: Settings) -> None:
        self.execute(
            "SELECT set_config(name, value, false)"
            " FROM unnest(%s::text[], %s::text[]) AS setting (name, value)",
            list(settings),
            list(settings.values()),
        )

    def load(self, library: str) -> None:
        self.connection.execute(psycopg.sql.SQL("LOAD {}").format(library))

    def switch(self, on: bool) -> None:
        self.send(b"SET prefetch_scan.enabled = " + (b"on" if on else b"off"))

    def send(self, sql: bytes) -> PGresult:
        """Call libpq directly, and leave the result unconverted."""
        return checked(self.connection.pgconn.exec_(sql))


def checked(result: PGresult) -> PGresult:
    if result.status == pq.ExecStatus.FATAL_ERROR:
        raise psycopg.errors.error_from_result(result)
    return result


def rows_of(results: Iterable[PGresult]) -> Rows:
    return [
        tuple(result.get_value(row, column) for column in range(result.nfields))
        for result in results
        for row in range(result.ntuples)
    ]


def as_pgoptions(settings: Settings) -> str:
    """Spell settings for PGOPTIONS, which is how psql and pgbench take them."""
    pairs = [f"{name}={value}" for name, value in settings.items()]
    escaped = (pair.replace("\\", "\\\\").replace(" ", "\\ ") for pair in pairs)
    return " ".join(f"-c {pair}" for pair in [f"search_path={SCHEMA},public", *escaped])
