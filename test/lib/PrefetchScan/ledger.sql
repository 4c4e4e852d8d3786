-- Tables for concurrent writes of every kind, with a foreign key, random index
-- keys and out-of-line values.  They need workload.sql.

CREATE TABLE accounts (id int PRIMARY KEY, pad text DEFAULT repeat('.', 200));
INSERT INTO accounts SELECT g * 389 % 2000 FROM generate_series(1, 2000) g;

-- All that is in a row follows from "id" and "version".
CREATE FUNCTION test.body(id int, version int) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN repeat(md5(id || '.' || version), CASE WHEN id % 4 = 0 THEN 100 + id % 100 ELSE 2 END);

CREATE TABLE entries (
	id int PRIMARY KEY,
	version int DEFAULT 0,
	account int REFERENCES accounts ON DELETE CASCADE,
	token uuid UNIQUE DEFAULT gen_random_uuid(),
	tags int[] GENERATED ALWAYS AS (ARRAY[id % 40, 100 + (id + version) % 300]) STORED,
	p point GENERATED ALWAYS AS (point(id * 37 % 1000, (id + version) % 1009)) STORED,
	body text STORAGE EXTERNAL);
CREATE INDEX ON entries (account);
CREATE INDEX ON entries (md5(id || '.' || version));
CREATE INDEX ON entries USING gin (tags) WITH (gin_pending_list_limit = 64);
CREATE INDEX ON entries USING gist (p) WITH (fillfactor = 20);
INSERT INTO entries (id, account, body)
SELECT id, id % 2000, test.body(id, 0) FROM generate_series(0, 5999) id ORDER BY hashint4(id);

-- Each batch is written by one transaction, and then never changes.
CREATE TABLE receipts (batch bigint, line serial PRIMARY KEY, token uuid UNIQUE DEFAULT gen_random_uuid());
CREATE INDEX ON receipts (batch);
CREATE SEQUENCE batches;

VACUUM ANALYZE accounts, entries, receipts;

-- What amcheck, and the rules above, find wrong.  Damaged B-trees raise an error.
CREATE FUNCTION test.damage() RETURNS SETOF text
LANGUAGE sql SET enable_seqscan = on SET enable_indexscan = off SET enable_indexonlyscan = off AS $$
	WITH tables AS (
		SELECT oid, reltoastrelid FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace)
	SELECT msg FROM tables, test.verify_heapam(oid, check_toast => true)
	UNION ALL
	SELECT 'not checked' FROM tables JOIN pg_index ON indrelid IN (tables.oid, tables.reltoastrelid)
		JOIN pg_class i ON i.oid = indexrelid
	WHERE CASE WHEN i.relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
		THEN test.bt_index_parent_check(indexrelid, true, false, checkunique => true) IS NULL END
	UNION ALL
	SELECT 'entry ' || id FROM entries
	WHERE body <> test.body(id, version) OR account NOT IN (SELECT id FROM accounts)
$$;
