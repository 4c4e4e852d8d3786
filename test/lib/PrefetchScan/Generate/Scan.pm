# The clauses that make a query use one of a generated table's indexes.
#
# A scan is a hash: {table}, {alias}, {method}, the lists {where} and {columns},
# and {order}, which may be empty.
package PrefetchScan::Generate::Scan;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use List::Util qw(max min);
use PrefetchScan::Generate::Random;

our @EXPORT = qw(any_scan btree_scan probe_scan select_sql from_sql where_sql);

# A value of the key: a constant, of another type, or known only at run time.
sub key_value
{
	my ($key, $number) = @_;
	return sprintf $key->{from},
	  weighted(
		12 => $number,
		1 => "${number}::bigint",
		1 => "(SELECT $number)",
		1 => "test.stable($number)");
}

sub key_list
{
	my ($key, $length) = @_;
	my @values =
	  map { sprintf $key->{from}, between(0, $key->{values}) } 1 .. $length;

	push @values, 'NULL' if chance(0.1);
	return "$key->{sql} = ANY (ARRAY[" . join(', ', @values) . '])';
}

# A condition that holds for about this share of the key's values.
sub key_condition
{
	my ($key, $share) = @_;
	my ($sql, $values) = @$key{qw(sql values)};
	my $span = max(1, int($values * $share));
	my $low = between(0, $values - $span);
	my ($above, $below) = (pick('>', '>='), pick('<', '<='));

	return weighted(
		20 => sub {
			"$sql $above @{[ key_value($key, $low) ]} AND "
			  . "$sql $below @{[ key_value($key, $low + $span) ]}";
		},
		5 => sub { "$sql $above " . key_value($key, $values - $span) },
		5 => sub { "$sql $below " . key_value($key, $span) },
		8 => sub { key_list($key, min($span, 150)) },
		($span < 5 ? 8 : 1) => sub { "$sql = " . key_value($key, $low) },
		($share > 0.1 ? 2 : 0) => sub { "$sql IS NULL" })->();
}

sub row_comparison
{
	my ($first, $second, $share) = @_;
	my $span = int($first->{values} * $share);
	my ($operator, $bound) =
	  @{ pick([ '<', $span ], [ '>=', $first->{values} - $span ]) };

	return sprintf '(%s, %s) %s (%s, %s)', $first->{sql}, $second->{sql},
	  $operator, key_value($first, $bound),
	  key_value($second, between(0, $second->{values}));
}

sub btree_conditions
{
	my ($index, $share) = @_;
	my ($first, $second) = @{ $index->{keys} };

	return if $share == 1 && chance(0.5);
	return key_condition($first, $share) if !$second || chance(0.4);

	# With no condition on the first key, 18 runs a skip scan.
	return weighted(
		2 => sub { map { key_condition($_, sqrt $share) } $first, $second },
		2 => sub { key_condition($second, $share) },
		1 => sub { row_comparison($first, $second, $share) })->();
}

sub btree_order
{
	my ($index) = @_;
	my $backward = chance(0.4);

	return join ', ', map {
		    $_->{sql}
		  . (($_->{descending} xor $backward) ? ' DESC' : '')
		  . (($_->{nulls_first} xor $backward) ? ' NULLS FIRST' : ' NULLS LAST')
	} @{ $index->{keys} };
}

sub heap_columns
{
	return '@.id',
	  pick('@.u', '@.ctid', '@.a, @.c', '@.n', 'length(@.pad)',
		'@.tableoid::regclass, @.u', 'hashtext(@::text)');
}

# The columns that allow an index-only scan.
sub index_columns
{
	my ($index) = @_;
	return (map { $_->{sql} =~ s/^\@\.t$/left(\@.t, 8)/r } @{ $index->{keys} }),
	  $index->{include} ? "\@.$index->{include}" : ();
}

sub random_filter
{
	return pick(
		'@.id % 2 = 0', '@.u = 0', '@.u > 0', '@.u < 0',
		'@.id % 50 = 1', '@.c > @.id', "\@.pad NOT LIKE '1%'");
}

# Fill in what the index leaves open, and put the alias in place.
sub finish_scan
{
	my ($table, $alias, $index, %scan) = @_;

	push @{ $scan{where} }, $index->{predicate} // ();
	push @{ $scan{where} }, random_filter() if !$scan{columns} && chance(0.3);
	$scan{columns} //= [ heap_columns() ];
	$scan{order} //= '';
	s/(?<![<])\@(?=[.:])/$alias/g
	  for @{ $scan{where} }, @{ $scan{columns} }, $scan{order};

	return { %scan, table => $table, alias => $alias, method => $index->{method} };
}

# A scan of roughly $rows rows.
sub btree_scan
{
	my ($table, $alias, $rows, $index) = @_;
	$index //= pick(@{ $table->{btrees} });
	my @where = btree_conditions($index, min(1, $rows / $table->{rows}));

	return finish_scan(
		$table, $alias, $index,
		where => \@where,
		order => !@where || chance(0.8) ? btree_order($index) : '',
		columns => chance(0.3) ? [ index_columns($index) ] : undef);
}

sub hash_clauses
{
	my ($table, $column) = @_;
	my $values = $column eq 'b' ? 9 : $table->{rows} / $table->{duplicates};
	return where => [ "\@.$column = " . between(0, $values) ];
}

sub range_clauses
{
	my ($table, $rows) = @_;
	my $low = between(0, $table->{rows});
	return where =>
	  [ '@.r ' . pick('&&', '<@') . " int4range($low, $low + $rows)" ],
	  columns => chance(0.3) ? ['@.r'] : undef;
}

# Indexes keep only a polygon's bounding box, so its conditions and distances
# are rechecked and its rows reordered.
sub geometry_clauses
{
	my ($table, $column, $rows) = @_;
	my $point = sprintf 'point(%d, %d)', between(0, 100), between(0, 100);
	my $circle = "circle($point, " . int(1 + 70 * sqrt($rows / $table->{rows})) . ')';
	my $within =
	  $column eq 'p' ? "\@.p <\@ box($circle)" : "\@.shape && polygon(5, $circle)";
	my $distance = "\@.$column <-> $point";

	return where => [$within] if chance(0.4);
	return where => [ $rows < $table->{rows} / 2 ? $within : () ],
	  order => $distance,
	  columns => pick(undef, [ '@.id', $distance ], $column eq 'p' ? ['@.p'] : ());
}

sub any_scan
{
	my ($table, $alias, $rows) = @_;
	return btree_scan($table, $alias, $rows) if chance(0.65);

	my $index = pick(@{ $table->{others} });
	my $column = $index->{column};
	my @clauses =
	    $index->{method} eq 'hash' ? hash_clauses($table, $column)
	  : $column eq 'r' ? range_clauses($table, $rows)
	  : $column eq 'v' ? (order => "\@.v <-> '[@{[ between(0, 100) ]}, 50, 5]'")
	  : geometry_clauses($table, $column, $rows);

	return finish_scan($table, $alias, $index, @clauses);
}

# A value of the key that depends on the row of the alias $outer.
sub outer_value
{
	my ($key, $outer) = @_;
	return $key->{sql} =~ s/\@/$outer/gr if chance(0.3);
	return sprintf $key->{from},
	  $key->{values} <= 10
	  ? "$outer.b"
	  : weighted(
		6 => "$outer.c",
		2 => "$outer.id",
		2 => "$outer.a",
		1 => "($outer.c % $key->{values})");
}

# The inner side of a join with the alias $outer.  {fanout} estimates the rows
# for each outer row.  $first_value, if given, is the number to look up.
sub probe_scan
{
	my ($table, $alias, $outer, $first_value) = @_;
	my $index = pick(@{ $table->{btrees} });
	my ($first, $second) = @{ $index->{keys} };
	my $fanout = $table->{rows} / $first->{values};
	my $value =
	  $first_value
	  ? sprintf($first->{from}, $first_value)
	  : outer_value($first, $outer);
	my @where = "$first->{sql} = $value";

	if ($first->{from} eq '%s' && chance(0.15))
	{
		@where = pick(
			"$first->{sql} BETWEEN $value AND $value + 2",
			"$first->{sql} = ANY (ARRAY[$value, $value + 7, 1])");
		$fanout *= 3;
	}
	push @where,
	  pick("$second->{sql} = " . outer_value($second, $outer),
		key_condition($second, 0.5))
	  if $second && chance(0.7);

	return finish_scan(
		$table, $alias, $index,
		where => \@where,
		fanout => $fanout,
		order => btree_order($index),
		columns => chance(0.3) ? [ index_columns($index) ] : undef);
}

sub from_sql
{
	my ($scan) = @_;
	return "$scan->{table}{name} $scan->{alias}";
}

sub where_sql
{
	my ($scan) = @_;
	return join(' AND ', @{ $scan->{where} }) || 'true';
}

# The scan as a query.  {joins} is placed after the table.
sub select_sql
{
	my ($scan) = @_;
	return join ' ', 'SELECT', join(', ', @{ $scan->{columns} }),
	  'FROM', from_sql($scan), @{ $scan->{joins} // [] },
	  'WHERE', where_sql($scan),
	  $scan->{order} ? "ORDER BY $scan->{order}" : ();
}

1;
