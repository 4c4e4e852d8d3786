# A search in distance order finds what stock's does while its own backend
# inserts into the index.  New entries change an approximate search's later
# batches, and the order of an exact one's ties.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Searches;
use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

my $node = start_metered_node('main', 'enable_sort = off');
my $session = PrefetchScan::Session->new($node);

# An insert makes random choices.  Other code draws numbers too, such as an
# assert-enabled server's catalog cache, so each row gets a seed of its own.
$session->query(q{
	CREATE FUNCTION seed_row() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN PERFORM test.seed_backend(NEW.id); RETURN NEW; END'});

# Many points share each place.
my %points = (
	value => 'point(hashint4(id) & 7, hashint4(-id) & 7)',
	moved => 'point(hashint4(id * 3) & 7, hashint4(id * 5) & 7)',
	sought => "point '(3,3)'");
my %kinds = (
	GiST => { %points, index => 'gist (v)' },
	'SP-GiST' => { %points, index => 'spgist (v)' });

if (has_extension($node, 'vector'))
{
	my %vectors = (
		value => vector_sql('id', 8) . '(8)',
		sought => "'[0,0,0,0,0,0,0,0]'",
		moved => "v + '[1,1,1,1,1,1,1,1]'");

	$session->query(q{
		CREATE EXTENSION vector;
		SET hnsw.iterative_scan = strict_order; SET hnsw.ef_search = 10;
		SET ivfflat.iterative_scan = relaxed_order});
	$kinds{HNSW} = { %vectors, index => 'hnsw (v vector_l2_ops) WITH (m = 4, ef_construction = 8)' };
	$kinds{IVFFlat} = {
		value => 'ARRAY[hashint4(id) & 7, hashint4(-id) & 7]::vector(2)',
		moved => 'ARRAY[hashint4(id * 3) & 7, hashint4(id * 5) & 7]::vector',
		sought => "'[3,3]'",
		index => 'ivfflat (v vector_l2_ops) WITH (lists = 10)'};
}

# The same table and index each time, with the caches filled that an insert uses.
sub outcome
{
	my ($mode, $kind, $sql) = @_;

	set_mode($session, 'stock');
	$session->query(qq{
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS items CASCADE;
		CREATE TABLE items AS SELECT id, $kind->{value} AS v, repeat('x', 500) AS pad FROM generate_series(1, 1000) id;
		CREATE FUNCTION copied(item items) RETURNS int LANGUAGE sql AS
			\$\$INSERT INTO items SELECT -id, $kind->{moved}, pad FROM (SELECT item.*) i, generate_series(1, 3) RETURNING id\$\$});
	build_index($session, "ON items USING $kind->{index}");
	$session->query(q{
		CREATE TRIGGER seeded BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION seed_row();
		INSERT INTO items SELECT * FROM items WHERE id = 1});
	set_mode($session, $mode);

	my $rows;
	my $blocks = blocks_requested_during($session, sub { $rows = $session->query($sql) });
	return ($rows, $blocks);
}

for my $name (sort keys %kinds)
{
	my $kind = $kinds{$name};
	my $nearest = "FROM items ORDER BY v <-> $kind->{sought}";
	my %statements = (
		'the statement' => "INSERT INTO items SELECT -id, $kind->{moved}, pad $nearest LIMIT 600 RETURNING id",
		'a function' => "SELECT copied(items) $nearest LIMIT 600",
		"a cursor's transaction" => qq{
			DO \$\$ DECLARE item items; BEGIN
				FOR item IN SELECT * $nearest LIMIT 600 LOOP PERFORM copied(item); END LOOP;
			END \$\$;
			SELECT string_agg(id::text, ' ' ORDER BY cmin::text::int) FROM items WHERE id < 0});

	for my $writer (sort keys %statements)
	{
		my ($stock) = outcome('stock', $kind, $statements{$writer});
		my ($ours, $blocks) = outcome('forced', $kind, $statements{$writer});

		ok($stock ne '' && $ours eq $stock, "$name: stock's rows while $writer writes");
		cmp_ok($blocks, '>', 0, "$name: the scan uses its queue while $writer writes");
	}

	my $explain = 'EXPLAIN (ANALYZE, VERBOSE)';
	like($session->query("$explain $statements{'a function'}"), qr/may write to the index/, "$name: EXPLAIN says why");
	unlike($session->query("$explain SELECT id $nearest LIMIT 600"), qr/Limited By/, "$name: a read is not limited");
}

$session->quit;
log_is_clean($node);
done_testing();
