# prefetch_scan_stats agrees with EXPLAIN ANALYZE, in every connection and database.
use strict;
use warnings FATAL => 'all';

use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use PrefetchScan::Loading;
use PrefetchScan::Session;
use PrefetchScan::Test;
use Test::More;

my $node = start_node('main');
my $session = PrefetchScan::Session->new($node);
my $observer = PrefetchScan::Session->new($node);

$session->query(
	q{CREATE TABLE wide AS
		SELECT g AS id, g * 7919 % 60000 AS k, repeat('x', 200) AS pad FROM generate_series(1, 60000) g;
	CREATE INDEX wide_k ON wide (k);
	VACUUM ANALYZE wide;});

# Run a query from cold caches, check the view against its plan, return the plan.
sub check_agreement
{
	my ($name, $query) = @_;

	evict($session, 'wide', 'wide_k');
	$session->query('SELECT prefetch_scan_stats_reset()');
	my $plan = explain_analyze($session, $query);
	my $requested = counter($plan, 'Blocks Requested') + counter($plan, 'Index Blocks Requested');
	my $unused = counter($plan, 'Blocks Unused') + counter($plan, 'Index Blocks Unused');
	my $scans = sum0 map { $_->{'Actual Loops'} } custom_nodes($plan);
	my $expected = join '|', $scans, $requested, $requested - $unused, $unused,
	  counter($plan, 'Waits'), 't';
	my $view = 'SELECT scans, blocks_requested, blocks_used, blocks_wasted, waits,
		lookahead_scans BETWEEN 1 AND scans FROM prefetch_scan_stats';

	cmp_ok($requested, '>', 0, "$name: looked ahead");
	is($session->query($view), $expected, "$name: the view agrees with EXPLAIN");
	is($observer->query($view), $expected, "$name: also in another connection");
	return $plan;
}

set_mode($session, 'forced');
check_agreement('a range', 'SELECT pad FROM wide WHERE k < 5000');
my $plan = check_agreement('an early stop',
	'SELECT pad FROM wide WHERE id % 50 = 0 ORDER BY k LIMIT 5');
cmp_ok(counter($plan, 'Blocks Unused'), '>', 0, 'which wasted some blocks');
check_agreement('rescans',
	'SELECT (SELECT sum(id) FROM wide WHERE k BETWEEN g AND g + 99) FROM generate_series(1, 5000, 250) g');

# The leader scans nothing here, so all that is counted comes from workers.
$session->query(
	'SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off;
	 SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
	 SET min_parallel_index_scan_size = 0; SET min_parallel_table_scan_size = 0');
$plan = check_agreement('a parallel scan', 'SELECT sum(id) FROM wide WHERE k < 30000');
is(sum0(map { $_->{'Workers Launched'} // 0 } plan_nodes($plan)), 2, 'which had two workers');

$session->query('RESET parallel_setup_cost; RESET parallel_tuple_cost; SET debug_parallel_query = on');
$plan = check_agreement('a whole scan in a worker', 'SELECT pad FROM wide WHERE k < 5000');
ok($plan->{'Single Copy'} && $plan->{'Workers Launched'}, 'which had one worker');
$_->quit for $session, $observer;

$node->safe_psql('postgres', "$items_sql SELECT prefetch_scan_stats_reset()");
$node->pgbench(
	'--no-vacuum --client=20 --transactions=50',
	0, [qr{processed: 1000/1000}], [qr/^$/],
	'twenty clients',
	{ admin_stats_scan => 'SELECT id FROM items WHERE k < 5' });
is($node->safe_psql('postgres', 'SELECT scans FROM prefetch_scan_stats'),
	1000, 'no count is lost when clients run at once, or when they leave');

# More databases than the first shared memory segment has room for.
$node->safe_psql('template1', "CREATE EXTENSION prefetch_scan; $items_sql");
my @numbers = 1 .. 18;
for my $number (@numbers)
{
	$node->safe_psql('postgres', "CREATE DATABASE db$number");
	$node->safe_psql("db$number", "$items_query;" x $number);
}
$node->safe_psql('postgres', 'SELECT prefetch_scan_stats_reset()');
is_deeply([ map { $node->safe_psql("db$_", 'SELECT scans FROM prefetch_scan_stats') } @numbers ],
	\@numbers, "each database has its own counters, which another's reset leaves alone");

# A folder that cannot be used stands in for a full /dev/shm.
$node->append_conf('postgresql.conf', 'dynamic_shared_memory_type = mmap');
my $segments = $node->data_dir . '/pg_dynshmem';
my $ten_scans = 'SELECT count(id) FROM items WHERE k < 5;' x 10;

for my $case ([ 'created', 0 ], [ 'attached', 1 ])
{
	my ($failure, $exists) = @$case;

	$node->restart;
	$node->safe_psql('postgres', 'TABLE prefetch_scan_stats') if $exists;
	$session = PrefetchScan::Session->new($node);
	my $log_start = -s $node->logfile;
	chmod 0, $segments or die "could not close $segments: $!";

	is_deeply(
		[ $session->attempt("BEGIN; UPDATE items SET id = id WHERE k = 1 RETURNING k; $ten_scans COMMIT") ],
		[ join("\n", 1, (5) x 10), '' ],
		"statements succeed when the counters cannot be $failure");
	my $complaints = () =
	  slurp_file($node->logfile, $log_start) =~ /LOG:  prefetch_scan_stats is missing scans/g;
	ok($complaints >= 1 && $complaints <= 5, 'the log says so, but not for each scan');
	like(($session->attempt('TABLE prefetch_scan_stats'))[1],
		qr/ERROR:  could not open shared memory segment/, 'the view gives the cause');
	like(
		($session->attempt("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(100)"))[1],
		qr/canceling statement/, 'interrupts still arrive');

	chmod 0700, $segments or die "could not open $segments: $!";
	$session->query($ten_scans x 3);
	cmp_ok($node->safe_psql('postgres', 'SELECT scans FROM prefetch_scan_stats'),
		'>', 0, 'counting resumes by itself');
	$session->quit;
}

log_is_clean($node);
done_testing();
