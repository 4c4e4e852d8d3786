-- Which scans stay stock, and what EXPLAIN VERBOSE says of them and of limits
-- on look-ahead.
\ir ../lib/PrefetchScan/pgtap.sql

CREATE TEMP TABLE temporary_items AS SELECT k FROM items;
CREATE INDEX ON temporary_items (k);

-- GiST under other names, one of which pgvector uses
CREATE TABLE other_indexes AS SELECT box(point(k, k)) AS renamed, box(point(k, k)) AS hnsw FROM items WHERE k < 99;
SELECT format($$CREATE ACCESS METHOD %1$I TYPE INDEX HANDLER gisthandler;
	CREATE OPERATOR CLASS boxes DEFAULT FOR TYPE box USING %1$I AS
		OPERATOR 3 &&, FUNCTION 1 gist_box_consistent, FUNCTION 2 gist_box_union, FUNCTION 5 gist_box_penalty,
		FUNCTION 6 gist_box_picksplit, FUNCTION 7 gist_box_same;
	CREATE INDEX ON other_indexes USING %1$I (%1$I)$$, method)
FROM unnest('{renamed, hnsw}'::text[]) method \gexec

CREATE TABLE cases (query, reason) AS VALUES
	('SELECT relname FROM pg_class WHERE oid < 2000', 'system catalog'),
	('SELECT * FROM temporary_items WHERE k < 900', 'temporary'),
	('SELECT * FROM items WHERE id = 5', 'one row at most'),
	($$SELECT * FROM other_indexes WHERE renamed && '(0,0),(50,50)'$$, 'not known to be safe'),
	($$SELECT * FROM other_indexes WHERE hnsw && '(0,0),(50,50)'$$, 'not known to be safe');

SELECT matches(compare(query, '"Index Name"'), '^[1-9]\d* rows, as on stock; no node of ours$', 'stock: ' || query)
FROM cases;
\if :is_18
SELECT matches(analyzed(query) ->> 'Left Stock Because', reason, 'because: ' || reason) FROM cases;
SELECT doesnt_match(explain('COSTS', query), 'Left Stock', 'only VERBOSE says why') FROM cases LIMIT 1;
\else
SELECT skip('17 has no hook for that');
\endif

-- These resemble cases above.
CREATE ACCESS METHOD heap_by_another_name TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE pairs USING heap_by_another_name AS SELECT grp, id, nullif(k, k) AS nothing FROM items;
CREATE UNIQUE INDEX ON pairs (grp, id);
CREATE UNIQUE INDEX ON pairs (nothing);
ANALYZE pairs;
SELECT matches(compare(query), 'as on stock; PrefetchIndexScan looked ahead$', 'replaced: ' || query)
FROM unnest(ARRAY['SELECT * FROM pairs WHERE grp = 5', 'SELECT * FROM pairs WHERE nothing IS NULL',
				  'SELECT * FROM items WHERE id IN (5, 500)']) query;

-- The switch reaches statements that are already prepared.
PREPARE prepared AS SELECT * FROM items WHERE k < 900;
SELECT is(counter(analyzed('EXECUTE prepared', mode), 'Actual Loops'), loops::bigint, 'a prepared plan, ' || mode)
FROM (VALUES ('forced', 1), ('stock', NULL), ('default', 1)) modes (mode, loops);

CREATE FUNCTION limited_by(query text, provider text DEFAULT 'PrefetchIndex') RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(node ->> 'Look-Ahead Limited By', '; ') FROM our_nodes(analyzed(query), provider) node);

CREATE TABLE points AS SELECT grp, point(k, id) AS p FROM items WHERE id < 500;
CREATE INDEX ON points USING hash (grp);
CREATE INDEX ON points USING gist (p);
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_memoize = off;
\set range 'SELECT * FROM items WHERE k < 900'
\set join 'SELECT b.pad FROM items a LEFT JOIN items b ON b.k = a.id WHERE a.k < 90'

SELECT is(limited_by(:'range'), NULL, 'nothing limits a plain range');
SELECT is(limited_by(:'join', 'PrefetchJoinKeys'), NULL, 'nor a plain join');
SELECT matches(limited_by('SELECT * FROM points WHERE grp = 1'), 'this kind of index', 'hash');
SELECT is(limited_by(:'join' || ' AND a.id > random()', 'PrefetchJoinKeys'), NULL, 'nor a volatile input');
SELECT matches(limited_by(replace(:'join', 'a.id', 'a.id + pg_backend_pid() * 0'), 'PrefetchJoinKeys'),
			   'keys cannot safely', 'a key that is not on the list');
SELECT matches(limited_by($$SELECT pad FROM (SELECT id FROM items WHERE k < 90 INTERSECT SELECT k FROM items) a
							LEFT JOIN items b ON b.k = a.id$$, 'PrefetchJoinKeys'),
			   'cannot be seen', 'an input that is no source');

BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT matches(limited_by(:'range'), 'SERIALIZABLE', 'a range under SERIALIZABLE');
SELECT matches(limited_by($$SELECT * FROM points ORDER BY p <-> '(0,0)'$$), 'SERIALIZABLE', 'distance order under it');
SELECT is(limited_by(:'join', 'PrefetchJoinKeys'), NULL, 'but not a join under it');
COMMIT;

SET enable_nestloop = off;
SET enable_mergejoin = on;
SET enable_material = off;
SELECT matches(limited_by('SELECT a.pad, b.pad AS other FROM items a LEFT JOIN items b USING (k)'), 'go back',
			   'the inner side of a merge join');

SET effective_io_concurrency = 1;
SELECT matches(explain('COSTS', :'range'), 'effective_io_concurrency = 1; set it', 'a depth of 1, without VERBOSE');

SELECT finish();
