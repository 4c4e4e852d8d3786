-- The functions of test/work_meter, which only PrefetchScan::Work's users need.
CREATE FUNCTION test.start_meter(count_rows boolean DEFAULT false) RETURNS void AS 'work_meter' LANGUAGE C;
CREATE FUNCTION test.read_meter(OUT read bigint, OUT hit bigint, OUT kb bigint, OUT nodes int,
								OUT sorts text, OUT sent bigint, OUT counts text)
	AS 'work_meter' LANGUAGE C;
CREATE FUNCTION test.evict_blocks(files oid[], run int DEFAULT 1, period int DEFAULT 1) RETURNS void
	AS 'work_meter' LANGUAGE C STRICT;
CREATE FUNCTION test.drop_from_page_cache(files oid[]) RETURNS void AS 'work_meter' LANGUAGE C STRICT;
CREATE FUNCTION test.remember_buffers() RETURNS void AS 'work_meter' LANGUAGE C;
CREATE FUNCTION test.evict_new_buffers() RETURNS void AS 'work_meter' LANGUAGE C;
CREATE FUNCTION test.seed_backend(seed bigint) RETURNS void AS 'work_meter' LANGUAGE C STRICT;
CREATE FUNCTION test.queue_comparisons(gist_index regclass) RETURNS bigint AS 'work_meter' LANGUAGE C STRICT;

-- The files of tables and of their TOAST tables, or of the indexes of both.
CREATE FUNCTION test.files(tables regclass[], of_indexes boolean) RETURNS oid[]
LANGUAGE sql STABLE AS $$
	SELECT ARRAY(SELECT pg_relation_filenode(r)
				 FROM unnest(CASE WHEN of_indexes THEN test.indexes(heaps) ELSE heaps END) r)
	FROM (SELECT array_agg(heap::regclass)
		  FROM test.stored(tables) r JOIN pg_class c ON c.oid = r, unnest(ARRAY[c.oid, reltoastrelid]) heap
		  WHERE heap <> 0) stored (heaps)
$$;

GRANT USAGE ON SCHEMA test TO PUBLIC;
