# Nothing that a write does, says or waits for shows that its rows were looked at early.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'deadlock_timeout = 10ms', 'max_pred_locks_per_page = 50');
my ($session, $other) = map { PrefetchScan::Session->new($node) } 1 .. 2;
my $explains = $session->query('SHOW server_version_num') >= 180000;

set_mode($_, 'stock') for $session, $other;
$session->query(q{
	CREATE SEQUENCE s;
	CREATE TABLE parent AS SELECT generate_series(1, 50) AS id;
	ALTER TABLE parent ADD PRIMARY KEY (id);
	CREATE TABLE t (id int PRIMARY KEY, v int8, w text, parent int REFERENCES parent);
	INSERT INTO t SELECT -i, i FROM generate_series(1, 10) i;
	CREATE TABLE p (LIKE t INCLUDING INDEXES) PARTITION BY RANGE (id);
	CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (5);
	CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (5) TO (50);

	CREATE FUNCTION draw() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		NEW.w := nextval('s');
		PERFORM set_config('my.last', NEW.id::text, true);
		RAISE NOTICE 'trigger for %', NEW.id;
		RETURN NEW;
	END $$;
	CREATE FUNCTION loud(i int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		RAISE NOTICE 'function for %', i;
		RETURN i;
	END $$;
	CREATE FUNCTION latest() RETURNS int8 STABLE LANGUAGE plpgsql AS $$
	BEGIN
		RETURN currval('s');
	END $$;
	CREATE FUNCTION written() RETURNS int8 VOLATILE LANGUAGE plpgsql AS $$
	BEGIN
		RETURN (SELECT count(*) FROM t);
	END $$;
	CREATE FUNCTION recover(statement text) RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE statement;
		RETURN 'done';
	EXCEPTION WHEN OTHERS THEN
		RETURN SQLERRM;
	END $$;
	CREATE FUNCTION loud_order(a int, b int) RETURNS int IMMUTABLE LANGUAGE sql RETURN btint4cmp(loud(a), b);
	CREATE OPERATOR CLASS loud_ops FOR TYPE int USING btree AS
		OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 loud_order;
	CREATE ROLE clerk;
	GRANT ALL ON t, s TO clerk});

my $numbers = 'FROM generate_series(1, 10) i';
my $serial = "SELECT i, nextval('s') $numbers";

sub trigger_on
{
	return "CREATE TRIGGER draw BEFORE INSERT OR UPDATE ON $_[0] FOR EACH ROW EXECUTE FUNCTION draw()";
}

sub transcript
{
	my ($mode, $setup, $sql) = @_;

	set_mode($session, $mode);
	$session->query("BEGIN; $setup; SELECT setval('s', 1); SET LOCAL my.last = 0");
	my @output = $session->attempt("$sql; RESET ROLE; TABLE t ORDER BY id; TABLE p ORDER BY id; SELECT currval('s')");
	$session->query('ROLLBACK');
	return join "\n", @output;
}

# An input that expands a set has its rows queued.
my $set = 'FROM (SELECT generate_series(1, 10) AS i) expanded';
my $failing = "c AS (SELECT i + 0 / (i - 3) AS i $numbers)";
my $second_reader = "(SELECT ('x' || count(*))::int FROM c WHERE i <> id)";

# Sorting the bounds sends notices too.
my $loud_partitions = q{
	SET LOCAL client_min_messages = warning;
	CREATE TABLE q (id int) PARTITION BY RANGE (id loud_ops);
	CREATE TABLE q1 PARTITION OF q FOR VALUES FROM (0) TO (5);
	CREATE TABLE q2 PARTITION OF q FOR VALUES FROM (5) TO (50);
	CREATE INDEX ON q (id);
	INSERT INTO q SELECT id FROM parent WHERE id < 50;
	RESET client_min_messages};

# A name, the set-up, a statement, and whether it has no plan to show, as when it fails.
for my $case (
	[ 'a sequence', '', "INSERT INTO t $serial RETURNING v" ],
	[ 'an AFTER trigger', trigger_on('t') =~ s/BEFORE/AFTER/r, "INSERT INTO t $serial" ],
	[ 'a BEFORE trigger and a plain input', trigger_on('t'), "INSERT INTO t SELECT i + 1 $numbers" ],
	[ 'a BEFORE trigger and a sequence', trigger_on('t'), "INSERT INTO t $serial" ],
	[ 'a BEFORE trigger and a setting', trigger_on('t'),
		"INSERT INTO t SELECT i, current_setting('my.last')::int $numbers" ],
	[ "a partition's trigger", trigger_on('p2'), "INSERT INTO p $serial" ],
	[ 'RETURNING currval', '', "INSERT INTO t $serial RETURNING currval('s')" ],
	[ 'RETURNING a stable function', '', "INSERT INTO t $serial RETURNING latest()" ],
	[ 'a CHECK', "ALTER TABLE t ADD CHECK (v = lastval()) NOT VALID", "INSERT INTO t $serial" ],
	[ 'a WHEN', trigger_on('t') =~ s/BEFORE/AFTER/r =~ s/EXECUTE/WHEN (NEW.v = lastval()) EXECUTE/r,
		"INSERT INTO t $serial" ],
	[ 'a policy',
		"ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t WITH CHECK (v = lastval()); SET ROLE clerk",
		"INSERT INTO t $serial" ],
	[ 'ON CONFLICT', '',
		"INSERT INTO t SELECT -i, nextval('s') $numbers ON CONFLICT (id) DO UPDATE SET v = nextval('s')" ],
	[ 'a WITH', '', "WITH w AS (INSERT INTO t $serial RETURNING v) SELECT v, currval('s') FROM w" ],
	[ 'a subquery that a later row needs', '',
		"INSERT INTO t VALUES (1, 0), (2, 0), (3, (SELECT written()))" ],
	[ 'a subquery in RETURNING', '', "INSERT INTO t $serial RETURNING (SELECT currval('s'))" ],
	[ 'a subquery that a later conflict needs', '',
		"INSERT INTO t SELECT 3 - i, nextval('s') $numbers ON CONFLICT (id) DO UPDATE SET v = (SELECT nextval('s'))" ],
	[ 'a subquery that the first row needs', '', "INSERT INTO t SELECT i, (SELECT count(*) FROM t) $numbers" ],
	[ 'a WITH query that only the input reads', '', "WITH c AS MATERIALIZED (SELECT i + 1 $numbers) INSERT INTO t TABLE c" ],
	[ 'a WITH query that the write reads too', '',
		"WITH c AS (SELECT i + 1 AS i $numbers) INSERT INTO t TABLE c RETURNING (SELECT count(*) FROM c WHERE i < id)" ],
	[ 'a WITH query that fails, and that the write reads too', '',
		"WITH $failing INSERT INTO t TABLE c RETURNING $second_reader", 'no plan' ],
	[ 'a WITH query that fails, and that the main query reads too', '',
		"WITH $failing, w AS (INSERT INTO t TABLE c RETURNING id) SELECT $second_reader FROM w", 'no plan' ],
	[ 'an UPDATE that draws', '', "UPDATE t SET v = nextval('s')" ],
	[ "a user's function", trigger_on('t'), "INSERT INTO t SELECT loud(i) $numbers" ],
	[ 'a volatile function', trigger_on('t'), "INSERT INTO t SELECT i, currval('s') $numbers" ],
	[ 'a stable function that sends a notice', '', "INSERT INTO t SELECT i + (i::text \@\@ '')::int $numbers" ],
	[ 'a domain', 'CREATE DOMAIN d AS int CHECK (VALUE > 0)', "INSERT INTO t SELECT i::d $numbers" ],
	[ 'a domain that calls a function', 'CREATE DOMAIN d AS int CHECK (loud(VALUE) > 0); ' . trigger_on('t'),
		"INSERT INTO t SELECT i::d $numbers" ],
	[ 'a caller that takes two rows',
		qq{CREATE FUNCTION two() RETURNS int LANGUAGE plpgsql AS \$\$ DECLARE n int; BEGIN
			INSERT INTO t $serial RETURNING id INTO n;
			EXCEPTION WHEN too_many_rows THEN RETURN 2; END \$\$},
		'SELECT two()', 'no plan' ],
	[ 'xmax', '', "UPDATE t SET v = (SELECT count(*) FROM t o WHERE o.id <> t.id AND o.xmax <> 0)" ],
	[ 'SERIALIZABLE and a table', 'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE',
		'INSERT INTO t SELECT id FROM parent' ],
	[ 'SERIALIZABLE and no table', 'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE',
		"INSERT INTO t SELECT i - 5, i, NULL, i $numbers ON CONFLICT DO NOTHING" ],
	[ 'a function that the role may not call',
		'CREATE INDEX ON t (sign(v::numeric)); REVOKE EXECUTE ON FUNCTION sign(numeric) FROM PUBLIC; SET ROLE clerk',
		"INSERT INTO t SELECT NULL, i $numbers", 'no plan' ],
	[ "a function in the referenced table's index",
		'CREATE INDEX ON parent ((id + loud(1))); REVOKE EXECUTE ON FUNCTION loud FROM PUBLIC;'
		  . 'ALTER INDEX parent_expr_idx SET (fillfactor = 50); SET ROLE clerk',
		"INSERT INTO t SELECT i, i, NULL, i $numbers", 'no plan' ],
	[ 'a generated column that sends a notice',
		"ALTER TABLE t ADD words tsvector GENERATED ALWAYS AS (to_tsvector('simple', w)) STORED",
		"INSERT INTO t SELECT i, i, repeat('a', 300 * i) $numbers" ],
	[ 'a role that cannot read the referenced table', 'SET ROLE clerk', "INSERT INTO t SELECT i, i, NULL, i $numbers" ],
	[ 'an index expression that a CHECK protects',
		'ALTER TABLE t ADD CHECK (v <> 0); CREATE INDEX ON t ((1 / v))',
		"SELECT recover('INSERT INTO t SELECT i, i - 5 $numbers')", 'no plan' ],
	[ 'an index expression that a trigger protects',
		'CREATE INDEX ON t ((w::int)); ' . trigger_on('t'), "INSERT INTO t SELECT i, i, 'x' $numbers" ],
	[ "a user's index expression", 'CREATE INDEX ON t (loud(id))', "INSERT INTO t SELECT i $numbers" ],
	[ "a write's error before the input's", '', "INSERT INTO t SELECT i / 2, 1 / (i - 8) $numbers", 'no plan' ],
	[ "the input's error after some rows", trigger_on('t'), "INSERT INTO t SELECT i, 1 / (i - 8) $numbers", 'no plan' ],
	[ "the input's error, caught", '', "SELECT recover('INSERT INTO t SELECT id, 1 / (id - 8) FROM parent')", 'no plan' ],
	[ 'a queue', trigger_on('t'), "INSERT INTO t SELECT i, i + 1 $set RETURNING w" ],
	[ 'a queue and a sequence', '', "INSERT INTO t SELECT i, nextval('s') $set RETURNING currval('s')" ],
	[ 'a queue and a setting', trigger_on('t'), "INSERT INTO t SELECT i, current_setting('my.last')::int $set" ],
	[ "a queue and a user's function", trigger_on('t'), "INSERT INTO t SELECT loud(i) $set" ],
	[ 'a queue and a filter', trigger_on('t'), "INSERT INTO t SELECT i $set WHERE loud(i) > 0" ],
	[ 'a queue and a caller that takes two rows',
		q{CREATE FUNCTION scanned() RETURNS int8 LANGUAGE plpgsql AS $$
			DECLARE n int; before int8 := pg_stat_get_xact_tuples_returned('parent'::regclass); BEGIN
			INSERT INTO t SELECT id, 0, gen_random_uuid() FROM parent RETURNING id INTO n;
			EXCEPTION WHEN too_many_rows THEN RETURN pg_stat_get_xact_tuples_returned('parent'::regclass) - before;
			END $$;
		  SET LOCAL enable_seqscan = on; SET LOCAL enable_indexscan = off},
		'SELECT scanned()', 'no plan' ],
	[ "a write's error before a queued one", '', "INSERT INTO t SELECT i / 2, 1 / (i - 8) $set", 'no plan' ],
	[ 'a queued error after some rows', trigger_on('t'), "INSERT INTO t SELECT i, 1 / (i - 8) $set", 'no plan' ],
	[ 'a queued error, caught', '', "SELECT recover('INSERT INTO t SELECT i, 1 / (i - 8) $set')", 'no plan' ],
	[ "a user's order of partitions", $loud_partitions, "INSERT INTO q SELECT i $numbers", 'no plan' ],
	[ "a user's order of partitions, in a subquery", $loud_partitions,
		"INSERT INTO t SELECT i, (SELECT id FROM q WHERE id = i) $numbers" ],
	[ 'an index that is not valid',
		q{CREATE INDEX unfinished ON t (parent);
		  UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'unfinished'::regclass;
		  ALTER INDEX unfinished SET (fillfactor = 50)},
		"DELETE FROM parent; SELECT pg_stat_get_xact_blocks_fetched('unfinished'::regclass)", 'no plan' ],
	[ 'a row without a partition', trigger_on('p1'), "INSERT INTO p SELECT i * i $numbers", 'no plan' ],
	[ 'a COPY within a COPY that fails',
		q{CREATE FUNCTION nest() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			RAISE NOTICE '%', recover('COPY t FROM ''/dev/null'' (FORMAT binary)');
			ANALYZE t; RETURN NEW; END $$;
		  CREATE TRIGGER nest BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION nest()},
		"COPY t (id) FROM STDIN;\n1\n2\n\\.\nREINDEX TABLE t; INSERT INTO t VALUES (3)", 'no plan' ])
{
	my ($name, $setup, $sql, $has_no_plan) = @$case;

	is(transcript('forced', $setup, $sql), transcript('stock', $setup, $sql), "$name: as in stock");
	next if !$explains || $has_no_plan;

	my $plan = transcript('forced', $setup, "EXPLAIN (ANALYZE, VERBOSE) $sql");
	my ($buffered) = $plan =~ /^(?:(?!->).*\n)*?\s*Rows Buffered: (\d+)/;
	ok($buffered, "$name: rows are looked at early") or diag $plan;
}

# The row is searched for, and then the two that refer to it: itself and another.
if ($explains)
{
	my $plan = transcript(
		'forced',
		'ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES t ON DELETE CASCADE NOT VALID; CREATE INDEX ON t (v);'
		  . 'INSERT INTO t VALUES (1, 1)',
		'EXPLAIN (ANALYZE) DELETE FROM t WHERE id = 1');
	like($plan, qr/Keys Probed: 3$/m, 'a cascade follows a row that refers to itself just once');
}

# Another session makes the tables, so that this one has not loaded the partition key.
$other->query(q{
	CREATE TABLE owner (id int PRIMARY KEY);
	INSERT INTO owner VALUES (1);
	SET client_min_messages = warning;
	CREATE TABLE owned (id int, owner int REFERENCES owner) PARTITION BY RANGE ((id + loud(1)))});
unlike(transcript('forced', 'SELECT', 'DELETE FROM owner RETURNING 1 / (id - 1)'),
	qr/NOTICE/, "the referring table's partition key is not loaded for a write that fails first");
unlike(
	transcript('forced', 'GRANT ALL ON owner TO clerk; REVOKE EXECUTE ON FUNCTION loud FROM PUBLIC; SET ROLE clerk',
		'DELETE FROM owner'),
	qr/ERROR/, "the referring table's partition key is not loaded as the writer's role");

# While a write waits for another transaction, it holds just the locks that stock would.
sub locks_while_waiting
{
	my ($mode, $table) = @_;
	my $pid = $session->pid;

	set_mode($session, $mode);
	$other->query("BEGIN; INSERT INTO $table VALUES (2)");
	$session->start("BEGIN; INSERT INTO $table SELECT i, i, NULL, i $numbers");
	$node->poll_query_until('postgres', "SELECT pg_blocking_pids($pid) <> '{}'") or die 'it never waited';
	my $locks = $other->query(
		"SELECT relation::regclass, mode FROM pg_locks WHERE pid = $pid AND relation > 0 ORDER BY 1, 2; ROLLBACK");
	$session->query('ROLLBACK');
	return $locks;
}

is(locks_while_waiting('forced', $_), locks_while_waiting('stock', $_), "a write to $_ takes no lock early")
  for qw(t p);

# Stock fails before it would ask for the lock.
set_mode($session, 'forced');
$other->query('BEGIN; LOCK parent, p2');
for my $table (qw(t p))
{
	my (undef, $error) = $session->attempt(
		"SET lock_timeout = '5s'; INSERT INTO $table SELECT i / 2, i, NULL, i $numbers; RESET lock_timeout");
	like($error, qr/duplicate key/, "a write to $table waits for no lock early");
}
$other->query('ROLLBACK');

$_->quit for $session, $other;
log_is_clean($node);
done_testing();
