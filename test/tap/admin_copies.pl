# The extension keeps working in copies of a database.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use PrefetchScan::Loading;
use PrefetchScan::Session;
use Test::More;

my $node = plain_node('main');
my $stats_sql = 'SELECT scans FROM tools.prefetch_scan_stats';

sub sql { return $node->safe_psql('postgres', shift); }

sql("CREATE SCHEMA tools; CREATE EXTENSION prefetch_scan SCHEMA tools; CREATE ROLE alice LOGIN");
sql($items_query);

$node->safe_psql('template1', 'CREATE DATABASE copied TEMPLATE postgres');
is(scan_at_login($node, 'dbname=copied', 'user=alice'), 'prefetch', 'in a copy of a template');
is($node->safe_psql('copied', $stats_sql), 0, 'which has counters of its own');

my $dump = $node->basedir . '/dump';
sql('CREATE DATABASE restored');
command_ok([ 'pg_dump', '-Fc', '-f', $dump, $node->connstr('postgres') ], 'pg_dump');
command_ok([ 'pg_restore', '--single-transaction', '-d', $node->connstr('restored'), $dump ],
	'pg_restore');
is(scan_at_login($node, 'dbname=restored', 'user=alice'), 'prefetch', 'in a restored dump');

$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
is(scan_at_login($standby, 'user=alice'), 'prefetch', 'on a standby');
is( $standby->safe_psql('postgres',
		"SELECT prefetch_nodes, blocks_read > 0, results_equal
		 FROM tools.prefetch_scan_compare('$items_query', cold => true)"),
	"0|t|t\n1|t|t",
	'which can compare from cold caches');
is($standby->safe_psql('postgres', $stats_sql), 3, 'and counts its own scans');

my $primary = PrefetchScan::Session->new($node);

# Without a new login to the primary, which would tidy up after the trigger.
sub replicate
{
	my ($sql) = @_;
	$primary->attempt($sql);
	my $position = $primary->query('SELECT pg_current_wal_lsn()');
	$standby->poll_query_until('template1', "SELECT pg_last_wal_replay_lsn() >= '$position'")
	  or die 'the standby did not catch up';
	return;
}

# Only some releases refuse the login, and only there do we clear the flag.
my $release = $primary->query('SHOW server_version_num');
my $has_fault = $release <= 170010 || ($release >= 180000 && $release <= 180004);

sub standby_is_open
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (undef, $flag, $messages) = $standby->psql(
		'postgres',
		"SET default_transaction_isolation = 'repeatable read';
		 SELECT dathasloginevt FROM pg_database WHERE datname = 'postgres'",
		extra_params => [ '-U', 'alice' ]);
	return is($flag . $messages, $has_fault ? 'f' : 't', "the standby accepts logins $name");
}

my $session = PrefetchScan::Session->new($standby);
is(scan_in($session), 'prefetch', 'in a session that stays open there');
replicate('DROP EXTENSION prefetch_scan');
is(scan_in($session), 'stock', 'until the primary drops the extension');
standby_is_open('after that');

for my $removal (
	'ALTER EVENT TRIGGER prefetch_scan_login DISABLE',
	"BEGIN; DROP EXTENSION prefetch_scan; PREPARE TRANSACTION 'drop'; COMMIT PREPARED 'drop'",
	'DROP SCHEMA tools CASCADE')
{
	replicate('CREATE EXTENSION prefetch_scan SCHEMA tools');
	is(scan_at_login($standby), 'prefetch', 'created again');
	replicate($removal);
	standby_is_open("after $removal");
	replicate('DROP EXTENSION IF EXISTS prefetch_scan');
}

replicate(
	'ALTER ROLE alice SET default_transaction_isolation = serializable;
	 CREATE EXTENSION prefetch_scan');
standby_is_open('of a role whose default is SERIALIZABLE');
$_->quit for $primary, $session;

sql(q{
	CREATE FUNCTION greet() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''hello''; END';
	CREATE EVENT TRIGGER greet ON login EXECUTE FUNCTION greet();
	LOAD 'prefetch_scan';
	DROP EXTENSION prefetch_scan;});
is(scan_at_login($node), 'stock NOTICE:  hello', "someone else's login trigger keeps firing");

done_testing();
