-- Rows that are looked at early: where, and that no one can tell.
\i test/lib/PrefetchScan/regress.sql

CREATE TABLE visits AS SELECT n, n * 613 % 6000 AS item, n % 60 AS grp FROM generate_series(0, 399) n;
CREATE INDEX ON visits (n);
CREATE TABLE groups AS SELECT grp, grp * 97 AS first_item FROM generate_series(0, 59) grp;
CREATE UNIQUE INDEX ON groups (grp);
VACUUM ANALYZE visits, groups;
SET enable_memoize = off;
SET enable_material = off;
SET enable_seqscan = on;
SET random_page_cost = 1;
SET join_collapse_limit = 1;
\set lookup '(SELECT sparse FROM items WHERE id = item)'

-- Subqueries in each part of a node
SELECT compare('SELECT n FROM visits WHERE ' || :'lookup' || ' < 0');
SELECT compare('SELECT n, visits, ctid::text AS place, ' || :'lookup' || ' FROM visits WHERE n % 3 = 0');
SELECT compare('SELECT n, CASE WHEN n % 9 > 0 THEN ' || :'lookup' || ' END FROM visits');
SELECT compare('SELECT grp, sum(' || :'lookup' || ') FROM visits GROUP BY grp ORDER BY grp');
SELECT compare('SELECT n, ' || :'lookup' || ' FROM visits ORDER BY grp LIMIT 40', 'top-N heapsort');

-- In a join's filter, its target list, its hash keys and its inner scan
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT compare($$
	SELECT n FROM visits JOIN groups USING (grp)
	WHERE n < (SELECT sparse FROM items WHERE id = item + first_item)$$, 'Hash Join', 'Join Filter');
SELECT compare($$
	SELECT n, (SELECT pad FROM items WHERE id = first_item + n) FROM visits LEFT JOIN groups g ON g.grp = n$$,
	'Hash Join');
SELECT compare('SELECT n FROM visits JOIN groups g ON g.grp = ' || :'lookup', 'Hash Join');
SET enable_mergejoin = on;
SET enable_hashjoin = off;

-- A key that comes from both sides of a merge join is unknown.
SELECT compare($$
	SELECT n, (SELECT pad FROM items WHERE id = first_item + n) FROM visits v JOIN groups g ON g.grp + 0 = v.grp$$,
	'Merge Join');
SET enable_mergejoin = off;
SET enable_nestloop = on;
SELECT compare('SELECT n, i.pad FROM visits LEFT JOIN items i ON i.k = ' || :'lookup', 'Nested Loop');

-- The subquery for such a key runs once for each row, and the key is probed too.
SELECT counter(plan, 'Keys Probed') > 2 * 390,
	jsonb_path_query_first(plan, 'strict $.** ? (@."Parent Relationship" == "SubPlan")."Actual Loops"')
FROM analyzed('SELECT i.pad FROM visits LEFT JOIN items i ON i.id = (SELECT max(id) FROM items WHERE id <= item)') plan;

-- A null key matches nothing, even if it is the first.
SELECT counter(analyzed($$
	SELECT i.pad FROM (VALUES (NULL), (NULL), (1), (NULL), (2)) keys (g)
		LEFT JOIN items i ON i.grp = 7 AND i.sparse = g$$), 'Blocks Requested');
SELECT compare($$
	SELECT n, first_item FROM visits v LEFT JOIN groups g ON g.grp = v.grp
		AND first_item + n > (SELECT sparse FROM items WHERE id = item)$$, 'Nested Loop');

-- A subquery that also depends on a level further out sees that level's row.
SELECT compare($$
	SELECT grp, (SELECT sum(i.k) FROM visits v LEFT JOIN items i
				 ON i.id = (SELECT sparse + (SELECT g.grp * 9) FROM items WHERE id = item))
	FROM groups g WHERE grp < 3$$);
SELECT compare($$
	SELECT k FROM visits, LATERAL (SELECT k FROM items WHERE id =
		CASE WHEN 1 IN (SELECT k % 2 FROM items WHERE id = item) THEN 10 ELSE 20 END OFFSET 0) chosen$$);

-- A user's function is called as often as on stock, in a key or in a condition.
CREATE FUNCTION noisy(n int) RETURNS int STABLE COST 1 LANGUAGE plpgsql
	AS $$BEGIN RAISE NOTICE 'called for %', n; RETURN n; END$$;
SELECT counter(analyzed('SELECT pad FROM visits LEFT JOIN items ON id = noisy(item) WHERE n < 3'), 'Keys Probed');
SELECT analyzed('SELECT FROM visits WHERE n < 3 AND noisy(n) >= 0 AND ' || :'lookup' || ' > 0') IS NOT NULL;

-- A whole row of a subquery lacks its ORDER BY column.
SELECT compare($$
	SELECT item FROM (SELECT item FROM visits ORDER BY grp, n OFFSET 0) s
	WHERE length(s::text) < 6 AND (SELECT k FROM items WHERE id = item) > 0$$);

-- A join that stops at its first match keeps an equality that only hashes.
CREATE TABLE xids AS SELECT (n % 5 + 1)::text::xid AS x FROM generate_series(1, 1000) n;
ANALYZE xids;
SET enable_hashjoin = off;
SELECT compare($$
	SELECT n FROM visits WHERE n % 9 = 0 AND (SELECT (k % 7)::text::xid FROM items WHERE id = item) IN (TABLE xids)$$);

-- A key that stock does not get to raises no error.
SELECT compare($$
	SELECT l.* FROM visits, LATERAL (
		SELECT n AS same, CASE WHEN grp <> 0 THEN (SELECT k FROM items WHERE id = 100 / visits.grp) END OFFSET 0) l$$);
CREATE TABLE pairs AS SELECT n % 300 AS a, n % 400 AS b, repeat('.', 300) AS pad FROM generate_series(1, 30000) n;
CREATE INDEX ON pairs (a);
CREATE INDEX ON pairs (b);
ANALYZE pairs;
SET random_page_cost = 4;
SET enable_indexscan = off;
SET enable_bitmapscan = on;
SELECT compare($$
	SELECT count(pad) FROM (SELECT CASE WHEN grp = 0 THEN -1 ELSE n % 100 END AS key, grp FROM visits OFFSET 0) v
		JOIN pairs ON b = key AND a = 100 / grp$$, 'BitmapAnd');
SET random_page_cost = 1;
SET enable_indexscan = on;
SET enable_bitmapscan = off;
DROP TABLE pairs, xids;

-- A copy of a row has the same sizes, and a cursor sees xmax change.
SELECT compare($$
	SELECT pg_column_size(t), (SELECT k FROM items WHERE id = length(t))
	FROM (SELECT 'a' || n AS t FROM visits ORDER BY 1 OFFSET 0) s$$);
SELECT compare_script('CREATE TABLE fresh AS TABLE visits', $$
	DECLARE c NO SCROLL CURSOR FOR SELECT n, xmax = '0', (SELECT k FROM items WHERE id = item) FROM fresh$$,
	'FETCH 2 c', 'DELETE FROM fresh', 'FETCH 2 c', 'CLOSE c');

-- Each step of a recursive query is a join of its own.
SELECT compare($$
	WITH RECURSIVE walk (item, depth) AS (
		SELECT item, 0 FROM visits WHERE n < 40
		UNION ALL SELECT k, depth + 1 FROM walk JOIN items ON id = item WHERE depth < 3)
	SELECT * FROM walk$$, 'WorkTable Scan', 'Nested Loop');

-- A cursor can turn back, and knows its current row.  Its Sort then has no queue.
SELECT compare_script(
	'DECLARE c SCROLL CURSOR FOR SELECT n, ' || :'lookup' || ' FROM visits WHERE n <> 31',
	'FETCH 30 c', 'UPDATE visits SET grp = -1 WHERE CURRENT OF c RETURNING n', 'FETCH BACKWARD 2 c',
	'FETCH 5 c', 'FETCH RELATIVE 0 c', 'FETCH 363 c', 'FETCH BACKWARD 1 c', 'FETCH ALL c',
	'FETCH BACKWARD 3 c', 'FETCH FIRST c', 'CLOSE c');
SELECT compare_script(
	'DECLARE c SCROLL CURSOR FOR SELECT n FROM visits WHERE n > 3 AND ' || :'lookup' || ' < 500 ORDER BY n',
	'FETCH 10 c', 'DELETE FROM visits WHERE CURRENT OF c RETURNING n', 'FETCH BACKWARD 4 c',
	'FETCH 40 c', 'FETCH BACKWARD ALL c', 'CLOSE c');
SELECT compare_script(
	'DECLARE c SCROLL CURSOR FOR SELECT n, ' || :'lookup' || ' FROM visits ORDER BY item LIMIT 50',
	'FETCH 5 c', 'FETCH BACKWARD 2 c', 'CLOSE c');
SELECT compare_script('DECLARE c NO SCROLL CURSOR FOR SELECT n, ' || :'lookup' || ' FROM visits',
	'FETCH 10 c', 'DELETE FROM visits WHERE CURRENT OF c RETURNING n', 'FETCH 4 c', 'CLOSE c');

-- Rows that may not be needed are looked at too.  The bound of a Sort is never passed.
SELECT counter(analyzed($$
	SELECT FROM visits v LEFT JOIN items i ON i.k = v.item WHERE n > 5 LIMIT 3$$), 'Rows Buffered') >= 3;
SELECT compare_script($$
	DECLARE c NO SCROLL CURSOR FOR SELECT n, (SELECT sparse FROM items WHERE id = item)
	FROM visits ORDER BY grp LIMIT 5$$, 'FETCH 2 c', 'FETCH 2 c', 'FETCH ALL c', 'CLOSE c');
SELECT compare(format('(SELECT grp, %1$s FROM visits ORDER BY grp) UNION ALL
	(SELECT n + 99, %1$s FROM visits ORDER BY 1) ORDER BY 1 LIMIT 5', :'lookup'), 'Merge Append', 'top-N');

-- That does not go far among dead rows.
CREATE TABLE queue WITH (fillfactor = 10, autovacuum_enabled = off) AS
	SELECT n, repeat('.', 500) AS pad FROM generate_series(1, 600) n ORDER BY hashint4(n);
CREATE INDEX ON queue (n);
ANALYZE queue;
CREATE EXTENSION pg_buffercache;
BEGIN;
DELETE FROM queue WHERE n BETWEEN 6 AND 590;
SELECT count(pg_buffercache_evict(bufferid)) > 500 FROM pg_buffercache WHERE relfilenode = 'queue'::regclass;
SET LOCAL enable_seqscan = off;
SET LOCAL prefetch_scan.debug_force_lookahead = on;
DECLARE c NO SCROLL CURSOR FOR SELECT n, length(q.pad), id FROM queue q LEFT JOIN items ON k = n ORDER BY n;
MOVE 5 c;
SELECT count(*) BETWEEN 6 AND 2 * 5 + 64 FROM pg_buffercache WHERE relfilenode = 'queue'::regclass;
FETCH 2 c;
ROLLBACK;
DROP EXTENSION pg_buffercache;

-- The rows that a node holds are dropped when it is rescanned.
SELECT compare($$
	SELECT * FROM generate_series(0, 300, 100) low, LATERAL (
		SELECT n, pad FROM visits LEFT JOIN items ON k = item WHERE n >= low LIMIT 7) page$$);
SELECT compare($$
	SELECT * FROM generate_series(0, 300, 100) low, LATERAL (
		SELECT n, pad FROM (SELECT * FROM visits WHERE n >= low ORDER BY grp, n OFFSET 0) sorted
			LEFT JOIN items ON k = item WHERE k % 3 IS DISTINCT FROM 0 LIMIT 7) page$$, 'Sort');

-- The grouping key of a sorted aggregate is that of its input.
SET enable_hashagg = off;
SET work_mem = '64kB';
SELECT compare($$
	SELECT sums.*, pad FROM (SELECT n, min(item) AS total FROM visits GROUP BY n) sums
		LEFT JOIN items ON k = n$$, '"Sorted"');
