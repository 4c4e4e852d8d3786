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

our @EXPORT = qw(
  any_scan btree_scan other_scan bitmap_scan probe_scan gist_probe_scan
  select_sql from_sql where_sql
);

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

# Values that may be out of line: opened whole, in part, or not at all.
sub document_column
{
	return pick(
		'hashtext(@.pad)', "\@.doc -> 'grp'", 'hashtext(@.pad || @.doc)', 'substr(@.pad, 3, 8)',
		'substr(@.pad, 2500, 8)', 'octet_length(@.pad)', '@.doc IS NULL', 'pg_column_size(@.doc)',
		'CASE WHEN @.id % 20 = 0 THEN hashtext(@.pad) END', 'hashtext(@::text)', '@.u');
}

sub has_documents
{
	my ($table) = @_;
	return $table->{toasted} > 0.5;
}

sub heap_columns
{
	my ($table) = @_;

	return '@.id', map { document_column() } 0 .. chance(0.3) if has_documents($table);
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
	my ($table) = @_;

	return pick(
		"\@.doc @> '{\"grp\": 7}'", "(\@.doc -> 'grp')::int < 25", "\@.pad LIKE '%1'", '@.pad IS NOT NULL',
		"\@.w % 10 = 0 AND \@.doc ? 'grp'", '(@.w % 10 > 0 OR length(@.pad) > 4000)', '@.w % 30 = 0')
	  if has_documents($table);
	return pick(
		'@.id % 2 = 0', '@.u = 0', '@.u > 0', '@.u < 0',
		'@.id % 50 = 1', '@.c > @.id', "\@.pad NOT LIKE '1%'");
}

# Fill in what the index leaves open, and put the alias in place.
sub finish_scan
{
	my ($table, $alias, $index, %scan) = @_;

	push @{ $scan{where} }, $index->{predicate} // ();
	push @{ $scan{where} }, random_filter($table)
	  if !$scan{columns} && chance(has_documents($table) ? 0.5 : 0.3);
	$scan{columns} //= [ heap_columns($table) ];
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

sub trigram_clauses
{
	my $word = sprintf '%06x', between(0, 0xffffff);

	return @{
		pick(
			[ where => ["\@.word LIKE '%@{[ substr $word, 0, 3 ]}%'"] ],
			[ where => ["\@.word % '$word'"] ],
			[ order => "\@.word <-> '$word'", limit => magnitude(1, 100) ])
	};
}

sub vector_clauses
{
	my ($index) = @_;
	my $angle = rand 100;
	my $vector = "'[" . join(',', map { sprintf '%.2f', sin($angle * $_) } 1 .. 16) . "]'::vector";

	return order => sprintf($index->{distance}, '@.v', $vector);
}

sub gin_clauses
{
	my @tags = (between(0, 6), between(10, 109), between(200, 300));

	return where => [
		pick(
			"\@.tags @> '{$tags[1]}'", "\@.tags @> '{$tags[0]}'",
			"\@.tags @> '{$tags[0], $tags[2]}'", "\@.tags && '{$tags[1], $tags[2]}'")
	];
}

# A scan of an index that is no B-tree.  It may come with a {limit}.
sub other_scan
{
	my ($table, $alias, $rows, $index) = @_;
	my $column = $index->{column};
	my $low = between(0, $table->{rows});
	my @clauses =
	    $index->{method} eq 'hash' ? hash_clauses($table, $column)
	  : $index->{method} eq 'brin' ? (where => ["\@.$column BETWEEN $low AND $low + $rows"])
	  : $column eq 'tags' ? gin_clauses()
	  : $column eq 'r' ? range_clauses($table, $rows)
	  : $column eq 'word' ? trigram_clauses()
	  : $column eq 'v' ? vector_clauses($index)
	  : geometry_clauses($table, $column, $rows);

	return finish_scan($table, $alias, $index, @clauses);
}

sub any_scan
{
	my ($table, $alias, $rows) = @_;

	return btree_scan($table, $alias, $rows) if chance(0.65) || !@{ $table->{others} };
	return other_scan($table, $alias, $rows, pick(@{ $table->{others} }));
}

sub bitmap_source
{
	my ($table, $alias, $rows) = @_;
	my @indexes = grep { $_->{column} ne 'v' } map { @{ $table->{$_} } } qw(others bitmaps bitmaps);

	while (1)
	{
		my $scan =
		  chance(0.5) ? btree_scan($table, $alias, $rows) : other_scan($table, $alias, $rows, pick(@indexes));
		return $scan if where_sql($scan) ne 'true';
	}
}

# A scan in no order, of one index or of the AND or OR of several.
sub bitmap_scan
{
	my ($table, $alias, $rows) = @_;
	my $scan = bitmap_source($table, $alias, $rows);

	for (1 .. weighted(6 => 0, 3 => 1, 1 => 2))
	{
		my $operator = pick('AND', 'OR');
		my $other = bitmap_source($table, $alias, $operator eq 'OR' ? $rows : $table->{rows} / 5);

		$scan->{where} = ["(@{[ where_sql($scan) ]} $operator @{[ where_sql($other) ]})"];
	}
	return { %$scan, order => '' };
}

# A value of the key that depends on the row of the alias $outer.
sub outer_value
{
	my ($key, $outer) = @_;
	return $key->{sql} =~ s/\@/$outer/gr if $key->{values} == 50 || chance(0.3);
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
	my ($table, $alias, $outer, $first_value, $index) = @_;
	$index //= pick(@{ $table->{btrees} });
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

# The same through a GiST index: a spatial join, or each row's nearest neighbours.
sub gist_probe_scan
{
	my ($table, $alias, $outer) = @_;
	my $index = pick(grep { $_->{method} eq 'gist' && $_->{column} ne 'word' } @{ $table->{others} });
	my $column = $index->{column};
	my %overlap = (
		p => "\@.p <\@ circle($outer.p, 2)",
		r => pick("\@.r && $outer.r", "\@.r @> ($outer.c % 5000)::int"),
		shape => "\@.shape @> polygon(4, circle($outer.p, 0.5))");
	my @clauses =
	  $column eq 'p' && chance(0.5)
	  ? (where => [], order => "\@.p <-> $outer.p", columns => pick(['@.p'], [ heap_columns($table) ]))
	  : (where => [ $overlap{$column} ]);

	return finish_scan($table, $alias, $index,
		fanout => 10, columns => chance(0.3) ? ["\@.$column"] : undef, @clauses);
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
