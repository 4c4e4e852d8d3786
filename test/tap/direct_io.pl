# Under direct I/O there is no advice, and read streams alone keep the device busy.
use strict;
use warnings FATAL => 'all';

use Fcntl;
use PostgreSQL::Test::Utils;
use PrefetchScan::Test;
use Test::More;

my $trial = "$PostgreSQL::Test::Utils::tmp_check/direct_io_trial";
plan skip_all => 'the file system has no direct I/O'
  unless defined &O_DIRECT && sysopen(my $file, $trial, O_RDWR | O_CREAT | &O_DIRECT);
unlink $trial;

my $node = start_node('main', 'debug_io_direct = data',
	'enable_hashjoin = off', 'enable_mergejoin = off', 'enable_memoize = off');
my $session = PrefetchScan::Session->new($node);

# Nearly every key has a leaf and a table page to itself.
$session->query(q{
	CREATE TABLE t AS SELECT id, repeat('.', 300) AS pad FROM generate_series(0, 19999) id;
	CREATE UNIQUE INDEX t_id ON t (id) WITH (fillfactor = 10);
	CREATE TABLE keys AS SELECT i * 7919 % 20000 AS id FROM generate_series(1, 200) i;
	ANALYZE t, keys});

my %queries = (
	'a join' => 'SELECT t.id, length(pad) FROM keys LEFT JOIN t USING (id)',
	'a subquery' => 'SELECT (SELECT t.id + length(pad) FROM t WHERE t.id = keys.id) FROM keys');

for my $name (sort keys %queries)
{
	set_mode($session, 'stock');
	my $rows = $session->query($queries{$name});

	for my $mode ('default', 'forced')
	{
		set_mode($session, $mode);
		evict($session, 't', 't_id');
		ok($session->query($queries{$name}) eq $rows, "$name, $mode: stock's rows");
	}

	# Before 18, a stream can only combine reads.
	next unless io_methods($node);
	evict($session, 't', 't_id');
	cmp_ok(counter(explain_analyze($session, $queries{$name}), 'Average Depth'),
		'>', 10, "$name: the streams are kept full");
}

$session->quit;
log_is_clean($node);
done_testing();
