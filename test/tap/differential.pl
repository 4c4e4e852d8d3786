# Generate tables, indexes, cache states, queries, cursor moves and writes.  Run
# each with the extension and on stock, and compare the rows, their order,
# notices, errors and the rows sent before them, each node's row counts, predicate
# locks, and the work: sort methods, blocks and memory.
#
#   PREFETCH_SCAN_QUERIES   how many cases to run (default 3000)
#   PREFETCH_SCAN_SEED      the seed of the first round (default 1)
#   PREFETCH_SCAN_KINDS     a pattern; only cases of these kinds are run
#   PREFETCH_SCAN_MODES     likewise for "seeded", "forced" and "default"
#
# A round makes new tables and runs 1500 cases on them.  Each round takes the
# next seed and depends on nothing else, so its seed alone repeats it.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use JSON::PP qw(decode_json);
use List::Util qw(all any first max min);
use PostgreSQL::Test::Utils;
use PrefetchScan::Generate::Case;
use PrefetchScan::Generate::Hazard;
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Schema;
use PrefetchScan::Generate::Write;
use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

my $round_size = 1500;
my $queries = $ENV{PREFETCH_SCAN_QUERIES} // 2 * $round_size;
my $first_seed = $ENV{PREFETCH_SCAN_SEED} // 1;
my $chosen_kinds = $ENV{PREFETCH_SCAN_KINDS} // '.';
my $chosen_modes = $ENV{PREFETCH_SCAN_MODES} // '.';

die "no mode matches $chosen_modes" unless any { /$chosen_modes/ } qw(seeded forced default);

my $node = start_metered_node('main', 'shared_buffers = 96MB',
	'log_min_error_statement = panic', 'full_page_writes = off', 'max_locks_per_transaction = 256');
my $has_vector = has_extension($node, 'vector');

my $template_sql =
  'CREATE EXTENSION pg_trgm; CREATE ROLE writer;' . ($has_vector ? 'CREATE EXTENSION vector;' : '') . hazard_objects_sql();
$node->safe_psql('postgres', $template_sql);

# Any other error on stock means that the generator wrote bad SQL.
my $intended_error = join '|', 'division by zero',
  'more than one row returned', 'cursor can only scan forward',
  'current transaction is aborted',
  'cursor "\w+" (does not exist|does not have|is not positioned|is not a simply)',
  'savepoint "s" does not exist', 'portal "\w+" cannot be run',
  'can only be used in transaction blocks', 'no transaction in progress',
  'violates (unique|check|foreign key|row-level)', 'no partition of relation',
  'cannot affect row a second time', 'invalid input syntax for type integer: "x',
  'invalid ON UPDATE specification', 'already modified by an operation triggered',
  'moving row to another partition during a BEFORE',

  # Rounding can put a polygon nearer than its bounding box.
  'index returned tuples in wrong order';

# A test for a plan with a node whose properties match all of these patterns.
sub has_node
{
	my (%patterns) = @_;
	return sub {
		any {
			my $node = $_;
			all { ($node->{$_} // '') =~ /^(?:$patterns{$_})$/ } keys %patterns
		} plan_nodes(shift);
	};
}

my $some = '[1-9].*';

# What a sample of the plans must show between them.
my %plan_features = (
	'plain scans' => sub { looked_ahead(shift, 'PrefetchIndexScan') },
	'index-only scans' => sub { looked_ahead(shift, 'PrefetchIndexOnlyScan') },
	'leaf hints' => sub { counter(shift, 'Index Blocks Requested') },
	'buffered join rows' => sub { counter(shift, 'Rows Buffered') },
	'backward scans' => has_node('Look-Ahead' => 1, 'Scan Direction' => 'Backward'),
	'top-N sorts' => has_node('Sort Method' => 'top-N heapsort'),
	'parallel bitmaps' => has_node('Node Type' => 'Bitmap Heap Scan', 'Parallel Aware' => 1),
	'lossy bitmaps' => has_node('Lossy Heap Blocks' => $some, 'Exact Heap Blocks' => $some),
	'rescanned bitmaps' => has_node('Exact Heap Blocks' => $some, 'Actual Loops' => '\d\d+'),
	'GiST pages' => has_node('Index Name' => 't2.*_(p|r|word)_idx.*', 'Index Blocks Requested' => $some),
	$has_vector ? ('HNSW pages' => has_node('Index Name' => '.*_v_idx.*', 'Index Blocks Requested' => $some)) : (),

	# Before 18, stock's nodes cannot show counters.
	$node->pg_version < 18
	? ()
	: ( 'TOAST pages' => has_node('Node Type' => 'Nested Loop|Aggregate|Result', 'Blocks Requested' => $some),
		'bitmap pages' => has_node('Node Type' => 'Bitmap Heap Scan', 'Blocks Requested' => $some),
		'pages of later partitions' => has_node('Node Type' => '.*Append', 'Index Blocks Requested' => $some)),
	map { $_ => has_node('Node Type' => $_) } 'BitmapAnd', 'BitmapOr', 'Append', 'Merge Append');

my (%ran, %looked_ahead, %failed, %plans_with, $counts_compared);

sub script
{
	return join '', map { /^\\/ || /(?:;|;\n|\\\.|\\gset)\z/ ? "$_\n" : "$_;\n" } @_;
}

# Run a script in which "\echo @@ name" starts a section, and return each
# section's rows and messages.
sub run_sections
{
	my ($script) = @_;
	my ($input, $output) = map { "$PostgreSQL::Test::Utils::tmp_check/round.$_" } qw(sql out);

	unlink $input;
	append_to_file($input, $script);
	IPC::Run::run([ 'psql', '-XAtq', '-v', 'SHOW_CONTEXT=never', '-d', $node->connstr('round') ],
		'<', $input, '>&', $output);
	my (undef, %sections) = split /^\@\@ (.*)\n/m, slurp_file($output), -1;
	return \%sections;
}

sub seed_and_mode_sql
{
	my ($mode, $seed) = @_;
	return "SET prefetch_scan.debug_seed = $seed; " . mode_sql($mode eq 'seeded' ? 'default' : $mode);
}

# The meter stops before the checks, or else at the end.
sub one_run
{
	my ($case, $n, $side) = @_;
	my @checks = @{ $case->{checks} };

	return "\\echo \@\@ $n $side start", $side eq 'stock' ? () : @{ $case->{chill} },
	  seed_and_mode_sql($side eq 'stock' ? ('stock', 0) : @$case{qw(mode seed)}) =~ s/; /\\; /gr,
	  @{ $case->{begin} }, start_meter_sql($case->{counts_rows}),
	  "\\echo \@\@ $n $side", @{ $case->{sql} },
	  @checks ? ('SELECT FROM test.read_meter()\; SET LOCAL enable_seqscan = on', @checks) : (),
	  @{ $case->{end} },
	  "\\echo \@\@ $n $side end", read_meter_sql();
}

# Whichever runs first prunes pages and marks dead entries, which spares the
# others work.  So the run whose work is compared comes after stock's, and some
# cases have an extra run that meets the dead entries unmarked.
sub sides
{
	my ($case) = @_;
	return $case->{extra_run} ? 'extra' : (), 'stock', 'ours';
}

sub all_runs
{
	my ($case, $n) = @_;
	my ($first, @later) = sides($case);
	my @restore = $case->{after_stock} ? () : ("\\echo \@\@ $n restore", 'SELECT test.evict_new_buffers()');

	return "\\echo \@\@ $n prepare", @{ $case->{changes} }, @{ $case->{prepare} },
	  'SELECT test.remember_buffers()', one_run($case, $n, $first),
	  map { (@restore, one_run($case, $n, $_)) } @later;
}

sub explain_run
{
	my ($case, $n) = @_;
	return "\\echo \@\@ $n plan start", seed_and_mode_sql('forced', 0), @{ $case->{begin} },
	  'SET LOCAL client_min_messages = warning',
	  "\\echo \@\@ $n plan", "EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) $case->{query}", 'ROLLBACK';
}

sub first_difference
{
	my ($case, $stock, $ours) = @_;
	return if $stock eq $ours;

	# An error's detail can show a random uuid.
	s/[0-9a-f]{8}-[0-9a-f-]{27}/uuid/g for $case->{writes} ? ($stock, $ours) : ();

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
	  $line + 1, $#stock, $#ours, map { substr $_->[$line] // '(end)', 0, 200 } \@stock, \@ours;
}

sub work_of
{
	my ($sections, $run) = @_;
	return parse_work(@$sections{ "$run start", "$run end" });
}

# psql shows none of the rows that a failing query has sent, but the meter counts them.
sub different_rows
{
	my ($case, $stock, $ours) = @_;

	return "sent $ours->{sent} rows, stock $stock->{sent}" if $ours->{sent} != $stock->{sent};
	return different_counts($stock, $ours);
}

# What is wrong with case $n, if anything.
sub find_problem
{
	my ($case, $n, $sections) = @_;

	return 'the server went away' unless exists $sections->{"$n done"};
	for my $part ('prepare', 'stock start', 'ours start', 'stock', 'plan')
	{
		my $output = $sections->{"$n $part"} // next;
		return "in the section \"$part\": $1"
		  if $output =~ /^((?:ERROR|WARNING):(?!.*(?:$intended_error)).*)/m;
	}
	for my $side (sides($case))
	{
		my $difference = first_difference($case, @$sections{ "$n stock", "$n $side" })
		  // different_rows($case, map { work_of($sections, "$n $_") } 'stock', $side);
		return $difference if $difference;
	}
	return excess_work(
		work_of($sections, "$n stock"), work_of($sections, "$n ours"),
		forced => $case->{mode} eq 'forced',
		seeded => $case->{mode} eq 'seeded',
		failed => scalar($sections->{"$n stock"} =~ /^(ERROR:|INFO:  caught)/m),
		%$case{qw(after_stock work_mem depth indexes statements)});
}

sub count_coverage
{
	my ($case, $n, $sections) = @_;
	my $looked = work_of($sections, "$n ours")->{requested} > 0;
	my $plan = $sections->{"$n plan"} // '';

	for my $group ('all', $case->{kind}, $case->{cache}, $case->{method} // ())
	{
		$ran{$group}++;
		$looked_ahead{$group} += $looked;
	}
	$counts_compared += have_same_plans(map { work_of($sections, "$n $_") } qw(stock ours));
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
	my $statements = script(map { @$_ } @$case{qw(prepare begin sql)});

	append_to_file(
		$path,
		script('\o /dev/null', 'CREATE EXTENSION prefetch_scan', $PrefetchScan::Test::helpers_sql,
			$PrefetchScan::Work::work_sql, $template_sql,
			'SET enable_seqscan = off', 'SET enable_bitmapscan = off', 'SET jit = off',
			'SET max_parallel_workers_per_gather = 0', @history, '\o', all_runs($case, $n)));
	diag "seed $seed, case $n ($case->{kind}; $case->{cache}; debug_seed $case->{seed}): $problem\n"
	  . ($statements =~ s/^(.{2000}).+/$1.../gmr)
	  . 'Repeat with ' . join('', map { "$_='$ENV{$_}' " } grep { $ENV{$_} } qw(PREFETCH_SCAN_KINDS PREFETCH_SCAN_MODES))
	  . "PREFETCH_SCAN_SEED=$seed PREFETCH_SCAN_QUERIES=$n, or psql -f $path";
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

sub setup_sql
{
	my ($seed, @tables) = @_;
	return mode_sql('stock'), "SELECT setseed(1.0 / ($seed + 1)), test.seed_backend($seed)",
	  (map { @{ $_->{sql} } } @tables),
	  write_tables_sql(), files_sql(qw(parents plain parted), map { $_->{name} } @tables),
	  $has_vector ? "LOAD 'vector'" : ();
}

# Committed changes before a case.  Those to the rows are made with look-ahead.
sub random_changes
{
	my (@tables) = @_;
	return [
		chance(0.02) ? (mode_sql(pick(qw(stock forced))), random_change(pick(@tables))) : (),
		chance(0.005) ? 'VACUUM parents, plain, parted' : ()
	];
}

sub run_round
{
	my ($seed, $size) = @_;
	srand $seed;

	my $schema = random_schema($has_vector);
	my @tables = (@{ $schema->{tables} }, @$schema{qw(documents events)});
	my @history = setup_sql($seed, @tables);
	my $script = script('\echo @@ setup', @history);
	my (@cases, %explained);

	# EXPLAIN takes a third run, so it gets only the first few cases of each kind.
	my $sample = $seed < $first_seed + 2 ? 12 : 2;

	while (@cases < $size)
	{
		my $case = random_case($schema, $chosen_kinds);
		next unless $case->{mode} =~ /$chosen_modes/;
		my $n = push @cases, $case;

		$case->{changes} = random_changes(@tables);
		$case->{extra_run} = !$case->{after_stock} && chance(0.2);
		$script .= script(all_runs($case, $n),
			$case->{query} && $explained{ $case->{kind} }++ < $sample ? explain_run($case, $n) : (),
			"\\echo \@\@ $n done");
	}
	$script .= script(mode_sql('stock'), 'SET enable_bitmapscan = on',
		'\echo @@ indexes', 'SELECT test.check_btrees() >= 50', map { index_checks($_) } @tables);

	$node->safe_psql('template1', 'DROP DATABASE IF EXISTS round; CREATE DATABASE round TEMPLATE postgres');
	my $sections = run_sections($script);
	die "seed $seed: $1" if $sections->{setup} =~ /^(ERROR:.*)/m;

	my $problems = 0;
	for my $n (1 .. $size)
	{
		my $case = $cases[ $n - 1 ];
		my $problem = find_problem($case, $n, $sections);

		if ($problem)
		{
			my $sort = "$case->{kind}: " . ($problem =~ s/\n.*//sr =~ s/\d+/N/gr);

			$problems++;
			report($seed, $n, $case, $problem, @history) if $failed{$sort}++ < 2 && keys %failed <= 30;
			die 'the server went away' if $problem eq 'the server went away';
		}
		count_coverage($case, $n, $sections);
		push @history, @{ $case->{changes} },
		  $case->{writes} ? map({ map { @$_ } @$case{qw(begin sql end)} } sides($case)) : ();
	}
	is($problems, 0, "seed $seed: $size cases behave as on stock");
	like($sections->{indexes}, qr/\A(t\n)+\z/, "seed $seed: the indexes have every live row");
	return;
}

for (my ($done, $seed) = (0, $first_seed); $done < $queries; $done += $round_size)
{
	run_round($seed++, min($round_size, $queries - $done));
}

diag sprintf '%6d times %s', $failed{$_}, $_ for sort keys %failed;
diag sprintf '%d of %d cases requested blocks early', $looked_ahead{all}, $ran{all};
diag "$counts_compared cases had each node's rows compared";
note sprintf '%-24s %6d of %6d', $_, $looked_ahead{$_}, $ran{$_} for sort keys %ran;
note sprintf '%6d sampled plans show %s', $plans_with{$_}, $_ for sort keys %plans_with;

# A run that only repeats a failure is too short to cover everything.
if ($queries >= 2 * $round_size && !$ENV{PREFETCH_SCAN_KINDS} && !$ENV{PREFETCH_SCAN_MODES})
{
	cmp_ok($looked_ahead{all}, '>', $queries / 3, 'a third of the cases looked ahead');
	cmp_ok($counts_compared, '>', $queries / 3, "a third had each node's rows compared");
	ok($looked_ahead{$_}, "looked ahead: $_")
	  for case_kinds($has_vector), qw(btree hash gist spgist), 'default, cold', 'seeded, as found';
	ok($plans_with{$_}, "plans show $_") for sort keys %plan_features;
}
log_is_clean($node);
done_testing();
