# Under SERIALIZABLE, look-ahead takes stock's predicate locks, no more and no
# fewer, and notices the same conflicts.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

# Without promotion to coarser locks, every difference shows.
my $node = start_node(
	'main',
	'max_pred_locks_per_transaction = 1000',
	'max_pred_locks_per_relation = 10000',
	'max_pred_locks_per_page = 1000',
	'enable_hashjoin = off',
	'enable_mergejoin = off');
my ($reader, $writer) = map { PrefetchScan::Session->new($node) } 1 .. 2;

set_mode($writer, 'stock');
$writer->query(q{
	CREATE TABLE t AS
		SELECT k, k % 5 AS h, point(k % 64, k / 64) AS p, point(k / 64, k % 64) AS q, 'v' AS v
		FROM generate_series(0, 3999) k;
	CREATE INDEX ON t (k);
	CREATE INDEX ON t USING hash (h);
	CREATE INDEX ON t USING gist (p);
	CREATE INDEX ON t USING spgist (q);
	CREATE TABLE flag AS SELECT false AS raised;
	VACUUM (FREEZE, ANALYZE);
	DELETE FROM t WHERE k = 250});

sub locks_after_fetch
{
	my ($mode, $query, $count) = @_;
	my $result;

	set_mode($reader, $mode);
	my $scans = lookahead_scans_during(
		$reader,
		sub {
			$result = $reader->query(qq{
				BEGIN ISOLATION LEVEL SERIALIZABLE;
				DECLARE c NO SCROLL CURSOR FOR $query;
				FETCH $count c;
				SELECT 'lock', relation::regclass, page, tuple FROM pg_locks
				WHERE mode = 'SIReadLock' AND pid = pg_backend_pid()
				ORDER BY 2, 3, 4;
				CLOSE c;
				ROLLBACK});
		});
	return ($result, $scans);
}

# A name, a query, and whether it may look ahead.
for my $case (
	[ 'plain', 'SELECT v FROM t ORDER BY k', 1 ],
	[ 'backward', 'SELECT v FROM t ORDER BY k DESC', 1 ],
	[ 'index-only', 'SELECT k FROM t ORDER BY k', 1 ],
	[ 'a list', "SELECT v FROM t WHERE k = ANY ('{1, 2, 3, 900, 1800, 2700}')", 1 ],
	[ 'hash', 'SELECT v FROM t WHERE h = 1', 1 ],
	[ 'GiST', "SELECT v FROM t WHERE p <@ box '(0,0),(40,40)'", 1 ],
	[ 'GiST by distance', "SELECT v FROM t ORDER BY p <-> point '(9,9)'", 0 ],
	[ 'SP-GiST', "SELECT v FROM t WHERE q <@ box '(0,0),(40,40)'", 1 ],
	[ 'a join', 'SELECT a.v FROM t a LEFT JOIN t b ON b.k = a.k WHERE a.k IN (0, 1, 200, 1000, 2000) ORDER BY a.k', 1 ])
{
	my ($name, $query, $looks_ahead) = @$case;

	for my $count (2, 400)
	{
		my ($expected) = locks_after_fetch('stock', $query, $count);
		my ($forced, $scans) = locks_after_fetch('forced', $query, $count);
		my ($unforced) = locks_after_fetch('default', $query, $count);

		like($expected, qr/^lock/m, "stock takes predicate locks: $name, $count rows");
		ok($forced eq $expected && $unforced eq $expected,
			"rows and predicate locks are stock's: $name, $count rows");
		is($scans ? 1 : 0, $looks_ahead, "look-ahead runs where it may: $name");
	}
}

# Write skew.  The writer deletes a row that the reader has queued as
# all-visible but holds no lock on yet, so only the heap can tell the reader.
sub write_skew
{
	my ($mode) = @_;
	my $messages;

	$writer->query('TRUNCATE t; INSERT INTO t (k) SELECT generate_series(0, 3999); VACUUM (FREEZE) t');
	$writer->query('DELETE FROM t WHERE k = 5');    # leaves another page to request
	set_mode($reader, $mode);
	my $scans = lookahead_scans_during(
		$reader,
		sub {
			$reader->query(q{
				BEGIN ISOLATION LEVEL SERIALIZABLE;
				DECLARE c NO SCROLL CURSOR FOR SELECT k FROM t WHERE k < 350 ORDER BY k;
				MOVE 100 c});
			$writer->query(q{
				BEGIN ISOLATION LEVEL SERIALIZABLE;
				SELECT * FROM flag;
				DELETE FROM t WHERE k = 300;
				COMMIT});
			$reader->query('MOVE ALL c; CLOSE c');
			(undef, $messages) = $reader->attempt('UPDATE flag SET raised = true; ROLLBACK');
		});
	like($messages, qr/could not serialize access due to read\/write/,
		"a write after the map was read is a conflict: $mode");
	return $scans;
}

write_skew('stock');
is(write_skew('forced'), 1, 'the reader looked ahead');

$_->quit for $reader, $writer;
log_is_clean($node);
done_testing();
