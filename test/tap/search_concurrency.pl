# GiST and HNSW searches look ahead while pages split, empty and are reused.
use strict;
use warnings FATAL => 'all';

use List::Util qw(all);
use PrefetchScan::Searches;
use PrefetchScan::Test;
use PrefetchScan::Workload;
use Test::More;

my $node = start_node('main', 'enable_sort = off', 'enable_hashjoin = off', 'enable_mergejoin = off');
my $has_vector = has_extension($node, 'vector');

# Rows with a positive id never change.
$node->safe_psql('postgres', q{
	CREATE TABLE places (id int, p point);
	CREATE INDEX ON places USING gist (p) WITH (fillfactor = 10);
	INSERT INTO places SELECT id, point(id % 50, id / 50) FROM generate_series(1, 2499) id;
	CREATE TABLE spots AS SELECT point(n, n) AS p FROM generate_series(1, 48) n;
	ANALYZE});
$node->safe_psql('postgres', qq{
	CREATE EXTENSION vector;
	CREATE TABLE items (id int, v vector(100));
	INSERT INTO items SELECT id, @{[ vector_sql('id', 100) ]} FROM generate_series(1, 300) id;
	CREATE INDEX ON items USING hnsw (v vector_l2_ops) WITH (m = 4, ef_construction = 8)})
  if $has_vector;

sub write_places
{
	my $x = int rand 50;
	return ("INSERT INTO places SELECT -1, point($x + random(), random() * 50) FROM generate_series(1, 500)",
		'DELETE FROM places WHERE id < 0', 'VACUUM places');
}

sub write_items
{
	my $first = int rand 10000;
	return ("INSERT INTO items SELECT -n, @{[ vector_sql('-n', 100) ]} FROM generate_series($first + 1, $first + 30) n",
		'DELETE FROM items WHERE id < 0', 'VACUUM items');
}

sub expect
{
	my ($condition, $from) = @_;
	return "SELECT CASE WHEN $condition THEN 'right' ELSE 'wrong' END FROM $from";
}

sub search_places
{
	my $everywhere = expect('count(*) = 2499', "places WHERE p <@ box '(0,0,60,60)' AND id > 0");

	return (
		mode_sql('forced'), $everywhere,
		"BEGIN; SET LOCAL enable_bitmapscan = on; SET LOCAL enable_indexscan = off; $everywhere; COMMIT",
		expect('count(DISTINCT id) = 2000', "(SELECT id FROM places WHERE id > 0 ORDER BY p <-> '(9,9)' LIMIT 2000) p"),
		expect('count(*) = 48 * 5', 'spots s JOIN places p ON p.p <@ circle(s.p, 1) AND id > 0'),
		expect('bool_and((SELECT p.p ~= s.p FROM places p ORDER BY p.p <-> s.p LIMIT 1))', 'spots s'));
}

# The search is approximate, so all that can be asked is that its rows are in order.
sub search_items
{
	my ($setting) = @_;
	my $sought = vector_sql(int rand 1000, 100);

	return (
		mode_sql('forced'), 'SET hnsw.ef_search = 10', "SET $setting",
		expect('bool_and(d >= previous - 0.01) IS NOT FALSE',
			"(SELECT d, lag(d) OVER () AS previous FROM (SELECT v <-> $sought AS d FROM items ORDER BY 1) i) i"));
}

my %steps = (
	places_writer => \&write_places,
	places_reader => \&search_places,
	$has_vector
	? ( items_writer => \&write_items,
		items_reader => sub { search_items('hnsw.ef_search = 200') },
		iterating_reader => sub { search_items('hnsw.iterative_scan = strict_order') })
	: ());
my @clients = map { +{ name => $_, node => $node, step => $steps{$_} } } sort keys %steps;
my @readers = grep { $_->{name} =~ /reader/ } @clients;
my $searches = 10;

run_clients($ENV{PREFETCH_SCAN_SECONDS} // 2, \@clients,
	has_done_enough => sub { all { count_in_output([$_], qr/right|wrong/) >= $searches } @readers });

for my $reader (@readers)
{
	cmp_ok(count_in_output([$reader], qr/right/), '>=', $searches, "$reader->{name} searched");
	is(count_in_output([$reader], qr/wrong/), 0, "$reader->{name} got the right rows");
}

# Between two batches of an iterative scan, VACUUM may zero an element that
# pgvector then loads.  It raises these errors without us, too.
my %pgvector_errors = (iterating_reader => qr/different vector dimensions 100 and 0|cannot load deleted element/);

only_expected_errors([$_], $pgvector_errors{ $_->{name} } // qr/(?!)/, "$_->{name} met no new error") for @clients;
cmp_ok($node->safe_psql('postgres', 'SELECT test.blocks_requested()'), '>', 0, 'blocks were requested');
log_is_clean($node);
done_testing();
