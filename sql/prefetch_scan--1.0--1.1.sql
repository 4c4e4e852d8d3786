\echo Use "ALTER EXTENSION prefetch_scan UPDATE" to load this file. \quit

-- Views and grants may depend on the three-argument function, so it stays.  This
-- one takes varchar so that a call which fits both is not ambiguous: text is the
-- preferred string type.
CREATE FUNCTION prefetch_scan_compare(
	query varchar,
	cold boolean DEFAULT false,
	rounds integer DEFAULT 3,
	params pg_catalog.anycompatible DEFAULT NULL::pg_catalog.text[],
	writes boolean DEFAULT false)
RETURNS TABLE (
	prefetch pg_catalog.text,
	median_ms numeric,
	min_ms numeric,
	max_ms numeric,
	speedup numeric,
	rows bigint,
	blocks_read bigint,
	prefetch_nodes integer,
	results_equal boolean)
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE ROWS 2;
COMMENT ON FUNCTION prefetch_scan_compare(varchar, boolean, integer, pg_catalog.anycompatible, boolean)
	IS 'time a statement with parameters or writes, with prefetch_scan off and on';

CREATE FUNCTION prefetch_scan_report(
	query pg_catalog.text,
	cold boolean DEFAULT false,
	params pg_catalog.anycompatible DEFAULT NULL::pg_catalog.text[],
	writes boolean DEFAULT false)
RETURNS TABLE (
	relation pg_catalog.regclass,
	kind pg_catalog.text,
	blocks_read bigint,
	read_ahead bigint,
	why_not pg_catalog.text)
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE ROWS 10;
COMMENT ON FUNCTION prefetch_scan_report(pg_catalog.text, boolean, pg_catalog.anycompatible, boolean)
	IS 'show which blocks of a statement are read ahead, and why the rest are not';

-- Both also demand EXECUTE on the three-argument function, so that what was
-- granted or revoked there holds here too, even after a dump and restore.
GRANT EXECUTE ON FUNCTION
	prefetch_scan_compare(varchar, boolean, integer, pg_catalog.anycompatible, boolean),
	prefetch_scan_report(pg_catalog.text, boolean, pg_catalog.anycompatible, boolean)
TO PUBLIC;
