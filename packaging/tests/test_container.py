"""The image, under podman's seccomp profile and under one like Docker's."""

import json
import os
import subprocess

import pytest
from container import LOCKED_DOWN, OWNER, OWNER_ONLY, Container
from support import attempt, run

READ_ONLY = ["--read-only", "--read-only-tmpfs=false"]

# The engine's options and the launcher's. With each, the command must run as the volume's owner.
SETUPS = {
    "default capabilities": ([f"--user={OWNER}:{OWNER}", "--passwd=false"], []),
    "uid without a passwd entry": (OWNER_ONLY, []),
    "read-only root": ([*OWNER_ONLY, *READ_ONLY, "--tmpfs=/tmp", "--tmpfs=/home/agent"], []),
    "read-only home": ([*OWNER_ONLY, *READ_ONLY, "--tmpfs=/tmp"], []),
    "home is the root directory": ([*OWNER_ONLY, "--env=HOME=/"], []),
    "root becoming the owner": (["--user=0"], ["--user", "workspace"]),
    "root with only setuid and setgid": (
        ["--user=0", *LOCKED_DOWN, "--cap-add=SETUID,SETGID"],
        ["--user", "workspace"],
    ),
}


@pytest.fixture(params=["podman", "docker"])
def container(request, image, scratch, docker_seccomp):
    return Container(image, scratch, docker_seccomp if request.param == "docker" else None)


@pytest.mark.parametrize("setup", SETUPS)
def test_the_command_is_confined_and_runs_as_the_owner(container, setup):
    options, flags = SETUPS[setup]
    script = "id -u; touch made $TMPDIR/made && grep CapEff /proc/$$/status; cat /other/file || :"
    confined = container.run(options, *flags, "sh", "-c", script)
    assert confined.split() == [str(OWNER), "CapEff:", "0" * 16]
    assert [(p.name, p.stat().st_uid) for p in container.workspace.iterdir()] == [("made", OWNER)]
    assert container.run([*options, "--entrypoint=cat"], "/other/file") == "secret\n"


@pytest.mark.parametrize("setup", SETUPS)
def test_verify_passes(container, setup):
    options, flags = SETUPS[setup]
    assert "files" in container.run(options, "verify", *flags)


def test_the_default_user_works_and_doctor_is_the_default_command(container):
    assert "landlock" in container.run(LOCKED_DOWN).lower()
    os.chown(container.workspace, 1000, 1000)
    assert container.run(LOCKED_DOWN, "sh", "-c", "touch made && id -un") == "agent\n"


def test_root_that_stays_root_is_confined_too(container):
    script = "grep CapEff /proc/$$/status; cat /etc/shadow || :"
    assert container.run(["--user=0"], "sh", "-c", script).split() == ["CapEff:", "0" * 16]
    assert "root:" in container.run(["--user=0", "--entrypoint=cat"], "/etc/shadow")


def test_only_what_needs_mounts_is_lost_without_namespaces(container):
    options = [f"--user={OWNER}"]
    plan = json.loads(container.run(options, "plan", "--json", "--net=none", "--", "true"))
    lost = {name for name, state in plan["guarantees"].items() if not state["enforced"]}
    if plan["host"]["abi"] < 6:
        lost.remove("signals")
    assert lost == (set() if container.has_namespaces else {"metadata", "protect"})
    by_mounts = ["--no-broker", "--require=protect", "true"]
    required = attempt(*container.argv(options, *by_mounts))
    assert required.returncode == (0 if container.has_namespaces else 125)
    # Both profiles allow chroot only to a container that keeps SYS_CHROOT.
    kept = [*OWNER_ONLY, "--cap-add=SYS_CHROOT"]
    assert attempt(*container.argv(kept, *by_mounts)).returncode == required.returncode
    assert attempt(*container.argv(OWNER_ONLY, *by_mounts)).returncode == 125


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -KILL $$"], 137),
        (["no-such-program"], 127),
        (["--cwd=/etc", "true"], 125),
    ],
)
def test_the_exit_status_is_passed_on(container, command, status):
    assert attempt(*container.argv(OWNER_ONLY, *command)).returncode == status


@pytest.mark.parametrize(("trap", "status"), [("trap 'exit 7' TERM", 7), (":", 143)])
def test_stopping_the_container_sends_sigterm_to_the_command(container, trap, status):
    script = f"{trap}; echo ready; sleep 60 & wait"
    argv = container.argv([*OWNER_ONLY, "--name=stopped"], "sh", "-c", script)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as running:
        assert running.stdout is not None
        assert running.stdout.readline() == "ready\n"
        run("podman", "stop", "--time=30", "stopped")
        assert running.wait(timeout=30) == status


def test_git_commits_in_the_volume(container):
    container.run([*OWNER_ONLY, "--entrypoint=git"], "init")
    commit = "git -c user.name=a -c user.email=a@example.com commit -qm Done --allow-empty"
    options, flags = SETUPS["root becoming the owner"]
    log = container.run(options, *flags, "sh", "-c", f"{commit} && git log --format=%s")
    assert log == "Done\n"
