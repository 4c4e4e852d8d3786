# Random SELECT statements over generated tables.
#
# Each generator takes the tables and returns a case: {sql}, a list of
# statements, {settings} for the planner, and for single scans the index's
# {method}.  An option "hazard" plants an error or a volatile function.
package PrefetchScan::Generate::Query;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use List::Util qw(max);
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Scan;

our @EXPORT = qw(
  scan_query nested_loop_query subquery_query merge_join_query cte_query
  parallel_query row_count limit_sql statement hazard_sql add_hazard add_join
  outer_scan
);

# Mostly past the point where a scan counts as long.
sub row_count
{
	return weighted(
		2 => magnitude(1, 64),
		7 => magnitude(64, 1000),
		1 => magnitude(1000, 6000));
}

sub limit_sql
{
	my ($scan) = @_;
	my $count = magnitude(1, 400);

	return " LIMIT $scan->{limit}" if $scan->{limit};
	return weighted(
		10 => '',
		6 => " LIMIT $count",
		2 => " LIMIT $count OFFSET " . magnitude(1, 300),
		1 => pick(' LIMIT 0', ' LIMIT NULL', " LIMIT (SELECT $count)"),
		($scan->{order} ? 2 : 0) => " FETCH FIRST $count ROWS WITH TIES");
}

# An integer that shows when it is computed: for a few rows it divides by
# zero, or for each row it sends a notice.
sub hazard_sql
{
	my ($hazard, $alias) = @_;
	return "test.trace('$alias', $alias.id)" if $hazard eq 'volatile';
	return "($alias.id + 0 / ($alias.id % " . magnitude(10, 600) . '))';
}

sub add_hazard
{
	my ($scan, $hazard) = @_;
	return unless $hazard;

	my $sql = hazard_sql($hazard, $scan->{alias});
	my $place = pick(qw(filter filter output both));
	push @{ $scan->{where} }, "$sql % 5 <> 1" if $place ne 'output';
	push @{ $scan->{columns} }, $sql if $place ne 'filter';
	return;
}

# The scan as a statement, perhaps below a node that drains it.
sub statement
{
	my ($scan) = @_;
	my $query = select_sql($scan) . limit_sql($scan);

	return weighted(
		7 => $query,
		2 => "SELECT count(*), md5(string_agg(q::text, '')) FROM ($query) q",
		1 => "SELECT row_number() OVER (), q FROM ($query) q LIMIT "
		  . magnitude(1, 400));
}

sub scan_query
{
	my ($tables, %options) = @_;
	my $scan = any_scan(pick(@$tables), 'x', row_count());

	add_hazard($scan, $options{hazard});
	return { sql => [ statement($scan) ], method => $scan->{method} };
}

# Join $inner to the query $outer, in one of the ways that make a nested loop.
sub add_join
{
	my ($outer, $inner, $type) = @_;
	my ($from, $on) = (from_sql($inner), where_sql($inner));

	if ($type =~ /EXISTS/)
	{
		push @{ $outer->{where} }, "$type (SELECT FROM $from WHERE $on)";
	}
	elsif ($type eq 'LATERAL')
	{
		my $subquery = select_sql($inner) . ' LIMIT ' . magnitude(1, 20);
		push @{ $outer->{joins} },
		  pick('JOIN', 'LEFT JOIN') . " LATERAL ($subquery) $inner->{alias} ON true";
		push @{ $outer->{columns} }, "$inner->{alias}::text";
	}
	else
	{
		push @{ $outer->{joins} }, "$type $from ON $on";
		push @{ $outer->{columns} }, @{ $inner->{columns} };
	}
	return;
}

# An outer scan small enough that the probes return a few thousand rows.
sub outer_scan
{
	my ($tables, @probes) = @_;
	my $fanout = 1;

	$fanout *= $_->{fanout} for @probes;
	return any_scan(pick(@$tables), 'x', magnitude(20, 500)) if $fanout < 4;
	my $table = pick(@$tables);
	return btree_scan($table, 'x', max(2, magnitude(200, 2000) / $fanout),
		$table->{btrees}[0]);
}

sub nested_loop_query
{
	my ($tables, %options) = @_;
	my $hazard = $options{hazard};
	my (@probes, @types);
	my $source = 'x';

	for my $alias ((qw(y z m))[ 0 .. weighted(6 => 0, 3 => 1, 1 => 2) ])
	{
		my $key = $hazard && chance(0.25) ? hazard_sql('error', $source) : undef;
		my $probe = probe_scan(pick(@$tables), $alias, $source, $key);
		next if @probes && $probe->{fanout} > 4;

		my $type = pick('JOIN', 'JOIN', 'LEFT JOIN', 'LEFT JOIN',
			'EXISTS', 'NOT EXISTS', 'LATERAL');
		add_hazard($probe, $hazard) if $probe->{fanout} < 4 && chance(0.3);
		push @probes, $probe;
		push @types, $type;

		# Continue as a chain, or as a star around the same table.
		$source = $alias if $type =~ /JOIN/ && chance(0.6);
	}

	my $outer = outer_scan($tables, @probes);
	add_hazard($outer, $hazard);
	add_join($outer, $probes[$_], $types[$_]) for 0 .. $#probes;
	return {
		sql => [ statement($outer) ],
		settings => { enable_memoize => pick(qw(on off)) }
	};
}

sub subquery_query
{
	my ($tables, %options) = @_;
	my $probe = probe_scan(pick(@$tables), 'y', 'x');
	my $outer = outer_scan($tables, $probe);
	my $rows = 'FROM ' . from_sql($probe) . ' WHERE ' . where_sql($probe);

	add_hazard($outer, $options{hazard});
	if (chance(0.6))
	{
		push @{ $outer->{columns} },
		  pick(
			"(SELECT sum(y.u + y.id) $rows)",
			"(SELECT y.id $rows ORDER BY $probe->{order} LIMIT 1)",
			"ARRAY(SELECT y.id $rows LIMIT 5)",
			"CASE WHEN x.id % 3 = 0 THEN (SELECT count(*) $rows) END",
			"(SELECT y.id $rows)");
	}
	else
	{
		push @{ $outer->{where} },
		  pick("(x.b = 1 OR EXISTS (SELECT $rows))",
			"x.u <= (SELECT max(y.u) $rows)", "x.b NOT IN (SELECT y.b $rows)");
	}
	return { sql => [ statement($outer) ] };
}

# Duplicates on the outer side make the join restore its inner scan's mark.
sub merge_join_query
{
	my ($tables) = @_;
	my ($outer_table, $inner_table) = (pick(@$tables), pick(@$tables));
	my $key = pick(
		grep { $_->{from} eq '%s' && $_->{values} * 30 > $inner_table->{rows} }
		map { $_->{keys}[0] } @{ $inner_table->{btrees} });
	my $inner_key = $key->{sql} =~ s/\@/y/gr;
	my $outer_key = pick('x.id', 'x.c', 'x.id / 3', 'x.id / 3');
	my $outer = btree_scan($outer_table, 'x', magnitude(20, 600),
		$outer_table->{btrees}[0]);

	$outer->{order} = $outer_key . pick('', '', ' DESC');
	$outer->{joins} = [
		pick('JOIN', 'JOIN', 'LEFT JOIN', 'FULL JOIN')
		  . " $inner_table->{name} y ON $inner_key = $outer_key"
	];
	push @{ $outer->{columns} }, pick($inner_key, 'y.id, y.u');
	return {
		sql => [ statement($outer) ],
		settings =>
		  { enable_mergejoin => 'on', enable_nestloop => 'off', enable_sort => 'on' }
	};
}

sub cte_query
{
	my ($tables, %options) = @_;
	my $table = pick(@$tables);
	my $probe = probe_scan(pick(@$tables), 'y', 'x');
	my $source = outer_scan($tables, $probe);

	$source->{columns} = ['x.*'];
	push @{ $source->{where} }, hazard_sql($options{hazard}, 'x') . ' > 0'
	  if $options{hazard};
	my $with = 'WITH source AS ' . pick('MATERIALIZED', 'NOT MATERIALIZED')
	  . ' (' . select_sql($source) . ')';
	my $join = 'SELECT x.id, y.id FROM source x LEFT JOIN '
	  . from_sql($probe) . ' ON ' . where_sql($probe);
	my $walk =
	    'WITH RECURSIVE walk(id, next, depth) AS (SELECT x.id, x.c, 0 FROM '
	  . from_sql($source) . ' WHERE ' . where_sql($source)
	  . " UNION ALL SELECT y.id, y.c, depth + 1 FROM walk JOIN $table->{name} y"
	  . ' ON y.id = walk.next WHERE depth < 2) SELECT * FROM walk';

	return {
		sql => [
			pick("$with $join", "$with $join UNION ALL SELECT id, u FROM source", $walk)
			  . limit_sql({})
		]
	};
}

# Workers return rows in any order, so sort them or merge them by a unique key.
sub parallel_query
{
	my ($tables, %options) = @_;
	my $table = pick(@$tables);
	my $merged = !$options{bitmap} && chance(0.3);
	my $scan = ($options{bitmap} ? \&bitmap_scan : \&btree_scan)
	  ->($table, 'x', magnitude(500, 6000), $merged ? $table->{btrees}[0] : ());
	my $probe = probe_scan(pick(@$tables), 'y', 'x');

	$scan->{order} = $merged ? 'x.id' : '';
	add_join($scan, $probe, pick('JOIN', 'LEFT JOIN', 'EXISTS', 'NOT EXISTS'))
	  if !$merged && $probe->{fanout} < 4 && chance(0.6);
	return {
		sql => [ select_sql($scan) . ($merged ? limit_sql($scan) : '') ],
		unordered => !$merged,
		settings => {
			max_parallel_workers_per_gather => between(1, 2),
			parallel_leader_participation => pick(qw(on off)),
			parallel_setup_cost => 0,
			parallel_tuple_cost => 0,
			min_parallel_table_scan_size => 0,
			min_parallel_index_scan_size => 0
		}
	};
}

1;
