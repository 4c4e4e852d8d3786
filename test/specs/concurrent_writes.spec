# A scan has queued rows that another transaction then changes.  EvalPlanQual
# must recheck the index condition and the filter on their new versions.
#
# Each statement runs on stock and then with look-ahead, and must give the same.

setup
{
	CREATE TABLE t AS SELECT i * 317 % 2000 AS k, 0 AS v FROM generate_series(0, 1999) i;
	CREATE INDEX ON t (k);
	CREATE TABLE wanted AS SELECT generate_series(0, 999, 5) AS key;
	CREATE INDEX ON wanted (key);
	ANALYZE t, wanted;
	DO $$ BEGIN PERFORM prefetch_scan_stats_reset(); END $$;
}

teardown { DROP TABLE t, wanted; }

session other
setup { SET prefetch_scan.enabled = off; }

# One row leaves the range, one moves within it, one fails the filter, one
# still passes it, and one goes.
step change
{
	BEGIN;
	UPDATE t SET k = 5000 WHERE k = 100;
	UPDATE t SET k = 901 WHERE k = 200;
	UPDATE t SET v = 9 WHERE k = 500;
	UPDATE t SET v = 1 WHERE k = 600;
	DELETE FROM t WHERE k = 700;
}
step commit { COMMIT; }

session scanner
setup
{
	SET enable_seqscan = off;
	SET enable_bitmapscan = off;
	SET enable_hashjoin = off;
	SET enable_mergejoin = off;
	SET enable_nestloop = on;
}
step stock { SET prefetch_scan.enabled = off; }
step ahead { SET prefetch_scan.enabled = on; SET prefetch_scan.debug_force_lookahead = on; }
step by_merging { SET enable_mergejoin = on; SET enable_nestloop = off; SET enable_material = off; }

step update
{
	WITH r AS (UPDATE t SET v = v + 2 WHERE k < 1000 AND v < 5 RETURNING *)
	SELECT count(*), md5(string_agg(r::text, '')) FROM r;
}
step delete
{
	WITH r AS (DELETE FROM t WHERE k < 1000 AND v < 5 RETURNING *)
	SELECT count(*), md5(string_agg(r::text, '')) FROM r;
}
step merge
{
	WITH r AS (
		MERGE INTO t USING wanted ON k = key
		WHEN MATCHED AND v < 5 THEN UPDATE SET v = v + 2
		WHEN NOT MATCHED THEN INSERT VALUES (key, -1)
		RETURNING t.*)
	SELECT count(*), md5(string_agg(r::text, '')) FROM r;
}
step lock
{
	WITH r AS (SELECT * FROM t WHERE k < 1000 AND v < 5 ORDER BY k DESC FOR UPDATE)
	SELECT count(*), md5(string_agg(r::text, '')) FROM r;
}
step lock_join
{
	WITH r AS (SELECT * FROM wanted JOIN t ON k = key WHERE v < 5 ORDER BY key FOR UPDATE OF t)
	SELECT count(*), md5(string_agg(r::text, '')) FROM r;
}
step skip_locked
{
	WITH r AS (SELECT * FROM t ORDER BY k LIMIT 800 FOR UPDATE SKIP LOCKED)
	SELECT count(*), max(k), md5(string_agg(r::text, '')) FROM r;
}
step report { SELECT blocks_requested > 0 AS looked_ahead FROM prefetch_scan_stats; }

permutation stock change update commit report
permutation ahead change update commit report
permutation stock change delete commit report
permutation ahead change delete commit report
permutation stock change merge commit report
permutation ahead change merge commit report
permutation stock change lock commit report
permutation ahead change lock commit report
permutation stock change lock_join commit report
permutation ahead change lock_join commit report
permutation stock change skip_locked commit report
permutation ahead change skip_locked commit report
permutation stock by_merging change lock_join commit report
permutation ahead by_merging change lock_join commit report
