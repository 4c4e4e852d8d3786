# What the TAP tests share: a server with the extension, control over its
# caches, and the counters that EXPLAIN reports.
#
#   my $node = start_node('main', 'shared_buffers = 16MB');
#   my $session = PrefetchScan::Session->new($node);
#   evict($session, 'orders');
#   my $plan = explain_analyze($session, 'SELECT ...');
#   ok(looked_ahead($plan));
#   cmp_ok(counter($plan, 'Blocks Requested'), '>', 100);
package PrefetchScan::Test;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use JSON::PP qw(decode_json);
use List::Util qw(any sum0);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use PrefetchScan::Session;
use Test::More;

our @EXPORT = qw(
  start_node has_extension io_methods set_mode mode_sql evict
  explain_analyze plan_nodes custom_nodes looked_ahead counter
  blocks_requested_during lookahead_scans_during log_is_clean
);

our $helpers_sql = slurp_file(dirname(__FILE__) . '/helpers.sql');

# Start a server that has the extension and the functions of helpers.sql in
# the database "postgres".  The planner prefers plain index scans, nothing
# vacuums behind the test's back, and a standby can be attached.  Nor is a buffer
# written in the background, since its pin would be counted, keep it from being
# evicted, or make VACUUM pass it by.  Further arguments are lines for postgresql.conf.
sub start_node
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(allows_streaming => 1);
	$node->append_conf('postgresql.conf', $_)
	  for (
		'shared_buffers = 32MB',
		'max_connections = 30',
		'max_wal_size = 1GB',
		'effective_io_concurrency = 16',
		'autovacuum = off',
		'bgwriter_lru_maxpages = 0',
		'enable_seqscan = off',
		'enable_bitmapscan = off',
		'max_parallel_workers_per_gather = 0',
		'jit = off',
		'log_statement = none',
		@settings);
	$node->start;
	$node->safe_psql('postgres',
		"CREATE EXTENSION prefetch_scan; $helpers_sql");
	return $node;
}

sub has_extension
{
	my ($node, $name) = @_;
	return $node->safe_psql('postgres',
		"SELECT count(*) FROM pg_available_extensions WHERE name = '$name'");
}

# The values of io_method that this server was built with; none before 18.
sub io_methods
{
	my ($node) = @_;
	return split /\n/,
	  $node->safe_psql('postgres',
		"SELECT unnest(enumvals) FROM pg_settings WHERE name = 'io_method'");
}

# The statements that select a mode: "stock", "default" or "forced".
sub mode_sql
{
	my ($mode) = @_;
	my %switches = (
		stock => [qw(off off)],
		default => [qw(on off)],
		forced => [qw(on on)]);
	my ($enabled, $forced) = @{ $switches{$mode} // die "unknown mode $mode" };
	return "SET prefetch_scan.enabled = $enabled; "
	  . "SET prefetch_scan.debug_force_lookahead = $forced;";
}

sub set_mode
{
	my ($session, $mode) = @_;
	$session->query(mode_sql($mode));
	return;
}

# Drop tables or indexes from shared buffers and from the kernel's cache.
sub evict
{
	my ($session, @relations) = @_;
	$session->query(
		"SELECT test.evict('{@{[ join ',', @relations ]}}', page_cache => true)"
	);
	return;
}

# Run the query and return its top plan node.
sub explain_analyze
{
	my ($session, $query) = @_;
	my $json = $session->query(
		"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) $query");
	return decode_json($json)->[0]{Plan};
}

# A node and all that are below it, parents first.
sub plan_nodes
{
	my ($plan) = @_;
	return ($plan, map { plan_nodes($_) } @{ $plan->{Plans} // [] });
}

# The extension's nodes, or only those of one kind, say "PrefetchJoinKeys".
sub custom_nodes
{
	my ($plan, $kind) = @_;
	my $wanted = defined $kind ? qr/^$kind$/ : qr/^Prefetch/;
	return
	  grep { ($_->{'Custom Plan Provider'} // '') =~ $wanted }
	  plan_nodes($plan);
}

# The nodes that report on look-ahead: ours and, from 18 on, some of stock's.
# A kind is a provider, or a node type such as "Bitmap Heap Scan".
sub reporting_nodes
{
	my ($plan, $kind) = @_;
	return grep {
		exists $_->{'Look-Ahead'}
		  && (!defined $kind || ($_->{'Custom Plan Provider'} // $_->{'Node Type'}) =~ /^$kind$/)
	} plan_nodes($plan);
}

# The sum of an EXPLAIN property over those nodes.
sub counter
{
	my ($plan, $property, $kind) = @_;
	return sum0 map { $_->{$property} // 0 } reporting_nodes($plan, $kind);
}

# A forced scan always claims look-ahead, so only requested blocks count.
sub looked_ahead
{
	my ($plan, $kind) = @_;
	return any { counter($plan, $_, $kind) > 0 } 'Blocks Requested', 'Index Blocks Requested';
}

# How many blocks were requested while the code ran.  This reaches where EXPLAIN
# cannot, such as cursors, but counts a scan's blocks only once it has ended.
sub blocks_requested_during
{
	my ($session, $code) = @_;
	my $before = $session->query('SELECT test.blocks_requested()');

	$code->();
	return $session->query("SELECT test.blocks_requested() - $before");
}

# How many scans looked ahead while the code ran; 0 if no block was requested.
sub lookahead_scans_during
{
	my ($session, $code) = @_;
	my $before = $session->query('SELECT test.lookahead_scans()');

	return 0 unless blocks_requested_during($session, $code);
	return $session->query("SELECT test.lookahead_scans() - $before");
}

# A test that the server logged no crash and no leaked pin or other resource.
# Lines that match $intended are let pass.
sub log_is_clean
{
	my ($node, $intended) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @complaints =
	  grep { /TRAP:|PANIC:|LOG:.*terminated by signal|WARNING:.*(leak|not closed|AIO)/ }
	  grep { !$intended || !/$intended/ } split /\n/, slurp_file($node->logfile);
	return is(join("\n", splice @complaints, 0, 10),
		'', $node->name . ' logged no crash and no leak');
}

1;
