# A backend that may open no more files through AllocateFile() can still scan.
# Look-ahead reads /proc/loadavg before it asks the I/O workers for help.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'max_files_per_process = 64');

plan skip_all => 'needs I/O workers' unless grep { $_ eq 'worker' } io_methods($node);
plan skip_all => 'needs file_fdw' unless has_extension($node, 'file_fdw');
$node->append_conf('postgresql.conf', 'io_method = worker');
$node->restart;

my $session = PrefetchScan::Session->new($node);
my $scan = 'SELECT count(pad) FROM (SELECT pad FROM scattered ORDER BY k) s';

$session->query(q{
	CREATE EXTENSION file_fdw;
	CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
	CREATE FOREIGN TABLE version_file (line text) SERVER files OPTIONS (filename 'PG_VERSION');
	CREATE TABLE scattered (k int, pad text) WITH (fillfactor = 10);
	INSERT INTO scattered SELECT hashint4(i), repeat('x', 500) FROM generate_series(1, 2000) i;
	CREATE INDEX ON scattered (k);
	VACUUM ANALYZE scattered});
set_mode($session, 'default');

# Each cursor keeps a file open.  The loop ends when the server refuses one.
$session->query(q{
	BEGIN;
	DO $$
	DECLARE
		c refcursor;
	BEGIN
		LOOP
			BEGIN
				c := NULL;
				OPEN c FOR SELECT * FROM version_file;
			EXCEPTION WHEN insufficient_resources THEN EXIT;
			END;
		END LOOP;
	END $$;
	SAVEPOINT s});

# Only misses that seem to come from the kernel's cache lead to that look.
my $errors = '';
my $requested = blocks_requested_during(
	$session,
	sub {
		for my $seed (0 .. 60)
		{
			my ($rows, $messages) = $session->attempt(
				"SELECT FROM test.evict('{scattered}'); SET LOCAL prefetch_scan.debug_seed = $seed; $scan; ROLLBACK TO s");
			$errors .= "seed $seed: $rows $messages\n" if $rows ne '2000' || $messages;
		}
	});
is($errors, '', 'every scan returns its rows');
cmp_ok($requested, '>', 0, 'blocks were requested');

$session->quit;
log_is_clean($node);
done_testing();
