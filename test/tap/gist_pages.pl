# The pages of GiST indexes are read ahead, for scans and for the keys of joins.
use strict;
use warnings FATAL => 'all';

use Fcntl ();
use PrefetchScan::Searches;
use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

my $node = start_metered_node('main', 'enable_sort = off', 'enable_hashjoin = off', 'enable_mergejoin = off');
my $session = PrefetchScan::Session->new($node);

# Points on a coarse grid give many equal distances.
$session->query(q{
	CREATE TABLE things AS
		SELECT id, CASE WHEN id % 10 > 0 THEN point(x, y) END AS p, circle(point(x, y), id % 3) AS c,
			int4range(x * 100 + y, x * 100 + y + 50) AS r, '10.0.0.0'::inet + x * 256 + y AS address,
			md5(id::text) AS name, array_to_tsvector(ARRAY['x' || x, 'y' || y]) AS words
		FROM generate_series(1, 6000) id, abs(hashint4(id) % 100) x, abs(hashint4(-id) % 100) y;
	CREATE TABLE spots AS SELECT n, point(n * 37 % 100, n * 53 % 97) AS p FROM generate_series(1, 150) n;
	VACUUM ANALYZE things, spots});

sub with_index
{
	my ($columns) = @_;
	$session->query("DROP INDEX IF EXISTS tree") if $session->query("SELECT to_regclass('tree')");
	build_index($session, "tree ON things USING gist ($columns) WITH (fillfactor = 10, buffering = on)");
	return;
}

sub check_scan
{
	my ($name, $query, @modes) = @_;
	my ($ours, $stock) = reads_ahead($session, $name, 'tree', $query, @modes, 'forced');

	is($ours->{loaded}, $stock->{loaded}, "$name: no page that stock does not read") if $query !~ /LIMIT/;
	return $ours;
}

sub check_join
{
	my ($name, $query, @modes) = @_;
	my $ours = check_scan($name, $query, @modes);

	cmp_ok(counter($ours->{plan}, 'Keys Probed'), '>', 100, "$name: keys probed");
	return;
}

my $region = "p <@ box '(10,10,90,90)'";

with_index('p');
check_scan('range', "SELECT id FROM things WHERE $region", 'default');
check_scan('index-only range', "SELECT p FROM things WHERE $region", 'default');
check_scan('no key', 'SELECT p FROM things');
check_scan('nulls', 'SELECT id FROM things WHERE p IS NULL');
check_scan('nearest', "SELECT id FROM things ORDER BY p <-> '(50,50)' LIMIT 3000", 'default');
check_scan('nearest, to the nulls', "SELECT id FROM things ORDER BY p <-> '(0,0)'");
check_scan('rescans', "SELECT n, (SELECT sum(id) FROM things WHERE p <@ circle(point(n, n), 30))
	FROM generate_series(0, 100, 50) n");

$session->query('SET enable_bitmapscan = on; SET enable_indexscan = off');
for my $condition ($region, "p <@ ANY (ARRAY[box '(0,0,50,50)', box '(40,40,99,99)'])")
{
	my $query = "SELECT id FROM things WHERE $condition";

	if ($node->pg_version >= 18)
	{
		check_scan("bitmap of $condition", $query, 'default');
		next;
	}

	# There, EXPLAIN shows no counters on a bitmap scan.
	my $stock = cold_search($session, 'stock', 'tree', $query);
	my $ours;
	cmp_ok(blocks_requested_during($session, sub { $ours = cold_search($session, 'default', 'tree', $query) }),
		'>', 0, "bitmap of $condition: pages read early");
	ok($ours->{rows} eq $stock->{rows}, "bitmap of $condition: stock's rows");
}
$session->query('RESET enable_bitmapscan; RESET enable_indexscan');

check_join('join', 'SELECT n, id FROM spots s JOIN things t ON t.p <@ circle(s.p, 2)', 'default');
check_join('nearest to each',
	'SELECT n, id FROM spots s, LATERAL (SELECT id FROM things t ORDER BY t.p <-> s.p LIMIT 3) t', 'default');
check_join('nearest in a subquery', 'SELECT (SELECT id FROM things t WHERE t.p IS NOT NULL
	ORDER BY t.p <-> s.p LIMIT 1) FROM spots s');

for my $count (1, 40, 600)
{
	wastes_little($session, "LIMIT $count", 'tree', "SELECT id FROM things WHERE $region LIMIT $count");
	wastes_little($session, "filtered LIMIT $count", 'tree',
		"SELECT id FROM things WHERE $region AND id % 3 = 0 LIMIT $count");
	wastes_little($session, "nearest $count", 'tree', "SELECT id FROM things ORDER BY p <-> '(9,9)' LIMIT $count");
	wastes_little($session, "join, LIMIT $count", 'tree',
		"SELECT n, id FROM spots s JOIN things t ON t.p <@ circle(s.p, 5) LIMIT $count", 64);
}
cursor_holds_no_pins($session, 'range', 'tree', "SELECT id FROM things WHERE $region");
cursor_holds_no_pins($session, 'nearest', 'tree', "SELECT id FROM things ORDER BY p <-> '(50,50)'");

set_mode($session, 'default');
$session->query("SELECT test.warm('{tree}')");
is(counter(explain_analyze($session, "SELECT p FROM things WHERE $region"), 'Index Blocks Requested'),
	0, 'nothing is requested from a cached index');

{
	my $fresh = PrefetchScan::Session->new($node);

	evict($session, 'tree');
	set_mode($fresh, 'default');
	cmp_ok(counter(explain_analyze($fresh, "SELECT p FROM things WHERE $region"), 'Index Blocks Requested'),
		'>', 0, 'the first statement of a connection reads ahead');
	$fresh->quit;
}

with_index('c');
check_scan('lossy distance', "SELECT id FROM things ORDER BY c <-> point '(50,50)' LIMIT 2000");
with_index('r, p');
check_scan('two columns', "SELECT id FROM things WHERE r && '[1000,9000]' AND $region");
check_join('ranges', 'SELECT n, id FROM spots JOIN things ON r @> n * 60');
with_index('address inet_ops');
check_scan('addresses', "SELECT id FROM things WHERE address << '10.0.0.0/18'");
with_index('words');
check_scan('words', "SELECT id FROM things WHERE words @@ 'x1:*'");

if (has_extension($node, 'pg_trgm'))
{
	$session->query('CREATE EXTENSION pg_trgm');
	with_index('name gist_trgm_ops');
	check_scan('trigrams', "SELECT id FROM things WHERE name LIKE '%abc%'", 'default');
	check_scan('most similar', "SELECT id FROM things ORDER BY name <-> 'abcdef012' LIMIT 5");
	check_join('trigram join', "SELECT n, id FROM spots JOIN things ON name LIKE left(md5(n::text), 12) || '%'");
}

if (has_extension($node, 'postgis'))
{
	$session->query('CREATE EXTENSION postgis');
	with_index('geometry(p)');
	check_scan('PostGIS range', 'SELECT id FROM things WHERE geometry(p) && ST_MakeEnvelope(10, 10, 90, 90)');
	$session->query('CREATE TABLE sites AS SELECT n, geometry(p) AS at, ST_Buffer(geometry(p), 2) AS area FROM spots;
		ANALYZE sites');
	check_join('PostGIS join', 'SELECT n, id FROM sites s JOIN things t ON ST_Intersects(geometry(t.p), s.area)');
	check_join('PostGIS nearest',
		'SELECT n, id FROM sites s, LATERAL (SELECT id FROM things t ORDER BY geometry(t.p) <-> s.at LIMIT 3) t');
}

# With many dimensions, thousands of rows are queued between one page and the next.
if (has_extension($node, 'cube'))
{
	$session->query(q{
		CREATE EXTENSION cube;
		CREATE TABLE features AS
			SELECT cube(ARRAY(SELECT (hashint4(id * 8 + d) & 1023)::float8 FROM generate_series(1, 8) d)) AS c
			FROM generate_series(1, 30000) id});
	build_index($session, 'cubes ON features USING gist (c)');
	$session->query('VACUUM ANALYZE features');

	# A backend that has timed no read takes one to last 500 us.  An eighth of
	# that pays for 1,250 comparisons, and the last forecast may overrun.
	my $fresh = PrefetchScan::Session->new($node);
	my (%comparisons, %plan);

	$fresh->query('SET effective_io_concurrency = 1000');
	for my $mode ('stock', 'forced')
	{
		set_mode($fresh, $mode);
		$fresh->query("SELECT test.evict('{cubes}'), test.queue_comparisons('cubes')");
		$plan{$mode} = explain_analyze($fresh, "SELECT FROM features ORDER BY c <-> cube(array_fill(500::float8, '{8}'))");
		$comparisons{$mode} = $fresh->query("SELECT test.queue_comparisons('cubes')");
	}
	$fresh->quit;

	my $pages = () = loaded_blocks($session, 'cubes');
	my $extra = $comparisons{forced} - $comparisons{stock};

	cmp_ok($extra, '>', 0, 'a long queue: forecasts are made');
	cmp_ok($extra, '<=', 1.1 * 1250 * $pages, 'a long queue: their comparisons are bounded');
}

# All leaves are the root's children, so the forecast holds.
$session->query('DROP INDEX tree; CREATE INDEX tree ON things USING gist (p)');
$session->quit;

# With no pins to spare, direct I/O begins no read early, so there is none to collect.
SKIP:
{
	skip 'no direct I/O here', 1
	  unless eval { sysopen my $file, $node->data_dir . '/PG_VERSION', Fcntl::O_RDONLY() | Fcntl::O_DIRECT() };
	$node->append_conf('postgresql.conf', "debug_io_direct = data\nshared_buffers = 1MB");
	$node->restart;
	$session = PrefetchScan::Session->new($node);
	my ($stock, $ours) = map { cold_search($session, $_, 'tree', 'SELECT p FROM things LIMIT 1500') } qw(stock forced);
	is($ours->{loaded}, $stock->{loaded}, 'direct I/O: no page is waited for before its turn');
	$session->quit;
}

log_is_clean($node);
done_testing();
