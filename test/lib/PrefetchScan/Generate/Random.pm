# Random choices for the generators.  All of them come from rand(), so srand()
# fixes them.
package PrefetchScan::Generate::Random;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use List::Util qw(pairs pairkeys sum);

our @EXPORT = qw(pick chance between magnitude weighted);

sub pick
{
	return $_[ int rand @_ ];
}

sub chance
{
	my ($probability) = @_;
	return rand() < $probability;
}

sub between
{
	my ($low, $high) = @_;
	return int($low + rand($high - $low + 1));
}

# Like between(), but every order of magnitude is equally likely.
sub magnitude
{
	my ($low, $high) = @_;
	return int($low * (($high + 1) / $low)**rand());
}

# weighted(3 => 'often', 1 => 'seldom')
sub weighted
{
	my @choices = @_;
	my $point = rand sum(pairkeys @choices);

	for my $choice (pairs @choices)
	{
		$point -= $choice->key;
		return $choice->value if $point < 0;
	}
	return $choices[-1];
}

1;
