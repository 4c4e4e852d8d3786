-- The server's counters for tables and indexes mean what they do on stock: they
-- count what the query consumed, not what was queued or probed.
\ir ../lib/PrefetchScan/pgtap.sql

CREATE TABLE points AS SELECT grp % 3 AS h, point(k, id) AS p, point(id, k) AS q FROM items WHERE id < 2000;
CREATE INDEX ON points USING hash (h);
CREATE INDEX ON points USING gist (p);
CREATE INDEX ON points USING spgist (q);
ANALYZE points;
SET enable_hashjoin = off;
SET enable_mergejoin = off;

-- These are idx_scan, idx_tup_read and idx_tup_fetch, before they are flushed.
CREATE VIEW index_counters AS
	SELECT relname, pg_stat_get_xact_numscans(oid) AS scans, pg_stat_get_xact_tuples_returned(oid) AS returned,
		pg_stat_get_xact_tuples_fetched(oid) AS fetched
	FROM pg_class WHERE relnamespace = 'fixture'::regnamespace AND relkind = 'i';

CREATE FUNCTION counted(query text, mode text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	before index_counters[] := ARRAY(SELECT index_counters FROM index_counters);
BEGIN
	PERFORM analyzed(query, mode);
	RETURN (SELECT string_agg(format('%s: %s scans, %s read, %s fetched', relname, new.scans - old.scans,
									 new.returned - old.returned, new.fetched - old.fetched), '; ' ORDER BY relname)
			FROM index_counters new JOIN unnest(before) old USING (relname) WHERE new.scans > old.scans);
END $$;

CREATE TABLE cases (query) AS VALUES
	('SELECT pad FROM items ORDER BY k'),
	('SELECT k FROM items ORDER BY k DESC'),
	('SELECT pad FROM items WHERE id % 2 = 0 ORDER BY k LIMIT 500'),
	('SELECT pad FROM items WHERE k IN (1, 2000, 4000)'),
	('SELECT * FROM points WHERE h = 1 LIMIT 100'),
	($$SELECT * FROM points WHERE p <@ box '(0,0),(3000,3000)' LIMIT 100$$),
	($$SELECT * FROM points WHERE h + 0 = 1 ORDER BY p <-> '(0,0)' LIMIT 100$$),
	($$SELECT * FROM points WHERE h + 0 = 1 ORDER BY q <-> '(0,0)' LIMIT 100$$),
	('SELECT b.pad FROM items a LEFT JOIN items b ON b.k = a.id WHERE a.k < 500');

-- This also marks the dead entries, which later scans then skip alike.
SELECT matches(compare(query), 'as on stock(;|,|Prefetch\w+ looked ahead| )+$', 'look-ahead runs: ' || query) FROM cases;

SELECT is(counted(query, mode), coalesce(counted(query, 'stock'), 'some index scan'), mode || ': ' || query)
FROM cases, unnest('{default, forced}'::text[]) mode;

SELECT finish();
