-- The counters show each part of the look-ahead doing its job.
\ir ../lib/PrefetchScan/pgtap.sql

-- "jitter" is in heap order but for a shuffle within 256 rows.
CREATE TABLE t WITH (autovacuum_enabled = off) AS
	SELECT id, id * 7919 % 20000 AS scattered, id / 256 * 256 + id * 37 % 256 AS jitter, repeat('.', 100) AS pad
	FROM generate_series(0, 19999) id;
CREATE INDEX t_id ON t (id);
CREATE INDEX t_scattered ON t (scattered);
CREATE INDEX t_jitter ON t (jitter);
VACUUM (FREEZE, ANALYZE) t;
SELECT count(DISTINCT (ctid::text::point)[0]) AS pages FROM t \gset

-- The LRU
SELECT ok(counter(plan, 'Blocks Requested') BETWEEN :pages AND :pages * 1.1, 'each block is requested once'),
	ok(counter(plan, 'Blocks Requested') + counter(plan, 'Repeats Dropped') = 20000, 'all other entries are repeats'),
	ok(counter(plan, 'Blocks Unused') = 0, 'a whole scan uses all that it requests')
FROM analyzed('SELECT pad FROM t ORDER BY jitter') plan \g (format=unaligned fieldsep='\n')

-- Blocks that have been consumed are remembered too, not only those in flight.
SELECT ok(counter(plan, 'Blocks Requested', 'PrefetchIndexScan') <= 12, 'ten rescans request their blocks once')
FROM analyzed($$
	SELECT pad FROM generate_series(1, 10) n,
		LATERAL (SELECT pad FROM t WHERE jitter < 512 + n * 0 OFFSET 0) again$$) plan;

-- The sequential detector
SELECT ok(counter(analyzed('SELECT pad FROM t ORDER BY id'), 'Sequential Blocks') > :pages * 0.9,
		  'an ascending scan is sequential');
SELECT ok(counter(analyzed('SELECT pad FROM t ORDER BY id DESC'), 'Sequential Blocks') < :pages * 0.1,
		  'a descending one is not');
SELECT ok(counter(plan, 'Sequential Blocks') < counter(plan, 'Blocks Requested') * 0.1, 'nor is a scattered one')
FROM analyzed('SELECT pad FROM t WHERE scattered < 100') plan;

-- The depth
SET effective_io_concurrency = 4;
SELECT counter(analyzed('SELECT pad FROM t WHERE scattered < 100'), 'Average Depth') AS shallow \gset
SET effective_io_concurrency = 16;
SELECT ok(:shallow BETWEEN 2 AND 4 AND counter(plan, 'Average Depth') BETWEEN 5 AND 16,
		  'the depth follows effective_io_concurrency')
FROM analyzed('SELECT pad FROM t WHERE scattered < 100') plan;

-- The visibility map.  A block at the edge of a leaf is checked for both leaves.
SELECT relpages AS leaves FROM pg_class WHERE relname = 't_jitter' \gset
SELECT ok(counter(plan, 'Visibility Map Checks') BETWEEN :pages AND :pages + :leaves * 6,
		  'the map is read once per block per leaf'),
	ok(counter(plan, 'Blocks Requested') = 0, 'all-visible blocks are not requested')
FROM analyzed('SELECT jitter FROM t ORDER BY jitter') plan \g (format=unaligned fieldsep='\n')
UPDATE t SET pad = pad WHERE id IN (5000, 10000, 15000);
SELECT ok(counter(analyzed('SELECT jitter FROM t ORDER BY jitter'), 'Blocks Requested') BETWEEN 3 AND 6,
		  'the others are');

-- Leaf hints.  A quarter of the keys fill a quarter of the leaves.
SELECT ok(counter(plan, 'Index Blocks Requested') BETWEEN :leaves / 4 - 3 AND :leaves / 4 + 1
		  AND counter(plan, 'Index Blocks Unused') = 0,
		  'leaves are requested up to the end key: ' || clause)
FROM unnest('{"BETWEEN 5000 AND 9999 ORDER BY id", "BETWEEN 5000 AND 9999 ORDER BY id DESC",
			  "< 5000 ORDER BY id", ">= 15000 ORDER BY id DESC"}'::text[]) clause,
	analyzed('SELECT id FROM t WHERE id ' || clause) plan;
SELECT ok(counter(plan, 'Index Blocks Requested') BETWEEN 8 AND 10 AND counter(plan, 'Index Blocks Unused') = 0,
		  'a list of ten keys has their leaves requested, and no others: ' || direction)
FROM unnest('{ASC, DESC}'::text[]) direction,
	analyzed(format('SELECT id FROM t WHERE id = ANY (%L) ORDER BY id %s',
					ARRAY(SELECT generate_series(100, 19999, 2000)), direction)) plan;

SELECT finish();
