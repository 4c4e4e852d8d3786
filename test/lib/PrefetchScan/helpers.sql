-- Server-side helpers of the TAP tests.
CREATE SCHEMA test;
CREATE EXTENSION pg_buffercache SCHEMA test;
CREATE EXTENSION pg_prewarm SCHEMA test;
CREATE EXTENSION amcheck SCHEMA test;

-- The given relations, with partitioned ones replaced by their partitions.
CREATE FUNCTION test.stored(relations regclass[]) RETURNS SETOF regclass
LANGUAGE sql STABLE AS $$
	SELECT coalesce(tree.relid, relation)
	FROM unnest(relations) relation
		LEFT JOIN pg_partition_tree(relation) tree ON true
	WHERE tree.isleaf IS NOT FALSE
$$;

CREATE FUNCTION test.indexes(tables regclass[]) RETURNS regclass[]
LANGUAGE sql STABLE AS $$
	SELECT array_agg(indexrelid::regclass) FROM pg_index WHERE indrelid = ANY (tables)
$$;

-- Drop relations from shared buffers: of every "period" blocks, the first
-- "run".  With page_cache, the kernel forgets their first gigabyte as well.
CREATE FUNCTION test.evict(relations regclass[], page_cache boolean DEFAULT false,
						   run int DEFAULT 1, period int DEFAULT 1) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
	files oid[] := ARRAY(SELECT pg_relation_filenode(r) FROM test.stored(relations) r);
BEGIN
	PERFORM test.pg_buffercache_evict(bufferid) FROM test.pg_buffercache
	WHERE relfilenode = ANY (files) AND relblocknumber % period < run;

	IF page_cache THEN
		EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM %L', string_agg(
			format('dd of=%s oflag=nocache conv=notrunc,fdatasync count=0 status=none',
				   pg_relation_filepath(r)), ' && '))
		FROM test.stored(relations) r;
	END IF;
END $$;

CREATE FUNCTION test.warm(relations regclass[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM test.pg_prewarm(r) FROM test.stored(relations) r;
END $$;

-- How many buffers of these relations are pinned, by anyone.
CREATE FUNCTION test.pinned(relations regclass[]) RETURNS bigint
LANGUAGE sql AS $$
	SELECT count(*) FROM test.pg_buffercache
	WHERE pinning_backends > 0
		AND relfilenode IN (SELECT pg_relation_filenode(r) FROM test.stored(relations) r)
$$;

-- Raise an error if a B-tree in "public" is damaged or lacks a live row, as it
-- does once a live entry was marked dead.  Returns how many were checked.
CREATE FUNCTION test.check_btrees() RETURNS bigint
LANGUAGE sql AS $$
	SELECT count(test.bt_index_check(c.oid, heapallindexed => true))
	FROM pg_class c JOIN pg_am am ON am.oid = c.relam
	WHERE am.amname = 'btree' AND c.relkind = 'i' AND c.relnamespace = 'public'::regnamespace
$$;

CREATE FUNCTION test.lookahead_scans() RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
	RETURN (SELECT lookahead_scans FROM prefetch_scan_stats);
END $$;

CREATE FUNCTION test.blocks_requested() RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
	RETURN (SELECT blocks_requested FROM prefetch_scan_stats);
END $$;
