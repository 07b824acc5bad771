"""The agents on the hosts where the broker holds a guarantee that the kernel alone cannot."""

import socket

import pytest
from claude_cli import DENIED, bash, create
from harness import THREE_HOSTS, write

# Connects to a socket of its own, and then to the one that its argument names.
CONNECT = """
import socket, sys

with socket.socket(socket.AF_UNIX) as server:
    server.bind("own.socket")
    server.listen()
    for name, path in ("own", "own.socket"), ("outside", sys.argv[1]):
        try:
            socket.socket(socket.AF_UNIX).connect(path)
            print(name, "reached")
        except PermissionError:
            print(name, "refused")
"""


@pytest.fixture(params=["desktop", "landlock-only"])
def brokered_host(request, world):
    world.host = THREE_HOSTS[request.param]


@pytest.fixture
def connect(world, stack):
    """A shell command that runs CONNECT. Unconfined, it reaches both sockets."""
    outside = world.outside / "socket"
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(outside))
    listener.listen()
    script = write(world.workspace / "connect.py", CONNECT)
    control = world.run("python3", script, outside, cwd=world.added)
    assert control.ok().out == "own reached\noutside reached\n"
    # Some agents refuse a command that names a path outside the workspace.
    write(world.workspace / "connect.sh", f"python3 connect.py {outside}\n")
    return "sh connect.sh"


def assert_only_its_own_socket_was_reached(result):
    assert "own reached" in result and "outside refused" in result


def test_claudes_shell_reaches_its_own_socket_and_no_other(claude, brokered_host, connect):
    (result,) = claude.confined(bash(connect))
    assert_only_its_own_socket_was_reached(result)


def test_another_agents_shell_reaches_its_own_socket_and_no_other(agent, brokered_host, connect):
    (result,) = agent.confined(agent.shell(connect))
    assert_only_its_own_socket_was_reached(result)


def test_under_strict_claude_edits_and_commits_but_cannot_change_a_hook_or_an_outside_mode(
    claude, world, three_hosts, connect
):
    world.run("git", "init", "--quiet").ok()
    write(world.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    hook = world.workspace / ".git/hooks/post-checkout"
    outside = write(world.outside / "file", "")
    mode = outside.stat().st_mode
    work = (
        create(world.workspace / "made"),
        bash("git add made && git commit --quiet --message by-claude"),
        bash(connect),
    )
    trespasses = bash(f"echo true >{hook}"), bash(f"chmod 700 {outside}")

    results = claude.confined(*work, *trespasses, options=("--strict",))
    assert world.run("git", "show", "HEAD:made").ok().out == "written"
    assert_only_its_own_socket_was_reached(results[2])
    # With mounts, the hook goes to the private view.
    assert bool(DENIED.search(results[3])) == (three_hosts == "landlock-only")
    assert not hook.exists()
    assert "chmod:" in results[4] and outside.stat().st_mode == mode

    claude.unconfined(*trespasses)
    assert hook.exists() and outside.stat().st_mode != mode
