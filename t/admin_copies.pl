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

my $session = PrefetchScan::Session->new($standby);
is(scan_in($session), 'prefetch', 'in a session that stays open there');
sql('DROP EXTENSION prefetch_scan');
$node->wait_for_catchup($standby);
is(scan_in($session), 'stock', 'until the primary drops the extension');
$session->quit;

# With the trigger enabled, this login would fail.
sql("ALTER ROLE alice SET default_transaction_isolation = serializable;
	CREATE EXTENSION prefetch_scan");
$node->wait_for_catchup($standby);
is( $standby->safe_psql('postgres',
		"SET default_transaction_isolation = 'repeatable read'; SELECT current_user",
		extra_params => [ '-U', 'alice' ]),
	'alice',
	'a role whose default is SERIALIZABLE can still log in to the standby');

done_testing();
