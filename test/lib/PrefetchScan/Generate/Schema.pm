# Random tables, their indexes, and committed changes to them.
#
# All tables have the same columns:
#   id      unique, from 1 to the number of rows
#   a       rises with id, perhaps with many duplicates and NULLs
#   b       ten values
#   c       refers to some table's id, or to none; of another type than id
#   t, n    text and name that rise with id
#   grp     fifty values, each of them all over the range of id
#   p, shape, r, word, tags, v    for GiST, SP-GiST, pg_trgm, GIN and pgvector
#   u       in no index, so that updating it makes HOT chains
#   w       equal to id, but in no index
#   pad, doc    set the width of a row, and may be stored out of line
package PrefetchScan::Generate::Schema;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use List::Util qw(pairs);
use PrefetchScan::Generate::Random;

our @EXPORT = qw(random_schema random_change);

my @btrees = (
	{ keys => [qw(a)] },
	{ keys => [qw(c)] },
	{ keys => [qw(t)] },
	{ keys => [qw(n)] },
	{ keys => [qw(b)] },
	{ keys => [qw(sum)] },
	{ keys => [qw(a b)] },
	{ keys => [qw(b a)] },
	{ keys => [qw(b c id)] },
	{ keys => [qw(c t)] },
	{ keys => [qw(n b)] });

my @other_indexes = (
	{ method => 'hash', column => 'a' },
	{ method => 'hash', column => 'b' },
	map { ({ method => 'gist', column => $_ }, { method => 'spgist', column => $_ }) }
	  qw(p shape r));

# The type of an expression of "v", its distances and their operator classes.
my %vector_types = (
	vector => [ '%s::vector(16)', '<->' => 'l2', '<#>' => 'ip', '<=>' => 'cosine', '<+>' => 'l1' ],
	halfvec => [ '%s::halfvec(16)', '<->' => 'l2', '<#>' => 'ip', '<=>' => 'cosine', '<+>' => 'l1' ],
	sparsevec => [ '%s::sparsevec(16)', '<->' => 'l2', '<#>' => 'ip', '<=>' => 'cosine', '<+>' => 'l1' ],
	bit => [ 'binary_quantize(%s)::bit(16)', '<~>' => 'hamming', '<%>' => 'jaccard' ]);

sub vector_index
{
	my ($method, $type) = @_;
	my ($cast, @distances) = @{ $vector_types{$type} };
	my ($operator, $class) = @{ $method eq 'hnsw' ? pick(pairs @distances) : \@distances };

	return {
		method => $method,
		column => 'v',
		key => sprintf("($cast) %s_%s_ops", 'v', $type, $class),
		distance => "$cast @{[ $operator =~ s/%/%%/r ]} $cast",
		options => $method eq 'hnsw' ? 'm = 4, ef_construction = 8' : 'lists = 3'
	};
}

# What a B-tree can have as a key.  In "sql", @ stands for a table's alias.
# "from" turns an integer between 0 and "values" into a value of the key.
sub btree_key
{
	my ($table, $name) = @_;
	my $rows = $table->{rows};
	my $digits = "lpad((%s)::text, 5, '0')";
	my %keys = (
		id => { values => $rows },
		a => { values => int($rows / $table->{duplicates}) + 1 },
		b => { values => 10 },
		c => { values => $rows },
		grp => { values => 50 },
		t => { values => $rows, from => "$digits || repeat('-', $table->{key_width})" },
		n => { values => int($rows / 3), from => pick($digits, "${digits}::name") },
		sum => { values => $rows, sql => '(@.id + @.b)' });

	return { sql => "\@.$name", from => '%s', %{ $keys{$name} } };
}

sub btree
{
	my ($table, @names) = @_;
	my @keys = map { btree_key($table, $_) } @names;

	for my $key (@keys)
	{
		$key->{descending} = chance(0.25);
		$key->{nulls_first} = chance(0.3);
	}
	return { method => 'btree', keys => \@keys };
}

sub random_btree
{
	my ($table) = @_;
	my $index = btree($table, @{ pick(@btrees)->{keys} });

	$index->{include} = pick('id', 'n') if chance(0.3);
	$index->{predicate} = pick('@.id % 3 <> 0', '@.b < 7') if chance(0.15);
	return $index;
}

sub create_index
{
	my ($table, $index) = @_;
	my ($columns, $options, $unique) = ($index->{key} // $index->{column}, $index->{options}, '');

	if ($index->{method} eq 'btree')
	{
		$columns = join ', ', map {
			    $_->{sql}
			  . ($_->{descending} ? ' DESC' : '')
			  . ($_->{nulls_first} ? ' NULLS FIRST' : ' NULLS LAST')
		} @{ $index->{keys} };

		# Sparse leaves make a small index deep; full ones split at once.
		$options = sprintf 'fillfactor = %d, deduplicate_items = %s',
		  pick(10, 30, 90, 100), pick(qw(on on off));
	}
	$unique = 'UNIQUE ' if $index->{unique};

	my $sql =
	  "CREATE ${unique}INDEX ON $table->{name} USING $index->{method} ($columns)";
	$sql .= " INCLUDE ($index->{include})" if $index->{include};
	$sql .= " WITH ($options)" if $options;
	$sql .= " WHERE $index->{predicate}" if $index->{predicate};
	return $sql =~ s/\@\.//gr;
}

# The partition key and the bounds of each partition; nothing for a plain table.
sub random_partitioning
{
	my ($table) = @_;
	my $parts = $table->{parts} // between(2, 5);
	return if $parts == 0;

	my $step = int($table->{rows} / $parts);
	my @ranges = map {
		sprintf 'FOR VALUES FROM (%d) TO (%s)', $_ * $step,
		  $_ == $parts - 1 ? 'MAXVALUE' : ($_ + 1) * $step
	} 0 .. $parts - 1;
	my @hashes =
	  map { "FOR VALUES WITH (MODULUS $parts, REMAINDER $_)" } 0 .. $parts - 1;
	my @lists = ('FOR VALUES IN (0, 1, 2)', 'FOR VALUES IN (5, NULL)', 'DEFAULT');

	return ('RANGE (id)', @ranges) if $table->{parts};
	return @{
		weighted(
			7 => [],
			1 => [ 'RANGE (id)', @ranges ],
			1 => [ 'HASH (id)', @hashes ],
			1 => [ 'LIST (b)', @lists ])
	};
}

sub create_table
{
	my ($table, $partition_key, @bounds) = @_;
	my $name = $table->{name};
	my $create = chance(0.25) ? 'CREATE UNLOGGED TABLE' : 'CREATE TABLE';
	my $storage = sprintf 'WITH (fillfactor = %d)', $table->{fillfactor};
	my $columns =
	    'id int, a int, b smallint, c bigint, t text COLLATE "C", n name, grp int, '
	  . 'p point, shape polygon, r int4range, word text, tags int[], u int, w int, '
	  . 'pad text STORAGE EXTERNAL, doc jsonb STORAGE ' . pick('EXTERNAL', 'EXTENDED')
	  . ($table->{has_vector} ? ', v vector(16)' : '');

	return "$create $name ($columns) $storage" unless $partition_key;
	return "CREATE TABLE $name ($columns) PARTITION BY $partition_key",
	  map { "$create ${name}_$_ PARTITION OF $name $bounds[$_] $storage" }
	  0 .. $#bounds;
}

# Insert a row for each id that the query $ids returns.
sub insert_rows
{
	my ($table, $ids) = @_;
	my $unless_null = "CASE WHEN random() >= $table->{nulls} THEN";
	my @values = (
		'g',
		"$unless_null g / $table->{duplicates} END",
		"$unless_null floor(random() * 10) END",
		"$unless_null CASE WHEN g % 97 = 0 THEN 5e9 ELSE random() * $table->{rows} END END",
		"$unless_null lpad(g::text, 5, '0') || repeat('-', $table->{key_width}) END",
		"lpad((g / 3)::text, 5, '0')",
		'g * 7 % 50',
		"$unless_null point(x, y) END",
		'polygon(3, circle(point(x, y), 1 + g % 4))',
		'int4range(g, g + 1 + g % 20)',
		'left(md5(g::text), 6)',
		"$unless_null ARRAY[g % 7, 10 + g % 100, 200 + x] END",
		'0', 'g',
		"CASE WHEN random() < $table->{toasted} THEN repeat(lpad(g::text, 4), 600 + g % 7 * 300) "
		  . "ELSE repeat(g::text, $table->{padding}) END",
		"CASE WHEN random() < $table->{toasted} THEN jsonb_build_object('grp', g % 50, 'body', "
		  . "(SELECT string_agg(md5((g * i)::text), repeat(' ', 20)) FROM generate_series(1, 90) i)) END",
		$table->{has_vector} ? 'ARRAY(SELECT sin((x + y / 99) * i) FROM generate_series(1, 16) i)' : ());

	return
	    "INSERT INTO $table->{name} SELECT "
	  . join(', ', @values)
	  . ' FROM (SELECT g, round(random() * 100) x, round(random() * 100) y'
	  . " FROM ($ids) ids(g) ORDER BY $table->{layout}) source";
}

# A committed statement that leaves dead rows, HOT chains, split or deleted
# index pages, reused TIDs or a partly set visibility map behind.
sub random_change
{
	my ($table) = @_;
	my $name = $table->{name};
	my $first = between(1, $table->{rows});
	my $rows = pick(
		'id % ' . magnitude(5, 200) . ' = ' . between(0, 4),
		"id BETWEEN $first AND $first + " . magnitude(10, $table->{rows} / 4));
	my $missing_ids =
	  "SELECT generate_series(1, $table->{rows}) EXCEPT SELECT id FROM $name ORDER BY 1";

	return weighted(
		3 => "UPDATE $name SET u = u + 1 WHERE $rows",
		2 => "UPDATE $name SET a = a + 1, c = c - 1 WHERE $rows",
		2 => "DELETE FROM $name WHERE $rows",
		2 => insert_rows($table, $missing_ids),
		3 => "VACUUM (INDEX_CLEANUP " . pick(qw(ON ON OFF)) . ") $name");
}

# A description of the table; {sql} has the statements that build it.  %given
# fixes some of its traits.  {keys} has the columns of B-trees besides that on
# id, {others} the other indexes, and {bitmaps} those that only make bitmaps.
sub random_table
{
	my ($name, %given) = @_;
	my $table = {
		name => $name,
		fillfactor => pick(20, 50, 90, 100),
		keys => [],
		random_btrees => 3,
		others => [],
		bitmaps => [],
		rows => pick(300, 1500, 3000, 3000),
		duplicates => pick(1, 1, 3, 20, 400),
		nulls => pick(0, 0.02, 0.3),
		key_width => pick(0, 0, 30, 200),
		padding => pick(0, 10, 60),
		toasted => pick(0, 0, 0.02),
		layout => weighted(
			4 => 'random()',
			1 => 'g',
			1 => '-g',
			2 => 'g + random() * ' . magnitude(4, 1000),
			1 => 'g % ' . magnitude(2, 100) . ', g',
			1 => 'hashint4(g / 50), g'),
		%given
	};
	my ($partition_key, @bounds) = random_partitioning($table);

	my $by_id = btree($table, 'id');
	$by_id->{unique} = ($partition_key // 'id') =~ /id/ && chance(0.7);
	$table->{btrees} = [
		$by_id,
		(map { btree($table, @$_) } @{ $table->{keys} }),
		map { random_btree($table) } 1 .. $table->{random_btrees}
	];

	# An index that exists during the load has its leaves out of order.
	my (@before_load, @after_load);
	for my $index (map { @{ $table->{$_} } } qw(btrees others bitmaps))
	{
		my $early = $index->{method} eq 'btree' && chance(0.3);
		push @{ $early ? \@before_load : \@after_load },
		  create_index($table, $index);
	}

	$table->{sql} = [
		create_table($table, $partition_key, @bounds),
		@before_load,
		insert_rows($table, "SELECT generate_series(1, $table->{rows})"),
		@after_load,
		(chance(0.7) ? "VACUUM ANALYZE $name" : "ANALYZE $name"),
		map { random_change($table) } 1 .. between(0, 4)
	];
	return $table;
}

# Three {tables} for any query, which between them have each kind of index, one
# of {documents} that are mostly out of line, and {events} in many partitions.
sub random_schema
{
	my ($has_vector) = @_;
	my $gin = { method => 'gin', column => 'tags', options => 'fastupdate = ' . pick(qw(on off)) };
	my $brin = { method => 'brin', column => 'id', options => 'pages_per_range = ' . pick(1, 4) };
	my @gists = (
		(map { { method => 'gist', column => $_, options => 'fillfactor = ' . pick(10, 30) } } qw(p r)),
		{ method => 'gist', column => 'word', key => 'word gist_trgm_ops', options => 'fillfactor = 20' });
	my @vectors = (
		vector_index('hnsw', 'vector'),
		vector_index('hnsw', pick(qw(halfvec sparsevec bit))),
		chance(0.3) ? vector_index('ivfflat', 'vector') : ());
	my %narrow = (key_width => 0, padding => 0);

	# The first has more pages than an exact bitmap of 64 kB holds.
	my @tables = (
		random_table('t1', %narrow, rows => 3000, parts => 0, fillfactor => 10, keys => [ [qw(grp id)] ],
			random_btrees => 2, others => [ pick(@other_indexes[ 0, 1 ]), pick(@other_indexes) ],
			bitmaps => [ $gin, $brin ]),
		random_table('t2', rows => pick(1500, 3000), others => [ @gists, pick(@other_indexes) ]),
		random_table('t3', has_vector => $has_vector, rows => pick(300, 1500, 1500),
			others => [ pick(grep { $_->{method} eq 'spgist' } @other_indexes), $has_vector ? @vectors : () ]));

	return {
		has_vector => $has_vector,
		tables => \@tables,
		documents => random_table('documents', %narrow, rows => 500, toasted => 0.9, duplicates => pick(1, 3),
			keys => [ ['c'] ], random_btrees => 1, others => [ $gists[0] ], bitmaps => [$gin]),
		events => random_table('events', %narrow, rows => 3000, parts => between(16, 24), toasted => 0,
			fillfactor => 20, keys => [ [qw(grp id)] ], random_btrees => 0)
	};
}

1;
