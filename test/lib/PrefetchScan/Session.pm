# A connection that stays open between statements and survives their errors.
package PrefetchScan::Session;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);

sub new
{
	my ($class, $node, $database) = @_;
	my $psql =
	  $node->background_psql($database // 'postgres', on_error_stop => 0);

	$psql->set_query_timer_restart;
	my $self = bless { psql => $psql }, $class;
	$self->{pid} = $self->query('SELECT pg_backend_pid()');
	return $self;
}

sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

# Run SQL and return its rows and its messages (errors, warnings, notices).
sub attempt
{
	my ($self, $sql) = @_;
	my $rows = $self->{psql}->query($sql);
	my $messages = $self->{psql}{stderr};

	$self->{psql}{stderr} = '';

	# Line numbers would make equal errors look different.
	$messages =~ s/^psql:<stdin>:\d+: //mg;
	return ($rows, $messages);
}

# Run SQL and return its rows; die on an error or a warning.
sub query
{
	my ($self, $sql) = @_;
	my ($rows, $messages) = $self->attempt($sql);

	croak "$messages\nwhile running: $sql"
	  if $messages =~ /^(ERROR|FATAL|WARNING):/m;
	return $rows;
}

# Send SQL that is going to block.  The next attempt() or query() waits for it
# and returns its output along with its own.
sub start
{
	my ($self, $sql) = @_;
	$self->{psql}->query_until(qr/started\n/, "\\echo started\n$sql;\n");
	return;
}

# End a session whose backend has died.
sub abandon
{
	my ($self) = @_;
	$self->{psql}{run}->finish;
	return;
}

sub quit
{
	my ($self) = @_;
	$self->{psql}->quit;
	return;
}

1;
