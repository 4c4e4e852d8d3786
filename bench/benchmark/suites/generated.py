"""Cases drawn at random. A case depends only on the seed and its number, so it can be run alone."""

import math
import random
from collections.abc import Iterator

from .. import queries
from ..case import COMMON_ROUTES, IO_URING, SYNC_IO, Cache, Case, Query, Route
from ..layouts import LAYOUTS, RANDOM, WIDE
from .matrix import affordable_rows

SECONDS = 0.3
COLD_PAGES = 120
HARMLESS_LOSS_SECONDS = 5e-6

STATE_WEIGHTS = {
    Cache.COLD: 2,
    Cache.COLD_HEAP: 2,
    Cache.STRETCHES: 1,
    Cache.ONE_IN_TWENTY: 1,
    Cache.PAGE_CACHE: 3,
    Cache.SHARED: 4,
}


def _up_to(draw: random.Random, most: int) -> int:
    """Every order of magnitude is as likely as any other."""
    return round(math.exp(draw.uniform(0, math.log(most))))


def _scan(draw: random.Random, cache: Cache) -> tuple[str, Query]:
    layout = draw.choice(LAYOUTS)
    table = queries.table_for(layout, cache)
    index_only = draw.random() < 0.25
    if index_only and not cache.is_partial and draw.random() < 0.5:
        table, layout = draw.choice(("half_visible", "grown")), RANDOM
    most = affordable_rows(layout, cache, COLD_PAGES)
    rows = _up_to(draw, most) if draw.random() < 0.6 else draw.randint(most // 4, most)
    descending = draw.random() < 0.4
    keep = draw.choice((0, 10, 100, 500, 900)) if draw.random() < 0.3 else None
    limit = _up_to(draw, 1024) if draw.random() < 0.3 else None
    if layout.rows_per_key > most and keep is not None:
        keep = max(keep, 500)  # or the scan would go through a whole key's rows
    query = queries.scan(
        table,
        layout,
        rows,
        descending=descending,
        index_only=index_only,
        keep_per_mille=keep,
        limit=limit,
        position=draw.uniform(0.05, 0.95),
    )
    label = f"{table}.{layout.name} {'down' if descending else 'up'} {rows:,} rows"
    label += " index-only" if index_only else ""
    label += f" keeping {keep / 1000:.0%}" if keep is not None else ""
    return label + (f" LIMIT {limit}" if limit else ""), query


def _lookups(draw: random.Random, cache: Cache) -> tuple[str, Query]:
    keys = _up_to(draw, COLD_PAGES // 2 if cache.is_cold else 2000)
    position = draw.uniform(0.05, 0.95)
    kind = draw.choice(queries.JOIN_KINDS)
    limit = _up_to(draw, keys) if draw.random() < 0.3 else None
    layout = draw.choice([one for one in LAYOUTS if one is not WIDE and one.rows_per_key == 1])
    matches = _up_to(draw, min(keys, 200))
    ranges = queries.range_join(
        kind, queries.table_for(layout, cache), layout, keys // matches, matches
    )
    join = (
        f"{kind} join of {keys} keys" + (f" LIMIT {limit}" if limit else ""),
        queries.join(kind, keys, limit=limit, position=position),
    )
    range_join = (f"{kind} join to {keys // matches} {layout.name} ranges of {matches}", ranges)
    stride = _up_to(draw, 200)
    steps = max(1, affordable_rows(layout, cache, COLD_PAGES) // stride)
    sorted_join = (
        f"join of {steps} keys {stride} apart to {layout.name}",
        queries.sorted_join(queries.table_for(layout, cache), layout, steps, stride),
    )
    others = [
        (f"chain of {keys} keys", queries.chain(keys, position)),
        (f"LIMIT {keys} with two lookups", queries.latest_with_lookups(keys)),
        (f"subquery for {keys} keys", queries.correlated_subquery(keys, position)),
        (f"IN list of {keys} keys", queries.in_list(keys, draw.getrandbits(32))),
    ]
    return draw.choice([join, range_join, sorted_join] * 3 + others)


def _case(seed: int, number: int) -> Case:
    draw = random.Random(f"{seed}/{number}")
    (cache,) = draw.choices(list(STATE_WEIGHTS), list(STATE_WEIGHTS.values()))
    # The partly cached states need tables that fit into shared buffers whole.
    shape = _scan if cache.is_partial or draw.random() < 0.7 else _lookups
    label, query = shape(draw, cache)
    return Case(
        f"#{number} {label}",
        query,
        cache,
        SECONDS,
        route=draw.choice([Route.SIMPLE, Route.PREPARED] * 2 + list(COMMON_ROUTES)),
        depth=draw.choice((16, 16, 16, 16, 1, 4, 64, 256)),
        server_settings=draw.choice(({}, {}, {}, {}, IO_URING, SYNC_IO)),
        harmless_loss_seconds=HARMLESS_LOSS_SECONDS,
        time_other_plan=False,
    )


def cases(seed: int, count: int) -> Iterator[Case]:
    return (_case(seed, number) for number in range(1, count + 1))
