# Damage to GiST and HNSW pages changes the outcome of no statement from stock's.
#
# Stock itself may crash on a page of nonsense.  So that goes only on the pages
# which stock does not read, where look-ahead alone can meet it.
# PREFETCH_SCAN_SEED chooses other indexes and other damage.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use PrefetchScan::Searches;
use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

srand($ENV{PREFETCH_SCAN_SEED} // 1);

my $node = start_metered_node('main', 'enable_sort = off', 'enable_hashjoin = off', 'enable_mergejoin = off');
if ($node->safe_psql('postgres', 'SHOW data_checksums') eq 'on')
{
	$node->stop;
	system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir);
	$node->start;
}
my $session = PrefetchScan::Session->new($node);
my $block_size = $session->query('SHOW block_size');

sub noise { return pack 'C*', map { rand 256 } 1 .. $_[0] }

# Changes so many bytes, at that distance from the start of each item.
sub each_item
{
	my ($page, $position, $length, $new_bytes) = @_;
	my $lower = unpack 'x12 S', $page;

	for my $pointer (unpack 'L*', substr $page, 24, $lower - 24)
	{
		my ($offset, $size) = ($pointer & 0x7fff, $pointer >> 17);
		substr $page, $offset + $position, $length, $new_bytes->() if $position + $length <= $size;
	}
	return $page;
}

sub replace
{
	my ($page, $position, $bytes) = @_;
	substr $page, $position, length $bytes, $bytes;
	return $page;
}

# Each takes a page, its number, and all pages.
my %common_damage = (
	'zeros' => sub { "\0" x $block_size },
	'a bad header' => sub { replace($_[0], 0, "\xff" x 24) },
	'noise' => sub { replace($_[0], 24, noise($block_size - 24)) },
	'bad line pointers' => sub { replace($_[0], 24, noise(unpack('x12 S', $_[0]) - 24)) },
	'another page' => sub { $_[2][ rand @{ $_[2] } ] },
	'stray bytes' => sub {
		my ($page) = @_;
		$page = replace($page, 24 + rand($block_size - 24), noise(1)) for 1 .. 200;
		return $page;
	});
my %gist_damage = (
	%common_damage,
	'bad keys' => sub { each_item($_[0], 8, 8, sub { noise(8) }) },
	'links to itself' => sub {
		my ($page, $block) = @_;
		replace(each_item($page, 0, 4, sub { pack 'SS', 0, $block }), $block_size - 4, "\0\0");
	});
my %hnsw_damage = (
	%common_damage,
	'bad dimensions' => sub { each_item($_[0], 76, 2, sub { pack 's', 1 + rand 30000 }) },
	'bad lengths' => sub { each_item($_[0], 72, 4, sub { noise(4) }) },
	'bad layers' => sub { each_item($_[0], 1, 1, sub { noise(1) }) },
	'bad links' => sub {
		my $blocks = @{ $_[2] };
		each_item($_[0], 4, 66, sub { pack 'S*', map { (0, rand 2 * $blocks, rand 4) } 1 .. 11 });
	});

sub path_of
{
	return $node->data_dir . '/' . $session->query("SELECT pg_relation_filepath('$_[0]')");
}

sub read_pages
{
	my ($index) = @_;

	$session->query("SELECT test.evict('{$index}')");
	open my $file, '<:raw', path_of($index) or die "open: $!";
	local $/ = \$block_size;
	return <$file>;
}

sub write_pages
{
	my ($index, @pages) = @_;

	$session->query("SELECT test.evict('{$index}')");
	open my $file, '+<:raw', path_of($index) or die "open: $!";
	print $file @pages;
	close $file or die "write: $!";
	return;
}

sub outcome
{
	my ($mode, $index, $query) = @_;

	set_mode($session, $mode);
	$session->query("SELECT test.evict('{$index}')");

	# A walk in a circle of GiST pages would go on until memory ran out.
	return join "\n", $session->attempt("SET statement_timeout = '10s'; $query; RESET statement_timeout");
}

sub check
{
	my ($name, $index, $damages, @queries) = @_;
	my @pages = read_pages($index);
	my $met = 0;

	for my $query (@queries)
	{
		my $expected = outcome('stock', $index, $query);
		my %needed = map { $_ => 1 } loaded_blocks($session, $index);

		for my $kind (sort keys %$damages)
		{
			write_pages($index,
				map { $needed{$_} ? $pages[$_] : $damages->{$kind}->($pages[$_], $_, \@pages) } 0 .. $#pages);
			is(outcome('forced', $index, $query), $expected, "$name: $kind on pages that are not needed");
			$met += grep { !$needed{$_} } loaded_blocks($session, $index);
		}

		my @needed = sort { $a <=> $b } keys %needed;
		my $victim = $needed[ rand @needed ];
		write_pages($index, map { $_ == $victim ? $damages->{'a bad header'}->($pages[$_]) : $pages[$_] } 0 .. $#pages);
		$expected = outcome('stock', $index, $query);
		like($expected, qr/invalid page in block $victim /, "$name: stock fails on a page that it needs");
		is(outcome('forced', $index, $query), $expected, "$name: with the same error");
		write_pages($index, @pages);
	}
	cmp_ok($met, '>', 0, "$name: look-ahead met damaged pages");
	return;
}

# The functions for ranges raise an error on a damaged key.  The first spots find
# no row that they accept, so a join expects the others to read far too.
$session->query(q{
	CREATE TABLE periods AS SELECT id, int4range(id, id + 1) AS r, point(id % 60, id / 60) AS p
		FROM generate_series(1, 3000) id ORDER BY hashint4(id);
	CREATE TABLE spots AS SELECT n, int4range(n * 150, n * 150 + 120) AS r FROM generate_series(0, 19) n});
build_index($session, 'ranges ON periods USING gist (r) WITH (fillfactor = 10, buffering = on)');
build_index($session, 'points ON periods USING gist (p) WITH (fillfactor = 10)');
$session->query('VACUUM ANALYZE periods, spots');

check('GiST scan', 'ranges', \%gist_damage, "SELECT id FROM periods WHERE r && '[1,3000]' AND id % 2 = 0 LIMIT 200");
check('GiST nearest', 'points', \%gist_damage,
	"SELECT id FROM periods WHERE id % 2 = 0 ORDER BY p <-> '(30,30)' LIMIT 200");
check('GiST join', 'ranges', \%gist_damage,
	'SELECT (SELECT id FROM periods p WHERE p.r && s.r AND (s.n > 5 OR id % 1000 = 999) LIMIT 1) FROM spots s',
	'SELECT id FROM spots s, LATERAL (SELECT id FROM periods p WHERE p.r && s.r OFFSET 0) p LIMIT 130');

if (has_extension($node, 'vector'))
{
	$session->query(qq{
		CREATE EXTENSION vector;
		CREATE TABLE items (id int, v vector(1000) STORAGE PLAIN);
		INSERT INTO items SELECT id, @{[ vector_sql('id', 1000) ]} FROM generate_series(1, 400) id;
		SET hnsw.ef_search = 20});
	build_index($session, 'graph ON items USING hnsw (v vector_l2_ops) WITH (m = 4, ef_construction = 16)');
	my @queries = map { 'SELECT id FROM items ORDER BY v <-> ' . vector_sql(-$_, 1000) } 1 .. 3;

	check('HNSW', 'graph', \%hnsw_damage, @queries);

	# pgvector looks at the magic number, but not at the version.
	my ($meta, @rest) = read_pages('graph');
	for my $field ([ 'magic number', 24 ], [ 'version', 28 ])
	{
		write_pages('graph', replace($meta, $field->[1], pack 'L', 2), @rest);
		is(outcome('forced', 'graph', $queries[0]), outcome('stock', 'graph', $queries[0]),
			"another $field->[0]: stock's outcome");
	}
	is(cold_search($session, 'forced', 'graph', $queries[0])->{requested}, 0, 'another version is left alone');
}

$session->quit;
log_is_clean($node);
done_testing();
