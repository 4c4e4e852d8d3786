-- prefetch_scan_stats and its reset function, within one connection.
\set QUIET on
SET client_min_messages = error;
BEGIN;
CREATE EXTENSION IF NOT EXISTS pgtap;
CREATE EXTENSION IF NOT EXISTS prefetch_scan;
SELECT plan(11);

CREATE TABLE items AS SELECT g AS id, g * 7919 % 5000 AS k FROM generate_series(1, 5000) g;
CREATE INDEX ON items (k);
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET prefetch_scan.debug_force_lookahead = off;
CREATE VIEW counts AS
SELECT ARRAY[scans, lookahead_scans, blocks_requested, blocks_used, blocks_wasted, waits]
FROM prefetch_scan_stats;

SELECT columns_are('prefetch_scan_stats', ARRAY['scans', 'lookahead_scans', 'blocks_requested',
	'blocks_used', 'blocks_wasted', 'waits', 'stats_reset']);
SELECT is((TABLE counts), '{0,0,0,0,0,0}', 'one row of zeroes when idle');
SELECT ok(stats_reset BETWEEN pg_postmaster_start_time() AND clock_timestamp(),
		  'with the time that counting began')
FROM prefetch_scan_stats;

DO $$BEGIN EXECUTE 'EXPLAIN SELECT id FROM items WHERE k < 5'; END$$;
SELECT is((TABLE counts), '{0,0,0,0,0,0}', 'a plan that is only shown does not count');

SAVEPOINT before_scan;
SELECT sum(id) AS total FROM items WHERE k < 5 \gset
ROLLBACK TO before_scan;
SELECT is((TABLE counts), '{1,0,0,0,0,0}', 'a short scan counts at once, and despite a rollback');

SET prefetch_scan.debug_force_lookahead = on;
SELECT sum(id) AS total FROM items WHERE k < 500 \gset
SELECT ok(scans = 2 AND lookahead_scans = 1 AND blocks_used > 0
		  AND blocks_requested = blocks_used + blocks_wasted, 'one that looks ahead adds its blocks')
FROM prefetch_scan_stats;

CREATE ROLE admin_stats_user IN ROLE pg_monitor;
SET ROLE admin_stats_user;
SELECT is(scans, 2::bigint, 'any role can read the view') FROM prefetch_scan_stats;
SELECT throws_ok('SELECT prefetch_scan_stats_reset()', '42501', NULL, 'but not reset it');
RESET ROLE;
GRANT EXECUTE ON FUNCTION prefetch_scan_stats_reset() TO admin_stats_user;
SET ROLE admin_stats_user;
SELECT prefetch_scan_stats_reset() AS reset_at \gset
RESET ROLE;
SELECT is((TABLE counts), '{0,0,0,0,0,0}', 'unless that was granted');
SELECT is(stats_reset, :'reset_at', 'the view shows the time that the reset returned')
FROM prefetch_scan_stats;
SELECT ok(:'reset_at' > now(), 'which is the time of the call');

SELECT * FROM finish();
ROLLBACK;
