"""The server under test: one that exists already, or a private one."""

import os
import pwd
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from .case import Settings
from .commands import output_of
from .errors import BenchmarkError
from .session import Session

RECOVERY_SECONDS = 60


class Server:
    """A server that somebody else runs. It is never restarted or reconfigured."""

    def __init__(self, conninfo: str, library: str, has_slow_disk: bool = False) -> None:
        self.conninfo = conninfo
        self.library = library
        self.has_slow_disk = has_slow_disk

    def connect(self) -> Session:
        return Session(self.conninfo)

    def connect_with_library(self) -> Session:
        session = self.connect()
        session.load(self.library)
        return session

    def show(self, setting: str) -> str:
        with self.connect() as session:
            return str(session.value("SELECT current_setting(%s, true)", setting))

    @cached_property
    def major_version(self) -> int:
        return int(self.show("server_version_num")) // 10000

    def supports(self, settings: Settings) -> bool:
        return all(self.show(name) == value for name, value in settings.items())

    def configure(self, settings: Settings) -> None:
        """Run with these settings, where that is in the benchmark's hands."""

    def can_preload(self, library: str) -> bool:
        return library in self.show("shared_preload_libraries")

    def preload(self, library: str, settings: Settings) -> None:
        """Load the library at every start from now on, where that is in the benchmark's hands."""

    @contextmanager
    def on_one_cpu(self) -> Iterator[None]:
        """Keep the client and new backends on one CPU, where that is in the benchmark's hands."""
        yield

    def await_recovery(self) -> None:
        for _ in range(RECOVERY_SECONDS):
            time.sleep(1)
            try:
                with self.connect():
                    return
            except psycopg.OperationalError:
                continue
        raise BenchmarkError("the server went away and did not come back")


class PrivateServer(Server):
    """A server with default settings, reachable only through a socket in a private folder."""

    def __init__(self, folder: Path, sockets: Path, library: str, has_slow_disk: bool) -> None:
        conninfo = make_conninfo(host=str(sockets), port=5432, user="postgres", dbname="postgres")
        super().__init__(conninfo, library, has_slow_disk)
        major = output_of(["pg_ctl", "--version"]).split()[2].split(".")[0]
        self._data = folder / f"pg{major}"
        self._log = folder.parent / "server.log"
        self._sockets = sockets
        self._settings: Settings | None = None
        # PostgreSQL refuses to run as root.
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

        self._data.mkdir(parents=True, exist_ok=True)
        self._log.write_text("")
        if self._owner:
            for path in (self._data, self._log, sockets):
                shutil.chown(path, self._owner.pw_uid, self._owner.pw_gid)
        if not (self._data / "PG_VERSION").exists():
            self._run("initdb", "--username=postgres", "--auth=trust", "--no-locale", "-E", "UTF8")

    def _run(self, program: str, *arguments: str) -> None:
        owner = self._owner
        identity = {"user": owner.pw_uid, "group": owner.pw_gid} if owner else {}
        output_of([program, "-D", self._data, *arguments], cwd="/", **identity)

    def supports(self, settings: Settings) -> bool:
        known = "SELECT FROM pg_settings WHERE name = %s AND coalesce(%s = ANY (enumvals), true)"
        with self.connect() as session:
            return all(session.value(f"SELECT EXISTS ({known})", *s) for s in settings.items())

    def configure(self, settings: Settings) -> None:
        if settings == self._settings:
            return
        self.stop()
        options = f"-p 5432 -c listen_addresses= -k {self._sockets}"
        options += "".join(f" -c {name}={value}" for name, value in settings.items())
        try:
            self._run("pg_ctl", "start", "-l", str(self._log), "-o", options)
        except BenchmarkError as error:
            raise BenchmarkError(f"the server did not start; see {self._log}") from error
        self._settings = settings

    def can_preload(self, library: str) -> bool:
        return True

    def preload(self, library: str, settings: Settings) -> None:
        self.stop()
        lines = {"shared_preload_libraries": library, **settings}
        with (self._data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in lines.items())

    def stop(self) -> None:
        if self._settings is not None:
            self._settings = None
            self._run("pg_ctl", "stop", "-m", "fast")

    @contextmanager
    def on_one_cpu(self) -> Iterator[None]:
        # Waking a process on another CPU can take longer than a short query, and varies more.
        postmaster = int((self._data / "postmaster.pid").read_text().split()[0])
        allowed = os.sched_getaffinity(0)
        for process in (0, postmaster):
            os.sched_setaffinity(process, {max(allowed)})
        try:
            yield
        finally:
            for process in (0, postmaster):
                os.sched_setaffinity(process, allowed)


@contextmanager
def private_server(folder: Path, library: str, has_slow_disk: bool) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="bench-") as sockets:
        server = PrivateServer(folder, Path(sockets), library, has_slow_disk)
        server.configure({})
        try:
            yield server
        finally:
            server.stop()
