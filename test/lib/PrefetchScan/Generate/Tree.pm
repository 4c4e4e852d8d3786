# Random trees of relational operators, so that joins and subqueries which look
# ahead get every kind of node above and below them.
#
# Each subtree is a query with the columns id, c, grp, w and pad, and some
# hundreds of rows at most.  A context has the {tables}, perhaps a {hazard}, and
# perhaps the alias of an {outer} row, for each of which the subtree is run again.
package PrefetchScan::Generate::Tree;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PrefetchScan::Generate::Query;
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Scan;

our @EXPORT = qw(tree_query);

my $columns = 'x.id, x.c, x.grp, x.w, x.pad';

sub leaf
{
	my ($context) = @_;
	my $table = pick(@{ $context->{tables} });
	my $count = $context->{outer} ? magnitude(3, 30) : magnitude(20, 250);
	my $first = $context->{outer} ? "$context->{outer}.w" : between(0, 200);
	my $numbers = "FROM generate_series($first, $first + $count) n";
	my $computed = 'n::int id, n * 7919::bigint % 1500 c, n::int % 50 grp, n::int w, NULL::text pad';

	return weighted(
		5 => "SELECT $columns FROM $table->{name} x WHERE x.id BETWEEN $first AND $first + $count",
		($context->{outer} ? 0 : 3) =>
		  select_sql({ %{ btree_scan($table, 'x', $count) }, columns => [$columns] }),
		2 => "SELECT $computed $numbers",
		1 => "SELECT $computed FROM (SELECT generate_series($first, $first + $count) n) numbers",
		0.5 => "SELECT $computed FROM (VALUES ($first), "
		  . join(', ', map { '(' . between(1, 300) . ')' } 1 .. 20) . ') list (n)');
}

# The few rows of a table, as "y", that a row of "x" leads to.
sub lookup
{
	my ($context) = @_;
	my $table = pick(@{ $context->{tables} });
	my $key = pick('x.c', 'x.c', 'x.w', 'x.id + 7');

	return "$table->{name} y", pick("y.id = $key", "y.id = $key", "y.id BETWEEN $key AND $key + 1")
	  . pick('', '', '', ' AND y.u = 0', ' AND y.w > x.w');
}

# Some conditions can raise no error, and so allow more to be done early.
sub condition
{
	my ($context) = @_;
	my $bound = magnitude(5, 1500);

	return hazard_sql($context->{hazard}, 'x') . ' % 5 <> 1' if $context->{hazard} && chance(0.5);
	return pick("x.w < $bound", "x.c > $bound", 'x.grp < ' . between(1, 50), 'x.c IS NOT NULL',
		'x.w % 7 > 1', "x.pad NOT LIKE '%1'");
}

sub joined
{
	my ($context, $input) = @_;
	my ($table, $on) = lookup($context);
	my $rows = "FROM $table WHERE $on";
	my $either = 'x.id, y.c, x.grp, coalesce(y.w, x.w) w, y.pad';

	return pick(
		"SELECT $either FROM $input JOIN $table ON $on",
		"SELECT $either FROM $input LEFT JOIN $table ON $on",
		"SELECT x.id, y.c, x.grp, x.w, x.pad FROM $input LEFT JOIN $table ON $on",
		"SELECT $either FROM $input, LATERAL (SELECT y.c, y.w, y.pad $rows LIMIT 1) y",
		"SELECT $columns FROM $input WHERE @{[ pick('', 'NOT') ]} EXISTS (SELECT $rows)",
		"SELECT $columns FROM $input WHERE x.grp < 5 OR x.w <> (SELECT max(y.w) $rows)",
		"SELECT x.id, (SELECT min(y.c) $rows) c, x.grp, x.w, x.pad FROM $input",
		"SELECT $columns FROM $input ORDER BY (SELECT min(y.w) $rows) LIMIT 100");
}

sub reshaped
{
	my ($context, $input) = @_;
	my $count = magnitude(1, 200);
	my $key = pick('x.id', 'x.id DESC', 'x.grp', 'x.c', 'x.id, x.c');

	return pick(
		("SELECT $columns FROM $input WHERE " . condition($context)) x 3,
		"SELECT $columns FROM $input ORDER BY $key",
		"SELECT $columns FROM $input ORDER BY $key LIMIT $count",
		"SELECT $columns FROM $input LIMIT $count OFFSET " . pick(0, 0, 5),
		"SELECT $columns FROM $input OFFSET 0",
		"SELECT DISTINCT $columns FROM $input",
		"SELECT DISTINCT ON (x.id) $columns FROM $input ORDER BY x.id",
		"SELECT x.id, max(x.c) c, min(x.grp) grp, sum(x.w)::int w, min(x.pad) pad FROM $input GROUP BY x.id",
		"SELECT x.id, lead(x.c) OVER () c, x.grp, x.w, x.pad FROM $input",
		"SELECT $columns FROM (SELECT *, rank() OVER (ORDER BY $key) FROM $input) x WHERE rank <= $count",
		"SELECT x.id, x.c + generate_series(0, x.grp % 3) c, x.grp, x.w, x.pad FROM $input",
		"SELECT $columns FROM $input WHERE (SELECT $count > 3)",
		"WITH kept AS MATERIALIZED (SELECT $columns FROM $input) TABLE kept");
}

sub combined
{
	my ($context, $input, $depth) = @_;
	my $other = subtree($context, between(0, $depth - 1));

	return pick(
		("SELECT $columns FROM $input UNION ALL ($other)") x 2,
		"SELECT $columns FROM $input @{[ pick('UNION', 'EXCEPT') ]} ($other)",
		"SELECT $columns FROM $input WHERE x.grp @{[ pick('IN', 'NOT IN') ]} (SELECT grp FROM ($other) z)");
}

# A subtree that is run again for each of a few rows.
sub repeated
{
	my ($context, $input) = @_;
	my $inner = 'SELECT * FROM (' . subtree({ %$context, outer => 'o' }, between(1, 2)) . ') x';
	my $outer = "(SELECT * FROM $input LIMIT @{[ between(2, 8) ]}) o";

	return pick(
		"SELECT $columns FROM $outer, LATERAL ($inner LIMIT @{[ magnitude(1, 30) ]}) x",
		"SELECT $columns FROM $outer, LATERAL ($inner OFFSET 0) x",
		"SELECT o.id, (SELECT x.c FROM ($inner) x OFFSET 3 LIMIT 1) c, o.grp, o.w, o.pad FROM $outer");
}

sub subtree
{
	my ($context, $depth) = @_;

	return leaf($context) if $depth == 0;
	my $input = '(' . subtree($context, $depth - 1) . ') x';
	return weighted(
		5 => \&joined,
		5 => \&reshaped,
		1 => \&combined,
		($context->{outer} ? 0 : 1) => \&repeated)->($context, $input, $depth);
}

# The planner is free to choose almost anything.
sub tree_settings
{
	return {
		(map { ("enable_$_" => pick(qw(on off))) } qw(sort material memoize hashagg incremental_sort)),
		(map { ("enable_$_" => weighted(1 => 'on', 4 => 'off')) } qw(hashjoin mergejoin bitmapscan))
	};
}

sub tree_query
{
	my ($tables, %options) = @_;
	my $context = { tables => $tables, hazard => $options{hazard} };
	my $query = subtree($context, between(1, 4));

	$query = joined($context, "($query) x") if chance(0.6);
	my $pad = pick('hashtext(pad)', 'hashtext(pad)', 'pad IS NULL', 'left(pad, 4)');
	return { sql => [ "SELECT id, c, grp, w, $pad FROM ($query) x" . limit_sql({}) ], settings => tree_settings() };
}

1;
