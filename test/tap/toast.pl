# Out-of-line values are read ahead where they will be opened, and only there.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'shared_buffers = 64MB', 'enable_hashjoin = off', 'enable_mergejoin = off');
my $session = PrefetchScan::Session->new($node);

# A "body" fills a page of the TOAST table, and one row in 50 has a "big" of 12.
$session->query(q{
	CREATE TABLE docs (id int PRIMARY KEY, k int, grp int, status text,
		body text STORAGE EXTERNAL, big text STORAGE EXTERNAL);
	INSERT INTO docs SELECT i, i * 617 % 1000, i * 31 % 5, 'open', repeat(md5(i::text), 245),
		CASE WHEN i % 50 = 0 THEN repeat(md5(i::text), 3000) END
	FROM generate_series(0, 999) i;
	CREATE INDEX ON docs (k);
	CREATE INDEX ON docs (grp);
	CREATE TABLE refs AS SELECT n, n * 373 % 1000 AS doc FROM generate_series(1, 200) n;
	CREATE FUNCTION ignores(text) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
	CREATE FUNCTION loop_over(open_every int) RETURNS int LANGUAGE plpgsql AS $$
	DECLARE
		total int := 0;
		doc record;
	BEGIN
		FOR doc IN EXECUTE 'SELECT k, body FROM docs ORDER BY k' LOOP
			total := total + CASE WHEN doc.k % open_every = 1 % open_every THEN ascii(doc.body) ELSE 0 END;
		END LOOP;
		RETURN total;
	END $$});
$session->query('VACUUM ANALYZE');
$session->query('CHECKPOINT');
my $toast = $session->query("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'docs'");
my $toast_index = $session->query("SELECT indexrelid::regclass FROM pg_index WHERE indrelid = '$toast'::regclass");

# Returns the outcome, the blocks that were requested and the TOAST pages loaded.
sub run_cold
{
	my ($mode, $sql) = @_;

	set_mode($session, $mode);
	$session->query("SELECT test.evict('{$toast, $toast_index}')");
	my $requested = $session->query('SELECT test.blocks_requested()');
	my ($output, $error) = $session->attempt($sql);
	$session->query('ROLLBACK') if $error && $sql =~ /^BEGIN/;
	return {
		outcome => [ $output, $error ],
		requested => $session->query('SELECT test.blocks_requested()') - $requested,
		loaded => $session->query(qq{
			SELECT count(*) FROM test.pg_buffercache WHERE relfilenode = pg_relation_filenode('$toast')})
	};
}

# The table has so few pages that a large count can only be its TOAST table's.
my $table_pages = $session->query(q{
	SELECT sum(relpages) FROM pg_class WHERE relname LIKE 'docs%' OR relname = 'refs'});
cmp_ok($table_pages, '<', 40, 'the table itself is small');

sub with_guesses
{
	return 1.25 * $_[0] + 64;
}

sub check_read_ahead
{
	my ($name, $sql, $may_go_on) = @_;
	my ($stock, $ours) = map { run_cold($_, $sql) } qw(stock forced);

	ok(eq_array($ours->{outcome}, $stock->{outcome}) && !$stock->{outcome}[1], "$name: stock's rows");
	cmp_ok($ours->{requested} - $table_pages, '>', $stock->{loaded} / 2, "$name: TOAST pages are requested");
	cmp_ok($ours->{loaded}, '<=', $may_go_on ? with_guesses($stock->{loaded}) : $stock->{loaded} * 1.1 + 4,
		"$name: and hardly any in vain");
	return;
}

sub check_waste
{
	my ($name, $sql, $allowed) = @_;
	my ($stock, $ours) = map { run_cold($_, $sql) } qw(stock forced);

	ok(eq_array($ours->{outcome}, $stock->{outcome}) && !$stock->{outcome}[1], "$name: stock's rows");
	cmp_ok($ours->{loaded}, '<=', $allowed // 2 * $stock->{loaded} + 4, "$name: TOAST pages loaded");
	return;
}

my $page = 'FROM docs ORDER BY k LIMIT 200';
my $bitmap = 'BEGIN; SET LOCAL enable_bitmapscan = on; SET LOCAL enable_indexscan = off;';

check_read_ahead('to the client', "SELECT body $page");
check_read_ahead('COPY TO', "COPY (SELECT body $page) TO PROGRAM 'cat >/dev/null'");
check_read_ahead('a cursor', 'BEGIN; DECLARE c CURSOR FOR SELECT body FROM docs ORDER BY k; FETCH 200 c; COMMIT', 1);
check_read_ahead('an expression', "SELECT md5(body) $page");
check_read_ahead('a whole row', "SELECT md5(docs::text) FROM docs WHERE k < 200 AND big IS NULL");
check_read_ahead('an aggregate', 'SELECT max(md5(body)) FROM docs WHERE k < 200');
check_read_ahead('a filter that rejects every row', "SELECT id FROM docs WHERE k < 200 AND body LIKE '%-%'");
check_read_ahead('behind a filter on a short column',
	"SELECT md5(body) FROM docs WHERE k < 400 AND status LIKE 'o%' AND id % 2 = 0");
check_read_ahead('a bitmap scan', "$bitmap SELECT id FROM docs WHERE grp = 1 AND body LIKE '1%x'; COMMIT");
check_read_ahead('out of a Sort', 'SELECT body FROM docs WHERE k < 900 ORDER BY -id LIMIT 200');
check_read_ahead('through a join', 'SELECT n, md5(body) FROM refs LEFT JOIN docs ON id = doc');
check_read_ahead("in a join lookup's filter", "SELECT n, id FROM refs LEFT JOIN docs ON id = doc AND body LIKE '%11%'");
check_read_ahead('a subquery', 'SELECT n, (SELECT md5(body) FROM docs WHERE id = doc) FROM refs');
check_read_ahead('a PL/pgSQL loop', 'SELECT loop_over(1)');

check_waste("not opened: $_", $_, 0)
  for "SELECT id, body IS NULL, pg_column_size(body), octet_length(big) $page",
  'SELECT count(body) FROM docs WHERE k < 500',
  "SELECT id FROM docs WHERE k < 500 AND body = 'short'",
  "SELECT CASE WHEN id < 0 THEN md5(body) END $page",
  'BEGIN; DECLARE c CURSOR FOR SELECT body FROM docs ORDER BY k; MOVE 200 c; COMMIT',
  'BEGIN; UPDATE docs SET status = status WHERE k < 200; ROLLBACK';

check_waste('a top-N sort', 'SELECT body FROM docs WHERE k < 900 ORDER BY -id LIMIT 5');
check_waste('a selective filter', 'SELECT md5(body) FROM docs WHERE k < 900 AND id % 100 = 1');
check_waste('a filter on the value, under LIMIT', "SELECT id FROM docs WHERE body LIKE '1%' ORDER BY k LIMIT 3");
check_waste('a slice', 'SELECT substr(big, 1, 10) FROM docs WHERE k < 1000');
check_waste('one row in twenty', "SELECT CASE WHEN k % 20 = 0 THEN md5(body) END $page");
check_waste('a loop that opens few', 'SELECT loop_over(40)', with_guesses(28));
check_waste('a function that does not look', 'SELECT ignores(body) FROM docs WHERE k < 1000', 100);

check_read_ahead(
	'a cursor that turns back and updates', q{
	BEGIN; DECLARE c SCROLL CURSOR FOR SELECT id, md5(body) FROM docs WHERE k < 1000 AND id >= 0 ORDER BY k;
	FETCH 150 c; FETCH BACKWARD 3 c; FETCH 120 c;
	UPDATE docs SET status = 'current' WHERE CURRENT OF c RETURNING id;
	FETCH BACKWARD 1 c; FETCH ALL c; FETCH BACKWARD 2 c; CLOSE c; ROLLBACK});

set_mode($session, 'forced');
is( $session->query(qq{
		BEGIN; SELECT max(md5(body)) IS NULL FROM docs WHERE k < 50;
		SELECT count(*) FROM pg_locks WHERE relation IN ('$toast'::regclass, '$toast_index'::regclass); COMMIT}),
	"f\n0", 'no lock on the TOAST table outlasts the statement');

# Damage the TOAST table and its index, in ways that the page header's checks and
# checksums do not always catch.  Reading ahead must not change any outcome.
srand($ENV{PREFETCH_SCAN_SEED} // 1);
my $filtered = "SELECT id FROM docs WHERE body LIKE '%1%' ORDER BY k LIMIT";
my ($failures, $requested) = (0, 0);
for my $relation ($toast, $toast_index)
{
	my $path = $node->data_dir . '/' . $session->query("SELECT pg_relation_filepath('$relation')");
	my $intact = PostgreSQL::Test::Utils::slurp_file($path);

	for my $round (1 .. 6)
	{
		my $damaged = $intact;
		my $pages = length($intact) / 8192;

		substr($damaged, 8192 * (1 + int rand $pages - 1) + ($round % 2 ? 0 : 12), 8) = "\xff" x 8
		  for 1 .. 1 + $pages / 20;
		$session->query('CHECKPOINT');
		open my $file, '+<:raw', $path or die "open $path: $!";
		print $file $damaged;
		close $file;

		for my $limit (1, 5, 40)
		{
			my ($stock, $ours) = map { run_cold($_, "$filtered $limit") } qw(stock forced);

			is($ours->{outcome}[1], $stock->{outcome}[1], "damage to $relation, round $round, LIMIT $limit: stock's error");
			ok($ours->{outcome}[0] eq $stock->{outcome}[0], '... and rows');
			$failures += !!$stock->{outcome}[1];
			$requested += $ours->{requested};
		}
	}
	open my $file, '+<:raw', $path or die "open $path: $!";
	print $file $intact;
	close $file;
}
ok($failures > 0 && $failures < 36 && $requested > 0, "$failures of 36 statements met the damage");

$session->quit;
log_is_clean($node);
done_testing();
