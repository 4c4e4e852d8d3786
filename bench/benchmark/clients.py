"""The ways in which a case is run and timed: through one session, or under pgbench."""

import math
import os
import re
import time
from typing import Protocol

import psycopg
from psycopg.pq.abc import PGresult

from .case import Case, Pgbench, Route
from .commands import output_of
from .server import Server
from .session import Rows, Session, as_pgoptions, checked, rows_of

CAPPED = math.inf

CURSORS = {Route.CURSOR: (b"NO SCROLL", 100), Route.SCROLL_CURSOR: (b"SCROLL", 1000)}


class Client(Protocol):
    keeps_its_backend: bool

    def switch(self, on: bool) -> None: ...

    def run(self) -> float:
        """Return the seconds that one run took, or CAPPED if it timed out."""


class SessionClient:
    """Both sides use one backend, so that neither gains from where a process happens to sit."""

    keeps_its_backend = True

    def __init__(self, session: Session, case: Case) -> None:
        self._session = session
        self._route = case.route
        self._sql = case.timed_sql.encode()
        self._results: list[PGresult] = []
        if case.route is Route.PREPARED:
            checked(session.connection.pgconn.prepare(b"timed", self._sql))
        elif case.route is Route.PLPGSQL:
            call = psycopg.sql.SQL("SELECT loop_over({})").format(case.timed_sql)
            self._sql = call.as_bytes(session.connection)

    def switch(self, on: bool) -> None:
        self._session.switch(on)

    def run(self) -> float:
        self._results = []
        start = time.perf_counter()
        try:
            self._results = self._execute()
        except psycopg.errors.QueryCanceled:
            if self._route in CURSORS:
                self._session.send(b"ROLLBACK")
            return CAPPED
        return time.perf_counter() - start

    def latest_rows(self) -> Rows:
        return rows_of(self._results)

    def _execute(self) -> list[PGresult]:
        if self._route is Route.PREPARED:
            return [checked(self._session.connection.pgconn.exec_prepared(b"timed", None))]
        if self._route in CURSORS:
            return self._fetch_all(*CURSORS[self._route])
        return [self._session.send(self._sql)]

    def _fetch_all(self, kind: bytes, batch: int) -> list[PGresult]:
        self._session.send(b"BEGIN; DECLARE timed %s CURSOR FOR %s" % (kind, self._sql))
        results: list[PGresult] = []
        while not results or results[-1].ntuples == batch:
            results.append(self._session.send(b"FETCH %d FROM timed" % batch))
        self._session.send(b"COMMIT")
        return results


class PgbenchClient:
    """Every run has new connections, and on stock's side they do not load the library at all."""

    keeps_its_backend = False

    def __init__(self, server: Server, case: Case, load: Pgbench) -> None:
        self._load = load
        self._library = server.library
        self._settings = case.settings
        self._options = ""
        self._command = [
            "pgbench",
            "--no-vacuum",
            "--random-seed=1",
            "--file=-" if load.script else "--select-only",
            f"--protocol={case.route.value}",
            f"--client={load.clients}",
            f"--transactions={load.transactions}",
            server.conninfo,
        ]

    def switch(self, on: bool) -> None:
        # The server may load the library by itself, so stock's side is switched off as well.
        side = {"prefetch_scan.enabled": "on" if on else "off"}
        if on:
            side["session_preload_libraries"] = self._library
        self._options = as_pgoptions({**self._settings, **side})

    def run(self) -> float:
        environment = {**os.environ, "PGOPTIONS": self._options}
        report = output_of(self._command, input=self._load.script, env=environment)
        return self._load.clients / float(re.findall(r"tps = ([\d.]+)", report)[0])
