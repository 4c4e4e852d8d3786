-- Parallel plans.  Gather Merge makes the order of rows comparable.
\i test/lib/PrefetchScan/regress.sql

SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET min_parallel_index_scan_size = 0;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_memoize = off;
SET enable_material = off;
SET random_page_cost = 1;
SET cpu_tuple_cost = 1;
ALTER TABLE items SET (parallel_workers = 2);

SELECT compare('SELECT * FROM items ORDER BY k', 'Gather Merge', '"Parallel Aware": true');
SELECT compare('SELECT k FROM items ORDER BY k DESC', 'Gather Merge', '"Parallel Aware": true');

-- From here on, all that is counted was done by workers.
SET parallel_leader_participation = off;
SELECT compare('SELECT count(pad), sum(id) FROM items WHERE grp IN (1, 5, 6, 7, 20, 21, 40)', '"Parallel Aware": true');
SELECT compare('SELECT * FROM items ORDER BY k LIMIT 2000', 'Gather Merge');
SELECT compare('SELECT a.k, b.pad FROM items a LEFT JOIN items b ON b.k = a.id WHERE a.k < 2000 ORDER BY a.k',
	'Gather Merge', 'Nested Loop');

-- Both scans and the join's keys, of which only the outer scan is parallel-aware
SELECT node ->> 'Custom Plan Provider', node -> 'Parallel Aware', (node -> 'Blocks Requested')::int > 0,
	node -> 'Rows Buffered', node -> 'Keys Probed'
FROM our_nodes(analyzed('SELECT count(b.pad) FROM items a LEFT JOIN items b ON b.k = a.id WHERE a.k < 2000')) node;

-- A rescanned Gather starts new workers, whose counters add up.
CREATE VIEW three_times AS
	SELECT * FROM (VALUES (1), (2), (3)) rounds (n) LEFT JOIN (
		SELECT count(b.pad) FROM items a LEFT JOIN items b ON b.k = a.id WHERE a.k < 2000) counted ON true;
SELECT compare('TABLE three_times', 'Gather');
SELECT counter(analyzed('TABLE three_times'), 'Keys Probed') = 3 * count(*) FROM items WHERE k < 2000;

-- No worker can be had.
SET max_parallel_workers = 0;
SELECT compare('SELECT * FROM items ORDER BY k', '"Workers Launched": 0');

-- The whole of a scan that is not parallel-aware runs in one worker.
RESET max_parallel_workers;
SET max_parallel_workers_per_gather = 1;
SET parallel_setup_cost = 1e9;
SET debug_parallel_query = on;
SELECT compare('SELECT * FROM items WHERE k < 900', '"Single Copy": true');
