-- The start of the pgTAP files that compare with stock.
CREATE EXTENSION pgtap;
\ir compare.sql
SET debug_parallel_query = off;
SELECT current_setting('server_version_num')::int >= 180000 AS is_18 \gset
SELECT no_plan();
