# Bitmap scans of tables that are really cold: what is requested and wasted,
# what an idle cursor pins, and what a corrupt page does.
use strict;
use warnings FATAL => 'all';

use List::Util qw(max min);
use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'enable_bitmapscan = on', 'enable_indexscan = off',
	'enable_indexonlyscan = off', 'enable_hashjoin = off', 'enable_mergejoin = off',
	'enable_memoize = off', 'shared_buffers = 64MB');
my $session = PrefetchScan::Session->new($node);
my $version = $session->query('SHOW server_version_num');
my $has_stream = $version >= 180000;

# From 19 on, how far the stream reads ahead depends on how often it has to wait.
my $reach_is_fixed = $version < 190000;
my $has_workers = $has_stream && $session->query('SHOW io_method') eq 'worker';

# One row to a page, so that each of the 20 groups is 200 scattered pages.
# Inner sides use GIN, whose keys a join does not look up by itself.
$session->query(q{
	CREATE TABLE t (id int, grp int, label text) WITH (fillfactor = 10);
	CREATE INDEX ON t (grp);
	CREATE INDEX ON t (label);
	INSERT INTO t SELECT id, abs(hashint4(id)) % 20, repeat(md5(id::text), 15) FROM generate_series(0, 3999) id;
	CREATE INDEX ON t USING gin ((ARRAY[grp]));
	ANALYZE t;
	CHECKPOINT});
my @relations = qw(t t_grp_idx t_label_idx);

sub cold_plan
{
	my ($mode, $query) = @_;

	set_mode($session, $mode);
	evict($session, @relations);
	return explain_analyze($session, $query);
}

sub heap_scan
{
	return (grep { $_->{'Node Type'} eq 'Bitmap Heap Scan' } plan_nodes(@_))[0];
}

# The table stays cached, so that all requests are for the index.
my $labels = $session->query('SELECT array_agg(label) FROM t WHERE id % 40 = 0');
for my $condition ("label < '8'", "label = ANY ('$labels')")
{
	set_mode($session, 'default');
	$session->query("SELECT test.warm('{t}')");
	evict($session, 't_label_idx');
	cmp_ok(
		blocks_requested_during($session, sub { $session->query("SELECT sum(id) FROM t WHERE $condition") }),
		'>', 20, 'leaves are requested for ' . substr($condition, 0, 11));
	is($session->query("SELECT test.pinned('{t_label_idx}')"), 0, 'and none stays pinned');
}

# Stock hardly looks ahead when nine pages in ten are cached.
$session->query("SELECT test.warm('{t, t_grp_idx}'), test.evict('{t}', true, 1, 10)");
my $whole_table = sub { $session->query('SELECT sum(id) FROM t WHERE grp >= 0') };
cmp_ok(blocks_requested_during($session, $whole_table), '>', 200, 'mostly cached: pages are requested');
is(blocks_requested_during($session, $whole_table), 0, 'cached: none is');

evict($session, 't');
cmp_ok(blocks_requested_during($session, sub { $session->query('SELECT id FROM t WHERE grp = 3 LIMIT 7') }),
	'<=', $has_stream ? 7 + 18 + 4 : 7 + 7 + 4, 'a scan that stops early requests few pages');

if ($has_stream)
{
	my %whole_scans = (
		'plain' => 'SELECT id FROM t WHERE grp = 1',
		'every row rejected' => 'SELECT id FROM t WHERE grp = 1 AND id + 0 < 0',
		'inner side' => 'SELECT sum(id) FROM generate_series(1, 2) g JOIN t ON ARRAY[grp] @> ARRAY[g]');

	# Without I/O workers, the stream needs help only until it has got going.
	for my $name (sort keys %whole_scans)
	{
		my $stock = heap_scan(cold_plan('stock', $whole_scans{$name}));
		my $ours = heap_scan(cold_plan('default', $whole_scans{$name}));

		cmp_ok($ours->{'Blocks Requested'}, '>', $has_workers ? 100 : 0, "$name: pages are requested");
		is($ours->{'Blocks Unused'}, 0, "$name: all are used");
		is($ours->{$_}, $stock->{$_}, "$name: stock's $_")
		  for 'Shared Read Blocks', 'Exact Heap Blocks', 'Actual Rows';
	}

	if ($has_workers)
	{
		# A busy machine can make one scan's reads look like a device's.
		my @requested = map {
			$session->query("SELECT test.evict('{t}'); SELECT test.warm('{t}'); SELECT test.evict('{t}')");
			counter(explain_analyze($session, 'SELECT id FROM t WHERE grp < 10'), 'Blocks Requested');
		} 1 .. 5;
		is(min(@requested), 0, "in the kernel's cache: none is");
	}

	my %short_scans = (
		(map { ("LIMIT $_" => "SELECT id FROM t WHERE grp < 3 LIMIT $_") } 1, 7, 150),
		'filtered LIMIT' => 'SELECT id FROM t WHERE grp < 3 AND id % 3 = 0 LIMIT 5',
		'EXISTS' => 'SELECT g FROM generate_series(0, 19) g WHERE EXISTS (SELECT FROM t WHERE ARRAY[grp] @> ARRAY[g] OFFSET 0)');
	for my $name (sort keys %short_scans)
	{
		my $stock = heap_scan(cold_plan('stock', $short_scans{$name}));

		# Under io_method = sync, the two pages past a first miss are not counted as read.
		my $stock_reach = max($stock->{'Shared Read Blocks'}, 3 * $stock->{'Actual Loops'});
		$stock_reach += 20 * $stock->{'Actual Loops'} unless $reach_is_fixed;

		for my $mode ('default', 'forced')
		{
			my $ours = heap_scan(cold_plan($mode, $short_scans{$name}));

			is($ours->{'Shared Read Blocks'}, $stock->{'Shared Read Blocks'}, "$name, $mode: stock's reads")
			  if $reach_is_fixed;
			cmp_ok($ours->{'Blocks Requested'} // 0, '<=',
				$stock_reach + $stock->{'Exact Heap Blocks'} + 4,
				"$name, $mode: requests beyond them");
		}
	}

	$session->query(q{SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0;
		SET min_parallel_table_scan_size = 0; SET cpu_tuple_cost = 1; SET parallel_leader_participation = off});
	my $parallel = heap_scan(cold_plan('default', 'SELECT sum(id) FROM t WHERE grp < 2'));
	ok($parallel->{'Parallel Aware'}, 'a parallel scan');
	cmp_ok($parallel->{'Blocks Requested'}, '>', $has_workers ? 200 : 0, 'its workers request pages');

	# The leader is alone, takes long over each page, and fails at the third.  The
	# pages that it has taken by then are those that workers would have lacked.
	$session->query('SET max_parallel_workers = 0; SET effective_io_concurrency = 64');
	my $slow_rows = 'SELECT sum(1 / (id < ' . $session->query('SELECT id FROM t WHERE grp = 1 ORDER BY id OFFSET 2 LIMIT 1')
	  . ')::int), count(pg_sleep(0.1)) FROM t WHERE grp = 1';
	my $bytes_read = q{SELECT substring(pg_read_file('/proc/self/io') FROM 'read_bytes: (\d+)')};

	like($session->query("EXPLAIN $slow_rows"), qr/Parallel Bitmap Heap Scan/, 'slow rows: a parallel scan');
	evict($session, 't');
	my $before = $session->query($bytes_read);
	like(($session->attempt($slow_rows))[1], qr/division by zero/, 'slow rows: it stops');
	cmp_ok(($session->query($bytes_read) - $before) / 8192, '<=', 24, 'slow rows: a process takes few pages early');
	$session->query('RESET max_parallel_workers; RESET effective_io_concurrency; SET max_parallel_workers_per_gather = 0');
}

# Only the table's first quarter is in the kernel's cache, and the scan fails at
# the end of that.  What the device has been asked for by then is all prefetched.
# Look-ahead starts at a miss that follows a hit, once the scan has taken a while.
sub bytes_prefetched
{
	my $path = $session->query("SELECT pg_relation_filepath('t')");
	my $bytes_read = q{SELECT substring(pg_read_file('/proc/self/io') FROM 'read_bytes: (\d+)')};

	set_mode($session, @_);
	evict($session, @relations);
	$session->query(qq{SELECT test.warm('{t}'); SELECT test.evict('{t}');
		COPY (SELECT WHERE false) TO PROGRAM 'dd of=$path bs=8k seek=1024 count=0 oflag=nocache conv=notrunc status=none';
		SELECT id FROM t WHERE ctid = ANY (ARRAY(SELECT format('(%s,1)', b)::tid FROM generate_series(0, 199, 2) b))});
	my $before = $session->query($bytes_read);
	$session->attempt('SELECT sum(1 / (id < 1000)::int), count(pg_sleep(0.001)) FROM t WHERE grp < 2');
	return $session->query($bytes_read) - $before;
}

if (!$has_stream)
{
	$session->query('SET effective_io_concurrency = 200');
	my $stock = bytes_prefetched('stock');
	cmp_ok($stock, '>', 150 * 8192, "stock prefetches past what the kernel has cached");
	cmp_ok(bytes_prefetched('default'), '>', 0.9 * $stock, 'and so do we');
	$session->query('RESET effective_io_concurrency');
}

# Reads that are under way hold pins of their own, so the table is cached here.
sub pins_of_idle_cursor
{
	set_mode($session, @_);
	$session->query("SELECT test.warm('{t, t_label_idx}')");
	$session->query("BEGIN; DECLARE c CURSOR FOR SELECT id FROM t WHERE label < '8'; MOVE 50 IN c");
	my $pins = $session->query("SELECT test.pinned('{t, t_label_idx}')");
	$session->query('COMMIT');
	return $pins;
}
is(pins_of_idle_cursor('forced'), pins_of_idle_cursor('stock'), "an idle cursor holds stock's pins");

# Damage the 60th page of a group.  Stock's stream reads 16 or so pages ahead.
my ($block, $path, $block_size) = split /\|/, $session->query(q{
	SELECT (ctid::text::point)[0], current_setting('data_directory') || '/' || pg_relation_filepath('t'),
		current_setting('block_size')
	FROM t WHERE grp = 1 ORDER BY ctid OFFSET 59 LIMIT 1});
evict($session, 't');
open my $file, '+<:raw', $path or die "open $path: $!";
sysseek $file, $block * $block_size, 0 or die "seek: $!";
syswrite $file, "\xff" x 24 or die "write: $!";
close $file;

sub outcome
{
	my ($mode, $limit) = @_;

	set_mode($session, $mode);
	evict($session, @relations);
	return join "\n",
	  map { s/^(LOCATION|CONTEXT):.*\n?//mgr } $session->attempt("SELECT id FROM t WHERE grp = 1 LIMIT $limit");
}

for my $limit (30, $reach_is_fixed ? (40, 50, 59) : (), 60, 100)
{
	my $stock = outcome('stock', $limit);

	unlike($stock, qr/invalid page/, 'stock can stop short of a corrupt page') if $limit == 30;
	like($stock, qr/invalid page/, 'stock fails at a corrupt page') if $limit == 60;
	is(outcome($_, $limit), $stock, "LIMIT $limit, $_: stock's rows and messages") for qw(default forced);
}

$session->quit;
log_is_clean($node);
done_testing();
