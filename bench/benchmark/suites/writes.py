"""Writes that wait for index leaves and foreign keys, and writes that have nothing to gain."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from ..application_data import ROWS, any_row, up_to, uuid_of, uuid_sql
from ..case import Cache, Case, Pgbench, Query, Write
from ..statements import (
    cached,
    cold,
    copy_into_events,
    listed,
    new_events,
    some_ids,
    some_uuids,
    statement,
    values,
)

TARGET = 9
NO_LOSS = 0.98
BATCH = 1000
SERIES = 100
IMPORTED_ROWS = 10_000_000
IMPORT_SECONDS = 13.0  # two rounds, so that each side goes first once
PGBENCH_SECONDS = 4.0

EVENTS = Write(("events",))
LEDGER = Write(("ledger",))
NUMBERS = f"FROM generate_series(1, {BATCH}) AS i"

# pgbench commits, so its transactions are taken back by way of its history.
PGBENCH_UNDO = (
    "UPDATE pgbench_accounts SET abalance = 0 WHERE aid IN (SELECT aid FROM pgbench_history)",
    "UPDATE pgbench_tellers SET tbalance = 0",
    "UPDATE pgbench_branches SET bbalance = 0",
    "TRUNCATE pgbench_history",
    "VACUUM pgbench_accounts, pgbench_tellers, pgbench_branches",
)


def _inserts() -> Iterator[Case]:
    rest = f"{any_row('users', 1)}, {up_to(1 << 24, 2)}, 1 {NUMBERS}"
    selected = f"INSERT INTO events SELECT {uuid_sql('new')}, {rest}"
    yield cold("INSERT SELECT", statement(selected, write=EVENTS), TARGET)
    spelled = f"INSERT INTO events {values(new_events(BATCH))}"
    yield cold("INSERT VALUES", statement(spelled, write=EVENTS), TARGET)
    defaulted = f"INSERT INTO events (user_id, session_id, kind) SELECT {rest}"
    random_keys = replace(EVENTS, random_column="id")
    yield cold("INSERT with gen_random_uuid()", statement(defaulted, write=random_keys), TARGET)
    yield cold("COPY", copy_into_events(BATCH), TARGET)
    singles = [f"INSERT INTO events {values([row])}" for row in new_events(SERIES)]
    series = statement(singles[0], write=replace(EVENTS, sent="; ".join(singles)))
    yield cold(f"{SERIES} single-row inserts", series, 2)


def _changes() -> Iterator[Case]:
    keys = some_uuids("events", BATCH)
    rows = ((key, *row[1:]) for key, row in zip(keys, new_events(BATCH), strict=True))
    upsert = f"INSERT INTO events {values(rows)} ON CONFLICT (id) DO UPDATE SET kind = 0"
    yield cold("upsert", statement(upsert, write=EVENTS), TARGET)
    update = f"UPDATE events SET session_id = session_id / 2 WHERE id IN ({listed(keys)})"
    yield cold("UPDATE of an indexed column", statement(update, write=EVENTS), TARGET)
    delete = f"DELETE FROM purchases WHERE id IN ({listed(some_uuids('purchases', 500))})"
    cascade = Write(("purchases", "purchase_items"))
    yield cold("cascading DELETE", statement(delete, write=cascade), 7)


@cache
def _imported_rows() -> bytes:
    return "".join(f"{number}\n" for number in range(IMPORTED_ROWS)).encode()


def _pgbench() -> Case:
    sql = "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = 1000"
    tables = ("pgbench_accounts",)
    # Waiting for each commit to reach the disk would hide what the extension adds.
    settings = {"synchronous_commit": "off"}
    query = Query(sql, tables, "", settings, write=Write(tables, undo=PGBENCH_UNDO))
    return replace(
        cached("pgbench's default script", query),
        seconds=PGBENCH_SECONDS,
        pgbench=Pgbench(None, 500, builtin="tpcb-like"),
    )


def _no_gain() -> Iterator[Case]:
    insert = "INSERT INTO ledger (community_id, reference, amount)"
    batch = f"{insert} SELECT {any_row('communities', 1)}, {uuid_sql('new')}, i {NUMBERS}"
    yield cached("INSERT SELECT", statement(batch, write=LEDGER))
    singles = [f"{insert} {values([(n, uuid_of('new', n), n)])}" for n in range(1, SERIES + 1)]
    series = statement(singles[0], write=replace(LEDGER, sent="; ".join(singles)))
    yield cached(f"{SERIES} single-row inserts", series)

    last = f"{ROWS['communities']}, ('ffffffff-ffff' || lpad(i::text, 20, '0'))::uuid"
    hot = f"UPDATE ledger SET amount = 0 WHERE id IN ({listed(some_ids('ledger', 100))})"
    for label, sql in (("appends", f"{insert} SELECT {last}, i {NUMBERS}"), ("HOT updates", hot)):
        yield cold(label, statement(sql, write=LEDGER))
        yield cached(label, statement(sql, write=LEDGER))

    load = Write(
        ("imports",), "COPY imports FROM STDIN", _imported_rows, undo=("TRUNCATE imports",)
    )
    query = statement("INSERT INTO imports VALUES (1)", write=load)
    yield replace(cached("COPY of ten million rows", query, Cache.WARM), seconds=IMPORT_SECONDS)
    yield _pgbench()


def cases() -> Iterator[Case]:
    yield from _inserts()
    yield from _changes()
    for case in _no_gain():
        yield replace(case, target=NO_LOSS, target_on_17=NO_LOSS)
