\echo Use "CREATE EXTENSION prefetch_scan" to load this file. \quit

CREATE FUNCTION prefetch_scan_compare(
	query text,
	cold boolean DEFAULT false,
	rounds integer DEFAULT 3)
RETURNS TABLE (
	prefetch text,
	median_ms numeric,
	min_ms numeric,
	max_ms numeric,
	speedup numeric,
	rows bigint,
	blocks_read bigint,
	prefetch_nodes integer,
	results_equal boolean)
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE ROWS 2;
COMMENT ON FUNCTION prefetch_scan_compare(text, boolean, integer)
	IS 'time a query with prefetch_scan off and on';

CREATE FUNCTION prefetch_scan_stats(
	OUT scans bigint,
	OUT lookahead_scans bigint,
	OUT blocks_requested bigint,
	OUT blocks_used bigint,
	OUT blocks_wasted bigint,
	OUT waits bigint,
	OUT stats_reset timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE VIEW prefetch_scan_stats AS SELECT * FROM prefetch_scan_stats();
COMMENT ON VIEW prefetch_scan_stats IS 'what prefetch_scan has done in this database';
GRANT SELECT ON prefetch_scan_stats TO PUBLIC;

CREATE FUNCTION prefetch_scan_stats_reset() RETURNS timestamptz
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;
COMMENT ON FUNCTION prefetch_scan_stats_reset() IS 'zero prefetch_scan_stats for this database';
REVOKE ALL ON FUNCTION prefetch_scan_stats_reset() FROM PUBLIC;

-- Not in C, because a missing library would then refuse every login.  LOAD
-- needs the owner's rights, but no planning and no name from any schema.
CREATE FUNCTION prefetch_scan_login() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	LOAD 'MODULE_PATHNAME';
EXCEPTION WHEN OTHERS THEN
	RAISE WARNING 'prefetch_scan is not active in this connection: %', SQLERRM
		USING HINT = 'Install the library again, or run DROP EXTENSION prefetch_scan.';
END $$;
REVOKE ALL ON FUNCTION prefetch_scan_login() FROM PUBLIC;

CREATE EVENT TRIGGER prefetch_scan_login ON login EXECUTE FUNCTION prefetch_scan_login();
COMMENT ON EVENT TRIGGER prefetch_scan_login IS 'load prefetch_scan into each new connection';
ALTER EVENT TRIGGER prefetch_scan_login ENABLE ALWAYS;

LOAD 'MODULE_PATHNAME';

-- Others may be able to create operators in the extension's schema.
SET LOCAL search_path = pg_catalog, pg_temp;

DO $$
DECLARE
	-- Only a setting of the whole server also holds for copies of this database.
	preloaded boolean := EXISTS (
		SELECT FROM pg_settings
		WHERE name IN ('shared_preload_libraries', 'session_preload_libraries')
			AND source IN ('configuration file', 'command line')
			AND setting ~ '(^|[\s,"/])prefetch_scan(\.\w+)?($|[\s,"])');
	serializable_default boolean := EXISTS (
		SELECT FROM pg_settings
		WHERE name = 'default_transaction_isolation' AND reset_val = 'serializable'
		UNION ALL
		SELECT FROM pg_file_settings
		WHERE lower(name) = 'default_transaction_isolation'
			AND lower(setting) = 'serializable' AND applied
		UNION ALL
		SELECT FROM pg_db_role_setting
			LEFT JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) entry
		WHERE (setdatabase = 0 OR datname = current_database())
			AND lower(entry) = 'default_transaction_isolation=serializable');
	depth integer := current_setting('effective_io_concurrency');
BEGIN
	IF preloaded THEN
		ALTER EVENT TRIGGER prefetch_scan_login DISABLE;
		-- CREATE EXTENSION hides notices, and restores this setting afterwards.
		SET LOCAL client_min_messages = notice;
		RAISE NOTICE 'prefetch_scan is preloaded, so its login trigger is disabled'
			USING HINT = 'If you stop preloading it, run ALTER EVENT TRIGGER prefetch_scan_login ENABLE ALWAYS.';
	ELSIF serializable_default THEN
		ALTER EVENT TRIGGER prefetch_scan_login DISABLE;
		RAISE WARNING 'new connections will not load prefetch_scan'
			USING DETAIL = 'Its login trigger is disabled: where default_transaction_isolation is serializable, a login trigger makes a standby refuse connections.',
				HINT = 'Add prefetch_scan to session_preload_libraries and reload the configuration.';
	END IF;

	IF depth <= 1 THEN
		RAISE WARNING 'effective_io_concurrency is %, which leaves prefetch_scan no room to read ahead', depth
			USING HINT = 'Run ALTER SYSTEM SET effective_io_concurrency = 16, then SELECT pg_reload_conf().';
	END IF;
END $$;
