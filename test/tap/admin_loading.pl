# How the library gets into a connection, and what switches it off again.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Loading;
use PrefetchScan::Session;
use PrefetchScan::Test;
use Test::More;
use Time::HiRes qw(usleep);

my $node = plain_node('main');
my $create = 'CREATE EXTENSION prefetch_scan';
my $drop = 'DROP EXTENSION prefetch_scan';

sub sql { return $node->safe_psql('postgres', shift); }

# A session with a prepared statement, whose plan is already cached.
sub prepared_session
{
	my $session = PrefetchScan::Session->new($node);
	$session->query("PREPARE items AS $items_query; EXPLAIN EXECUTE items");
	return $session;
}

sub scans_are
{
	my ($session, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(scan_in($session, 'EXECUTE items') . ' ' . scan_in($session),
		"$expected $expected", $name);
}

# Returns the messages of CREATE EXTENSION and the state of the login trigger.
sub create_extension
{
	my (undef, $state, $messages) = $node->psql('postgres',
		"$create; SELECT evtenabled FROM pg_event_trigger");
	return ($messages, $state);
}

subtest 'CREATE and DROP EXTENSION' => sub {
	my $creator = prepared_session();
	scans_are($creator, 'stock', 'stock before');

	$creator->query("BEGIN; $create");
	scans_are($creator, 'prefetch', 'at work within the transaction');
	$creator->query('ROLLBACK');
	scans_are($creator, 'stock', 'a rollback undoes it');
	is(scan_at_login($node), 'stock', 'and leaves logins alone');

	$creator->query("BEGIN; SAVEPOINT s; $create; EXPLAIN EXECUTE items; ROLLBACK TO s");
	scans_are($creator, 'stock', 'so does a rollback to a savepoint');
	is(($creator->attempt("COMMIT; $create"))[1], '', 'CREATE EXTENSION has nothing to say');
	scans_are($creator, 'prefetch', 'at work in the creating connection');

	my $other = prepared_session();
	scans_are($other, 'prefetch', 'and in a later one');
	is(scan_at_login($node, "options='-c $_'"), 'prefetch', "with $_")
	  for qw(session_replication_role=replica default_transaction_read_only=on);
	is(scan_at_login($node, 'replication=database'), 'prefetch', 'in a logical WAL sender');
	is(scan_at_login($node, "options='-c $_'"), 'stock', "not with $_")
	  for qw(event_triggers=off prefetch_scan.enabled=off);

	$creator->query("BEGIN; $drop");
	scans_are($creator, 'stock', 'off once dropped');
	scans_are($other, 'prefetch', 'but not for others before the commit');
	$creator->query('ROLLBACK');
	scans_are($creator, 'prefetch', 'a rollback brings it back');

	$creator->query($drop);
	scans_are($_, 'stock', 'DROP EXTENSION reaches an open connection') for $creator, $other;
	is(scan_at_login($node), 'stock', 'and later ones');

	$creator->query($create);
	scans_are($other, 'prefetch', 'creating it again does too');
	$creator->query("$drop; LOAD 'prefetch_scan'");
	scans_are($creator, 'prefetch', 'LOAD works after DROP EXTENSION');
	$_->quit for $creator, $other;
};

subtest 'a prepared DROP EXTENSION' => sub {
	sql($create);
	my $dropper = PrefetchScan::Session->new($node);

	$dropper->query("BEGIN; $drop; PREPARE TRANSACTION 'drop'");
	is( $dropper->query(
			"SELECT count(*) FROM pg_locks WHERE 'pg_database'::regclass IN (classid, relation)"),
		0, 'keeps no lock on the database');
	is(scan_at_login($node, 'connect_timeout=60'), 'prefetch', 'and so lets users log in');
	$dropper->query("COMMIT PREPARED 'drop'");
	is(scan_at_login($node), 'stock', 'it can be committed');
	$dropper->quit;
};

for my $rival (
	"ALTER ROLE CURRENT_USER IN DATABASE postgres SET work_mem = '8MB'",
	'ALTER DATABASE postgres CONNECTION LIMIT 50',
	'GRANT CREATE ON DATABASE postgres TO PUBLIC',
	'LOCK pg_database IN SHARE MODE')
{
	sql($create);
	my ($other, $dropper) = map { PrefetchScan::Session->new($node) } 1, 2;

	$other->query("BEGIN; $rival");
	is(($dropper->attempt("SET lock_timeout = '1s'; $drop"))[1],
		'', "DROP EXTENSION does not wait for an open $rival");
	$other->query('ROLLBACK');
	$_->quit for $other, $dropper;
}

subtest 'a DROP EXTENSION that waits for a synchronous standby' => sub {
	sql("$create; ALTER SYSTEM SET synchronous_standby_names = absent");
	$node->restart;
	my ($watcher, $dropper) = map { PrefetchScan::Session->new($node) } 1, 2;
	my $waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

	$dropper->start($drop);
	usleep(10_000) until $watcher->query("SELECT count(*) $waiting");
	is(scan_at_login($node, 'connect_timeout=60'), 'prefetch', 'lets users log in');
	$watcher->query('ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()');
	$dropper->query('SELECT');
	$_->quit for $watcher, $dropper;
};

subtest 'LOAD without the extension' => sub {
	my $session = prepared_session();
	$session->query("LOAD 'prefetch_scan'");
	scans_are($session, 'prefetch', 'statements prepared earlier are planned again');
	sql("$create; $drop");
	scans_are($session, 'prefetch', 'it does not depend on the extension');
	$session->quit;
};

subtest 'prefetch_scan.enabled' => sub {
	sql($create);
	my $session = prepared_session();
	$session->query(
		qq{CREATE FUNCTION pg_temp.scans_counted() RETURNS bigint LANGUAGE plpgsql AS \$\$
		DECLARE earlier bigint := (SELECT scans FROM prefetch_scan_stats);
		BEGIN
			PERFORM FROM ($items_query) q;
			RETURN (SELECT scans FROM prefetch_scan_stats) - earlier;
		END \$\$});

	for my $step (
		[ 'SET prefetch_scan.enabled = on', 1 ],
		[ 'SET prefetch_scan.enabled = off', 0 ],
		[ 'RESET ALL', 1 ],
		[ 'BEGIN; SET LOCAL prefetch_scan.enabled = off', 0 ],
		[ 'ROLLBACK', 1 ])
	{
		my ($command, $on) = @$step;
		$session->query($command);
		scans_are($session, $on ? 'prefetch' : 'stock', "after $command");
		is($session->query('SELECT pg_temp.scans_counted()'), $on, 'in PL/pgSQL too');
	}
	$session->quit;
	sql($drop);
};

subtest 'a missing library' => sub {
	sql("$create; CREATE ROLE alice LOGIN");
	sql('ALTER DATABASE postgres ' . hide_library_sql($node));
	like(
		scan_at_login($node, $_),
		qr/^stock WARNING:  prefetch_scan is not active.*could not access file.*HINT:.*DROP EXTENSION/s,
		'a login gets a warning') for '', 'user=alice';
	sql($drop);
	is(scan_at_login($node), 'stock', 'the extension can be dropped');
	sql('ALTER DATABASE postgres RESET dynamic_library_path');
};

for my $setting (qw(session_preload_libraries shared_preload_libraries))
{
	subtest $setting => sub {
		sql("ALTER SYSTEM SET $setting = plpgsql, '\$libdir/prefetch_scan'");
		$node->restart;
		is(scan_at_login($node, 'user=alice'), 'prefetch', 'needs no extension');

		my ($messages, $trigger) = create_extension();
		like($messages, qr/NOTICE:  prefetch_scan is preloaded/, 'CREATE EXTENSION notices it');
		is($trigger, 'D', 'and disables the trigger');

		my $session = prepared_session();
		sql("$drop; ALTER SYSTEM RESET $setting");
		scans_are($session, 'prefetch', 'it outlasts DROP EXTENSION');
		$session->quit;
	};
}
$node->restart;

for my $scope ('SYSTEM', 'DATABASE postgres', 'ROLE alice', 'ROLE alice IN DATABASE postgres')
{
	subtest "SERIALIZABLE as the default of $scope" => sub {
		sql("ALTER $scope SET default_transaction_isolation = 'Serializable'");
		my ($messages, $trigger) = create_extension();
		like($messages, qr/WARNING:  new connections will not load.*session_preload_libraries/s,
			'CREATE EXTENSION says what to set');
		is($trigger, 'D', 'and disables the trigger');
		sql("$drop; ALTER $scope RESET default_transaction_isolation");
	};
}

sql("ALTER DATABASE template1 SET default_transaction_isolation = serializable");
is_deeply([ create_extension() ], [ '', 'A' ], "another database's default does not matter");
sql($drop);

for my $depth (0, 1)
{
	sql("ALTER DATABASE postgres SET effective_io_concurrency = $depth");
	like(
		(create_extension())[0],
		qr/WARNING:  effective_io_concurrency is $depth.*SET effective_io_concurrency = 16/s,
		"CREATE EXTENSION says what to set at a depth of $depth");
	sql($drop);
}

log_is_clean($node);
done_testing();
