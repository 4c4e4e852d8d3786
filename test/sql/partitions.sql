-- Partitioned tables.
\i test/lib/PrefetchScan/regress.sql

CREATE FUNCTION split_items(name text, parts int, key text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE %I (id int, k int, grp int) PARTITION BY RANGE (%I)', name, key);
	FOR part IN 0 .. parts - 1 LOOP
		EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%s) TO (%s)',
					   name || '_' || part, name, part * 6000 / parts, (part + 1) * 6000 / parts);
	END LOOP;
	EXECUTE format('INSERT INTO %1$I SELECT id, k, grp FROM items; CREATE INDEX ON %1$I (k); ANALYZE %1$I', name);
END $$;
SELECT split_items('by_k', 6, 'k'), split_items('by_id', 200, 'id');
SET enable_sort = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;

SELECT compare('SELECT * FROM by_k ORDER BY k DESC', '"Append"');
SELECT compare('SELECT * FROM by_k WHERE k > 900 ORDER BY k LIMIT 300', '"Append"');
SELECT compare('SELECT * FROM by_id ORDER BY k', 'Merge Append');
SELECT compare('SELECT k FROM by_id ORDER BY k DESC LIMIT 500', 'Merge Append');

-- Pruning when the executor starts, by an InitPlan, and for each outer row
SELECT compare('SELECT * FROM by_k WHERE k < length(current_user) * 0 + 1500', '"Subplans Removed": 4');
SELECT compare('SELECT * FROM by_k WHERE k > (SELECT 4500)', '"Actual Loops": 0');
SELECT compare('SELECT i.id, p.grp FROM items i LEFT JOIN by_k p ON p.k = i.id WHERE i.k < 400', 'Nested Loop');

-- Each key is probed in its own partition only.
SELECT counter(plan, 'Keys Probed') = counter(plan, 'Rows Buffered')
FROM analyzed('SELECT i.id, p.grp FROM items i LEFT JOIN by_k p ON p.k = i.id WHERE i.k < 400') plan;

-- Nothing prunes here, and the partitions are the outer side there.
SELECT compare('SELECT i.id, p.grp FROM items i LEFT JOIN by_id p ON p.k = i.id WHERE i.k < 9 AND num_nulls(p.id) < 2');
SELECT compare('SELECT p.k, i.label FROM by_k p LEFT JOIN items i ON i.id = p.id WHERE p.k BETWEEN 800 AND 1200');

-- Rows that move to a partition that is still to be scanned
SELECT compare_script('UPDATE by_k SET k = k + 1000 WHERE k BETWEEN 500 AND 1500 RETURNING *');
