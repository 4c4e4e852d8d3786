-- Writes, row locks and row-level security.  specs/ has the concurrent cases.
\i test/lib/PrefetchScan/regress.sql

-- A scan does not meet the rows that it has moved ahead of itself.
SELECT compare_script('UPDATE items SET k = k + 500 WHERE k < 2000 RETURNING *');
SELECT compare_script('DELETE FROM items WHERE k > 5000 AND id % 2 = 0 RETURNING *', 'SELECT * FROM items ORDER BY id');
SELECT compare_script('INSERT INTO items SELECT id + 6000, k + 100 FROM items WHERE k < 900 ORDER BY k RETURNING *');
SELECT compare_script($$
	MERGE INTO items USING (SELECT k AS wanted FROM items WHERE k < 600) source ON id = wanted
	WHEN MATCHED AND grp < 10 THEN DELETE
	WHEN MATCHED THEN UPDATE SET pad = 'merged'
	WHEN NOT MATCHED THEN INSERT (id) VALUES (wanted)
	RETURNING merge_action(), items.*$$);
SELECT compare('SELECT * FROM items WHERE k < 900 ORDER BY k FOR UPDATE', 'LockRows');

-- A writing CTE that nobody reads is run after the main query.
SELECT compare_script('WITH gone AS (DELETE FROM items WHERE k < 900) INSERT INTO items (id) VALUES (-1)',
	'SELECT count(*) FROM items');

-- Only rows that were returned are locked.
SELECT compare_script('SELECT id FROM items WHERE k > 3000 ORDER BY k LIMIT 10 FOR UPDATE',
	'SELECT id FROM items WHERE age(xmax) < 0 ORDER BY id');

-- A policy is applied before a function that could leak.
CREATE ROLE regress_prefetch_reader;
GRANT USAGE ON SCHEMA fixture TO regress_prefetch_reader;
GRANT SELECT ON items TO regress_prefetch_reader;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY even_groups ON items USING (grp % 2 = 0);
CREATE FUNCTION snoop(grp int) RETURNS boolean LANGUAGE plpgsql STABLE COST 0.001 AS $$
BEGIN
	IF grp % 2 = 1 THEN
		RAISE 'saw a hidden row';
	END IF;
	RETURN true;
END $$;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET ROLE regress_prefetch_reader;
SELECT compare('SELECT * FROM items WHERE k < 2000 AND snoop(grp)');
SELECT compare('SELECT a.k, b.label FROM items a JOIN items b ON b.id = a.k WHERE a.k < 900 AND snoop(b.grp)');
SELECT compare('SELECT k FROM items a WHERE k < 900 AND (SELECT snoop(a.grp) FROM items b WHERE b.id = a.k)');
RESET ROLE;
DROP OWNED BY regress_prefetch_reader;
DROP ROLE regress_prefetch_reader;
