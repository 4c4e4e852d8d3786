"""The storage under the server: the simulated disk, and a device's limit according to fio."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from . import page_cache
from .caches import files_of
from .commands import output_of
from .errors import BenchmarkError
from .server import Server
from .session import SCHEMA

SLOWDISK = Path(__file__).parent.parent / "slowdisk" / "slowdisk"
DELAY_US = "1000"
SIZE = "24G"

LARGEST_TABLE = f"""SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace = '{SCHEMA}'::regnamespace AND relkind = 'r'
    ORDER BY relpages DESC LIMIT 1"""


@contextmanager
def slow_disk(folder: Path, quota: int) -> Iterator[None]:
    """Mount the 1 ms disk on the folder, with a quota of reads a second unless that is 0.

    Its contents outlive the mount.
    """
    if os.geteuid() != 0:
        raise BenchmarkError("only root can mount the simulated disk; use --disk own")
    output_of([SLOWDISK, "up", folder, DELAY_US, SIZE, str(quota)])
    try:
        page_cache.fill(folder.with_suffix(".img"))  # or the real disk adds to the delay
        yield
    finally:
        output_of([SLOWDISK, "down", folder])


@cache
def random_reads_per_second(server: Server, depth: int) -> float:
    """Measure 8 kB random reads of the largest table, past the page cache, `depth` at a time."""
    with server.connect() as session:
        table = session.value(LARGEST_TABLE)
        file = files_of(session, [table])[table][0]
    job = (
        "--name=limit --readonly --rw=randread --bs=8k --direct=1 --invalidate=0 --ioengine=libaio"
    )
    timing = "--time_based --runtime=1 --output-format=json"
    command = ["fio", *job.split(), *timing.split(), f"--iodepth={depth}", f"--filename={file}"]
    return float(json.loads(output_of(command))["jobs"][0]["read"]["iops"])
