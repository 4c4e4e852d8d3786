# Random tables, their indexes, and committed changes to them.
#
# All tables have the same columns:
#   id      unique, from 1 to the number of rows
#   a       rises with id, perhaps with many duplicates and NULLs
#   b       ten values
#   c       refers to some table's id, or to none; of another type than id
#   t, n    text and name that rise with id
#   p, shape, r, v    for GiST, SP-GiST and pgvector
#   u       in no index, so that updating it makes HOT chains
#   pad     sets the width of a row, and may be toasted
package PrefetchScan::Generate::Schema;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PrefetchScan::Generate::Random;

our @EXPORT = qw(random_table random_change);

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

my @vector_indexes = (
	{ method => 'hnsw', column => 'v', options => 'm = 4, ef_construction = 8' },
	{ method => 'ivfflat', column => 'v', options => 'lists = 3' });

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
	my ($columns, $options, $unique) = ($index->{column}, $index->{options}, '');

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
	$columns .= ' vector_l2_ops' if $columns eq 'v';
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
	my $parts = between(2, 5);
	my $step = int($table->{rows} / $parts);
	my @ranges = map {
		sprintf 'FOR VALUES FROM (%d) TO (%s)', $_ * $step,
		  $_ == $parts - 1 ? 'MAXVALUE' : ($_ + 1) * $step
	} 0 .. $parts - 1;
	my @hashes =
	  map { "FOR VALUES WITH (MODULUS $parts, REMAINDER $_)" } 0 .. $parts - 1;
	my @lists = ('FOR VALUES IN (0, 1, 2)', 'FOR VALUES IN (5, NULL)', 'DEFAULT');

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
	my $storage = sprintf 'WITH (fillfactor = %d)', pick(20, 50, 90, 100);
	my $columns =
	    'id int, a int, b smallint, c bigint, t text COLLATE "C", n name, '
	  . 'p point, shape polygon, r int4range, u int, pad text STORAGE EXTERNAL'
	  . ($table->{has_vector} ? ', v vector(3)' : '');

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
		"$unless_null point(x, y) END",
		'polygon(3, circle(point(x, y), 1 + g % 4))',
		'int4range(g, g + 1 + g % 20)',
		'0',
		"repeat(g::text, CASE WHEN random() < $table->{toasted} THEN 900 ELSE $table->{padding} END)",
		$table->{has_vector} ? 'ARRAY[x, y, g % 10]::vector' : ());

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

# A description of the table; {sql} has the statements that build it.
sub random_table
{
	my ($name, $has_vector) = @_;
	my $table = {
		name => $name,
		has_vector => $has_vector,
		rows => pick(300, 1500, 3000, 3000, 5000),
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
			1 => 'hashint4(g / 50), g')
	};
	my ($partition_key, @bounds) = random_partitioning($table);

	my $by_id = btree($table, 'id');
	$by_id->{unique} = ($partition_key // 'id') =~ /id/ && chance(0.7);
	$table->{btrees} = [ $by_id, map { random_btree($table) } 1 .. 3 ];
	$table->{others} = [
		pick(@other_indexes), pick(@other_indexes),
		$has_vector && chance(0.4) ? pick(@vector_indexes) : ()
	];

	# An index that exists during the load has its leaves out of order.
	my (@before_load, @after_load);
	for my $index (@{ $table->{btrees} }, @{ $table->{others} })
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

1;
