# Steps for the clients of Workload.pm on the tables of ledger.sql: writes that
# look ahead, and reads through bitmaps, GiST and out-of-line values.
package PrefetchScan::Ledger;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use PrefetchScan::Generate::Random;
use PrefetchScan::Test;

our @EXPORT = qw(create_ledger ledger_writer_step ledger_reader_step $batch_size);

our $batch_size = 40;

sub create_ledger
{
	my ($node) = @_;
	$node->safe_psql('postgres', slurp_file(dirname(__FILE__) . '/ledger.sql'));
	return;
}

sub random_numbers
{
	my ($limit, $most) = @_;
	return join ',', uniq map { between(0, $limit - 1) } 1 .. magnitude(5, $most);
}

sub start_sql
{
	my $tables = "'{accounts,entries,receipts}'::regclass[]";
	my $toast = "(SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'entries')";

	return mode_sql(pick(qw(forced forced default))), 'SET enable_hashjoin = off; SET enable_mergejoin = off',
	  chance(0.1)
	  ? "SELECT test.evict($tables || $toast || test.indexes($tables || $toast), @{[ pick('true', 'false') ]})"
	  : ();
}

sub random_write
{
	my $ids = random_numbers(6000, 150);
	my $insert = 'INSERT INTO entries AS e (id, account, body)';
	my $rows = "SELECT id, id % 2000 AS account, test.body(id, 0) AS body FROM unnest('{$ids}'::int[]) id";
	my $renew = 'SET version = e.version + 1, body = test.body(e.id, e.version + 1)';
	my $accounts = random_numbers(2000, 40);

	return weighted(
		2 => ["$insert $rows ON CONFLICT DO NOTHING"],
		2 => ["$insert $rows ON CONFLICT (id) DO UPDATE $renew"],
		2 => ["UPDATE entries e $renew WHERE id IN ($ids)"],
		1 => ["UPDATE entries SET account = (account + 7) % 2000, token = DEFAULT WHERE id IN ($ids)"],
		1 => [
			    "MERGE INTO entries e USING ($rows) s ON e.id = s.id WHEN MATCHED THEN UPDATE $renew "
			  . 'WHEN NOT MATCHED THEN INSERT (id, account, body) VALUES (s.id, s.account, s.body)'
		],
		2 => [
			"DELETE FROM accounts WHERE id IN ($accounts)",
			"INSERT INTO accounts SELECT unnest('{$accounts}'::int[]) ON CONFLICT DO NOTHING"
		]);
}

# It prints "committed N" once batch N is safe.
sub ledger_writer_step
{
	my $receipts = pick(
		"INSERT INTO receipts (batch) SELECT :batch FROM generate_series(1, $batch_size)",
		'INSERT INTO receipts (batch) VALUES ' . join(', ', ('(:batch)') x $batch_size),
		"COPY receipts (batch) FROM PROGRAM :'lines'");

	return start_sql(),
	  "SELECT batch, format('seq $batch_size | sed s/.*/%s/', batch) lines FROM nextval('batches') batch \\gset\n",
	  'BEGIN', @{ random_write() }, $receipts,
	  chance(0.2) ? 'ROLLBACK' : ('COMMIT', "SELECT 'committed ' || batch FROM receipts WHERE batch = :batch LIMIT 1"),
	  'SELECT pg_sleep(0.02)';
}

sub ledger_reader_step
{
	my $low = between(0, 5500);
	my $point = sprintf 'point(%d, %d)', between(0, 999), between(0, 999);
	my $columns = pick('e.id, e.version', 'e.id, hashtext(e.body)', 'e.id, substr(e.body, 3000, 8)');
	my $rows = pick(
		"e.id BETWEEN $low AND $low + " . magnitude(20, 500),
		'e.account IN (' . random_numbers(2000, 100) . ')',
		"e.tags @> '{@{[ between(0, 39) ]}}'",
		"e.tags && '{@{[ between(100, 399) ]}}' OR e.account < 30",
		"e.p <@ circle($point, " . between(50, 200) . ')');
	my $filter = pick('', '', "AND e.body LIKE '%a'");
	my $query = weighted(
		6 => "SELECT $columns FROM entries e WHERE ($rows) $filter ORDER BY e.id + 0",
		1 => "SELECT $columns FROM accounts a JOIN entries e ON e.account = a.id WHERE a.id < 100 ORDER BY e.id + 0",
		1 => "SELECT e.p <-> $point FROM entries e WHERE true $filter ORDER BY 1 LIMIT " . magnitude(5, 300),
		1 => "SELECT a.id, $columns FROM entries a JOIN entries e ON e.p <@ circle(a.p, 15) "
		  . "WHERE a.id BETWEEN $low AND $low + 10 ORDER BY 1, 2");

	return start_sql(), 'BEGIN', 'SET LOCAL enable_bitmapscan = on',
	  'SET LOCAL enable_indexscan = ' . pick(qw(on off)),
	  pick("SELECT test.verify(\$q\$$query\$q\$)", "SELECT test.verify_cursor(\$q\$$query\$q\$, false)"),
	  'ROLLBACK';
}

1;
