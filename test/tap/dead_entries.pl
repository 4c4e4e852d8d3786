# A scan over dead entries marks them as well as a stock scan does, so the next
# scan touches at most 10% more pages.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main');
my $session = PrefetchScan::Session->new($node);
my $cold_lookaheads = 0;

# Nine rows in ten are dead, in runs that span whole posting lists.
sub pages_of_two_scans
{
	my ($mode, $persistence, $columns, $method, $query) = @_;

	set_mode($session, 'stock');
	$session->query(qq{
		DROP TABLE IF EXISTS t;
		CREATE $persistence TABLE t AS
			SELECT n, $columns FROM (SELECT i * 229 % 3000 FROM generate_series(1, 3000) i) s (n);
		CREATE INDEX t_k ON t USING $method (k);
		DELETE FROM t WHERE n / 20 % 10 > 0});

	# With checksums, the first mark on a page after a checkpoint moves its LSN.
	$session->query('CHECKPOINT') if $mode eq 'forced';
	evict($session, 't', 't_k') if $mode eq 'cold';
	set_mode($session, $mode =~ /cold|cached/ ? 'default' : $mode);
	my $first = explain_analyze($session, $query);
	set_mode($session, 'stock');
	return ($first, explain_analyze($session, $query));
}

sub pages
{
	my ($plan) = @_;
	return $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'};
}

sub check
{
	my ($name, $provider, @case) = @_;
	my ($unmarked, $stock) = pages_of_two_scans('stock', @case);

	cmp_ok(pages($stock), '<', pages($unmarked) / 2, "$name: stock's marks save pages");
	for my $mode ('forced', 'cached', 'cold')
	{
		my ($first, $next) = pages_of_two_scans($mode, @case);

		ok( $mode eq 'forced' ? looked_ahead($first, $provider) : custom_nodes($first, $provider),
			"$name, $mode: $provider ran");
		$cold_lookaheads++ if $mode eq 'cold' && looked_ahead($first, $provider);
		is($next->{'Actual Rows'}, $stock->{'Actual Rows'}, "$name, $mode: no row is lost");
		cmp_ok(pages($next), '<=', 1.1 * pages($stock), "$name, $mode: pages of the next scan");
	}
	return;
}

my %outputs = (PrefetchIndexScan => '*', PrefetchIndexOnlyScan => 'k');
my %keys = (distinct => 'n AS k', 'posting lists' => 'n / 5 AS k');

for my $persistence ('', 'UNLOGGED')
{
	for my $provider (sort keys %outputs)
	{
		for my $order ('ASC', 'DESC')
		{
			check(lc($persistence || 'logged') . ", $order, $_", $provider,
				$persistence, $keys{$_}, 'btree',
				"SELECT $outputs{$provider} FROM t ORDER BY k $order")
			  for sort keys %keys;
		}
	}
}

check('hash', 'PrefetchIndexScan', '', "n % 20 AS k, repeat('v', 400)", 'hash',
	'SELECT * FROM t WHERE k = 1');
check('GiST', 'PrefetchIndexScan', '', 'point(n, n) AS k', 'gist',
	"SELECT * FROM t WHERE k <@ box '(0,0),(3000,3000)'");

ok($cold_lookaheads, 'cold scans looked ahead unforced');

$session->quit;
log_is_clean($node);
done_testing();
