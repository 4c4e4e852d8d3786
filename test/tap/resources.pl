# Look-ahead keeps its pins and its memory within bounds.
#
#   PREFETCH_SCAN_ROWS   the size of the table for the memory tests, which make
#                        a tenth as many rescans (default 300000)
use strict;
use warnings FATAL => 'all';

use List::Util qw(max);
use PostgreSQL::Test::Utils;
use PrefetchScan::Test;
use Test::More;

my $rows = $ENV{PREFETCH_SCAN_ROWS} // 300_000;

# At full size a single scan takes minutes.
$PostgreSQL::Test::Utils::timeout_default *= 1 + int($rows / 1_000_000);

my $node = start_node('main', 'shared_buffers = 16MB', 'max_locks_per_transaction = 256',
	'enable_hashjoin = off', 'enable_mergejoin = off', 'enable_memoize = off');
my $session = PrefetchScan::Session->new($node);

sub relations_sql
{
	my ($table) = @_;
	my $heaps = "'{$table, ${table}_inner}'";
	return "$heaps || test.indexes($heaps)";
}

# The pins after each move.  A checkpoint may hold one for a moment, so look twice.
sub pins_of_cursor
{
	my ($table, $declaration, @moves) = @_;
	my $pinned = "test.pinned(@{[ relations_sql($table) ]})";

	$session->query("BEGIN; DECLARE c $declaration");
	my @pins = map { $session->query("MOVE $_ FROM c; SELECT least($pinned, $pinned)") } @moves;
	$session->query('COMMIT');
	return @pins;
}

sub check_idle_cursor
{
	my ($test, $table, $scroll, $query) = @_;
	my @cursor = ($table, "$scroll CURSOR FOR $query", 1, 5, 90, 1, 400,
		$scroll eq 'SCROLL' ? ('BACKWARD 150', 200) : (), 'ALL');

	set_mode($session, 'stock');
	my @stock = pins_of_cursor(@cursor);

	for my $state ([ 'forced', 'cold' ], [ 'default', 'cold' ], [ 'default', 'cached' ])
	{
		my ($mode, $cache) = @$state;
		my @ours;

		set_mode($session, $mode);
		$session->query("SELECT test.evict(@{[ relations_sql($table) ]}, true)")
		  if $cache eq 'cold';
		my $looked_ahead = lookahead_scans_during($session, sub { @ours = pins_of_cursor(@cursor) });

		ok(!grep({ $ours[$_] > $stock[$_] } 0 .. $#stock), "$test, $mode, $cache: no more pins than stock")
		  or diag "pins after each move: @ours; stock: @stock";
		ok($looked_ahead, "$test: looked ahead") if $mode eq 'forced';
	}
	return;
}

sub check_idle_cursors
{
	for my $table (qw(logged unlogged))
	{
		my $persistence = $table eq 'unlogged' ? 'UNLOGGED' : '';

		# Half of the pages end up all-visible.
		$session->query(<<~SQL);
			CREATE $persistence TABLE $table (id int, ref int, v int, pad text);
			INSERT INTO $table SELECT g, abs(hashint4(-g) % 10000), 0, repeat('x', 300)
				FROM generate_series(1, 10000) g ORDER BY hashint4(g);
			CREATE UNIQUE INDEX ON $table (id);
			CREATE INDEX ON $table USING hash ((id % 10));
			CREATE INDEX ON $table USING gist (point(id, ref));
			VACUUM ANALYZE $table;
			DELETE FROM $table WHERE id % 30 = 0;
			CREATE $persistence TABLE ${table}_inner AS TABLE $table;
			CREATE UNIQUE INDEX ON ${table}_inner (id)
			SQL

		my %queries = (
			'plain' => "SELECT * FROM $table ORDER BY id",
			'backward' => "SELECT * FROM $table WHERE v = 0 ORDER BY id DESC",
			'index-only' => "SELECT id FROM $table ORDER BY id",
			'hash' => "SELECT * FROM $table WHERE id % 10 = 1",
			'nearest first' => "SELECT * FROM $table ORDER BY point(id, ref) <-> '(0, 0)'",
			'join' => "SELECT x.v, y.v FROM $table x LEFT JOIN ${table}_inner y ON y.id = x.ref ORDER BY x.id");

		for my $name (sort keys %queries)
		{
			check_idle_cursor("$table, $name, $_", $table, $_, $queries{$name})
			  for 'NO SCROLL', 'SCROLL';
		}
	}
	return;
}

# The backend's memory in kB, sampled from within the query: its peak over the
# first tenth of the rows, and over all of them.
sub memory_peaks
{
	my ($query, $count) = @_;
	my $sample = "CASE WHEN id % ($count / 100) = 0 THEN test.memory(id) END";

	return split /\|/, $session->query(
		"SELECT max(kb) FILTER (WHERE id <= $count / 10), max(kb), count(v) "
		  . "FROM (SELECT id, v, $sample kb FROM ($query) q OFFSET 0) samples");
}

sub check_memory
{
	my $rescans = $rows / 10;

	# Where all blocks are known already, the queue takes tens of thousands of
	# rows to grow to its limit.  So keep even a small table larger than the pool.
	my $fillfactor = $rows < 2_000_000 ? 10 : 100;
	$session->query(<<~SQL);
		CREATE FUNCTION test.memory(unused int) RETURNS bigint LANGUAGE sql STABLE
			AS 'SELECT sum(used_bytes) / 1024 FROM pg_backend_memory_contexts';
		CREATE TABLE big WITH (fillfactor = $fillfactor) AS
			SELECT (g * 7919 % $rows)::int id, (g * 104729 % $rows)::int v
			FROM generate_series(1::bigint, $rows) g;
		CREATE INDEX ON big (id);
		ANALYZE big
		SQL

	my $outer = "WHERE x.id < $rescans ORDER BY x.id";
	my @cases = (
		[ 'plain scan', $rows, 'SELECT id, v FROM big ORDER BY id' ],
		[ 'index-only scan', $rows, 'SELECT id, 0 v FROM big ORDER BY id' ],
		[ 'join', $rescans, "SELECT x.id, y.v FROM big x LEFT JOIN big y ON y.id = x.v $outer" ],
		[
			'abandoned rescans', $rescans,
			'SELECT x.id, (SELECT y.v FROM big y WHERE y.id >= x.v AND y.v % 3 = 0 '
			  . "ORDER BY y.id LIMIT 1) v FROM big x $outer"
		]);

	# The rows that are held early come and go with the misses, within work_mem.
	# So that has to be well below the growth that counts as a leak.
	$session->query("SET work_mem = '64kB'");
	for my $case (@cases)
	{
		my ($name, $count, $query) = @$case;

		# The sampling itself fills caches when it first runs.
		set_mode($session, 'stock');
		my (undef, $stock) = memory_peaks("$query LIMIT $count / 50", $count);

		# Unforced, a part of look-ahead may first be set up late in the run.
		my $settled = 0;
		for my $mode (qw(forced default))
		{
			my ($early, $peak);

			set_mode($session, $mode);
			evict($session, 'big');
			ok( lookahead_scans_during($session, sub { ($early, $peak) = memory_peaks($query, $count) }),
				"$name, $mode: looked ahead");
			note "$name, $mode: $early kB early, $peak kB at most; stock $stock kB";
			$settled = max($settled, $early);
			cmp_ok($peak - $settled, '<=', 256, "$name, $mode: memory is flat");
			cmp_ok($peak - $stock, '<=', 1024, "$name, $mode: within work_mem and the scans' share of stock");
		}
	}
	$session->query('RESET work_mem');
	return;
}

# A MergeAppend keeps a scan of every partition open.  Stock itself pins up to
# three buffers for each, of the 2048 in the pool.
sub check_many_scans
{
	$session->query(
		join ';',
		'CREATE TABLE parts (part int, id int, pad text) PARTITION BY LIST (part)',
		(map { "CREATE TABLE part_$_ PARTITION OF parts FOR VALUES IN ($_) WITH (fillfactor = 10)" } 0 .. 499),
		"INSERT INTO parts SELECT g % 500, g, repeat('x', 30) FROM generate_series(1, 75000) g "
		  . 'ORDER BY g % 500, hashint4(g)',
		'CREATE INDEX ON parts (id)', 'ANALYZE parts', 'SET enable_sort = off');

	for my $columns ('id, pad', 'id')
	{
		my $query = "SELECT md5(string_agg(q::text, '')) FROM (SELECT $columns FROM parts ORDER BY id) q";

		set_mode($session, 'stock');
		my $expected = $session->query($query);
		$session->query('SET effective_io_concurrency = 256');
		for my $mode (qw(default forced))
		{
			set_mode($session, $mode);
			is(join('', $session->attempt($query)), $expected, "500 scans of $columns, $mode: stock's rows");
		}

		my $plan = explain_analyze($session, $query);
		is(scalar custom_nodes($plan), 500, "500 scans of $columns: all are the extension's");
		ok(looked_ahead($plan), "500 scans of $columns: looked ahead");
	}
	return;
}

check_idle_cursors();
check_memory();
check_many_scans();

$session->quit;
log_is_clean($node);
done_testing();
