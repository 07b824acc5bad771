# Usage: reach.pl PATH...
# Says for each Unix socket whether a connection to it succeeds.
use strict;
use warnings;
use IO::Socket::UNIX;

for my $path (@ARGV) {
    my $client = IO::Socket::UNIX->new(Peer => $path);
    print $client ? "reached\n" : "$!\n";
}
