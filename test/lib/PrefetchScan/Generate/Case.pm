# One case of the differential test: a transaction, its settings, and the state
# of the caches that it starts from.
#
# {sql} is the transaction and {prepare} sets up the caches.  {unordered} says
# that stock itself may return the rows in any order, {writes} that the case
# leaves dead rows behind, and {query} is its statement if EXPLAIN can run it.
package PrefetchScan::Generate::Case;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PrefetchScan::Generate::Query;
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Scan;

our @EXPORT = qw(random_case case_kinds);

sub relations_sql
{
	my (@tables) = @_;
	my $heaps = "'{" . join(',', map { $_->{name} } @tables) . "}'::regclass[]";
	return ($heaps, "test.indexes($heaps)");
}

sub evict_sql
{
	my ($tables, $page_cache) = @_;
	my ($heaps, $indexes) = relations_sql(@$tables);
	my $period = pick(1, 1, 1, 2, 20, 100);
	my $with_indexes = $page_cache ? 0.1 : 1;	# each file costs a sync

	return sprintf 'SELECT test.evict(%s, %s, %d, %d)',
	  chance($with_indexes)
	  ? weighted(3 => $heaps, 4 => "$heaps || $indexes", 1 => $indexes)
	  : $heaps,
	  $page_cache ? 'true' : 'false', between(1, ($period + 1) / 2), $period;
}

sub random_move
{
	my ($scrolls) = @_;
	my $count = magnitude(1, 300);
	my $move = weighted(
		6 => "FORWARD $count",
		2 => 'NEXT',
		($scrolls ? 4 : 0) => "BACKWARD $count",
		($scrolls ? 4 : 0) => pick(
			'PRIOR', 'FIRST', 'LAST', 'RELATIVE 0', 'BACKWARD ALL',
			"ABSOLUTE $count", "ABSOLUTE -$count", "RELATIVE -$count"),
		0.5 => 'FORWARD ALL');

	return pick('FETCH', 'FETCH', 'FETCH', 'MOVE') . " $move";
}

# One or two cursors that move in turns.
sub cursor_case
{
	my ($tables) = @_;
	my (@sql, @cursors);
	my $hold = chance(0.2) ? 'WITH HOLD' : '';

	for my $name ('one', chance(0.3) ? 'two' : ())
	{
		my $scroll = pick('SCROLL', 'SCROLL', 'NO SCROLL', '');
		my $query = weighted(
			6 => \&scan_query,
			2 => \&nested_loop_query)
		  ->($tables, hazard => chance(0.15) ? pick(qw(error volatile)) : undef);

		push @sql, "DECLARE $name $scroll CURSOR $hold FOR $query->{sql}[0]";

		# A plain cursor scrolls only if its plan happens to allow that.
		push @cursors,
		  [ $name, $scroll eq 'SCROLL' || ($scroll eq '' && chance(0.5)) ];
	}
	for (1 .. between(2, 14))
	{
		my ($name, $scrolls) = @{ pick(@cursors) };
		push @sql, random_move($scrolls) . " FROM $name";
		push @sql, evict_sql($tables) if chance(0.05);
		push @sql, 'COMMIT AND CHAIN' if $hold && chance(0.3);
		push @sql, 'SAVEPOINT s', "FETCH 30 FROM $name", 'ROLLBACK TO s'
		  if chance(0.05);
	}

	# Only a scan that is closed reports its counters; ROLLBACK just drops it.
	push @sql, 'CLOSE ALL' if chance(0.8);
	return { sql => \@sql, cleanup => ['CLOSE ALL'] };
}

sub random_assignment
{
	return pick('u = x.u + 1', 'a = x.a + 5, c = x.c + 5', 'b = (x.b + 1) % 10');
}

sub checksum_sql
{
	my ($table) = @_;
	return "SELECT count(*), sum(hashtext((id, a, b, c, u)::text)) FROM $table->{name}";
}

# A cursor under which its own transaction changes rows and splits leaves.
# The first run moves index entries, so only the order by id is repeatable.
sub writing_cursor_case
{
	my ($tables) = @_;
	my $table = pick(@$tables);
	my $name = $table->{name};
	my $low = between(0, $table->{rows} / 2);
	my ($scroll, $columns, $lock) =
	  (pick('NO SCROLL', ''), pick('id', 'id, a, u'), pick('', '', 'FOR UPDATE'));
	my @sql = "DECLARE one $scroll CURSOR FOR SELECT $columns FROM $name WHERE id > $low ORDER BY id $lock";

	# Over an index-only scan, stock's CURRENT OF misses a redirected row while its
	# page is all-visible, so the first run would change the outcome of the second.
	my $current = $columns eq 'id' && !$lock ? undef : 'CURRENT OF one';

	for (1 .. between(2, 6))
	{
		my $first = $low + between(0, 300);
		my $rows = pick("id BETWEEN $first AND $first + " . magnitude(1, 100), $current, $current)
		  // "id = $first";

		push @sql, 'FETCH ' . magnitude(1, 100) . ' FROM one',
		  pick("UPDATE $name x SET @{[ pick('u = u + 1', 'a = a + 1, c = -c') ]}",
			"DELETE FROM $name")
		  . " WHERE $rows";
	}
	return { sql => [ @sql, 'CLOSE one', checksum_sql($table) ], writes => 1 };
}

sub dml_case
{
	my ($tables) = @_;
	my $table = pick(@$tables);
	my $scan = btree_scan($table, 'x', magnitude(10, 300));
	my $probe = probe_scan(pick(@$tables), 'y', 'x');
	my ($target, $rows) = (from_sql($scan), where_sql($scan));
	my ($other, $on) = (from_sql($probe), where_sql($probe));
	my $set = random_assignment();
	my $joins = $probe->{fanout} < 4 ? 1 : 0;

	my $write = weighted(
		3 => "UPDATE $target SET $set WHERE $rows RETURNING x.id, x.a, x.u",
		2 => "DELETE FROM $target WHERE $rows RETURNING x.id",
		$joins => "UPDATE $target SET $set FROM $other WHERE $rows AND $on RETURNING x.id",
		$joins => "WITH gone AS (DELETE FROM $target WHERE $rows RETURNING x.*) "
		  . "SELECT x.id, y.id FROM gone x LEFT JOIN $other ON $on",
		1 => "MERGE INTO $target USING (SELECT x.id FROM $target WHERE $rows) y "
		  . "ON x.id = y.id WHEN MATCHED AND x.b = 3 THEN DELETE "
		  . "WHEN MATCHED THEN UPDATE SET $set");
	my $read_back = "SELECT x.id, x.a, x.u FROM $target WHERE $rows";

	return {
		sql => [ $write, $read_back, checksum_sql($table) ],
		unordered => 1,
		writes => 1
	};
}

# Rows that were pulled early must not be locked.
sub locking_case
{
	my ($tables) = @_;
	my $scan = btree_scan(pick(@$tables), 'x', magnitude(50, 500));
	my $probe = probe_scan(pick(@$tables), 'y', 'x');

	$scan->{columns} = ['x.*'];
	my $locked = select_sql($scan) . ' FOR ' . pick('UPDATE', 'SHARE', 'UPDATE SKIP LOCKED');
	my $outer = { %$scan, table => { name => "($locked)" }, columns => ['x.id'], where => [], order => '' };
	add_join($outer, $probe, pick('LEFT JOIN', 'NOT EXISTS')) if chance(0.7);

	return {
		sql => [
			select_sql($outer) . ' LIMIT ' . magnitude(1, 200),
			"SELECT count(*), sum(id) FROM $scan->{table}{name} "
			  . 'WHERE xmax = pg_current_xact_id()::xid'
		]
	};
}

sub hazard_case
{
	my ($tables, $hazard) = @_;
	return weighted(
		3 => \&scan_query,
		4 => \&nested_loop_query,
		1 => \&subquery_query,
		1 => \&cte_query)->($tables, hazard => $hazard);
}

# Name, weight and generator.
my @kinds = (
	[ 'scan', 32, \&scan_query ],
	[ 'nested loop', 18, \&nested_loop_query ],
	[ 'subquery', 5, \&subquery_query ],
	[ 'merge join', 5, \&merge_join_query ],
	[ 'CTE', 3, \&cte_query ],
	[ 'parallel', 2, \&parallel_query ],
	[ 'error', 9, sub { hazard_case(@_, 'error') } ],
	[ 'volatile', 5, sub { hazard_case(@_, 'volatile') } ],
	[ 'cursor', 14, \&cursor_case ],
	[ 'writing cursor', 3, \&writing_cursor_case ],
	[ 'DML', 3, \&dml_case ],
	[ 'row locks', 2, \&locking_case ]);

sub case_kinds
{
	return map { $_->[0] } @kinds;
}

sub random_settings
{
	return (
		effective_io_concurrency => weighted(6 => 16, 4 => pick(1, 2, 5, 64, 300), 0.2 => 0),
		io_combine_limit => pick(1, 2, 5, 16, 16, 16),
		'prefetch_scan.debug_force_offload' => pick('on', 'off'),
		work_mem => pick("'64kB'", "'4MB'"),
		chance(0.03) ? (debug_parallel_query => 'on', max_parallel_workers_per_gather => 1) : (),
		random_page_cost => pick(1.1, 4),
		enable_sort => 'off',
		enable_material => 'off',
		enable_hashjoin => 'off',
		enable_mergejoin => 'off');
}

# The mode, the name of the cache state, and the statements that produce it.
sub random_cache_state
{
	my (@tables) = @_;
	my ($heaps, $indexes) = relations_sql(@tables);
	my $warm = "SELECT test.warm($heaps || $indexes)";

	return @{
		weighted(
			6 => [ 'forced', 'as found' ],
			5 => [ 'forced', 'evicted', evict_sql(\@tables) ],
			4 => [ 'default', 'cached', $warm ],
			3 => [ 'default', 'evicted', evict_sql(\@tables) ],
			1 => [ 'default', 'cold', evict_sql(\@tables, 1) ])
	};
}

sub random_case
{
	my ($tables) = @_;
	my ($kind, undef, $generate) = @{ weighted(map { ($_->[1], $_) } @kinds) };
	my $case = $generate->($tables);
	my @statements = @{ $case->{sql} };
	my %settings = (random_settings(), %{ $case->{settings} // {} });
	my $isolation =
	  weighted(5 => 'READ COMMITTED', 2 => 'REPEATABLE READ', 2 => 'SERIALIZABLE');
	my $begin = join '\; ', "BEGIN ISOLATION LEVEL $isolation",
	  map { "SET LOCAL $_ = $settings{$_}" } sort keys %settings;
	my ($mode, $cache, @prepare) =
	  random_cache_state(grep { "@statements" =~ /\b$_->{name}\b/ } @$tables);

	return {
		%$case,
		kind => $kind,
		mode => $mode,
		cache => "$mode, $cache",
		prepare => \@prepare,
		begin => $begin,
		query => @statements == 1 && $kind ne 'error' ? $statements[0] : undef,
		sql => [ $begin, @statements, 'ROLLBACK', @{ $case->{cleanup} // [] } ]
	};
}

1;
