"""Puts a case's tables and indexes into the cache state that it asks for, before every run."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from . import page_cache
from .case import Cache
from .errors import BenchmarkError
from .plans import Relations
from .session import Session

# A new page can push out another new page, until the clock sweep has worn the old ones down.
LOADING_PASSES = 6

COLD_BLOCKS = {
    Cache.STRETCHES: "relblocknumber / 64 %% 2 = 0",
    Cache.ONE_IN_TWENTY: "(hashint8(relblocknumber) & 2147483647) %% 20 = 0",
}

FORK_OR_SEGMENT = re.compile("[._].*")

BUFFERS_OF = """pg_buffercache
    WHERE reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND relfilenode IN (SELECT pg_relation_filenode(r) FROM unnest(%s::regclass[]) AS r)"""
HEAP_BUFFERS_OF = f"{BUFFERS_OF} AND relforknumber = 0"


def files_of(session: Session, relations: list[str]) -> dict[str, list[Path]]:
    """Each relation's files, the first segment of its main fork first."""
    path = "current_setting('data_directory') || '/' || pg_relation_filepath(r)"
    firsts = session.column(f"SELECT {path} FROM unnest(%s::regclass[]) AS r", relations)
    by_first: dict[str, list[str]] = defaultdict(list)
    for folder in set(map(os.path.dirname, firsts)):
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            raise BenchmarkError(
                f"cannot reach {folder}: {error.strerror}. To control the page cache, the benchmark"
                " must run on the server's machine, as the server's user or as root"
            ) from error
        for name in names:
            by_first[f"{folder}/{FORK_OR_SEGMENT.sub('', name)}"].append(f"{folder}/{name}")
    return {
        relation: list(map(Path, by_first[first]))
        for relation, first in zip(relations, firsts, strict=True)
    }


class Caches:
    def __init__(self, session: Session, state: Cache, relations: Relations) -> None:
        self._session = session
        self._state = state
        self._tables = sorted(relations.tables)
        self._indexes = sorted(relations.indexes)
        self._all = self._tables + self._indexes
        self._files = files_of(session, self._all)
        self._evicted = self._all if state in (Cache.COLD, Cache.PAGE_CACHE) else self._tables
        self._evicts_by_relation = session.connection.info.server_version >= 180000

    def establish(self) -> None:
        """Load what is to be cached. Running the query does the rest for shared buffers."""
        if self._state is Cache.COLD:
            return
        for file in self._paths(self._indexes if self._state is Cache.COLD_HEAP else self._all):
            page_cache.fill(file)
        if self._state.is_partial:
            prewarm = "SELECT pg_prewarm(r) FROM unnest(%s::regclass[]) AS r"
            for _ in range(LOADING_PASSES):
                self._session.execute(prewarm, self._all)

    def reset(self) -> None:
        """Undo what the last run did to the caches."""
        if self._state in (Cache.WARM, Cache.SHARED):
            return
        self.evict_from_shared_buffers()
        if self._state.reaches_device:
            for file in self._paths(self._evicted):
                page_cache.drop(file)

    def pages_read_back(self) -> int:
        """The pages of the evicted relations that are in shared buffers again."""
        return int(self._session.value(f"SELECT count(*) FROM {BUFFERS_OF}", self._evicted))

    def heaps(self, toast_only: bool) -> list[str]:
        return [name for name in self._tables if not toast_only or name.startswith("pg_toast.")]

    def pages_in_shared_buffers(self, heaps: list[str]) -> int:
        return int(self._session.value(f"SELECT count(*) FROM {HEAP_BUFFERS_OF}", heaps))

    def pages_in_page_cache(self, heaps: list[str]) -> int:
        block_size = int(self._session.value("SHOW block_size"))
        return sum(page_cache.cached_bytes(self._files[heap][0]) for heap in heaps) // block_size

    def _paths(self, relations: Iterable[str]) -> list[Path]:
        return [file for relation in relations for file in self._files[relation]]

    def evict_from_shared_buffers(self) -> None:
        each_buffer = "SELECT count(pg_buffercache_evict(bufferid)) FROM"
        if self._state.is_partial:
            sql = f"{each_buffer} {HEAP_BUFFERS_OF} AND {COLD_BLOCKS[self._state]}"
        elif self._evicts_by_relation:
            sql = "SELECT pg_buffercache_evict_relation(r) FROM unnest(%s::regclass[]) AS r"
        else:
            sql = f"{each_buffer} {BUFFERS_OF}"
        self._session.execute(sql, self._evicted)
