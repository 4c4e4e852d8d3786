-- Cursors.
\i test/lib/PrefetchScan/regress.sql

-- The queue outlasts each FETCH.
SELECT compare_script('DECLARE c NO SCROLL CURSOR FOR SELECT * FROM items ORDER BY k',
	'FETCH 1 c', 'FETCH 400 c', 'MOVE 1000 c', 'FETCH ALL c', 'FETCH 1 c', 'CLOSE c');

-- Changes of direction, within a leaf, across leaves and at both ends
CREATE FUNCTION wander(query text) RETURNS text LANGUAGE sql
RETURN compare_script('DECLARE c SCROLL CURSOR FOR ' || query,
	'FETCH 100 c', 'FETCH BACKWARD 1 c', 'FETCH 1 c', 'FETCH BACKWARD 70 c', 'FETCH 800 c',
	'FETCH RELATIVE 0 c', 'FETCH BACKWARD 500 c', 'FETCH ALL c', 'FETCH BACKWARD 450 c',
	'FETCH ABSOLUTE 3 c', 'FETCH BACKWARD ALL c', 'FETCH 60 c', 'FETCH LAST c', 'FETCH PRIOR c', 'CLOSE c');
SELECT wander('SELECT * FROM items WHERE k < 1500 ORDER BY k');
SELECT wander('SELECT * FROM items WHERE k < 1500 ORDER BY k DESC');
SELECT wander('SELECT k FROM items WHERE k < 1500 ORDER BY k');
SELECT wander('SELECT * FROM items WHERE grp IN (1, 3, 5, 20, 21, 22, 23, 24, 25, 40, 49)');
SELECT wander('SELECT * FROM items WHERE k < 3000 AND id % 2 = 0 ORDER BY k');
SELECT wander('SELECT * FROM items ORDER BY k OFFSET 10 LIMIT 1200');
SELECT wander('SELECT k, (SELECT pad FROM items i WHERE i.id = o.k) FROM items o WHERE k < 1500 ORDER BY k');

-- A cursor does not see its own transaction's later changes to queued rows.
SELECT compare_script('DECLARE c NO SCROLL CURSOR FOR SELECT * FROM items WHERE id < 900 ORDER BY id',
	'FETCH 100 c', 'DELETE FROM items WHERE id BETWEEN 100 AND 200',
	'UPDATE items SET pad = ''later'' WHERE id < 900', 'INSERT INTO items (id) VALUES (302)',
	'FETCH ALL c', 'CLOSE c');

-- Two cursors take turns on one index.
SELECT compare_script('DECLARE up NO SCROLL CURSOR FOR SELECT * FROM items ORDER BY k',
	'DECLARE down NO SCROLL CURSOR FOR SELECT * FROM items ORDER BY k DESC',
	'FETCH 500 up', 'FETCH 500 down', 'FETCH 500 up', 'CLOSE up', 'FETCH 500 down', 'CLOSE down');

-- WHERE CURRENT OF finds the consumer's row, not the look-ahead's.  Row 101 has
-- been changed in place, so its index entry leads to it only through a redirect.
CREATE TABLE edited WITH (fillfactor = 50, autovacuum_enabled = off) AS
	SELECT k, 0 AS edits FROM generate_series(1, 2000) k;
CREATE INDEX ON edited (k);
UPDATE edited SET edits = 1 WHERE k = 101;
VACUUM ANALYZE edited;
UPDATE edited SET edits = 1 WHERE k = 102;
CREATE FUNCTION edit_through(cursor text) RETURNS text LANGUAGE sql
RETURN compare_script('DECLARE c ' || cursor,
	'FETCH 1 c', 'UPDATE edited SET edits = edits + 1 WHERE CURRENT OF c RETURNING *',
	'MOVE 100 c', 'UPDATE edited SET edits = edits + 1 WHERE CURRENT OF c RETURNING *',
	'MOVE 1 c', 'UPDATE edited SET edits = edits + 1 WHERE CURRENT OF c RETURNING *',
	'MOVE 700 c', 'DELETE FROM edited WHERE CURRENT OF c RETURNING *', 'CLOSE c');
SELECT edit_through('NO SCROLL CURSOR FOR SELECT * FROM edited ORDER BY k');
SELECT edit_through('SCROLL CURSOR FOR SELECT * FROM edited ORDER BY k');
SELECT edit_through('CURSOR FOR SELECT * FROM edited ORDER BY k FOR UPDATE');
SELECT edit_through('NO SCROLL CURSOR FOR SELECT k FROM edited ORDER BY k');
SELECT edit_through('SCROLL CURSOR FOR SELECT k FROM edited ORDER BY k');
SELECT edit_through('NO SCROLL CURSOR FOR SELECT *, (SELECT pad FROM items WHERE id = edited.k) FROM edited ORDER BY k');
SELECT edit_through('NO SCROLL CURSOR FOR SELECT k, (SELECT pad FROM items WHERE id = edited.k) FROM edited ORDER BY k');

-- A held cursor is run to its end at COMMIT, from the middle of its queue.
CREATE FUNCTION rest_of(cursor text) RETURNS text[] LANGUAGE sql
RETURN (run_script(ARRAY['FETCH ALL ' || cursor], 'forced')).output;
SET prefetch_scan.debug_force_lookahead = on;
SELECT lookahead_scans AS before, blocks_requested AS requested FROM prefetch_scan_stats \gset
BEGIN;
DECLARE onward NO SCROLL CURSOR WITH HOLD FOR SELECT * FROM items ORDER BY k;
DECLARE scrolling SCROLL CURSOR WITH HOLD FOR SELECT * FROM items ORDER BY k;
MOVE 500 onward;
MOVE 500 scrolling;
COMMIT;
SELECT lookahead_scans - :before >= 2 AND blocks_requested > :requested AS both_looked_ahead FROM prefetch_scan_stats;
SELECT rest_of('onward') = output, rest_of('scrolling') = output, cardinality(output)
FROM run_script('{SELECT * FROM items ORDER BY k OFFSET 500}', 'stock');

-- A cursor survives the rollback of a savepoint in which it looked ahead.
SELECT lookahead_scans AS before, blocks_requested AS requested FROM prefetch_scan_stats \gset
BEGIN;
DECLARE c NO SCROLL CURSOR FOR SELECT * FROM items ORDER BY k;
SAVEPOINT s;
MOVE 500 c;
ROLLBACK TO s;
SELECT rest_of('c') = output FROM run_script('{SELECT * FROM items ORDER BY k OFFSET 500}', 'stock');
COMMIT;
SELECT lookahead_scans - :before AS scans, blocks_requested > :requested AS looked_ahead FROM prefetch_scan_stats;
