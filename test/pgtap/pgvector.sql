-- pgvector's IVFFlat and HNSW.
SELECT NOT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector') AS absent \gset
\if :absent
\echo '1..0 # SKIP pgvector is not installed'
\quit
\endif
\ir ../lib/PrefetchScan/pgtap.sql

CREATE EXTENSION vector;
CREATE TABLE embeddings AS
	SELECT id, grp, ARRAY[sin(k), cos(k * 3), sin(k * 7)]::vector(3) AS v FROM items WHERE id < 1500;
ANALYZE embeddings;
SET enable_sort = off;
SET ivfflat.probes = 3;
SET hnsw.ef_search = 200;

CREATE FUNCTION check_searches(method text) RETURNS SETOF text LANGUAGE sql AS $body$
	SELECT matches(compare(query), '^[1-9]\d* rows, as on stock; PrefetchIndexScan looked ahead$', method || ': ' || name)
	FROM (VALUES
		('nearest', $$SELECT id, v <-> '[0,0,1]' AS d FROM embeddings ORDER BY 2 LIMIT 100$$),
		('to the end', $$SELECT id FROM embeddings ORDER BY v <-> '[1,0,0]'$$),
		('filtered', $$SELECT id FROM embeddings WHERE grp < 10 ORDER BY v <-> '[0,1,0]' LIMIT 20$$),
		('rescans', $$SELECT n, id FROM generate_series(-2, 2) n,
			LATERAL (SELECT id FROM embeddings ORDER BY v <-> ARRAY[n, 0, 0]::vector LIMIT 30) nearest$$)
	) cases (name, query)
$body$;

CREATE INDEX lists ON embeddings USING ivfflat (v vector_l2_ops) WITH (lists = 10);
DELETE FROM embeddings WHERE id % 10 = 3;
SELECT check_searches('IVFFlat');
DROP INDEX lists;

CREATE INDEX ON embeddings USING hnsw (v vector_l2_ops) WITH (m = 8, ef_construction = 16);
DELETE FROM embeddings WHERE id % 10 = 4;
SELECT check_searches('HNSW');

SELECT finish();
