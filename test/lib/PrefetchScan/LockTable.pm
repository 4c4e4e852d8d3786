# Fills the server's shared lock table, so that a statement has few locks left to take.
package PrefetchScan::LockTable;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';

our @EXPORT = qw(@small_lock_table create_ballast use_up_fast_path fill_lock_table empty_lock_table);

our @small_lock_table = ('max_locks_per_transaction = 10', 'max_connections = 10');

# A backend keeps its first weak locks to itself.  Locks on these use up those places.
my @ballast = map { "ballast_$_" } 1 .. 20;

sub create_ballast
{
	my ($session) = @_;
	$session->query(join '', map { "CREATE TABLE $_ ();" } @ballast);
	return;
}

# Within a transaction.  From here on, each of its new locks needs the shared table.
sub use_up_fast_path
{
	my ($session) = @_;
	$session->query('LOCK ' . join(', ', @ballast) . ' IN ACCESS SHARE MODE');
	return;
}

# The session holds advisory locks in all places but so many.
sub fill_lock_table
{
	my ($session, $free) = @_;
	$session->query(qq{
		DO \$\$ DECLARE key bigint := 0; BEGIN
			LOOP key := key + 1; PERFORM pg_advisory_lock(key); END LOOP;
		EXCEPTION WHEN out_of_memory THEN
			FOR i IN 1 .. $free LOOP PERFORM pg_advisory_unlock(i::bigint); END LOOP;
		END \$\$});
	return;
}

sub empty_lock_table
{
	my ($session) = @_;
	$session->query('SELECT pg_advisory_unlock_all()');
	return;
}

1;
