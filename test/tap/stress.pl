# Scan while other backends write and vacuum, in a small buffer pool, and
# interrupt the scans in every way.  Each scan is compared with a sequential
# scan in the same snapshot.
#
#   PREFETCH_SCAN_SECONDS   how long to run (default 20)
#   PREFETCH_SCAN_SEED      fixes the statements, though not their timing
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Generate::Random;
use PrefetchScan::Test;
use PrefetchScan::Workload;
use Test::More;

my $seconds = $ENV{PREFETCH_SCAN_SECONDS} // 20;
srand($ENV{PREFETCH_SCAN_SEED} // 1);

my @tables = qw(logged unlogged);
my $node = start_node('main', 'shared_buffers = 16MB', 'deadlock_timeout = 50ms');
create_workload_tables($node, @tables);
my $session = PrefetchScan::Session->new($node);

# Break off scans in subtransactions, while a cursor of the transaction is
# open, then go on with the cursor and with a new scan.
sub interrupted_step
{
	my $table = pick(@tables);
	my $failing = "SELECT sum(v / (id % 500)) FROM $table WHERE k > " . between(0, 20000);
	my $slow = "SELECT sum(y.v) FROM $table x JOIN logged y ON y.id = x.k WHERE x.k > 0";
	my $timeout = 'SET LOCAL statement_timeout = ' . magnitude(1, 20);

	return mode_sql(pick(qw(forced default))),
	  'SET enable_hashjoin = off; SET enable_mergejoin = off', 'BEGIN',
	  'DECLARE outlives NO SCROLL CURSOR FOR ' . random_scan($table, 'logged'),
	  'MOVE 70 FROM outlives',
	  'SAVEPOINT s', $failing, 'ROLLBACK TO s',
	  $timeout, $slow, 'ROLLBACK TO s',
	  'DECLARE dies CURSOR FOR ' . random_scan($table, 'logged'), 'MOVE 70 FROM dies',
	  'ROLLBACK TO s', 'MOVE 70 FROM outlives',
	  'SELECT test.verify($query$' . random_scan($table, 'logged') . '$query$)',
	  pick('COMMIT', 'ROLLBACK');
}

sub signal_a_scanner
{
	return unless chance(0.15);
	my $function = weighted(5 => 'pg_cancel_backend', 1 => 'pg_terminate_backend');

	$session->attempt(
		    "SELECT $function(pid) FROM (SELECT pid FROM pg_stat_activity "
		  . "WHERE application_name LIKE 'scanner%' AND state = 'active' "
		  . "AND backend_type = 'client backend' ORDER BY random() LIMIT 1) victim");
	return;
}

my @writers =
  map { { name => "writer$_", node => $node, step => sub { writer_step(pick(@tables)) } } } 1, 2;
my $vacuum = { name => 'vacuum', node => $node, step => sub { vacuum_step(pick(@tables)) } };
my @scanners = (
	(map { { name => "scanner$_", node => $node, step => sub { scanner_step(@tables) } } } 1 .. 3),
	{ name => 'scanner4', node => $node, step => \&interrupted_step });

my $looked_ahead = lookahead_scans_during($session,
	sub { run_clients($seconds, [ @writers, $vacuum, @scanners ], \&signal_a_scanner) });
my $verified = count_in_output(\@scanners, qr/^verified$/m);
diag "$verified scans verified; $looked_ahead scans looked ahead";

# A signal can hit any statement: BEGIN, SAVEPOINT, or the one that evicts.
my $interruption = join '|', 'canceling statement', 'division by zero',
  'terminating connection due to administrator', 'current transaction is aborted',
  'savepoint "s" does not exist', 'transaction in progress',
  'can only be used in transaction blocks', 'cursor "\w+" does not exist',
  'program "dd .* failed';
only_expected_errors(\@scanners, $interruption, 'scans agree with sequential scans');
only_expected_errors([ @writers, $vacuum ], 'deadlock detected', 'writers and VACUUM succeed');

cmp_ok($verified, '>', 20, 'scans were verified');
cmp_ok($looked_ahead, '>', $verified / 4, 'scans looked ahead');
ok(count_in_output(\@scanners, $_), "scans met \"$_\"")
  for 'user request', 'statement timeout', 'division by zero', 'administrator command';
ok(count_in_output([$vacuum], qr/[1-9]\d* newly deleted/), 'index pages were deleted');

# Killed backends may still be on their way out, and checkpoints pin as well.
ok( $node->poll_query_until('postgres',
		"SELECT test.pinned('{logged,unlogged}' || test.indexes('{logged,unlogged}')) = 0"),
	'no buffer stays pinned');
is($session->query('SELECT test.check_btrees()'), 8, 'amcheck finds every row in every B-tree');

set_mode($session, 'forced');
evict($session, 'logged_tag_idx');
cmp_ok(
	counter(explain_analyze($session, 'SELECT tag FROM logged ORDER BY tag'), 'Index Blocks Requested'),
	'>', 0, 'scans of these indexes ask for leaves');

$session->quit;
$node->stop;
log_is_clean($node);
done_testing();
