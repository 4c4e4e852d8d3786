"""Gets plans from the server, and reads what the benchmark needs out of them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from psycopg.errors import Diagnostic

from .session import Session

Node = dict[str, Any]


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
    def look_ahead(self) -> str:
        answers = [node["Look-Ahead"] for node in _walk(self.root) if "Look-Ahead" in node]
        if not answers:
            return "left stock"
        return "yes" if any(answers) else "no"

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

    def __init__(self, session: Session, timing: bool) -> None:
        self._executions: list[Execution] = []
        session.load("auto_explain")
        session.set(
            {
                "auto_explain.log_min_duration": "0",
                "auto_explain.log_level": "notice",
                "auto_explain.log_format": "json",
                "auto_explain.log_analyze": "on",
                "auto_explain.log_buffers": "on",
                "auto_explain.log_nested_statements": "on",
                "auto_explain.log_timing": "on" if timing else "off",
            }
        )
        session.connection.add_notice_handler(self._receive)

    def _receive(self, notice: Diagnostic) -> None:
        _, is_plan, plan = (notice.message_primary or "").partition("plan:\n")
        if is_plan and '"Relation Name"' in plan:
            self._executions.append(Execution(json.loads(plan)["Plan"]))

    @property
    def latest(self) -> Execution:
        return self._executions[-1]
