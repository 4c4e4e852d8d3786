# For tests of whether the extension is at work in a connection.
package PrefetchScan::Loading;

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use Exporter 'import';
use File::Basename qw(basename);
use PostgreSQL::Test::Cluster;

our @EXPORT = qw(
  plain_node $items_sql $items_query scan_in scan_at_login hide_library_sql
  private_library_folder
);

our $items_sql = q{
	CREATE TABLE public.items AS SELECT g AS id, g * 7919 % 5000 AS k FROM generate_series(1, 5000) g;
	CREATE INDEX ON public.items (k);
	GRANT SELECT ON public.items TO PUBLIC;
	ANALYZE public.items;};
our $items_query = 'SELECT id FROM public.items WHERE k < 500';

# A running server that has the table "items" but not the extension.  Options
# are those of PostgreSQL::Test::Cluster->new.
sub plain_node
{
	my ($name, @options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, @options);

	# Not allows_streaming, for which 18's module writes a setting that 17 lacks.
	$node->init;
	$node->append_conf('postgresql.conf', $_)
	  for (
		'wal_level = replica',
		'max_wal_senders = 5',
		'max_prepared_transactions = 2',
		'enable_seqscan = off',
		'enable_bitmapscan = off',
		'effective_io_concurrency = 16');
	$node->start;
	$node->safe_psql('postgres', $items_sql);
	return $node;
}

# A folder for dynamic_library_path that has PL/pgSQL but not the extension's
# library.  The installed file may be in use elsewhere, so it has to stay.
sub private_library_folder
{
	my ($node) = @_;
	my $installed = $node->safe_psql('postgres',
		"SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'");
	my $folder = abs_path($node->basedir);

	symlink $_, "$folder/" . basename($_) or die "could not link to $_: $!"
	  for glob "'$installed/plpgsql.*'";
	return $folder;
}

sub hide_library_sql
{
	return "SET dynamic_library_path = '@{[ private_library_folder(@_) ]}'";
}

sub classify
{
	my ($plan) = @_;
	return 'prefetch' if $plan =~ /^Custom Scan \(PrefetchIndexScan\)/;
	return 'stock' if $plan =~ /^Index Scan using/;
	return $plan;
}

# "prefetch" or "stock": the scan that a session plans for a statement.
sub scan_in
{
	my ($session, $statement) = @_;
	return classify($session->query('EXPLAIN ' . ($statement // $items_query)));
}

# The same for a new connection, followed by any message that it was sent.
# Arguments are connection parameters, such as "user=alice".
sub scan_at_login
{
	my ($node, @parameters) = @_;
	my (undef, $plan, $messages) = $node->psql('postgres', "EXPLAIN $items_query",
		connstr => join(' ', $node->connstr('postgres'), @parameters));
	return classify($plan) . ($messages ? " $messages" : '');
}

1;
