"""Lookups across many native partitions, and across the chunks of a TimescaleDB hypertable."""

from collections.abc import Iterator

from ..case import Case
from ..statements import cached, cold, statement

DEVICE = "WHERE device = 7"


def cases() -> Iterator[Case]:
    lookup = f"SELECT * FROM metrics {DEVICE}"
    latest = f"SELECT * FROM readings {DEVICE} ORDER BY time DESC LIMIT 1000"
    period = f"SELECT avg(value) FROM readings {DEVICE} AND time >= '2025-01-08'"
    as_of = """
        SELECT r.* FROM generate_series(1, 400) AS d, LATERAL (
            SELECT * FROM readings
            WHERE device = d AND time <= timestamptz '2025-01-02' + d * interval '29 minutes'
            ORDER BY time DESC LIMIT 1) r"""
    for label, query, target in (
        ("lookup over 300 partitions", statement(lookup, "Append.*Index"), 5),
        (
            "merge of 300",
            statement(f"{lookup} ORDER BY value LIMIT 20", "Merge Append"),
            Case.target,
        ),
        ("hypertable: a device's latest 1,000", statement(latest, "ChunkAppend"), 10),
        ("hypertable: a device over a period", statement(period, "_chunk"), 4),
        ("hypertable: 400 devices as of a time", statement(as_of, "ChunkAppend"), 6),
    ):
        yield cold(label, query, target)
        yield cached(label, query)
