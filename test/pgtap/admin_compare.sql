-- prefetch_scan_compare: its result, what it calls equal, and what it refuses.
\set QUIET on
SET client_min_messages = error;
BEGIN;
CREATE EXTENSION IF NOT EXISTS pgtap;
CREATE EXTENSION IF NOT EXISTS prefetch_scan;
SELECT no_plan();

CREATE TABLE items AS SELECT g AS id, g * 7919 % 20000 AS k FROM generate_series(1, 20000) g;
CREATE INDEX ON items (k);
ANALYZE items;
CREATE TEMP TABLE scratch AS SELECT 1 AS id;
CREATE SEQUENCE counter;
SET enable_seqscan = off;
SET enable_bitmapscan = off;

CREATE FUNCTION is_on() RETURNS boolean LANGUAGE sql STABLE
RETURN current_setting('prefetch_scan.enabled')::boolean;
CREATE FUNCTION equal(query text) RETURNS boolean LANGUAGE sql
RETURN (SELECT bool_and(results_equal) FROM prefetch_scan_compare(query));
CREATE FUNCTION run(command text) RETURNS integer LANGUAGE plpgsql
AS 'BEGIN EXECUTE command; RETURN 1; END';
CREATE FUNCTION call_for(query text) RETURNS text LANGUAGE sql
RETURN format('SELECT * FROM prefetch_scan_compare(%L)', query);

-- The result
SELECT results_eq(
	$$SELECT prefetch, rows, prefetch_nodes, results_equal, median_ms BETWEEN min_ms AND max_ms
	  FROM prefetch_scan_compare('SELECT id FROM items WHERE k < 500;')$$,
	$$VALUES ('off', 500::bigint, 0, true, true), ('on', 500, 1, true, true)$$,
	'one row for the stock plan, one for ours');

SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT is(array_agg(prefetch_nodes), '{0,2}', 'a stock join that looks ahead counts as well')
FROM prefetch_scan_compare('SELECT id FROM generate_series(1, 9) g LEFT JOIN items ON k = g');

SELECT prefetch_scan_stats_reset() AS reset_at \gset
DO $$BEGIN PERFORM prefetch_scan_compare('SELECT id FROM items WHERE k < 500', rounds => 4); END$$;
SELECT is(scans, 4::bigint, 'each round runs our plan once') FROM prefetch_scan_stats;

CREATE TABLE timed AS
SELECT * FROM prefetch_scan_compare('SELECT pg_sleep(CASE WHEN is_on() THEN 0.01 ELSE 0.03 END)');
SELECT ok(min(min_ms) >= 10 AND max(min_ms) >= 30, 'times are in milliseconds') FROM timed;
SELECT ok(abs(this.speedup - stock.median_ms / this.median_ms) < 0.02,
		  this.prefetch || ': the speed-up is the ratio of the medians')
FROM timed this, timed stock WHERE stock.prefetch = 'off';

-- Equality.  The operator <<< sorts upwards with the extension off, else downwards.
CREATE FUNCTION fickle_cmp(a int, b int) RETURNS int LANGUAGE sql
RETURN CASE WHEN is_on() THEN btint4cmp(b, a) ELSE btint4cmp(a, b) END;
CREATE FUNCTION fickle_less(a int, b int) RETURNS boolean LANGUAGE sql RETURN fickle_cmp(a, b) < 0;
CREATE OPERATOR <<< (leftarg = int, rightarg = int, function = fickle_less);
CREATE OPERATOR CLASS fickle_ops FOR TYPE int USING btree
AS OPERATOR 1 <<<, OPERATOR 3 =, FUNCTION 1 fickle_cmp(int, int);
CREATE VIEW fickle AS SELECT g FROM generate_series(1, 9) g ORDER BY g USING <<<;

SELECT is(equal(query), expected, description) FROM (VALUES
	($$SELECT '{}'::json, point(1, 2), ROW(1, NULL), ARRAY[i] FROM items i WHERE k < 9$$,
		true, 'types without equality'),
	('SELECT FROM items WHERE k < 0', true, 'no rows and no columns'),
	('SELECT 1 UNION SELECT 2 ORDER BY 1', true, 'a sorted set operation'),
	('SELECT count(*) FROM items GROUP BY id % 7, k % 3 ORDER BY k % 3', true, 'hidden columns'),
	('SELECT is_on()', false, 'another value'),
	($$SELECT CASE WHEN is_on() THEN '' END$$, false, 'null is not the empty string'),
	($$SELECT left('abc', 1 + is_on()::int), substr('abc', 2 + is_on()::int)$$,
		false, 'columns do not run together'),
	('SELECT 1 WHERE is_on()', false, 'another number of rows'),
	('SELECT is_on() FROM generate_series(1, 2)', false, 'duplicates do not cancel out'),
	('SELECT g, g % 2 = is_on()::int FROM generate_series(0, 1) g', false, 'values that swap rows'),
	('SELECT g FROM fickle', true, 'another order without ORDER BY'),
	('SELECT g FROM generate_series(1, 9) g ORDER BY g USING <<<', false, 'another order with it'),
	('SELECT 1 FROM generate_series(1, 9) g ORDER BY g USING <<<', false, 'by a hidden key'),
	('SELECT g FROM fickle ORDER BY g > 0', true, 'ties in another order'),
	('SELECT random()', NULL, 'unknown if stock disagrees with itself')
) cases(query, expected, description);

-- Parallel plans, and memory
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_index_scan_size = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SET max_parallel_workers_per_gather = 2;
CREATE FUNCTION runs_in(pid int) RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE
AS 'BEGIN RETURN pg_backend_pid() = pid; END';
SELECT is(array_agg(rows), '{15000,15000}', 'workers run a parallel plan')
FROM prefetch_scan_compare(
	format('SELECT id FROM items WHERE k < 15000 AND NOT runs_in(%s + 0 * id) ORDER BY k / 100',
		   pg_backend_pid()))
WHERE results_equal;
SET max_parallel_workers_per_gather = 0;

CREATE FUNCTION memory_used() RETURNS numeric LANGUAGE sql VOLATILE
RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);
SELECT is(sum(rows), 200000::numeric, '100 MB of rows take less than 10 MB of memory')
FROM prefetch_scan_compare(format(
	$$SELECT repeat(g::text, 200) FROM (SELECT generate_series(1, 100000)) s(g)
	  WHERE CASE WHEN g = 100000 THEN memory_used() < %s ELSE true END$$, memory_used() + 1e7),
	rounds => 1);

-- Refusals
SELECT throws_like(call_for(query), message, 'refuses: ' || query) FROM (VALUES
	('', '%exactly one statement, but got 0'),
	('SELECT 1; SELECT 2', '%exactly one statement, but got 2'),
	('SELEC 1', 'syntax error at or near "SELEC"'),
	('TABLE missing', 'relation "missing" does not exist'),
	('SELECT $1', 'there is no parameter $1'),
	('DELETE FROM items', '%cannot run DELETE'),
	('UPDATE scratch SET id = 2', '%cannot run UPDATE'),
	('COMMIT', '%cannot run COMMIT'),
	('EXPLAIN ANALYZE DELETE FROM items', '%cannot run EXPLAIN'),
	('SELECT 1 INTO copied', '%cannot run SELECT INTO'),
	('WITH gone AS (DELETE FROM scratch) SELECT 1', '%cannot run a data-modifying WITH query'),
	('TABLE items FOR UPDATE', '%cannot run SELECT FOR UPDATE'),
	('SELECT FROM (TABLE items FOR SHARE) s', '%in a read-only transaction'),
	($$SELECT nextval('counter')$$, '%nextval() in a read-only transaction'),
	($$SELECT run('DELETE FROM items')$$, '%DELETE in a read-only transaction'),
	($$SELECT run('DELETE FROM scratch')$$, '%cannot run a query that writes or locks rows'),
	($$SELECT set_config('transaction_read_only', 'off', true)$$, 'cannot set transaction read-write%')
) cases(query, message);
SELECT is((SELECT count(*) FROM items) + (SELECT sum(id) FROM scratch), 20001::bigint,
		  'nothing was changed');

SELECT throws_like(format('SELECT prefetch_scan_compare(%s)', arguments), message, arguments)
FROM (VALUES
	('NULL', '%must not be null'),
	($$'SELECT 1', cold => NULL$$, '%must not be null'),
	($$'SELECT 1', rounds => 0$$, 'rounds must be between 1 and 1000'),
	($$'SELECT 1', rounds => 1001$$, 'rounds must be between 1 and 1000')
) cases(arguments, message);

-- Settings
CREATE VIEW settings AS
SELECT format('%s %s %s', is_on(), current_setting('transaction_read_only'),
			  current_setting('work_mem')) AS summary;
SET work_mem = '5MB';
SELECT ok(equal($$SELECT set_config('work_mem', '9MB', false)$$), 'a query may change a setting');
SELECT is(summary, 't off 5MB', 'all are restored afterwards') FROM settings;
SET prefetch_scan.enabled = off;
SELECT throws_ok(call_for('SELECT 1 / (NOT is_on())::int'), '22012', NULL, 'a run fails');
SELECT is(summary, 'f off 5MB', 'they are restored then too') FROM settings;
RESET prefetch_scan.enabled;

-- Rights
CREATE ROLE admin_compare_user;
SET ROLE admin_compare_user;
SELECT throws_ok(call_for('TABLE items'), '42501', 'permission denied for table items',
				 'the query runs as the caller');
RESET ROLE;
GRANT SELECT ON items TO admin_compare_user;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON items USING (id <= 10);
SET ROLE admin_compare_user;
SELECT is(array_agg(rows), '{10,10}', 'under row-level security')
FROM prefetch_scan_compare('TABLE items');
SELECT throws_ok($$SELECT prefetch_scan_compare('TABLE items', cold => true)$$, '42501',
				 'must be superuser to compare with cold caches', 'only a superuser may evict');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
