# Concurrent writers, VACUUM and scanners on the tables of workload.sql.
#
# A client is a hash: a {name}, its {node}, and {step}, which returns a few
# random statements.  run_clients() adds {output}, its rows and messages.
package PrefetchScan::Workload;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use IPC::Run;
use PostgreSQL::Test::Utils;
use PrefetchScan::Generate::Random;
use PrefetchScan::Test;
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT = qw(
  create_workload_tables writer_step vacuum_step scanner_step random_scan
  run_clients count_in_output only_expected_errors
);

my $rows = 30000;
my $workload_sql = slurp_file(dirname(__FILE__) . '/workload.sql');

sub create_workload_tables
{
	my ($node, @tables) = @_;
	$node->safe_psql('postgres', join ';', $workload_sql,
		map { "SELECT test.fill('$_', 1, $rows); VACUUM ANALYZE $_" } @tables);
	return;
}

sub random_range
{
	my ($shortest, $longest) = @_;
	my $length = magnitude($shortest, $longest);
	my $low = between(1, $rows - $length);
	return ($low, $low + $length);
}

sub range_sql
{
	return sprintf 'BETWEEN %d AND %d', random_range(@_);
}

# Deleted ranges empty whole leaves; filling them again splits leaves and
# reuses TIDs.
sub writer_step
{
	my ($table) = @_;
	my $fill = sprintf "SELECT test.fill('$table', %d, %d)", random_range(1000, 4000);
	my $write = weighted(
		3 => "UPDATE $table SET v = v + 1 WHERE id " . range_sql(5, 300),
		2 => "UPDATE $table SET k = random() * $rows WHERE k " . range_sql(5, 200),
		2 => "DELETE FROM $table WHERE id " . range_sql(100, 800),
		1 => "DELETE FROM $table WHERE k " . range_sql(100, 800),
		4 => $fill);

	return 'BEGIN', $write, pick('COMMIT', 'COMMIT', 'COMMIT', 'ROLLBACK'),
	  'SELECT pg_sleep(0.02)';
}

sub vacuum_step
{
	my ($table) = @_;
	return "VACUUM (VERBOSE, INDEX_CLEANUP ON, TRUNCATE OFF) $table",
	  'SELECT pg_sleep(0.1)';
}

# A query whose rows have one possible order.
sub random_scan
{
	my ($table, $other) = @_;
	my $way = pick('', 'DESC');
	my $range = range_sql(100, 5000);
	my $keys = join ',', map { between(1, $rows) } 1 .. magnitude(10, 300);
	my $limit = pick('', '', 'LIMIT ' . magnitude(1, 500));
	my ($low, $high) = map { sprintf "'%05d'", $_ } random_range(100, 5000);

	# Pauses give VACUUM time to get between a queued TID and its row.
	my $pause = 'CASE WHEN id % 400 = 0 THEN pg_sleep(0.004)::text END';
	my $by_k = "FROM $table WHERE k $range ORDER BY k $way, id $way $limit";
	my $outer = "FROM $table x";
	my $outer_rows = "x.id @{[ range_sql(100, 1500) ]} ORDER BY x.id $way $limit";
	my $sorted = sub { "SELECT * FROM (@_ OFFSET 0) q ORDER BY q" };

	return pick(
		"SELECT id, k, v, $pause $by_k",
		"SELECT k, id, $pause $by_k",
		"SELECT id, $pause FROM $table WHERE id $range ORDER BY id $way $limit",
		"SELECT id, k FROM $table WHERE id $range AND v > 0 ORDER BY id $way $limit",
		"SELECT left(tag, 5) FROM $table WHERE tag BETWEEN $low AND $high ORDER BY tag $way",
		"SELECT id, v FROM $table WHERE k IN ($keys) ORDER BY k $way, id $way",
		"SELECT id FROM $table WHERE id IN ($keys) ORDER BY id $way",
		"SELECT grp FROM $table WHERE grp < @{[ between(2, 30) ]} ORDER BY grp $way",
		"SELECT x.id, y.v $outer LEFT JOIN $other y ON y.id = x.k WHERE $outer_rows",
		"SELECT x.id $outer WHERE @{[ pick('', 'NOT') ]} EXISTS "
		  . "(SELECT FROM $other y WHERE y.k = x.k + 1) AND $outer_rows",
		$sorted->("SELECT id, v FROM $table WHERE id % 200 = " . between(0, 199)),
		$sorted->(
			"SELECT id, v FROM $table WHERE point(k, id) <@ box(point(0, 0), "
			  . "point(@{[ magnitude(100, 3000) ]}, $rows))"));
}

sub scanner_step
{
	my (@tables) = @_;
	my $table = pick(@tables);
	my $query = '$query$' . random_scan($table, pick(@tables)) . '$query$';
	my @parallel = map { "SET LOCAL $_" } 'max_parallel_workers_per_gather = 1',
	  'parallel_setup_cost = 0', 'parallel_tuple_cost = 0',
	  'min_parallel_index_scan_size = 0', 'min_parallel_table_scan_size = 0';
	my @bitmaps = map { "SET LOCAL $_" } 'enable_bitmapscan = on', 'enable_indexscan = off',
	  'work_mem = ' . pick(64, 4096);

	return mode_sql(pick(qw(forced default))),
	  'SET enable_hashjoin = off; SET enable_mergejoin = off',
	  'SET effective_io_concurrency = ' . pick(1, 4, 16, 16, 64),
	  chance(0.15)
	  ? "SELECT test.evict('$table'::regclass || test.indexes('{$table}'), "
	  . pick('true', 'false', 'false') . ')'
	  : (),
	  'BEGIN', chance(0.05) ? @parallel : (), chance(0.15) ? @bitmaps : (),
	  weighted(
		3 => "SELECT test.verify($query)",
		1 => "SELECT test.verify_cursor($query, " . pick('true', 'false') . ')'),
	  'ROLLBACK';
}

# Connect and run a few steps, so that a client that is killed comes back.
sub start_client
{
	my ($client) = @_;
	my $script = "$PostgreSQL::Test::Utils::tmp_check/$client->{name}.sql";
	my $connection =
	  $client->{node}->connstr('postgres') . " application_name=$client->{name}";

	unlink $script;
	append_to_file($script, join '', map { "$_;\n" } map { $client->{step}->() } 1 .. 10);
	$client->{process} = IPC::Run::start(
		[ 'psql', '-XAtq', '-d', $connection, '-f', $script ],
		'>&', sub { $client->{output} .= $_[0] },
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default,
			name => $client->{name}));
	return;
}

# Keep the clients running for that long, and call {meanwhile} now and then.  A slow
# machine gets more time, until {has_done_enough} returns true.
sub run_clients
{
	my ($seconds, $clients, %hooks) = @_;
	my $deadline = time + $seconds;
	my $last_chance = $deadline + $PostgreSQL::Test::Utils::timeout_default;
	my $has_done_enough = $hooks{has_done_enough} // sub { 1 };

	$_->{output} = '', start_client($_) for @$clients;
	while (time < $deadline || (time < $last_chance && !$has_done_enough->()))
	{
		for my $client (@$clients)
		{
			$client->{process}->pump_nb if $client->{process}->pumpable;
			next if $client->{process}->pumpable;
			$client->{process}->finish;
			start_client($client);
		}
		$hooks{meanwhile}->() if $hooks{meanwhile};
		sleep 0.02;
	}
	$_->{process}->finish for @$clients;
	return;
}

sub count_in_output
{
	my ($clients, $pattern) = @_;
	return scalar map { $_->{output} =~ /$pattern/g } @$clients;
}

# A test that every error or warning that the clients met is an expected one.
sub only_expected_errors
{
	my ($clients, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @unexpected = grep { !/$expected/ }
	  map { $_->{output} =~ /((?:ERROR|FATAL|WARNING):.*)/g } @$clients;

	return is(join("\n", splice @unexpected, 0, 10), '', $name);
}

1;
