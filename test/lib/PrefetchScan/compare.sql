-- Shared by the pg_regress and pgTAP tests: runs SQL on stock and with the
-- extension, and says how the two compare.  Everything goes into the schema
-- "fixture", which starts empty.
SET client_min_messages = error;
CREATE EXTENSION IF NOT EXISTS prefetch_scan;
DROP SCHEMA IF EXISTS fixture CASCADE;
CREATE SCHEMA fixture;
RESET client_min_messages;

SET search_path = fixture, public;
SET effective_io_concurrency = 16;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET max_parallel_workers_per_gather = 0;
-- JIT stays on only where a run forces it.
SELECT set_config('jit', (current_setting('jit_above_cost') = '0')::text, false) AS jit \gset

-- The modes are "stock", "default" and "forced".  It lasts until the calling
-- function returns, if that has SET clauses for both settings.
CREATE FUNCTION set_mode(mode text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM set_config('prefetch_scan.enabled', (mode <> 'stock')::text, true),
		set_config('prefetch_scan.debug_force_lookahead', (mode = 'forced')::text, true);
END $$;

CREATE FUNCTION explain(options text, query text, mode text DEFAULT 'forced') RETURNS text
LANGUAGE plpgsql SET prefetch_scan.enabled = off SET prefetch_scan.debug_force_lookahead = off AS $$
DECLARE
	line text;
	lines text[];
BEGIN
	PERFORM set_mode(mode);
	FOR line IN EXECUTE format('EXPLAIN (%s) %s', options, query) LOOP
		lines := lines || line;
	END LOOP;
	RETURN array_to_string(lines, E'\n');
END $$;

-- Runs the query and returns its top plan node.
CREATE FUNCTION analyzed(query text, mode text DEFAULT 'forced') RETURNS jsonb
LANGUAGE sql
RETURN explain('ANALYZE, VERBOSE, BUFFERS, TIMING OFF, FORMAT JSON', query, mode)::jsonb #> '{0,Plan}';

-- The extension's nodes in a plan, parents first.
CREATE FUNCTION our_nodes(plan jsonb, provider text DEFAULT 'Prefetch') RETURNS SETOF jsonb
LANGUAGE sql AS $$
	SELECT jsonb_path_query(plan, 'strict $.** ? (@."Custom Plan Provider" starts with $name)',
							jsonb_build_object('name', provider))
$$;

-- The sum of an EXPLAIN property over the nodes that report on look-ahead: ours
-- and, from 18 on, some of stock's.  "kind" is the start of a provider's name,
-- or a node type such as "Bitmap Heap Scan".
CREATE FUNCTION counter(plan jsonb, property text, kind text DEFAULT '') RETURNS bigint
LANGUAGE sql AS $$
	SELECT sum((node ->> property)::numeric)
	FROM jsonb_path_query(plan, 'strict $.** ? (exists(@."Look-Ahead"))') node
	WHERE starts_with(coalesce(node ->> 'Custom Plan Provider', node ->> 'Node Type'), kind)
$$;

-- A forced scan always claims look-ahead, so only requested blocks count.
CREATE FUNCTION looked_ahead(node jsonb) RETURNS boolean
LANGUAGE sql
RETURN node @@ '$."Look-Ahead" == true && ($."Blocks Requested" > 0 || $."Index Blocks Requested" > 0)';

CREATE FUNCTION describe_nodes(plan jsonb) RETURNS text
LANGUAGE sql AS $$
	SELECT coalesce(string_agg(DISTINCT description, ', '), 'no node of ours')
	FROM our_nodes(plan) node,
		concat(node ->> 'Custom Plan Provider',
			   CASE WHEN looked_ahead(node) THEN ' looked ahead' ELSE ' DID NOT look ahead' END) description
	WHERE (node ->> 'Actual Loops')::int > 0
$$;

-- One execution gives both the rows, in order, and the plan with its counters.
CREATE FUNCTION run_query(query text, mode text, OUT outcome text, OUT digest text, OUT plan jsonb)
LANGUAGE plpgsql AS $$
BEGIN
	plan := analyzed('CREATE TEMP TABLE result AS ' || query, mode);
	SELECT count(*) || ' rows', md5(string_agg(result::text, E'\n' ORDER BY ctid))
	INTO outcome, digest FROM result;
	DROP TABLE result;
EXCEPTION WHEN data_exception OR cardinality_violation OR raise_exception THEN
	outcome := format('error "%s"', SQLERRM);
END $$;

-- Compares rows and their order with stock's, forced and not, and names the
-- nodes of the forced run.  Each "shape" is a piece of text that the plan, as
-- JSON, has to contain.
CREATE FUNCTION compare(query text, VARIADIC shapes text[] DEFAULT '{}') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	-- The first scan is the only one that meets dead entries unmarked.
	ours record := run_query(query, 'forced');
	unforced record := run_query(query, 'default');
	stock record := run_query(query, 'stock');
	shape text;
BEGIN
	IF (ours.outcome, ours.digest, unforced.outcome, unforced.digest)
		IS DISTINCT FROM (stock.outcome, stock.digest, stock.outcome, stock.digest) THEN
		RETURN format('DIFFERENT: forced %s %s, unforced %s %s, stock %s %s', ours.outcome, ours.digest,
					  unforced.outcome, unforced.digest, stock.outcome, stock.digest);
	END IF;
	FOREACH shape IN ARRAY shapes LOOP
		IF strpos(ours.plan::text, shape) = 0 THEN
			RETURN format(E'THE PLAN LACKS %s:\n%s', shape, explain('COSTS OFF', query));
		END IF;
	END LOOP;
	RETURN concat_ws('; ', stock.outcome || ', as on stock',
					 CASE WHEN ours.plan IS NOT NULL THEN describe_nodes(ours.plan) END);
END $$;

-- Runs statements, undoes them, and returns their rows or else their row counts.
CREATE FUNCTION run_script(statements text[], mode text, OUT output text[], OUT blocks_requested bigint)
LANGUAGE plpgsql SET prefetch_scan.enabled = off SET prefetch_scan.debug_force_lookahead = off AS $$
DECLARE
	before bigint := (SELECT stats.blocks_requested FROM prefetch_scan_stats stats);
	statement text;
	item record;
	affected bigint;
BEGIN
	PERFORM set_mode(mode);
	FOREACH statement IN ARRAY statements LOOP
		IF statement ~ '^\s*(FETCH|SELECT|EXECUTE)|RETURNING' THEN
			FOR item IN EXECUTE statement LOOP
				output := output || item::text;
			END LOOP;
		ELSE
			EXECUTE statement;
			GET DIAGNOSTICS affected = ROW_COUNT;
			output := output || format('%s: %s', statement, affected);
		END IF;
	END LOOP;
	RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
	SELECT stats.blocks_requested - before INTO blocks_requested FROM prefetch_scan_stats stats;
END $$;

-- Like compare(), for cursors and writes.  A cursor counts once it is closed.
CREATE FUNCTION compare_script(VARIADIC statements text[]) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	stock record := run_script(statements, 'stock');
	ours record;
	mode text;
BEGIN
	FOREACH mode IN ARRAY '{default, forced}'::text[] LOOP
		ours := run_script(statements, mode);
		IF ours.output IS DISTINCT FROM stock.output THEN
			RETURN (SELECT format('DIFFERENT when %s, at line %s: %s, stock %s', mode, line, got, expected)
					FROM unnest(ours.output, stock.output) WITH ORDINALITY lines (got, expected, line)
					WHERE got IS DISTINCT FROM expected LIMIT 1);
		END IF;
	END LOOP;
	RETURN format('%s lines, as on stock; %s', cardinality(stock.output),
				  CASE WHEN ours.blocks_requested > 0 THEN 'looked ahead' ELSE 'DID NOT look ahead' END);
END $$;

-- "id" is in heap order and "k" is scattered.  A tenth of the rows are then
-- changed, which leaves HOT chains, dead entries and pages that are not
-- all-visible.
CREATE TABLE items WITH (fillfactor = 80, autovacuum_enabled = off) AS
	SELECT id, k, k % 50 AS grp, nullif(k % 1000, 7) AS sparse, 'item ' || k AS label, repeat('.', 40) AS pad
	FROM generate_series(0, 5999) id, LATERAL (SELECT id * 2357 % 6000) scattered (k);
CREATE UNIQUE INDEX items_id ON items (id);
CREATE INDEX items_k ON items (k);
CREATE INDEX items_grp_sparse ON items (grp, sparse DESC NULLS LAST);
CREATE INDEX items_label ON items (label COLLATE "C");
VACUUM (FREEZE, ANALYZE) items;
UPDATE items SET pad = 'changed' WHERE id < 3000 AND id % 10 = 1;
DELETE FROM items WHERE id < 3000 AND id % 10 = 2;
