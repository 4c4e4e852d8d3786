# The usual ways to write a batch, or to find the head of a queue, have most of
# their pages read ahead.
use strict;
use warnings FATAL => 'all';

use PrefetchScan::Test;
use PrefetchScan::Work;
use Test::More;

my $node = start_metered_node('main', 'shared_buffers = 128MB', 'enable_hashjoin = off', 'enable_mergejoin = off',
	'enable_memoize = off', 'enable_material = off');
my $session = PrefetchScan::Session->new($node);

set_mode($session, 'stock');

# Only the {tables} start cold, and the statement needs a hundred or more of their pages.
# {before} runs first in its transaction, and {result} last.
sub check
{
	my ($name, $sql, %case) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my %work;

	for my $mode (qw(stock forced))
	{
		$session->query('VACUUM ' . join ', ', @{ $case{tables} });
		$session->query("BEGIN; @{[ $case{before} // 'SELECT' ]}");
		$work{$mode} = measure($session, $mode, $sql, @{ $case{tables} });
		$work{$mode}{output} .= $session->query("@{[ $case{result} // '' ]}; ROLLBACK");
	}

	my ($stock, $ours) = @work{qw(stock forced)};
	my $used = $ours->{requested} - $ours->{unused};

	note "$name: $ours->{read} blocks, stock $stock->{read}; $ours->{requested} requested, $ours->{unused} unused";
	cmp_ok($stock->{read}, '>=', 100, "$name: stock reads many pages");
	is($ours->{output}, $stock->{output}, "$name: stock's result");
	cmp_ok($used, '>=', 0.75 * $stock->{read}, "$name: most pages are read ahead");
	cmp_ok($ours->{read}, '<=', 1.25 * $stock->{read} + 64, "$name: and few others");
	return;
}

# A forced run requests cached blocks too, so that is weak proof for the pages that a write
# itself needs.  A burst's reads count towards the write's input; the rest were waited for one by one.
sub check_write
{
	my ($name, $sql, %case) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	check($name, $sql, %case);
	my ($stock, $ours) = map {
		my $work = measure($session, $_, "BEGIN; EXPLAIN (ANALYZE, BUFFERS, FORMAT YAML) $sql; ROLLBACK", @{ $case{tables} });
		my ($by_input) = $work->{output} =~ /^ {8}Parent Relationship: "Outer".*?Shared Read Blocks: (\d+)/ms;

		$work->{read} - $by_input;
	} qw(stock forced);

	note "$name: the write waits for $ours blocks, stock for $stock";
	cmp_ok($ours, '<', $stock / 4, "$name: the write waits for few pages");
	return;
}

# The rows at the head are dead only to the transaction that has deleted them, so no scan can mark their entries.
$session->query(q{
	CREATE TABLE jobs WITH (fillfactor = 10) AS
		SELECT i AS id, i * 7919 % 2000 AS due, repeat('x', 400) AS pad FROM generate_series(1, 2000) i;
	CREATE INDEX ON jobs (due);
	ANALYZE jobs});
my %queue = (tables => ['jobs'], before => 'DELETE FROM jobs WHERE due < 300');
check('LIMIT 1 behind dead rows', 'SELECT id FROM jobs ORDER BY due LIMIT 1', %queue);
check('LIMIT 1 FOR UPDATE behind dead rows', 'SELECT id FROM jobs ORDER BY due LIMIT 1 FOR UPDATE SKIP LOCKED', %queue);
check('min() behind dead rows', 'SELECT min(due) FROM jobs', %queue);

my @ids = map { 1 + $_ * 7919 % 4000 } 1 .. 200;
my $values = join ', ', map { "($_)" } @ids;
my $json = '[' . join(', ', map { qq({"id": $_}) } @ids) . ']';

$session->query(qq{
	CREATE TABLE totals WITH (fillfactor = 10) AS SELECT i AS id, 0 AS n, repeat('x', 200) AS pad FROM generate_series(1, 4000) i;
	ALTER TABLE totals ADD PRIMARY KEY (id) WITH (fillfactor = 10);
	CREATE TABLE batch (id) AS VALUES $values;
	ANALYZE totals, batch});
my %totals = (tables => ['totals'], result => 'SELECT count(*), sum(id * n) FROM totals');
my %sources = (
	VALUES => "(VALUES $values) s (id)",
	unnest => "unnest('{@{[ join ',', @ids ]}}'::int[]) s (id)",
	jsonb_to_recordset => "jsonb_to_recordset('$json') s (id int)",
	'a grouped subquery' => '(SELECT id, count(*) FROM batch GROUP BY id) s',
	'a WITH query' => 's');
my %writes = (
	UPDATE => 'UPDATE totals t SET n = n + 1 FROM %s WHERE t.id = s.id',
	DELETE => 'DELETE FROM totals t USING %s WHERE t.id = s.id',
	MERGE => 'MERGE INTO totals t USING %s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = n + 1');
for my $source (sort keys %sources)
{
	my $with = $source eq 'a WITH query' ? 'WITH s AS MATERIALIZED (TABLE batch) ' : '';

	check("$_ joined to $source", $with . sprintf($writes{$_}, $sources{$source}), %totals) for sort keys %writes;
}

$session->query(qq{
	CREATE TABLE votes (id int);
	CREATE FUNCTION count_votes() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN @{[ sprintf $writes{UPDATE}, 'added s' ]}; RETURN NULL; END';
	CREATE TRIGGER count_votes AFTER INSERT ON votes REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_votes()});
check('UPDATE joined to a transition table', 'INSERT INTO votes TABLE batch', %totals);

$session->query(q{
	CREATE TABLE notes WITH (fillfactor = 10) AS
		SELECT 1 + i * 104729 % 4000 AS total, repeat('x', 200) AS pad FROM generate_series(1, 4000) i;
	CREATE INDEX ON notes (total) WITH (fillfactor = 10);
	ALTER TABLE notes ADD FOREIGN KEY (total) REFERENCES totals ON DELETE CASCADE;
	ANALYZE notes});
my $tids = $session->query('SELECT array_agg(t.ctid) FROM totals t JOIN batch USING (id)');
check_write('DELETE by ctid with a cascade', "DELETE FROM totals WHERE ctid = ANY ('$tids')",
	tables => [qw(totals notes)], result => 'SELECT count(*), sum(total) FROM notes');

$session->query(q{
	CREATE TABLE receipts (total int REFERENCES totals, seen bool);
	CREATE FUNCTION mark_seen() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.seen := true; RETURN NEW; END';
	CREATE TRIGGER mark_seen BEFORE INSERT ON receipts FOR EACH ROW EXECUTE FUNCTION mark_seen()});
check_write('foreign keys behind a trigger that passes rows', 'INSERT INTO receipts TABLE batch',
	tables => ['totals'], result => 'SELECT count(*) FROM receipts WHERE seen');

$session->query(q{
	CREATE TABLE blobs (id int, seen int, body text STORAGE EXTERNAL);
	INSERT INTO blobs SELECT i, i * 7919 % 600, repeat(md5(i::text), 280) FROM generate_series(1, 600) i;
	CREATE INDEX ON blobs (seen);
	ANALYZE blobs});
my %blobs = (tables => ['blobs'], result => 'SELECT count(*), sum(length(body)) FROM blobs');
check_write('DELETE of out-of-line values', 'DELETE FROM blobs WHERE seen < 100', %blobs);
check_write('DELETE of out-of-line values by ctid',
	'DELETE FROM blobs WHERE ctid IN (SELECT ctid FROM blobs ORDER BY seen LIMIT 100)', %blobs);
check_write('UPDATE that replaces out-of-line values', "UPDATE blobs SET body = 'gone' WHERE seen < 100", %blobs);

$session->quit;
log_is_clean($node);
done_testing();
