"""Runs the chosen suites on the chosen servers, and reports."""

import fcntl
import os
import platform
import re
import shlex
import signal
import subprocess
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import psycopg

from . import chart, disk, options, report, tables
from .caches import Caches
from .case import Cache, Case
from .errors import BenchmarkError
from .measure import Effort, measure, relations_of
from .result import Result
from .server import Server, private_server
from .session import as_pgoptions
from .suites import (
    applications,
    bitmaps,
    documents,
    generated,
    gist,
    hnsw,
    matrix,
    partitions,
    targets,
    tpch,
    waste,
    writes,
)

PLACES = {"slow": "the 1 ms disk", "own": "the machine's own disk", "server": "an existing server"}


def _select(suite: str, arguments: Namespace) -> list[Case]:
    cases = {
        "targets": targets.cases,
        "applications": applications.cases,
        "bitmaps": bitmaps.cases,
        "documents": documents.cases,
        "gist": gist.cases,
        "hnsw": hnsw.cases,
        "writes": writes.cases,
        "partitions": partitions.cases,
        "matrix": lambda: matrix.cases(arguments.size == "full"),
        "generated": lambda: generated.cases(arguments.seed, arguments.count),
        "tpch": tpch.cases,
        "waste": waste.cases,
    }[suite]()
    by_name = {case.name: case for case in cases}
    return [case for name, case in by_name.items() if re.search(arguments.only or "", name)]


@contextmanager
def _server(place: str, arguments: Namespace) -> Iterator[Server]:
    library = arguments.library
    if os.sep in library:
        library = os.path.abspath(library)
    if place == "server":
        yield Server(arguments.connect, library)
        return
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    if work.stat().st_uid != os.geteuid():
        raise BenchmarkError(f"{work} belongs to another user; choose a folder with --work")
    with (work / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise BenchmarkError(f"another benchmark is using {work}") from error
        folder, is_slow = work / place, place == "slow"
        with (
            disk.slow_disk(folder, arguments.quota) if is_slow else nullcontext(),
            private_server(folder, library, is_slow) as server,
        ):
            yield server


def _prepare(server: Server, cases: Sequence[Case]) -> list[Case]:
    """Load the tables of the cases that this server can run, and return those cases."""
    absent = tables.missing_extensions(server)
    supports = cache(lambda settings: server.supports(dict(settings)))
    runnable = []
    lacks: Counter[str] = Counter()
    for case in cases:
        settings = tuple(case.server_settings.items())
        if not supports(settings):
            lacks[", ".join(map("=".join, settings))] += 1
        elif extensions := [absent[table] for table in case.query.tables if table in absent]:
            lacks[f"the extension {extensions[0]}"] += 1
        else:
            runnable.append(case)
    for lack, count in lacks.items():
        print(f"Skipping {count} of {len(cases)} cases: the server lacks {lack}")
    tables.ensure_loaded(server, (table for case in runnable for table in case.query.tables))
    return runnable


def _open_psql(server: Server, case: Case) -> None:
    server.configure(case.server_settings)
    with server.connect() as session:
        session.set(case.settings)
        caches = Caches(session, case.cache, relations_of(session, case))
        caches.establish()
        if case.cache is not Cache.COLD:
            session.execute(f"BEGIN; {case.timed_sql}; ROLLBACK")
        caches.reset()
    print(f"Ready for {case.name}; its query is in :query", flush=True)
    settings = as_pgoptions({**case.settings, "session_preload_libraries": server.library})
    command = ["psql", f"--set=query={case.timed_sql}", server.conninfo]
    # A handler, unlike SIG_IGN, is not inherited: Ctrl-C goes on cancelling psql's queries.
    signal.signal(signal.SIGINT, lambda *_: None)
    subprocess.run(command, env={**os.environ, "PGOPTIONS": settings}, check=False)


def _describe_setup(server: Server, suite: str, arguments: Namespace) -> list[str]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    # A connection string may hold a password.
    words = [w.replace(arguments.connect, "...") if arguments.connect else w for w in sys.argv[1:]]
    return [
        f"`{shlex.join(['bench/run', *words])}`"
        + (f", seed {arguments.seed}" if suite == "generated" else ""),
        f"PostgreSQL {server.show('server_version')},"
        f" shared_buffers = {server.show('shared_buffers')}",
        f"{os.cpu_count()} CPUs ({', '.join(set(models)) or platform.machine()}),"
        f" {memory:.0f} GB of memory, Linux {platform.release()}",
    ]


def _measure_all(server: Server, cases: Sequence[Case], arguments: Namespace) -> Iterator[Result]:
    factor = 0 if arguments.check else arguments.effort * (2 if arguments.size == "full" else 1)
    effort = Effort(factor, not arguments.no_confirm, arguments.cap)
    start = time.monotonic()
    states = list(Cache)
    thrifty = sorted(cases, key=lambda c: (list(c.server_settings.items()), states.index(c.cache)))
    for number, case in enumerate(thrifty, 1):
        server.configure(case.server_settings)
        result = measure(server, case, effort)
        clock = f"[{number}/{len(cases)} {time.monotonic() - start:.0f}s]"
        if not arguments.quiet:
            print(f"{clock:14} {report.progress_line(result)}", flush=True)
            if arguments.verbose or result.failure:
                print(result.details, flush=True)
        yield result


def _write(stem: Path, title: str, setup: Sequence[str], results: Sequence[Result]) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    report.write_markdown(stem.with_suffix(".md"), title, setup, results)
    report.write_csv(stem.with_suffix(".csv"), results)
    if timed := [result for result in results if result.is_timed]:
        chart.draw([stem.with_suffix(".svg"), stem.with_suffix(".png")], title, timed)


def _sum_up(name: str, results: Sequence[Result]) -> None:
    print(f"{name}: {report.summary(results)}", flush=True)
    for result in results:
        if result.verdict not in ("met", "checked"):
            print(f"  {report.progress_line(result)}", flush=True)


def _run_suite(server: Server, place: str, suite: str, cases: list[Case], args: Namespace) -> bool:
    """Return whether every case got its plan and stock's rows."""
    tables.expose_statistics(server)  # without the library this fails once, not in every case
    title = f"prefetch_scan: {suite} on {PLACES[place]}"
    if args.quota:
        title += f" with a quota of {args.quota:,} reads/s"
        place += f"-quota{args.quota}"
    stem = args.results / f"{suite}-{place}-pg{server.major_version}"
    setup = _describe_setup(server, suite, args)
    if not args.quiet:
        print(title, *setup, sep="\n  ", flush=True)
    results: list[Result] = []
    try:
        results.extend(_measure_all(server, cases, args))
    finally:  # an interrupted run keeps what it has
        if results:
            numbers = {case.name: number for number, case in enumerate(cases)}
            results.sort(key=lambda result: numbers[result.case.name])
            _write(stem, title, setup, results)
            _sum_up(stem.name, results)
            if not args.quiet:
                print(f"Written to {stem}.*")
    return not any(result.failure for result in results)


def _run(arguments: Namespace) -> bool:
    selected = {suite: cases for suite in arguments.suites if (cases := _select(suite, arguments))}
    if not selected:
        raise BenchmarkError("no case matches; --list without -k names them all")
    if arguments.list:
        print(*(case.name for cases in selected.values() for case in cases), sep="\n")
        return True
    places = ["slow", "own"] if arguments.disk == "both" else [arguments.disk]
    is_sound = True
    for place in places if arguments.connect is None else ["server"]:
        with _server(place, arguments) as server:
            for suite, cases in selected.items():
                runnable = _prepare(server, cases[:1] if arguments.psql else cases)
                if arguments.psql and runnable:
                    _open_psql(server, runnable[0])
                    return True
                if not arguments.load:
                    is_sound &= _run_suite(server, place, suite, runnable, arguments)
    return is_sound


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop the server and unmount
    try:
        return 0 if _run(options.parse()) else 1
    except (BenchmarkError, psycopg.Error, OSError) as error:
        print(f"bench/run: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
