# Beside TimescaleDB, PostGIS, pg_hint_plan, pg_stat_statements and auto_explain,
# whichever is loaded first, and with every expression compiled.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use PrefetchScan::Loading;
use PrefetchScan::Session;
use PrefetchScan::Test;
use Test::More;

my $node = start_node(
	'main',
	'jit = on', 'jit_above_cost = 0', 'jit_inline_above_cost = -1', 'jit_optimize_above_cost = -1',
	'auto_explain.log_min_duration = 0', 'auto_explain.log_analyze = on');
has_extension($node, $_) or plan skip_all => "$_ is not installed"
  for qw(timescaledb postgis pg_hint_plan);

# Each hook wraps those of the libraries before it.  The login trigger comes last.
my @others = qw(timescaledb pg_hint_plan pg_stat_statements auto_explain);
my %preloads = (last => [@others], first => [ 'prefetch_scan', reverse @others ]);

sub load_us
{
	my ($position) = @_;
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '@{[ join ',', @{ $preloads{$position} } ]}'");
	$node->restart;
	return;
}

load_us('last');
$node->safe_psql(
	'postgres', qq{
	SET jit = off;
	CREATE EXTENSION timescaledb;
	CREATE EXTENSION postgis;
	CREATE EXTENSION pg_stat_statements;
	$items_sql

	CREATE TABLE readings (at timestamptz NOT NULL, device int NOT NULL, value int, note text);
	SELECT create_hypertable('readings', 'at', chunk_time_interval => interval '1 day');
	INSERT INTO readings
		SELECT timestamptz '2026-01-01 UTC' + step * interval '15 min', device, step * device % 997, repeat('.', 60)
		FROM generate_series(0, 479) step, generate_series(1, 60) device ORDER BY step, device;
	CREATE UNIQUE INDEX ON readings (device, at DESC);
	CREATE TABLE devices AS SELECT g AS id FROM generate_series(1, 60) g;

	CREATE TABLE places AS
		SELECT id, ST_Point(id * 7919 % 1009 / 20.0, id * 104729::bigint % 1013 / 20.0, 4326) AS point,
			repeat('.', 60) AS note
		FROM generate_series(1, 20000) id;
	CREATE INDEX ON places USING gist (point);
	CREATE INDEX ON places USING gist (geography(point));
	CREATE TABLE zones AS SELECT id, ST_Buffer(point, 0.1 + id % 7 / 5.0) AS area FROM places WHERE id <= 2000;
	CREATE INDEX ON zones USING spgist (area);
	CREATE TABLE parks AS TABLE zones;
	CREATE INDEX ON parks USING gist (area);
	VACUUM ANALYZE;});

my $day = "timestamptz '2026-01-03 UTC'";
my $unknown_day = "$day + (now() - now())";
my $here = 'ST_Point(25, 25, 4326)';
my $box = 'ST_MakeEnvelope(10, 10, 25, 25, 4326)';
my $bitmaps = 'SET LOCAL enable_bitmapscan = on; SET LOCAL enable_indexscan = off;';

# Rows must come in stock's order too.  These also have to request blocks.
my @looking_ahead = (
	'SELECT * FROM readings WHERE device = 7',
	"SELECT * FROM readings WHERE device = 7 AND at >= $day AND at < '2026-01-03 12:00 UTC'",
	"SELECT id FROM places WHERE point && $box",
	"SELECT id FROM places WHERE ST_DWithin(geography(point), geography($here), 500000)",
	"SELECT id, point <-> $here FROM places ORDER BY 2 LIMIT 500",
	"SELECT id FROM parks ORDER BY area <-> $here LIMIT 300",
	"SELECT id FROM zones WHERE ST_Intersects(area, $box)",
	'SELECT z.id, p.id FROM zones z JOIN places p ON ST_Contains(z.area, p.point) WHERE z.id < 30');
my @other_statements = (
	'SELECT * FROM readings WHERE device = 7 ORDER BY at DESC LIMIT 300',
	"SELECT * FROM readings WHERE device IN (3, 9) AND at > $unknown_day",
	"SELECT * FROM readings WHERE device = 9 AND at > (SELECT $day) ORDER BY at",
	"SELECT * FROM readings WHERE device = 9 AND at > $unknown_day ORDER BY device, at DESC",
	"SELECT r.* FROM devices d,
		LATERAL (SELECT * FROM readings WHERE device = d.id AND at < $day ORDER BY at DESC LIMIT 1) r",
	'SELECT DISTINCT ON (device) * FROM readings ORDER BY device, at DESC',
	"SELECT time_bucket('6 h', at), sum(value) FROM readings WHERE device = 5 GROUP BY 1 ORDER BY 1",
	'SELECT first(value, at), last(value, at) FROM readings WHERE device = 5',
	"DECLARE c SCROLL CURSOR FOR SELECT * FROM readings WHERE device = 7 ORDER BY at;
	 FETCH 200 FROM c; FETCH BACKWARD 150 FROM c; FETCH ALL FROM c",
	"SELECT * FROM readings WHERE device = 8 AND at > $unknown_day FOR UPDATE",
	"UPDATE readings SET value = value + 1 WHERE device = 8 AND at > $unknown_day RETURNING *",
	'DELETE FROM readings r USING devices d WHERE r.device = d.id AND d.id < 3 RETURNING r.*',
	"INSERT INTO readings SELECT * FROM readings WHERE device = 4
	 ON CONFLICT (device, at) DO UPDATE SET value = 0 RETURNING *",
	"$bitmaps SELECT * FROM readings WHERE device = 7 AND at > $unknown_day",
	"$bitmaps SELECT id FROM places WHERE ST_Intersects(point, $box)",
	"SET LOCAL debug_parallel_query = on; SET LOCAL max_parallel_workers_per_gather = 2;
	 SELECT * FROM readings WHERE device = 7 AND at > $unknown_day ORDER BY at");

my $relations = q{ARRAY(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE nspname IN ('public', '_timescaledb_internal') AND relkind IN ('r', 'i') AND relpages > 1)};

# Returns the rows of a cold run, which is undone, and whether it requested blocks.
sub run
{
	my ($session, $mode, $statement) = @_;
	set_mode($session, $mode);
	$session->query("SELECT test.evict($relations, page_cache => true)");
	my $before = $session->query('SELECT test.blocks_requested()');
	my $rows = $session->query("BEGIN; SET LOCAL jit = on; $statement; ROLLBACK");
	return ($rows, $session->query('SELECT test.blocks_requested()') > $before);
}

sub compare_with_stock
{
	my ($session, $statement, $must_look_ahead) = @_;
	my $name = $statement =~ s/\s+/ /gr;

	# A write leaves dead versions, but undoing it restores the rows and their order.
	my ($stock) = run($session, 'stock', $statement);
	isnt($stock, '', "has rows: $name");
	for my $mode (qw(default forced))
	{
		my ($rows, $requested) = run($session, $mode, $statement);
		ok($rows eq $stock, "$mode, as on stock");
		ok($requested, 'looked ahead') if $must_look_ahead && $mode eq 'forced';
	}
	return;
}

sub check_hints
{
	my ($session) = @_;
	my $off = '/*+ Set(prefetch_scan.enabled off) */';

	is(scan_in($session, "$off $items_query"), 'stock', 'a hint switches it off');
	is(scan_in($session), 'prefetch', 'for that statement only');
	$session->query("PREPARE hinted AS $off $items_query");
	is(scan_in($session, 'EXECUTE hinted'), 'stock', 'a prepared statement too') for 1, 2;

	my $bitmap_query = 'SELECT * FROM readings WHERE device = 7';
	ok((run($session, 'forced', "$bitmaps $bitmap_query"))[1], 'a bitmap scan looks ahead');
	ok(!(run($session, 'forced', "$bitmaps $off $bitmap_query"))[1], 'but not with the hint');

	set_mode($session, 'stock');
	is(scan_in($session, "/*+ Set(prefetch_scan.enabled on) */ $items_query"),
		'prefetch', 'a hint switches it on');
	set_mode($session, 'default');
	like(scan_in($session, "/*+ SeqScan(items) */ $items_query"), qr/^Seq Scan/, 'other hints hold');
	is(scan_in($session, "/*+ IndexScan(items) */ $items_query"), 'prefetch', 'and keep our scan');
	return;
}

sub check_observers
{
	my ($session) = @_;
	my $log_start = -s $node->logfile;

	$session->query('SELECT pg_stat_statements_reset()');
	run($session, $_, $items_query) for qw(stock forced);
	is( $session->query(
			"SELECT calls, rows FROM pg_stat_statements WHERE query LIKE 'SELECT id FROM public.items%'"),
		'2|1000', 'pg_stat_statements counts both ways as one statement');
	like(slurp_file($node->logfile, $log_start), qr/Custom Scan \(PrefetchIndexScan\) on items.*actual/,
		'auto_explain shows our node');

  SKIP:
	{
		$session->query('SET jit = on');
		skip 'the server has no JIT', 1 if $session->query('SELECT pg_jit_available()') eq 'f';
		like($session->query("EXPLAIN ANALYZE $items_query AND id % 2 = 0"),
			qr/PrefetchIndexScan.*^JIT:/ms, "our node's filter is compiled");
	}
	return;
}

for my $position (qw(last first))
{
	subtest "loaded $position" => sub {
		load_us($position);
		my $session = PrefetchScan::Session->new($node);

		# The test's own bookkeeping is not worth compiling.
		$session->query('SET jit = off');
		compare_with_stock($session, $_, 1) for @looking_ahead;
		compare_with_stock($session, $_, 0) for @other_statements;
		check_hints($session);
		check_observers($session);
		$session->quit;
	};
}

log_is_clean($node);
done_testing();
