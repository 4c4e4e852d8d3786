# Look-ahead across native partitions and TimescaleDB's chunks, and below
# TimescaleDB's nodes: it runs, changes no row, and wastes little.
use strict;
use warnings FATAL => 'all';

use JSON::PP qw(decode_json);
use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'timezone = UTC', 'max_locks_per_transaction = 256');
my $has_timescale = has_extension($node, 'timescaledb');
if ($has_timescale)
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'timescaledb'");
	$node->restart;
}
my $session = PrefetchScan::Session->new($node);

# Each day has two rows of each device, on different pages.
my $days = 40;
my $start = "timestamptz '2026-01-01'";
my $unknown_start = "$start + (now() - now())";
my $columns = 'at timestamptz NOT NULL, device int, value int, note text';
my $rows = qq{
	SELECT $start + step * interval '12 h', device, (step * 7919 + device * 31) % 10007, repeat('.', 60)
	FROM generate_series(0, 2 * $days - 1) step, generate_series(1, 300) device ORDER BY step, device};

$session->query(qq{
	CREATE TABLE native ($columns) PARTITION BY RANGE (at);
	DO \$\$ BEGIN FOR day IN 0 .. $days - 1 LOOP
		EXECUTE format('CREATE TABLE native_%s PARTITION OF native FOR VALUES FROM (%L) TO (%L)',
			day, $start + day * interval '1 day', $start + (day + 1) * interval '1 day');
	END LOOP; END \$\$;
	INSERT INTO native $rows;
	CREATE INDEX ON native (device, at);
	CREATE INDEX ON native (value)});
$session->query(qq{
	CREATE EXTENSION timescaledb;
	CREATE TABLE hyper ($columns);
	SELECT create_hypertable('hyper', 'at', chunk_time_interval => interval '1 day', create_default_indexes => false);
	INSERT INTO hyper $rows;
	CREATE INDEX ON hyper (device, at);
	CREATE INDEX ON hyper (value)}) if $has_timescale;
$session->query('VACUUM ANALYZE');
$session->query('CHECKPOINT');
$session->query('SET enable_sort = off');

# Planning comes first, since it reads each index's metapage.
sub run_cold
{
	my ($mode, $query) = @_;
	my ($table) = $query =~ /(native|hyper)/;
	my $parts = "SELECT inhrelid FROM pg_inherits WHERE inhparent = '$table'::regclass";
	my $stored = "$parts UNION ALL SELECT indexrelid FROM pg_index WHERE indrelid IN ($parts)";

	set_mode($session, $mode);
	my $plan = decode_json($session->query("EXPLAIN (FORMAT JSON) $query"))->[0]{Plan};
	$session->query("SELECT test.evict(ARRAY($stored), page_cache => '$mode' = 'default')");
	my ($result, $messages);
	my $requested = blocks_requested_during($session, sub { ($result, $messages) = $session->attempt($query) });
	my ($pages, $tables) = split /\|/, $session->query(qq{
		SELECT count(*), count(DISTINCT coalesce(indrelid, relation))
		FROM ($stored) AS stored(relation) LEFT JOIN pg_index ON indexrelid = relation
		JOIN test.pg_buffercache ON relfilenode = pg_relation_filenode(relation)
		WHERE relforknumber = 0 AND (indexrelid IS NULL OR relblocknumber > 0)});
	is($messages, '', "$mode: no error");
	return { plan => $plan, pages => $pages, tables => $tables, rows => $result, requested => $requested };
}

sub has_node
{
	my ($plan, $kind) = @_;
	return scalar grep { ($_->{'Custom Plan Provider'} // $_->{'Node Type'}) eq $kind } plan_nodes($plan);
}

# "waste" gives the pages that may be loaded beyond stock's; the default is none.
# "share" is the part of stock's pages that has to be requested early.
sub check
{
	my ($name, $query, %expect) = @_;

	subtest $name => sub {
		my $stock = run_cold('stock', $query);
		my $waste = $expect{waste} ? $expect{waste}->($stock->{pages}) : 0;

		isnt($stock->{rows}, '', 'it has rows') unless $expect{is_empty};
		for my $mode (qw(forced default))
		{
			my $ours = run_cold($mode, $query);

			ok(has_node($ours->{plan}, $_), "$mode: the plan has $_") for @{ $expect{nodes} };
			ok($ours->{rows} eq $stock->{rows}, "$mode: stock's rows");
			cmp_ok($ours->{pages}, '<=', $stock->{pages} + $waste, "$mode: pages loaded");
			is($ours->{tables}, $expect{tables}, "$mode: partitions opened") if $expect{tables};
			next if !$expect{share} || ($expect{is_short} && $mode eq 'default');

			# Left to itself, a fast disk may not be found worth the trouble for long.
			cmp_ok($ours->{requested}, '>', $mode eq 'forced' ? $expect{share} * $stock->{pages} : 0,
				"$mode: blocks requested");
		}
	};
	return;
}

# Without its siblings, a scan cannot request more than its table pages: half of all.
my @nearly_all = (share => 0.8);
my @doubled = (waste => sub { $_[0] + 4 });

my @parallel = ('max_parallel_workers_per_gather = 2',
	map { "$_ = 0" } qw(parallel_setup_cost parallel_tuple_cost min_parallel_table_scan_size min_parallel_index_scan_size));

sub check_table
{
	my ($table, $ordered) = @_;
	my $device = "SELECT * FROM $table WHERE device = 7";

	check("$table: lookup", $device, @nearly_all);
	check("$table: lookup that finds nothing", "SELECT * FROM $table WHERE device = 0", @nearly_all, is_empty => 1);
	check("$table: list", "SELECT * FROM $table WHERE device IN (290, NULL, 7)", @nearly_all);
	check("$table: stable key", "$device AND at >= $unknown_start + interval '9 days'", @nearly_all, tables => $days - 9);
	check("$table: merge", "SELECT * FROM $table WHERE value > 5000 ORDER BY value LIMIT 1",
		@nearly_all, nodes => ['Merge Append']);
	check("$table: merge from the end of the index", "SELECT * FROM $table ORDER BY value DESC LIMIT 1",
		@nearly_all, nodes => ['Merge Append']);
	check("$table: only the first partition", "$device AND at >= $start ORDER BY at DESC LIMIT 2", tables => 1, nodes => [$ordered]);
	check("$table: only two partitions", "$device AND at >= $start ORDER BY at DESC LIMIT 4", tables => 2, nodes => [$ordered]);
	check("$table: half of the partitions", "$device AND at >= $unknown_start ORDER BY at DESC LIMIT $days",
		share => 0.6, tables => $days / 2, nodes => [$ordered]);
	check("$table: stopped without warning",
		"SELECT * FROM (SELECT *, row_number() OVER () AS n FROM ($device ORDER BY at) q) w WHERE n <= $_", @doubled)
	  for 3, 19;
	check("$table: pruned by a subquery", "$device AND at < (SELECT $start + interval '12 days')", share => 0.6,
		$table eq 'hyper' ? @doubled : (tables => 12));

	$session->query('SET enable_bitmapscan = on; SET enable_indexscan = off');
	check("$table: bitmaps", "$device AND at >= $unknown_start", @nearly_all, nodes => ['Bitmap Heap Scan']);
	$session->query('RESET enable_bitmapscan; RESET enable_indexscan');

	# Which process scans a partition is left to chance, and so is the order of the rows.
	$session->query(join ';', map { "SET $_" } @parallel);
	check("$table: parallel", "SELECT count(*), sum(value) FROM $table WHERE device < 30 AND at >= $unknown_start",
		@doubled, nodes => ['Gather']);
	$session->query(join ';', map { 'RESET ' . s/ =.*//r } @parallel);
	return;
}

check_table('native', 'Append');

# The cold stretch begins among children of which only some are watched.
set_mode($session, 'default');
evict($session, map { "native_$_" } 0 .. $days - 1);
$session->query("SELECT * FROM native WHERE device = 7 AND at < $start + interval '18 days'");
cmp_ok(blocks_requested_during($session, sub { $session->query('SELECT count(note) FROM native WHERE device = 7') }),
	'>', 0, 'cold partitions after cached ones are found');

# The fifth branch is within reach of a batch but never runs, so its key must not be evaluated.
my @branches = map { "SELECT * FROM native_$_ WHERE device = " . (0, 0, 0, 7, '1 / zero', 7)[$_] } 0 .. 5;
check('a key that would fail',
	"SELECT r.* FROM (SELECT 0 AS zero OFFSET 0) z, LATERAL (@{[ join ' UNION ALL ', @branches ]} LIMIT 2) r", @doubled);

$session->query(q{
	CREATE TABLE documents (part int, id int, body text STORAGE EXTERNAL) PARTITION BY LIST (part);
	SELECT format('CREATE TABLE documents_%s PARTITION OF documents FOR VALUES IN (%1$s)', part)
	FROM generate_series(0, 11) part \gexec
	INSERT INTO documents
		SELECT part, id, repeat(md5(id::text), 100) FROM generate_series(0, 11) part, generate_series(1, 20) id;
	CREATE INDEX ON documents (id)});
$session->query('VACUUM ANALYZE documents');

# The query stops in the sixth partition, and a batch has gone further.
sub predicate_locks
{
	set_mode($session, shift);
	return $session->query(q{
		BEGIN ISOLATION LEVEL SERIALIZABLE;
		SELECT part FROM documents WHERE id = 7 AND md5(body) <> '' AND part + 0 IN (5, 10) LIMIT 1;
		SELECT locktype, relation, page, tuple FROM pg_locks
		WHERE pid = pg_backend_pid() AND mode = 'SIReadLock' ORDER BY 1, 2, 3, 4;
		ROLLBACK});
}
is(predicate_locks('forced'), predicate_locks('stock'), "probes take no predicate locks");

SKIP:
{
	skip 'TimescaleDB is not installed', 1 unless $has_timescale;

	check_table('hyper', 'ChunkAppend');
	check('scans below ChunkAppend',
		"SELECT * FROM hyper WHERE value < 3000 AND at >= $unknown_start + interval '@{[ $days - 1 ]} days'",
		share => 0.4, is_short => 1, nodes => [qw(ChunkAppend PrefetchIndexScan)]);
	check('scans below ConstraintAwareAppend',
		"SELECT * FROM hyper WHERE value > 5000 AND at >= $unknown_start ORDER BY value LIMIT 1",
		@nearly_all, @doubled, nodes => [qw(ConstraintAwareAppend PrefetchIndexScan)]);

	# Each device needs one chunk of the older half; the newer ones are excluded as it runs.
	check("join keys below ChunkAppend: $_",
		qq{SELECT r.* FROM generate_series(1, 60) d, LATERAL (
			SELECT $_ FROM hyper WHERE device = 5 * d AND at <= $start + d % 20 * interval '1 day'
			ORDER BY at DESC LIMIT 1) r},
		@nearly_all, waste => sub { $_[0] / 4 }, tables => 20, nodes => [qw(ChunkAppend PrefetchJoinKeys)])
	  for '*', 'at';

	$session->query(join ';', map { "SET $_" } @parallel,
		'parallel_leader_participation = off', 'enable_bitmapscan = on', 'enable_indexscan = off');
	check('bitmaps in workers below ChunkAppend',
		"SELECT count(*), sum(value) FROM hyper WHERE device < 200 AND at >= $unknown_start",
		@doubled, share => 0.4, is_short => 1, nodes => [ 'Gather', 'ChunkAppend', 'Bitmap Heap Scan' ]);
}

$session->quit;
log_is_clean($node);
done_testing();
