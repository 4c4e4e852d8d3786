# Installing another build of the library under a running server, and builds
# that do not match the server.  scripts/stage-other-builds makes them.
use strict;
use warnings FATAL => 'all';

use File::Copy qw(copy);
use File::Compare qw(compare);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use PrefetchScan::Loading;
use PrefetchScan::Session;
use PrefetchScan::Test;
use Test::More;

my $builds = ($ENV{STAGE} // '') . '/builds';
plan skip_all => 'only "make test" provides the other builds' unless -d "$builds/same";

subtest 'make install' => sub {
	my $target = PostgreSQL::Test::Utils::tempdir_short();
	my @install =
	  ('make', '-s', '-C', "$builds/same", '-o', 'prefetch_scan.so', 'install',
		'PG_CONFIG=pg_config', "DESTDIR=$target");
	my ($folder) = run_command([qw(pg_config --pkglibdir)]);
	my $installed = "$target$folder/prefetch_scan.so";

	command_ok(\@install, 'installs');
	my $first = (stat $installed)[1];

	# The limit on file size stops the copy half way, for us to look.
	command_fails([ 'sh', '-c', 'ulimit -c 0; ulimit -f 16; exec "$@"', 'sh', @install ],
		'is interrupted');
	is(compare($installed, "$builds/same/prefetch_scan.so"), 0, 'and the library is still whole');

	command_ok(\@install, 'installs again');
	isnt((stat $installed)[1], $first, 'as a new file, so mappings of the old one stay valid');
	is_deeply([ grep { !/^\.\.?$/ } slurp_dir("$target$folder") ],
		['prefetch_scan.so'], 'with nothing left over');
};

my $node = plain_node('main');
my $library = private_library_folder($node) . '/prefetch_scan.so';

sub install
{
	my ($build) = @_;
	copy("$builds/$build/prefetch_scan.so", "$library.new") or die "no build $build: $!";
	rename "$library.new", $library or die "could not replace $library: $!";
	return;
}

install('same');
$node->append_conf('postgresql.conf',
	"dynamic_library_path = '@{[ $library =~ s{/[^/]*$}{}r ]}'");
$node->restart;
$node->safe_psql('postgres', "CREATE EXTENSION prefetch_scan VERSION '1.0'");

my $sum = 'SELECT sum(id) FROM items WHERE k < 500';
my $stock_sum = $node->safe_psql('postgres', "SET prefetch_scan.enabled = off; $sum");

# Its statements run wholly in a worker.
sub parallel_session
{
	my $session = PrefetchScan::Session->new($node);
	$session->query("SET debug_parallel_query = on; PREPARE total AS $sum");
	return $session;
}

sub execution
{
	my ($session, $statement) = @_;
	my $plan = explain_analyze($session, $statement);
	return (custom_nodes($plan) ? 'prefetch' : 'stock')
	  . ($plan->{'Workers Launched'} ? ' in a worker' : ' in the leader');
}

my $refusal = qr/ERROR:  the prefetch_scan library was replaced.*HINT:  Reconnect/s;

subtest 'a leader whose library is replaced' => sub {
	my $old = parallel_session();
	is(execution($old, 'EXECUTE total'), 'prefetch in a worker', 'at first');

	install('changed');
	is(execution($old, 'EXECUTE total'), 'prefetch in the leader', 'runs its cached plan alone');
	is(execution($old, $_), 'stock in a worker', "and then gives workers stock plans: $_")
	  for 'EXECUTE total', $sum;
	is($old->query($sum), $stock_sum, 'with the right result');
	$old->query('RESET debug_parallel_query');
	is(scan_in($old), 'prefetch', 'its serial plans keep looking ahead');

	my $new = parallel_session();
	is(execution($new, $sum), 'prefetch in a worker', 'a new connection is unaffected');
	isnt($new->query('SHOW prefetch_scan.build'), $old->query('SHOW prefetch_scan.build'),
		'each shows its own build');
	$_->quit for $old, $new;
};

$node->safe_psql('postgres',
	q{CREATE FUNCTION pause() RETURNS int PARALLEL SAFE LANGUAGE sql
	AS 'SELECT 0 FROM pg_advisory_xact_lock_shared(1)';
	ALTER TABLE items SET (parallel_workers = 2)});

# Installs a build once the statement has started, but before its workers do.
sub race
{
	my ($build, $settings) = @_;
	my ($blocker, $session) = map { PrefetchScan::Session->new($node) } 1, 2;

	# The leader runs an InitPlan before it launches workers.
	my $statement = "$sum AND id > (SELECT pause())";

	$blocker->query('SELECT pg_advisory_lock(1)');
	$session->query(
		"SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
		 SET min_parallel_index_scan_size = 0; SET min_parallel_table_scan_size = 0;
		 SET parallel_leader_participation = off; $settings");
	$session->start($statement);
	$node->poll_query_until('postgres', 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted')
	  or die 'the statement did not pause';
	install($build);
	$blocker->quit;

	like(($session->attempt(''))[1], $refusal, 'fails that statement cleanly');
	is($session->query($statement), $stock_sum, 'but not the next');
	$session->quit;
	return;
}

subtest 'a library that is replaced as the workers start' => \&race, 'same', '';
subtest 'likewise, for look-ahead beside stock nodes' => \&race, 'changed',
  'SET enable_indexscan = off; SET enable_bitmapscan = on';

SKIP:
{
	skip 'there is no build of 1.0.0 for this server and clone', 1 unless -d "$builds/released";

	subtest 'a connection of 1.0.0 beside the new library' => sub {
		install('released');
		my $old = parallel_session();
		is(execution($old, $sum), 'prefetch in a worker', 'at first');
		my $scans = $old->query('SELECT scans FROM prefetch_scan_stats');

		install('same');
		like(($old->attempt($sum))[1], $refusal, 'new workers refuse its nodes');
		$old->query('SET prefetch_scan.enabled = off');
		is(execution($old, $sum), 'stock in a worker', 'but run its stock plans');
		is($node->safe_psql('postgres', "$sum; SELECT scans FROM prefetch_scan_stats"),
			"$stock_sum\n" . ($scans + 1), 'the counters carry on');
		$old->quit;
	};
}

my %mismatches = (
	partitions => 'set of buffer mapping locks',
	map { $_ => $_ }
	  qw(BTScanOpaqueData HashScanOpaqueData GISTScanOpaqueData IndexFetchHeapData
	  IndexAmRoutine TableAmRoutine RelationData MemoryContextData HeapScanDescData
	  BTScanInsertData GISTSearchItem PlanState LimitState CustomScan BufferDesc
	  NestLoopState AggState ResultRelInfo HashJoinTableData TupleHashEntryData
	  PartitionedRelPruningData PartitionKeyData ParamExecData Trigger BitmapHeapScanState),
	io_methods($node) ? 'PgAioBackend' : ());

sub warning_of
{
	my ($build) = @_;
	return qr/WARNING:  prefetch_scan is not active.*DETAIL:  The server's $mismatches{$build} differs/s;
}

for my $build (sort keys %mismatches)
{
	install("against-$build");
	my $warning = warning_of($build);
	like(scan_at_login($node), qr/^stock $warning/, "built against another $mismatches{$build}");
}

for my $build (grep { $mismatches{$_} } qw(BTScanOpaqueData AggState BufferDesc PgAioBackend))
{
	install("against-$build");
	my $log_start = -s $node->logfile;
	$node->append_conf('postgresql.conf', 'shared_preload_libraries = prefetch_scan');
	$node->restart;
	like(slurp_file($node->logfile, $log_start), warning_of($build), "preloaded, with another $build");
	is(scan_at_login($node), 'stock', 'the server starts and stays stock');
}

install('same');
$node->restart;
install('changed');
my $session = parallel_session();
is(execution($session, $sum), 'prefetch in a worker', 'a preloaded build outlasts its file');
$session->quit;

log_is_clean($node);
done_testing();
