# Reading out-of-line values ahead must not disturb REINDEX CONCURRENTLY.
#
# The server does not refresh the flags of a TOAST index while it is open.  A
# session that kept the new index open would never learn that it has become
# ready, and then valid: its inserts would skip it, and its reads find no index.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main');
my ($blocker, $admin) = map { PrefetchScan::Session->new($node) } 1, 2;

my $old_snapshot = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM other';
my $check_toast_index = q{
	SELECT count(test.bt_index_check(indexrelid, heapallindexed => true))
	FROM pg_index JOIN pg_class c ON reltoastrelid = indrelid WHERE c.oid = 'docs'::regclass};

$admin->query('CREATE TABLE other ()');

sub new_reader
{
	my ($mode) = @_;
	my $reader = PrefetchScan::Session->new($node);

	$admin->query(q{
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS docs;
		CREATE TABLE docs (id int PRIMARY KEY, body text STORAGE EXTERNAL);
		INSERT INTO docs SELECT i, repeat(md5(i::text), 100) FROM generate_series(1, 500) i ORDER BY hashint4(i);
		ANALYZE docs});
	set_mode($reader, $mode);
	return $reader;
}

# Waits until REINDEX is held up by this session, in this phase.
sub await_reindex
{
	my ($phase, $session) = @_;

	$node->poll_query_until('postgres', qq{
		SELECT phase = '$phase' AND @{[ $session->pid ]} = ANY (pg_blocking_pids(pid))
		FROM pg_stat_progress_create_index})
	  or die "REINDEX did not get to \"$phase\"";
	return;
}

# Leaves a cursor in the middle of its rows, and returns the session's locks on TOAST relations.
sub start_reading
{
	my ($reader) = @_;

	$reader->query('BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT md5(body) FROM docs ORDER BY id; FETCH 200 FROM c');
	return $node->safe_psql('postgres', qq{
		SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation
		WHERE pid = @{[ $reader->pid ]} AND relnamespace = 'pg_toast'::regnamespace});
}

# Locking another table makes the session take in what REINDEX has announced.
sub stop_reading
{
	my ($reader, $mode) = @_;
	my $requested = blocks_requested_during($reader, sub { $reader->query('SELECT FROM other; CLOSE c') });

	# The table and its own index have about ten pages.
	cmp_ok($requested, '>', 50, "$mode: TOAST pages were requested") if $mode ne 'stock';
	return;
}

for my $mode (qw(stock forced))
{
	my $reader = new_reader($mode);

	$blocker->query('BEGIN; LOCK docs IN ROW EXCLUSIVE MODE');
	$admin->start('REINDEX TABLE CONCURRENTLY docs');
	await_reindex('waiting for writers before build', $blocker);
	is(start_reading($reader), 0, "$mode: a cursor holds no lock on the TOAST table or its indexes");

	# The new index becomes ready, and the same session then inserts a value.
	$blocker->query('COMMIT');
	await_reindex('waiting for old snapshots', $reader);
	stop_reading($reader, $mode);
	$blocker->query($old_snapshot);
	$reader->query('COMMIT');
	await_reindex('waiting for old snapshots', $blocker);
	$reader->query("INSERT INTO docs VALUES (0, repeat(md5('0'), 100))");
	$blocker->query('COMMIT');
	$admin->query('SELECT');

	is_deeply([ $admin->attempt("SELECT body = repeat(md5('0'), 100) FROM docs WHERE id = 0") ],
		[ 't', '' ], "$mode: a value that was inserted during REINDEX can be read");
	is_deeply([ $admin->attempt($check_toast_index) ], [ 1, '' ], "$mode: the TOAST index has every chunk");
	$reader->quit;

	# The new index is swapped in under the cursor.  With a second index to
	# validate, REINDEX would wait for the cursor before that.
	$reader = new_reader($mode);
	$admin->query('ALTER TABLE docs DROP CONSTRAINT docs_pkey');
	$blocker->query($old_snapshot);
	$admin->start('REINDEX TABLE CONCURRENTLY docs');
	await_reindex('waiting for old snapshots', $blocker);
	start_reading($reader);
	$blocker->query('COMMIT');
	await_reindex('waiting for readers before marking dead', $reader);
	stop_reading($reader, $mode);
	$reader->query('COMMIT');
	$admin->query('SELECT');

	is_deeply([ $reader->attempt("SELECT body = repeat(md5('1'), 100) FROM docs WHERE id = 1") ],
		[ 't', '' ], "$mode: the reader finds the new index afterwards");
	$reader->quit;
}

# The reader already has its locks on the first TOAST table.  So it hears of the swap
# only as a burst locks the second, while the old index is open.
$admin->query(q{
	CREATE TABLE notes (body text STORAGE EXTERNAL);
	INSERT INTO notes VALUES (repeat('x', 3200));
	ANALYZE notes});
for my $mode (qw(stock forced))
{
	my $reader = new_reader($mode);
	my $toast = $admin->query("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'docs'");
	my $old_scans = $admin->query("SELECT format('SELECT pg_stat_get_xact_numscans(%s)', '${toast}_index'::regclass::oid)");
	my $declare = 'DECLARE c NO SCROLL CURSOR FOR SELECT docs.body, notes.body FROM docs, notes ORDER BY -id';

	$blocker->query($old_snapshot);
	$admin->start("REINDEX TABLE CONCURRENTLY $toast");
	await_reindex('waiting for old snapshots', $blocker);

	# The first run fills the caches, for which a miss would lock a catalog.
	$reader->query("BEGIN; $declare; FETCH 1 c; CLOSE c; SELECT FROM $toast WHERE chunk_id = 0; $declare");
	$blocker->query('COMMIT');
	await_reindex('waiting for readers before marking dead', $reader);
	$reader->query('FETCH 1 c; CLOSE c');

	my $before = $reader->query($old_scans);
	$reader->query('SELECT md5(body) FROM docs WHERE id = 1');
	is($reader->query($old_scans), $before, "$mode: an index that was swapped out during a burst is not used again");
	$reader->query('COMMIT');
	$admin->query('SELECT');
	$reader->quit;
}

$_->quit for $blocker, $admin;
log_is_clean($node);
done_testing();
