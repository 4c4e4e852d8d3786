# A walk reads an HNSW index's pages ahead of pgvector's search.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Searches;
use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

my $node = start_metered_node('main', 'enable_sort = off');
plan skip_all => 'pgvector is not installed' unless has_extension($node, 'vector');
my $session = PrefetchScan::Session->new($node);

# Some values occur twice, and share an element.
$session->query(qq{
	CREATE EXTENSION vector;
	CREATE TABLE items AS SELECT id, @{[ vector_sql('id % 1400', 256) ]} AS v FROM generate_series(1, 1500) id;
	ANALYZE items});
my $sought = "'" . $session->query('SELECT ' . vector_sql(-1, 256)) . "'::vector";

sub with_index
{
	my ($value, $class, $predicate) = @_;
	$session->query('DROP INDEX graph') if $session->query("SELECT to_regclass('graph')");
	build_index($session, "graph ON items USING hnsw (($value) $class)
		WITH (m = 6, ef_construction = 12) @{[ $predicate // '' ]}");
	return;
}

# If the walk leaves anything out, pgvector reads pages that were never requested.
sub check
{
	my ($name, $query, @modes) = @_;
	my ($ours, $stock) = reads_ahead($session, $name, 'graph', $query, @modes, 'forced');

	cmp_ok($ours->{requested}, '>=', 0.95 * $stock->{loaded}, "$name: the walk leaves nothing out");
	cmp_ok($ours->{loaded}, '<=', 2 * $stock->{loaded}, "$name: pages loaded");
	return;
}

my %operators = (l2 => '<->', ip => '<#>', cosine => '<=>', l1 => '<+>', hamming => '<~>', jaccard => '<%>');
for my $type (qw(vector halfvec sparsevec bit))
{
	my $form = $type eq 'bit' ? 'binary_quantize(%1$s || %1$s || %1$s || %1$s)::bit(1024)' : "%s::$type(256)";

	for my $distance ($type eq 'bit' ? qw(hamming jaccard) : qw(l2 ip cosine l1))
	{
		with_index(sprintf($form, 'v'), "${type}_${distance}_ops");
		check("$type, $distance", sprintf("SELECT id FROM items ORDER BY $form", 'v')
			  . " $operators{$distance} " . sprintf($form, $sought));
	}
}

with_index('v::vector(256)', 'vector_l2_ops');
$session->query('DELETE FROM items WHERE id % 11 = 0');
my $order = "ORDER BY v::vector(256) <-> $sought";

check('one batch', "SELECT id FROM items $order LIMIT 10", 'default');
check('for each row', 'SELECT n, id FROM generate_series(1, 3) n, LATERAL
	(SELECT id FROM items ORDER BY v::vector(256) <-> ' . vector_sql('-n', 256) . ' LIMIT 5) i', 'default');

for my $value ('NULL::vector', "'[1,2]'::vector")
{
	my $query = "SELECT id FROM items ORDER BY v::vector(256) <-> (SELECT $value) LIMIT 3";
	my %outcome = map { set_mode($session, $_); ($_ => [ $session->attempt($query) ]) } qw(stock forced);

	is_deeply($outcome{forced}, $outcome{stock}, "a search for $value ends as on stock");
}

# Each batch is a small part of the index.
$session->query('SET hnsw.ef_search = 3');
for my $kind ('relaxed_order', 'strict_order')
{
	$session->query("SET hnsw.iterative_scan = $kind");
	check($kind, "SELECT id FROM items $order", 'default');
	wastes_little($session, "$kind, LIMIT $_", 'graph', "SELECT id FROM items WHERE id % 2 = 0 $order LIMIT $_")
	  for 1, 5;
	cursor_holds_no_pins($session, $kind, 'graph', "SELECT id FROM items $order");
}
$session->query('SET hnsw.iterative_scan = relaxed_order; SET hnsw.max_scan_tuples = 60');
wastes_little($session, 'max_scan_tuples', 'graph', "SELECT id FROM items $order");
$session->query('RESET hnsw.max_scan_tuples; RESET hnsw.iterative_scan; RESET hnsw.ef_search');

sub requested_by_new_connection
{
	my $fresh = PrefetchScan::Session->new($node);

	set_mode($fresh, 'default');
	my $plan = explain_analyze($fresh, "SELECT id FROM items $order LIMIT 10");
	$fresh->quit;
	return counter($plan, 'Index Blocks Requested');
}

evict($session, 'graph');
cmp_ok(requested_by_new_connection(), '>', 0, 'the first statement of a connection reads ahead');

$session->query("SELECT test.warm('{graph,items}')");
my %hits = map {
	set_mode($session, $_);
	($_ => explain_analyze($session, "SELECT id FROM items $order LIMIT 10")->{'Shared Hit Blocks'})
} qw(stock default);
cmp_ok($hits{default}, '<=', $hits{stock}, 'a cached index is not walked');

# Elements as wide as these have their links on another page.
my $wide = '(v || v || v || v || v || v || v || subvector(v, 1, 208))::vector(2000)';
with_index($wide, 'vector_l2_ops', 'WHERE id < 150');
check('links on their own page',
	"SELECT id FROM items WHERE id < 150 ORDER BY $wide <-> " . vector_sql(-1, 2000), 'default');

# Each of these elements has a page to itself.
$session->query(qq{
	CREATE TABLE long_items AS
		SELECT id, (@{[ vector_sql('id', 8) ]} || array_fill(0, '{1092}')::vector)::vector(1100) AS v
		FROM generate_series(1, 2000) id});
build_index($session, 'long_graph ON long_items USING hnsw (v vector_l2_ops) WITH (m = 6, ef_construction = 12)');

# A search that goes on beyond an earlier one.  Returns the pages touched, and those requested.
sub search_after_earlier
{
	my ($mode, $earlier_rows) = @_;
	my $query = "SELECT id FROM long_items ORDER BY v <-> array_fill(0, '{1100}')::vector LIMIT";
	my $fresh = PrefetchScan::Session->new($node);

	evict($fresh, 'long_graph');
	set_mode($fresh, 'stock');
	$fresh->query("SET hnsw.iterative_scan = relaxed_order; SET hnsw.ef_search = 3; SET work_mem = '64MB';
		$query $earlier_rows");

	# With the blocks that are sampled in shared buffers, no walk starts with the search.
	$fresh->query(q{SELECT test.warm('{long_items}'), test.pg_prewarm('long_graph', 'buffer', 'main', block, block)
		FROM generate_series(1, 9, 2) tenths, div(pg_relation_size('long_graph') / 8192 * tenths, 10) d, int8(d) block});
	set_mode($fresh, $mode);
	my $plan = explain_analyze($fresh, "$query 1900");
	$fresh->quit;
	return ($plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'}, counter($plan, 'Index Blocks Requested'));
}

{
	my ($stock) = search_after_earlier('stock', 200);
	my ($touched, $requested) = search_after_earlier('default', 200);

	cmp_ok($requested, '>', 100, 'many misses after cached batches: a walk catches up');
	cmp_ok($touched, '<=', 1.5 * $stock, 'many misses after cached batches: those are walked once');
	($touched) = search_after_earlier('default', 1000);
	cmp_ok($touched, '<=', 1.02 * $stock, 'few misses after cached batches: those are not walked');
}

with_index('v::vector(256)', 'vector_l2_ops', 'WHERE id < 0');
set_mode($session, 'forced');
is($session->query("SELECT id FROM items WHERE id < 0 $order"), '', 'an empty index');

with_index('v::vector(256)', 'vector_l2_ops');
$session->quit;

$node->append_conf('postgresql.conf', "shared_buffers = 1MB\neffective_cache_size = 1MB\nhnsw.ef_search = 1000");
$node->restart;
$session = PrefetchScan::Session->new($node);
{
	my ($stock, $ours) = map { cold_search($session, $_, 'graph', "SELECT id FROM items $order LIMIT 1") } qw(stock forced);
	my ($least, $read) = map { $_->{plan}{'Shared Read Blocks'} } $stock, $ours;

	ok($ours->{rows} eq $stock->{rows}, "a search larger than memory: stock's rows");
	cmp_ok($ours->{requested}, '>', 32, 'a search larger than memory: its first pages are read early');
	cmp_ok($read, '<=', 1.15 * $least, "a search larger than memory: $read blocks read for stock's $least");
}
$session->quit;

log_is_clean($node);
done_testing();
