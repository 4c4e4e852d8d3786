# What the tests of GiST and HNSW pages share.
package PrefetchScan::Searches;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PrefetchScan::Test;
use Test::More;

our @EXPORT = qw(
  build_index cold_search loaded_blocks reads_ahead wastes_little cursor_holds_no_pins vector_sql
);

# These indexes are built with random choices, which PREFETCH_SCAN_SEED fixes.
# The server has to come from start_metered_node().
sub build_index
{
	my ($session, $definition) = @_;
	$session->query("SELECT test.seed_backend(@{[ $ENV{PREFETCH_SCAN_SEED} // 1 ]}); CREATE INDEX $definition");
	return;
}

# An expression for the same scattered vector whenever $seed has the same value.
sub vector_sql
{
	my ($seed, $dimensions) = @_;
	return "ARRAY(SELECT hashint4(($seed) * 5000 + d) % 100 FROM generate_series(1, $dimensions) d)::vector";
}

sub loaded_blocks
{
	my ($session, $index) = @_;
	return split /\n/, $session->query(qq{
		SELECT relblocknumber FROM test.pg_buffercache
		WHERE relfilenode = pg_relation_filenode('$index') AND relforknumber = 0 ORDER BY 1});
}

# Runs a query with its index evicted, once for its rows and once for its counts.
sub cold_search
{
	my ($session, $mode, $index, $query) = @_;
	my $evict = "SELECT test.evict('{$index}', page_cache => '$mode' = 'default')";

	set_mode($session, $mode);
	$session->query($evict);
	my $rows = $session->query($query);
	$session->query($evict);
	my $plan = explain_analyze($session, $query);
	return {
		rows => $rows,
		plan => $plan,
		loaded => scalar(() = loaded_blocks($session, $index)),
		requested => counter($plan, 'Index Blocks Requested'),
		unused => counter($plan, 'Index Blocks Unused')
	};
}

# Tests for stock's rows in stock's order, and that most of the index pages that
# stock reads were requested early and used.  Returns the last search and stock's.
sub reads_ahead
{
	my ($session, $name, $index, $query, @modes) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $stock = cold_search($session, 'stock', $index, $query);
	my $ours;

	ok($stock->{rows} ne '' && $stock->{loaded} > 20, "$name: stock finds rows in $stock->{loaded} pages");
	for my $mode (@modes)
	{
		$ours = cold_search($session, $mode, $index, $query);
		ok($ours->{rows} eq $stock->{rows}, "$name, $mode: stock's rows in stock's order");

		# By default, a walk through adjacent blocks is left to the kernel.
		cmp_ok($ours->{requested} - $ours->{unused}, '>', $mode eq 'forced' ? 0.7 * $stock->{loaded} : 0,
			"$name, $mode: index pages read early");
	}
	return ($ours, $stock);
}

sub wastes_little
{
	my ($session, $name, $index, $query, $free_pages) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $stock = cold_search($session, 'stock', $index, $query);

	$free_pages //= 4;
	for my $mode ('forced', 'default')
	{
		my $ours = cold_search($session, $mode, $index, $query);

		ok($ours->{rows} eq $stock->{rows}, "$name, $mode: stock's rows");
		cmp_ok($ours->{loaded}, '<=', 2 * $stock->{loaded} + $free_pages, "$name, $mode: pages loaded");
		cmp_ok($ours->{unused}, '<=', $stock->{loaded} + $free_pages, "$name, $mode: pages requested in vain");
	}
	return;
}

sub cursor_holds_no_pins
{
	my ($session, $name, $index, $query) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (%rows, %loaded);

	for my $mode ('stock', 'forced')
	{
		set_mode($session, $mode);
		$session->query("SELECT test.evict('{$index}'); BEGIN; DECLARE c NO SCROLL CURSOR FOR $query");
		$rows{$mode} = $session->query('FETCH 1 FROM c');
		$rows{$mode} .= $session->query('SAVEPOINT s; FETCH 100 FROM c; ROLLBACK TO s');
		is($session->query("SELECT test.pinned('{$index}')"), 0, "$name, $mode: an idle cursor pins no index page");
		$loaded{$mode} = () = loaded_blocks($session, $index);
		$rows{$mode} .= $session->query('FETCH 500 FROM c; COMMIT');
	}
	ok($rows{forced} eq $rows{stock}, "$name: a cursor has stock's rows");
	cmp_ok($loaded{forced}, '<=', 2 * $loaded{stock} + 4, "$name: pages loaded for a cursor");
	return;
}

1;
