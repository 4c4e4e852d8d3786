# A corrupt heap page fails a query exactly when it fails on stock, although
# look-ahead reads pages that the query turns out not to need.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'enable_hashjoin = off', 'enable_mergejoin = off',
	'enable_memoize = off', 'enable_sort = off');
my $session = PrefetchScan::Session->new($node);
my $block_size = $session->query('SHOW block_size');

# In "ordered" and "jittered" the bad page is inside a combined read.
my %layouts = (scattered => 'hashint4(g)', ordered => 'g', jittered => 'g + abs(hashint4(g) % 60)');
my @tables = sort keys %layouts;
my %bad_page;

sub overwrite_header
{
	my ($table, $bytes) = @_;
	my $page = $bad_page{$table};

	evict($session, $table);
	open my $file, '+<:raw', $page->{path} or die "open $page->{path}: $!";
	sysseek $file, $page->{block} * $block_size, 0 or die "seek: $!";
	sysread $file, my $previous, length $bytes or die "read: $!";
	sysseek $file, $page->{block} * $block_size, 0 or die "seek: $!";
	syswrite $file, $bytes or die "write: $!";
	close $file;
	return $previous;
}

sub damage
{
	my ($table) = @_;
	$bad_page{$table}{header} = overwrite_header($table, "\xff" x 24);
	return;
}

# Scans mark the entries of a zeroed page as dead; bring them back.
sub rebuild_indexes
{
	my ($table) = @_;
	overwrite_header($table, $bad_page{$table}{header});
	$session->query("REINDEX TABLE $table");
	damage($table);
	return;
}

# The tables are never vacuumed, so index-only scans visit the heap too.
for my $table (@tables, 'intact')
{
	$session->query(<<~SQL);
		CREATE TABLE $table (id int PRIMARY KEY, grp int, v int, pad text) WITH (fillfactor = 10);
		INSERT INTO $table SELECT g, g / 50, g % 7, repeat('x', 110)
			FROM generate_series(1, 3000) g ORDER BY @{[ $layouts{$table} // 'hashint4(-g)' ]};
		CREATE INDEX ON $table (grp, id);
		CREATE INDEX ON $table USING gist (point(id, 0));
		ANALYZE $table
		SQL
}

# Take a page that scans from either end reach late, and on which no group starts.
for my $table (@tables)
{
	@{ $bad_page{$table} }{qw(block first last path)} = split /\|/, $session->query(<<~SQL);
		SELECT (ctid::text::point)[0], min(id), max(id),
			current_setting('data_directory') || '/' || pg_relation_filepath('$table')
		FROM $table GROUP BY 1
		HAVING min(id) > 700 AND max(id) < 2300 AND min(id % 50) > 0 ORDER BY 2 LIMIT 1
		SQL
	damage($table);
}

# Statements that stop $rows rows short of the bad page; with 0 they need it.
sub statements
{
	my ($table, $rows) = @_;
	my $up = $bad_page{$table}{first} - $rows;
	my $down = 3001 - $bad_page{$table}{last} - $rows;
	my $scan = "SELECT id, v FROM $table";
	my $cursor = "CURSOR FOR $scan ORDER BY id; MOVE 100 FROM c; FETCH @{[ $up - 100 ]} FROM c";

	return (
		'LIMIT' => "$scan ORDER BY id LIMIT $up",
		'filter' => "$scan WHERE v >= 0 ORDER BY id LIMIT $up",
		'backward' => "$scan WHERE v >= 0 ORDER BY id DESC LIMIT $down",
		'range' => "$scan WHERE id <= $up ORDER BY id",
		'index-only' => "SELECT id FROM $table WHERE id % 9999 > 0 ORDER BY id LIMIT $up",
		'nearest first' => "$scan WHERE v >= 0 ORDER BY point(id, 0) <-> '(0, 0)' LIMIT $up",
		'cursor' => "BEGIN; DECLARE c NO SCROLL $cursor; COMMIT",
		'scrolling cursor' => "BEGIN; DECLARE c SCROLL $cursor; FETCH BACKWARD 50 FROM c; COMMIT",
		'outer side' => "SELECT x.id, x.v, y.v FROM $table x LEFT JOIN intact y ON y.id = x.id "
		  . "WHERE x.v >= 0 ORDER BY x.id LIMIT $up",
		'outer side of a semi join' => "SELECT x.id, x.v FROM $table x WHERE EXISTS "
		  . "(SELECT FROM intact y WHERE y.grp = x.grp AND y.id >= x.id) ORDER BY x.id LIMIT $up",
		'inner side' => "SELECT x.id, y.v FROM intact x LEFT JOIN $table y ON y.id = x.id "
		  . "WHERE x.v >= 0 ORDER BY x.id LIMIT $up",
		'subquery' => "SELECT (SELECT v FROM $table y WHERE y.id = x.id) FROM intact x "
		  . "ORDER BY x.id LIMIT $up",

		# A group's first row settles the join, unless the filter rejects it.
		'later matches of an anti join' => 'SELECT count(*) FROM intact x WHERE x.id < 1500 AND NOT EXISTS '
		  . "(SELECT FROM $table y WHERE y.grp = x.grp AND y.id > 0 AND y.v + x.v >= @{[ $rows ? 0 : 99 ]})");
}

# Rows, messages and error codes from cold caches.
sub outcome
{
	my ($mode, $table, $sql) = @_;

	set_mode($session, $mode);
	evict($session, $table, 'intact');
	my ($rows, $messages) = $session->attempt($sql);
	$messages =~ s/^(LOCATION|CONTEXT):.*\n?//mg;
	return { rows => $rows, messages => $messages };
}

sub check_table
{
	my ($label, $table) = @_;

	for my $rows_short (0, 1, 12)
	{
		my %statements = statements($table, $rows_short);
		for my $name (sort keys %statements)
		{
			my $test = "$label, $table, $name, $rows_short short";
			my $stock = outcome('stock', $table, $statements{$name});
			my %ours;

			like($stock->{messages}, $rows_short ? qr/\A\z/ : qr/XX001: invalid page/,
				"$test: stock fails only if it needs the page");
			my $looked_ahead = lookahead_scans_during($session,
				sub { $ours{$_} = outcome($_, $table, $statements{$name}) for qw(default forced) });
			is($ours{$_}{messages}, $stock->{messages}, "$test: $_ has stock's messages")
			  for sort keys %ours;
			ok(!grep({ $_->{rows} ne $stock->{rows} } values %ours), "$test: rows are stock's");

			# A scan that fails reports no counters.
			ok($looked_ahead, "$test: looked ahead") if $rows_short;
		}
	}
	return;
}

# A page that was zeroed early would warn, or hide the damage from later queries.
sub check_zeroing
{
	my ($label, $table) = @_;
	my %needing = statements($table, 0);

	for my $rows_short (0, 1)
	{
		my %statements = statements($table, $rows_short);
		for my $name ('filter', 'cursor', 'inner side')
		{
			my $sql = "SET zero_damaged_pages = on; $statements{$name}; "
			  . "RESET zero_damaged_pages; $needing{filter}";
			my %outcomes;

			for my $mode (qw(stock forced))
			{
				$outcomes{$mode} = outcome($mode, $table, $sql);
				rebuild_indexes($table) if $outcomes{$mode}{messages} =~ /zeroing/;
			}

			# REINDEX does not move the table, so the messages name the same file.
			my $test = "$label, $table, $name, $rows_short short, zero_damaged_pages";
			like($outcomes{stock}{messages}, $rows_short ? qr/\AERROR/ : qr/\AWARNING.*zeroing/,
				"$test: stock zeroes the page only if it needs it");
			is($outcomes{forced}{messages}, $outcomes{stock}{messages}, "$test: stock's messages");
			ok($outcomes{forced}{rows} eq $outcomes{stock}{rows}, "$test: stock's rows");
		}
	}
	return;
}

my @methods = io_methods($node);
for my $method (@methods ? @methods : undef)
{
	my $label = $method // 'synchronous reads';
	if ($method)
	{
		$session->quit;
		$node->append_conf('postgresql.conf', "io_method = $method");
		$node->restart;
		$session = PrefetchScan::Session->new($node);
	}
	$session->query("\\set VERBOSITY verbose");

	for my $table (@tables)
	{
		my %short = statements($table, 1);
		set_mode($session, 'forced');
		evict($session, $table);
		cmp_ok(counter(explain_analyze($session, $short{filter}), 'Blocks Unused'),
			'>', 0, "$label, $table: look-ahead goes past the last row");

		check_table($label, $table);
		check_zeroing($label, $table);
	}
}

$session->quit;
log_is_clean($node);
done_testing();
