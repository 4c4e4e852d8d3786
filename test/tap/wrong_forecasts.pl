# Statements that do not go as their coming rows suggest.  Each runs cold, forced
# and not, and must give stock's result for about stock's blocks and memory.
use strict;
use warnings FATAL => 'all';

use List::Util qw(max);
use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

my ($work_mem, $kb_per_node) = (1024, 96);
my $node = start_metered_node('main', "work_mem = ${work_mem}kB", 'shared_buffers = 128MB', 'enable_hashjoin = off',
	'enable_mergejoin = off', 'enable_memoize = off', 'enable_material = off', 'max_locks_per_transaction = 256');
my $session = PrefetchScan::Session->new($node);

set_mode($session, 'stock');

# The {tables} start cold.  A write leaves dead rows behind, so {reset} restores them
# before each run.  {alike} is a statement that looks ahead, if this one rightly does not.
sub check
{
	my ($name, $sql, %case) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $run = sub {
		my ($mode, $statement) = @_;

		$session->query($case{reset}) if $case{reset};
		return measure($session, $mode, "BEGIN; $statement; ROLLBACK", @{ $case{tables} });
	};
	my $stock = $run->('stock', $sql);

	unlike($stock->{output}, qr/ERROR/, "$name: stock succeeds");
	for my $mode (qw(forced default))
	{
		my $ours = $run->($mode, $sql);

		# An unused block may have been only advised, and so not read.  A forced run requests cached blocks too.
		my $blocks = max($ours->{read}, $mode eq 'forced' ? 0 : $stock->{read} + $ours->{unused});

		note "$name, $mode: $blocks blocks, stock $stock->{read}; $ours->{kb} kB, stock $stock->{kb}; "
		  . "$stock->{nodes} nodes, $ours->{requested} requested";
		is($ours->{output}, $stock->{output}, "$name, $mode: stock's result");
		cmp_ok($blocks, '<=', 1.25 * $stock->{read} + 64, "$name, $mode: stock's blocks");
		cmp_ok($ours->{kb}, '<=', $stock->{kb} + $work_mem + $kb_per_node * $stock->{nodes}, "$name, $mode: stock's memory");
		ok(($case{alike} ? $run->($mode, $case{alike}) : $ours)->{requested}, "$name: looks ahead") if $mode eq 'forced';
	}
	return;
}

# Writes that need fewer pages than it seems.  Sparse leaves let small tables have hundreds of them.

sub sparse_indexes
{
	my ($table, @columns) = @_;
	return join '', map { "CREATE INDEX ON $table ($_) WITH (fillfactor = 10);" } @columns;
}

my $hashes = q{md5(i::text) AS a, md5(i || 'b') AS b, md5(i || 'c') AS c};

$session->query(qq{
	CREATE TABLE items AS SELECT i AS id, $hashes, 0 AS price FROM generate_series(1, 5000) i;
	ALTER TABLE items ADD PRIMARY KEY (id);
	@{[ sparse_indexes(qw(items a b c)) ]}
	CREATE TRIGGER z BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
	VACUUM ANALYZE items});
check('a trigger that skips unchanged rows', 'UPDATE items SET price = 0 WHERE id <= 1000', tables => ['items']);

# No probe is made for an operator class whose support function is the user's.
$session->query(qq{
	CREATE FUNCTION compare(a int, b int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN btint4cmp(a, b); END';
	CREATE OPERATOR CLASS own_ops FOR TYPE int USING btree AS
		OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 compare(int, int);
	CREATE TABLE people AS SELECT i AS login, $hashes FROM generate_series(1, 5000) i;
	CREATE UNIQUE INDEX ON people (login own_ops);
	@{[ sparse_indexes(qw(people a b c)) ]}
	CREATE TABLE import AS SELECT * FROM people LIMIT 1000;
	VACUUM ANALYZE people, import});
check('conflicts in an index that is not probed', 'INSERT INTO people TABLE import ON CONFLICT (login) DO NOTHING',
	tables => [qw(people import)]);

# The old row would not fit into its page again, but the new one does.
check(
	'HOT updates of rows that shrink', 'UPDATE jobs SET payload = NULL WHERE id > 4000 AND id % 4 = 0',
	tables => ['jobs'],
	reset => qq{
		DROP TABLE IF EXISTS jobs;
		CREATE TABLE jobs AS SELECT i AS id, $hashes, CASE WHEN i > 4000 THEN repeat('x', 1600) END AS payload
			FROM generate_series(1, 5000) i;
		ALTER TABLE jobs ADD PRIMARY KEY (id);
		@{[ sparse_indexes(qw(jobs a b c)) ]}
		VACUUM ANALYZE jobs});

$session->query(q{
	CREATE TABLE users (id int PRIMARY KEY, code int UNIQUE, deleted bool) WITH (fillfactor = 20);
	INSERT INTO users SELECT i, i, false FROM generate_series(1, 1000) i;
	CREATE TABLE posts WITH (fillfactor = 10) AS
		SELECT i % 1000 + 1 AS author, i % 1000 + 1 AS code, repeat('x', 400) AS pad
		FROM generate_series(1, 2000) i ORDER BY hashint4(i);
	CREATE INDEX ON posts (author);
	CREATE INDEX ON posts (code);
	ALTER TABLE posts ADD FOREIGN KEY (author) REFERENCES users ON DELETE CASCADE,
		ADD FOREIGN KEY (code) REFERENCES users (code) ON UPDATE CASCADE ON DELETE CASCADE;
	CREATE FUNCTION same(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN n; END';
	VACUUM ANALYZE users, posts});
my %users = (tables => [qw(users posts)], reset => 'VACUUM users', alike => 'DELETE FROM users WHERE id <= 50');
check('a cascade behind an unknown condition', 'DELETE FROM users WHERE same(id) % 100 = 0', %users);
check('a cascade for an unknown key that stays the same', 'UPDATE users SET code = same(code)', %users);

$session->query(q{
	CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN UPDATE users SET deleted = true WHERE id = OLD.id; RETURN NULL; END';
	CREATE TRIGGER mark BEFORE DELETE ON users FOR EACH ROW EXECUTE FUNCTION mark()});
check('a trigger that turns a DELETE into a mark', 'DELETE FROM users WHERE id % 2 = 0',
	%users, alike => "DROP TRIGGER mark ON users; $users{alike}");

# A bitmap gives each key's first rows in table order, so the keys share the first pages.
$session->query(q{
	CREATE TABLE sightings AS
		SELECT i AS id, hashint4(i) & 1023 AS x, point(hashint4(i) & 1023, hashint4(-i) & 1023) AS p, repeat('x', 300) AS pad
		FROM generate_series(1, 20000) i;
	CREATE INDEX ON sightings (x);
	CREATE INDEX ON sightings USING gist (p);
	CREATE TABLE areas AS
		SELECT x, box(point(x, 0), point(x + 20, 500)) AS north, box(point(x, 520), point(x + 20, 1020)) AS south
		FROM generate_series(0, 980, 20) x;
	VACUUM ANALYZE sightings, areas});
my %bitmaps = (
	'B-tree' => 'x BETWEEN a.x AND a.x + 10 OR x BETWEEN 1013 - a.x AND 1023 - a.x',
	GiST => 'p <@ a.north OR p <@ a.south');
check(
	"a LIMIT on each key's $_ bitmap", "SET LOCAL enable_bitmapscan = on; SET LOCAL enable_indexscan = off;
	SET LOCAL enable_seqscan = off; SELECT sum(id) FROM areas a, LATERAL (SELECT id FROM sightings WHERE $bitmaps{$_} LIMIT 20) s",
	tables => [qw(sightings areas)]) for sort keys %bitmaps;

# The third order fills the LIMIT, and a fourth would take a long search.

$session->query(
	join ';', q{
	CREATE TABLE lines WITH (fillfactor = 10) AS
		SELECT o AS order_id, n, repeat('x', 200) AS pad FROM generate_series(1, 200) o, generate_series(1, 30) n
		WHERE n <= CASE WHEN o <= 2 THEN 1 WHEN o = 3 THEN 30 ELSE 5 END ORDER BY hashint4(o * 100 + n);
	CREATE INDEX ON lines (order_id);
	CREATE TABLE orders WITH (fillfactor = 10) AS
		SELECT i AS id, CASE WHEN i <= 3 THEN 500 ELSE i % 2 * 1000 END AS code, repeat('x', 700) AS pad
		FROM generate_series(1, 1000) i;
	CREATE INDEX ON orders USING brin (code);
	CREATE TABLE drained WITH (fillfactor = 10) AS TABLE orders;
	DELETE FROM drained WHERE id BETWEEN 4 AND 995;
	CREATE TEMP TABLE todo WITH (fillfactor = 10) AS TABLE orders;
	CREATE TABLE daily (id int, day int, code int) PARTITION BY RANGE (day)},
	(map { "CREATE TABLE daily_$_ PARTITION OF daily FOR VALUES FROM ($_) TO ($_ + 1)" } 0 .. 99),
	'INSERT INTO daily SELECT i, i / 50, CASE WHEN i <= 3 THEN 500 ELSE 1000 + i END FROM generate_series(1, 4999) i',
	'CREATE INDEX ON daily (code, day)', 'VACUUM ANALYZE lines, orders, drained, todo, daily');
my $first_lines = 'SELECT o.id, l.n FROM %s o LEFT JOIN lines l ON l.order_id = o.id %s LIMIT 20';

check('a LIMIT before empty pages', sprintf($first_lines, 'drained', ''), tables => [qw(drained lines)]);
check('a LIMIT before rows that fail their recheck',
	'SET LOCAL enable_bitmapscan = on; SET LOCAL random_page_cost = 1; ' . sprintf($first_lines, 'orders', 'WHERE code = 500'),
	tables => [qw(orders lines)]);

# The first plan reads a page of each index.
$session->query('EXPLAIN SELECT FROM daily WHERE code = 500');
check('a LIMIT before partitions without a match', sprintf($first_lines, 'daily', 'WHERE code = 500 ORDER BY day'),
	tables => [qw(daily lines)]);

# The meter sees only shared buffers.
{
	my $fetched = "SELECT pg_stat_get_xact_blocks_fetched('todo'::regclass)";
	my $sql = "BEGIN; $fetched; " . sprintf($first_lines, 'todo', 'WHERE code = 500') . "; $fetched; COMMIT";
	my %blocks;

	for my $mode (qw(stock forced default))
	{
		my $work = measure($session, $mode, $sql, 'lines');
		my ($before, $after) = $work->{output} =~ /^(\d+)$/mg;

		$blocks{$mode} = $after - $before;
		ok($work->{requested}, 'a LIMIT on a temporary table: looks ahead') if $mode eq 'forced';
	}
	cmp_ok($blocks{$_}, '<=', 1.25 * $blocks{stock} + 64, "a LIMIT on a temporary table, $_: stock's blocks")
	  for qw(forced default);
}

# The subquery runs in each partition, over all partitions.  The InitPlan keeps the scans open.
check('each pair of partitions',
	'SELECT sum((SELECT sum(b.id) FROM daily b WHERE b.code = a.code)) FROM daily a WHERE a.code > 0 AND a.id % 25 = (SELECT 7)',
	tables => ['daily']);

# to_tsvector() says when it skips a long word, which shows each of its calls.
$session->query(q{
	CREATE TABLE articles AS SELECT i AS id, 'postgres ' || repeat('x', 3000) AS body FROM generate_series(1, 40) i;
	ANALYZE articles});
{
	my $query = q{SELECT sum((SELECT count(pad) FROM lines WHERE order_id = a.id)) FROM articles a
		WHERE to_tsvector('english', body) @@ 'postgr'::tsquery};

	is(scalar(() = measure($session, 'stock', $query, 'lines')->{output} =~ /NOTICE/g), 40, 'stock tests each row once');
	check('a costly condition', $query, tables => [qw(articles lines)]);
}

$session->quit;
log_is_clean($node);
done_testing();
