# A scan that stops early wastes little: nothing under an unfiltered LIMIT, and
# otherwise at most as many pages as it needed, plus four.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main');
my $session = PrefetchScan::Session->new($node);

$session->query(q{
	CREATE TABLE t AS
		SELECT id, id * 7919 % 10000 AS scattered, id / 256 * 256 + id * 37 % 256 AS jitter,
			repeat('.', 700) AS pad
		FROM generate_series(0, 9999) id;
	CREATE INDEX ON t (id);
	CREATE INDEX ON t (scattered);
	CREATE INDEX ON t (jitter);
	ANALYZE t;
	CHECKPOINT});

# Pages that were only advised never reach shared buffers, so the extension's
# own count of unused ones is checked as well.
sub run_cold
{
	my ($mode, $query) = @_;

	set_mode($session, $mode);
	$session->query("SELECT test.evict('{t}', page_cache => '$mode' = 'default')");
	my $plan = explain_analyze($session, $query);
	my $loaded = $session->query(q{
		SELECT count(*) FROM test.pg_buffercache
		WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0});
	return { plan => $plan, loaded => $loaded, rows => $session->query($query) };
}

sub check
{
	my ($name, $query, $allowance) = @_;
	my $stock = run_cold('stock', $query);
	my $allowed = $allowance->($stock->{loaded});

	for my $mode ('forced', 'default')
	{
		my $ours = run_cold($mode, $query);

		ok($ours->{rows} eq $stock->{rows}, "$name, $mode: stock's rows");
		ok(looked_ahead($ours->{plan}), "$name, $mode: it looked ahead")
		  if $mode eq 'forced' || ($stock->{loaded} > 60 && $name !~ /^id/);    # heap order is the kernel's
		cmp_ok($ours->{loaded}, '<=', $stock->{loaded} + $allowed, "$name, $mode: pages loaded");
		cmp_ok(counter($ours->{plan}, 'Blocks Unused'), '<=', $allowed,
			"$name, $mode: pages requested in vain");
	}
	return;
}

for my $order ('scattered', 'id', 'jitter DESC')
{
	for my $count (1, 7, 250)
	{
		my $query = 'SELECT id, length(pad) FROM t';
		my $doubled = sub { $_[0] + 4 };

		check("$order, LIMIT $count", "$query ORDER BY $order OFFSET 2 LIMIT $count", sub { 0 });
		check("$order, filtered LIMIT $count",
			"$query WHERE id % 3 = 0 ORDER BY $order LIMIT $count", $doubled);
		check("$order, stopped by a window function at $count",
			"SELECT * FROM (SELECT *, row_number() OVER () AS n FROM ($query ORDER BY $order) q) w WHERE n <= $count",
			$doubled);
	}
}

# Keys that only filter may send one step through the whole index.  Only the
# first 1000 entries match on "b" and "q"; those with "sparse" are leaves apart.
$session->query(q{
	CREATE TABLE pairs AS
		SELECT a, (a < 1000)::int AS b, (a % 1000 = 0)::int AS sparse,
			point(a, a) AS p, point(0, CASE WHEN a < 1000 THEN 0 ELSE a % 2 * 2 - 1 END) AS q
		FROM generate_series(0, 39999) a ORDER BY hashint4(a);
	CREATE INDEX pairs_btree ON pairs (a, b, sparse);
	CREATE INDEX pairs_gist ON pairs USING gist (p, q);
	ANALYZE pairs;
	SET enable_sort = off;
	CHECKPOINT});

sub index_blocks_for_cursor
{
	my ($mode, $index, $query, $rows) = @_;
	my $fetched = "SELECT pg_stat_get_xact_blocks_fetched('$index'::regclass)";

	set_mode($session, $mode);
	evict($session, 'pairs');
	my $before = $session->query("BEGIN; DECLARE c NO SCROLL CURSOR FOR $query; $fetched");
	return $session->query("MOVE $rows c; $fetched; COMMIT") - $before;
}

for my $case (
	[ 'pairs_btree', 'SELECT * FROM pairs WHERE b = 1 ORDER BY a', 1000 ],
	[ 'pairs_gist', "SELECT * FROM pairs WHERE q ~= point '(0,0)' ORDER BY p <-> point '(0,0)'", 1000 ])
{
	my ($index) = @$case;
	my $needed = index_blocks_for_cursor('stock', @$case);

	for my $mode ('forced', 'default')
	{
		my $blocks;
		my $requested =
		  blocks_requested_during($session, sub { $blocks = index_blocks_for_cursor($mode, @$case) });

		ok($requested, "$index, $mode: the cursor has blocks requested");
		cmp_ok($blocks, '<=', 2 * $needed + 64, "$index, $mode: no search for a row that is not needed");
	}
}

set_mode($session, 'forced');
cmp_ok(counter(explain_analyze($session, 'SELECT * FROM pairs WHERE sparse = 1 ORDER BY a'), 'Average Depth'),
	'>', 4, 'a scan that runs to its end does search ahead');

# Each box covers dozens of leaves.
evict($session, 'pairs', 'pairs_gist');
my $first_matches = explain_analyze($session, q{
	SELECT (SELECT a FROM pairs WHERE p <@ box(point(g, g), point(g + 7000, g + 7000)) LIMIT 1)
	FROM generate_series(0, 32000, 8000) g});
cmp_ok(counter($first_matches, 'Keys Probed'), '>=', 4, 'a GiST index is probed for one match of each key');
cmp_ok(counter($first_matches, 'Index Blocks Requested', 'PrefetchJoinKeys'), '<=', 40, '... and searched no further');

# Neither a skip scan nor rescans of a list get leaves read that they never come to.
$session->query(q{
	CREATE TABLE triples AS SELECT g % 10 AS a, g * 7919 % 20000 AS b, g AS id FROM generate_series(1, 20000) g;
	CREATE INDEX triples_a ON triples (a, b, id) WITH (fillfactor = 10);
	CREATE INDEX triples_id ON triples (id) WITH (fillfactor = 10)});
$session->query('VACUUM ANALYZE triples');
for my $case (
	[ 'a skip scan', 'SELECT a, b, id FROM triples WHERE b BETWEEN 10000 AND 14000 ORDER BY a, b, id' ],
	[ 'rescans', 'SELECT (SELECT id FROM triples WHERE id = ANY (ARRAY[1, g * 61]) ORDER BY id LIMIT 1 + g * 0)'
		  . ' FROM generate_series(1, 300) g' ],
	[ 'an anti join', 'SELECT FROM generate_series(1, 300) g'
		  . ' WHERE NOT EXISTS (SELECT FROM triples WHERE id = ANY (ARRAY[1, g * 61]))' ])
{
	my ($name, $query) = @$case;
	my ($stock, $ours) = map {
		set_mode($session, $_);
		$session->query("SELECT test.evict('{triples_a, triples_id}')");
		explain_analyze($session, $query);
	} qw(stock forced);

	cmp_ok($ours->{'Shared Read Blocks'} + counter($ours, 'Index Blocks Unused'),
		'<=', 2 * $stock->{'Shared Read Blocks'} + 64, "$name: leaves read or requested");
}

# A range that is open towards the nulls ends before their leaves, on either side.
$session->query(q{
	CREATE TABLE mostly_null AS SELECT CASE WHEN g <= 2000 THEN g END AS k FROM generate_series(1, 8000) g});
for my $order ('k', 'k NULLS FIRST', 'k DESC', 'k DESC NULLS LAST')
{
	$session->query("CREATE INDEX open_range ON mostly_null ($order) WITH (fillfactor = 10, deduplicate_items = off)");
	for my $condition ('k > 0', 'k < 9999')
	{
		my %reversed = ('k' => 'k DESC', 'k NULLS FIRST' => 'k DESC NULLS LAST');

		for my $way ($order, { %reversed, reverse %reversed }->{$order})
		{
			$session->query("SELECT test.evict('{open_range}')");
			my $plan = explain_analyze($session, "SELECT k FROM mostly_null WHERE $condition ORDER BY $way");

			cmp_ok(counter($plan, 'Index Blocks Requested'), '>', 40, "($order), $condition by $way: leaves are hinted");
			cmp_ok(counter($plan, 'Index Blocks Unused'), '<=', 1, '... but not those of the nulls');
		}
	}
	$session->query('DROP INDEX open_range');
}

# Nor does a probe load the rows that IS NOT NULL rejects, wherever its column is in the index.
$session->query(q{
	CREATE TABLE few_closed AS
		SELECT g % 50 AS k, g / 50 AS step, CASE WHEN g < 100 THEN g END AS closed, repeat('.', 700) AS pad
		FROM generate_series(0, 4999) g ORDER BY hashint4(g);
	ANALYZE few_closed});
for my $columns ('k, closed', 'k, closed NULLS FIRST', 'k, closed DESC', 'k, step, closed')
{
	$session->query("CREATE INDEX not_null ON few_closed ($columns); SELECT test.evict('{few_closed}')");
	my $plan = explain_analyze($session, q{
		SELECT (SELECT sum(length(pad)) FROM few_closed WHERE k = wanted AND closed IS NOT NULL)
		FROM generate_series(1, 10) wanted});
	my $requested = counter($plan, 'Blocks Requested', 'PrefetchJoinKeys');

	cmp_ok($requested, '>=', 15, "($columns), IS NOT NULL: the matches are probed");
	cmp_ok($requested, '<=', 20, '... and no other rows');
	$session->query('DROP INDEX not_null');
}

# The four free blocks are the statement's, not each partition's.
$session->query(q{
	CREATE TABLE parted (id int, k int, pad text) PARTITION BY RANGE (id);
	DO $$ BEGIN FOR p IN 0..29 LOOP
		EXECUTE format('CREATE TABLE parted_%s PARTITION OF parted FOR VALUES FROM (%s) TO (%s)'
			|| ' WITH (fillfactor = 10)', p, p * 50, p * 50 + 50);
	END LOOP; END $$;
	INSERT INTO parted SELECT g, g * 7 % 50, repeat('.', 700) FROM generate_series(0, 1499) g ORDER BY hashint4(g);
	CREATE INDEX ON parted (k);
	ANALYZE parted;
	CREATE FUNCTION zero() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 0; END'});

# Such a key keeps the partitions from being probed together, which earns more.
my $merged = explain_analyze($session, "SELECT id FROM parted WHERE k >= zero() AND pad <> '' ORDER BY k LIMIT 1");
cmp_ok(counter($merged, 'Blocks Requested'), '>=', 30, 'each of 30 merged partitions requests blocks');
cmp_ok(counter($merged, 'Blocks Unused'), '<=', 2 * 30 + 8, '... and together they waste no more than the leaves and pages that they use');

# A trigger gives each row another key, so every leaf that is probed is wasted.
$session->query(q{
	CREATE TABLE renumbered AS SELECT generate_series(1, 30000) AS id;
	CREATE INDEX renumbered_id ON renumbered (id) WITH (fillfactor = 10);
	CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := 0; RETURN NEW; END';
	CREATE TRIGGER renumber BEFORE INSERT ON renumbered FOR EACH ROW EXECUTE FUNCTION renumber();
	SELECT test.evict('{renumbered_id}')});
my $in_vain = blocks_requested_during($session,
	sub { $session->query('INSERT INTO renumbered SELECT g * 7919 % 30000 FROM generate_series(1, 3000) g') });
cmp_ok($in_vain, '>', 0, 'a write whose keys a trigger changes is probed');
cmp_ok($in_vain, '<=', 200, '... but not for long');

# The entries of these scans carry copies of their keys.
$session->query(q{
	CREATE TABLE wide AS SELECT lpad(g::text, 400) AS k, point(g * 37 % 1000, g % 997) AS p
		FROM generate_series(1, 8000) g;
	CREATE INDEX ON wide (k);
	CREATE INDEX ON wide USING gist (p);
	VACUUM ANALYZE wide;
	SET work_mem = '64kB'});

sub cursor_kb
{
	my ($mode, $query) = @_;

	set_mode($session, $mode);
	return $session->query(qq{
		BEGIN; DECLARE c NO SCROLL CURSOR FOR $query; MOVE 4000 c;
		SELECT max(used_bytes) / 1024 FROM pg_backend_memory_contexts WHERE name = 'ExecutorState'; COMMIT});
}

for my $query ('SELECT k FROM wide ORDER BY k', 'SELECT p FROM wide ORDER BY p <-> point(5, 5)')
{
	cmp_ok(cursor_kb('forced', $query), '<=', cursor_kb('stock', $query) + 64 + 128,
		"the queue keeps to work_mem: $query");
}

$session->quit;
log_is_clean($node);
done_testing();
