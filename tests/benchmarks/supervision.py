"""What `--supervise` adds to a launch."""

from collections.abc import Iterator

from bench import Bench, Command
from hosts import HOSTS
from rows import Row


def supervision(bench: Bench) -> Iterator[Row]:
    """A whole run of /bin/true in a small repository, with the review at its end."""
    for host, launcher in HOSTS.items():
        commands = {
            "plain": Command([*launcher, "/bin/true"], bench.small),
            "supervised": Command([*launcher, "--supervise", "/bin/true"], bench.small),
        }
        ms = bench.compare(commands, runs=10)
        added = ms["supervised"] - ms["plain"]
        yield f"{host}, --supervise", f"{ms['supervised']:.2f} ms", f"{added:+.2f} ms"
