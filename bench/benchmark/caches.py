"""Puts a case's tables and indexes into the cache state that it asks for, before every run."""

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

BUFFERS_OF = """pg_buffercache
    WHERE reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND relfilenode IN (SELECT pg_relation_filenode(r) FROM unnest(%s::regclass[]) AS r)"""
HEAP_BUFFERS_OF = f"{BUFFERS_OF} AND relforknumber = 0"


def files_of(session: Session, relation: str) -> list[Path]:
    """The relation's files, the first segment of its main fork first."""
    path = "current_setting('data_directory') || '/' || pg_relation_filepath(%s::regclass)"
    first = Path(session.value(f"SELECT {path}", relation))
    try:
        first.stat()
    except OSError as error:
        raise BenchmarkError(
            f"cannot reach {first}: {error.strerror}. To control the page cache, the benchmark"
            " must run on the server's machine, as the server's user or as root"
        ) from error
    return [first, *first.parent.glob(f"{first.name}[._]*")]


class Caches:
    def __init__(self, session: Session, state: Cache, relations: Relations) -> None:
        self._session = session
        self._state = state
        self._tables = sorted(relations.tables)
        self._indexes = sorted(relations.indexes)
        self._all = self._tables + self._indexes
        self._files = {name: files_of(session, name) for name in self._all}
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
        relations = self._all if self._state in (Cache.COLD, Cache.PAGE_CACHE) else self._tables
        self._evict(relations)
        if self._state.reaches_device:
            for file in self._paths(relations):
                page_cache.drop(file)

    def heap_pages_in_shared_buffers(self) -> int:
        return int(self._session.value(f"SELECT count(*) FROM {HEAP_BUFFERS_OF}", self._tables))

    def heap_pages_in_page_cache(self) -> int:
        block_size = int(self._session.value("SHOW block_size"))
        heaps = (self._files[table][0] for table in self._tables)
        return sum(map(page_cache.cached_bytes, heaps)) // block_size

    def _paths(self, relations: Iterable[str]) -> list[Path]:
        return [file for relation in relations for file in self._files[relation]]

    def _evict(self, relations: list[str]) -> None:
        each_buffer = "SELECT count(pg_buffercache_evict(bufferid)) FROM"
        if self._state.is_partial:
            sql = f"{each_buffer} {HEAP_BUFFERS_OF} AND {COLD_BLOCKS[self._state]}"
        elif self._evicts_by_relation:
            sql = "SELECT pg_buffercache_evict_relation(r) FROM unnest(%s::regclass[]) AS r"
        else:
            sql = f"{each_buffer} {BUFFERS_OF}"
        self._session.execute(sql, relations)
