"""Sums up what a write did, and takes it back so that the next run finds the same tables."""

from . import page_cache
from .caches import files_of
from .case import Write
from .plans import relations_within
from .session import Session

SEQUENCES = """
SELECT format('SELECT setval(%%L, %%s, %%L)', objid::regclass, coalesce(last, seqstart),
              last IS NOT NULL)
FROM pg_depend JOIN pg_sequence ON seqrelid = objid, pg_sequence_last_value(objid) AS last
WHERE classid = 'pg_class'::regclass AND refobjid = ANY (%s::regclass[])"""

# A row that the write left alone is known by its place; a new one by its values.
DIGEST = """
SELECT (count(*), sum(CASE WHEN xmin = (SELECT pg_current_xact_id()::xid)
                      THEN {values} ELSE hashtid(ctid) END))::text
FROM {table} AS t"""


class Undo:
    def __init__(self, session: Session, write: Write, is_cold: bool) -> None:
        self._session = session
        self._write = write
        written = relations_within(session, write.tables)
        self._cold_files = files_of(session, written.names) if is_cold else {}
        self._statements = [
            *(write.undo or [f"VACUUM (INDEX_CLEANUP on) {', '.join(write.tables)}"]),
            *session.column(SEQUENCES, list(write.tables)),
        ]

    def outcome(self, writer: Session) -> list[str]:
        """A digest of each table, as the writer's open transaction sees it."""
        self._fill_page_cache()
        ignored = self._write.random_column
        values = f"jsonb_hash(to_jsonb(t) - '{ignored}')" if ignored else "hashtext(t::text)"
        return [writer.value(DIGEST.format(values=values, table=t)) for t in self._write.tables]

    def tidy(self) -> None:
        """Remove what a rollback leaves: dead rows, their index entries, and advanced sequences."""
        self._fill_page_cache()
        for statement in self._statements:
            self._session.execute(statement)

    def _fill_page_cache(self) -> None:
        """Reading the files in bulk is much quicker than leaving the reads to the server."""
        for files in self._cold_files.values():
            for file in files:
                page_cache.fill(file)
