# A database of version 1.0, with objects and grants that depend on the
# extension's, works with this library before and after ALTER EXTENSION UPDATE.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use PrefetchScan::Loading;
use PrefetchScan::Session;
use PrefetchScan::Test;
use Test::More;

my $node = plain_node('main');
my $old_compare = 'tools.prefetch_scan_compare(text, boolean, integer)';

$node->safe_psql(
	'postgres', qq{
	CREATE SCHEMA tools;
	CREATE EXTENSION prefetch_scan SCHEMA tools VERSION '1.0';
	CREATE ROLE monitor LOGIN;
	CREATE ROLE guest LOGIN;
	GRANT USAGE ON SCHEMA tools TO PUBLIC;
	REVOKE SELECT ON tools.prefetch_scan_stats FROM PUBLIC;
	REVOKE EXECUTE ON FUNCTION $old_compare FROM PUBLIC;
	GRANT SELECT ON tools.prefetch_scan_stats TO monitor;
	GRANT EXECUTE ON FUNCTION $old_compare, tools.prefetch_scan_stats_reset() TO monitor;

	CREATE VIEW from_view AS SELECT * FROM tools.prefetch_scan_stats;
	CREATE VIEW from_function AS SELECT * FROM tools.prefetch_scan_stats();
	CREATE VIEW comparison AS SELECT * FROM tools.prefetch_scan_compare('$items_query', rounds => 2);
	CREATE TABLE history (sample tools.prefetch_scan_stats);
	CREATE FUNCTION reset_and_tell() RETURNS boolean
		RETURN tools.prefetch_scan_stats_reset() IS NOT NULL;
	GRANT ALL ON from_view, from_function, comparison, history TO monitor;});

sub check_database
{
	my ($database) = @_;
	my $as = sub {
		my ($role, $sql) = @_;
		my (undef, $rows, $messages) = $node->psql($database, $sql, extra_params => [ '-U', $role ]);
		return $rows . $messages;
	};

	is(scan_at_login($node, "dbname=$database", 'user=guest'), 'prefetch', 'the login trigger');
	is($as->('monitor', 'SELECT reset_and_tell()'), 't', 'a function that depends on ours');
	is($as->('monitor', 'SELECT prefetch, rows, prefetch_nodes, results_equal FROM comparison'),
		"off|500|0|t\non|500|1|t", 'a view of a comparison');
	is($as->('monitor', "SELECT scans FROM $_"), 2, "the counters in $_")
	  for qw(tools.prefetch_scan_stats from_view from_function);
	is( $as->(
			'monitor',
			'INSERT INTO history SELECT s FROM tools.prefetch_scan_stats s RETURNING (sample).scans'),
		2, "a column of the view's type");
	is($as->('monitor', "SELECT count(*) FROM tools.prefetch_scan_compare('SELECT 1'$_)"),
		2, "a call with the arguments ('SELECT 1'$_)")
	  for '', ', false, 1', ', rounds => 1';
	like($as->('guest', "SELECT * FROM tools.$_"), qr/permission denied/, "$_ stays closed to others")
	  for 'prefetch_scan_stats', 'prefetch_scan_stats_reset()', "prefetch_scan_compare('SELECT 1')";
	return;
}

subtest 'before the update' => \&check_database, 'postgres';

my $open = PrefetchScan::Session->new($node);
$open->query("PREPARE items AS $items_query; EXECUTE items");
is_deeply([ $node->psql('postgres', 'ALTER EXTENSION prefetch_scan UPDATE') ], [ 0, '', '' ],
	'the update has nothing to say');
is( $node->safe_psql('postgres',
		"SELECT installed_version = default_version AND installed_version <> '1.0'
		 FROM pg_available_extensions WHERE name = 'prefetch_scan'"),
	't', 'and arrives at the newest version');
is(scan_in($open, 'EXECUTE items'), 'prefetch', 'an open connection carries on');
$open->quit;

subtest 'after the update' => \&check_database, 'postgres';

my $dump = $node->basedir . '/dump';
$node->safe_psql('postgres', 'CREATE DATABASE restored');
command_ok([ 'pg_dump', '-Fc', '-f', $dump, $node->connstr('postgres') ], 'pg_dump');
command_ok([ 'pg_restore', '--single-transaction', '-d', $node->connstr('restored'), $dump ],
	'pg_restore');
subtest 'after a dump and restore' => \&check_database, 'restored';

log_is_clean($node);
done_testing();
