CREATE EXTENSION prefetch_scan;
CREATE TABLESPACE demo LOCATION :'tables';
SET default_tablespace = demo;
\pset footer off

\echo Loading a shop: 200,000 customers, 500,000 orders and 5,000 invoices
CREATE TABLE customers AS
	SELECT id, 'Customer ' || id AS name, repeat('x', 150) AS address
	FROM generate_series(1, 200000) AS id;
CREATE TABLE orders AS
	SELECT id, random(1, 200000) AS customer_id, random(1, 500000) AS amount,
		date '2025-01-01' + random(0, 364) AS due, gen_random_uuid() AS token, repeat('x', 150) AS note
	FROM generate_series(1, 500000) AS id;
CREATE TABLE invoices (id integer, customer_id integer, body text STORAGE EXTERNAL);
INSERT INTO invoices
	SELECT id, random(1, 200000), repeat(md5(id::text), 125) FROM generate_series(1, 5000) AS id;
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id), ADD UNIQUE (token), ADD FOREIGN KEY (customer_id) REFERENCES customers;
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON orders (amount);
CREATE INDEX ON orders (due);
CREATE INDEX ON invoices (customer_id);
CREATE FUNCTION customer_name(wanted integer) RETURNS text LANGUAGE plpgsql STABLE
	AS 'BEGIN RETURN (SELECT name FROM customers WHERE id = wanted); END';
VACUUM ANALYZE;
CHECKPOINT;

CREATE TEMP TABLE statements (n serial, purpose text, query text, params text[]);
INSERT INTO statements (purpose, query, params) VALUES
	('the largest orders', 'SELECT * FROM orders ORDER BY amount DESC LIMIT $1', '{600}'),
	('those with their customers', 'SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id
ORDER BY o.amount DESC LIMIT $1', '{300}'),
	('the orders due on one day', 'SELECT * FROM orders WHERE due = $1', '{2025-06-01}'),
	('a list of customers', 'SELECT * FROM customers WHERE id = ANY ($1)',
		ARRAY[ARRAY(SELECT random(1, 200000) FROM generate_series(1, 300))::text]),
	('large documents', 'SELECT body FROM invoices ORDER BY customer_id LIMIT $1', '{400}'),
	('a bulk insert', 'INSERT INTO orders (id, customer_id, amount, token)
SELECT -n, 1 + abs(hashint4(n) % 200000), abs(hashint4(-n) % 500000), gen_random_uuid()
FROM generate_series(1, $1) n', '{200}'),
	('a function for each row', 'SELECT customer_name(customer_id) FROM orders WHERE id <= $1', '{300}');

\echo
SELECT purpose, query FROM statements ORDER BY n;

\echo Running each off and on in turn, with shared buffers and the page cache emptied before each run
\echo
SELECT purpose, blocks_read, off_ms, on_ms, speedup, results_equal
FROM statements, LATERAL (
	SELECT round(max(median_ms) FILTER (WHERE prefetch = 'off')) AS off_ms,
		round(max(median_ms) FILTER (WHERE prefetch = 'on')) AS on_ms,
		round(max(speedup) FILTER (WHERE prefetch = 'on'), 1) AS speedup,
		max(blocks_read) FILTER (WHERE prefetch = 'off') AS blocks_read,
		bool_and(results_equal) AS results_equal
	FROM prefetch_scan_compare(query, cold => true, params => params, writes => true)) timings
ORDER BY n;

\echo Why the last one gains nothing, according to prefetch_scan_report:
\echo
SELECT relation, blocks_read, read_ahead, why_not
FROM statements, prefetch_scan_report(query, cold => true, params => params)
WHERE n = (SELECT max(n) FROM statements) AND relation::text LIKE 'customers%';

\echo :disk
