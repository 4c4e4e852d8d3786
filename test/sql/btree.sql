-- B-tree scans, plain and index-only.
\i test/lib/PrefetchScan/regress.sql

-- Directions
SELECT compare('SELECT * FROM items ORDER BY k');
SELECT compare('SELECT * FROM items ORDER BY k DESC', 'Backward');
SELECT compare('SELECT * FROM items ORDER BY id');
SELECT compare('SELECT * FROM items ORDER BY id DESC', 'Backward');
SELECT compare('SELECT k FROM items ORDER BY k');
SELECT compare('SELECT k FROM items ORDER BY k DESC', 'Backward');
SELECT compare('SELECT label FROM items WHERE label COLLATE "C" > ''item 3''');

-- Posting lists, a descending column, nulls and row comparisons
SELECT compare('SELECT * FROM items WHERE grp = 7');
SELECT compare('SELECT * FROM items WHERE grp < 9 ORDER BY grp DESC, sparse NULLS FIRST', 'Backward');
SELECT compare('SELECT grp, sparse FROM items WHERE grp BETWEEN 5 AND 20 AND sparse < 500');
SELECT compare('SELECT * FROM items WHERE grp = 7 AND sparse IS NULL');
SELECT compare('SELECT * FROM items WHERE grp = 7 AND sparse IS NOT NULL');
SELECT compare('SELECT * FROM items WHERE (grp, sparse) > (45, 500)');

-- Filters, projections and system columns
SELECT compare('SELECT * FROM items WHERE k < 3000 AND pad = ''changed''', 'Filter');
SELECT compare('SELECT * FROM items WHERE k < 3000 AND pad = ''none''', 'Filter');
SELECT compare('SELECT k * 2 FROM items WHERE k < 3000 AND k % 3 = 0', 'Filter');
SELECT compare('SELECT ctid::text AS address, tableoid AS rel, xmin::text AS x, items::text FROM items WHERE k < 500');
SELECT compare('SELECT count(*) FROM items WHERE k < 3000');

-- Nothing to find, so nothing to look ahead for
SELECT compare('SELECT * FROM items WHERE k > 9000');
SELECT compare('SELECT * FROM items WHERE k = (SELECT NULL::int)');

-- Lists, and a key on the second column alone, which 18 answers with a skip scan
SELECT compare('SELECT * FROM items WHERE k = ANY (ARRAY(SELECT generate_series(5999, 0, -37)))');
SELECT compare('SELECT k FROM items WHERE k = ANY (''{5000, 3, NULL, 3, 2000, 9000}''::bigint[]) ORDER BY k DESC');
SELECT compare('SELECT * FROM items WHERE grp IN (3, 30, 44) AND sparse IN (3, 53, 130, 944)');
SELECT compare('SELECT * FROM items WHERE k < ANY (''{10, 700}'')');
SELECT compare('SELECT * FROM items WHERE sparse BETWEEN 100 AND 130 ORDER BY grp', 'items_grp_sparse');
SELECT compare('SELECT grp, sparse FROM items WHERE sparse = 123 ORDER BY grp DESC', 'items_grp_sparse');

-- Run-time keys, InitPlans and rescans, some of them before the scan has ended
SELECT compare('SELECT * FROM items WHERE k > (SELECT max(id) - 900 FROM items)', 'InitPlan');
SELECT compare('SELECT * FROM items WHERE k < length(current_user) * 0 + 800');
SELECT compare($$
	SELECT * FROM generate_series(0, 5000, 1000) low,
		LATERAL (SELECT * FROM items WHERE k >= low ORDER BY k LIMIT low / 10 + 1) page$$);
SELECT compare($$
	SELECT * FROM generate_series(500, 5500, 1000) high,
		LATERAL (SELECT k FROM items WHERE k < high AND k % 2 = 0 ORDER BY k DESC LIMIT 300) page$$);
SELECT compare($$
	WITH RECURSIVE walk (k) AS (
		SELECT 0 UNION ALL
		SELECT (SELECT k FROM items WHERE k > walk.k ORDER BY k OFFSET 400 LIMIT 1) FROM walk WHERE k IS NOT NULL)
	TABLE walk$$);
SET plan_cache_mode = force_generic_plan;
PREPARE range (int, int) AS SELECT * FROM items WHERE k BETWEEN $1 AND $2 ORDER BY k;
SELECT compare_script('EXECUTE range (10, 900)', 'EXECUTE range (4000, 4100)');

-- Limits
SELECT compare('SELECT * FROM items ORDER BY k LIMIT 1');
SELECT compare('SELECT * FROM items ORDER BY k OFFSET 700 LIMIT 20');
SELECT compare('SELECT * FROM items ORDER BY grp FETCH FIRST 130 ROWS WITH TIES');

-- An error in a row that is queued but not needed is not raised.
SELECT compare('SELECT 1 / (k - 21) FROM items ORDER BY k LIMIT 15');
SELECT compare('SELECT 1 / (k - 21) FROM items ORDER BY k LIMIT 25');

-- Unlogged tables; partial, expression and covering indexes; "name" keys; added and dropped columns
CREATE UNLOGGED TABLE odd AS SELECT k, id, label::name, pad FROM items;
CREATE INDEX odd_label ON odd (label) INCLUDE (id);
CREATE INDEX odd_partial ON odd ((k / 2)) WHERE id > 3000;
ALTER TABLE odd DROP pad, ADD extra int DEFAULT 42;
VACUUM ANALYZE odd;
SELECT compare('SELECT label, id FROM odd ORDER BY label');
SELECT compare('SELECT * FROM odd ORDER BY label DESC');
SELECT compare('SELECT * FROM odd WHERE k / 2 < 2000 AND id > 3000', 'odd_partial');

-- Merge joins go back to a mark for every repeated outer key.
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET enable_material = off;
SET enable_sort = off;
SELECT compare($$
	SELECT a.id, b.pad, b.k FROM items a LEFT JOIN items b ON a.grp = b.grp
	WHERE a.grp < 4 AND a.sparse < 60$$, 'Merge Join');
SELECT compare($$
	SELECT a.sparse AS a, b.sparse AS b FROM items a LEFT JOIN items b ON a.grp = b.grp
	WHERE a.grp < 12 AND a.sparse < 30$$, 'Merge Join');
SELECT compare('SELECT a.pad, b.label FROM items a FULL JOIN items b ON a.id = b.k', 'Merge Join');
