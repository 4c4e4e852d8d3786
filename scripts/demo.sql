CREATE EXTENSION prefetch_scan;

\echo Loading a million orders, whose amounts are in no order on disk
CREATE TABLE orders AS
	SELECT id, random(1, 1000000) AS amount, repeat('x', 200) AS note
	FROM generate_series(1, 1000000) AS id;
CREATE INDEX ON orders (amount);
VACUUM ANALYZE orders;
CHECKPOINT;

\set query 'SELECT * FROM orders ORDER BY amount DESC LIMIT 10000'
\pset footer off

\echo
\echo :query
\echo
\echo 'Off and on in turn, with shared buffers and the page cache emptied before each run:'
\echo
SELECT * FROM prefetch_scan_compare(:'query', cold => true, rounds => 5);

-- A cold comparison that reads one row leaves the caches empty again.
SELECT count(*) FROM prefetch_scan_compare(
	'SELECT * FROM orders ORDER BY amount LIMIT 1', cold => true, rounds => 1) \gset

EXPLAIN (ANALYZE, BUFFERS, COSTS OFF, TIMING OFF) :query;

\echo 'The gain grows with the disk''s latency.  "make bench" can simulate network storage.'
