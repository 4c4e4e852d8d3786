"""The ways in which a case is run and timed: through one session, or under pgbench."""

import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import psycopg
from psycopg.pq.abc import PGresult

from .case import Case, Pgbench, Route, Write
from .commands import output_of
from .server import Server
from .session import Rows, Session, as_pgoptions, checked, rows_of
from .writes import Undo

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
        self._copied: Rows = []
        if case.route is Route.PREPARED:
            checked(session.connection.pgconn.prepare(b"timed", self._sql))
        elif case.route is Route.PLPGSQL:
            call = psycopg.sql.SQL("SELECT loop_over({})").format(case.timed_sql)
            self._sql = call.as_bytes(session.connection)
        elif case.route is Route.COPY_TO:
            self._sql = b"COPY (%s) TO STDOUT" % self._sql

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

    def run_for_outcome(self, inspect: Callable[[], None]) -> tuple[float, object]:
        """Also return what must be equal on both sides; call `inspect` right after the run."""
        seconds = self.run()
        inspect()
        return seconds, self._copied or rows_of(self._results)

    def _execute(self) -> list[PGresult]:
        if self._route is Route.PREPARED:
            return [checked(self._session.connection.pgconn.exec_prepared(b"timed", None))]
        if self._route in CURSORS:
            return self._fetch_all(*CURSORS[self._route])
        if self._route is Route.COPY_TO:
            with self._session.connection.cursor().copy(self._sql) as copy:
                self._copied = [(bytes(line),) for line in copy]
            return []
        return [self._session.send(self._sql)]

    def _fetch_all(self, kind: bytes, batch: int) -> list[PGresult]:
        self._session.send(b"BEGIN; DECLARE timed %s CURSOR FOR %s" % (kind, self._sql))
        results: list[PGresult] = []
        while not results or results[-1].ntuples == batch:
            results.append(self._session.send(b"FETCH %d FROM timed" % batch))
        self._session.send(b"COMMIT")
        return results


class WritingClient(SessionClient):
    """Times a write inside a transaction, which it then rolls back."""

    def __init__(self, session: Session, case: Case, write: Write, undo: Undo) -> None:
        super().__init__(session, case)
        self._undo = undo
        self._sql = (write.sent or case.timed_sql).encode()
        self._copy_input = write.copy_input() if write.copy_input else None

    def run(self) -> float:
        with self._rolled_back():
            return super().run()

    def run_for_outcome(self, inspect: Callable[[], None]) -> tuple[float, object]:
        with self._rolled_back():
            seconds = super().run()
            inspect()
            return seconds, (rows_of(self._results), self._undo.outcome(self._session))

    @contextmanager
    def _rolled_back(self) -> Iterator[None]:
        self._session.send(b"BEGIN")
        try:
            yield
        finally:
            self._session.send(b"ROLLBACK")
            self._undo.tidy()

    def _execute(self) -> list[PGresult]:
        if self._copy_input is None:
            return super()._execute()
        with self._session.connection.cursor().copy(self._sql) as copy:
            copy.write(self._copy_input)
        return []


class NewConnectionClient:
    """Every run is the first query of a new backend, which knows nothing of the device."""

    keeps_its_backend = False

    def __init__(self, server: Server, case: Case) -> None:
        self._server = server
        self._case = case
        self._on = False

    def switch(self, on: bool) -> None:
        self._on = on

    def run(self) -> float:
        with self._server.connect_with_library() as session:
            session.set(self._case.settings)
            session.switch(self._on)
            return SessionClient(session, self._case).run()


class PgbenchClient:
    """Every run has new connections, and on stock's side they do not load the library at all."""

    keeps_its_backend = False

    def __init__(self, server: Server, case: Case, load: Pgbench, undo: Undo | None) -> None:
        self._undo = undo
        self._load = load
        self._library = server.library
        self._settings = case.settings
        self._options = ""
        self._command = [
            "pgbench",
            "--no-vacuum",
            "--random-seed=1",
            "--file=-" if load.script else f"--builtin={load.builtin}",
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
        if self._undo:
            self._undo.tidy()
        return self._load.clients / float(re.findall(r"tps = ([\d.]+)", report)[0])
