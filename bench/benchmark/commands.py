"""Runs other programs."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .errors import BenchmarkError


def output_of(command: Sequence[str | Path], **options: Any) -> str:
    """Return what the command prints; `options` are those of subprocess.run."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    except OSError as error:
        raise BenchmarkError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise BenchmarkError(f"{command[0]} failed: {done.stderr.strip()}")
    return str(done.stdout)
