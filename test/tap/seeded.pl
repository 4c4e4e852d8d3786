# With prefetch_scan.debug_seed, look-ahead starts and stops at any row of a cached
# table, in a way that repeats.  Joins must give stock's rows all the same.
use strict;
use warnings FATAL => 'all';

use List::Util qw(uniq);
use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'enable_hashjoin = off', 'enable_mergejoin = off');
my $session = PrefetchScan::Session->new($node);

# The scans of "bare_orders" need no projection, and those of "orders" do.
$session->query(q{
	CREATE TABLE orders (id int, year int, note text) PARTITION BY LIST (year);
	CREATE TABLE orders_1 PARTITION OF orders FOR VALUES IN (1);
	CREATE TABLE orders_2 PARTITION OF orders FOR VALUES IN (2);
	INSERT INTO orders SELECT i, 1 + (i > 700)::int FROM generate_series(1, 9000) i;
	CREATE TABLE bare_orders (id int, year int) PARTITION BY LIST (year);
	CREATE TABLE bare_orders_1 PARTITION OF bare_orders FOR VALUES IN (1);
	CREATE TABLE bare_orders_2 PARTITION OF bare_orders FOR VALUES IN (2);
	INSERT INTO bare_orders SELECT id, year FROM orders;
	CREATE TABLE items AS
		SELECT o AS order_id, n, CASE WHEN o > 1400 OR (o > 700 AND o % 20 = 0 AND n = 2) THEN 500 ELSE 1 END AS quantity
		FROM generate_series(1, 1500) o, generate_series(1, 3) n;
	CREATE TABLE approvals AS SELECT order_id, n, repeat('x', 200) AS pad FROM items ORDER BY hashint4(order_id);
	CREATE INDEX ON approvals (order_id, n);
	CREATE TABLE customers AS SELECT i AS id, repeat('x', 200) AS pad FROM generate_series(1, 3000) i ORDER BY hashint4(i);
	ALTER TABLE customers ADD PRIMARY KEY (id);
	CREATE FUNCTION customer_of(int) RETURNS int LANGUAGE plpgsql STABLE STRICT AS 'BEGIN RETURN $1; END'});
$session->query('VACUUM ANALYZE');
$session->query("SELECT test.warm('{approvals, approvals_order_id_n_idx, customers, customers_pkey}')");

sub requested_with_seed
{
	my ($connection, $seed) = @_;

	$connection->query("SET prefetch_scan.debug_seed = $seed");
	return counter(explain_analyze($connection, 'SELECT pad FROM customers ORDER BY id'), 'Blocks Requested');
}

set_mode($session, 'default');
my @seeds = 1 .. 20;
my %requested = map { $_ => requested_with_seed($session, $_) } @seeds;
note join ' ', @requested{@seeds};
cmp_ok(scalar(uniq values %requested), '>', @seeds / 4, 'seeds differ in how much of a cached table they request');
is(requested_with_seed($session, 0), 0, 'without a seed, nothing is requested, also after seeded statements');

my $other = PrefetchScan::Session->new($node);
set_mode($other, 'default');
is_deeply({ map { $_ => requested_with_seed($other, $_) } reverse @seeds },
	\%requested, 'each seed repeats in another session, after other statements');
$other->quit;

sub check_seeds
{
	my ($name, $seeds, $join, $query) = @_;

	set_mode($session, 'stock');
	like($session->query("EXPLAIN $query"), qr/$join/, "$name: the plan has a $join");
	my $expected = $session->query($query);
	my @wrong;

	set_mode($session, 'default');
	my $requested = blocks_requested_during(
		$session,
		sub {
			@wrong = grep { $session->query("SET prefetch_scan.debug_seed = $_; $query") ne $expected } 1 .. $seeds;
		});
	is("@wrong", '', "$name: no seed changes the result");
	cmp_ok($requested, '>', $seeds, "$name: blocks were requested");
	return;
}

# The join has two searches to look ahead for, which may stop and restart apart.
check_seeds(
	'a function as the key, and a subquery in the filter', 1000, 'Nested Loop', q{
	SELECT count(c.id), count(*) FILTER (WHERE c.id <> k)
	FROM (SELECT CASE WHEN i % 8 = 0 THEN i * 7 % 3000 END FROM generate_series(1, 1500) i OFFSET 0) o (k)
		LEFT JOIN customers c
		ON c.id = customer_of(k) AND (SELECT count(pad) FROM approvals WHERE order_id = k) >= 0});

# Look-ahead may stop in the first partition, and restart amid a row's matches in the second.
$session->query('SET enable_seqscan = on; SET enable_hashjoin = on; SET enable_nestloop = off; SET random_page_cost = 1.1');
for my $orders (qw(orders bare_orders))
{
	check_seeds(
		"a subquery that seldom runs, over $orders", 60, 'Hash Join', qq{
		SELECT count(*), sum(o.id), max(o.year) FROM $orders o JOIN items i ON i.order_id = o.id
		WHERE i.quantity < 100
			OR (SELECT max(pad) FROM approvals a WHERE a.order_id = o.id AND a.n = i.n) IS NOT NULL});
}

$session->quit;
log_is_clean($node);
done_testing();
