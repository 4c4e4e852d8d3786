# prefetch_scan_report: its counts for each relation, and its reasons.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Session;
use PrefetchScan::Test;
use Test::More;

my $node = start_node(
	'main',
	'prefetch_scan.debug_force_lookahead = on',
	'debug_parallel_query = off',
	'enable_hashjoin = off',
	'enable_mergejoin = off');
my $session = PrefetchScan::Session->new($node);

$session->query(
	q{CREATE TABLE items AS
		SELECT g AS id, g * 7919 % 20000 AS k, ARRAY[g % 500] AS tags, repeat('x', 200) AS pad
		FROM generate_series(1, 20000) g;
	ALTER TABLE items ADD PRIMARY KEY (id);
	CREATE INDEX ON items (k);
	CREATE INDEX ON items USING gin (tags);
	CREATE TABLE wanted AS SELECT g * 97 AS id FROM generate_series(1, 200) g;
	CREATE TABLE docs (body text STORAGE EXTERNAL);
	INSERT INTO docs SELECT repeat('x', 9000) FROM generate_series(1, 20);
	CREATE FUNCTION pad_of(n int) RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE
		AS 'BEGIN RETURN (SELECT pad FROM items WHERE id = n); END';
	CREATE FUNCTION first_items() RETURNS SETOF items LANGUAGE plpgsql
		AS 'BEGIN RETURN QUERY SELECT * FROM items ORDER BY k LIMIT 300; END';
	CREATE FUNCTION touch(n int) RETURNS void LANGUAGE plpgsql
		AS 'BEGIN UPDATE items SET pad = pad WHERE id = n; END';
	CREATE TABLE notes (item int);
	CREATE FUNCTION check_note() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM pad_of(NEW.item); RETURN NEW; END';
	CREATE TRIGGER checked BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION check_note();
	CREATE TABLE links (item int REFERENCES items DEFERRABLE INITIALLY DEFERRED);
	CREATE FUNCTION link_all() RETURNS void LANGUAGE plpgsql
		AS 'DECLARE n int; BEGIN FOR n IN TABLE wanted LOOP INSERT INTO links VALUES (n); END LOOP; END';
	CREATE TEMP TABLE scratch AS SELECT generate_series(1, 20000) AS id;
	VACUUM ANALYZE;});

# The report's rows, by relation or, for TOAST, by kind.
sub report
{
	my ($query, $arguments) = @_;
	my %rows;
	$arguments //= 'cold => true, writes => true';
	for (split /\n/, $session->query("SELECT * FROM prefetch_scan_report(\$q\$$query\$q\$, $arguments)"))
	{
		my ($relation, $kind, $read, $ahead, $why) = split /\|/, $_, 5;
		$rows{ $kind =~ /TOAST/ ? $kind : $relation } =
		  { kind => $kind, read => $read, ahead => $ahead, why => $why };
	}
	return \%rows;
}

sub waits_because
{
	my ($row, $blocks, $reason, $name) = @_;
	like("$row->{read} $row->{ahead} $row->{why}", qr/^$blocks 0 .*$reason/, $name);
}

my $scan = 'SELECT * FROM items ORDER BY k LIMIT 300';
my $pages = $session->query("SELECT count(DISTINCT (ctid::text::point)[0]) FROM (SELECT ctid FROM items ORDER BY k LIMIT 300) s");
my $rows = report($scan);
is(join(' ', map { "$_:$rows->{$_}{kind}" } sort grep { !/^pg_/ } keys %$rows),
	'items:table items_k_idx:index', 'a row for each relation');
is($rows->{items}{ahead}, $pages, 'every page of a forced scan is read ahead');
is(report('SELECT * FROM first_items()')->{items}{ahead}, $pages, 'inside a function too');
waits_because(report($scan, 'false')->{items}, 0, 'cached', 'without cold, the caches stay as they are');

$rows = report('SELECT pad FROM wanted LEFT JOIN items USING (id)');
cmp_ok($rows->{items}{ahead}, '>', 150, "a join's pages count for its inner table");
unlike($rows->{items_pkey}{why}, qr/outside any scan/, 'and so do its reasons');
waits_because($rows->{wanted}, 1, 'sequential scan', 'a sequential scan');

my $per_row = 'SELECT pad_of(id) FROM wanted';
$rows = report($per_row);
waits_because($rows->{items}, 200, '200 separate statements inside a function', 'a function for each row');
waits_because($rows->{items_pkey}, '\d\d', 'inside a function', 'and its index');
unlike(report('SELECT touch(7)')->{items}{why}, qr/separate/, 'one statement that both scans and writes');
waits_because(report('INSERT INTO notes TABLE wanted')->{items}, 200, 'inside a trigger', 'a trigger');
cmp_ok(report('SELECT link_all()')->{items}{ahead}, '>', 100, 'a foreign key is read ahead');
waits_because(report('SELECT * FROM items WHERE id = $1', 'true, 7')->{items}, 1, 'one row', 'a single row');
waits_because(report("SELECT * FROM items WHERE ctid = '(3,1)'")->{items}, 1, 'TID', 'a TID scan');
like(report('TABLE scratch')->{scratch}{why}, qr/cached|temporary/, 'a temporary table');
like(report('SELECT count(prosrc) FROM pg_proc')->{pg_proc}{why}, qr/catalog/, 'a catalog');

$session->query('SET enable_bitmapscan = on');
$rows = report("SELECT id FROM items WHERE tags @> '{7}'");
waits_because($rows->{items_tags_idx}, '\d+', 'gin indexes', 'GIN');
if ($node->pg_version >= 18)
{
	cmp_ok($rows->{items}{ahead}, '>', 30, 'but the rows behind it are read ahead');
}
else
{
	# How soon we add to 17's own reading ahead depends on how slow the reads are.
	like($rows->{items}{why}, $rows->{items}{ahead} > 20 ? qr/^$|bitmap scan's own/ : qr/bitmap scan's own/,
		"17's bitmap scans read ahead themselves");
}
$session->query('RESET enable_bitmapscan');

$rows = report('TABLE docs');
cmp_ok($rows->{'TOAST table of docs'}{ahead}, '>=', 15, 'TOAST data is named after its table');
cmp_ok($rows->{'TOAST index of docs'}{read}, '>', 0, 'and so is its index');
like(report('SELECT pad FROM wanted w LEFT JOIN items i ON i.id = pg_backend_pid() * 0 + w.id')->{items}{why},
	qr/outer row.*: the keys cannot/, "a join's limitation");

$session->query('SET prefetch_scan.debug_force_lookahead = off; SET effective_io_concurrency = 0');
like(report($scan)->{items}{why}, qr/effective_io_concurrency is 0/, 'no depth');
$session->query('RESET ALL; SET track_counts = off');
is(report($per_row)->{items}{read}, 200, 'track_counts may be off');

$session->query('RESET ALL; SET debug_parallel_query = on; SET max_parallel_workers_per_gather = 1');
waits_because(report($per_row)->{items}, 200, '200 separate statements', 'a function in a worker');
is(report($scan)->{items}{ahead}, $pages, 'look-ahead in a worker');
$session->query('RESET ALL');

$session->query(
	q{DO $$BEGIN PERFORM prefetch_scan_report('SELECT 1 / (id - 970) FROM wanted');
	EXCEPTION WHEN division_by_zero THEN NULL; END$$});
is($session->query('SHOW prefetch_scan.tally_handle'), 0, 'an error ends the counting');
is(report("SELECT * FROM prefetch_scan_report('$per_row', true)")->{items_pkey}{kind}, 'index', 'reports can nest');

# Each holds a shared memory segment, of which the server has only a few for each backend.
$session->query(
	q{CREATE FUNCTION deepest_report(depth int) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		IF depth < 10 THEN
			PERFORM prefetch_scan_report(format('SELECT deepest_report(%s)', depth + 1));
		END IF;
	EXCEPTION WHEN program_limit_exceeded THEN
		RAISE NOTICE 'refused at depth %', depth;
	END$$});
$session->attempt(q{SELECT prefetch_scan_report('SELECT prefetch_scan_report(''SELECT 1 / 0'')')});
is(($session->attempt('SELECT deepest_report(0)'))[1] =~ s/\n//r, 'NOTICE:  refused at depth 2', "but only two deep, $_")
  for 'after an error', 'and again';
$session->quit;
log_is_clean($node);

$node->safe_psql('postgres', 'CREATE ROLE alice; GRANT SELECT ON wanted TO alice');
for (
	[ "SELECT prefetch_scan_report('TABLE items')", 'permission denied for table items' ],
	[ "SELECT prefetch_scan_report('TABLE wanted', cold => true)", 'must be superuser' ],
	[ "SELECT prefetch_scan_report('DELETE FROM wanted')", 'prefetch_scan_report cannot run DELETE' ],
	[ 'RESET ROLE; SET prefetch_scan.tally_handle = 2', 'invalid value' ],
	[
		"RESET ROLE; REVOKE ALL ON FUNCTION prefetch_scan_compare(text, boolean, integer) FROM PUBLIC;
		SET ROLE alice; SELECT prefetch_scan_report('TABLE wanted')", 'permission denied for function'
	])
{
	my ($command, $error) = @$_;
	like(($node->psql('postgres', "SET ROLE alice; $command"))[2], qr/ERROR: +$error/, $error);
}

done_testing();
