# An index-only scan may trust the visibility map for a TID only if it read the
# map after the TID's leaf, and while that leaf was pinned.  A cursor keeps its
# queue between FETCHes, so the other session can act at a known point.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main');
my ($reader, $writer) = map { PrefetchScan::Session->new($node) } 1 .. 2;
$writer->query('CREATE EXTENSION pg_visibility; CREATE EXTENSION pageinspect');
set_mode($writer, 'stock');

# Even keys, scattered so that every leaf points to every heap page.
sub create_table
{
	my ($persistence) = @_;
	$writer->query(qq{
		DROP TABLE IF EXISTS t;
		CREATE $persistence TABLE t WITH (fillfactor = 70) AS
			SELECT i * 163 % 4000 * 2 AS k FROM generate_series(0, 3999) i;
		CREATE INDEX t_k ON t (k);
		VACUUM (FREEZE, ANALYZE) t});
	return;
}

sub block_of
{
	my ($key) = @_;
	return $writer->query("SELECT (ctid::text::point)[0] FROM t WHERE k = $key");
}

sub is_all_visible
{
	my ($block) = @_;
	return $writer->query("SELECT all_visible FROM pg_visibility_map('t', $block)");
}

# Fetch some rows, let the code run, and return what the last command fetches.
sub fetch_around
{
	my ($cursor, $first_command, $meanwhile, $last_command) = @_;

	$reader->query("BEGIN; DECLARE c $cursor; $first_command");
	$meanwhile->();
	return $reader->query("$last_command; COMMIT");
}

sub check_cursor
{
	my ($name, $mode, $expected, @script) = @_;
	my $rows;

	set_mode($reader, $mode);
	my $scans = lookahead_scans_during($reader, sub { $rows = fetch_around(@script) });
	ok($rows eq $expected, $name);
	is($scans, 1, "... and it looked ahead") if $mode eq 'forced';
	return;
}

sub is_index_only
{
	my ($query) = @_;
	set_mode($reader, 'forced');
	return scalar custom_nodes(explain_analyze($reader, $query), 'PrefetchIndexOnlyScan');
}

for my $persistence ('', 'UNLOGGED')
{
	for my $order ('ASC', 'DESC')
	{
		my $case = lc(($persistence || 'logged') . ", $order");

		# The range ends within one leaf, so the first FETCH queues all of it and
		# leaves no pin in the way of VACUUM.
		create_table($persistence);
		my $query = "SELECT k FROM t WHERE k <= 600 ORDER BY k $order";
		my $block = block_of(302);
		ok(is_index_only($query), "$case: the plan is index-only");

		# Any scan after the DELETE would mark the entry, and ours would skip it.
		my $expected = $writer->query("SELECT k FROM ($query OFFSET 1) rest WHERE k <> 302");
		$writer->query('DELETE FROM t WHERE k = 302');
		check_cursor(
			"a deleted row stays away after VACUUM: $case", 'forced',
			$expected,
			"NO SCROLL CURSOR FOR $query",
			'FETCH 1 c',
			sub {
				is(is_all_visible($block), 'f', 'the map is clear while the TID is queued');
				$writer->query('VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t');
				is(is_all_visible($block), 't', 'VACUUM sets the map');
			},
			'FETCH ALL c');
	}
}

# The new row goes to a page that the scan has already found all-visible.
sub insert_uncommitted
{
	my ($key) = @_;
	$writer->query("BEGIN; UPDATE t SET k = $key WHERE k = 4000");
	return;
}

sub undo_insert
{
	$writer->query('ROLLBACK; VACUUM (FREEZE, INDEX_CLEANUP ON, TRUNCATE OFF) t');
	return;
}

# An unforced scrollable scan has no queue while it is cached.
create_table('');
for my $case ([ 'forced', 'NO SCROLL' ], [ 'forced', 'SCROLL' ], [ 'default', 'NO SCROLL' ])
{
	my ($mode, $scroll) = @$case;

	for my $order ('ASC', 'DESC')
	{
		my $query = "SELECT k FROM t ORDER BY k $order";

		check_cursor(
			"an uncommitted row on a later leaf stays away: $mode, $scroll, $order",
			$mode,
			$writer->query("$query OFFSET 300"),
			"$scroll CURSOR FOR $query",
			'MOVE 300 c',
			sub { insert_uncommitted($order eq 'ASC' ? 7001 : 1001) },
			'FETCH ALL c');
		undo_insert();
	}
}

# A long rescan sets the queue up.  After a short one, the last starts direct, and
# the queue takes over in the middle of a leaf that it has not read itself.
create_table('');
check_cursor(
	'an uncommitted row stays away when the queue takes over on another leaf',
	'default',
	$writer->query('SELECT k FROM t WHERE k <= 200 ORDER BY k'),
	q{NO SCROLL CURSOR FOR
		SELECT k FROM (VALUES (5000, 5000), (1000, 1998), (3000, 3014), (0, 200)) ranges (low, high),
			LATERAL (SELECT k FROM t WHERE k BETWEEN low AND high OFFSET 0) scan},
	'MOVE 509 c',
	sub {
		# Whichever pages the short scan has asked about, a new row is on one of them.
		$writer->query('BEGIN; UPDATE t SET k = 151 WHERE k BETWEEN 4000 AND 4050');
	},
	'FETCH ALL c');
undo_insert();

$_->quit for $reader, $writer;
log_is_clean($node);
done_testing();
