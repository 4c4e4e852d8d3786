\set ECHO none
-- The start of every pg_regress file.
\ir compare.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
