# Queries in which look-ahead could take far more work than stock: it could hide
# a LIMIT from a Sort, search for outer rows that nobody needs, or read more of
# an inner side than the join does.
#
# Each generator takes the schema and returns a case, as those of Query.pm do.
package PrefetchScan::Generate::Speculation;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PrefetchScan::Generate::Query;
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Scan;

our @EXPORT = qw(
  top_n_query selective_outer_query limited_inner_query shared_cte_query
  whole_row_query join_subquery_query
);

sub by_id
{
	my ($table, $alias, $rows) = @_;
	return btree_scan($table, $alias, $rows, $table->{btrees}[0]);
}

# "FROM ... WHERE ..." for the few rows that a row of the alias $outer leads to.
sub correlated_rows
{
	my ($schema, $alias, $outer) = @_;
	my $probe;

	do { $probe = probe_scan(pick(@{ $schema->{tables} }), $alias, $outer) } until $probe->{fanout} < 10;
	return 'FROM ' . from_sql($probe) . ' WHERE ' . where_sql($probe);
}

# Which of the tied rows come back depends on the sort's method.
sub top_n_query
{
	my ($schema) = @_;
	my $scan = btree_scan(pick(@{ $schema->{tables} }), 'x', magnitude(50, 1500));
	my $rows = correlated_rows($schema, 'y', 'x');
	my $subquery = pick("(SELECT count(*) $rows)", "(SELECT max(y.w) $rows)", "EXISTS (SELECT $rows OFFSET 0)");
	my $key = pick('x.u', 'x.w % 3', 'x.grp + 0 DESC');
	my $source = from_sql($scan) . ' WHERE ' . where_sql($scan);
	my $sorted = "SELECT x.* FROM $source ORDER BY $key";
	my $count = magnitude(1, 60);
	my $limit = pick("LIMIT $count", "LIMIT $count OFFSET 3", "LIMIT (SELECT $count)");

	return {
		sql => [
			weighted(
				5 => "SELECT x.id, $subquery FROM $source ORDER BY $key $limit",
				1 => "SELECT x.id, $subquery FROM $source ORDER BY $key FETCH FIRST $count ROWS WITH TIES",
				2 => "SELECT x.id, $subquery FROM ($sorted OFFSET 0) x $limit",
				1 => "SELECT x.id, $subquery FROM ($sorted $limit) x",
				1 => "(SELECT x.id, $subquery FROM $source ORDER BY $key) UNION ALL SELECT 0, NULL $limit",
				1 => "SELECT x.id, y.id FROM ($sorted) x LEFT JOIN LATERAL (SELECT y.id $rows) y ON true $limit")
		],
		settings => { enable_sort => 'on' }
	};
}

# Only the first few outer rows pass the filter, and the query needs fewer still.
sub selective_outer_query
{
	my ($schema) = @_;
	my $table = pick(@{ $schema->{tables} }, $schema->{tables}[0]);
	my $passing = magnitude(4, 100);
	my ($filter, $order) = @{
		pick([ "x.w <= (SELECT $passing)", 'x.id' ], [ "x.w > (SELECT $table->{rows} - $passing)", 'x.id DESC' ])
	};
	my ($key) = @{ $table->{btrees}[0]{keys} };
	my $rows = correlated_rows($schema, 'y', 'x');
	my $query = pick(
		"SELECT x.id, y.w FROM $table->{name} x LEFT JOIN LATERAL (SELECT y.w $rows) y ON true",
		"SELECT x.id, (SELECT max(y.w) $rows) FROM $table->{name} x");
	my $count = between(1, $passing - 1);

	# The index's order, forward or backward.
	$order .= ($key->{nulls_first} xor $key->{descending} xor $order =~ /DESC/) ? ' NULLS FIRST' : ' NULLS LAST';
	$query .= " WHERE $filter ORDER BY $order";
	return { sql => ["$query LIMIT $count"] } if chance(0.6);
	return { sql => [ "DECLARE one NO SCROLL CURSOR FOR $query", "FETCH $count one", 'CLOSE one' ] };
}

# A key has rows in every partition, or many groups of them; the first will do.
sub limited_inner_query
{
	my ($schema) = @_;
	my $inner = pick($schema->{events}, $schema->{tables}[0]);
	my ($first, $second) = @{ $inner->{btrees}[1]{keys} };
	my $rows = "FROM $inner->{name} y WHERE y.grp = x.grp";
	my $order = 'ORDER BY y.id'
	  . (($second->{descending} xor my $backward = chance(0.5)) ? ' DESC' : '');
	my $outer = by_id(pick(@{ $schema->{tables} }), 'x', magnitude(5, 50));

	$order .= ($second->{nulls_first} xor $backward) ? ' NULLS FIRST' : ' NULLS LAST';
	my $first_rows = pick(
		"SELECT y.w $rows $order",
		"SELECT y.w $rows",
		"SELECT y.w $rows AND y.w % 3 = 0 $order",
		"SELECT sum(y.w) w $rows GROUP BY y.id $order",
		"SELECT DISTINCT ON (y.id) y.w $rows $order",
		"SELECT sum(y.w) OVER ($order) w $rows",
		"SELECT y.w $rows UNION ALL SELECT y.u $rows") . ' LIMIT ' . pick(1, 1, 2, 5);

	if (chance(0.6))
	{
		$outer->{joins} = ["LEFT JOIN LATERAL ($first_rows) y ON true"];
		push @{ $outer->{columns} }, 'y.w';
	}
	else
	{
		push @{ $outer->{columns} }, pick("ARRAY($first_rows)", "EXISTS (SELECT $rows AND y.w > 0 OFFSET 0)");
	}
	return { sql => [ statement($outer) ], settings => { enable_memoize => pick(qw(on off)) } };
}

# Each CTE reads the one before it twice, and the last one feeds a join.
sub shared_cte_query
{
	my ($schema) = @_;
	my $source = by_id(pick(@{ $schema->{tables} }), 'x', magnitude(20, 200));
	my $depth = between(1, 6);
	my $columns = 'id, a, b, c, t, n, grp';
	my $rows = correlated_rows($schema, 'y', 'x');

	$source->{columns} = [$columns];
	my @ctes = 'c0 AS MATERIALIZED (' . select_sql($source) . ')';
	for my $previous (map { "c$_" } 0 .. $depth - 1)
	{
		push @ctes, 'c' . @ctes . ' AS (' . pick(
			"TABLE $previous UNION ALL TABLE $previous",
			"SELECT * FROM $previous WHERE id > (SELECT min(id) FROM $previous)",
			"SELECT * FROM $previous x WHERE (SELECT count(*) $rows) < 9 UNION ALL TABLE $previous")
		  . ' LIMIT ' . magnitude(20, 200) . ')';
	}
	return {
		sql => [
			'WITH ' . join(', ', @ctes) . " SELECT x.id, y.w FROM c$depth x "
			  . "LEFT JOIN LATERAL (SELECT y.w $rows) y ON true" . limit_sql({})
		]
	};
}

# Forming a whole row opens its out-of-line values; stock forms few.
sub whole_row_query
{
	my ($schema) = @_;
	my $scan = by_id($schema->{documents}, 'x', magnitude(50, 500));
	my $rows = correlated_rows($schema, 'y', 'x');
	my $rarely = '% ' . magnitude(10, 100) . ' = 1';

	$scan->{columns} = [ 'x.id', pick('hashtext(x::text)', "to_jsonb(x) -> 'w'", 'hashtext(x.pad)') ];
	if (chance(0.6))
	{
		push @{ $scan->{where} }, "(SELECT max(y.w) $rows) $rarely";
	}
	else
	{
		$scan->{joins} = ["JOIN LATERAL (SELECT y.w $rows AND y.w $rarely OFFSET 0) y ON true"];
	}
	return { sql => [ statement($scan) ] };
}

# A correlated subquery in a join clause, or in the inner side's index condition.
sub join_subquery_query
{
	my ($schema) = @_;
	my $outer = by_id(pick(@{ $schema->{tables} }), 'x', magnitude(20, 200));
	my $inner = pick(@{ $schema->{tables} });
	my $of_outer = correlated_rows($schema, 'z', 'x');
	my $of_both = correlated_rows($schema, 'z', pick('x', 'y'));
	my $on = pick(
		"y.id = (SELECT min(z.w) $of_outer)",
		"y.id = x.c AND y.w + x.u < (SELECT 1.5 * avg(z.w) $of_both)",
		"y.id = x.c AND (x.b = y.b OR EXISTS (SELECT $of_both AND z.w > x.w - y.w))");

	$outer->{joins} = [ pick('JOIN', 'LEFT JOIN') . " $inner->{name} y ON $on" ];
	push @{ $outer->{columns} }, 'y.id, y.u';
	return {
		sql => [ statement($outer) ],
		settings => chance(0.2) ? { enable_hashjoin => 'on', enable_nestloop => 'off' } : {}
	};
}

1;
