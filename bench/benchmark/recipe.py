"""How a table is built, and the pieces of SQL that most recipes need."""

from collections.abc import Callable
from dataclasses import dataclass

from .server import Server


@dataclass(frozen=True)
class Recipe:
    statements: list[str]
    fill: Callable[[Server, str], None] | None = None  # runs after the first statement
    extension: str | None = None
    needs: tuple[str, ...] = ()  # the tables that its foreign keys refer to


def uniform(seed: int, number: str = "i") -> str:
    """SQL for a repeatable random number from 0 to 1."""
    return f"((hashint4extended({number}, {seed}) & 16777215) / 16777216::float8)"


def create(name: str, select: str, fillfactor: int | None = None) -> str:
    # Autovacuum would disturb the timings, and make every page of "half_visible" all-visible.
    options = "autovacuum_enabled = off" + (f", fillfactor = {fillfactor}" if fillfactor else "")
    return f"CREATE TABLE {name} WITH ({options}) AS {select}"


def vacuum(name: str) -> str:
    return f"VACUUM (FREEZE, ANALYZE) {name}"
