"""How the order of an index's keys can relate to the order of the rows in the heap.

Each layout is a column of the tables "large" and "small", computed from the row's position i.
"""

from dataclasses import dataclass

LARGE_BITS = 22
SMALL_BITS = 20
WIDE_BITS = 18
WIDE_KEY_LENGTH = 128
ROWS_PER_PAGE = 60  # in "large"
CYCLE_BITS = 10
CLUSTER_BITS = 8
DUPLICATES = 1024
JITTER_BITS = (1, 4, 8, 12, 16)


def shuffled(number: str, bits: int, seed: int = 0) -> str:
    """SQL that permutes numbers within each aligned block of 2**bits, differently in each."""
    mask, half = (1 << bits) - 1, (bits + 1) // 2
    block = f"({number} >> {bits})"
    mixed = f"(({number} & {mask})::int8 * 2654435761 + hashint4({block} + {seed}))"
    for multiplier in (1, 1597334677):
        mixed = f"(({mixed} * {multiplier}) & {mask})"
        mixed = f"({mixed} # ({mixed} >> {half}))"
    return f"(({block} << {bits}) + {mixed})::int4"


def key_columns(bits: int) -> dict[str, str]:
    """The SQL for each layout's key in a table of 2**bits rows."""
    cycle, cluster = 1 << CYCLE_BITS, 1 << CLUSTER_BITS
    return {
        "ordered": "i",
        "random": shuffled("i", bits),
        **{f"jitter_{1 << span}": shuffled("i", span) for span in JITTER_BITS},
        "cyclic": f"((i % {cycle}) << {bits - CYCLE_BITS}) + i / {cycle}",
        "clustered": f"{shuffled(f'(i / {cluster})', bits - CLUSTER_BITS)} * {cluster}"
        f" + i % {cluster}",
        "low_cardinality": f"{shuffled('i', bits, seed=1)} / {DUPLICATES}",
    }


@dataclass(frozen=True)
class Layout:
    name: str
    spread: int | None  # neighbouring keys lie within so many rows; None if anywhere
    rows_per_key: int = 1

    def rows_within(self, pages: int) -> int:
        """Roughly the longest range of rows that touches no more heap pages than this."""
        if self.spread is None:
            return pages
        return max(pages, pages * ROWS_PER_PAGE - self.spread)


ORDERED = Layout("ordered", 1)
RANDOM = Layout("random", None)
JITTERS = {1 << bits: Layout(f"jitter_{1 << bits}", 1 << bits) for bits in JITTER_BITS}
JITTER = JITTERS[256]
LOW_CARDINALITY = Layout("low_cardinality", None, DUPLICATES)
WIDE = Layout("wide", None)  # in a table of its own, of the same name
LAYOUTS = (
    RANDOM,
    ORDERED,
    *JITTERS.values(),
    Layout("cyclic", None),
    Layout("clustered", 1 << CLUSTER_BITS),
    LOW_CARDINALITY,
    WIDE,
)
