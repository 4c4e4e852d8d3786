# Each source of look-ahead is stopped in mid-statement while another connection
# changes its tables.  It holds stock's locks, the change gets as far as it does
# on stock, and later writes leave every index whole.
#
# A round runs all readers, or all writers, side by side under one change:
#
#   1. The change begins, and waits in its first phase for a blocker.
#   2. Each statement runs to its first stop, and so sees the change half made.
#   3. The blocker goes, and the change runs until it waits for the statements.
#   4. Each runs on to its second stop, hearing of the change as it goes.
#   5. One by one they finish and write more rows.  Then the change finishes.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use PrefetchScan::Searches;
use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;
use Time::HiRes qw(usleep);

my $primary = start_metered_node('primary', 'enable_hashjoin = off', 'enable_mergejoin = off',
	'enable_memoize = off', 'enable_material = off', 'max_connections = 40', 'client_min_messages = warning');
my ($control, $blocker, $changer) = map { PrefetchScan::Session->new($primary) } 1 .. 3;
my $has_vectors = has_extension($primary, 'vector');

set_mode($_, 'stock') for $control, $blocker, $changer;
$control->query('CREATE EXTENSION vector') if $has_vectors;
$control->query(q{
	CREATE TABLE unrelated ();

	-- A writer stops at a row for as long as the test holds the lock for its id.
	CREATE FUNCTION pass(id int) RETURNS bool LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_lock_shared(id);
		RETURN pg_advisory_unlock_shared(id);
	END $$;
	CREATE FUNCTION pass_old() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pass(OLD.id); RETURN OLD; END'});

# The rows that are rolled back leave pages for VACUUM to truncate.
sub create_tables
{
	$control->query(q{
		DROP TABLE IF EXISTS owners, items, wanted, lines, parts, parts_3;
		CREATE TABLE owners (id int PRIMARY KEY) WITH (fillfactor = 10);
		INSERT INTO owners SELECT generate_series(1, 300);
		CREATE TABLE items (id int PRIMARY KEY, k int, p point, body text STORAGE EXTERNAL) WITH (fillfactor = 10);
		INSERT INTO items SELECT i, i * 7 % 300, point(i % 17, i / 17), repeat(md5(i::text), 70)
			FROM generate_series(1, 300) i ORDER BY hashint4(i);
		CREATE INDEX items_k ON items (k);
		CREATE INDEX items_spare ON items (k, id) WHERE id < 0;
		CREATE TABLE wanted AS SELECT i * 11 % 300 + 1 AS id FROM generate_series(1, 300) i;
		CREATE TABLE lines (id int PRIMARY KEY, item int REFERENCES items ON DELETE CASCADE, owner int REFERENCES owners);
		CREATE INDEX lines_item ON lines (item);
		INSERT INTO lines SELECT i, CASE WHEN i < 1000 THEN 201 + i % 100 ELSE 1 END, 1 FROM generate_series(501, 1200) i;
		CREATE TABLE parts (id int PRIMARY KEY, k int, owner int REFERENCES owners) PARTITION BY RANGE (id);
		CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (2050);
		CREATE TABLE parts_2 PARTITION OF parts FOR VALUES FROM (2050) TO (2180);
		CREATE TABLE parts_3 PARTITION OF parts FOR VALUES FROM (9000) TO (9100);
		CREATE TABLE parts_4 PARTITION OF parts FOR VALUES FROM (2180) TO (9000);
		CREATE INDEX ON parts (k);
		INSERT INTO parts SELECT i, i % 50, 1 FROM generate_series(1301, 1500) i;
		INSERT INTO parts SELECT i, i % 50, 1 FROM generate_series(8900, 9099) i;
		ALTER TABLE lines ADD CHECK (pass(id)) NOT VALID;
		ALTER TABLE parts ADD CHECK (pass(id)) NOT VALID;
		CREATE TRIGGER pass BEFORE DELETE ON items FOR EACH ROW EXECUTE FUNCTION pass_old();
		CREATE TRIGGER pass BEFORE DELETE ON parts FOR EACH ROW EXECUTE FUNCTION pass_old()});
	build_index($control, 'ON items USING gist (p) WITH (fillfactor = 10)');
	build_index($control, 'ON items USING hnsw ((ARRAY[k, id]::vector(2)) vector_l2_ops) WITH (m = 4, ef_construction = 8)')
	  if $has_vectors;
	$control->query(q{
		VACUUM ANALYZE owners, items, wanted, lines, parts;
		BEGIN;
		INSERT INTO owners SELECT generate_series(301, 600);
		INSERT INTO items SELECT -i, 0, NULL, repeat('x', 300000) FROM generate_series(1, 2) i;
		ROLLBACK});
	return $control->query("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'items'");
}

# Cursors, each after its settings.  All yield more than 100 rows.
my $joined = 'FROM wanted w JOIN items i USING (id)';
my %readers = (
	'index scan' => 'SELECT id, p FROM items ORDER BY k',
	'index-only scan' => 'SELECT k FROM items ORDER BY k',
	'bitmap scan' => 'SET LOCAL enable_bitmapscan = on; SET LOCAL enable_indexscan = off; SELECT id FROM items WHERE k < 250',
	'GiST pages' => "SELECT id FROM items WHERE p <@ box '(0,0),(20,20)'",
	'join keys' => "SELECT i.k $joined",
	'subquery keys' => 'SELECT (SELECT k FROM items i WHERE i.id = w.id) FROM wanted w',
	'TOAST in the result' => 'SELECT md5(body) FROM (SELECT * FROM items ORDER BY -k OFFSET 0) i',
	'TOAST in a filter' => "SELECT id FROM items WHERE body LIKE '%a%'",
	'TOAST in a join' => "SELECT md5(i.body) $joined",
	'partitions' => 'SELECT id, owner FROM parts WHERE k < 40 ORDER BY k');
$readers{'HNSW pages'} = 'SET LOCAL hnsw.iterative_scan = relaxed_order; '
  . "SELECT id FROM items ORDER BY ARRAY[k, id]::vector(2) <-> '[9,9]'" if $has_vectors;

sub copy_file
{
	my ($first) = @_;

	append_to_file($primary->data_dir . "/rows_$first", join '', map { sprintf "%d\t%d\t%d\n", $first + $_, $_, $_ } 1 .. 100);
	return "'rows_$first'";
}

# Each writes the hundred ids after its number.
my $hundred = 'i, i FROM generate_series(1, 100) i';
my %writers = (
	'DELETE that cascades' => [ 200, 'DELETE FROM items WHERE id BETWEEN 201 AND 300' ],
	'UPDATE' => [ 1000, 'UPDATE lines SET item = id - 999, owner = id - 999 WHERE id BETWEEN 1001 AND 1100' ],
	'upsert' => [ 1150, "INSERT INTO lines SELECT 1150 + i, $hundred ON CONFLICT (id) DO UPDATE SET owner = excluded.owner" ],
	'UPDATE of partitions' => [ 1300, 'UPDATE parts SET k = -k, owner = id - 1299 WHERE id BETWEEN 1301 AND 1400' ],
	'DELETE from partitions' => [ 1400, 'DELETE FROM parts WHERE id BETWEEN 1401 AND 1500' ],
	'INSERT' => [ 1600, "INSERT INTO lines SELECT 1600 + i, $hundred" ],
	'COPY' => [ 1700, 'COPY lines FROM ' . copy_file(1700) ],
	'INSERT into partitions' => [ 2000, "INSERT INTO parts SELECT 2000 + i, $hundred" ],
	'COPY into partitions' => [ 2100, 'COPY parts FROM ' . copy_file(2100) ]);

# TOAST stands for the name of that table.
my @changes = (
	'REINDEX TABLE CONCURRENTLY items',
	'REINDEX TABLE CONCURRENTLY TOAST',
	'CREATE INDEX CONCURRENTLY ON items (id, k)',
	'DROP INDEX CONCURRENTLY items_spare',
	'ALTER TABLE parts DETACH PARTITION parts_3 CONCURRENTLY');
my @changes_for_writers = (
	'REINDEX TABLE CONCURRENTLY lines',
	'REINDEX TABLE CONCURRENTLY owners',
	'CREATE UNIQUE INDEX CONCURRENTLY ON lines (item, id)',
	'DROP INDEX CONCURRENTLY lines_item');

# Repeats a query until it has an answer.  A loop in the server would keep a
# snapshot, for which the change would wait.
sub await
{
	my ($session, $query) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while (time < $deadline)
	{
		my $answer = $session->query($query);

		return $answer if $answer ne '';
		usleep(1000);
	}
	die "no answer to $query";
}

sub locks_of
{
	my ($observer, $session) = @_;
	return $observer->query(qq{
		SELECT string_agg(lock, ', ' ORDER BY lock)
		FROM pg_locks, regexp_replace(relation::regclass || ' ' || mode, 'toast_\\d+|^\\d+', '', 'g') lock
		WHERE pid = @{[ $session->pid ]} AND locktype = 'relation'});
}

# The changer holds lock 0 until it is done.
sub begin_change
{
	my ($sql) = @_;

	$changer->query('SELECT pg_advisory_lock(0)');
	$changer->start("$sql; SELECT pg_advisory_unlock(0)");
	return progress_of_change();
}

sub progress_of_change
{
	my $pid = $changer->pid;

	return await($control, qq{
		SELECT CASE
			WHEN NOT EXISTS (SELECT FROM pg_locks WHERE pid = $pid AND locktype = 'advisory') THEN 'done'
			WHEN array_remove(pg_blocking_pids($pid), pg_backend_pid()) <> '{}' THEN 'waiting'
		END}) . $control->query("SELECT ' ' || phase FROM pg_stat_progress_create_index WHERE pid = $pid");
}

sub run_to_stop
{
	my ($name, $session, $stop) = @_;

	if (my $writer = $writers{$name})
	{
		my ($base, $sql) = @$writer;

		if ($stop == 1)
		{
			$control->query("SELECT pg_advisory_lock($base + 20), pg_advisory_lock($base + 60)");
			$session->start("BEGIN; $sql");
		}
		else
		{
			$control->query("SELECT pg_advisory_unlock($base + 20)");
		}
		await($control, "SELECT pid FROM pg_locks WHERE NOT granted AND objid = $base + 40 * $stop - 20");
		return '';
	}

	my ($settings, $query) = $readers{$name} =~ /(.*; )?(.*)/;

	# Taking a new lock makes a backend read its invalidations.
	return join '', $session->attempt(
		$stop == 1 ? "BEGIN; @{[ $settings // '' ]} DECLARE c NO SCROLL CURSOR FOR $query; FETCH 30 FROM c"
		: 'LOCK unrelated IN ACCESS SHARE MODE; FETCH 60 FROM c');
}

sub run_to_end
{
	my ($name, $session) = @_;

	$control->query("SELECT pg_advisory_unlock($writers{$name}[0] + 60)") if $writers{$name};
	return join '', $session->attempt($writers{$name} ? 'COMMIT' : 'FETCH ALL FROM c; COMMIT');
}

my $later_id;

sub write_later
{
	my ($session) = @_;

	$later_id++;
	return join '', $session->attempt(qq{
		INSERT INTO items VALUES ($later_id, 1, '(1,1)', repeat(md5('$later_id'), 70));
		INSERT INTO lines VALUES ($later_id, $later_id, 1);
		INSERT INTO parts VALUES ($later_id, 1, 1)});
}

# A lock that is left on the relation makes VACUUM give up truncating it.
sub truncates
{
	my ($relation) = @_;
	my $size = $control->query("SELECT pg_relation_size('$relation')");

	return $control->query("VACUUM $relation; SELECT pg_relation_size('$relation') < $size");
}

sub contents
{
	my ($observer) = @_;

	return join '', $observer->attempt(q{
		SELECT test.check_btrees() > 0, count(test.bt_index_check(indexrelid, true))
			FROM pg_index JOIN pg_class ON indrelid = reltoastrelid WHERE relname = 'items';
		SELECT count(*), sum(hashtext(t::text)) FROM items t;
		SELECT count(*), sum(hashtext(t::text)) FROM lines t;
		SELECT count(*), sum(hashtext(t::text)) FROM parts t});
}

# Returns all that was seen, for each statement and for the change, and who looked ahead.
sub round
{
	my ($mode, $change, $sessions, $standby) = @_;
	my $observer = $standby ? $standby->{observer} : $control;
	my $toast = create_tables();
	my @names = sort keys %$sessions;
	my (%seen, %requested);
	my $run_all = sub {
		my ($stop) = @_;
		for my $name (@names)
		{
			$seen{$name}{"rows to stop $stop"} = run_to_stop($name, $sessions->{$name}, $stop);
			$seen{$name}{"locks at stop $stop"} = locks_of($observer, $sessions->{$name});
		}
	};
	my $vacuumed = $change =~ /^VACUUM (\w+)/ ? $1 =~ s/TOAST/$toast/r : undef;

	$later_id = 5000;
	set_mode($_, $mode) for values %$sessions;
	unless ($vacuumed)
	{
		$blocker->query(q{
			BEGIN; LOCK owners, items, lines, parts IN ROW EXCLUSIVE MODE;
			INSERT INTO items VALUES (0, 0, NULL, repeat('x', 3000))});
		$seen{change}{'first wait'} = begin_change($change =~ s/TOAST/$toast/r);
	}
	replay($standby) if $standby;
	$observer->query("SELECT test.evict(test.indexes('{items}') || '{items}')");
	$run_all->(1);

	if ($vacuumed)
	{
		$seen{change}{truncated} = truncates($vacuumed);
	}
	else
	{
		$blocker->query('ROLLBACK');
		$seen{change}{'second wait'} = progress_of_change();
	}
	$seen{change}{replay} = replay($standby) if $standby;

	$run_all->(2);

	for my $name (@names)
	{
		my $session = $sessions->{$name};

		$requested{$name} = blocks_requested_during($observer, sub { $seen{$name}{rest} = run_to_end($name, $session) });
		$seen{$name}{'later writes'} = write_later($standby ? $control : $session);
	}
	$seen{change}{messages} = ($changer->attempt('SELECT'))[1];
	unless ($standby)
	{
		$seen{$_}{'later writes'} .= write_later($sessions->{$_}) for @names;
	}
	replay($standby) if $standby;
	$seen{change}{contents} = contents($observer);
	return (\%seen, \%requested);
}

# Lets the standby get as far as it can.
sub replay
{
	my ($standby) = @_;

	# A commit writes out all that precedes it.
	my $end = $control->query("SELECT pg_logical_emit_message(true, '', '')");

	return await($standby->{observer}, qq{
		SELECT CASE WHEN pg_last_wal_replay_lsn() >= '$end' THEN 'caught up'
			WHEN EXISTS (SELECT FROM pg_locks WHERE NOT granted) THEN 'waiting' END});
}

sub check
{
	my ($group, $change, @arguments) = @_;
	my ($stock) = round('stock', $change, @arguments);
	my ($ours, $requested) = round('forced', $change, @arguments);
	my $label = "$group, $change";

	unlike(join('', map { values %$_ } values %$stock), qr/ERROR|WARNING/, "$label: all succeeds on stock");
	is($stock->{change}{truncated}, 't', "$label: stock lets it truncate") if $change =~ /^VACUUM/;
	isnt($stock->{change}{'first wait'}, 'done', "$label: it is caught half made") if $change !~ /^VACUUM/;
	is_deeply($ours->{change}, $stock->{change}, "$label: it goes as on stock, and amcheck passes");
	for my $name (sort keys %$requested)
	{
		is_deeply($ours->{$name}, $stock->{$name}, "$label: $name has stock's locks, rows and later writes");
		cmp_ok($requested->{$name}, '>', 0, "$label: $name looked ahead");
	}
	return;
}

sub sessions_for
{
	my ($node, $statements) = @_;
	return { map { $_ => PrefetchScan::Session->new($node) } keys %$statements };
}

my $sessions = sessions_for($primary, \%readers);
check('readers', $_, $sessions) for @changes, 'VACUUM TOAST';
$_->quit for values %$sessions;

$sessions = sessions_for($primary, \%writers);
check('writers', $_, $sessions) for @changes[ 0, 4 ], @changes_for_writers, 'VACUUM owners';
$_->quit for values %$sessions;

# Replay waits for a conflicting query for ever.  One old snapshot, which the
# primary has heard of, rules out all conflicts but those over locks.
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf',
	"max_standby_streaming_delay = -1\nhot_standby_feedback = on\nwal_receiver_status_interval = 1s");
$standby->start;
my ($observer, $old_snapshot) = map { PrefetchScan::Session->new($standby) } 1 .. 2;

set_mode($observer, 'stock');
$old_snapshot->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
await($control, 'SELECT backend_xmin FROM pg_stat_replication');
$sessions = sessions_for($standby, \%readers);
check('standby', $_, $sessions, { observer => $observer }) for @changes, 'VACUUM TOAST';

$_->quit for values %$sessions, $observer, $old_snapshot, $control, $blocker, $changer;
log_is_clean($_) for $primary, $standby;
done_testing();
