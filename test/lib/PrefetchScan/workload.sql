-- Tables for concurrent writers, and checks that a scan agrees with the heap.
-- The checks are STABLE, so all that one call reads comes from one snapshot.

CREATE TABLE logged (id int PRIMARY KEY, k int, grp int, tag text, v int, pad text)
	WITH (fillfactor = 80);
CREATE INDEX ON logged (k, id);
CREATE INDEX ON logged (grp);
CREATE INDEX ON logged (tag);
CREATE INDEX ON logged USING hash ((id % 200));
CREATE INDEX ON logged USING gist (point(k, id));
CREATE UNLOGGED TABLE unlogged (LIKE logged INCLUDING ALL) WITH (fillfactor = 80);

-- Insert whichever of these ids are missing.  Tags are wide, so that their
-- index is deep and its leaves split and empty often.
CREATE FUNCTION test.fill(target regclass, low int, high int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format($sql$
		INSERT INTO %1$s
		SELECT g, random() * 30000, g %% 150, rpad(lpad(g::text, 5, '0'), 120, '-'), 0, repeat('x', 100)
		FROM (SELECT generate_series(%2$s, %3$s)
			  EXCEPT SELECT id FROM %1$s WHERE id BETWEEN %2$s AND %3$s) missing(g)
		ORDER BY g + random() * 3000
		ON CONFLICT DO NOTHING$sql$, target, low, high);
END $$;

CREATE FUNCTION test.rows_of(query text) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
	result text[];
BEGIN
	EXECUTE format('SELECT array_agg(q::text) FROM (%s) q', query) INTO result;
	RETURN coalesce(result, '{}');
END $$;

CREATE FUNCTION test.heap_rows_of(query text) RETURNS text[]
LANGUAGE sql STABLE
SET enable_seqscan = on SET enable_indexscan = off SET enable_indexonlyscan = off
SET enable_hashjoin = on SET enable_sort = on SET enable_nestloop = off
SET enable_bitmapscan = off SET max_parallel_workers_per_gather = 0
AS 'SELECT test.rows_of(query)';

CREATE FUNCTION test.verify(query text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
	actual text[] := test.rows_of(query);
	expected text[] := test.heap_rows_of(query);
BEGIN
	IF actual <> expected THEN
		RAISE 'wrong rows or order from %: extra %, missing %', query,
			ARRAY(SELECT unnest(actual) EXCEPT ALL SELECT unnest(expected) LIMIT 5),
			ARRAY(SELECT unnest(expected) EXCEPT ALL SELECT unnest(actual) LIMIT 5);
	END IF;
	RETURN 'verified';
END $$;

-- Walk a cursor, with pauses, failed subtransactions and, if it scrolls, turns.
CREATE FUNCTION test.verify_cursor(query text, scrolls boolean) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
	walker refcursor;
	actual record;
	expected text[];
	place int := 0;
	step int := 1;
BEGIN
	IF scrolls THEN
		OPEN walker SCROLL FOR EXECUTE query;
	ELSE
		OPEN walker NO SCROLL FOR EXECUTE query;
	END IF;
	expected := test.heap_rows_of(query);

	FOR i IN 1 .. 600 LOOP
		IF step = 1 THEN
			FETCH NEXT FROM walker INTO actual;
		ELSE
			FETCH PRIOR FROM walker INTO actual;
		END IF;
		place := place + step;
		IF (CASE WHEN FOUND THEN actual::text END) IS DISTINCT FROM expected[place] THEN
			RAISE 'wrong row % from a cursor for %: % instead of %',
				place, query, actual, expected[place];
		END IF;
		EXIT WHEN NOT FOUND;

		IF random() < 0.01 THEN
			BEGIN
				PERFORM pg_sleep(0.005), 1 / (i - i);
			EXCEPTION WHEN division_by_zero THEN
				step := CASE WHEN scrolls AND random() < 0.4 THEN -1 ELSE 1 END;
			END;
		ELSIF step = 1 AND random() < 0.03 AND place + 80 < cardinality(expected) THEN
			MOVE FORWARD 80 FROM walker;
			place := place + 80;
		END IF;
	END LOOP;
	CLOSE walker;
	RETURN 'verified';
END $$;
