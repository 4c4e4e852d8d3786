# Statements for which look-ahead could do far more work than stock.  Each runs
# cold, forced and not, and must give stock's rows for about stock's work.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

my $work_mem = 256;
my $node = start_metered_node('main', "work_mem = ${work_mem}kB", 'enable_hashjoin = off',
	'enable_mergejoin = off', 'enable_memoize = off', 'enable_material = off',
	'max_locks_per_transaction = 256');
my $session = PrefetchScan::Session->new($node);

# Returns stock's work.
sub check
{
	my ($name, $sql, @tables) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $stock = measure($session, 'stock', $sql, @tables);

	unlike($stock->{output}, qr/ERROR/, "$name: stock succeeds");
	for my $mode (qw(forced default))
	{
		my $ours = measure($session, $mode, $sql, @tables);

		note "$_: $ours->{$_}, stock $stock->{$_}" for qw(read unused kb nodes);
		is($ours->{output}, $stock->{output}, "$name, $mode: stock's rows");
		is(excess_work($stock, $ours, work_mem => $work_mem, forced => $mode eq 'forced'),
			undef, "$name, $mode: stock's work");
		ok($ours->{requested}, "$name: looked ahead") if $mode eq 'forced';
	}
	return $stock;
}

# 50 users have a row on each of 60 days, all scattered.
$session->query(q{
	CREATE TABLE visits WITH (fillfactor = 10) AS
		SELECT id, id % 50 AS usr, id / 50 AS day, repeat('.', 300) AS pad
		FROM generate_series(0, 2999) id ORDER BY hashint4(id);
	CREATE INDEX ON visits (id);
	CREATE INDEX ON visits (usr, day);
	ANALYZE visits});

# Stock's nodes do stock's work.

my $sorted = check(
	'a top-N sort below a subquery', q{
	SELECT id, (SELECT count(pad) FROM visits v WHERE v.usr = n.id % 50)
	FROM generate_series(1, 20000) n (id) ORDER BY hashint4(id) % 10 LIMIT 5},
	'visits');
is_deeply([ values %{ $sorted->{sorts} } ], ['top-N heapsort'], '... which stock bounds');

$session->query(q{
	CREATE TABLE documents (id int, body text STORAGE EXTERNAL);
	INSERT INTO documents SELECT id, repeat(md5(id::text), 500) FROM generate_series(1, 300) id;
	ANALYZE documents});
check(
	'a whole row that the filter rejects', q{
	SELECT md5(d::text) FROM documents d WHERE (SELECT max(day) FROM visits v WHERE v.id = d.id % 10) = d.id - 7},
	qw(documents visits));

check(
	'a large value in every outer row', q{
	SELECT length(pad)
	FROM (SELECT array_agg(n * 37 % 3000) AS ids FROM generate_series(1, 1000000) n) list,
		generate_series(1, least(cardinality(ids), 200)) place,
		LATERAL (SELECT pad FROM visits WHERE id = ids[place] OFFSET 0) visit},
	'visits');

my $columns = join ', ', map { "1::smallint AS c$_" } 1 .. 900;
$session->query(qq{
	CREATE TABLE wide AS SELECT id, $columns FROM generate_series(1, 100) id;
	CREATE INDEX ON wide (id);
	ANALYZE wide});
check(
	'outer rows of more columns than a tuple holds', q{
	SELECT md5(ROW(a.*)::text || ROW(b.*)), v.day
	FROM wide a JOIN wide b USING (id) LEFT JOIN visits v ON v.id = (a.id + b.id) * 7},
	qw(wide visits));

# Speculation is bounded in work.

$session->query(q{
	CREATE TABLE orders WITH (fillfactor = 10) AS
		SELECT id, id % 50 AS usr, id > 2992 AS pending, repeat('.', 300) AS pad FROM generate_series(1, 3000) id;
	CREATE INDEX ON orders (id);
	ANALYZE orders});
my $pending = q{
	SELECT o.id, v.day, length(v.pad) FROM orders o LEFT JOIN visits v ON v.usr = o.usr AND v.day < 10
	WHERE o.pending = (SELECT true) ORDER BY o.id DESC};
check('a LIMIT that needs only the first outer rows', "$pending LIMIT 55", qw(orders visits));
check('a cursor that needs only the first outer rows',
	"BEGIN; DECLARE c NO SCROLL CURSOR FOR $pending; FETCH 55 c; COMMIT", qw(orders visits));

$session->query(
	join ';',
	'CREATE TABLE events (LIKE visits) PARTITION BY RANGE (day)',
	(map { "CREATE TABLE events_$_ PARTITION OF events FOR VALUES FROM ($_) TO ($_ + 1) WITH (fillfactor = 10)" } 0 .. 59),
	'INSERT INTO events TABLE visits', 'CREATE INDEX ON events (usr, day)', 'ANALYZE events');
my $users = 'FROM generate_series(0, 49) u';
check('the latest row of each key, among partitions',
	"SELECT day, length(pad) $users, LATERAL (SELECT * FROM events WHERE usr = u ORDER BY day DESC LIMIT 1) e",
	'events');
check('any row of each key, among partitions',
	"SELECT EXISTS (SELECT FROM events WHERE usr = u AND pad <> '' OFFSET 0) $users", 'events');
check(
	'the first group of each key',
	"SELECT g.* $users, LATERAL (SELECT day, count(pad) FROM visits WHERE usr = u GROUP BY day ORDER BY day LIMIT 1) g",
	'visits');

# The analysis is linear in the size of the plan.

$session->query(
	join ';',
	'CREATE TABLE shards (id int, k int) PARTITION BY HASH (id)',
	(map { "CREATE TABLE shard_$_ PARTITION OF shards FOR VALUES WITH (MODULUS 300, REMAINDER $_)" } 0 .. 299),
	'INSERT INTO shards SELECT n, n * 7 % 3000 FROM generate_series(0, 2999) n',
	'CREATE INDEX ON shards (id)', 'ANALYZE shards');
check('a subquery over all partitions in each partition',
	'SELECT (SELECT y.k FROM shards y WHERE y.id = x.k) FROM shards x WHERE id >= 0 AND k % 2 = 0', 'shards');

$session->query(q{
	CREATE TABLE mostly_null WITH (fillfactor = 10) AS
		SELECT usr, CASE WHEN day < 3 THEN day END AS day, pad FROM visits;
	CREATE INDEX ON mostly_null (usr, day);
	ANALYZE mostly_null});
check('a range that is open towards the nulls',
	'SELECT (SELECT count(pad) FROM mostly_null WHERE usr = n AND day >= 1) FROM generate_series(0, 49) n',
	'mostly_null');

# The keys wait for the same few leaves, and each then has a thousand matches.
check('many matches for each of many keys',
	'SELECT (SELECT count(pad) FROM visits WHERE id >= n) FROM generate_series(0, 1999, 4) n', 'visits');

# Each CTE reads the one before it twice.  A walk of every path would never end.
my $chain = 'WITH c0 AS MATERIALIZED (SELECT n * 59 AS id FROM generate_series(1, 50) n)' . join '',
  map { sprintf ', c%d AS (TABLE c%d UNION TABLE c%2$d ORDER BY 1 LIMIT 50)', $_ + 1, $_ } 0 .. 49;
my $join = 'FROM c50 LEFT JOIN visits USING (id)';
check('a chain of shared CTEs', "$chain SELECT count(pad) $join", 'visits');
like(
	measure($session, 'forced',
		"BEGIN; SET LOCAL statement_timeout = 100; $chain SELECT pad, pg_sleep(60) $join; ROLLBACK", 'visits')
	  ->{output},
	qr/canceling statement due to statement timeout/,
	'... and it honours statement_timeout');

$session->quit;
log_is_clean($node);
done_testing();
