"""TPC-H at scale 1. The schema follows the specification of the TPC; tpchgen-cli makes the rows."""

import subprocess
import sysconfig
from pathlib import Path

from .errors import BenchmarkError
from .server import Server

COLUMNS = {
    "region": "r_regionkey int4, r_name char(25), r_comment varchar(152)",
    "nation": "n_nationkey int4, n_name char(25), n_regionkey int4, n_comment varchar(152)",
    "supplier": """s_suppkey int4, s_name char(25), s_address varchar(40), s_nationkey int4,
        s_phone char(15), s_acctbal numeric(15, 2), s_comment varchar(101)""",
    "customer": """c_custkey int4, c_name varchar(25), c_address varchar(40), c_nationkey int4,
        c_phone char(15), c_acctbal numeric(15, 2), c_mktsegment char(10),
        c_comment varchar(117)""",
    "part": """p_partkey int4, p_name varchar(55), p_mfgr char(25), p_brand char(10),
        p_type varchar(25), p_size int4, p_container char(10), p_retailprice numeric(15, 2),
        p_comment varchar(23)""",
    "partsupp": """ps_partkey int4, ps_suppkey int4, ps_availqty int4,
        ps_supplycost numeric(15, 2), ps_comment varchar(199)""",
    "orders": """o_orderkey int4, o_custkey int4, o_orderstatus char(1),
        o_totalprice numeric(15, 2), o_orderdate date, o_orderpriority char(15), o_clerk char(15),
        o_shippriority int4, o_comment varchar(79)""",
    "lineitem": """l_orderkey int4, l_partkey int4, l_suppkey int4, l_linenumber int4,
        l_quantity numeric(15, 2), l_extendedprice numeric(15, 2), l_discount numeric(15, 2),
        l_tax numeric(15, 2), l_returnflag char(1), l_linestatus char(1), l_shipdate date,
        l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10),
        l_comment varchar(44)""",
}

# The primary key, then each foreign key that is not a prefix of an earlier index.
KEYS = {
    "region": ["r_regionkey"],
    "nation": ["n_nationkey", "n_regionkey"],
    "supplier": ["s_suppkey", "s_nationkey"],
    "customer": ["c_custkey", "c_nationkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey, ps_suppkey", "ps_suppkey"],
    "orders": ["o_orderkey", "o_custkey"],
    "lineitem": ["l_orderkey, l_linenumber", "l_partkey, l_suppkey", "l_suppkey"],
}


def definitions() -> dict[str, list[str]]:
    """For each table, the statement that creates it and those that index it."""
    return {
        table: [
            f"CREATE TABLE {table} ({COLUMNS[table]}) WITH (autovacuum_enabled = off)",
            f"ALTER TABLE {table} ADD PRIMARY KEY ({primary})",
            *(f"CREATE INDEX ON {table} ({key})" for key in foreign),
        ]
        for table, (primary, *foreign) in KEYS.items()
    }


def fill(server: Server, table: str) -> None:
    generator = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    command = [str(generator), "csv", "--scale-factor=1", f"--tables={table}", "--stdout"]
    with server.connect() as session, session.connection.transaction():
        session.execute(f"TRUNCATE {table}")  # COPY FREEZE asks for it
        copy_in = f"COPY {table} FROM STDIN (FORMAT csv, HEADER, FREEZE)"
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE) as process,
            session.connection.cursor().copy(copy_in) as copy,
        ):
            assert process.stdout
            while chunk := process.stdout.read(1 << 17):
                copy.write(chunk)
        if process.returncode != 0:
            raise BenchmarkError(f"tpchgen-cli failed to generate {table}")
