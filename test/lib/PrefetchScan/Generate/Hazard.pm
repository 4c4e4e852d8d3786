# Expressions that return the integer they are given, and show when they are run.
package PrefetchScan::Generate::Hazard;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PrefetchScan::Generate::Random;

our @EXPORT = qw(hazard_objects_sql sometimes_divides_by_zero sometimes_not_a_number through_domain);

# What the generated statements call.
sub hazard_objects_sql
{
	return <<'SQL';
CREATE FUNCTION test.stable(n int) RETURNS int
LANGUAGE plpgsql STABLE PARALLEL SAFE AS 'BEGIN RETURN n; END';
CREATE FUNCTION test.immutable(n int) RETURNS int
LANGUAGE plpgsql IMMUTABLE STRICT AS 'BEGIN RETURN n; END';
CREATE FUNCTION test.id_in_t1(n int) RETURNS int
LANGUAGE plpgsql STABLE STRICT AS 'BEGIN RETURN (SELECT max(w) FROM t1 WHERE id = $1); END';
CREATE FUNCTION test.trace(place text, id int) RETURNS int
LANGUAGE plpgsql VOLATILE COST 1 AS $$BEGIN RAISE NOTICE '% %', place, id; RETURN id; END$$;
CREATE FUNCTION test.rows_until_error(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	RETURN QUERY EXECUTE format('SELECT q::text FROM (%s) q', query);
EXCEPTION WHEN data_exception OR check_violation THEN
	RAISE INFO 'caught %', SQLERRM;
END $$;
CREATE DOMAIN test.traced AS int CHECK (test.trace('domain', VALUE) % 997 <> 500);
CREATE DOMAIN test.checked AS int CHECK (VALUE % 211 <> 100);
CREATE TYPE test.traced_row AS (n test.traced);
CREATE TYPE test.checked_row AS (n test.checked);
SQL
}

sub unlucky_sql
{
	my ($number) = @_;
	my $period = magnitude(20, 400);

	return "($number) % $period = " . between(1, $period - 1);
}

sub sometimes_divides_by_zero
{
	my ($number) = @_;
	return "(($number) / (NOT @{[ unlucky_sql($number) ]})::int)";
}

# The message tells which row it was.
sub sometimes_not_a_number
{
	my ($number) = @_;
	return "(CASE WHEN @{[ unlucky_sql($number) ]} THEN 'x' ELSE '' END || ($number))::int";
}

# Only in the first form is the domain's check part of the expression's tree.
sub through_domain
{
	my ($number) = @_;
	my $domain = pick('test.traced', 'test.traced', 'test.checked');

	return pick(
		"($number)::$domain",
		"(jsonb_populate_record(NULL::${domain}_row, jsonb_build_object('n', $number))).n",
		"JSON_VALUE(to_jsonb($number), '\$' RETURNING $domain ERROR ON ERROR)",
		"(('{' || ($number) || '}')::$domain\[])[1]");
}

1;
