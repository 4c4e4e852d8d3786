-- PrefetchJoinKeys, under nested loops and correlated subqueries.
\i test/lib/PrefetchScan/regress.sql

CREATE TABLE orders AS
	SELECT n, nullif(n * 613 % 6500, 613) AS item, (n * 613 % 6500)::bigint AS wide_item,
		(n % 60)::smallint AS grp, 'item ' || n * 7 AS label, repeat('o', 500) AS note
	FROM generate_series(0, 399) n;
CREATE INDEX ON orders (n);
VACUUM ANALYZE orders;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_memoize = off;
SET enable_material = off;
SET enable_seqscan = on;
SET random_page_cost = 1;
SET join_collapse_limit = 1;

-- Kinds of join.  Some keys have no match, and one is null.
SELECT compare('SELECT n, pad FROM orders JOIN items ON id = item', '"Inner"');
SELECT compare('SELECT n, pad FROM orders LEFT JOIN items ON k = item', '"Left"');
SELECT compare('SELECT n FROM orders o WHERE EXISTS (SELECT FROM items i WHERE i.grp = o.grp AND i.id > o.n)', '"Semi"');
SELECT compare('SELECT n FROM orders WHERE NOT EXISTS (SELECT FROM items WHERE k = item)', '"Anti"');

-- Kinds of key
SELECT compare('SELECT n, pad FROM orders LEFT JOIN items ON k = wide_item');
SELECT compare('SELECT n, id FROM orders o LEFT JOIN items i ON i.grp = o.grp AND i.sparse = o.n');
SELECT compare('SELECT n, id FROM orders o LEFT JOIN items i ON i.label COLLATE "C" = o.label');
SELECT compare('SELECT n, id FROM orders LEFT JOIN items ON k BETWEEN item AND item + 3');
SELECT compare($$
	SELECT n, last.* FROM orders,
		LATERAL (SELECT pad, k FROM items WHERE k < item ORDER BY k DESC LIMIT 2) last$$);

-- Chains, Memoize, and a join that is itself rescanned
SELECT compare($$
	SELECT n, c.label FROM orders JOIN items a ON a.id = item JOIN items b ON b.id = a.k
		LEFT JOIN items c ON c.k = b.sparse$$);
SET enable_memoize = on;
SELECT compare('SELECT n, pad FROM orders o LEFT JOIN items i ON i.k = o.grp', 'Memoize');
SET enable_memoize = off;
SELECT compare($$
	SELECT * FROM generate_series(0, 300, 100) low, LATERAL (
		SELECT n, pad FROM orders LEFT JOIN items ON k = item WHERE n >= low ORDER BY n LIMIT 30) page$$);
SELECT compare_script('DECLARE c NO SCROLL CURSOR FOR SELECT n, pad FROM orders LEFT JOIN items ON id = item',
	'FETCH 1 c', 'FETCH 150 c', 'FETCH ALL c', 'CLOSE c');

-- Correlated subqueries
SELECT compare('SELECT n, (SELECT pad FROM items WHERE id = item) FROM orders');
SELECT compare('SELECT n, (SELECT max(k) FROM items WHERE k < item) FROM orders');
SELECT compare('SELECT n FROM orders WHERE n > 50 AND (SELECT grp FROM items WHERE k = item) < 25');
SELECT compare('SELECT n, (SELECT pad FROM items WHERE id = item) FROM orders ORDER BY label LIMIT 50');
SELECT compare('SELECT n, (SELECT id FROM items WHERE k BETWEEN item AND item + n / 300) FROM orders');

-- An error past the LIMIT is not raised, whether in an outer row or in a key.
SELECT compare('SELECT pad FROM orders LEFT JOIN items ON id = item WHERE 1 / (n - 20) < 9 LIMIT 20');
SELECT compare('SELECT pad FROM orders LEFT JOIN items ON id = item WHERE 1 / (n - 20) < 9 LIMIT 21');
SELECT compare('SELECT pad FROM orders LEFT JOIN items ON id = 900 / (20 - n) LIMIT 20');
SELECT compare('SELECT (SELECT pad FROM items WHERE k = item) FROM orders WHERE 1 / (n - 20) < 9 LIMIT 20');

-- Here nothing proves that a further row is needed.
SELECT compare($$
	SELECT id FROM orders o LEFT JOIN items i ON i.grp = o.grp WHERE 1 / (n - 2) < 9 LIMIT 200$$);

-- A FETCH is certain to take its rows, and no more.
SELECT compare_script(
	'DECLARE c NO SCROLL CURSOR FOR SELECT pad FROM orders LEFT JOIN items ON id = item WHERE 1 / (n - 20) < 9',
	'FETCH 20 c', 'CLOSE c');

-- Volatile functions run as often as on stock, and in the same order.
CREATE SEQUENCE calls;
SELECT compare_script($$SELECT setval('calls', 1)$$, $$
	SELECT drawn, nextval('calls'), pad
	FROM (SELECT item, nextval('calls') AS drawn FROM orders) o LEFT JOIN items ON id = item LIMIT 50$$,
	$$SELECT currval('calls')$$);
SELECT compare_script($$SELECT setval('calls', 1)$$, $$
	SELECT * FROM (
		WITH o AS (SELECT item, nextval('calls') AS drawn FROM orders)
		SELECT drawn, nextval('calls'), pad FROM o LEFT JOIN items ON id = item) numbered$$);

-- Nor does an early error cut their calls short, even below a Sort.
CREATE FUNCTION calls_before_error() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
	PERFORM setval('calls', 1);
	PERFORM pad FROM orders JOIN items ON id = item AND nextval('calls') + n + k > 0
	WHERE 1 / (n - 20) < 9 ORDER BY pad;
EXCEPTION WHEN division_by_zero THEN
	RETURN currval('calls');
END$$;
SELECT compare_script('SELECT calls_before_error()');
DROP FUNCTION calls_before_error;

-- No row is locked early.
SELECT compare_script($$
	DECLARE c NO SCROLL CURSOR FOR
	SELECT n, pad FROM (SELECT * FROM orders FOR UPDATE) o LEFT JOIN items ON id = item$$,
	'FETCH 10 c', 'SELECT n FROM orders WHERE age(xmax) < 0', 'CLOSE c');
SELECT compare('SELECT n, pad FROM orders JOIN items ON id = item FOR UPDATE');

-- A semi join asks for few of a key's 120 matches, an inner join for many.
SELECT counter(semi, 'Blocks Requested', 'PrefetchJoinKeys') BETWEEN 1 AND 3 * 4,
	counter(every, 'Blocks Requested', 'PrefetchJoinKeys') > 3 * 4
FROM analyzed($$SELECT FROM orders o WHERE n < 3 AND EXISTS (
		SELECT FROM items i WHERE i.grp = o.grp AND i.pad <> o.note)$$) semi,
	analyzed('SELECT pad FROM orders o LEFT JOIN items i ON i.grp = o.grp WHERE n < 3') every;

-- The queue keeps within work_mem, even where each row is a large part of it.
CREATE FUNCTION buffer_bytes(memory text) RETURNS numeric LANGUAGE plpgsql
SET prefetch_scan.debug_force_lookahead = on SET work_mem = '4MB' AS $$
DECLARE
	wide NO SCROLL CURSOR FOR
		SELECT big, pad FROM (SELECT n, item, repeat(note, 20) AS big FROM orders ORDER BY 3, 2 OFFSET 0) o
			LEFT JOIN items ON k = item;
	bytes numeric;
BEGIN
	PERFORM set_config('work_mem', memory, true);
	OPEN wide;
	MOVE 200 FROM wide;
	SELECT sum(total_bytes) INTO bytes FROM pg_backend_memory_contexts WHERE name = 'prefetch_scan held row';
	CLOSE wide;
	RETURN bytes;
END $$;
SELECT buffer_bytes('64kB') BETWEEN 1 AND 96 * 1024, buffer_bytes('16MB') > 96 * 1024;

-- A row that is held from one FETCH to the next would miss a change of role.
SELECT compare_script($$
	DECLARE c NO SCROLL CURSOR FOR
	SELECT reader, pad FROM (SELECT item, current_user AS reader FROM orders OFFSET 0) o
		LEFT JOIN items ON id = item$$,
	'FETCH 50 c', 'SET ROLE pg_read_all_data', 'FETCH 50 c', 'CLOSE c');
