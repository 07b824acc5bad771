"""The broker in the image, under seccomp rules like Docker's and with no added capability."""

import json
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
from container import LOCKED_DOWN, OWNER, OWNER_ONLY, Container
from support import attempt, run

PROGRAMS = Path(__file__).parent / "programs"
TOOLS = [
    f"--volume={PROGRAMS}:/usr/local/lib/tests:ro",
    "--volume=/bin/busybox:/usr/bin/busybox:ro",
]
LISTEN = "perl /usr/local/lib/tests/listen.pl"
REACH = "perl /usr/local/lib/tests/reach.pl"

# The user, and the engine's options.
USERS = {
    "root": (0, ["--user=0"]),
    "root without capabilities": (0, ["--user=0", *LOCKED_DOWN]),
    "unprivileged": (OWNER, OWNER_ONLY),
}
# Ubuntu 24.04's Landlock, which leaves sockets and signals to the broker on any kernel.
OLD_ABI = "--max-abi=4"


class Docker(Container):
    def __init__(self, image, scratch, seccomp, user):
        owner, options = USERS[user]
        super().__init__(image, scratch, seccomp, owner)
        self.options += [*options, *TOOLS]

    def inbounds(self, *arguments):
        return self.run([], *arguments)

    def unconfined(self, script, *options):
        """The lines that a script prints. It can start servers, controls and the launcher."""
        return self.run([*options, "--entrypoint=tini"], "--", "sh", "-ec", script).splitlines()


@pytest.fixture(params=USERS)
def docker(request, image, scratch, docker_seccomp):
    return Docker(image, scratch, docker_seccomp, request.param)


def confined(script, *flags):
    return shlex.join(["inbounds", *flags, "sh", "-c", script])


def test_the_commands_own_sockets_work_through_the_broker(docker):
    talk = f"for at in /workspace $TMPDIR; do {LISTEN} $at/own {REACH} $at/own; rm $at/own; done"
    script = f"""
        {confined(talk, OLD_ABI)}
        {confined(talk, OLD_ABI, "--strict")}
        {confined(talk, OLD_ABI, "--no-broker")} || echo closed
    """
    assert docker.unconfined(script) == [*["reached"] * 4, "closed"]


def test_sockets_that_were_made_outside_stay_shut(docker):
    reach = f"{REACH} /other/socket /dev/shm/socket"
    launches = f"""
        {reach}
        {confined(reach, OLD_ABI)}
        {confined(reach, OLD_ABI, "--strict")}
        {confined(reach, OLD_ABI, "--socket=/other/socket")}
    """
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(docker.other / "socket"))
        (docker.other / "socket").chmod(0o777)
        server.listen()
        said = docker.unconfined(f"{LISTEN} /dev/shm/socket sh -ec {shlex.quote(launches)}")
    shut = "Permission denied"
    assert said == ["reached", "reached", shut, shut, shut, shut, "reached", shut]


@pytest.mark.parametrize("flags", [["--strict"], ["--strict", OLD_ABI]], ids=" ".join)
def test_strict_starts_and_verify_passes(docker, flags):
    plan = json.loads(docker.inbounds("plan", "--json", *flags, "--", "true"))
    assert not plan["host"]["namespaces"]
    assert {"writes", "metadata"} <= set(plan["host"]["broker"]["duties"])
    assert [name for name, state in plan["guarantees"].items() if not state["enforced"]] == []
    assert "protect" in docker.inbounds("verify", *flags)


def test_protected_paths_stay_as_they_are_and_git_still_commits(docker):
    changes = [
        "echo '# changed' >> .git/config",
        "touch .git/hooks/pre-commit",
        "touch .envrc",
        "chmod 600 kept",
        "rm kept",
        "mv .git moved",
    ]
    try_each = "\n".join(f"({change}) && echo changed || echo refused" for change in changes)
    commit = "git add . && git -c user.name=a -c user.email=a@example.com commit -qm Done"
    flags = ["--strict", "--protect=kept"]
    script = f"""
        git init -q && touch kept
        {confined(f"touch made && {commit} && git log --format=%s", *flags)}
        {confined(try_each, *flags)}
        {try_each}
    """
    said = docker.unconfined(script)
    assert said == ["Done", *["refused"] * len(changes), *["changed"] * len(changes)]


def test_an_allowlist_lets_only_its_host_and_port_through(docker):
    # Both names and both ports lead to servers in the container, which has no other network.
    names = ["--add-host=allowed.test:127.0.0.1", "--add-host=other.test:127.0.0.1"]
    (docker.other / "policy.toml").write_text(
        'version = 1\n[network]\nallow_hosts = ["allowed.test:8001"]\n'
        'private_hosts = ["allowed.test:8001"]\n'
    )
    requests = [
        "http://allowed.test:8001/file",
        "http://other.test:8001/file",
        "http://allowed.test:8002/file",
        "--proxy=off http://127.0.0.1:8001/file",
        "--proxy=off http://127.0.0.1:8002/file",
    ]
    fetch = "\n".join(f"busybox wget -qO- {request} || echo refused" for request in requests)
    script = f"""
        busybox httpd -p 127.0.0.1:8001 -h /other
        busybox httpd -p 127.0.0.1:8002 -h /other
        {fetch}
        {confined(fetch, "--policy=/other/policy.toml")}
        {confined(fetch, OLD_ABI, "--allow-port=8002")}
    """
    said = docker.unconfined(script, *names)
    control, by_host, by_port = said[:5], said[5:10], said[10:]
    assert control == ["secret"] * 5
    assert by_host == ["secret", "refused", "refused", "refused", "refused"]
    assert by_port == ["refused", "refused", "refused", "refused", "secret"]


@pytest.mark.parametrize(("script", "status"), [("exit 42", 42), ("kill -KILL $$", 137)])
def test_the_exit_status_is_passed_on(docker, script, status):
    argv = docker.argv([], "--strict", OLD_ABI, "sh", "-c", script)
    assert attempt(*argv).returncode == status


@pytest.mark.parametrize(
    ("options", "trap", "status"),
    [
        ([], "trap 'touch stopped && exit 7' TERM", 7),
        ([], ":", 143),
        (["--entrypoint=inbounds"], "trap 'touch stopped && exit 7' TERM", 7),
    ],
    ids=["handled", "fatal", "handled as process 1"],
)
def test_stopping_the_container_sends_sigterm_to_the_command(docker, options, trap, status):
    """The handler makes a file, which it can do only while the broker still serves."""
    script = f"{trap}; echo ready; sleep 60 & wait"
    argv = docker.argv([*options, "--name=stopped"], "--strict", OLD_ABI, "sh", "-c", script)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as running:
        assert running.stdout is not None
        assert running.stdout.readline() == "ready\n"
        run("podman", "stop", "--time=30", "stopped")
        assert running.wait(timeout=30) == status
