-- Bitmap scans return stock's rows, in stock's order.
\i test/lib/PrefetchScan/regress.sql

SET enable_bitmapscan = on;
SET enable_indexscan = off;
SET enable_indexonlyscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_memoize = off;
SET enable_material = off;

-- Two or three rows to a page, and more pages than the queue holds.
CREATE TABLE wide WITH (fillfactor = 10, autovacuum_enabled = off) AS
	SELECT id, k, grp, ARRAY[grp, 100 + k % 7] AS tags, point(k, id) AS p, k % 5 AS h,
		lpad(k::text, 150, '0') AS label
	FROM items;
CREATE INDEX ON wide (k);
CREATE INDEX ON wide (grp, k DESC);
CREATE INDEX ON wide (label);
CREATE INDEX ON wide USING gin (tags);
CREATE INDEX ON wide USING gist (p);
CREATE INDEX ON wide USING hash (h);
CREATE INDEX ON wide USING brin (id) WITH (pages_per_range = 4);
UPDATE wide SET k = k WHERE id % 10 = 3;
DELETE FROM wide WHERE id BETWEEN 4000 AND 4100;
ANALYZE wide;

-- Before 18, EXPLAIN has no room for our counters, but the statistics have.
CREATE FUNCTION as_stock(query text, counted text, VARIADIC shapes text[] DEFAULT '{}') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	before bigint := (SELECT blocks_requested FROM prefetch_scan_stats);
	verdict text := split_part(compare(query, VARIADIC 'Bitmap Heap Scan'::text || shapes), ';', 1);
BEGIN
	IF counted IS NOT NULL AND (CASE WHEN current_setting('server_version_num')::int >= 180000
		THEN counter(analyzed(query), counted, 'Bitmap Heap Scan')
		ELSE (SELECT blocks_requested - before FROM prefetch_scan_stats) END) > 0 IS NOT TRUE THEN
		RETURN verdict || '; NO ' || counted;
	END IF;
	RETURN verdict;
END $$;

-- Every kind of index
SELECT as_stock('SELECT * FROM wide WHERE k < 5000', 'Blocks Requested', 'wide_k_idx');
SELECT as_stock('SELECT * FROM wide WHERE tags @> ''{103}''', 'Blocks Requested', 'wide_tags_idx');
SELECT as_stock('SELECT * FROM wide WHERE p <@ box ''(0,0),(2000,5000)''', 'Blocks Requested', 'wide_p_idx');
SELECT as_stock('SELECT * FROM wide WHERE h IN (1, 3)', 'Blocks Requested', 'wide_h_idx');
SELECT as_stock('SELECT * FROM wide WHERE id BETWEEN 1000 AND 4500', 'Blocks Requested', 'wide_id_idx');

-- Combined, lossy, filtered, cut short and empty
SELECT as_stock('SELECT * FROM wide WHERE k < 300 OR grp = 7 OR tags @> ''{9}''', 'Blocks Requested', 'BitmapOr');
SELECT as_stock('SELECT * FROM wide WHERE tags @> ''{103}'' AND k < 400', 'Blocks Requested', 'BitmapAnd');
SET work_mem = '64kB';
SELECT as_stock('SELECT id FROM wide WHERE k < 4000', 'Blocks Requested');
SELECT (ours ->> 'Lossy Heap Blocks')::int > 0, ours -> 'Lossy Heap Blocks' = stock -> 'Lossy Heap Blocks',
	ours -> 'Exact Heap Blocks' = stock -> 'Exact Heap Blocks',
	ours #> '{Plans,0,Actual Rows}' = stock #> '{Plans,0,Actual Rows}'
FROM analyzed('SELECT id FROM wide WHERE k < 4000') ours, analyzed('SELECT id FROM wide WHERE k < 4000', 'stock') stock;
RESET work_mem;
SELECT as_stock('SELECT * FROM wide WHERE k < 5000 AND id + 0 < 0', 'Blocks Requested');
SELECT as_stock('SELECT * FROM wide WHERE k < 5000 LIMIT 70', 'Blocks Requested');
SELECT as_stock('SELECT * FROM wide WHERE k < 0', NULL);
SELECT as_stock('SELECT * FROM wide WHERE k = ANY ((SELECT ''{}''::int[])::int[])', NULL);

-- A B-tree's leaves
SELECT as_stock('SELECT id FROM wide WHERE label < lpad(''4000'', 150, ''0'')', 'Index Blocks Requested');
SELECT as_stock('SELECT id FROM wide WHERE label = ANY (ARRAY(SELECT lpad(g::text, 150, ''0'') FROM generate_series(5990, 0, -97) g))',
	'Index Blocks Requested');
SELECT as_stock('SELECT id FROM wide WHERE grp IN (3, 20, 21, 45) AND k IN (3, 1020, 2021, 5045, NULL)', 'Blocks Requested');
SELECT as_stock('SELECT id FROM items WHERE grp > 10 AND sparse IS NULL OR (grp, sparse) > (48, 500)', 'Blocks Requested');

-- Rescans: to the end, after one row, and with pages still queued
SELECT as_stock('SELECT g, id FROM generate_series(0, 20) g JOIN wide ON grp = g', 'Blocks Requested', 'Nested Loop');
SELECT as_stock('SELECT g FROM generate_series(40, 60) g WHERE EXISTS (SELECT FROM wide WHERE grp = g OFFSET 0)', 'Blocks Requested');
SELECT as_stock('SELECT g, id FROM generate_series(0, 20) g, LATERAL (SELECT id FROM wide WHERE grp = g LIMIT g * 5) w', 'Blocks Requested');
SELECT as_stock('SELECT g, (SELECT sum(id) FROM wide WHERE k BETWEEN g AND g + 900) FROM generate_series(0, 5000, 500) g', 'Blocks Requested');

-- Cursors and writes
SELECT compare_script('DECLARE c SCROLL CURSOR FOR SELECT id FROM wide WHERE k < 3000', 'FETCH 50 FROM c',
	'FETCH BACKWARD 20 FROM c', 'MOVE ABSOLUTE 0 IN c', 'FETCH 900 FROM c', 'CLOSE c');
SELECT compare_script('DECLARE c CURSOR FOR SELECT id FROM wide WHERE k < 3000', 'FETCH 50 FROM c',
	'DELETE FROM wide WHERE CURRENT OF c RETURNING id', 'FETCH ALL FROM c', 'CLOSE c');
SELECT compare_script('UPDATE wide SET k = k + 1 WHERE k BETWEEN 100 AND 900 RETURNING id, k');

-- The stand-ins outlive an invalidation of their relations, and another scan's error.
SELECT compare_script('DECLARE c CURSOR FOR SELECT g, id FROM generate_series(0, 5) g JOIN wide ON grp = g',
	'FETCH 50 FROM c', 'UPDATE pg_class SET relpages = relpages WHERE relname IN (''wide'', ''wide_grp_k_idx'')',
	'DO $$ BEGIN PERFORM 1 / (id - 3000) FROM wide WHERE grp >= 0; EXCEPTION WHEN division_by_zero THEN END $$',
	'FETCH ALL FROM c', 'CLOSE c');

-- The index's statistics
CREATE FUNCTION counted(query text, mode text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	scans bigint := pg_stat_get_xact_numscans('wide_k_idx'::regclass);
	entries bigint := pg_stat_get_xact_tuples_returned('wide_k_idx'::regclass);
BEGIN
	PERFORM analyzed(query, mode);
	RETURN format('%s scans, %s entries', pg_stat_get_xact_numscans('wide_k_idx'::regclass) - scans,
				  pg_stat_get_xact_tuples_returned('wide_k_idx'::regclass) - entries);
END $$;
SET debug_parallel_query = off;
SELECT counted(query, 'forced') = counted(query, 'stock'), counted(query, 'stock') !~ '^0| 0'
FROM unnest(ARRAY['SELECT id FROM wide WHERE k BETWEEN 1000 AND 4000', 'SELECT id FROM wide WHERE k IN (1000, 3000, 5000)']) query;

-- Tables that are left alone
CREATE TEMP TABLE scratch AS SELECT k FROM items;
CREATE INDEX ON scratch (k);
SELECT as_stock('SELECT * FROM scratch WHERE k < 2000', NULL);
SELECT coalesce(counter(analyzed('SELECT * FROM scratch WHERE k < 2000'), 'Blocks Requested'), 0);

-- Parallel scans.  All that is counted was done by workers.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET min_parallel_index_scan_size = 0;
SET cpu_tuple_cost = 1;
SET parallel_leader_participation = off;
SELECT as_stock('SELECT count(*), sum(id) FROM wide WHERE k < 4000', 'Blocks Requested', '"Parallel Aware": true');
SELECT as_stock('SELECT id FROM wide WHERE k < 900 OR tags @> ''{103}'' ORDER BY id', 'Blocks Requested', '"Parallel Aware": true');
RESET parallel_leader_participation;
SELECT as_stock('SELECT * FROM (VALUES (1), (2), (3)) v LEFT JOIN (SELECT count(*), sum(id) FROM wide WHERE k < 4000) w ON true',
	'Blocks Requested', '"Parallel Aware": true', 'Nested Loop');
