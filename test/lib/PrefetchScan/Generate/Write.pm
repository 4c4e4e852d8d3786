# Random writes to the tables of write.sql.
#
# A case's {setup} gives its target triggers and defaults, or picks a role, for
# the one transaction.  Its {checks} show the tables afterwards, and its {cleanup}
# shows the sequence and the random numbers, which an error does not roll back.
#
# The first run leaves dead rows behind, so statements fix the order of their
# rows: triggers and RETURNING must then agree with the second run's.
package PrefetchScan::Generate::Write;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use PrefetchScan::Generate::Hazard;
use PrefetchScan::Generate::Random;

our @EXPORT = qw(
  write_tables_sql insert_case upsert_case update_case delete_case merge_case
  copy_case single_rows_case nested_write_case joined_write_case claim_case
  ctid_delete_case
);

my $columns = 'k, r, parent, tag, v';

sub write_tables_sql
{
	my @keys = map {
		"ALTER TABLE $_ ADD FOREIGN KEY (parent) REFERENCES parents ON UPDATE CASCADE ON DELETE "
		  . pick('CASCADE', 'CASCADE', 'CASCADE', 'SET NULL')
		  . ($_ eq 'plain' ? ' DEFERRABLE' : '')
	} qw(plain parted);

	return slurp_file(dirname(__FILE__) . '/write.sql'), @keys, 'VACUUM ANALYZE parents, plain, parted';
}

# Rows with distinct keys, of which this share exists already.  A few batches
# have a row or two that break a rule.
sub random_rows
{
	my ($existing, $count) = @_;
	my @rows = map {
		{
			k => 2 * $_ + (chance($existing) ? 0 : 1),
			r => between(-1, 2000),
			parent => chance(0.05) ? 'NULL' : between(0, 999),
			tag => sprintf('%08X', rand 2**32),
			v => 0
		}
	} uniq map { between(0, 1999) } 1 .. $count // magnitude(3, 150);

	for (1 .. weighted(15 => 0, 3 => 1, 1 => 2))
	{
		my $row = pick(@rows);
		%$row = (
			%$row,
			@{  pick(
					[ k => $row->{k} & ~1 ],
					[ k => $rows[0]{k} ],
					[ k => 20000 ],    # has no partition
					[ parent => 5000 ],
					[ v => -1 ],
					[ r => -1, v => 1 ],    # an index's expression divides by zero
					[ v => 2 ],    # the policy forbids it
					[ r => 4000 ])    # a source that computes "r" divides by zero
			});
	}
	return @rows;
}

# The rows as a FROM item called "s".
sub source_sql
{
	my (@rows) = @_;
	my %type = (k => 'int', r => 'int', parent => 'int', tag => 'text', v => 'int');
	my @names = split /, /, $columns;
	my @arrays = map {
		my $name = $_;
		"'{" . join(',', map { $_->{$name} } @rows) . "}'::$type{$name}\[]"
	} @names;

	return 'unnest(' . join(', ', @arrays) . ") s ($columns)";
}

sub values_sql
{
	my (@rows) = @_;
	return 'VALUES ' . join ', ', map { "($_->{k}, $_->{r}, $_->{parent}, '$_->{tag}', $_->{v})" } @rows;
}

# The rows in one of the forms in which applications send them.  Returns a WITH
# clause, which may be empty, and a FROM item called "s".
sub any_source_sql
{
	my (@rows) = @_;
	my $objects = join ',', map {
		qq({"k":$_->{k},"r":$_->{r},"parent":@{[ lc $_->{parent} ]},"tag":"$_->{tag}","v":$_->{v}})
	} @rows;
	my $type = pick('int', 'int', 'int', 'test.traced');
	my $values = values_sql(@rows) =~ s/NULL/NULL::int/gr;
	my $arrays = source_sql(@rows);

	return @{
		pick(
			[ '', $arrays ],
			[ '', "($values) s ($columns)" ],
			[ '', "jsonb_to_recordset('[$objects]') s (k int, r $type, parent int, tag text, v int)" ],
			[ '', "(SELECT k::text::int, r, parent, tag, v FROM $arrays) s" ],
			[ '', "(SELECT k, max(r), min(parent), min(tag), min(v) FROM $arrays GROUP BY k ORDER BY k) s ($columns)" ],
			[ "WITH s ($columns) AS @{[ pick('', 'MATERIALIZED') ]} ($values) ", 's' ])
	};
}

# The zone that it shows may have been set by the last row's trigger.
sub zoned_tag_sql
{
	my $time = "timestamptz '2020-01-01 00:00+00' + s.k * interval '1 s'";
	return pick("($time)::text", "JSON_OBJECT('at': to_timestamp(s.k) RETURNING jsonb)::text");
}

sub query_sql
{
	my (@rows) = @_;
	my $r = weighted(
		5 => 's.r',
		2 => 's.r + 0 / (s.r - 4000)',
		1 => "test.trace('r', s.r)",
		2 => through_domain('s.r'),
		1 => sometimes_not_a_number('s.r'),
		1 => 'rows_of_parent(s.parent % 3)',
		1 => '(SELECT max(y.w) FROM t1 y WHERE y.id = s.k)');
	my $join = chance(0.25) ? 'LEFT JOIN LATERAL (SELECT y.w FROM t2 y WHERE y.id = s.r LIMIT 1) y ON true' : '';
	my $tag = chance(0.2) ? zoned_tag_sql() : 's.tag';

	return "SELECT s.k, $r, s.parent, $tag, s.v FROM @{[ source_sql(@rows) ]} $join";
}

sub insert_sql
{
	my ($target, @rows) = @_;
	return "INSERT INTO $target AS x ($columns) " . pick(\&values_sql, \&query_sql, \&query_sql)->(@rows);
}

sub returning_sql
{
	return pick('', ' RETURNING x.id, x.k, x.r, x.luck', " RETURNING x.k, test.trace('returning', x.id)");
}

# Some existing rows, in the order of one index.
sub rows_sql
{
	my ($column, $values) = @{ pick([ 'id', 2000 ], [ 'k', 4000 ], [ 'parent', 1000 ]) };
	my $count = magnitude(3, 100);
	my $low = between(0, $values - $count);

	return "x.$column BETWEEN $low AND $low + $count" if chance(0.5);
	return "x.$column = ANY ('{" . join(',', map { between(0, $values) } 1 .. $count) . "}')";
}

sub assignment_sql
{
	return weighted(
		2 => 'pad = NULL',    # HOT
		3 => 'tag = reverse(x.tag), r = x.r + 3',
		2 => 'parent = (x.parent + 500) % ' . pick(1000, 1000, 1000, 1020),
		2 => 'k = (x.k + 2001) % 4000',    # to another partition
		1 => 'id = DEFAULT, luck = DEFAULT, token = DEFAULT',
		1 => "r = test.trace('set', x.r) + 1",
		1 => 'r = ' . through_domain('x.r + 1'),
		1 => 'r = 5 + 0 / (x.r % 50)');
}

sub trigger_sql
{
	my ($target, $name) = @_;
	my $events = 'INSERT OR UPDATE OR DELETE';
	my @transitions = map { sprintf $_, $target } 'INSERT ON %s REFERENCING NEW', 'UPDATE ON %s REFERENCING NEW',
	  'DELETE ON %s REFERENCING OLD';
	my $action = pick(qw(none skip change sequence advance parent settings settings));
	my $call = "FOR EACH ROW @{[ pick('', '', 'WHEN (pg_trigger_depth() = 0)') ]} "
	  . "EXECUTE FUNCTION traced('$action', '${target}_id_seq')";

	return weighted(
		3 => "CREATE TRIGGER before_$name BEFORE $events ON $target $call",
		3 => "CREATE TRIGGER after_$name AFTER $events ON $target $call",
		1 => "CREATE CONSTRAINT TRIGGER deferred_$name AFTER $events ON $target INITIALLY DEFERRED $call",
		2 => "CREATE TRIGGER joining_$name AFTER @{[ pick(@transitions) ]} TABLE changed "
		  . 'EXECUTE FUNCTION joins_changed()',
		1 => "CREATE TRIGGER statement_$name AFTER INSERT ON $target REFERENCING NEW TABLE changed "
		  . 'EXECUTE FUNCTION traced_statement()');
}

sub default_sql
{
	my ($target) = @_;
	return "ALTER TABLE $target ALTER " . pick(
		'token SET DEFAULT gen_random_uuid()',
		'token SET DEFAULT gen_random_uuid()',
		'luck SET DEFAULT random() * 1000',
		"luck SET DEFAULT currval('${target}_id_seq')",
		"luck SET DEFAULT test.trace('default', currval('${target}_id_seq')::int)");
}

# What is there, and a hash of all that this transaction wrote.
sub checksum_sql
{
	my ($table, $row) = @_;
	return "SELECT count(*), sum(id), sum(hash_record(($row))) FILTER (WHERE age(xmin) <= 0) FROM $table";
}

# $generate returns the statements for a target.
sub write_case
{
	my ($generate, %options) = @_;
	my $target = pick('plain', 'plain', 'parted');
	my @sql = $generate->($target);
	my @written = $options{tables} ? @{ $options{tables} } : $target;
	my @setup = "SELECT setval('${target}_id_seq', 5000), setseed(0.5), pg_current_xact_id() IS NULL";

	push @setup, map { trigger_sql($target, $_) } 1 .. weighted(6 => 0, 3 => 1, 1 => 2);
	push @setup, "CREATE TRIGGER zone BEFORE INSERT ON $target FOR EACH ROW EXECUTE FUNCTION traced('settings')"
	  if "@sql" =~ /timestamp/ && chance(0.5);
	push @setup, default_sql($target) if chance(0.3);
	push @setup, 'SET CONSTRAINTS ALL DEFERRED' if chance(0.2);
	push @setup, 'SET LOCAL ROLE writer' if !$options{bypass_policies} && chance(0.2);

	return {
		setup => \@setup,
		sql => [ @sql, 'SET CONSTRAINTS ALL IMMEDIATE' ],
		checks => [
			'RESET ROLE', checksum_sql('parents', 'id, v'),
			map { checksum_sql($_, "id, $columns, luck, pad, token IS NULL") } @written
		],
		cleanup => [ "SELECT currval('${target}_id_seq'), random()", @{ $options{cleanup} // [] } ],
		tables => [ 'parents', @written ],
		indexes => 8,
		writes => 1
	};
}

sub insert_case
{
	return write_case(
		sub {
			my $insert = insert_sql($_[0], random_rows(0));
			return weighted(
				6 => $insert . returning_sql(),
				1 => "WITH written AS ($insert RETURNING x.id, x.k) SELECT * FROM written LIMIT 3");
		});
}

sub upsert_case
{
	my $action = pick(
		'DO NOTHING', '(k) DO NOTHING',
		'(k) DO UPDATE SET ' . assignment_sql(),
		'(k) DO UPDATE SET r = excluded.r, tag = excluded.tag WHERE x.r % 2 = 0');

	return write_case(sub { insert_sql($_[0], random_rows(0.6)) . " ON CONFLICT $action" . returning_sql() });
}

sub update_case
{
	my $source = source_sql(sort { $a->{k} <=> $b->{k} } random_rows(0.9));
	my $parents = 'UPDATE parents x SET id = id + 1000 WHERE id BETWEEN 0 AND ' . magnitude(2, 40);

	return write_case(sub { $parents }, tables => [qw(plain parted)]) if chance(0.1);
	return write_case(
		sub {
			weighted(
				3 => "UPDATE $_[0] x SET @{[ assignment_sql() ]} WHERE " . rows_sql(),
				1 => "UPDATE $_[0] x SET r = s.r, parent = s.parent, v = s.v FROM $source WHERE x.k = s.k")
			  . returning_sql();
		});
}

sub delete_case
{
	my $parents = join ',', map { between(0, 999) } 1 .. magnitude(2, 50);

	return write_case(sub { "DELETE FROM $_[0] x WHERE " . rows_sql() . returning_sql() }) if chance(0.3);
	return write_case(sub { "DELETE FROM parents WHERE id IN ($parents)" . pick('', ' RETURNING id') },
		tables => [qw(plain parted)]);
}

sub merge_case
{
	my $source = source_sql(sort { $a->{k} <=> $b->{k} } random_rows(0.5));
	my @actions = (
		chance(0.4) ? 'WHEN MATCHED AND x.r % 3 = 0 THEN ' . pick('DELETE', 'DO NOTHING') : (),
		'WHEN MATCHED THEN UPDATE SET ' . pick('r = s.r, parent = s.parent', assignment_sql()),
		"WHEN NOT MATCHED @{[ pick('', 'AND s.r <> 4000') ]} THEN INSERT ($columns) "
		  . "VALUES (s.k, @{[ pick('s.r + 0 / (s.r - 4000)', through_domain('s.r')) ]}, s.parent, s.tag, s.v)");

	return write_case(sub { "MERGE INTO $_[0] x USING $source ON x.k = s.k @actions" . returning_sql() });
}

# UPDATE, DELETE and MERGE for a list of keys, perhaps within a larger statement.
sub joined_write_case
{
	my @rows = sort { $a->{k} <=> $b->{k} } random_rows(0.85);
	my ($with, $source) = any_source_sql(@rows);
	my $set = pick('r = s.r, parent = s.parent, v = s.v', 'tag = s.tag', assignment_sql());
	my $keys = join ',', map { $_->{k} } @rows;

	my $generate = sub {
		my ($target) = @_;
		my $write = pick(
			"UPDATE $target x SET $set FROM $source WHERE x.k = s.k",
			"DELETE FROM $target x USING $source WHERE x.k = s.k",
			"MERGE INTO $target x USING $source ON x.k = s.k WHEN MATCHED THEN UPDATE SET $set "
			  . "WHEN NOT MATCHED THEN INSERT ($columns) VALUES (s.k, s.r, s.parent, s.tag, s.v)");
		my $reader = 'SELECT w.k, p.v FROM w LEFT JOIN parents p ON p.id = w.parent ORDER BY 1, 2';

		return @{
			weighted(
				6 => [ $with . $write . returning_sql() ],
				2 => ["WITH w AS ($with$write RETURNING x.k, x.parent) $reader"],
				1 => [
					"PREPARE write (int[]) AS UPDATE $target x SET r = x.r + 1 FROM unnest(\$1) s (k) WHERE x.k = s.k",
					'SET LOCAL plan_cache_mode = force_generic_plan',
					"EXECUTE write ('{$keys}')"
				])
		};
	};

	return write_case($generate, cleanup => ['DEALLOCATE ALL']);
}

# A job queue's statement.  Rows past the limit must not be locked.
sub claim_case
{
	my $low = between(0, 3000);
	my $lock = pick('FOR UPDATE SKIP LOCKED', 'FOR UPDATE SKIP LOCKED', 'FOR NO KEY UPDATE');
	my $target;
	my $case = write_case(
		sub {
			($target) = @_;
			my $jobs = "SELECT k FROM $target WHERE k > $low AND r % 3 > 0 ORDER BY k LIMIT " . magnitude(2, 100);

			return "WITH jobs AS ($jobs $lock) "
			  . pick("UPDATE $target x SET @{[ assignment_sql() ]} FROM", "DELETE FROM $target x USING")
			  . ' jobs WHERE x.k = jobs.k' . returning_sql();
		});

	push @{ $case->{checks} },
	  "SELECT count(*), sum(k) FROM $target WHERE xmax = pg_current_xact_id()::xid AND age(xmin) > 0";
	return $case;
}

sub ctid_delete_case
{
	my $parents = 'SELECT ctid FROM parents WHERE id > ' . between(0, 950) . ' ORDER BY id LIMIT ' . magnitude(2, 50);

	return write_case(sub { 'DELETE FROM parents WHERE ctid ' . pick("= ANY (ARRAY($parents))", "IN ($parents)") },
		tables => [qw(plain parted)]);
}

sub copy_case
{
	my @lines = map { join ',', @$_{ split /, /, $columns } } random_rows(0);
	my $options = "FORMAT csv, NULL 'NULL'";

	if (chance(0.15))
	{
		$lines[ rand @lines ] =~ s/^/x/;
		$options .= pick('', ', ON_ERROR ignore');
	}
	my $filter = pick('', '', '', 'WHERE r % 4 > 0', "WHERE test.trace('where', k) > 0");

	return write_case(sub { join "\n", "COPY $_[0] ($columns) FROM STDIN ($options) $filter;", @lines, '\.' },
		bypass_policies => 1);
}

# Writes that read their own table, that go through a view, that are part of a
# larger statement, or that follow one which was rolled back.
sub nested_write_case
{
	my $generate = sub {
		my ($target) = @_;
		my $insert = insert_sql($target, random_rows(0));
		my $failing = insert_sql($target, random_rows(0.1));
		my $restart = "SELECT setval('${target}_id_seq', 6000), setseed(0.25)";
		my $low = between(0, 3800);
		my $old_rows = "k BETWEEN $low AND $low + " . magnitude(10, 200);

		return @{
			pick(
				["INSERT INTO $target ($columns) SELECT k + 1, r, parent, tag, v FROM $target WHERE $old_rows"],
				[   "WITH gone AS (DELETE FROM $target WHERE $old_rows RETURNING *) "
					  . "INSERT INTO $target AS x ($columns) SELECT $columns FROM gone" . returning_sql()
				],
				["WITH written AS ($insert RETURNING x.k) UPDATE $target x SET r = r + 1 WHERE $old_rows"],
				[ $insert =~ s/INTO $target/INTO ${target}_view/r . returning_sql() ],
				[ 'SAVEPOINT s', $failing, 'ROLLBACK TO s', $restart, $insert ],
				[   "DO \$\$BEGIN $failing; EXCEPTION WHEN OTHERS THEN RAISE INFO 'caught %', SQLERRM; END\$\$",
					$restart, "DELETE FROM $target WHERE $old_rows"
				])
		};
	};

	return write_case($generate);
}

sub single_rows_case
{
	return write_case(
		sub {
			my ($target) = @_;
			return map {
				weighted(
					5 => "INSERT INTO $target AS x ($columns) " . values_sql($_) . returning_sql(),
					1 => "UPDATE $target x SET @{[ assignment_sql() ]} WHERE k = $_->{k} - 1")
			} random_rows(0, between(2, 10));
		});
}

1;
