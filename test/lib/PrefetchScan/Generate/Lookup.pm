# Long joins in which it would show if a hint had a way into the result: their
# keys and filters fail, run a user's code, or seldom need their subquery.
#
# They have enough outer rows for look-ahead to stop and start again.  Each
# generator takes the schema and returns a case, as those of Query.pm do.
package PrefetchScan::Generate::Lookup;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use List::Util qw(shuffle);
use PrefetchScan::Generate::Hazard;
use PrefetchScan::Generate::Query;
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Scan;

our @EXPORT = qw(
  partitioned_outer_query seldom_subquery_query function_key_query two_errors_query domain_query
);

# The first rows of a table, called "x".
sub first_rows
{
	my ($table, $rows) = @_;
	return {
		table => $table,
		alias => 'x',
		columns => [ 'x.id', pick('x.w', 'x.grp', 'x.t') ],
		where => ["x.id <= $rows"],
		order => ''
	};
}

# A table of 3000 rows, which may have many partitions.
sub long_table
{
	my ($schema) = @_;
	return pick($schema->{events}, $schema->{tables}[0]);
}

# Mostly the one that never has partitions, which make each lookup slow.
sub inner_table
{
	my ($schema) = @_;
	return chance(0.7) ? $schema->{tables}[0] : pick(@{ $schema->{tables} });
}

# An id of the table that jumps about from one row of "x" to the next.
sub scattered_id
{
	my ($table) = @_;
	return "(x.w * @{[ pick(7, 37, 613) ]} % $table->{rows})";
}

# Holds for one row of the alias in so many, or only for a stretch of them.
sub seldom_sql
{
	my ($alias) = @_;
	my $period = magnitude(3, 200);
	my $low = between(0, 1500);

	return weighted(
		3 => "$alias.w % $period = 1",
		2 => "($alias.w > $low AND $alias.w % $period = 1)",
		1 => "($alias.w - $low) BETWEEN 0 AND $period");
}

# A subquery that looks this id up, and whose value is never null.
sub count_sql
{
	my ($schema, $id) = @_;
	return "(SELECT count(z.u) FROM @{[ inner_table($schema)->{name} ]} z WHERE z.id = $id)";
}

# Thousands of rows are compared by their hash.
sub digest_sql
{
	my ($scan) = @_;
	my $query = select_sql($scan) . (chance(0.2) ? ' LIMIT ' . magnitude(100, 3000) : '');

	return "SELECT count(*), md5(string_agg(q::text, '')) FROM ($query) q";
}

# The ways in which rows that precede an error reach someone.
sub delivered
{
	my ($scan) = @_;
	my $query = select_sql($scan) . limit_sql({});

	return weighted(
		3 => $query,
		2 => "COPY ($query) TO STDOUT",
		2 => "SELECT * FROM test.rows_until_error(\$q\$$query\$q\$)",
		1 => "SELECT count(q) FROM ($query) q");
}

sub partitioned_outer_query
{
	my ($schema) = @_;
	my $outer = first_rows($schema->{events}, magnitude(200, 1500));
	my $inner = pick(@{ $schema->{tables} });
	my $id = scattered_id($inner);

	$outer->{order} = pick('', '', 'x.id', 'x.grp, x.id');
	if (chance(0.7))
	{
		add_join($outer, probe_scan($inner, 'y', 'x', $id, $inner->{btrees}[0]),
			pick('JOIN', 'LEFT JOIN', 'EXISTS', 'NOT EXISTS', 'LATERAL'));
	}
	else
	{
		push @{ $outer->{columns} }, count_sql($schema, $id);
	}
	return {
		sql => [ digest_sql($outer) ],
		settings => { enable_seqscan => pick(qw(on off)), enable_memoize => pick(qw(on off)) }
	};
}

# Each outer row has a few matches, and the subquery is needed for few of the pairs.
sub seldom_subquery_query
{
	my ($schema) = @_;
	my $outer = first_rows(long_table($schema), between(400, 2000));
	my $subquery = count_sql($schema, pick('x.w + y.w', 'x.w + y.w', 'x.w')) . pick(' >= 0', ' > 0');
	my $seldom = seldom_sql('x');
	my $filter = pick("(NOT $seldom OR y.w % 3 = 0 OR $subquery)", "CASE WHEN $seldom THEN $subquery ELSE y.u >= 0 END");
	my $method = pick(qw(hashjoin hashjoin nestloop));
	my $matches = "y.grp = x.grp AND y.id <= " . between(100, 200);

	$outer->{joins} = [ pick('JOIN', 'JOIN', 'JOIN', 'LEFT JOIN') . " t1 y ON $matches AND $filter" ];
	push @{ $outer->{columns} }, 'y.w';
	return {
		sql => [ digest_sql($outer) ],
		settings => {
			enable_nestloop => 'off',
			"enable_$method" => 'on',
			enable_seqscan => pick(qw(on off)),
			enable_memoize => pick(qw(on off)),
			work_mem => 4096
		}
	};
}

# The key takes a function or a subquery, and the join's filter may take another.
sub function_key_query
{
	my ($schema) = @_;
	my $outer = first_rows(long_table($schema), between(600, 2000));
	my $inner = inner_table($schema);
	my $id = scattered_id($inner);

	$id = "CASE WHEN x.w % @{[ magnitude(4, 16) ]} = 0 THEN $id END" if chance(0.8);
	my $key = weighted(
		5 => "test.stable($id)",
		1 => "test.immutable($id)",
		1 => "test.id_in_t1($id)",
		1 => "(SELECT max(z.w) FROM t1 z WHERE z.id = $id)");
	my $subquery = count_sql($schema, 'x.w');

	# A condition that names the inner row moves from the join into the inner scan.
	my $filter = weighted(4 => " AND $subquery >= 0", 1 => " AND y.u + $subquery >= 0", 1 => '');

	$outer->{joins} = [ weighted(1 => 'JOIN', 4 => 'LEFT JOIN') . " $inner->{name} y ON y.id = $key$filter" ];
	push @{ $outer->{columns} }, 'y.w';
	return { sql => [ digest_sql($outer) ], settings => { enable_memoize => 'off', enable_seqscan => pick(qw(on off)) } };
}

# A join with each of these functions around an integer, each in another place.
sub join_with
{
	my ($schema, @wrappers) = @_;
	my $outer = first_rows(long_table($schema), magnitude(50, 600));
	my $inner = pick(@{ $schema->{tables} });
	my %sql = (key => scattered_id($inner), outer_filter => 'x.w', inner_filter => 'y.w', output => 'x.w + y.w');
	my @places = shuffle(sort keys %sql);

	$sql{ $places[$_] } = $wrappers[$_]->($sql{ $places[$_] }) for 0 .. $#wrappers;
	my $matches = "y.id = $sql{key} AND $sql{inner_filter} <> -1";

	push @{ $outer->{where} }, "$sql{outer_filter} % 7 <> 3";
	if (chance(0.7))
	{
		$outer->{joins} = [ pick('JOIN', 'LEFT JOIN') . " $inner->{name} y ON $matches" ];
		push @{ $outer->{columns} }, $sql{output};
	}
	else
	{
		push @{ $outer->{columns} }, "(SELECT max($sql{output}) FROM $inner->{name} y WHERE $matches)";
	}
	return { sql => [ delivered($outer) ], settings => { enable_seqscan => pick(qw(on off off)) } };
}

sub two_errors_query
{
	my ($schema) = @_;
	return join_with($schema, \&sometimes_divides_by_zero, \&sometimes_not_a_number);
}

sub domain_query
{
	my ($schema) = @_;
	return join_with($schema, \&through_domain, chance(0.2) ? \&sometimes_divides_by_zero : ());
}

1;
