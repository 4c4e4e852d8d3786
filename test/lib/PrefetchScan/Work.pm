# Compares the work that statements take with the extension and on stock.
#
#   my $node = start_metered_node('main');
#   my $stock = measure($session, 'stock', 'SELECT ...', 'orders');
#   my $ours = measure($session, 'default', 'SELECT ...', 'orders');
#   is(excess_work($stock, $ours, work_mem => 4096), undef);
#
# Work is a hash: the blocks {read} and {hit} in shared buffers, those
# {requested} early and the {unused} ones among them, the peak of memory in
# {kb}, the number of plan {nodes}, the methods of the {sorts}, and the rows
# {sent} to the client.  On request it has the {counts} of each node's rows.
package PrefetchScan::Work;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use PrefetchScan::Test;
use Test::More;

our @EXPORT = qw(
  start_metered_node start_meter_sql read_meter_sql parse_work measure excess_work
  have_same_plans different_counts
);

our $work_sql = slurp_file(dirname(__FILE__) . '/work.sql');

my $spare_blocks = 64;

# A node that looks ahead has a queue, and for each unit of depth a read in flight
# for its table, its TOAST table and their indexes.
my $kb_per_node = 192;
my $kb_per_read = 2;

# Like start_node(), but skips the whole test if the meter is not installed.
sub start_metered_node
{
	my $node = start_node(@_);

	plan skip_all => 'needs "make -C test/work_meter install"'
	  if $node->psql('postgres', "LOAD 'work_meter'", stderr => \my $error) != 0;
	$node->safe_psql('postgres', $work_sql);
	return $node;
}

sub start_meter_sql
{
	my ($count_rows) = @_;
	my $argument = $count_rows ? 'true' : '';

	return "SELECT blocks_requested, blocks_wasted, test.start_meter($argument) FROM prefetch_scan_stats()";
}

sub read_meter_sql
{
	return 'SELECT blocks_requested, blocks_wasted, meter.* FROM test.read_meter() meter, prefetch_scan_stats()';
}

# The work between those two statements, from their output.
sub parse_work
{
	my ($start, $end) = @_;
	my ($requested, $unused) = $start =~ /^(\d+)\|(\d+)\|$/m or die "the meter did not start: $start";
	my %work;

	@work{qw(requested unused read hit kb nodes sorts sent counts)} = split /\|/, $end =~ s/\n//r, -1;
	$work{requested} -= $requested;
	$work{unused} -= $unused;
	$work{sorts} = { split /[=,]/, $work{sorts} };
	$work{counts} = [ map { [ split /=/ ] } split /,/, $work{counts} ];
	return \%work;
}

# Run SQL with these tables and their indexes in no cache.  Returns its work,
# with its rows and messages as {output}.
sub measure
{
	my ($session, $mode, $sql, @tables) = @_;
	my $tables = "'{" . join(',', @tables) . "}'";

	$session->query("SELECT test.evict_blocks(files), test.drop_from_page_cache(files) "
		  . "FROM array_cat(test.files($tables, false), test.files($tables, true)) files");
	set_mode($session, $mode);
	my $start = $session->query(start_meter_sql());
	my $output = join "\n", $session->attempt($sql);
	my $work = parse_work($start, $session->query(read_meter_sql()));

	set_mode($session, 'stock');
	return { %$work, output => $output };
}

# The dead rows that one run leaves behind can give the next another plan.
sub have_same_plans
{
	my ($stock, $ours) = map { join ',', map { $_->[0] } @{ $_->{counts} } } @_;
	return $stock ne '' && $stock eq $ours;
}

# The first node that has not counted stock's rows, or undef.
sub different_counts
{
	my ($stock, $ours) = @_;

	return unless have_same_plans($stock, $ours);
	for my $i (0 .. $#{ $stock->{counts} })
	{
		my ($node, $expected) = @{ $stock->{counts}[$i] };
		my $counted = $ours->{counts}[$i][1];

		return "a node's counts differ\n  $node has rows/loops/removed/removed $counted, on stock $expected"
		  if $counted ne $expected;
	}
	return;
}

sub excess_blocks
{
	my ($stock, $ours, %run) = @_;
	my $spare = $spare_blocks * ($run{statements} // 1);
	my $read = $ours->{read} + ($run{after_stock} ? $stock->{read} : 0);

	# A block that was only advised never gets to shared buffers, so unused ones
	# count as read.  A forced run, though, requests cached blocks too.
	$read += $ours->{unused} unless $run{forced};
	return "read $read blocks ($ours->{unused} requested in vain), stock $stock->{read} and hit $stock->{hit}"
	  if $read > 2 * $stock->{read} + $spare;

	my $accesses = $stock->{read} + $stock->{hit};
	return "requested $ours->{unused} blocks in vain, stock made $accesses accesses"
	  if $ours->{unused} > $accesses + $spare;
	return;
}

# How our work exceeds what stock's allows, or undef.  Both runs start from the
# same shared buffers, unless {after_stock} says that ours found what stock had
# left there.  {work_mem} is in kB, and {depth} is effective_io_concurrency.
# Each of the {statements}, by default one, has its own spare blocks.
# A write looks ahead in {indexes}, each of which is allowed a node's memory.
# {failed} says that an error ended stock's run: rows that were certain to be
# needed then are not, and their blocks do not count.  Nor do those of a
# {seeded} run, whose budget comes from reads that are made up.
sub excess_work
{
	my ($stock, $ours, %run) = @_;
	my $node_kb = $kb_per_node + $kb_per_read * ($run{depth} // 16);

	for my $sort (sort keys %{ $stock->{sorts} })
	{
		my ($expected, $method) = map { $_->{sorts}{$sort} // 'nothing' } $stock, $ours;
		return "sorted by $method, stock by $expected" if $method ne $expected;
	}
	return "took $ours->{kb} kB, stock $stock->{kb} kB for $stock->{nodes} nodes"
	  if $ours->{kb} > $stock->{kb} + $run{work_mem} + $node_kb * ($stock->{nodes} + ($run{indexes} // 0));
	return $run{failed} || $run{seeded} ? undef : scalar excess_blocks($stock, $ours, %run);
}

1;
