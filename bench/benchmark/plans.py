"""Gets plans from the server, and reads what the benchmark needs out of them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from psycopg.errors import Diagnostic

from .session import Session

Node = dict[str, Any]

# Partitions and chunks are both children in pg_inherits.
RELATIONS_WITHIN = """
WITH RECURSIVE heaps (oid) AS (
    SELECT unnest(%s::regclass[])::oid
    UNION SELECT inhrelid FROM heaps JOIN pg_inherits ON inhparent = oid
), stored (oid) AS (
    SELECT unnest(ARRAY[oid, reltoastrelid]) FROM heaps JOIN pg_class USING (oid)
)
SELECT oid::regclass::text FROM pg_class
WHERE relkind::text = ANY (%s) AND pg_relation_size(oid) > %s
  AND oid IN (TABLE stored UNION SELECT indexrelid FROM stored JOIN pg_index ON indrelid = oid)"""

FOREIGN_KEY_TABLES = """
SELECT unnest(ARRAY[conrelid, confrelid])::regclass::text FROM pg_constraint
WHERE contype = 'f' AND ARRAY[conrelid, confrelid]::regclass[] && %s::regclass[]"""


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("Plans", []):
        yield from _walk(child)


def explain(session: Session, sql: str) -> str:
    return "\n".join(session.column(f"EXPLAIN (COSTS off) {sql}"))


@dataclass(frozen=True)
class Relations:
    tables: frozenset[str]
    indexes: frozenset[str]

    @property
    def names(self) -> list[str]:
        return sorted(self.tables | self.indexes)


def relations_within(session: Session, tables: Iterable[str]) -> Relations:
    """The tables, their partitions and TOAST tables, and the indexes of them all.

    Left out are an empty table and an index with only its metapage: hundreds of partitions have
    unused TOAST tables, and emptying the caches of those would take longer than the query.
    """
    names = list(tables)
    block_size = int(session.value("SHOW block_size"))
    return Relations(
        frozenset(session.column(RELATIONS_WITHIN, names, ["r", "t"], 0)),
        frozenset(session.column(RELATIONS_WITHIN, names, ["i"], block_size)),
    )


def foreign_key_tables(session: Session, tables: Iterable[str]) -> list[str]:
    """Those that the tables refer to, and those that refer to them."""
    return session.column(FOREIGN_KEY_TABLES, list(tables))


def relations_of(session: Session, sql: str) -> Relations:
    nodes = list(_walk(session.value(f"EXPLAIN (FORMAT JSON) {sql}")[0]["Plan"]))
    tables, indexes = (
        frozenset(node[key] for node in nodes if key in node)
        for key in ("Relation Name", "Index Name")
    )
    return Relations(tables, indexes)


@dataclass(frozen=True)
class Execution:
    """A plan with the counters of one run."""

    root: Node

    @property
    def blocks_read(self) -> int:
        return int(self.root["Shared Read Blocks"])

    @property
    def index_scan_share(self) -> float:
        """The share of the run's time that went to index scans. It needs a timed run."""
        return _index_scan_time(self.root, processes=1) / _time(self.root)

    def describe(self, node: Node | None = None, indent: str = "") -> str:
        """A line for each node, with the counters that matter in tuning."""
        node = node or self.root
        title = node.get("Custom Plan Provider", node["Node Type"])
        words = (
            "Index Name",
            "Actual",
            "Look",
            "Blocks",
            "Waits",
            "Depth",
            "Repeats",
            "Heap",
            "Keys",
        )
        shown = [f"{k}={v}" for k, v in node.items() if v and any(word in k for word in words)]
        children = [self.describe(child, indent + "  ") for child in node.get("Plans", [])]
        return "\n".join([f"{indent}{title}: {', '.join(shown)}", *children])


def _time(node: Node) -> float:
    return float(node["Actual Total Time"] * node["Actual Loops"])


def _index_scan_time(node: Node, processes: int) -> float:
    children = node.get("Plans", [])
    own = 0.0
    if node["Node Type"] in ("Index Scan", "Index Only Scan"):
        own = (_time(node) - sum(map(_time, children))) / processes
    side_by_side = processes + node.get("Workers Launched", 0)
    return own + sum(
        _index_scan_time(
            child, processes if child["Parent Relationship"] == "InitPlan" else side_by_side
        )
        for child in children
    )


class Observer:
    """Records how a session's queries ran. Unlike EXPLAIN, it sees into cursors and functions."""

    def __init__(self, session: Session, timing: bool, nested: bool = True) -> None:
        self._executions: list[Execution] = []
        session.load("auto_explain")
        session.set(
            {
                "auto_explain.log_min_duration": "0",
                "auto_explain.log_level": "notice",
                "auto_explain.log_format": "json",
                "auto_explain.log_analyze": "on",
                "auto_explain.log_buffers": "on",
                "auto_explain.log_nested_statements": "on" if nested else "off",
                "auto_explain.log_timing": "on" if timing else "off",
            }
        )
        session.connection.add_notice_handler(self._receive)

    def _receive(self, notice: Diagnostic) -> None:
        _, is_plan, plan = (notice.message_primary or "").partition("plan:\n")
        if is_plan and '"Relation Name"' in plan:
            self._executions.append(Execution(json.loads(plan)["Plan"]))

    def describe_latest(self) -> str:
        """Empty after COPY FROM, which has no plan."""
        return self.latest.describe() if self._executions else ""

    @property
    def blocks_read(self) -> int:
        return self.latest.blocks_read if self._executions else 0

    @property
    def latest(self) -> Execution:
        return self._executions[-1]
