# A scan that stops early wastes little: nothing under an unfiltered LIMIT, and
# otherwise at most as many pages as it needed, plus four.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main');
my $session = PrefetchScan::Session->new($node);

$session->query(q{
	CREATE TABLE t AS
		SELECT id, id * 7919 % 10000 AS scattered, id / 256 * 256 + id * 37 % 256 AS jitter,
			repeat('.', 700) AS pad
		FROM generate_series(0, 9999) id;
	CREATE INDEX ON t (id);
	CREATE INDEX ON t (scattered);
	CREATE INDEX ON t (jitter);
	ANALYZE t;
	CHECKPOINT});

# Pages that were only advised never reach shared buffers, so the extension's
# own count of unused ones is checked as well.
sub run_cold
{
	my ($mode, $query) = @_;

	set_mode($session, $mode);
	$session->query("SELECT test.evict('{t}', page_cache => '$mode' = 'default')");
	my $plan = explain_analyze($session, $query);
	my $loaded = $session->query(q{
		SELECT count(*) FROM test.pg_buffercache
		WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0});
	return { plan => $plan, loaded => $loaded, rows => $session->query($query) };
}

sub check
{
	my ($name, $query, $allowance) = @_;
	my $stock = run_cold('stock', $query);
	my $allowed = $allowance->($stock->{loaded});

	for my $mode ('forced', 'default')
	{
		my $ours = run_cold($mode, $query);

		ok($ours->{rows} eq $stock->{rows}, "$name, $mode: stock's rows");
		ok(looked_ahead($ours->{plan}), "$name, $mode: it looked ahead")
		  if $mode eq 'forced' || ($stock->{loaded} > 60 && $name !~ /^id/);    # heap order is the kernel's
		cmp_ok($ours->{loaded}, '<=', $stock->{loaded} + $allowed, "$name, $mode: pages loaded");
		cmp_ok(counter($ours->{plan}, 'Blocks Unused'), '<=', $allowed,
			"$name, $mode: pages requested in vain");
	}
	return;
}

for my $order ('scattered', 'id', 'jitter DESC')
{
	for my $count (1, 7, 250)
	{
		my $query = 'SELECT id, length(pad) FROM t';
		my $doubled = sub { $_[0] + 4 };

		check("$order, LIMIT $count", "$query ORDER BY $order OFFSET 2 LIMIT $count", sub { 0 });
		check("$order, filtered LIMIT $count",
			"$query WHERE id % 3 = 0 ORDER BY $order LIMIT $count", $doubled);
		check("$order, stopped by a window function at $count",
			"SELECT * FROM (SELECT *, row_number() OVER () AS n FROM ($query ORDER BY $order) q) w WHERE n <= $count",
			$doubled);
	}
}

$session->quit;
log_is_clean($node);
done_testing();
