-- prefetch_scan_compare with parameters and writes, and which of its forms a call reaches.
\set QUIET on
SET client_min_messages = error;
BEGIN;
CREATE EXTENSION IF NOT EXISTS pgtap;
DROP EXTENSION IF EXISTS prefetch_scan;
CREATE EXTENSION prefetch_scan VERSION '1.0';
SELECT no_plan();

CREATE TABLE items AS
	SELECT g AS id, g::text AS code, timestamp '2025-01-01' + g * interval '1 hour' AS at
	FROM generate_series(1, 1000) g;
ALTER TABLE items ADD PRIMARY KEY (id);
CREATE ROLE admin_params_user;
GRANT SELECT ON items TO admin_params_user;

CREATE FUNCTION call_for(query text, arguments text) RETURNS text LANGUAGE sql
RETURN format('SELECT DISTINCT rows FROM prefetch_scan_compare(%L, %s) WHERE results_equal', query, arguments);
CREATE FUNCTION advice(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	detail text;
	hint text;
BEGIN
	EXECUTE command;
	RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS detail = pg_exception_detail, hint = pg_exception_hint;
	RETURN trim(hint || ' ' || detail);
END $$;

-- Before and after the update
SELECT alike(advice(call_for('SELECT $2', 'false')), 'Pass a value % $2, as in params => % ALTER EXTENSION %',
			 'version 1.0 says how to get parameters');
REVOKE EXECUTE ON FUNCTION prefetch_scan_compare(text, boolean, integer) FROM PUBLIC;
ALTER EXTENSION prefetch_scan UPDATE;
SELECT is(advice(call_for('SELECT $2', 'false')),
		  $$Pass a value for each parameter up to $2, as in params => ROW(42, 'text').$$, 'the hint afterwards');

SELECT lives_ok(format('SELECT prefetch_scan_compare(%s%s)', query, rest), 'not ambiguous: ' || query || rest)
FROM unnest(ARRAY[$$'SELECT'$$, $$'SELECT'::text$$, $$'SELECT'::varchar$$,
				  $$'SELECT'::char(9)$$, $$'SELECT'::information_schema.character_data$$]) query,
	unnest(ARRAY['', $$, 'f'$$, $$, 'f', '1'$$, ', false, 1::smallint', $$, rounds => '1'$$,
				 ', writes => true', ', params => NULL']) rest;
SELECT lives_ok($$SELECT prefetch_scan_compare('SELECT'::name, 'f')$$, 'nor with a name');
SELECT lives_ok('PREPARE untyped AS SELECT prefetch_scan_compare($1, $2, $3)', 'nor with untyped parameters');

SET ROLE admin_params_user;
SELECT throws_ok(call_for('SELECT $1', 'params => 1'), '42501', 'permission denied for function prefetch_scan_compare',
				 'a right that was revoked stays revoked');
RESET ROLE;
GRANT EXECUTE ON FUNCTION prefetch_scan_compare(text, boolean, integer) TO admin_params_user;
SET ROLE admin_params_user;
SELECT results_eq(call_for('SELECT $1', 'params => 1'), 'SELECT 1::bigint', 'one grant covers both forms');
SELECT throws_ok(call_for('DELETE FROM items', 'writes => true'), '42501', 'permission denied for table items',
				 'a write needs the right to it');
SELECT throws_ok(call_for('SELECT $1', 'cold => true, params => 1'), '42501', NULL, 'only a superuser may evict');
RESET ROLE;

-- Values
SELECT results_eq(call_for(query, 'params => ' || params), format('SELECT %s::bigint', rows), query || ' with ' || params)
FROM (VALUES
	('SELECT FROM items WHERE id <= $1', '7', 7),
	('SELECT FROM items WHERE id <= $1', $$'7'$$, 7),
	('SELECT FROM items WHERE id <= $1 LIMIT $2', 'ARRAY[7, 5]', 5),
	('SELECT FROM items WHERE id <= $2 AND code <> $1', $$'{3,7}'$$, 6),
	('SELECT FROM items WHERE id <= $1 AND code <> $1', $$ARRAY['7']$$, 6),
	('SELECT FROM items WHERE id <= $1 * $2', 'ROW(5, 1.5)', 7),
	('SELECT FROM items WHERE id = ANY ($1)', 'ROW(ARRAY[1, 2, 3])', 3),
	('SELECT FROM items WHERE id = ANY ($1)', $$ROW('{1,2}')$$, 2),
	('SELECT FROM items WHERE id IN ($1 /*, ... */)', '4', 1),
	('SELECT FROM items WHERE $1 IS NULL AND id < $2', 'ROW(NULL, 3)', 2),
	('SELECT FROM items WHERE id - $1 < - (- ($2))', 'ROW(1, 9)', 9),
	('SELECT FROM generate_series($1, $2)', 'ROW(1, 9)', 9),
	('SELECT FROM items WHERE at < timestamp $1 + interval $2', $$ROW('2025-01-01', '1 day')$$, 23),
	('SELECT FROM items WHERE extract($1 FROM at) = -$2', $$ROW('month', -2)$$, 257),
	('SELECT date_trunc($1, at) FROM items GROUP BY date_trunc($2, at)', $$ROW('month', 'month')$$, 2),
	('SELECT FROM items ORDER BY $1 FETCH FIRST $1 ROWS ONLY', '4', 4),
	($q$SELECT '$2', $$ $3 $$ AS "$4", 1 AS a$5 /* $6 */ WHERE $1$q$, 'true', 1),
	($$SELECT FROM json_table($1, '$[*]' COLUMNS (a int))$$, $$'[1, 2]'$$, 2),
	('SELECT $10 WHERE $10 = 10', 'ARRAY(SELECT generate_series(1, 10))', 1),
	('SELECT FROM items WHERE code = $1', $p$$$' OR ''='$$$p$, 0),
	('SELECT WHERE length($1) = 22', $p$$$\'; DELETE FROM items;$$$p$, 1)
) cases(query, params, rows);

SELECT throws_like(call_for(query, 'params => ' || params), message, 'refuses ' || query || ' with ' || params)
FROM (VALUES
	('SELECT $1, $2', '1', 'there is no parameter $2'),
	('SELECT $0', '1', 'there is no parameter $0'),
	('SELECT $1', 'ROW(1, 2)', 'params has a value for $2, which the statement lacks'),
	('SELECT $1', 'ARRAY[[1]]', 'params must not be a multidimensional array'),
	('SELECT FROM items WHERE id = $1', $$'1 OR true'$$, 'invalid input syntax for type integer%'),
	('SELECT FROM $1', $$'items'$$, 'syntax error%'),
	($$SELECT 'a'$1$$, '1', 'parameter $1 is not allowed in this position'),
	('SELECT FROM json_table($1, $2 COLUMNS (a int))', $$ROW('[1]', '$[*]')$$,
	 'parameter $2 is not allowed in this position'),
	($$SELECT FROM json_table('[1]', '$' COLUMNS (NESTED $1 COLUMNS (a int)))$$, $$'$[*]'$$,
	 'parameter $1 is not allowed in this position'),
	('SET work_mem = $1', '100', '%cannot run SET')
) cases(query, params, message);
SELECT alike(advice(call_for('SELECT generate_series($1, $2)', $$params => '{1,2}'$$)), '% params => ROW(%',
			 'strings where numbers are needed get a hint');

-- On 19, auto_explain crashes on a plain EXPLAIN that has been instrumented.
CREATE FUNCTION explains() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE 'EXPLAIN SELECT * FROM items WHERE id = 1';
END $$;
LOAD 'auto_explain';
SET auto_explain.log_analyze = on;
SET auto_explain.log_nested_statements = on;
SET auto_explain.log_min_duration = 0;
SELECT lives_ok($$SELECT prefetch_scan_report('SELECT explains()')$$, 'a report on an EXPLAIN, under auto_explain');
RESET auto_explain.log_min_duration;

-- Writes
CREATE TABLE notes (item int REFERENCES items DEFERRABLE INITIALLY DEFERRED, n serial UNIQUE);
CREATE TABLE audit (item int);
CREATE RULE audited AS ON UPDATE TO items DO ALSO (INSERT INTO audit VALUES (OLD.id); NOTIFY changes);
CREATE VIEW ignored AS TABLE audit;
CREATE RULE nothing AS ON INSERT TO ignored DO INSTEAD NOTHING;
CREATE VIEW contents AS SELECT (SELECT md5(array_agg(items ORDER BY id)::text) FROM items) AS items,
	(SELECT count(*) FROM notes) AS notes, (SELECT count(*) FROM audit) AS audit;
CREATE TABLE before AS TABLE contents;

SELECT results_eq(call_for(query, 'params => 10, writes => true'), format('SELECT %s::bigint', rows), query)
FROM (VALUES
	('INSERT INTO notes SELECT g, g FROM generate_series(1, $1) g', 10),
	('INSERT INTO notes VALUES ($1, 1), ($1, 1) ON CONFLICT DO NOTHING', 1),
	('INSERT INTO ignored VALUES ($1)', 0),
	('UPDATE items SET code = code || code WHERE id < $1 RETURNING code', 9),
	('DELETE FROM items WHERE id > $1', 990),
	('MERGE INTO audit USING items ON item = id WHEN NOT MATCHED AND id < $1 THEN INSERT VALUES (id)', 9),
	('WITH gone AS (DELETE FROM items WHERE id <= $1 RETURNING id) TABLE gone', 10),
	('SELECT FROM items WHERE id <= $1 ORDER BY code FOR UPDATE', 10)
) cases(query, rows);
SELECT throws_ok(call_for('INSERT INTO notes VALUES (-1)', 'writes => true'), '23503', NULL,
				 'deferred constraints are checked');
SELECT results_eq('TABLE contents', 'TABLE before', 'the tables are unchanged');
SELECT lives_ok('INSERT INTO notes VALUES (-1, -1); DELETE FROM notes', 'the constraint is still deferred');
SELECT is(bool_and(results_equal), false, 'what a write returns is compared')
FROM prefetch_scan_compare($$DELETE FROM items RETURNING current_setting('prefetch_scan.enabled')$$, writes => true);

SELECT is(advice(call_for('DELETE FROM items', 'false')), 'Pass writes => true to run it and roll it back.',
		  'a write needs asking for');
SELECT throws_like(call_for(query, 'writes => true'), '%cannot run %', 'refuses even then: ' || query)
FROM unnest(ARRAY['TRUNCATE audit', 'COMMIT', 'SELECT 1 INTO copied']) query;
SELECT throws_like(call_for('SELECT', 'writes => NULL'), '%must not be null', 'writes must not be null');
SET transaction_read_only = on;
SELECT throws_like(call_for('DELETE FROM audit', 'writes => true'), '%in a read-only transaction',
				   'a read-only transaction stays so');

SELECT * FROM finish();
ROLLBACK;
