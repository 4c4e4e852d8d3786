# With prefetch_scan.explain_as_stock, auto_explain logs stock's nodes, and the
# plan viewer pev2 finds the same nodes as in stock's plans.
use strict;
use warnings FATAL => 'all';

use FindBin;
use IPC::Run;
use JSON::PP;
use PostgreSQL::Test::Utils;
use PrefetchScan::Test;
use Test::More;

my $node = start_node(
	'main',
	"session_preload_libraries = 'auto_explain'",
	'prefetch_scan.debug_force_lookahead = on',
	'debug_parallel_query = off',
	'enable_hashjoin = off',
	'enable_mergejoin = off');
$node->safe_psql(
	'postgres',
	q{CREATE TABLE items AS
		SELECT g AS id, g * 7919 % 5000 AS k, repeat('x', 100) AS pad FROM generate_series(1, 5000) g;
	CREATE UNIQUE INDEX ON items (id);
	CREATE INDEX ON items (k);
	VACUUM ANALYZE items;});

my $parallel = join '', map { "SET $_;" } 'max_parallel_workers_per_gather = 2',
  map { "$_ = 0" } qw(parallel_setup_cost parallel_tuple_cost min_parallel_index_scan_size min_parallel_table_scan_size);
my $join = 'SELECT b.pad FROM items a LEFT JOIN items b ON b.k = a.id WHERE a.k < 300';
my @cases = (
	[ 'scan', '', 'SELECT * FROM items ORDER BY k DESC LIMIT 500' ],
	[ 'index-only scan', '', 'SELECT k FROM items WHERE k < 4000 AND k % 2 = 0 UNION ALL SELECT id FROM items WHERE k < 99' ],
	[ 'join', '', $join ],
	[ 'subquery', '', 'SELECT (SELECT pad FROM items b WHERE b.id = a.k) FROM items a WHERE k < (SELECT 300)' ],
	[ 'parallel scan', $parallel, 'SELECT * FROM items WHERE k < 4000 AND md5(pad) <> md5(k::text) ORDER BY k' ],
	[ 'parallel join', $parallel, $join ]);
my %modes = (
	stock => 'SET prefetch_scan.enabled = off;',
	ours => '',
	as_stock => 'SET prefetch_scan.explain_as_stock = on;');

sub explained
{
	my ($setup, $query, $format) = @_;
	return $node->safe_psql('postgres', "$setup EXPLAIN (ANALYZE, FORMAT $format) $query");
}

sub logged
{
	my ($setup, $query, $format) = @_;
	my (undef, undef, $messages) = $node->psql(
		'postgres', "$setup SET auto_explain.log_min_duration = 0; SET auto_explain.log_analyze = on;
		SET auto_explain.log_level = notice; SET auto_explain.log_format = $format; $query");
	return $messages =~ s/\A.*plan:\n(Query Text.*\n)?//r;
}

# One entry for each source, case and format, with a plan for each mode.
my @samples;
for my $case (@cases)
{
	my ($name, $setup, $query) = @$case;
	for my $format (qw(text json))
	{
		for my $source ([ EXPLAIN => \&explained ], [ auto_explain => \&logged ])
		{
			push @samples,
			  {
				name => "$source->[0], $format, $name",
				map { $_ => $source->[1]->($setup . $modes{$_}, $query, $format) } keys %modes
			  };
		}
	}
}

for my $sample (grep { $_->{name} =~ /^auto/ } @samples)
{
	like($sample->{as_stock}, qr/Parallel Index|"Parallel Aware": true/, "$sample->{name}: it is parallel")
	  if $sample->{name} =~ /parallel/;
	like($sample->{ours}, qr/Custom Scan/, "$sample->{name}: our names by default");
	ok($sample->{as_stock} !~ /Custom|Prefetch/ && $sample->{as_stock} =~ /Blocks Requested"?: [1-9]/,
		"$sample->{name}: stock's with the setting, and the counters");
}

SKIP:
{
	skip 'PREFETCH_SCAN_PEV2 does not name an npm prefix with pev2', 1 unless $ENV{PREFETCH_SCAN_PEV2};

	my $plans = encode_json([ map { @$_{qw(stock as_stock)} } @samples ]);
	IPC::Run::run([ 'node', "$FindBin::RealBin/../lib/pev2_nodes.mjs", $ENV{PREFETCH_SCAN_PEV2} ],
		\$plans, \my $output)
	  or die 'node failed';
	my @found = @{ decode_json($output) };

	for my $sample (@samples)
	{
		my ($stock, $ours) = splice @found, 0, 2;
		is_deeply([ map { $_->{node} } @$ours ], [ map { $_->{node} } @$stock ], "$sample->{name}: the same nodes");
		ok(scalar(grep { $_->{node} =~ /Index Name/ && $_->{requested} > 0 } @$ours),
			"$sample->{name}: a scan has its counters");
	}
}

log_is_clean($node);
done_testing();
