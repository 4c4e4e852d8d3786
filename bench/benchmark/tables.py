"""The benchmark's tables, built when a case first needs them and kept between runs."""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping

import psycopg

from . import application_data, tpch_data
from .commands import output_of
from .layouts import LARGE_BITS, SMALL_BITS, WIDE_BITS, WIDE_KEY_LENGTH, key_columns, shuffled
from .recipe import Recipe, create, uniform, vacuum
from .server import Server
from .session import SCHEMA, Session, as_pgoptions

MEDIUM_BITS = 21
PGBENCH_SCALE = 5  # fits the default shared_buffers
HASH_MATCHES = 2048
VECTOR_DIMENSIONS = 8

LOADING = {"wal_level": "minimal", "max_wal_senders": "0", "fsync": "off"}
# Extensions that the server must load as it starts, with their settings.
PRELOADED = {
    "timescaledb": {"timescaledb.telemetry_level": "off", "timescaledb.max_background_workers": "0"}
}

SUPPORT = f"""
SET client_min_messages = warning;
CREATE SCHEMA IF NOT EXISTS {SCHEMA};
CREATE EXTENSION IF NOT EXISTS pg_buffercache;
CREATE EXTENSION IF NOT EXISTS pg_prewarm;
CREATE TABLE IF NOT EXISTS loaded (name text PRIMARY KEY, recipe text);
CREATE OR REPLACE FUNCTION loop_over(query text) RETURNS int8 LANGUAGE plpgsql AS $$
DECLARE
    fetched record;
    digest int8 := 0;
BEGIN
    FOR fetched IN EXECUTE query LOOP
        digest := (digest * 31 + fetched.val) % 1000000007;
    END LOOP;
    RETURN digest;
END $$
"""

# The columns of version 1.0, which every later library has to serve.
STATISTICS = """
CREATE OR REPLACE FUNCTION library_statistics(
    OUT scans int8, OUT lookahead_scans int8, OUT blocks_requested int8, OUT blocks_used int8,
    OUT blocks_wasted int8, OUT waits int8, OUT stats_reset timestamptz)
AS {}, 'prefetch_scan_stats' LANGUAGE C
"""


def _select(bits: int, columns: Mapping[str, str], padding: int) -> str:
    listed = {"val": "(hashint4(i) & 2147483647) % 1000", **columns}
    if padding:
        listed["padding"] = f"repeat('x', {padding})"
    expressions = ", ".join(f"{sql} AS {name}" for name, sql in listed.items())
    return f"SELECT {expressions} FROM (SELECT generate_series(0, {(1 << bits) - 1})) AS s (i)"


def _table(
    name: str, bits: int, columns: Mapping[str, str], padding: int, indexes: Mapping[str, str]
) -> list[str]:
    return [
        create(name, _select(bits, columns, padding)),
        vacuum(name),
        *(
            f"CREATE {'UNIQUE ' if column == 'id' else ''}INDEX {name}_{column} ON {name} {how}"
            for column, how in indexes.items()
        ),
    ]


def _btrees(*columns: str) -> dict[str, str]:
    return {column: f"({column})" for column in columns}


def _layouts(name: str, bits: int, padding: int) -> Recipe:
    columns = key_columns(bits)
    return Recipe(_table(name, bits, columns, padding, _btrees(*columns)))


def _wide() -> Recipe:
    key = f"lpad({shuffled('i', WIDE_BITS)}::text, {WIDE_KEY_LENGTH}, '0')"
    return Recipe(_table("wide", WIDE_BITS, {"wide": key}, 0, _btrees("wide")))


def _half_visible() -> Recipe:
    columns = {"random": shuffled("i", LARGE_BITS)}
    position = "(ctid::text::point)"
    return Recipe(
        [
            *_table("half_visible", LARGE_BITS, columns, 64, _btrees("random")),
            # An aborted delete clears a page's all-visible bit and leaves no dead index entry.
            f"BEGIN; DELETE FROM half_visible WHERE {position}[1] = 1"
            f" AND {position}[0]::int4 % 2 = 1; ROLLBACK",
            "SELECT sum(val) FROM half_visible",  # sets hint bits, so that timed scans need not
        ]
    )


def _grown() -> Recipe:
    """Its index is built by random inserts, which scatter the leaves over the file."""
    select = _select(MEDIUM_BITS, {"random": shuffled("i", MEDIUM_BITS)}, 0)
    return Recipe(
        [
            create("grown", f"{select} WITH NO DATA"),
            "CREATE INDEX grown_random ON grown (random)",
            f"INSERT INTO grown {select}",
            vacuum("grown"),
        ]
    )


def _shop() -> dict[str, Recipe]:
    def any_id(bits: int, seed: int) -> str:
        return f"floor({uniform(seed)} * {1 << bits})::int4"

    sales = {
        "id": "i",
        "created_at": "timestamp '2020-01-01' + i * interval '1 minute'",
        "buyer_id": any_id(LARGE_BITS, 1),
        "product_id": any_id(MEDIUM_BITS, 2),
    }
    buyers = {"id": "i", "favourite_id": any_id(MEDIUM_BITS, 3)}
    return {
        "sales": Recipe(_table("sales", SMALL_BITS, sales, 40, _btrees("id", "created_at"))),
        "buyers": Recipe(_table("buyers", LARGE_BITS, buyers, 50, _btrees("id"))),
        "products": Recipe(_table("products", MEDIUM_BITS, {"id": "i"}, 90, _btrees("id"))),
    }


def _places() -> Recipe:
    columns = {
        "gist": f"point({uniform(1)}, {uniform(2)})",
        "spgist": f"point({uniform(3)}, {uniform(4)})",
        "hash": f"{shuffled('i', MEDIUM_BITS)} / {HASH_MATCHES}",
    }
    indexes = {method: f"USING {method} ({method})" for method in columns}
    return Recipe(_table("places", MEDIUM_BITS, columns, 120, indexes))


def _vectors() -> Recipe:
    elements = ", ".join(uniform(seed + 1) for seed in range(VECTOR_DIMENSIONS))
    columns = {"embedding": f"ARRAY[{elements}]::vector({VECTOR_DIMENSIONS})"}
    indexes = {"embedding": "USING ivfflat (embedding) WITH (lists = 256)"}
    return Recipe(_table("vectors", SMALL_BITS, columns, 300, indexes), extension="vector")


def _run_pgbench_init(server: Server, _: str) -> None:
    output_of(
        ["pgbench", "--initialize", "--quiet", f"--scale={PGBENCH_SCALE}", server.conninfo],
        env={**os.environ, "PGOPTIONS": as_pgoptions({})},
    )


RECIPES = {
    "large": _layouts("large", LARGE_BITS, padding=56),
    "small": _layouts("small", SMALL_BITS, padding=0),  # fits shared_buffers with one index
    "wide": _wide(),
    "half_visible": _half_visible(),
    "grown": _grown(),
    **_shop(),
    "places": _places(),
    "vectors": _vectors(),
    "pgbench_accounts": Recipe(["SELECT"], _run_pgbench_init),
    **{
        name: Recipe([definition, vacuum(name), *indexes], tpch_data.fill)
        for name, (definition, *indexes) in tpch_data.definitions().items()
    },
    **application_data.RECIPES,
}


def missing_extensions(server: Server) -> dict[str, str]:
    """The tables that this server cannot have, each with the extension that it lacks."""
    with server.connect() as session:
        available = set(session.column("SELECT name FROM pg_available_extensions"))
    usable = {name for name in available if name not in PRELOADED or server.can_preload(name)}
    return {
        name: recipe.extension
        for name, recipe in RECIPES.items()
        if recipe.extension and recipe.extension not in usable
    }


def _after_their_needs(tables: Iterable[str]) -> Iterator[str]:
    for name in sorted(set(tables)):
        yield from _after_their_needs(RECIPES[name].needs)
        yield name


def ensure_loaded(server: Server, tables: Iterable[str]) -> None:
    """Build those of the tables that are missing, half built, or from an older recipe."""
    with server.connect() as session:
        session.execute(SUPPORT)
        loaded = session.column("SELECT name || recipe FROM loaded")
    needed = dict.fromkeys(_after_their_needs(tables))
    missing = [name for name in needed if name + _fingerprint(name) not in loaded]
    for name in missing:
        print(f"Loading table {name}", file=sys.stderr)
        if (extension := RECIPES[name].extension) in PRELOADED:
            server.preload(extension, PRELOADED[extension])
        server.configure(LOADING)
        _build(server, name)
    if missing:
        server.configure({})
        os.sync()


def expose_statistics(server: Server) -> None:
    """CREATE EXTENSION would do this too, but would load the library on stock's side of pgbench."""
    with server.connect() as session:
        session.connection.execute(psycopg.sql.SQL(STATISTICS).format(server.library))


def blocks_requested(session: Session) -> int:
    """The blocks_requested of prefetch_scan_stats, which counts for every kind of look-ahead."""
    return int(session.value("SELECT blocks_requested FROM library_statistics()"))


def _fingerprint(name: str) -> str:
    """Rebuilding a table drops the foreign keys to it, so their tables count as changed too."""
    recipe = RECIPES[name]
    parts = [*recipe.statements, *map(_fingerprint, recipe.needs)]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _build(server: Server, name: str) -> None:
    recipe = RECIPES[name]
    with server.connect() as session:
        session.set({"maintenance_work_mem": "512MB"})
        if recipe.extension:
            session.execute(f"CREATE EXTENSION IF NOT EXISTS {recipe.extension}")
        session.execute("DELETE FROM loaded WHERE name = %s", name)
        session.execute(f"DROP TABLE IF EXISTS {SCHEMA}.{name} CASCADE")
        first, *rest = recipe.statements
        session.execute(first)
        if recipe.fill:
            recipe.fill(server, name)
        for statement in [*rest, "CHECKPOINT"]:
            session.execute(statement)
        session.execute("INSERT INTO loaded VALUES (%s, %s)", name, _fingerprint(name))
