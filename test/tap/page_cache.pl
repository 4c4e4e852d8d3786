# The I/O workers copy part of a long scan's pages from the kernel's cache.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'shared_buffers = 64MB', 'enable_sort = off');
plan skip_all => 'this server has no I/O workers' unless io_methods($node);
$node->append_conf('postgresql.conf', 'io_method = worker');
$node->restart;

# One row to a page, in scattered order.
my $session = PrefetchScan::Session->new($node);
$session->query(q{
	CREATE TABLE t (k int PRIMARY KEY, pad text) WITH (fillfactor = 10);
	INSERT INTO t SELECT g, repeat('.', 700) FROM generate_series(1, 4000) g ORDER BY hashint4(g);
	VACUUM (FREEZE, ANALYZE) t;
	CHECKPOINT});
my ($path, $block_size) = split /\|/, $session->query(q{
	SELECT current_setting('data_directory') || '/' || pg_relation_filepath('t'),
		current_setting('block_size')});

$session->query('SET prefetch_scan.debug_force_offload = on');
my $scan = 'SELECT k, length(pad) FROM t WHERE k % 9999 > 0 ORDER BY k';

sub run_in
{
	my ($mode) = @_;
	set_mode($session, $mode);

	# In case the kernel has dropped some pages.
	PostgreSQL::Test::Utils::slurp_file($path);
	$session->query("SELECT test.warm('{t_pkey}')");
	$session->query("SELECT test.evict('{t}')");
	return;
}

sub outcome
{
	my ($mode, $sql) = @_;
	run_in($mode);
	return [ $session->attempt($sql) ];
}

run_in('default');
my $plan = explain_analyze($session, $scan);

# Advice and the stream never have more than effective_io_concurrency in flight.
cmp_ok(counter($plan, 'Average Depth'), '>', 16, 'the workers are given batches');
is($plan->{'Shared Read Blocks'}, 4000, 'every page is read once');
is_deeply(outcome('default', $scan), outcome('stock', $scan), "the rows are stock's");

run_in('default');
$plan = explain_analyze($session, "SELECT k, pad FROM t ORDER BY k LIMIT 3000");
is($plan->{'Shared Read Blocks'}, 3000, 'a bare LIMIT reads no page too many');

run_in('default');
$session->query("BEGIN; DECLARE c NO SCROLL CURSOR FOR $scan; MOVE 2000 FROM c");
is( $session->query(q{
		SELECT count(*) FROM test.pg_buffercache
		WHERE relfilenode = pg_relation_filenode('t') AND pinning_backends > 0}),
	1, 'an idle cursor pins one page');
is($session->query('FETCH c'), '2001|700', 'and goes on where it was');
$session->query('COMMIT');

my $failing = "SELECT 1 / (2000 - k) FROM ($scan OFFSET 0) s";
is_deeply(outcome('default', $failing), outcome('stock', $failing), 'an error ends the scan');

open my $file, '+<:raw', $path or die "open $path: $!";
for my $block (split /\n/, $session->query('SELECT (ctid::text::point)[0] FROM t WHERE k > 3000'))
{
	sysseek $file, $block * $block_size, 0 or die "seek: $!";
	syswrite $file, "\xff" x 24 or die "write: $!";
}
close $file;

run_in('default');
$plan = explain_analyze($session, "$scan LIMIT 3000");
cmp_ok(counter($plan, 'Blocks Unused'), '>', 0, 'batches go past the last row');
like(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/LOG:.*invalid page/,
	'a worker read a bad page, and the query did not fail');

my $stock = outcome('stock', "$scan LIMIT 3001");
like($stock->[1], qr/invalid page/, 'stock fails at the first bad page');
is_deeply(outcome('default', "$scan LIMIT 3001"), $stock, 'and so do we');

$session->quit;
log_is_clean($node);
done_testing();
