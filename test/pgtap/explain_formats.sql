-- EXPLAIN keeps all that it shows for stock's scans, in every format.
\ir ../lib/PrefetchScan/pgtap.sql
SET jit = off;  -- its summary counts functions, which differ

CREATE TABLE "Odd Shapes" WITH (autovacuum_enabled = off) AS
	SELECT id, point(k % 80, k / 80) AS p, polygon(5, circle(point(k % 80, k / 80), 2)) AS outline
	FROM items WHERE id < 1000;
CREATE INDEX "Odd Points" ON "Odd Shapes" USING gist (p);
CREATE INDEX ON "Odd Shapes" USING gist (outline);
ANALYZE "Odd Shapes";
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_memoize = off;

CREATE TABLE cases (name, query) AS VALUES
	('plain', 'SELECT * FROM items WHERE k < 900 AND id % 2 = 0'),
	('backward', 'SELECT pad FROM items alias WHERE k > 5000 ORDER BY k DESC'),
	('index-only', 'SELECT k + 1 FROM items WHERE k < 900 AND k % 2 = 0'),
	('a list', 'SELECT pad FROM items WHERE k IN (1, 2000, 4000)'),
	('an InitPlan', 'SELECT pad FROM items WHERE k < (SELECT 70)'),
	('never executed', 'SELECT pad FROM items WHERE k < 70 LIMIT 0'),
	('rechecks', $$SELECT id FROM "Odd Shapes" WHERE outline && polygon '((0,0),(40,0),(0,40))'$$),
	('distances', $$SELECT id FROM "Odd Shapes" ORDER BY outline <-> point '(3,3)' LIMIT 50$$),
	('index-only distances', $$SELECT p FROM "Odd Shapes" ORDER BY p <-> point '(3,3)' LIMIT 50$$),
	('rescans', 'SELECT b.pad FROM items a LEFT JOIN items b ON b.k = a.id AND b.id > 3000 WHERE a.k < 50');

-- The first scan over dead entries marks them, and so differs from later ones.
SELECT count(analyzed(query, 'stock')) AS settled FROM cases \gset

-- The properties of each index scan.  All that is left out here says what kind
-- of node it is, or depends on time or caches.
CREATE FUNCTION scan_properties(document text, format text) RETURNS TABLE (scan bigint, property text)
LANGUAGE plpgsql AS $$
BEGIN
	IF format = 'JSON' THEN
		RETURN QUERY
		SELECT position, key || ': ' || value
		FROM jsonb_path_query(document::jsonb, 'strict $.** ? (exists (@."Index Name"))')
				WITH ORDINALITY nodes (node, position),
			jsonb_each_text(node - 'Plans' - 'Node Type')
		WHERE key !~ 'Blocks$|Time$';
	ELSE
		RETURN QUERY
		SELECT dense_rank() OVER (ORDER BY position), trim(line)
		FROM regexp_split_to_table(document, 'Node[- ]Type[>:] ?"?') WITH ORDINALITY nodes (node, position),
			regexp_split_to_table(node, E'\n') WITH ORDINALITY lines (line, number)
		WHERE node ~ 'Index[- ]Name' AND number > 1 AND line !~ 'Blocks|Time|Plans?>|^\s*<?-?$';
	END IF;
END $$;

SELECT ok(count(*) >= 5 AND count(*) FILTER (WHERE ours IS NULL) = 0,
		  format('%s, %s, %s: stock''s properties', name, format, options))
	|| coalesce(E'\n' || diag(string_agg(stock.property, E'\n') FILTER (WHERE ours IS NULL)), '')
FROM cases, unnest('{JSON, YAML, XML}'::text[]) format,
	unnest('{COSTS, VERBOSE, "ANALYZE, TIMING OFF, SUMMARY OFF"}'::text[]) options,
	LATERAL (SELECT options || ', FORMAT ' || format) joined (all_options),
	LATERAL (SELECT explain(all_options, query, 'stock'), explain(all_options, query) OFFSET 0) shown (off, "on"),
	LATERAL (SELECT property, ours.scan AS ours
			 FROM scan_properties(shown.off, format) stock
				LEFT JOIN scan_properties(shown."on", format) ours USING (scan, property)) stock
GROUP BY name, format, options;

-- Text has the index and the direction in stock's heading, and in lines of our own.
CREATE FUNCTION text_facts(plan text) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT trim(line)
	FROM regexp_replace(plan, 'Index (?:Only )?Scan( Backward)? using (.*?) (on .*)$',
						E'\\3\nIndex Name: \\2\nScan Direction:\\1', 'gn') headings,
		regexp_split_to_table(regexp_replace(headings, 'Custom Scan \(\w+\) |->', '', 'g'), E'\n') line
	WHERE line !~ 'Buffers:|Planning:|Scan Direction:$'
$$;

SELECT is_empty(
	format('SELECT text_facts(explain(%1$L, %2$L, ''stock'')) EXCEPT ALL SELECT text_facts(explain(%1$L, %2$L))',
		   options, query),
	format('%s, text, %s: stock''s lines', name, options))
FROM cases, unnest('{COSTS, VERBOSE, "ANALYZE, TIMING OFF, SUMMARY OFF"}'::text[]) options;

-- From 19 on, the scans above have marked its pages all-visible.
BEGIN;
UPDATE "Odd Shapes" SET id = id;
SELECT alike(describe_nodes(analyzed(query)), 'Prefetch%Scan looked ahead%', name || ': look-ahead ran')
FROM cases WHERE name <> 'never executed';
COMMIT;
SELECT cmp_ok(counter(analyzed(query), 'Rows Removed by Index Recheck'), '>', 0::bigint, 'rechecks removed rows')
FROM cases WHERE name = 'rechecks';

SELECT is(regexp_count(explain('COSTS', query), 'Disabled'), regexp_count(explain('COSTS', query, 'stock'), 'Disabled'),
		  'PrefetchJoinKeys does not take the blame for a disabled input')
FROM (VALUES ('SELECT pad FROM cases LEFT JOIN items ON k = length(name)')) joins (query);

-- Our own properties
CREATE TABLE read_counters (name) AS VALUES ('Blocks Requested'), ('Blocks Unused'), ('Repeats Dropped'),
	('Sequential Blocks'), ('Index Blocks Requested'), ('Index Blocks Unused'), ('Waits'), ('Average Depth');
\set short 'SELECT pad FROM items WHERE k < 3'

SELECT is(jsonb_typeof(plan -> name), 'number', format('%s is one number in JSON, when %s', name, mode))
FROM unnest('{default, forced}'::text[]) mode, analyzed(:'short', mode) plan, read_counters;
SELECT is(analyzed(:'short', 'default') -> 'Look-Ahead', 'false', 'a short cached scan does not look ahead');
SELECT doesnt_match(explain('ANALYZE', :'short', 'default'), 'Blocks Requested', 'text then omits the counters');
SELECT matches(explain('ANALYZE', :'short'), 'Look-Ahead: true\s+Blocks Requested: 3\s', 'text has them if it did');
SELECT doesnt_match(explain('FORMAT JSON', :'short'), 'Look-Ahead|Blocks', 'there are none without ANALYZE');

-- prefetch_scan.explain_as_stock
INSERT INTO cases VALUES
	('a subquery', 'SELECT (SELECT pad FROM items b WHERE b.id = a.k) FROM items a WHERE k < 50'),
	('our name in a filter', $$SELECT id FROM items WHERE k < 50 AND pad <> 'Custom Scan (PrefetchIndexScan)'$$);
SET prefetch_scan.explain_as_stock = on;

-- Stock's lines in any order, since a CustomScan's Filter comes first.
CREATE FUNCTION stock_lines(plan text) RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(rtrim(line, ','), E'\n' ORDER BY rtrim(line, ',') COLLATE "C")
	FROM string_to_table(plan, E'\n') line
	WHERE line !~ ('Look-Ahead|Blocks|Waits|Average.Depth|Repeats|Rows.Buffered|Keys.Probed|Map.Checks|Left.Stock'
				   '|Buffers:|Planning:')
$$;

SELECT is(stock_lines(explain(options || format, query)), stock_lines(explain(options || format, query, 'stock')),
		  format('%s, %s%s: as stock', name, options, format))
FROM cases, unnest('{TEXT, JSON, YAML, XML}'::text[]) format,
	unnest('{"VERBOSE, FORMAT ", "ANALYZE, TIMING OFF, SUMMARY OFF, FORMAT "}'::text[]) options;

SELECT cmp_ok(counter(analyzed(query), 'Blocks Requested', 'Index Scan'), '>', 0::bigint, 'a scan keeps its counters')
FROM cases WHERE name = 'plain';
SELECT cmp_ok(counter(analyzed(query), 'Keys Probed', 'Index Only'), '>', 0::bigint, 'and gets those of its subquery')
FROM cases WHERE name = 'a subquery';
SELECT CASE WHEN :'is_18' THEN cmp_ok(counter(analyzed(query), 'Keys Probed', 'Nested Loop'), '>', 0::bigint,
									  'a join gets those of its keys')
			ELSE skip('17 has no hook for stock''s nodes') END
FROM cases WHERE name = 'rescans';

SELECT finish();
