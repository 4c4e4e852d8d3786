# A scan that has run ahead marks dead entries on leaves that it has left.  It
# must never mark a live one, whatever happened to the leaf in between.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main');
my ($reader, $writer) = map { PrefetchScan::Session->new($node) } 1 .. 2;
$writer->query('CREATE EXTENSION pageinspect');
set_mode($writer, 'stock');

my %kinds = (
	'logged plain' => [ '', 'k, v', 'PrefetchIndexScan' ],
	'logged index-only' => [ '', 'k', 'PrefetchIndexOnlyScan' ],
	'unlogged plain' => [ 'UNLOGGED', 'k, v', 'PrefetchIndexScan' ],
	'unlogged index-only' => [ 'UNLOGGED', 'k', 'PrefetchIndexOnlyScan' ]);

# Keys in heap order, 61 to a page.  The pages are full, so the first free space
# that new rows find is that of removed ones.
sub create_table
{
	my ($persistence, $dead) = @_;
	$writer->query(qq{
		DROP TABLE IF EXISTS t;
		CREATE $persistence TABLE t AS
			SELECT k, repeat('v', 96) AS v FROM generate_series(1, 61 * 30) k;
		CREATE INDEX t_k ON t (k) WITH (deduplicate_items = off);
		ANALYZE t;
		DELETE FROM t WHERE ($dead) IS TRUE});
	return;
}

sub marks_on_first_leaf
{
	return $writer->query("SELECT dead_items FROM bt_page_stats('t_k', 1)");
}

sub index_has_every_row
{
	my ($name) = @_;
	my $difference = $writer->query(q{
		SET enable_seqscan = on;
		SELECT (SELECT count(*) FROM t WHERE k + 0 > 0) - count(*)
		FROM (SELECT k FROM t WHERE k > 0 ORDER BY k OFFSET 0) through_index;
		RESET enable_seqscan});
	my (undef, $damage) = $writer->attempt('SELECT test.check_btrees()');

	is("$difference$damage", '0', "no live entry is marked: $name");
	return;
}

my ($first_dead, $last_dead) = (70, 109);
my $dead_count = $last_dead - $first_dead + 1;

# Each of these is done to the first leaf while the cursor has its entries.
my %changes = (
	split => sub {
		$writer->query("INSERT INTO t SELECT 290, repeat('v', 96) FROM generate_series(1, 122)");
		cmp_ok($writer->query("SELECT btpo_next FROM bt_page_stats('t_k', 1)"),
			'>', 2, 'the leaf has split');
	},
	vacuumed => sub { $writer->query('VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t') },
	reused => sub {
		is( $writer->query(qq{
				WITH new AS (
					INSERT INTO t SELECT k, repeat('v', 96) FROM generate_series($first_dead, $last_dead) k
					RETURNING ctid, k)
				SELECT count(*) FROM new WHERE ctid = format('(1,%s)', k - 61)::tid}),
			$dead_count,
			'new rows have the keys and TIDs of the dead ones');
	});

# The range ends within the first leaf, so the first FETCH takes the scan to its
# end, and the leaf is released only after the last.  Pausing at row 1 or 200
# puts the changes before or after the consumer has found the rows dead.
sub scan_around
{
	my ($kind, $pause, @changes) = @_;
	my ($persistence, $columns, $provider) = @{ $kinds{$kind} };
	my $query = "SELECT $columns FROM t WHERE k <= 300 ORDER BY k";
	my $name = "$kind, paused at row $pause, " . (join(' and ', @changes) || 'unchanged');
	my $rows;

	create_table($persistence, "k BETWEEN $first_dead AND $last_dead");
	my $expected = $writer->query(
		"SELECT $columns FROM (SELECT * FROM t WHERE ctid < '(9,0)' OFFSET 0) by_address"
		  . " WHERE k <= 300 ORDER BY k OFFSET $pause");
	is(marks_on_first_leaf(), 0, 'nothing is marked at the start');

	set_mode($reader, 'forced');
	like($reader->query("EXPLAIN $query"), qr/\($provider\)/, "the plan has a $provider");
	my $scans = lookahead_scans_during(
		$reader,
		sub {
			$reader->query("BEGIN; DECLARE c NO SCROLL CURSOR FOR $query; MOVE $pause c");
			$changes{$_}->() for @changes;
			$rows = $reader->query('FETCH ALL c; COMMIT');
		});
	ok($scans == 1 && $rows eq $expected, "look-ahead returns stock's rows: $name");
	my $marks = marks_on_first_leaf();
	index_has_every_row($name);
	return $marks;
}

for my $kind (sort keys %kinds)
{
	is(scan_around($kind, 200), $dead_count, "an unchanged leaf gets its marks: $kind");

	# An unlogged leaf loses its pin, and with it later marks, when a FETCH ends.
	is(scan_around($kind, 1, 'split'), 0, "a split leaf gets no marks: $kind");
	scan_around($kind, 1, 'vacuumed');
	scan_around($kind, 200, 'vacuumed', 'reused');
	scan_around($kind, 200, 'split', 'vacuumed', 'reused');
}

# The index would apply kill_prior_tuple where the scan is, not where the
# consumer is.  With dead rows at both ends, the flag is also set at the moment
# when an unforced scan starts its queue, after 256 entries.
for my $kind (sort keys %kinds)
{
	my ($persistence, $columns, $provider) = @{ $kinds{$kind} };

	for my $mode ('forced', 'default')
	{
		for my $order ('ASC', 'DESC')
		{
			create_table($persistence, 'k % 7 = 3 OR k NOT BETWEEN 301 AND 1530');
			set_mode($reader, $mode);
			my $plan = explain_analyze($reader, "SELECT $columns FROM t ORDER BY k $order");

			ok(looked_ahead($plan, $provider), "$provider looked ahead") if $mode eq 'forced';
			cmp_ok(marks_on_first_leaf(), '>=', 300, 'dead entries are marked');
			index_has_every_row("$kind, $mode, $order, scan ahead of the consumer");
		}
	}
}

$_->quit for $reader, $writer;
log_is_clean($node);
done_testing();
