# Before stock writes a row, the pages that it needs are in shared buffers.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use Test::More;

my $node = start_node('main', 'shared_buffers = 128MB');
my $session = PrefetchScan::Session->new($node);

# Sparse leaves let small tables have hundreds of them.
set_mode($session, 'stock');
$session->query(q{
	CREATE FUNCTION fill(name text) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE format('INSERT INTO %I (id, owner, code, word)
						SELECT 2 * i, 1 + i * 7919 %% 8000, i * 104729 %% 16001, md5(i::text)
						FROM generate_series(1, 8000) i', name);
	END $$;
	CREATE TABLE owners (id int8 PRIMARY KEY WITH (fillfactor = 10)) WITH (fillfactor = 10);
	INSERT INTO owners SELECT generate_series(1, 8000);

	CREATE TABLE t (id int, gone int, owner int, code int, word text, note int,
					twice int GENERATED ALWAYS AS (2 * code) STORED,
					serial_no serial, identity_no int GENERATED ALWAYS AS IDENTITY,
					token uuid DEFAULT gen_random_uuid());
	ALTER TABLE t DROP gone;
	CREATE TABLE roomy (id int, owner int, code int, word text, note int) WITH (fillfactor = 10);
	CREATE TABLE p (id int, owner int, code int, word text, note int) PARTITION BY RANGE (id);
	CREATE TABLE p1 (note int, word text, code int, owner int, id int);
	ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (8000);
	CREATE TABLE p2 PARTITION OF p DEFAULT PARTITION BY HASH (id);
	CREATE TABLE p20 PARTITION OF p2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE p21 PARTITION OF p2 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE TABLE l (LIKE p) PARTITION BY LIST ((id % 3));
	CREATE TABLE l0 PARTITION OF l FOR VALUES IN (0, NULL);
	CREATE TABLE l1 PARTITION OF l FOR VALUES IN (1, 2);
	SELECT fill(name) FROM unnest('{t, roomy, p, l}'::text[]) name;

	ALTER TABLE t ADD PRIMARY KEY (id) WITH (fillfactor = 10), ADD FOREIGN KEY (owner) REFERENCES owners;
	CREATE INDEX ON t (owner, serial_no) WITH (fillfactor = 10);
	CREATE INDEX ON t (upper(word) DESC) WITH (fillfactor = 10);
	CREATE INDEX ON t (code) WITH (fillfactor = 10) WHERE id % 5 <> 0;
	CREATE INDEX ON t (twice) WITH (fillfactor = 10);
	CREATE INDEX ON t (token) WITH (fillfactor = 10);
	ALTER TABLE roomy ADD PRIMARY KEY (id) WITH (fillfactor = 10);
	CREATE INDEX roomy_code ON roomy (code) WITH (fillfactor = 10);
	ALTER TABLE p ADD PRIMARY KEY (id) WITH (fillfactor = 10), ADD FOREIGN KEY (owner) REFERENCES owners;
	CREATE INDEX ON p (code) WITH (fillfactor = 10);
	CREATE INDEX ON l (code) WITH (fillfactor = 10);

	CREATE TABLE child (id int, parent int) WITH (fillfactor = 10);
	INSERT INTO child SELECT i, 2 + 2 * (i * 7919 % 8000) FROM generate_series(1, 8000) i;
	ALTER TABLE child ADD PRIMARY KEY (id) WITH (fillfactor = 10),
		ADD FOREIGN KEY (parent) REFERENCES p ON DELETE CASCADE ON UPDATE CASCADE;
	CREATE INDEX ON child (parent) WITH (fillfactor = 10);
	CREATE TABLE grandchild WITH (fillfactor = 10) AS
		SELECT 1 + i * 104729 % 8000 AS child FROM generate_series(1, 8000) i;
	ALTER TABLE grandchild ADD FOREIGN KEY (child) REFERENCES child ON DELETE SET NULL;
	CREATE INDEX ON grandchild (child) WITH (fillfactor = 10);
	VACUUM ANALYZE});

my $relations = q{FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')};

# Runs the code in a transaction that is rolled back, and returns the blocks read.
sub cold_reads
{
	my ($mode, $code, $kinds) = @_;
	my $reads = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid) - pg_stat_get_xact_blocks_hit(oid))
		$relations AND relkind::text ~ '[@{[ $kinds // 'ri' ]}]'";

	set_mode($session, $mode);
	$session->query("SELECT test.evict(array_agg(oid::regclass), page_cache => false) $relations");
	my $before = $session->query("BEGIN; $reads");
	$code->();
	my $after = $session->query($reads);
	$session->query('ROLLBACK');
	return $after - $before;
}

# A burst's reads count towards the input, so the rest were waited for one by one.
sub reads_on_demand
{
	my ($mode, $sql) = @_;
	my $plan;
	my $all = cold_reads($mode, sub { $plan = $session->query("EXPLAIN (ANALYZE, BUFFERS, FORMAT YAML) $sql") });
	my ($by_input) = $plan =~ /^ {8}Parent Relationship: "Outer".*?Shared Read Blocks: (\d+)/ms;

	return $all - $by_input;
}

my $numbers = 'FROM generate_series(1, 100) i';
my $row = 'i * 79, i * 157, md5((-i)::text)';
my $new = "(id, owner, code, word) SELECT i * 158 + 1, $row $numbers";
my $mixed = "(id, owner, code, word) SELECT i * 157, $row $numbers";
my $some = "id = ANY (ARRAY(SELECT i * 158 $numbers))";
my $values = join ', ', map { sprintf "(%d, %d, %d, '%x')", $_ * 158 + 1, $_ * 79, $_ * 157, $_ * 40 } 1 .. 100;
my $merge = "USING (SELECT i * 157 AS id, i $numbers) s ON s.id = target.id
	WHEN MATCHED AND i % 4 = 0 THEN DELETE
	WHEN MATCHED THEN UPDATE SET code = 16000 - code
	WHEN NOT MATCHED THEN INSERT (id, owner, code, word) VALUES (s.id, $row)";

for my $case (
	[ 'INSERT from a query', "INSERT INTO t $new" ],
	[ 'INSERT from VALUES', "INSERT INTO t (id, owner, code, word) VALUES $values" ],
	[ 'INSERT from unnest', "INSERT INTO roomy SELECT k, 1, k FROM unnest(ARRAY(SELECT i * 158 + 1 $numbers)) k" ],
	[ 'INSERT into ranges and hashes', "INSERT INTO p $new" ],
	[ 'INSERT into lists', "INSERT INTO l $new" ],
	[ 'DO NOTHING', "INSERT INTO t $mixed ON CONFLICT DO NOTHING" ],
	[ 'DO UPDATE', "INSERT INTO t $mixed ON CONFLICT (id) DO UPDATE SET code = excluded.code + t.owner" ],
	[ 'DO UPDATE in partitions', "INSERT INTO p $mixed ON CONFLICT (id) DO UPDATE SET code = excluded.code" ],
	[ 'UPDATE of keys', "UPDATE t SET code = 16000 - code, owner = 8001 - owner WHERE $some" ],
	[ 'UPDATE on full pages', "UPDATE t SET note = 1 WHERE $some" ],
	[ 'UPDATE across partitions', "UPDATE l SET id = id + 1, code = 16000 - code WHERE $some" ],
	[ 'MERGE', "MERGE INTO p target $merge" ],
	[ 'DELETE that cascades twice', "DELETE FROM p WHERE $some" ])
{
	my ($name, $sql) = @$case;
	my $ours = reads_on_demand('forced', $sql);
	my $stock = reads_on_demand('stock', $sql);

	cmp_ok($ours, '<', $stock / 4, "$name: $ours of $stock reads are left");
}

cmp_ok(reads_on_demand('forced', "INSERT INTO t (id, owner, code, word) VALUES (4001, 4000, 4000, 'a')"),
	'<', 8, 'a single row has its pages loaded together');

cold_reads(
	'forced',
	sub {
		my $fetched = "SELECT pg_stat_get_xact_blocks_fetched('roomy_code'::regclass)";
		my $before = $session->query($fetched);

		$session->query("UPDATE roomy SET note = 1, code = code WHERE $some");
		cmp_ok($session->query($fetched) - $before, '<', 5, 'a HOT update reads no leaf');
	});

# Its first row fails, by which time the leaves for those that follow are loaded.
for my $table (qw(roomy p))
{
	my $data = join '', map { sprintf "%d\t%d\n", $_ == 1 ? 2 : $_ * 400 + 1, $_ * 900 } 1 .. 16;
	my %reads = map {
		$_ => cold_reads(
			$_,
			sub {
				my (undef, $error) = $session->attempt(
					"SAVEPOINT s; COPY $table (id, code) FROM STDIN;\n$data\\.\nROLLBACK TO s");
				like($error, qr/duplicate key.*COPY $table, line 1$/s, "COPY $table fails in line 1");
			},
			'i')
	} qw(forced stock);
	cmp_ok($reads{forced} - $reads{stock}, '>=', 15, "COPY $table reads ahead for its batch");
}

# After the wide row, a batch fills the large hole, then the small one before it,
# and then new pages.  A deferred key shows whether every row was looked at.
$session->query(q{
	CREATE TABLE holes (id int PRIMARY KEY, owner int REFERENCES owners INITIALLY DEFERRED,
						pad text STORAGE PLAIN DEFAULT repeat('.', 700));
	INSERT INTO holes SELECT -generate_series(1, 330);
	DELETE FROM holes WHERE id >= -5 OR (ctid::text::point)[0] BETWEEN 10 AND 19});
$session->query('VACUUM (INDEX_CLEANUP on) holes');
$session->query("INSERT INTO holes VALUES (0, NULL, repeat('.', 6000))");
cold_reads(
	'forced',
	sub {
		my $reads = "SELECT pg_stat_get_xact_blocks_fetched(t) - pg_stat_get_xact_blocks_hit(t) FROM to_regclass('owners') t";

		# Locking a row needs the visibility map, which is not read ahead.
		$session->query("SELECT test.pg_prewarm('owners', fork => 'vm')");
		my $before = $session->query("COPY holes (id, owner) FROM STDIN;\n"
			  . join('', map { "$_\t@{[ $_ * 31 ]}\n" } 1 .. 250) . "\\.\n$reads");

		is($session->query("SELECT min(id) > 50 FROM holes WHERE id > 0 AND ctid < '(1,0)'"),
			't', 'a batch is stored out of order');
		is($session->query("SET CONSTRAINTS ALL IMMEDIATE; $reads"), $before, '... and all of its keys are read ahead');
	});

# Without force, it takes a device that has to be waited for.
sub requested
{
	my ($mode, @statements) = @_;

	set_mode($session, $mode);
	return blocks_requested_during($session,
		sub { $session->query($_) for 'BEGIN', @statements, 'ROLLBACK' });
}

my $indexes = $session->query("SELECT string_agg(relname, ',') $relations");
my $copy = "COPY t (id, owner, code) FROM STDIN;\n"
  . join('', map { sprintf "%d\t%d\t%d\n", $_ * 158 + 1, $_ * 79, $_ * 157 } 1 .. 100) . "\\.\nSELECT";
my @singles = map { "INSERT INTO t (id, owner, code) VALUES ($_ * 158 + 1, $_ * 79, $_ * 157)" } 1 .. 60;

for my $case ([ 'a batch', "INSERT INTO t $new" ], [ 'COPY', $copy ], [ 'a series of rows', @singles ])
{
	my ($name, @statements) = @$case;

	evict($session, $indexes);
	cmp_ok(requested('default', @statements), '>', 0, "$name looks ahead when cold");
	$session->query("SELECT test.evict(array_agg(oid::regclass), page_cache => false) $relations");
	is(requested('stock', @statements), 0, "$name does not when switched off");
}
requested('default', "INSERT INTO roomy $new");
is(requested('default', "INSERT INTO roomy $new"), 0, 'a cached write reads nothing ahead');

$session->quit;
log_is_clean($node);
done_testing();
