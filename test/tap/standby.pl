# Look ahead on a hot standby while it replays writes and VACUUM.
#
#   PREFETCH_SCAN_SECONDS   how long the concurrent part runs (default 8)
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PrefetchScan::Test;
use PrefetchScan::Workload;
use Test::More;

srand 1;
my $primary = start_node('primary', 'shared_buffers = 16MB');
create_workload_tables($primary, 'logged');
$primary->safe_psql('postgres', 'VACUUM FREEZE logged');
$primary->backup('base');

# Replay waits for a conflicting query for ever, until that is changed below.
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = -1');
$standby->start;

my $writer = PrefetchScan::Session->new($primary);
my $reader = PrefetchScan::Session->new($standby);

# Dead and changed rows, on pages of which some are still all-visible.
$writer->query('DELETE FROM logged WHERE id % 70 = 0; '
	  . 'UPDATE logged SET v = 1 WHERE id % 90 = 1');
$primary->wait_for_catchup($standby);

my %queries = (
	'plain scan' => 'SELECT id, v FROM logged WHERE k < 4000 ORDER BY k, id',
	'backward scan' => 'SELECT id, v FROM logged WHERE id < 4000 ORDER BY id DESC',
	'index-only scan' => 'SELECT k, id FROM logged WHERE k < 4000 ORDER BY k, id',
	'hash scan' => 'SELECT id, v FROM logged WHERE id % 200 = 10',
	'GiST scan' => "SELECT id, v FROM logged ORDER BY point(k, id) <-> '(9, 9)' LIMIT 900",
	'join' => 'SELECT x.id, (y.id, y.v) FROM logged x LEFT JOIN logged y ON y.id = x.k '
	  . 'WHERE x.id < 900 ORDER BY x.id');

$reader->query('SET enable_hashjoin = off; SET enable_mergejoin = off');
for my $name (sort keys %queries)
{
	set_mode($reader, 'stock');
	my $expected = $reader->query($queries{$name});

	set_mode($reader, 'forced');
	evict($reader, 'logged');
	ok($reader->query($queries{$name}) eq $expected, "$name: rows are stock's");
	ok(looked_ahead(explain_analyze($reader, $queries{$name})), "$name: looked ahead");
}

# Replay needs a cleanup lock on each page that VACUUM pruned, so one pin too
# many under an idle cursor would stop it.  Stock keeps the page of the last
# row that it returned; leave that one alone.
$writer->query('VACUUM FREEZE logged');
my $query = 'SELECT id, v FROM logged ORDER BY k, id';
for my $scroll ('NO SCROLL', 'SCROLL')
{
	my $page = '(ctid::text::point)[0]';
	$writer->query(<<~SQL);
		DELETE FROM logged WHERE id IN (SELECT id FROM logged ORDER BY k, id OFFSET 100 LIMIT 3000)
			AND id % 2 = 0 AND $page <> (SELECT $page FROM logged ORDER BY k, id OFFSET 99 LIMIT 1)
		SQL
	$primary->wait_for_catchup($standby);
	set_mode($reader, 'stock');
	my $expected = $reader->query($query);

	set_mode($reader, 'forced');
	evict($reader, 'logged');
	my $rows;
	my $looked_ahead = lookahead_scans_during(
		$reader,
		sub {
			$rows = $reader->query("BEGIN; DECLARE c $scroll CURSOR FOR $query; FETCH 100 FROM c");
			$writer->query('VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) logged');
			$primary->wait_for_catchup($standby);
			$rows .= "\n" . $reader->query('FETCH ALL FROM c; COMMIT');
		});
	ok($rows eq $expected, "$scroll cursor: VACUUM is replayed under it, and rows are stock's");
	ok($looked_ahead, "$scroll cursor: looked ahead");
}

# Feedback keeps the rows that scans need; the rest is vacuumed under them.
$standby->safe_psql('postgres',
	    "ALTER SYSTEM SET hot_standby_feedback = on; "
	  . "ALTER SYSTEM SET wal_receiver_status_interval = 1; "
	  . "ALTER SYSTEM SET max_standby_streaming_delay = '2s'");
$standby->reload;

my $vacuum = { name => 'vacuum', node => $primary, step => sub { vacuum_step('logged') } };
my @writers = ($vacuum, { name => 'writer', node => $primary, step => sub { writer_step('logged') } });
my @scanners =
  map { { name => "reader$_", node => $standby, step => sub { scanner_step('logged') } } } 1, 2;

sub scans_verified { return count_in_output(\@scanners, qr/^verified$/m) }
sub rows_were_removed { return count_in_output([$vacuum], qr/tuples: [1-9]\d* removed/) }

my $looked_ahead = lookahead_scans_during(
	$reader,
	sub {
		run_clients($ENV{PREFETCH_SCAN_SECONDS} // 8, [ @writers, @scanners ],
			has_done_enough => sub { scans_verified() > 20 && rows_were_removed() });
	});
my $verified = scans_verified();

only_expected_errors([ @writers, @scanners ], 'conflict with recovery',
	'scans during replay agree with sequential scans');
cmp_ok($verified, '>', 20, 'scans were verified');
cmp_ok($looked_ahead, '>', $verified / 4, 'scans looked ahead');
ok(rows_were_removed(), 'VACUUM removed rows meanwhile');

# Marks made in recovery would show once the standby is promoted.
$primary->wait_for_catchup($standby);
$standby->promote;
is($reader->query('SELECT test.check_btrees()'), 8, 'amcheck is clean after promotion');

$_->quit for $reader, $writer;
log_is_clean($_) for $primary, $standby;
done_testing();
