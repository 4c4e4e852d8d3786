# A hint cannot fail a statement: nothing that can raise an error runs for a row
# that stock does not get to, or as another role than on stock.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'enable_hashjoin = off', 'enable_mergejoin = off', 'enable_memoize = off');
my $session = PrefetchScan::Session->new($node);

# $sql stops short of the error that $beyond, which goes further, runs into.
sub check
{
	my ($name, $sql, $beyond, $error) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	set_mode($session, 'stock');
	my $expected = $session->query($sql);
	for my $mode (qw(stock forced default))
	{
		set_mode($session, $mode);
		evict($session, 'items', 'items_id', 'items_version');
		is(join('', $session->attempt($sql)), $expected, "$name, $mode: stock's rows");
		like(join('', $session->attempt($beyond)), $error, "$name, $mode: the error, where it is due");
	}
	return;
}

$session->query(q{
	CREATE FUNCTION version_order(text, text) RETURNS int IMMUTABLE STRICT LANGUAGE plpgsql AS
		$$BEGIN RETURN btarraycmp(string_to_array($1, '.')::int[], string_to_array($2, '.')::int[]); END$$;
	CREATE FUNCTION same_version(text, text) RETURNS boolean IMMUTABLE STRICT LANGUAGE plpgsql AS
		'BEGIN RETURN public.version_order($1, $2) = 0; END';
	CREATE OPERATOR === (FUNCTION = same_version, LEFTARG = text, RIGHTARG = text, COMMUTATOR = ===,
		RESTRICT = eqsel, JOIN = eqjoinsel);
	CREATE OPERATOR CLASS version_ops FOR TYPE text USING btree AS OPERATOR 3 ===, FUNCTION 1 version_order;

	CREATE TABLE items WITH (fillfactor = 10) AS
		SELECT n % 200 AS id, '1.' || n AS version, repeat('.', 300) AS pad
		FROM generate_series(0, 1999) n ORDER BY hashint4(n);
	CREATE INDEX items_id ON items (id);
	CREATE INDEX items_version ON items (version version_ops);

	CREATE TABLE wanted AS
		SELECT n, CASE WHEN n = 40 THEN '1.beta' ELSE '1.' || n END AS version,
			CASE WHEN n = 35 THEN 34 ELSE n END AS id, point(n, n)
		FROM generate_series(1, 150) n;
	CREATE INDEX ON wanted (id);
	ANALYZE});

my $versions = 'SELECT n, length(pad) FROM wanted w LEFT JOIN items i ON i.version === w.version';
check("an index's comparison", "$versions LIMIT 39", "$versions LIMIT 40", qr/invalid input syntax.*beta/);

# Only a tie on id makes the incremental sort compare points, which have no order.
my $sorted = 'SELECT w.id, length(pad) FROM (SELECT id FROM wanted ORDER BY id, ROW(point) OFFSET 0) w '
  . 'LEFT JOIN items USING (id)';
check("an outer sort's comparison",
	"$sorted LIMIT 315", $sorted, qr/could not identify a comparison function for type point/);

# The right to call a function is checked when the cursor is opened.
$session->query(q{
	CREATE ROLE application;
	GRANT SELECT ON items, wanted TO application;
	CREATE FUNCTION secret_key(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 * 7 % 200; END';
	REVOKE ALL ON FUNCTION secret_key FROM PUBLIC;
	CREATE FUNCTION open_cursor() RETURNS refcursor SECURITY DEFINER LANGUAGE plpgsql AS $$
	DECLARE
		c refcursor := 'c';
	BEGIN
		OPEN c NO SCROLL FOR SELECT n, length(pad) FROM wanted LEFT JOIN items i ON i.id = secret_key(n);
		RETURN c;
	END $$});
my $as_application = sub { "BEGIN; SET LOCAL ROLE application; @_; COMMIT" };
check(
	"another role's cursor",
	$as_application->('SELECT open_cursor(); FETCH ALL c'),
	$as_application->('SELECT secret_key(1)'),
	qr/permission denied for function secret_key/);

set_mode($session, 'forced');
ok(blocks_requested_during($session, sub { $session->attempt($_) }), 'these joins do look ahead')
  for "$sorted LIMIT 315", $as_application->('SELECT open_cursor(); FETCH ALL c');

$session->quit;
log_is_clean($node);
done_testing();
