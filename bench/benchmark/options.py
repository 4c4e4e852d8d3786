"""The command line."""

import argparse
import os
import random
import re
from pathlib import Path

SUITES = (
    *("targets", "applications", "bitmaps", "documents", "gist", "hnsw", "writes", "partitions"),
    *("matrix", "generated", "tpch", "waste"),
)


def _positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from error


def _suite(text: str) -> str:
    if text not in SUITES:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(SUITES)}")
    return text


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Times queries with prefetch_scan off and on, using the PostgreSQL programs"
        " that come first on PATH. See docs/benchmarks.md.",
    )
    add = parser.add_argument_group("what to run").add_argument
    add(
        "suites",
        nargs="*",
        type=_suite,
        metavar="SUITE",
        default=["targets"],
        help=f"{', '.join(SUITES)} (default: targets)",
    )
    add("-k", "--only", type=_pattern, metavar="REGEX", help="only cases whose name matches")
    add(
        "--size",
        choices=("quick", "full"),
        default="quick",
        help="full has the whole matrix and twice the time for each case (default: quick)",
    )
    add(
        "--seed",
        type=int,
        default=random.randrange(1_000_000),
        help="for generated cases (default: a fresh one)",
    )
    add("--count", type=int, default=300, help="of generated cases (default: 300)")

    where = parser.add_argument_group("where to run")
    add = where.add_mutually_exclusive_group().add_argument
    add(
        "--disk",
        choices=("slow", "own", "both"),
        default="slow" if os.geteuid() == 0 else "own",
        help="of a private server: the simulated 1 ms disk, which needs root, or the work"
        " folder's own (default: slow for root, else own)",
    )
    add("--connect", metavar="CONNINFO", help="use this server on this machine, as a superuser")
    add = where.add_argument
    add(
        "--quota",
        type=int,
        default=0,
        metavar="READS",
        help="let the simulated disk answer only so many reads a second (default: no limit)",
    )
    add(
        "--work",
        type=Path,
        metavar="DIR",
        default=f"/var/tmp/prefetch_scan-bench-{os.geteuid()}",
        help="keeps the private server's data between runs (default: %(default)s)",
    )
    add(
        "--library",
        default="prefetch_scan",
        metavar="FILE",
        help="a build to load instead of the installed one",
    )
    add(
        "--results",
        type=Path,
        metavar="DIR",
        default=Path(__file__).parent.parent / "results",
        help="for tables and charts (default: bench/results)",
    )

    add = parser.add_argument_group("how to run").add_argument
    add(
        "--effort",
        type=_positive,
        default=1.0,
        metavar="FACTOR",
        help="on each case's time; below 1, a miss still gets the full time to be confirmed",
    )
    add("--no-confirm", action="store_true", help="add no rounds to a result that misses")
    add(
        "--cap",
        type=_positive,
        default=60.0,
        metavar="SECONDS",
        help="stop stock's cold TPC-H run then, if the target is met already (default: 60)",
    )
    add("-q", "--quiet", action="store_true", help="print only each suite's summary and misses")
    add("-v", "--verbose", action="store_true", help="print each query, its plan and counters")

    add = parser.add_argument_group("instead of timing").add_mutually_exclusive_group().add_argument
    add("--list", action="store_true", help="name the cases")
    add("--load", action="store_true", help="build the cases' tables")
    add("--check", action="store_true", help="check plans and rows")
    add("--psql", action="store_true", help="open psql in the first case's settings and caches")
    arguments = parser.parse_args()
    if arguments.quota < 0:
        parser.error("--quota cannot be negative")
    if arguments.quota and (arguments.disk != "slow" or arguments.connect is not None):
        parser.error("--quota needs --disk slow")
    return arguments
