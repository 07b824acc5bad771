# Usage: listen.pl PATH COMMAND...
# Runs COMMAND while listening on a new Unix socket at PATH.
use strict;
use warnings;
use IO::Socket::UNIX;

my ($path, @command) = @ARGV;
my $server = IO::Socket::UNIX->new(Local => $path, Listen => 8) or die "$path: $!\n";
exit(system(@command) == 0 ? 0 : 1);
