# Look-ahead cannot be seen in a statement's errors, its calls of a user's code,
# or what it keeps from other statements.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::LockTable;
use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'enable_hashjoin = off', 'enable_mergejoin = off', 'enable_memoize = off',
	'deadlock_timeout = 20ms', 'synchronize_seqscans = off', @small_lock_table);
my ($session, $other) = map { PrefetchScan::Session->new($node) } 1 .. 2;

set_mode($other, 'stock');

# Rows and messages, in a transaction that is rolled back.
sub outcome
{
	my ($mode, $sql) = @_;

	set_mode($session, $mode);
	return join "\n", $session->attempt("BEGIN; $sql; ROLLBACK");
}

# The statement must match the pattern on stock, which shows that it is the case it claims to be.
sub same_as_stock
{
	my ($name, $sql, $pattern) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $stock = outcome('stock', $sql);

	like($stock, $pattern, "$name: on stock");
	is(outcome('forced', $sql), $stock, "$name: the same with look-ahead");
	return;
}

# A statement that fails reports no counters, and a hazard may rule look-ahead
# out.  So each case also names a statement that is like it, but harmless.
sub looks_ahead
{
	my ($name, $sql) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	ok(blocks_requested_during($session, sub { outcome('forced', $sql) }), "$name: such a statement looks ahead");
	return;
}

sub await_lock_wait
{
	$other->query(qq{
		DO \$\$ BEGIN
			WHILE pg_blocking_pids(@{[ $session->pid ]}) = '{}' LOOP PERFORM pg_sleep(0.001); END LOOP;
		END \$\$});
	return;
}

# An EXCEPTION block turns the rows before an error, and the choice between two errors, into a result.
$other->query(q{
	CREATE TABLE products AS SELECT i AS id, i % 97 + 1 AS per_box, repeat('x', 200) AS pad FROM generate_series(1, 5000) i;
	ALTER TABLE products ADD PRIMARY KEY (id);
	CREATE TABLE staging AS
		SELECT i AS id, CASE WHEN i = 500 THEN 'n/a' ELSE (1 + i * 37 % 5000)::text END AS product, (i <> 495)::int AS boxes
		FROM generate_series(1, 600) i;
	VACUUM ANALYZE products, staging;
	CREATE FUNCTION rows_before_error(query text) RETURNS SETOF int LANGUAGE plpgsql AS $$
	BEGIN
		RETURN QUERY EXECUTE query;
	EXCEPTION WHEN data_exception THEN
		RAISE NOTICE '%', SQLERRM;
	END $$});
my %lookups = (
	'a join' => 'SELECT %s FROM staging s LEFT JOIN products p ON p.id = s.product::int',
	'a join of a subquery' =>
	  'SELECT %s FROM (SELECT id, product::int, boxes FROM staging OFFSET 0) s LEFT JOIN products p ON p.id = s.product',
	'a subquery' => 'SELECT (SELECT %s FROM products p WHERE p.id = s.product::int) FROM staging s');
for my $name (sort keys %lookups)
{
	my ($one_error, $two_errors) = map { sprintf $lookups{$name}, $_ } 'per_box', 'per_box / s.boxes';

	same_as_stock("rows before an error in $name", "SELECT count(*) FROM rows_before_error('$one_error')",
		qr/\A499\n.*invalid input/);
	same_as_stock("the first of two errors in $name", "SELECT count(*) FROM rows_before_error('$two_errors')",
		qr/\A494\n.*division by zero/);
	looks_ahead($name, "UPDATE staging SET product = '1' WHERE id = 500; $one_error");
}

# Built-in functions and expressions can run a domain's check, or read a setting.
$other->query(q{
	CREATE TABLE imports AS SELECT i AS id, timestamptz '2026-01-01 00:00+00' AS at,
		jsonb_build_object('id', i, 'code', 'c' || i % 5) AS doc FROM generate_series(1, 6) i;
	CREATE FUNCTION is_free(wanted text) RETURNS bool LANGUAGE plpgsql AS
		'BEGIN RETURN NOT EXISTS (SELECT FROM vouchers WHERE code::text = wanted); END';
	CREATE DOMAIN fresh_code AS text CHECK (is_free(VALUE));
	CREATE TABLE vouchers (id int PRIMARY KEY, code fresh_code);

	CREATE FUNCTION announce(code text) RETURNS bool LANGUAGE plpgsql AS $$
	BEGIN
		RAISE NOTICE 'checking %', code;
		RETURN true;
	END $$;
	CREATE DOMAIN loud_code AS text CHECK (announce(VALUE));
	CREATE TABLE codes (id int PRIMARY KEY, code loud_code);

	CREATE TABLE events (id int PRIMARY KEY, doc jsonb);
	CREATE FUNCTION in_utc() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		SET LOCAL timezone = 'UTC';
		RETURN NEW;
	END $$;
	CREATE TRIGGER in_utc BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION in_utc()});
my %hidden_checks = (
	'jsonb_populate_record in FROM' => 'SELECT r.* FROM imports, jsonb_populate_record(NULL::vouchers, doc) r',
	'jsonb_populate_record' => 'SELECT id, (jsonb_populate_record(NULL::vouchers, doc)).code FROM imports',
	'jsonb_to_record' => 'SELECT r.* FROM imports, jsonb_to_record(doc) r(id int, code fresh_code)',
	'JSON_VALUE' => q{SELECT id, JSON_VALUE(doc, '$.code' RETURNING fresh_code ERROR ON ERROR) FROM imports},
	'a cast through text' => q{SELECT id, (('(1,' || (doc ->> 'code') || ')')::vouchers).code FROM imports});
same_as_stock("a domain's check in $_", "INSERT INTO vouchers $hidden_checks{$_}", qr/violates check constraint/)
  for sort keys %hidden_checks;
looks_ahead('an insert of vouchers', 'INSERT INTO vouchers SELECT id FROM imports');

my $merge = 'MERGE INTO codes USING imports i ON codes.id = i.id WHEN NOT MATCHED THEN INSERT VALUES (i.id, %s)';
my $six_checks = qr/\A\s*(NOTICE: +checking c\d\s*){6}\z/;
same_as_stock('JSON_VALUE in a MERGE', sprintf($merge, q{JSON_VALUE(doc, '$.code' RETURNING loud_code)}), $six_checks);
looks_ahead('a MERGE', sprintf $merge, 'NULL');
same_as_stock('JSON_VALUE in a key',
	q{SELECT FROM imports i WHERE (SELECT per_box FROM products p
		WHERE p.id = length(JSON_VALUE(i.doc, '$.code' RETURNING loud_code))) < 0}, $six_checks);

for my $value ("JSON_OBJECT('at': at RETURNING jsonb)", 'JSON_ARRAY(at RETURNING jsonb)', 'to_jsonb(at)')
{
	same_as_stock("a trigger's time zone in $value",
		"SET LOCAL timezone = 'Asia/Tokyo'; INSERT INTO events SELECT id, $value FROM imports RETURNING doc",
		qr/\A.*\+09:00.*\n.*\+00:00/);
}
looks_ahead('an insert of events', 'INSERT INTO events SELECT id, doc FROM imports');

# The tenth row is a duplicate, and the scan finds no more in the next 1,000 pages.
$other->query(q{
	CREATE TABLE sparse WITH (fillfactor = 10) AS
		SELECT i AS id, i <= 10 AS is_void, repeat('x', 700) AS pad FROM generate_series(1, 1000) i;
	CREATE TABLE archive (id int PRIMARY KEY);
	INSERT INTO archive SELECT generate_series(10, 2000);
	VACUUM ANALYZE sparse, archive;
	CREATE FUNCTION scanned_before_error(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
	DECLARE
		before bigint := pg_stat_get_xact_tuples_returned('sparse'::regclass);
	BEGIN
		EXECUTE statement;
		RETURN NULL;
	EXCEPTION WHEN unique_violation THEN
		RETURN pg_stat_get_xact_tuples_returned('sparse'::regclass) - before;
	END $$});
{
	my $insert = 'INSERT INTO archive SELECT id FROM sparse WHERE is_void';
	my ($stock, $ours) = map { outcome($_, "SELECT scanned_before_error('$insert')") =~ /(\d+)/ } qw(stock forced);

	cmp_ok($stock, '<', 100, 'stock fails as soon as it has the duplicate');
	is($ours, $stock, 'a row is not held while the input finds no more');
	looks_ahead('a sparse insert', "$insert AND id < 10");
}

# An open cursor has no TOAST index in use.
$other->query(q{
	CREATE TABLE docs (id int, body text STORAGE EXTERNAL);
	INSERT INTO docs SELECT i, repeat(md5(i::text), 70) FROM generate_series(1, 200) i;
	VACUUM ANALYZE docs});
for my $query ('SELECT md5(body) FROM docs ORDER BY -id', "SELECT id FROM docs WHERE body LIKE '%a%'")
{
	my $cursor = "DECLARE c NO SCROLL CURSOR FOR $query; MOVE 50 FROM c";

	same_as_stock("REINDEX under $query", "$cursor; REINDEX TABLE docs; FETCH c", qr/\A\w+\n\z/);
	looks_ahead($query, "$cursor; CLOSE c");
}

# While its input waits, a write has not locked the tables at the other end of its foreign keys.
# The DELETE waits to open the one note that is out of line, and the INSERT for a sequence.
$other->query(q{
	CREATE TABLE customers (id int PRIMARY KEY);
	INSERT INTO customers SELECT generate_series(1, 100);
	CREATE TABLE orders (id serial PRIMARY KEY, customer int REFERENCES customers, note text STORAGE EXTERNAL);
	INSERT INTO orders SELECT -i, i, CASE WHEN i = 40 THEN repeat('x', 3000) ELSE 'void' END FROM generate_series(1, 50) i;
	CREATE TABLE lines (order_id int REFERENCES orders ON DELETE CASCADE);
	CREATE INDEX ON lines (order_id);
	INSERT INTO lines SELECT id FROM orders;
	CREATE TABLE arrivals AS SELECT nullif(100 + i, 140) AS id, i AS customer FROM generate_series(1, 50) i;
	VACUUM ANALYZE customers, orders, lines, arrivals});
my $toast_of_orders = $other->query("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'orders'");
for my $case (
	[ 'DELETE', "DELETE FROM orders WHERE note LIKE '%oi%'", "REINDEX INDEX ${toast_of_orders}_index", 'lines' ],
	[ 'INSERT', "INSERT INTO orders SELECT coalesce(id, nextval('orders_id_seq')), customer FROM arrivals",
		'ALTER SEQUENCE orders_id_seq AS bigint', 'customers' ])
{
	my ($name, $write, $obstacle, $table) = @$case;

	for my $mode ('stock', 'forced')
	{
		set_mode($session, $mode);
		$other->query("BEGIN; $obstacle");
		$session->start("BEGIN; $write; ROLLBACK");
		await_lock_wait();
		is(($other->attempt("ALTER TABLE $table ADD extra int; ROLLBACK"))[1] . ($session->attempt('SELECT'))[1],
			'', "$mode: $table can be altered while the input of the $name waits");
	}
	looks_ahead("the $name", $write);
}

# However few places the lock table has left, a statement fails only if it does on stock.
$other->query(q{
	CREATE TABLE books (id int PRIMARY KEY, customer int REFERENCES customers, body text STORAGE EXTERNAL)
		PARTITION BY RANGE (id);
	CREATE TABLE books_1 PARTITION OF books FOR VALUES FROM (0) TO (100);
	CREATE TABLE books_2 PARTITION OF books FOR VALUES FROM (100) TO (200);
	CREATE TABLE books_3 PARTITION OF books FOR VALUES FROM (200) TO (300);
	INSERT INTO books SELECT 2 * i, 1, repeat(md5(i::text), 70) FROM generate_series(1, 149) i;
	VACUUM ANALYZE books});
create_ballast($other);
my %hungry = (
	'TOAST of several tables' => 'SELECT sum(hashtext(body)) FROM books',
	'an INSERT into partitions' => 'INSERT INTO books SELECT 6 * i + 1, i FROM generate_series(1, 49) i',
	'an INSERT that refers to nothing' => 'INSERT INTO orders SELECT i FROM generate_series(1, 49) i',
	'an INSERT whose conflicts check no key' => 'INSERT INTO orders SELECT -i, i FROM generate_series(1, 49) i ON CONFLICT DO NOTHING',
	'a DELETE that cascades' => "DELETE FROM orders WHERE note = 'void'");
for my $name (sort keys %hungry)
{
	my %succeeds;

	# This also fills the caches, for which a miss would lock a catalog.
	outcome('stock', $hungry{$name});
	my $requested = blocks_requested_during($session, sub { outcome('forced', $hungry{$name}) });
	ok($requested, "$name: looks ahead");

	for my $free (0 .. 14)
	{
		for my $mode ('stock', 'forced')
		{
			set_mode($session, $mode);
			$session->query('BEGIN');
			use_up_fast_path($session);
			fill_lock_table($other, $free);
			push @{ $succeeds{$mode} }, $free if ($session->attempt($hungry{$name}))[1] eq '';
			empty_lock_table($other);
			$session->query('ROLLBACK');
		}
	}
	ok($succeeds{stock} && $succeeds{stock}[0] > 0, "$name: stock needs some places in the lock table, and has enough");
	is("@{ $succeeds{forced} // [] }", "@{ $succeeds{stock} // [] }", "$name: look-ahead needs no more of them");
}

$_->quit for $session, $other;
log_is_clean($node);
done_testing();
