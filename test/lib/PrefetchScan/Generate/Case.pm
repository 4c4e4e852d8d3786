# One case of the differential test: a transaction, its settings, and the state
# of the caches that it starts from.
#
# A case has these lists of statements:
#   {begin}    starts the transaction
#   {sql}      is what is measured
#   {checks}   shows its effects
#   {end}      rolls it back
#   {prepare}  sets up shared buffers, once for all runs
#   {chill}    drops files from the kernel's cache, before the extension's run
#
# {unordered} says that stock itself may return the rows in any order, {writes}
# that the case leaves dead rows behind, and {query} is its statement if EXPLAIN
# can run it.  {seed} is for prefetch_scan.debug_seed, and {counts_rows} asks for
# each node's rows to be compared.  The psql variables of files_sql() must be set.
package PrefetchScan::Generate::Case;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use List::Util qw(uniq);
use PrefetchScan::Generate::Lookup;
use PrefetchScan::Generate::Query;
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Scan;
use PrefetchScan::Generate::Speculation;
use PrefetchScan::Generate::Storage;
use PrefetchScan::Generate::Tree;
use PrefetchScan::Generate::Write;

our @EXPORT = qw(random_case case_kinds files_sql);

sub files_sql
{
	my (@names) = @_;
	my @lists = map { ("test.files('{$_}', false) ${_}_heaps", "test.files('{$_}', true) ${_}_indexes") } @names;

	return 'SELECT ' . join(', ', @lists) . ' \gset';
}

# An array of the files of these tables; $parts is "heaps", "indexes" or both.
sub files_of
{
	my ($parts, @names) = @_;
	return join ' || ', map {
		my $name = $_;
		map { ":'${name}_$_'::oid[]" } split / /, $parts
	} @names;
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
	my (@sql, @cursors, $evicts);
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
		$evicts = push @sql, 'SELECT test.evict_blocks(' . files_of('heaps indexes', pick(@$tables)->{name}) . ')'
		  if chance(0.02);
		push @sql, 'COMMIT AND CHAIN' if $hold && chance(0.3);
		push @sql, 'SAVEPOINT s', "FETCH 30 FROM $name", 'ROLLBACK TO s'
		  if chance(0.05);
	}

	# Only a scan that is closed reports its counters; ROLLBACK just drops it.
	push @sql, 'CLOSE ALL' if chance(0.8);
	return { sql => \@sql, cleanup => ['CLOSE ALL'], evicts => $evicts };
}

# The case's query, as a cursor that makes a few moves.
sub as_cursor
{
	my ($case) = @_;
	my $scrolls = chance(0.3);

	return {
		%$case,
		sql => [
			'DECLARE one ' . ($scrolls ? 'SCROLL' : 'NO SCROLL') . " CURSOR FOR $case->{sql}[0]",
			(map { random_move($scrolls) . ' FROM one' } 1 .. between(1, 5)), 'CLOSE one'
		]
	};
}

# The case's query, with a generic plan that runs twice under different limits.
sub as_prepared
{
	my ($case) = @_;

	return {
		%$case,
		sql => [
			"PREPARE query (int) AS SELECT * FROM ($case->{sql}[0]) q LIMIT \$1",
			map { 'EXECUTE query (' . pick(magnitude(1, 100), 'NULL') . ')' } 1, 2
		],
		settings => { %{ $case->{settings} // {} }, plan_cache_mode => 'force_generic_plan' },
		cleanup => ['DEALLOCATE ALL']
	};
}

sub tree_case
{
	my ($tables) = @_;
	my $case = tree_query($tables, hazard => chance(0.25) ? pick(qw(error volatile)) : undef);

	return weighted(6 => $case, 3 => as_cursor($case), 1 => as_prepared($case));
}

sub random_assignment
{
	return pick('u = x.u + 1', 'a = x.a + 5, c = x.c + 5', 'b = (x.b + 1) % 10');
}

sub checksum_sql
{
	my ($table) = @_;
	return "SELECT count(*), sum(hash_record((id, a, b, c, u))) FROM $table->{name}";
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
	return { sql => [ @sql, 'CLOSE one' ], checks => [ checksum_sql($table) ], writes => 1 };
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
		sql => [ $write, $read_back ],
		checks => [ checksum_sql($table) ],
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
		sql => [ select_sql($outer) . ' LIMIT ' . magnitude(1, 200) ],
		checks =>
		  ["SELECT count(*), sum(id) FROM $scan->{table}{name} WHERE xmax = pg_current_xact_id()::xid"]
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

# Out-of-line values that are deleted, replaced or copied.
sub moved_documents_case
{
	my ($schema) = @_;
	my $rows = "x.id = ANY ('{" . join(',', map { between(1, 500) } 1 .. magnitude(3, 40)) . "}')";
	my $stored = (grep { /PARTITION OF/ } @{ $schema->{documents}{sql} }) ? 'documents_0' : 'documents';

	return { sql => ["COPY $stored (id, doc) TO STDOUT"], tables => ['documents'] } if chance(0.05);
	return {
		sql => [
			pick(
				"DELETE FROM documents x WHERE $rows" . pick('', ' RETURNING x.id, md5(x.pad)'),
				"UPDATE documents x SET " . pick('pad = NULL', "doc = '{}'", "pad = x.pad || '.'") . " WHERE $rows",
				"INSERT INTO documents (id, b, pad, doc) SELECT id + 1000, b, pad, doc FROM documents x WHERE $rows")
		],
		checks => ["SELECT count(*), sum(hash_record((id, pad, doc))) FROM documents x WHERE $rows OR id > 1000"],
		unordered => 1,
		indexes => 8,
		writes => 1
	};
}

# A check that reads a whole table takes long on the first one.
sub on_small_tables
{
	my ($generate) = @_;
	return sub { $generate->([ @{ $_[0]{tables} }[ 1, 2 ] ]) };
}

# Adapts a generator that takes only the general tables.
sub on_tables
{
	my ($generate, @arguments) = @_;
	return sub { $generate->($_[0]{tables}, @arguments) };
}

sub on_bitmaps
{
	my $generate = on_tables(@_);
	return sub { with_bitmaps($generate->(@_)) };
}

# Name, weight and generator.
my @kinds = (
	[ 'tree', 8, on_tables(\&tree_case) ],
	[ 'tree, documents', 2, sub { tree_case([ $_[0]{documents}, $_[0]{documents}, $_[0]{tables}[2] ]) } ],
	[ 'scan', 14, on_tables(\&scan_query) ],
	[ 'nested loop', 9, on_tables(\&nested_loop_query) ],
	[ 'subquery', 3, on_tables(\&subquery_query) ],
	[ 'merge join', 2, on_tables(\&merge_join_query) ],
	[ 'CTE', 2, on_tables(\&cte_query) ],
	[ 'parallel', 0.7, on_tables(\&parallel_query) ],
	[ 'error', 5, on_tables(\&hazard_case, 'error') ],
	[ 'volatile', 2.5, on_tables(\&hazard_case, 'volatile') ],
	[ 'cursor', 7, on_tables(\&cursor_case) ],
	[ 'writing cursor', 1, on_small_tables(\&writing_cursor_case) ],
	[ 'DML', 1, on_small_tables(\&dml_case) ],
	[ 'row locks', 1, on_small_tables(\&locking_case) ],
	[ 'top-N sort', 3, \&top_n_query ],
	[ 'selective outer', 3, \&selective_outer_query ],
	[ 'limited inner', 2.5, \&limited_inner_query ],
	[ 'shared CTEs', 1, \&shared_cte_query ],
	[ 'whole row', 1.5, \&whole_row_query ],
	[ 'join subquery', 2, \&join_subquery_query ],
	[ 'partitioned outer', 1.5, \&partitioned_outer_query ],
	[ 'seldom subquery', 1.5, \&seldom_subquery_query ],
	[ 'function key', 1.5, \&function_key_query ],
	[ 'two errors', 3, \&two_errors_query ],
	[ 'domain', 2, \&domain_query ],
	[ 'bitmap', 6, \&bitmap_query ],
	[ 'bitmap, lossy', 0.5, \&lossy_bitmap_query ],
	[ 'bitmap, inner', 2.5, \&bitmap_join_query ],
	[ 'bitmap, parallel', 0.6, on_bitmaps(\&parallel_query, bitmap => 1) ],
	[ 'bitmap, cursor', 1, sub { as_cursor(bitmap_query(@_)) } ],
	[ 'documents', 4, \&document_query ],
	[ 'documents sent', 1.5, \&document_output_query ],
	[ 'GiST', 3, \&gist_query ],
	[ 'GiST join', 2, \&gist_join_query ],
	[ 'HNSW', 2, \&hnsw_query ],
	[ 'partitions', 1.5, \&partitions_query ],
	[ 'INSERT', 2, \&insert_case ],
	[ 'ON CONFLICT', 1.2, \&upsert_case ],
	[ 'UPDATE', 1.2, \&update_case ],
	[ 'DELETE', 0.8, \&delete_case ],
	[ 'MERGE', 0.8, \&merge_case ],
	[ 'COPY', 1, \&copy_case ],
	[ 'nested writes', 1, \&nested_write_case ],
	[ 'joined writes', 2, \&joined_write_case ],
	[ 'claimed rows', 0.7, \&claim_case ],
	[ 'DELETE by ctid', 0.5, \&ctid_delete_case ],
	[ 'moved documents', 0.7, \&moved_documents_case ],
	[ 'single rows', 0.5, \&single_rows_case ]);

sub kinds_for
{
	my ($has_vector) = @_;
	return grep { $has_vector || $_->[0] ne 'HNSW' } @kinds;
}

sub case_kinds
{
	return map { $_->[0] } kinds_for(@_);
}

sub random_settings
{
	return (
		effective_io_concurrency => weighted(6 => 16, 4 => pick(1, 2, 5, 64, 300), 0.2 => 0),
		io_combine_limit => pick(1, 2, 5, 16, 16, 16),
		'prefetch_scan.debug_force_offload' => pick('on', 'off'),
		work_mem => pick(64, 64, 4096),

		# A worker by itself returns its rows in a fixed order.
		chance(0.01)
		? (debug_parallel_query => 'on', max_parallel_workers_per_gather => 1, parallel_leader_participation => 'off')
		: (),
		random_page_cost => pick(1.1, 4),
		enable_sort => 'off',
		enable_material => 'off',
		enable_hashjoin => 'off',
		enable_mergejoin => 'off');
}

# The mode and the state of the caches.  An eviction within the case cannot be
# undone between the runs, so such a case has to start with nothing.
sub random_cache_state
{
	my ($case, @names) = @_;
	my ($mode, $cache) = @{
		weighted(
			8 => [ 'seeded', 'as found' ],
			2 => [ 'seeded', 'evicted' ],
			7 => [ 'forced', 'as found' ],
			4 => [ 'forced', 'evicted' ],
			2 => [ 'default', 'after stock' ],
			2 => [ 'default', 'evicted' ],
			2 => [ 'default', 'cold' ])
	};
	my $parts = weighted(3 => 'heaps', 5 => 'heaps indexes', 1 => 'indexes');
	my $period = pick(1, 1, 1, 1, 2, 20, 100);

	($parts, $period, $cache) = ('heaps indexes', 1, $cache eq 'cold' ? 'cold' : 'evicted') if $case->{evicts};
	my $files = files_of($parts, @names);
	my $evict = sprintf 'SELECT test.evict_blocks(%s, %d, %d)', $files, between(1, ($period + 1) / 2), $period;

	return (
		mode => $mode,
		seed => $mode eq 'seeded' ? between(1, 1e9) : 0,
		cache => "$mode, $cache",
		after_stock => $cache eq 'after stock',
		prepare => [ $cache =~ /evicted|cold/ ? $evict : () ],
		chill => [ $cache eq 'cold' ? "SELECT test.drop_from_page_cache($files)" : () ]);
}

my $runs_no_plan = qr/^(FETCH|MOVE|CLOSE|PREPARE|SET|SAVEPOINT|ROLLBACK|COMMIT|SELECT (test\.evict|setval))/;

# Writes split index pages, so the next run would lock other ones.
sub predicate_locks_sql
{
	my ($case) = @_;
	my $kinds = $case->{writes} ? "'r', 't'" : "'r', 't', 'i'";

	# From 19, stock's run may mark a page all-visible.  An index-only scan then locks
	# the page instead of a row, so there only the pages of a table's locks count.
	return "SELECT relname, locktype, count(*), sum(hash_record((page, tuple))) FROM ("
	  . "SELECT DISTINCT relname, page, CASE WHEN by_page THEN 'page' ELSE locktype END AS locktype, "
	  . "CASE WHEN NOT by_page THEN tuple END AS tuple "
	  . "FROM pg_locks JOIN pg_class c ON c.oid = relation, "
	  . "LATERAL (SELECT locktype = 'tuple' AND current_setting('server_version_num')::int >= 190000 AS by_page) v "
	  . "WHERE mode = 'SIReadLock' AND relkind IN ($kinds) AND virtualtransaction = "
	  . "(SELECT virtualxid FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'virtualxid')) locks "
	  . "GROUP BY 1, 2 ORDER BY 1, 2";
}

# A case of one of the kinds that match the pattern.
sub random_case
{
	my ($schema, $pattern) = @_;
	my @chosen = grep { $_->[0] =~ /$pattern/ } kinds_for($schema->{has_vector}) or die "no kind matches $pattern";
	my ($kind, undef, $generate) = @{ weighted(map { ($_->[1], $_) } @chosen) };
	my $case = $generate->($schema);
	my @statements = @{ $case->{sql} };
	my %settings = (random_settings(), %{ $case->{settings} // {} });
	my $isolation =
	  weighted(6 => 'READ COMMITTED', 2 => 'REPEATABLE READ', 1.5 => 'SERIALIZABLE');
	my $begin = join '\; ', "BEGIN ISOLATION LEVEL $isolation",
	  map { "SET LOCAL $_ = $settings{$_}" } sort keys %settings;

	# How finely a parallel scan locks depends on which process gets which page.
	my $compares_locks = $isolation eq 'SERIALIZABLE' && !$settings{max_parallel_workers_per_gather};
	my @names = uniq @{ $case->{tables} // [] }, "@statements" =~ /\b(t\d|documents|events)\b/g;

	return {
		%$case,
		checks => [ $compares_locks ? predicate_locks_sql($case) : (), @{ $case->{checks} // [] } ],

		# Counting takes the executor down other paths than a user's statement does.
		counts_rows => chance(0.6),
		random_cache_state($case, @names ? @names : 't3'),
		kind => $kind,
		statements => scalar(grep { !/$runs_no_plan/ } @statements),
		work_mem => $settings{work_mem},
		depth => $settings{effective_io_concurrency},
		begin => [ $begin, @{ $case->{setup} // [] } ],
		end => [ 'ROLLBACK', @{ $case->{cleanup} // [] } ],
		query => @statements == 1 && $statements[0] =~ /^(SELECT|WITH|\()/ ? $statements[0] : undef
	};
}

1;
