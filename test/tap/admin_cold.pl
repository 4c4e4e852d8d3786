# prefetch_scan_compare's cold mode evicts what the statement reads, and only that.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use PrefetchScan::Session;
use PrefetchScan::Test;
use Test::More;

my $node = start_node('main');
my $session = PrefetchScan::Session->new($node);

$session->query(
	q{CREATE TABLE docs (id int, k int, body text) PARTITION BY RANGE (id);
	CREATE TABLE near PARTITION OF docs FOR VALUES FROM (0) TO (2000);
	CREATE TABLE far PARTITION OF docs DEFAULT;
	ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;
	INSERT INTO docs SELECT g, g * 7 % 4000, repeat('x', CASE WHEN g % 20 = 0 THEN 9000 ELSE 200 END)
		FROM generate_series(0, 3999) g;
	CREATE INDEX ON docs (k);
	CREATE INDEX ON docs (id);
	ANALYZE docs;});

my $toast = $session->query("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'near'");
my @scanned = ('near', 'near_k_idx', $toast, "${toast}_index");
my @others = qw(far far_k_idx near_id_idx);

# The relations of which shared buffers hold more than the planner would read.
sub in_shared_buffers
{
	return [
		grep {
			$session->query("SELECT count(*) FROM test.pg_buffercache
				WHERE relfilenode = pg_relation_filenode('$_') AND relblocknumber > 0")
		} @_
	];
}

sub share_in_page_cache
{
	my ($relation) = @_;
	my $path = $node->data_dir . '/' . $session->query("SELECT pg_relation_filepath('$relation')");
	my ($bytes) = run_command([ qw(fincore --bytes --noheadings --output RES), $path ]);
	return $bytes / -s $path;
}

# The plan has these relations but never reads them, so they stay as evicted.
$session->query("SELECT test.warm('{" . join(',', @scanned, @others) . "}')");
my $idle_query = 'SELECT * FROM near ORDER BY k LIMIT 0';
$session->query("SELECT prefetch_scan_compare('$idle_query')");
is_deeply(in_shared_buffers(@scanned), \@scanned, 'nothing is evicted by default');

$session->query("SELECT prefetch_scan_compare('$idle_query', cold => true)");
is_deeply(in_shared_buffers(@scanned, @others),
	\@others, 'the table, its TOAST data and the index leave shared buffers; others stay');

SKIP:
{
	my ($file_system) = run_command([ qw(stat --file-system --format=%T), $node->data_dir ]);
	skip 'needs fincore, and files that are not in memory only', 2
	  if $file_system eq 'tmpfs' || !grep { -x "$_/fincore" } split /:/, $ENV{PATH};

	is(share_in_page_cache('near') + share_in_page_cache($toast), 0, "and the kernel's cache");
	cmp_ok(share_in_page_cache('far'), '>', 0, 'where others stay as well');
}

my $pages = $session->query(
	"SELECT (pg_relation_size('near') + pg_relation_size('far')) / current_setting('block_size')::int");
for my $method (qw(indexscan bitmapscan seqscan))
{
	$session->query("SET enable_indexscan = off; SET enable_$method = on");
	is( $session->query(
			"SELECT blocks_read >= $pages, rows, results_equal
			 FROM prefetch_scan_compare('SELECT id FROM docs WHERE k >= 0', cold => true)"),
		"t|4000|t\nt|4000|t",
		"every $method run reads all partitions again");
	$session->query('RESET ALL');
}

# None of these statements has "near" or its index in its plan.
$session->query(
	q{CREATE UNIQUE INDEX ON near (k);
	CREATE FUNCTION has_key(key int) RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE
		AS 'BEGIN RETURN (SELECT id FROM near WHERE k = key) IS NOT NULL; END';
	CREATE FUNCTION check_key() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM has_key(NEW.k); RETURN NEW; END';
	CREATE TABLE checked (k int);
	CREATE TRIGGER checked AFTER INSERT ON checked FOR EACH ROW EXECUTE FUNCTION check_key();
	CREATE TABLE referring (k int REFERENCES near (k) DEFERRABLE INITIALLY DEFERRED);
	CREATE TABLE keys AS SELECT k FROM near;});
my $near_pages = $session->query("SELECT pg_relation_size('near') / current_setting('block_size')::int");
for (
	[ 'a function', 'SELECT has_key(k) FROM keys' ],
	[ 'a trigger', 'INSERT INTO checked TABLE keys' ],
	[ 'a deferred foreign key', 'INSERT INTO referring TABLE keys' ],
	[
		'a function in a parallel worker', 'SELECT has_key(k) FROM keys',
		'SET debug_parallel_query = on; SET max_parallel_workers_per_gather = 1;'
	])
{
	my ($reader, $query, $setup) = (@$_, '');
	is( $session->query(
			"$setup SELECT min(blocks_read) >= $near_pages
			 FROM prefetch_scan_compare('$query', cold => true, rounds => 1, writes => true)"),
		't',
		"what $reader reads is evicted");
	$session->query('RESET ALL');
}

is( $session->query(
		"CREATE TEMP TABLE scratch AS SELECT 1;
		 SELECT sum(rows) FROM prefetch_scan_compare('TABLE scratch', cold => true)"),
	2,
	'temporary tables are left alone');

$session->quit;
log_is_clean($node);
done_testing();
