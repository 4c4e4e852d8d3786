# pg_upgrade.  PREFETCH_SCAN_OLD_BINDIR names the bin folder of an older server
# that has the extension installed.
use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use PrefetchScan::Loading;
use Test::More;

my $old_bindir = $ENV{PREFETCH_SCAN_OLD_BINDIR}
  or plan skip_all => 'PREFETCH_SCAN_OLD_BINDIR is not set';

my $old = plain_node('old', install_path => dirname($old_bindir));
$old->safe_psql('postgres', 'CREATE EXTENSION prefetch_scan; CREATE ROLE alice LOGIN');
is(scan_at_login($old, 'user=alice'), 'prefetch', 'at work on ' . $old->pg_version);
my $checksums = $old->safe_psql('postgres', 'SHOW data_checksums');
$old->stop;

# The two clusters must agree on checksums, which 18 turns on by default.
my $new = PostgreSQL::Test::Cluster->new('new');
$new->init(extra => [ $checksums eq 'off' && $new->pg_version >= 18 ? '--no-data-checksums' : () ]);
$new->append_conf('postgresql.conf', "enable_seqscan = off\nenable_bitmapscan = off");

# pg_upgrade leaves scripts in the current folder.
command_ok(
	[
		'env', '-C', $new->basedir,
		'pg_upgrade', '--no-sync',
		'--old-bindir', $old_bindir,
		'--old-datadir', abs_path($old->data_dir),
		'--old-port', $old->port,
		'--new-datadir', abs_path($new->data_dir),
		'--new-port', $new->port,
		'--socketdir', $new->host
	],
	'pg_upgrade');

$new->start;
is(scan_at_login($new, 'user=alice'), 'prefetch', 'at work on ' . $new->pg_version);
is( $new->safe_psql('postgres',
		"SELECT bool_and(results_equal) FROM prefetch_scan_compare('$items_query');
		 SELECT scans FROM prefetch_scan_stats;
		 SELECT has_function_privilege('alice', 'prefetch_scan_stats_reset()', 'EXECUTE')"),
	"t\n3\nf",
	'with its functions, view and rights');
$new->safe_psql('postgres', 'DROP EXTENSION prefetch_scan');
is($new->safe_psql('postgres', 'SELECT count(*) FROM pg_event_trigger'),
	0, 'the trigger still belongs to the extension');

done_testing();
