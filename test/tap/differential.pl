# Generate tables, indexes, cache states, queries and cursor moves, and compare
# rows, their order, notices and errors with those of stock index scans.
#
#   PREFETCH_SCAN_QUERIES   how many queries to run (default 2000)
#   PREFETCH_SCAN_SEED      the seed of the first round (default 1)
#
# A round makes new tables and runs 500 queries on them.  Each round takes the
# next seed and depends on nothing else, so its seed alone repeats it.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use JSON::PP qw(decode_json);
use List::Util qw(any first max min);
use PostgreSQL::Test::Utils;
use PrefetchScan::Generate::Case;
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Schema;
use PrefetchScan::Test;
use Test::More;

my $queries = $ENV{PREFETCH_SCAN_QUERIES} // 2000;
my $first_seed = $ENV{PREFETCH_SCAN_SEED} // 1;
my $round_size = 500;
my $reports_left = 5;

my $node = start_node('main', 'shared_buffers = 48MB',
	'log_min_error_statement = panic');
my $has_vector = has_extension($node, 'vector');

my $functions = <<'SQL';
CREATE OR REPLACE FUNCTION test.stable(n int) RETURNS int
LANGUAGE plpgsql STABLE PARALLEL SAFE AS 'BEGIN RETURN n; END';
CREATE OR REPLACE FUNCTION test.trace(place text, id int) RETURNS int
LANGUAGE plpgsql VOLATILE COST 1 AS $$BEGIN RAISE NOTICE '% %', place, id; RETURN id; END$$
SQL

# Any other error on stock means that the generator wrote bad SQL.
my $intended_error = join '|', 'division by zero',
  'more than one row returned', 'cursor can only scan forward',
  'current transaction is aborted',
  'cursor "\w+" (does not exist|does not have|is not positioned|is not a simply)',
  'savepoint "s" does not exist', 'portal "\w+" cannot be run',
  'can only be used in transaction blocks', 'no transaction in progress',

  # Rounding can put a polygon nearer than its bounding box.
  'index returned tuples in wrong order';

# What a sample of the plans must show between them.
my %plan_features = (
	'plain scans' => sub { looked_ahead(shift, 'PrefetchIndexScan') },
	'index-only scans' => sub { looked_ahead(shift, 'PrefetchIndexOnlyScan') },
	'leaf hints' => sub { counter(shift, 'Index Blocks Requested') },
	'buffered join rows' => sub { counter(shift, 'Rows Buffered') },
	'backward scans' => sub {
		any { $_->{'Look-Ahead'} && ($_->{'Scan Direction'} // '') eq 'Backward' }
		custom_nodes(shift);
	});

my (%ran, %looked_ahead, %plans_with);

sub script
{
	return join '', map { /^\\/ ? "$_\n" : s/;?\s*\z/;\n/r } @_;
}

# Run a script in which "\echo @@ name" starts a section, and return each
# section's rows and messages.
sub run_sections
{
	my ($script) = @_;
	my $output = '';

	IPC::Run::run(
		[ 'psql', '-XAtq', '-v', 'VERBOSITY=terse', '-d', $node->connstr('postgres') ],
		'<', \$script, '>&', \$output);
	my (undef, %sections) = split /^\@\@ (.*)\n/m, $output, -1;
	return \%sections;
}

sub extension_run
{
	my ($case, $n) = @_;
	my $count = 'SELECT test.blocks_requested()';

	return "\\echo \@\@ $n prepare", @{ $case->{prepare} }, mode_sql($case->{mode}),
	  "\\echo \@\@ $n before", $count,
	  "\\echo \@\@ $n ours", @{ $case->{sql} },
	  "\\echo \@\@ $n after", $count;
}

sub stock_run
{
	my ($case, $n) = @_;
	return "\\echo \@\@ $n stock", mode_sql('stock'), @{ $case->{sql} };
}

sub explain_run
{
	my ($case, $n) = @_;
	return "\\echo \@\@ $n plan", mode_sql('forced'), $case->{begin},
	  'SET LOCAL client_min_messages = warning',
	  "EXPLAIN (ANALYZE, VERBOSE, TIMING OFF, FORMAT JSON) $case->{query}", 'ROLLBACK';
}

# Whichever runs first prunes pages and marks dead entries, so take turns.
sub case_script
{
	my ($case, $n) = @_;
	my @runs = (\&extension_run, \&stock_run);

	@runs = reverse @runs if chance(0.3);
	push @runs, \&explain_run if $case->{query} && chance(0.1);
	return script("\\echo \@\@ $n change", @{ $case->{changes} },
		map { $_->($case, $n) } @runs);
}

sub first_difference
{
	my ($case, $stock, $ours) = @_;
	return if $stock eq $ours;

	my @stock = split /\n/, $stock, -1;
	my @ours = split /\n/, $ours, -1;
	if ($case->{unordered})
	{
		@stock = sort @stock;
		@ours = sort @ours;
	}
	my $line = first { ($stock[$_] // '(end)') ne ($ours[$_] // '(end)') }
	  0 .. max($#stock, $#ours);
	return unless defined $line;
	return sprintf "line %d differs (stock has %d, ours %d)\n  stock: %s\n  ours:  %s",
	  $line + 1, $#stock, $#ours, $stock[$line] // '(end)', $ours[$line] // '(end)';
}

# What is wrong with case $n, if anything.
sub find_problem
{
	my ($case, $n, $sections) = @_;
	my ($stock, $ours) = @$sections{ "$n stock", "$n ours" };

	return 'the server went away' unless exists $sections->{ ($n + 1) . ' change' };
	for my $part (qw(change prepare before stock plan))
	{
		my $output = $sections->{"$n $part"} // next;
		return "in the section \"$part\": $1"
		  if $output =~ /^((?:ERROR|WARNING):(?!.*(?:$intended_error)).*)/m;
	}
	return first_difference($case, $stock, $ours);
}

sub count_coverage
{
	my ($case, $n, $sections) = @_;
	my $looked = $sections->{"$n after"} > $sections->{"$n before"};
	my $plan = $sections->{"$n plan"} // '';

	for my $group ('all', $case->{kind}, $case->{cache}, $case->{method} // ())
	{
		$ran{$group}++;
		$looked_ahead{$group} += $looked;
	}
	return unless $plan =~ /^\[/;
	$plan = decode_json($plan)->[0]{Plan};
	$plans_with{$_} += !!$plan_features{$_}->($plan) for keys %plan_features;
	return;
}

# Write a script that rebuilds the tables in an empty database and runs the case.
sub report
{
	my ($seed, $n, $case, $problem, @history) = @_;
	my $path = "$PostgreSQL::Test::Utils::log_path/differential_${seed}_$n.sql";
	my $statements = script(@{ $case->{prepare} }, mode_sql($case->{mode}), @{ $case->{sql} });

	append_to_file(
		$path,
		script('\o /dev/null', 'CREATE EXTENSION prefetch_scan', $PrefetchScan::Test::helpers_sql,
			'SET enable_seqscan = off', 'SET enable_bitmapscan = off',
			'SET max_parallel_workers_per_gather = 0', @history,
			@{ $case->{prepare} },
			'\o ours.out', '\warn ours', mode_sql($case->{mode}), @{ $case->{sql} },
			'\o stock.out', '\warn stock', mode_sql('stock'), @{ $case->{sql} }));
	diag "seed $seed, query $n ($case->{kind}; $case->{cache}): $problem\n$statements"
	  . "Repeat with PREFETCH_SCAN_SEED=$seed PREFETCH_SCAN_QUERIES=$n, or psql -f $path";
	return;
}

# A row that a scan wrongly marked dead is missing from stock's scans as well,
# so only a comparison with the heap can find it.
sub index_checks
{
	my ($table) = @_;
	my %finds_all = (
		a => "a = ANY (ARRAY(SELECT DISTINCT a FROM $table->{name}))",
		b => 'b = ANY (ARRAY[0, 1, 2, 3, 4, 5, 6, 7, 8, 9])',
		p => "p <@ box '(-9, -9), (200, 200)'",
		shape => "shape && polygon(box '(-9, -9), (200, 200)')",
		r => "r && '(,)'");

	return map {
		my $count = "SELECT count(u) FROM $table->{name} WHERE";
		"SELECT ($count $_) = ($count ($_) IS TRUE)"
	} map { $finds_all{ $_->{column} } // () } @{ $table->{others} };
}

sub run_round
{
	my ($seed, $size) = @_;
	srand $seed;

	my @tables = map { random_table("t$_", $has_vector) } 1 .. 3;
	my @history = (
		mode_sql('stock'), $functions,
		$has_vector ? 'CREATE EXTENSION IF NOT EXISTS vector' : (),
		'DROP TABLE IF EXISTS t1, t2, t3', 'SELECT setseed(1.0 / ' . ($seed + 1) . ')',
		map { @{ $_->{sql} } } @tables);
	my $script = script('\echo @@ setup', @history);
	my @cases;

	for my $n (1 .. $size)
	{
		my $case = $cases[$n] = random_case(\@tables);
		$case->{changes} =
		  [ chance(0.04) ? (mode_sql('stock'), random_change(pick(@tables))) : () ];
		$script .= case_script($case, $n);
	}
	$script .= script('\echo @@ ' . ($size + 1) . ' change',
		mode_sql('stock'), 'SET enable_bitmapscan = on',
		'\echo @@ indexes', 'SELECT test.check_btrees() >= 12',
		map { index_checks($_) } @tables);

	my $sections = run_sections($script);
	die "seed $seed: $1" if $sections->{setup} =~ /^(ERROR:.*)/m;

	my $problems = 0;
	for my $n (1 .. $size)
	{
		my $case = $cases[$n];
		my $problem = find_problem($case, $n, $sections);

		push @history, @{ $case->{changes} };
		if (!$problem)
		{
			count_coverage($case, $n, $sections);
		}
		else
		{
			$problems++;
			report($seed, $n, $case, $problem, @history) if $reports_left-- > 0;
			die 'the server went away' if $problem eq 'the server went away';
		}
		push @history, @{ $case->{sql} } if $case->{writes};
	}
	is($problems, 0, "seed $seed: $size queries behave as on stock");
	like($sections->{indexes}, qr/\A(t\n)+\z/, "seed $seed: the indexes have every live row");
	return;
}

for (my ($done, $seed) = (0, $first_seed); $done < $queries; $done += $round_size)
{
	run_round($seed++, min($round_size, $queries - $done));
}

diag sprintf '%d of %d queries looked ahead', $looked_ahead{all}, $ran{all};
note sprintf '%-20s %6d of %6d', $_, $looked_ahead{$_}, $ran{$_} for sort keys %ran;

# A run that only repeats a failure is too short to cover everything.
if ($queries >= 2000)
{
	cmp_ok($looked_ahead{all}, '>', $queries / 3, 'a third of the queries looked ahead');
	ok($looked_ahead{$_}, "looked ahead: $_")
	  for case_kinds(), qw(btree hash gist spgist), 'default, evicted', 'default, cold';
	ok($plans_with{$_}, "plans show $_") for sort keys %plan_features;
}
log_is_clean($node);
done_testing();
