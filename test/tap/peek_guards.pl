# A peek at the coming rows reads only what is valid, runs none of a user's code,
# tells nothing of hidden rows, and is bounded in memory and locks.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my ($work_mem, $spare_kb, $max_locks) = (1024, 8192, 20);
my $node = start_node('main', "work_mem = ${work_mem}kB", "max_locks_per_transaction = $max_locks",
	'enable_hashjoin = off', 'enable_mergejoin = off', 'enable_memoize = off', 'enable_material = off',
	'join_collapse_limit = 1', 'restart_after_crash = on');
my $session = PrefetchScan::Session->new($node);

set_mode($session, 'stock');
$session->query(q{
	CREATE TABLE prices AS SELECT i AS id, i AS price FROM generate_series(1, 5000) i;
	ALTER TABLE prices ADD PRIMARY KEY (id);
	VACUUM ANALYZE prices;
	CREATE FUNCTION same(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN n; END'});

sub price_of
{
	my ($key) = @_;
	return "(SELECT price FROM prices WHERE prices.id = $key)";
}

# Rows and messages, from a new backend and a transaction that is rolled back.
# After a crash, the other cases can still run.
sub outcome
{
	my ($mode, $sql) = @_;
	my (undef, $rows, $messages) = $node->psql('postgres', mode_sql($mode) . "BEGIN; $sql;\nROLLBACK", on_error_stop => 0);

	if ($messages =~ /connection to server was lost/)
	{
		eval { $session->quit };
		$node->poll_query_until('postgres', 'SELECT true') or die 'the server has not recovered';
		$session = PrefetchScan::Session->new($node);
		set_mode($session, 'stock');
	}
	return "$rows\n" . $messages =~ s/^psql:<stdin>:\d+: //mgr;
}

# The statement must match the pattern on stock, which shows that it is the case it claims to be.
sub same_as_stock
{
	my ($name, $sql, $pattern) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $stock = outcome('stock', $sql);

	like($stock, $pattern, "$name: on stock");
	is(outcome('forced', $sql), $stock, "$name: the same with look-ahead");
	return;
}

# Where a guard rules look-ahead out, this takes a statement that is like the case, but harmless.
sub looks_ahead
{
	my ($name, $sql) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	like(outcome('forced', "SELECT test.evict('{prices}');
			SELECT test.blocks_requested() AS before \\gset\n$sql;\nSELECT 'requested', test.blocks_requested() - :before"),
		qr/^requested\|[1-9]/m, "$name: such a statement looks ahead");
	return;
}

# What a step allocates may be freed before any SQL could see it, so the kernel's peak is used.
sub stock_memory
{
	my ($name, $sql) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmPeak:\s*(\d+)')};

  SKIP:
	{
		skip "needs Linux, and the system's allocator", 3 if !-e '/proc/self/status' || $ENV{ASAN};
		my ($stock, $ours) = map { [ outcome($_, "$sql; $peak") =~ /\A(.*)\n(\d+)\n\z/s ] } qw(stock forced);

		like($stock->[0], qr/\A[\d\n]+\z/, "$name: on stock");
		is($ours->[0], $stock->[0], "$name: stock's rows");
		note "$name: @{[ $ours->[1] - $stock->[1] ]} kB more than stock";
		cmp_ok($ours->[1] - $stock->[1], '<=', $work_mem + $spare_kb, "$name: stock's memory");
	}
	return;
}

# When a merge join goes back, the leaf that an index-only row points into is overwritten.
$session->query(q{
	CREATE TABLE repeats AS SELECT i / 3 AS k FROM generate_series(0, 299) i;
	CREATE INDEX ON repeats (k);
	CREATE TABLE labels AS
		SELECT i / 150 AS k, repeat(E'\x01\x02', 3 + i * 7 % 23) || i AS label, repeat(E'\x01\x02', 3 + i * 5 % 17) AS pad
		FROM generate_series(0, 14999) i;
	CREATE INDEX ON labels (k, label, pad);
	CREATE TABLE weights AS SELECT label, 1 AS weight FROM labels;
	ALTER TABLE weights ADD PRIMARY KEY (label);
	VACUUM ANALYZE repeats, labels, weights});
{
	my $settings = 'SET enable_mergejoin = on; SET enable_nestloop = off; SET enable_sort = off';
	my $query = 'SELECT count(pad), sum((SELECT weight FROM weights w WHERE w.label = l.label))
		FROM repeats r LEFT JOIN labels l ON l.k = r.k AND length(l.pad) + r.k > 0';

	like(outcome('forced', "$settings; EXPLAIN $query"), qr/Merge Left Join.*Index ?Only ?Scan[^\n]* on labels/s,
		'the inner side of the merge join is index-only');
	same_as_stock('a restored index-only scan', "$settings; $query", qr/\A45000\|45000$/);
	looks_ahead('a restored index-only scan', "$settings; $query");
}

# The first COPY leaves a tap on the index, through which the trigger's inserts reach the second.
$session->query(q{
	CREATE TABLE seen (id int PRIMARY KEY);
	INSERT INTO seen SELECT generate_series(1001, 3000);
	CREATE TABLE arrivals (id int);
	CREATE FUNCTION note_seen() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO seen VALUES (NEW.id);
		RETURN NEW;
	EXCEPTION WHEN unique_violation THEN
		RETURN NEW;
	END $$;
	CREATE TRIGGER note_seen BEFORE INSERT ON arrivals FOR EACH ROW EXECUTE FUNCTION note_seen()});
{
	my $copies = join "\n", 'COPY seen FROM STDIN;', 1 .. 3, '\.', 'COPY arrivals FROM STDIN;', 10 .. 30, '\.',
	  'SELECT count(*) FROM seen';

	same_as_stock("a trigger's subtransaction in a COPY", $copies, qr/\A2024$/);
	looks_ahead('a COPY', "SELECT test.evict('{seen_pkey}'); $copies");
}

# An INSERT that is given the scan's own slot changes the TID in it.
$session->query(q{
	CREATE TABLE incoming AS SELECT i AS id, i AS n FROM generate_series(1, 200) i;
	CREATE TABLE tallies (id int PRIMARY KEY, n int);
	INSERT INTO tallies TABLE incoming;
	ANALYZE incoming, tallies;
	CREATE FUNCTION add_one() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n := NEW.n + 1; RETURN NEW; END';
	CREATE TRIGGER add_one BEFORE INSERT ON tallies FOR EACH ROW EXECUTE FUNCTION add_one()});
{
	my $upsert = 'INSERT INTO tallies TABLE incoming ON CONFLICT (id) DO UPDATE SET n = excluded.n RETURNING';
	my $cold = "SELECT test.evict('{incoming, tallies, tallies_pkey, prices, prices_pkey}')";
	my %uses = (
		'a subquery' => "$upsert " . price_of('tallies.n'),
		'a join' => "WITH changed AS ($upsert n) SELECT price FROM changed LEFT JOIN prices ON prices.id = n");

	for my $use (sort keys %uses)
	{
		same_as_stock("an upsert of the scanned row, under $use", "$cold; $uses{$use}", qr/\A\n2\n.*\n201$/s);
		looks_ahead("an upsert under $use", $uses{$use});
	}
}

# The functions that build JSON call a user's cast, whatever their other arguments are.
$session->query(q{
	CREATE TYPE mood AS ENUM ('calm');
	CREATE FUNCTION mood_to_json(mood) RETURNS json LANGUAGE plpgsql AS $$
	BEGIN
		RAISE NOTICE 'cast';
		RETURN '7';
	END $$;
	CREATE CAST (mood AS json) WITH FUNCTION mood_to_json(mood);
	CREATE TABLE diary (id int PRIMARY KEY, day date DEFAULT '2026-01-01', mood mood DEFAULT 'calm', doc jsonb);
	INSERT INTO diary SELECT generate_series(1, 5);
	ANALYZE diary});
my $five_casts = qr/\A[7\s]*(NOTICE: +cast\s*){5}\z/;
same_as_stock("a user's cast in a key",
	'SELECT ' . price_of(q{(json_build_object('m'::text, mood, 'd'::text, day) ->> 'm')::int}) . ' FROM diary', $five_casts);
looks_ahead('a key made from a date', 'SELECT ' . price_of(q{to_char(day::timestamp, 'YYYY')::int}) . ' FROM diary');
same_as_stock("a user's cast in an UPDATE", 'UPDATE diary SET doc = jsonb_build_array(day, mood)', $five_casts);
looks_ahead('an UPDATE', "SELECT test.evict('{diary_pkey}'); UPDATE diary SET id = -id");

# Only a column can be tested for NULL without opening its value.  The first five are in line.
$session->query(q{
	CREATE TABLE docs (id int, doc jsonb STORAGE EXTERNAL);
	INSERT INTO docs SELECT i, jsonb_build_object('x', i, 'pad', repeat('p', CASE WHEN i > 5 THEN 3000 ELSE 1 END))
		FROM generate_series(1, 50) i;
	ANALYZE docs});
{
	my $index = $session->query("SELECT reltoastrelid::regclass || '_index' FROM pg_class WHERE relname = 'docs'");
	my $query = 'SELECT ' . price_of('docs.id') . " FROM docs WHERE doc ->> 'x' IS NOT NULL";

	same_as_stock('TOAST searches for a null test', "$query; SELECT pg_stat_get_xact_numscans('$index'::regclass)",
		qr/\n50\n45$/);
	$session->query("BEGIN; REINDEX INDEX $index");
	same_as_stock('a null test while the TOAST index is locked', "SET lock_timeout = '1s'; $query LIMIT 5", qr/\A1\n2\n3\n4\n5\n\z/);
	looks_ahead('a null test', "SET lock_timeout = '1s'; $query LIMIT 5");
	$session->query('ROLLBACK');
}

# The key is unknown, so each partition yields a guessed row, and each join multiplies them.
$session->query(
	join ';',
	'CREATE TABLE links (id int, next int, shard int) PARTITION BY LIST (shard)',
	(map { "CREATE TABLE links_$_ PARTITION OF links FOR VALUES IN ($_)" } 0 .. 11),
	'INSERT INTO links SELECT i, i * 7919 % 6000, i % 12 FROM generate_series(0, 5999) i',
	'CREATE INDEX ON links (id)', 'ANALYZE links');
{
	my $chain = 'SELECT sum(e.next) FROM generate_series(1, 3) n JOIN links a ON a.id = %s JOIN links b ON b.id = a.next
		JOIN links c ON c.id = b.next JOIN links d ON d.id = c.next JOIN links e ON e.id = d.next';

	stock_memory('guesses in a chain of joins', sprintf($chain, 'same(n)'));
	looks_ahead('a chain of joins', sprintf $chain, 'n');
}

# The third row would make a value of 30 MB, but the condition rejects it.
$session->query('CREATE TABLE widths AS SELECT unnest(ARRAY[1, 2, 30000000, 3]) AS n; ANALYZE widths');
stock_memory('a large value for a rejected row',
	'SELECT ' . price_of("length(repeat('x', n))") . ' FROM widths WHERE same(n) < 100');
looks_ahead('a small value', 'SELECT ' . price_of("length(repeat(n::text, 2))") . ' FROM widths WHERE same(n) < 100');

$session->query(qq{
	CREATE FUNCTION first_prices(ids int[]) RETURNS bigint LANGUAGE plpgsql AS \$\$
	BEGIN
		RETURN (SELECT sum(@{[ price_of('wanted') ]}) FROM (SELECT unnest(ids) AS wanted LIMIT 50) first);
	END \$\$});
stock_memory('the start of a long array', 'SELECT first_prices(array_fill(7, ARRAY[1000000]))');
looks_ahead('a short array', 'SELECT first_prices(array_fill(7, ARRAY[1000]))');

# Each pair of conditions differs only for the row that the clerk may not see.
$session->query(q{
	CREATE ROLE clerk;
	CREATE TABLE pay (id int, owner name, salary int);
	INSERT INTO pay VALUES (1, 'clerk', 2000000), (2, 'boss', 123456);
	ANALYZE pay;
	CREATE FUNCTION is_mine(owner name) RETURNS bool LANGUAGE plpgsql STABLE AS 'BEGIN RETURN owner = current_user; END';
	ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
	CREATE POLICY own ON pay USING (is_mine(owner));
	CREATE VIEW first_pay WITH (security_barrier) AS
		SELECT DISTINCT ON (id / 10) id, salary::text FROM (SELECT * FROM pay ORDER BY id / 10, id) sorted ORDER BY id / 10;
	GRANT SELECT ON pay, first_pay, prices TO clerk});

# A leakproof condition goes before a policy that costs more.
for my $case (
	[ 'a condition before a policy', 100, 'pay', 'salary > 123455', 'salary > 123456' ],
	[ 'a condition after a policy', 0.1, 'pay', 'salary > 123455', 'salary > 123456' ],
	[ 'DISTINCT ON in a view', 100, 'first_pay', "salary ~ '^(2|12)'", "salary ~ '^(2|13)'" ])
{
	my ($name, $cost, $table, @conditions) = @$case;

	$session->query("ALTER FUNCTION is_mine COST $cost");
	my ($passes, $fails) = map {
		join ' ',
		  outcome('forced',
			'SET ROLE clerk; EXPLAIN (ANALYZE, FORMAT YAML) SELECT ' . price_of("$table.id") . " FROM $table WHERE $_")
		  =~ /Keys Probed: (\d+)/g
	} @conditions;

	like($passes, qr/[1-9]/, "$name: keys are probed");
	is($fails, $passes, "$name: their number tells nothing of a hidden row");
}

# Loading a table's partition bounds sorts them.  Stock has no need of those of "loud".
$session->query(q{
	CREATE FUNCTION loud_compare(a int, b int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
	BEGIN
		RAISE NOTICE 'comparing';
		RETURN btint4cmp(a, b);
	END $$;
	CREATE OPERATOR CLASS loud_ops FOR TYPE int USING btree AS
		OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 loud_compare(int, int);
	CREATE TABLE tree (kind int, id int) PARTITION BY LIST (kind);
	CREATE TABLE quiet PARTITION OF tree FOR VALUES IN (1);
	CREATE TABLE loud PARTITION OF tree FOR VALUES IN (2) PARTITION BY RANGE (id loud_ops);
	CREATE TABLE loud_1 PARTITION OF loud FOR VALUES FROM (0) TO (10);
	CREATE TABLE loud_2 PARTITION OF loud FOR VALUES FROM (10) TO (20);
	CREATE INDEX ON tree (id);
	INSERT INTO quiet SELECT 1, generate_series(1, 2000)});
{
	my $copy = "COPY tree FROM STDIN;\n1\t1\n1\t1000\n1\t2000\n\\.\nSELECT count(*) FROM quiet";

	same_as_stock("a user's operator class in a partition key", $copy, qr/\A2003\n\z/);
	looks_ahead('a COPY into partitions', "SELECT test.evict('{quiet_id_idx}'); $copy");
}

# Time-ordered UUIDs show when they were drawn.
SKIP:
{
	skip 'uuidv7() needs PostgreSQL 18', 3 if $session->query('SHOW server_version_num') < 180000;
	$session->query(q{
		CREATE TABLE stamps (n int PRIMARY KEY, by_default uuid DEFAULT uuidv7(), by_trigger uuid);
		INSERT INTO stamps (n) SELECT generate_series(-2000, -1);
		CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.by_trigger := uuidv7(); RETURN NEW; END';
		CREATE TRIGGER stamp BEFORE INSERT ON stamps FOR EACH ROW EXECUTE FUNCTION stamp()});
	same_as_stock(
		'the order of UUIDs', 'INSERT INTO stamps (n) SELECT generate_series(1, 100);
		SELECT count(*) FROM stamps a JOIN stamps b ON b.n = a.n + 1 WHERE a.n > 0 AND a.by_trigger < b.by_default', qr/\A99$/);
	looks_ahead('random UUIDs',
		"SELECT test.evict('{stamps_pkey}'); INSERT INTO stamps SELECT generate_series(1, 100), gen_random_uuid()");
}

# Each row goes to another partition, and the first is a duplicate.  So the indexes
# that were searched are those that were open, with their tables, before it failed.
$session->query(
	join ';',
	'CREATE TABLE days (day int PRIMARY KEY) PARTITION BY LIST (day)',
	(map { "CREATE TABLE day_$_ PARTITION OF days FOR VALUES IN ($_, -$_)" } 1 .. 60),
	'INSERT INTO days SELECT -generate_series(1, 60)', 'INSERT INTO days VALUES (1)');
{
	my $indexes = "test.indexes(ARRAY(SELECT test.stored('{days}')))";

	$session->query("SELECT test.evict($indexes)");
	my ($searched) = outcome(
		'forced', "SAVEPOINT s; INSERT INTO days VALUES @{[ join ', ', map { qq{($_)} } 1 .. 60 ]}; ROLLBACK TO s;
		SELECT count(*) FROM unnest($indexes) i WHERE pg_stat_get_xact_blocks_fetched(i) > 0") =~ /\A(\d+)\n.*duplicate key/;

	note "$searched partitions were searched";
	cmp_ok($searched, '>', 1, 'a burst opens the partitions of the coming rows');
	cmp_ok(2 * $searched, '<=', $max_locks + 2, 'a burst stays within max_locks_per_transaction');
}

$session->quit;
log_is_clean($node);
done_testing();
