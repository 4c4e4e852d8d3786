# Queries that read through bitmaps, out-of-line values, GiST and HNSW indexes,
# and many partitions.
#
# Each generator takes the schema and returns a case, as those of Query.pm do.
package PrefetchScan::Generate::Storage;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PrefetchScan::Generate::Query;
use PrefetchScan::Generate::Random;
use PrefetchScan::Generate::Scan;

our @EXPORT = qw(
  with_bitmaps bitmap_query lossy_bitmap_query bitmap_join_query document_query
  document_output_query gist_query gist_join_query hnsw_query partitions_query
);

# The case, planned with bitmap scans in place of index scans.
sub with_bitmaps
{
	my ($case) = @_;
	my %settings = (
		enable_bitmapscan => 'on',
		enable_indexscan => 'off',
		enable_indexonlyscan => 'off',
		enable_sort => 'on');

	return { %$case, method => undef, settings => { %{ $case->{settings} // {} }, %settings } };
}

sub sometimes_hazard
{
	return chance(0.15) ? pick(qw(error volatile)) : undef;
}

sub bitmap_query
{
	my ($schema) = @_;
	my $scan = bitmap_scan(pick(@{ $schema->{tables} }, $schema->{tables}[0]), 'x', row_count());

	# Two conditions must each leave many pages before the planner uses both indexes.
	@$scan{qw(table method columns where)} =
	  ($schema->{tables}[0], 'gin', ['x.w'], [ 'x.grp < ' . between(3, 8), "x.tags @> '{@{[ between(0, 6) ]}}'" ])
	  if chance(0.1);
	add_hazard($scan, sometimes_hazard());
	return { %{ with_bitmaps({ sql => [ statement($scan) ] }) }, method => "bitmap from $scan->{method}" };
}

sub lossy_bitmap_query
{
	my ($schema) = @_;
	my $rows = "SELECT w, row_number() OVER () n FROM $schema->{tables}[0]{name} WHERE grp >= " . between(0, 10);

	return with_bitmaps(
		{
			sql => ["SELECT count(*), sum(w * n) FROM ($rows @{[ limit_sql({}) ]}) q"],
			settings => { work_mem => 64 }
		});
}

# The inner side is a bitmap scan, of up to a hundred rows for each key.
sub bitmap_join_query
{
	my ($schema) = @_;
	my ($large, $spatial) = @{ $schema->{tables} };
	my $probe = weighted(
		3 => sub { probe_scan(pick(@{ $schema->{tables} }), 'y', 'x') },
		2 => sub { probe_scan($large, 'y', 'x', undef, $large->{btrees}[1]) },
		1 => sub { gist_probe_scan($spatial, 'y', 'x') })->();

	$probe->{where} = ['y.p <@ circle(x.p, 2)'] unless @{ $probe->{where} };
	$probe = { %$probe, table => $large, where => ['y.tags @> ARRAY[10 + x.grp]'], fanout => 50 }
	  if chance(0.15);
	push @{ $probe->{where} }, '(' . pop(@{ $probe->{where} }) . ' OR y.id = x.c)' if chance(0.15);

	my $outer = outer_scan($schema->{tables}, $probe);
	$outer->{order} = $probe->{order} = '';
	push @{ $outer->{where} }, 'x.id < 100' unless @{ $outer->{where} };
	add_hazard($outer, sometimes_hazard());
	add_join($outer, $probe, pick('JOIN', 'LEFT JOIN', 'EXISTS', 'NOT EXISTS', 'LATERAL'));
	return with_bitmaps({ sql => [ statement($outer) ] });
}

# Documents from an index scan, a bitmap scan or a join, perhaps through a Sort.
# $columns, if given, replaces what is selected of them.
sub document_rows
{
	my ($schema, $rows, $columns) = @_;
	my $documents = $schema->{documents};
	my $source = pick(qw(index bitmap join));
	my $scan =
	    $source eq 'index' ? any_scan($documents, 'x', $rows)
	  : $source eq 'bitmap' ? bitmap_scan($documents, 'x', $rows)
	  : btree_scan(pick($documents, $schema->{tables}[2]), 'x', $rows);
	my %settings;

	add_hazard($scan, sometimes_hazard());
	add_join($scan, probe_scan($documents, 'y', 'x', '(x.c % 500)', $documents->{btrees}[ between(0, 1) ]),
		pick('JOIN', 'LEFT JOIN'))
	  if $source eq 'join';
	$scan->{columns} = [ $columns =~ s/\@/$source eq 'join' ? 'y' : 'x'/ger ] if $columns;
	($scan->{order}, $settings{enable_sort}) = (pick('x.w % 7', 'x.w DESC', "x.doc -> 'grp'"), 'on')
	  if chance(0.3);

	my $case = { settings => \%settings };
	return ($scan, $source eq 'bitmap' ? with_bitmaps($case) : $case);
}

sub document_query
{
	my ($schema) = @_;
	my ($scan, $case) = document_rows($schema, magnitude(10, 200));

	return { %$case, sql => [ statement($scan) ] };
}

# Nothing in the plan opens the values; the client, a cursor or COPY gets them.
sub document_output_query
{
	my ($schema) = @_;
	my ($scan, $case) = document_rows($schema, magnitude(10, 100), pick('@.id, @.pad', '@.doc', '@.*'));
	my $query = select_sql($scan);
	my $count = magnitude(2, 40);

	return {
		%$case,
		sql => pick(
			["$query LIMIT $count"],
			[ "$query LIMIT $count OFFSET " . magnitude(1, 100) ],
			["COPY ($query LIMIT $count) TO STDOUT"],
			[ "DECLARE one NO SCROLL CURSOR FOR $query", "FETCH $count one", 'MOVE 50 one', 'FETCH 3 one', 'CLOSE one' ])
	};
}

sub gist_query
{
	my ($schema) = @_;
	my $table = $schema->{tables}[1];
	my $scan = other_scan($table, 'x', row_count(), pick(grep { $_->{method} eq 'gist' } @{ $table->{others} }));

	add_hazard($scan, sometimes_hazard());
	return { sql => [ statement($scan) ], method => $scan->{order} ? 'gist by distance' : 'gist' };
}

sub gist_join_query
{
	my ($schema) = @_;
	my $probe = gist_probe_scan($schema->{tables}[1], 'y', 'x');
	my $outer = outer_scan($schema->{tables}, $probe);

	add_hazard($outer, sometimes_hazard());
	add_join($outer, $probe,
		$probe->{order} ? 'LATERAL' : pick('JOIN', 'LEFT JOIN', 'EXISTS', 'NOT EXISTS', 'LATERAL'));
	return { sql => [ statement($outer) ] };
}

sub hnsw_query
{
	my ($schema) = @_;
	my $table = $schema->{tables}[2];
	my $index = pick(grep { $_->{method} eq 'hnsw' } @{ $table->{others} });
	my $scan = other_scan($table, 'x', 0, $index);

	# The neighbours of each of a few rows.
	if (chance(0.2))
	{
		my $inner = other_scan($table, 'y', 0, $index);

		$scan = btree_scan($table, 'x', magnitude(2, 15), $table->{btrees}[0]);
		add_join($scan, { %$inner, order => sprintf($index->{distance}, 'y.v', 'x.v') }, 'LATERAL');
	}
	add_hazard($scan, sometimes_hazard());
	return {
		sql => [ statement($scan) ],
		settings => {
			'hnsw.ef_search' => pick(1, 10, 40, 40, 200),
			'hnsw.iterative_scan' => pick(qw(off off strict_order relaxed_order)),
			'hnsw.max_scan_tuples' => magnitude(10, 500)
		}
	};
}

# An Append or MergeAppend with a few rows in each of its many partitions.
sub partitions_query
{
	my ($schema) = @_;
	my $events = $schema->{events};
	my $scan = btree_scan($events, 'x', magnitude(30, 400), $events->{btrees}[1]);

	if (chance(0.3))
	{
		$scan = btree_scan($schema->{tables}[2], 'x', magnitude(2, 20), $schema->{tables}[2]{btrees}[0]);
		add_join($scan, probe_scan($events, 'y', 'x'), pick('JOIN', 'LEFT JOIN', 'EXISTS', 'LATERAL'));
	}
	add_hazard($scan, sometimes_hazard());
	my $case = { sql => [ statement($scan) ] };
	return chance(0.2) ? with_bitmaps($case) : $case;
}

1;
