-- Hash, GiST and SP-GiST.
\i test/lib/PrefetchScan/regress.sql

-- Polygons are indexed by their boxes, so both matches and distances are lossy.
CREATE TABLE shapes WITH (autovacuum_enabled = off) AS
	SELECT id, grp % 3 AS h, label, p, polygon(5, circle(p, 1 + grp % 4)) AS outline
	FROM items, point(k % 80, k / 80) p WHERE id < 3000;
INSERT INTO shapes (id) VALUES (-1), (-2);
VACUUM ANALYZE shapes;
DELETE FROM shapes WHERE id % 100 = 5 AND id < 1500;
SET enable_sort = off;

CREATE INDEX ON shapes USING hash (h);
SELECT compare('SELECT * FROM shapes WHERE h = 1');
SELECT compare('SELECT id FROM generate_series(0, 3) n, LATERAL (SELECT id FROM shapes WHERE h = n LIMIT 450) s');
SELECT compare_script('DECLARE c SCROLL CURSOR FOR SELECT id FROM shapes WHERE h = 2',
	'FETCH 500 c', 'FETCH BACKWARD 450 c', 'FETCH ALL c', 'FETCH BACKWARD 100 c', 'CLOSE c');

CREATE FUNCTION compare_spatial() RETURNS TABLE (scan text, outcome text) LANGUAGE sql AS $body$
	SELECT scan, compare(query) FROM (VALUES
		('search', $$SELECT * FROM shapes WHERE p <@ box '(5,5),(60,60)'$$),
		('index-only search', $$SELECT p FROM shapes WHERE p <@ box '(5,5),(60,60)'$$),
		('lossy search', $$SELECT id FROM shapes WHERE outline && polygon '((0,0),(40,0),(0,40))'$$),
		('nearest, with ties and nulls', $$SELECT id FROM shapes ORDER BY p <-> point '(30,30)'$$),
		('index-only nearest', $$SELECT p, p <-> point '(9,9)' AS d FROM shapes ORDER BY 2 LIMIT 900$$),
		('lossy nearest', $$SELECT id, outline <-> point '(30,30)' AS d FROM shapes ORDER BY 2$$),
		('lossy nearest, filtered', $$SELECT id FROM shapes WHERE h + 0 = 1
			ORDER BY outline <-> point '(-9,30)' LIMIT 100$$),
		('two distances', $$SELECT id FROM shapes
			ORDER BY outline <-> point '(30,30)', outline <-> point '(0,0)' LIMIT 300$$),
		('rescans', $$SELECT x, id FROM generate_series(0, 80, 20) x,
			LATERAL (SELECT id FROM shapes ORDER BY outline <-> point(x, x) LIMIT 70) s$$)
	) cases (scan, query)
$body$;

CREATE INDEX points ON shapes USING gist (p);
CREATE INDEX outlines ON shapes USING gist (outline);
SELECT * FROM compare_spatial();
DROP INDEX points, outlines;

CREATE INDEX points ON shapes USING spgist (p);
CREATE INDEX outlines ON shapes USING spgist (outline);
SELECT * FROM compare_spatial();

-- A radix tree rebuilds each value from the path to it.
CREATE INDEX ON shapes USING spgist (label);
SELECT compare($$SELECT label FROM shapes WHERE label ^@ 'item 2'$$);
