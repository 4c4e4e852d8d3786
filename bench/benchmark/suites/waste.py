"""Scans that stop early: how many heap pages they read, against how many they need."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from ..case import Cache, Case
from ..layouts import JITTER, ORDERED, RANDOM
from ..queries import scan

NONE_TO_SPARE = (1, 0)
TWICE_PLUS_FOUR = (2, 4)
RANGE_ROWS = 200_000


def cases() -> Iterator[Case]:
    for layout, descending in product((RANDOM, ORDERED, JITTER), (False, True)):
        limits = (1, 2, 3, 5, 9, 20, 70) if layout is RANDOM else (1, 20, 150, 400, 1500)
        for limit, keep in product(limits, (None, 500)):
            query = scan(
                "large", layout, RANGE_ROWS, descending=descending, limit=limit, keep_per_mille=keep
            )
            label = f"{layout.name} {'down' if descending else 'up'}"
            label += f"{' filtered' if keep else ''} LIMIT {limit}"
            case = Case(label, query, Cache.COLD_HEAP, seconds=0, random_reads=layout is RANDOM)
            yield replace(case, waste_bound=TWICE_PLUS_FOUR if keep else NONE_TO_SPARE)
