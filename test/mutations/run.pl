#!/usr/bin/perl
# Shows that the tests notice the loss of each guard.
#
#   perl test/mutations/run.pl [NAME...]
#
# For each patch in this folder, or those named, it patches a copy of the tree
# and runs the test that the patch's header names, which has to fail with the
# message that the header gives.  The variables of "make test" apply.
use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use File::Basename qw(basename);
use File::Temp qw(tempdir);
use FindBin;

my $root = abs_path("$FindBin::Bin/../..");
my @patches = @ARGV ? map { "$FindBin::Bin/$_.patch" } @ARGV : glob "$FindBin::Bin/*.patch";

sub run
{
	my @command = @_;
	system(@command) == 0 or die "failed: @command\n";
	return;
}

sub read_header
{
	my ($patch) = @_;
	open my $file, '<', $patch or die "cannot read $patch: $!\n";
	my %header = map { /^(Test|Fails): (.*)/ } <$file>;
	die "$patch needs a Test: and a Fails: line\n" unless $header{Test} && $header{Fails};
	return %header;
}

# The copy shares what "make test" has fetched, but not its objects or logs.
sub copy_tree
{
	my $copy = tempdir(CLEANUP => 1);

	run('cp', '-a', (grep { -e } map { "$root/$_" }
		qw(Makefile prefetch_scan.control scripts src sql test)), $copy);
	mkdir "$copy/.build";
	symlink $_, "$copy/.build/" . basename($_)
	  for grep { !m{/(objects|logs)$} } glob "$root/.build/*";
	return $copy;
}

my $copy = copy_tree();
my $missed = 0;

chdir $copy or die "cannot enter $copy: $!\n";
for my $patch (@patches)
{
	my %header = read_header($patch);
	my @apply = ('patch', '--silent', '--force', '--strip=1', "--input=$patch");

	if (system(@apply, '--dry-run') != 0)
	{
		printf "%-7s %s\n", 'STALE', basename($patch, '.patch');
		$missed++;
		next;
	}

	run(@apply);
	local $ENV{TESTS} = $header{Test};
	my $output = qx(scripts/test 2>&1);
	my $caught = $? != 0 && $output =~ /^(#\s+Failed test|\+).*\Q$header{Fails}\E/m;
	run(@apply, '--reverse');

	# Its test needs an extension that this server lacks.
	if ($output =~ /^Result: NOTESTS/m)
	{
		printf "%-7s %s\n", 'skipped', basename($patch, '.patch');
		next;
	}
	printf "%-7s %s\n", $caught ? 'caught' : 'MISSED', basename($patch, '.patch');
	print $output unless $caught;
	$missed++ unless $caught;
}
chdir $root;
exit($missed > 0);
