# Scan while other backends write and vacuum, in a small buffer pool, and
# interrupt the scans in every way.  Each scan is compared with a sequential
# scan in the same snapshot.  Then kill a backend in the middle of a write, and
# check what recovery leaves.
#
#   PREFETCH_SCAN_SECONDS   how long to run (default 20)
#   PREFETCH_SCAN_SEED      fixes the statements, though not their timing
use strict;
use warnings FATAL => 'all';

use List::Util qw(all);
use PrefetchScan::Generate::Random;
use PrefetchScan::Ledger;
use PrefetchScan::Test;
use PrefetchScan::Workload;
use Test::More;
use Time::HiRes qw(time);

my $seconds = $ENV{PREFETCH_SCAN_SECONDS} // 20;
srand($ENV{PREFETCH_SCAN_SEED} // 1);

my @tables = qw(logged unlogged);
my $node = start_node('main', 'shared_buffers = 16MB', 'deadlock_timeout = 50ms',
	'restart_after_crash = on', 'bgwriter_lru_maxpages = 100');
create_workload_tables($node, @tables);
create_ledger($node);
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

sub clients
{
	my ($name, @steps) = @_;
	return map { { name => "$name$_", node => $node, step => $steps[$_] } } 0 .. $#steps;
}

my @writers = clients('writer', (sub { writer_step(pick(@tables)) }) x 2, (\&ledger_writer_step) x 2);
my ($vacuum) = clients('vacuum', sub { vacuum_step(pick(@tables, @tables, 'entries')) });
my @scanners =
  clients('scanner', (sub { scanner_step(@tables) }) x 2, \&ledger_reader_step, \&interrupted_step);
my @clients = (@writers, $vacuum, @scanners);
my @committed;

# A signal can hit any statement: BEGIN, SAVEPOINT, or the one that evicts.
my $interruption = join '|', 'canceling statement', 'division by zero',
  'terminating connection due to administrator', 'current transaction is aborted',
  'savepoint "s" does not exist', 'transaction in progress',
  'can only be used in transaction blocks', 'cursor "\w+" does not exist',
  'program "dd .* failed';

# Writers get in each other's way.
my $conflict = join '|', 'deadlock detected', 'current transaction is aborted',
  'unique constraint "entries_pkey"', 'violates foreign key';

# Run all clients, and test what they met.  The hooks are those of run_clients().
sub run_phase
{
	my ($name, $duration, %hooks) = @_;
	my $also_expected = delete $hooks{also_expected};

	run_clients($duration, \@clients, %hooks);
	push @committed, map { $_->{output} =~ /^committed (\d+)$/mg } @writers;
	only_expected_errors(\@scanners, join('|', $interruption, $also_expected // ()),
		"$name: scans agree with sequential scans");
	only_expected_errors([ @writers, $vacuum ], join('|', $conflict, $also_expected // ()),
		"$name: writers and VACUUM succeed");
	return;
}

sub check_data
{
	my ($name) = @_;

	set_mode($session, 'stock');
	is($session->query('SELECT test.damage() LIMIT 10'), '', "$name: amcheck finds no damage");
	is($session->query("SELECT batch FROM receipts GROUP BY batch HAVING count(*) <> $batch_size"),
		'', "$name: every batch is whole");
	is($session->query("SELECT unnest('{@{[ join ',', @committed ]}}'::int[]) EXCEPT SELECT batch FROM receipts"),
		'', "$name: every committed batch is there");
	return;
}

sub scans_verified { return count_in_output(\@scanners, qr/^verified$/m) }

# What has to have happened for the first phase to prove anything.
my %milestones = (
	'scans were verified' => sub { scans_verified() > 20 },
	'batches were committed' => sub { count_in_output(\@writers, qr/^committed \d+$/m) },
	'index pages were deleted' => sub { count_in_output([$vacuum], qr/[1-9]\d* newly deleted/) });
for my $error ('user request', 'statement timeout', 'division by zero', 'administrator command')
{
	$milestones{"scans met \"$error\""} = sub { count_in_output(\@scanners, $error) };
}

my $looked_ahead = lookahead_scans_during(
	$session,
	sub {
		run_phase('at work', 0.7 * $seconds,
			meanwhile => \&signal_a_scanner,
			has_done_enough => sub { all { $_->() } values %milestones });
	});
my $verified = scans_verified();
diag "$verified scans verified; $looked_ahead looked ahead; " . @committed . ' batches committed';

ok($milestones{$_}->(), $_) for sort keys %milestones;
cmp_ok($looked_ahead, '>', $verified / 4, 'scans looked ahead');

# Killed backends may still be on their way out, and checkpoints pin as well.
ok( $node->poll_query_until('postgres',
		'SELECT count(*) = 0 FROM test.pg_buffercache WHERE pinning_backends > 0 AND relfilenode >= 16384'),
	'no buffer stays pinned');
check_data('at work');

set_mode($session, 'forced');
evict($session, 'logged_tag_idx');
cmp_ok(
	counter(explain_analyze($session, 'SELECT tag FROM logged ORDER BY tag'), 'Index Blocks Requested'),
	'>', 0, 'scans of these indexes ask for leaves');
$session->quit;

# The victim's write has no end, and all the others are at work when it dies.
my $log_start = -s $node->logfile;
my $victim = PrefetchScan::Session->new($node);
my ($kill_time, $killed) = (time + 0.05 * $seconds);

set_mode($victim, 'forced');
$victim->start('INSERT INTO receipts (batch) SELECT -generate_series(1, 1000000000)');
run_phase(
	'in a crash', 0.1 * $seconds,
	meanwhile => sub { $killed ||= kill('KILL', $victim->pid) || die 'the victim is gone' if time > $kill_time },
	has_done_enough => sub { $killed },
	also_expected => 'crash of another server process|the database system is');
$node->wait_for_log(qr/redo done.*ready to accept connections/s, $log_start);
$victim->abandon;
$session = PrefetchScan::Session->new($node);
check_data('after recovery');

ok(blocks_requested_during($session, sub { run_phase('after recovery', 0.2 * $seconds) }),
	'look-ahead goes on after recovery');
check_data('at the end');

$session->quit;
$node->stop;
log_is_clean($node, qr/\(PID @{[ $victim->pid ]}\) was terminated by signal 9/);
done_testing();
