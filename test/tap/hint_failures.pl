# Whatever goes wrong with a hint, the statement has stock's rows and messages.
use strict;
use warnings FATAL => 'all';

use Errno qw(EACCES EBADMSG EIO ENODATA ENOSPC);
use POSIX qw(SIGINT mkfifo);
use PostgreSQL::Test::Utils;
use PrefetchScan::LockTable;
use PrefetchScan::Searches;
use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

my $node = start_metered_node('main', 'enable_sort = off', @small_lock_table);
my $has_checksums = $node->safe_psql('postgres', 'SHOW data_checksums') eq 'on';
my $libraries = $node->safe_psql('postgres', "SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'");

# io_uring reads without the C library, where the failures are made.
my @methods = grep { $_ ne 'io_uring' } io_methods($node);
my $session;

sub restart_on_failing_disk
{
	my ($method) = @_;
	local $ENV{LD_PRELOAD} = join ' ', $ENV{LD_PRELOAD} // (), "$libraries/failing_disk.so";

	$session->quit if $session;
	$node->stop;
	system_or_bail('pg_checksums', '--enable', '--no-sync', $node->data_dir) unless $has_checksums++;
	$node->append_conf('postgresql.conf', "io_method = $method") if $method;
	$node->start;
	$session = PrefetchScan::Session->new($node);
	return;
}

sub path_of
{
	return $node->data_dir . '/' . $session->query("SELECT pg_relation_filepath('$_[0]')");
}

sub outcome
{
	my ($mode, $sql) = @_;

	set_mode($session, $mode);
	$session->query("SELECT test.evict('{spots,spots_p}')");
	return [ $session->attempt($sql) ];
}

sub has_stock_outcome
{
	my ($name, $sql) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $stock = outcome('stock', $sql);
	my $ours;

	ok($stock->[0] ne '' && $stock->[1] eq '', "$name: stock succeeds in silence") or diag $stock->[1];
	ok(blocks_requested_during($session, sub { $ours = outcome('forced', $sql) }), "$name: looked ahead");
	is($ours->[1], $stock->[1], "$name: stock's messages");
	ok($ours->[0] eq $stock->[0], "$name: stock's rows");
	return;
}

sub write_in_middle
{
	my ($relation, $text, @blocks) = @_;

	open my $file, '+<:raw', path_of($relation) or die "open: $!";
	for my $block (@blocks)
	{
		sysseek $file, $block * 8192 + 4096, 0 or die "seek: $!";
		syswrite $file, "$text\0" or die "write: $!";
	}
	close $file;
	return;
}

restart_on_failing_disk($methods[0]);
$session->query(q{
	CREATE TABLE spots AS SELECT id, point(hashint4(id) & 1023, hashint4(-id) & 1023) AS p, repeat('x', 700) AS pad
		FROM generate_series(1, 3000) id ORDER BY hashint4(id);
	ALTER TABLE spots ADD PRIMARY KEY (id)});
build_index($session, 'spots_p ON spots USING gist (p) WITH (fillfactor = 10)');
$session->query('VACUUM ANALYZE spots');

# Each has the relation whose pages it reads early.
my %queries = (
	spots_p => "SELECT id FROM spots WHERE p <@ box '(0,0),(2000,2000)' AND id % 2 = 0 LIMIT 100",
	spots => 'SELECT id FROM spots WHERE id % 9999 > 0 AND pad > \'\' ORDER BY id LIMIT 40');

# Runs the code while all pages that stock does not read for the query are marked.
sub with_unneeded_pages
{
	my ($relation, $text, $code) = @_;

	outcome('stock', $queries{$relation});
	my %needed = map { $_ => 1 } loaded_blocks($session, $relation);
	my $path = path_of($relation);
	my $intact = slurp_file($path);

	write_in_middle($relation, $text, grep { !$needed{$_} } 0 .. length($intact) / 8192 - 1);
	$code->();
	open my $file, '+<:raw', $path or die "open: $!";
	print $file $intact;
	close $file or die "write: $!";
	return;
}

for my $method (@methods ? @methods : undef)
{
	my $label = $method // 'synchronous reads';

	restart_on_failing_disk($method) if $method && $method ne $methods[0];
	for my $relation (sort keys %queries)
	{
		my $query = $queries{$relation};

		for my $errno (EIO, ENODATA, EBADMSG, EACCES, ENOSPC)
		{
			local $! = $errno;
			my $words = "$!";

			with_unneeded_pages($relation, "unreadable $errno 0", sub {
				has_stock_outcome("$label, $relation, $words", $query);
				like(outcome('forced', $query =~ s/LIMIT \d+//r)->[1], qr/\AERROR: +could not read .*\Q$words/,
					"$label, $relation, $words: a page that is needed fails the query");
			});
		}
		with_unneeded_pages($relation, 'junk', sub {
			has_stock_outcome("$label, $relation, a wrong checksum", $query);
		});

		# Only a backend that reads for itself gets the signal, and table pages may only be advised.
		next if $label eq 'worker' || $relation eq 'spots';
		with_unneeded_pages($relation, "unreadable @{[ EIO ]} @{[ SIGINT ]}", sub {
			like(outcome('forced', "SELECT count(*), pg_sleep(0.01) FROM ($query) s")->[1],
				qr/\AERROR: +canceling statement/, "$label, $relation: a cancel during a hint is not lost");
		});
	}
}

# A full first segment makes a size lookup try the second, in which it cannot seek.
# Stock looks the size up only to make the plan.
{
	my $path = path_of('spots');
	my $size = -s $path;

	set_mode($session, 'forced');
	$session->query("PREPARE planned AS $queries{spots}");
	my $rows = $session->query('EXECUTE planned');
	$session->query("SELECT test.evict('{spots}')");
	truncate $path, $session->query("SELECT pg_size_bytes(current_setting('segment_size'))") or die "truncate: $!";
	mkfifo("$path.1", 0600) or die "mkfifo: $!";

	my $scans = $session->query('SELECT test.lookahead_scans()');
	is_deeply([ $session->attempt('EXECUTE planned') ], [ $rows, '' ], 'a size that cannot be found fails no scan');
	cmp_ok($session->query('SELECT test.lookahead_scans()'), '>', $scans, 'and that scan tried to look ahead');
	like(($session->attempt($queries{spots}))[1], qr/could not seek/, 'whereas it does fail the planner');
	truncate $path, $size or die "truncate: $!";
	unlink "$path.1";
	$session->quit;
	$session = PrefetchScan::Session->new($node);
}

# The planner locks a new TOAST table to measure it.  This query opens none of its values.
{
	my $filler = PrefetchScan::Session->new($node);
	my $query = 'SELECT count(*) FROM docs WHERE body IS NOT NULL';

	create_ballast($session);
	$session->query(q{
		CREATE TABLE docs (body text STORAGE EXTERNAL);
		INSERT INTO docs SELECT repeat('x', 9000) FROM generate_series(1, 20)});
	set_mode($session, 'forced');
	ok(blocks_requested_during($session, sub { $session->query('SELECT md5(body) FROM docs') }),
		'the TOAST table is measured, and read ahead');
	for my $mode ('stock', 'forced')
	{
		set_mode($session, $mode);
		$session->query("BEGIN; $query");
		use_up_fast_path($session);
		fill_lock_table($filler, 0);
		is_deeply([ $session->attempt($query) ], [ 20, '' ], "$mode: planning survives a full lock table");
		like(($session->attempt('SELECT FROM spots'))[1], qr/out of shared memory|is aborted/, "$mode: it was full");
		empty_lock_table($filler);
		$session->query('ROLLBACK');
	}
	$filler->quit;
}

$session->quit;
log_is_clean($node);
done_testing();
