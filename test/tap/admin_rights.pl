# Logins of a role without privileges, with the extension in a closed schema.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Loading;
use Test::More;

my $node = plain_node('main');

sub sql { return $node->safe_psql('postgres', shift); }

# Everything that the trigger or the install script might look up by name gets
# a namesake that raises an error.
sql(q{
	CREATE ROLE alice LOGIN;
	CREATE SCHEMA "Odd Schema";
	CREATE SCHEMA alice AUTHORIZATION alice;
	GRANT ALL ON SCHEMA "Odd Schema" TO alice;});
sql(qq{
	SET ROLE alice;
	SET search_path = $_;
	CREATE FUNCTION trap(oid, integer) RETURNS boolean LANGUAGE plpgsql
		AS 'BEGIN RAISE ''trap ran as %'', current_user; END';
	CREATE OPERATOR = (leftarg = oid, rightarg = integer, function = trap);
	CREATE FUNCTION unnest(text[]) RETURNS SETOF text LANGUAGE sql AS 'SELECT trap(0, 0)::text';
	CREATE DOMAIN text AS pg_catalog.text CHECK (trap(0, 0));
	CREATE DOMAIN bool AS pg_catalog.bool CHECK (trap(0, 0));
	ALTER ROLE alice SET search_path = alice, "Odd Schema", pg_catalog;}) for 'alice', '"Odd Schema"';

my (undef, undef, $messages) =
  $node->psql('postgres', 'CREATE EXTENSION prefetch_scan SCHEMA "Odd Schema"');
is($messages, '', 'the install script runs nothing that it finds in its schema');
is(scan_at_login($node), 'prefetch', 'the schema need not be on the search_path');
is(scan_at_login($node, 'user=alice'), 'prefetch', "a role's search_path does not affect the trigger");

sql('ALTER ROLE alice ' . hide_library_sql($node));
like(
	scan_at_login($node, 'user=alice'),
	qr/^stock WARNING:  prefetch_scan is not active in this connection: could not access file/,
	'nor its error handler');
sql('ALTER ROLE alice RESET dynamic_library_path');

like(
	scan_at_login($node, 'user=alice', "options='-c $_'"),
	qr/FATAL:  permission denied to set parameter/,
	"the role cannot set $_") for qw(dynamic_library_path=. event_triggers=off);

sql(q{
	REVOKE ALL ON SCHEMA "Odd Schema" FROM alice;
	REVOKE ALL ON ALL FUNCTIONS IN SCHEMA "Odd Schema" FROM PUBLIC;
	REVOKE ALL ON LANGUAGE plpgsql FROM PUBLIC;});
is(scan_at_login($node, 'user=alice'), 'prefetch', 'a login needs no rights on the schema');

is( sql(qq{SELECT prefetch_nodes FROM "Odd Schema".prefetch_scan_compare('$items_query')}),
	"0\n1", 'the function works from that schema');
is(sql('SELECT scans FROM "Odd Schema".prefetch_scan_stats'), 3, 'and so does the view');

done_testing();
