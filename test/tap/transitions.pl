# Unforced, a scan moves between direct, the cached pipeline and look-ahead by
# what it meets, and a join buffers rows only while its inner side is cold.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'shared_buffers = 64MB', 'enable_hashjoin = off',
	'enable_mergejoin = off', 'enable_memoize = off');
my $session = PrefetchScan::Session->new($node);

# Three stretches of 1000 keys, with 60,000 tightly packed keys after each of the
# first two.  A stretch is scattered over 1000 pages: on a fast device, a narrow
# one would be left to the kernel.
$session->query(q{
	CREATE TABLE t (k int, pad text STORAGE PLAIN);
	INSERT INTO t
		SELECT stretch * 61000 + CASE WHEN i < 1000 THEN i * 317 % 1000 ELSE i END,
			CASE WHEN i < 1000 THEN repeat('.', 8100) END
		FROM generate_series(0, 2) stretch,
			generate_series(0, CASE WHEN stretch < 2 THEN 60999 ELSE 999 END) i;
	CREATE UNIQUE INDEX t_k ON t (k);
	VACUUM (FREEZE, ANALYZE) t;
	CHECKPOINT});

# Leave all cached but the given stretches' pages, and return how many those are.
sub make_cold
{
	my $stretches = join ',', @_;

	set_mode($session, 'stock');
	evict($session, 't');
	$session->query("SELECT test.warm('{t_k}'), test.pg_prewarm('t', fork => 'vm')");
	$session->query("SELECT test.warm('{t}')");
	my $pages = $session->query(qq{
		SELECT count(test.pg_buffercache_evict(bufferid)) FROM test.pg_buffercache
		WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0 AND relblocknumber = ANY (ARRAY(
			SELECT (ctid::text::point)[0]::bigint FROM unnest('{$stretches}'::int[]) stretch, t
			WHERE k BETWEEN stretch * 61000 AND stretch * 61000 + 999))});

	# No block qualifies for eviction, so only the kernel forgets.
	$session->query("SELECT test.evict('{t}', page_cache => true, run => 0)");
	set_mode($session, 'default');
	return $pages;
}

sub digest
{
	my ($mode, $query) = @_;
	set_mode($session, $mode);
	return $session->query("SELECT md5(string_agg(q::text, ',')) FROM ($query) q");
}

# Returns the plan, and the number of cold pages.
sub run_with_cold
{
	my ($name, $query, @stretches) = @_;
	my $expected = digest('stock', $query);

	make_cold(@stretches);
	is(digest('default', $query), $expected, "$name: stock's rows");
	my $pages = make_cold(@stretches);
	return (explain_analyze($session, $query), $pages);
}

# A direct scan reads the visibility map for every row, a queued one per block.
my ($plan, $cold) = run_with_cold('short', 'SELECT k FROM t WHERE k BETWEEN 2000 AND 2009');
is(counter($plan, 'Visibility Map Checks'), 10, 'a short scan stays direct');

($plan) = run_with_cold('long', 'SELECT k FROM t WHERE k BETWEEN 2000 AND 41999');
cmp_ok(counter($plan, 'Visibility Map Checks'), '<', 4000, 'a long scan gets a queue');
ok(!looked_ahead($plan), '... but does not look ahead while cached');

($plan) = run_with_cold('cached', 'SELECT * FROM t WHERE k < 5000 ORDER BY k');
ok(custom_nodes($plan) && !looked_ahead($plan), 'nor does a plain one');

for my $case (
	[ 'cold from the start', 'SELECT * FROM t WHERE k < 1000 ORDER BY k', 0 ],
	[ 'every row rejected', "SELECT * FROM t WHERE k < 1000 AND pad = ''", 0 ],
	[ 'cached, then cold', 'SELECT * FROM t WHERE k BETWEEN 55000 AND 61999 ORDER BY k', 1 ],
	[ 'cold, cached, cold', 'SELECT * FROM t WHERE k > 60999 ORDER BY k DESC', 1, 2 ])
{
	($plan, $cold) = run_with_cold(@$case);
	my $requested = counter($plan, 'Blocks Requested');
	ok(looked_ahead($plan) && $requested > 0.6 * $cold && $requested <= $cold,
		"$case->[0]: $requested of $cold cold blocks are requested, and no cached one");
}

# Far into a cached stretch, the scan is no longer ahead in the index.
my $query = 'SELECT * FROM t WHERE k % 60000 = 59999 ORDER BY k LIMIT 1';
sub leaves_read
{
	my ($mode) = @_;
	my $count = "SELECT pg_stat_get_xact_blocks_fetched('t_k'::regclass)";

	make_cold(0);
	set_mode($session, $mode);
	my $before = $session->query("BEGIN; $count");
	$plan = explain_analyze($session, $query);
	return $session->query("$count; COMMIT") - $before;
}
leaves_read('stock');    # the first plan reads the index too
my $needed = leaves_read('stock');
cmp_ok(leaves_read('default'), '<=', $needed + 2, 'look-ahead ends in a cached stretch');
ok(looked_ahead($plan), '... after it ran in the cold one');

my $join = 'SELECT n, pad FROM generate_series(0, 59999) n LEFT JOIN t ON k = n';
($plan) = run_with_cold('cached join', $join);
ok(custom_nodes($plan, 'PrefetchJoinKeys') && counter($plan, 'Rows Buffered') == 0,
	'a cached join buffers nothing');

($plan, $cold) = run_with_cold('cold join', $join, 0);
cmp_ok(counter($plan, 'Blocks Requested'), '>', 0.6 * $cold, 'a cold join requests its pages');
cmp_ok(counter($plan, 'Rows Buffered'), '<', 50000, '... and stops buffering where they are cached');

# The keys lead to every other page, which is no streak.
$session->query(q{
	CREATE TABLE sorted (k int PRIMARY KEY, pad text) WITH (fillfactor = 10);
	INSERT INTO sorted SELECT g, repeat('.', 700) FROM generate_series(1, 2000) g;
	VACUUM (FREEZE, ANALYZE) sorted});
set_mode($session, 'forced');
for my $case ([ 2, 1, 'dense keys are swept' ], [ 9, 0, 'sparse ones are not' ])
{
	my ($stride, $swept, $name) = @$case;
	$plan = explain_analyze($session,
		"SELECT count(pad) FROM generate_series(1, 2000, $stride) n LEFT JOIN sorted ON k = n");
	my $share = counter($plan, 'Sequential Blocks') / counter($plan, 'Blocks Requested');
	ok($swept ? $share > 0.9 : $share == 0, "$name: $share of the blocks are sequential");
}

# A cursor promises no rows, but cannot take more than its LIMIT.
my $fetched = "SELECT pg_stat_get_xact_tuples_fetched('t_k'::regclass)";
my $outer_rows;
ok( lookahead_scans_during(
		$session,
		sub {
			$session->query(q{BEGIN; DECLARE c NO SCROLL CURSOR FOR
				SELECT t.pad, s.pad FROM t LEFT JOIN sorted s USING (k) ORDER BY t.k LIMIT 2});
			my $before = $session->query($fetched);
			$outer_rows = $session->query("MOVE 10 c; $fetched; COMMIT") - $before;
		}),
	'a cursor looks ahead');
is($outer_rows, 2, '... but not past its LIMIT');

$session->quit;
log_is_clean($node);
done_testing();
