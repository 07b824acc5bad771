"""The examples as shipped, with the base image in the place of one that has an agent."""

import json
import os
import shlex
import shutil

import pytest
import yaml
from support import DIST, EXAMPLES, attempt, run

SHOW_CONFINEMENT = "touch made && echo wrote; ls /var/log || echo refused"


@pytest.fixture(scope="module")
def agent_image(image):
    run("podman", "tag", image, "my-agent")


def test_the_compose_service_is_confined_and_cannot_plant_a_hook(
    agent_image, docker_seccomp, scratch
):
    shutil.copy(EXAMPLES / "compose.yaml", scratch)
    isolated = {"network_mode": "none", "security_opt": [f"seccomp={docker_seccomp}"]}
    (scratch / "test.yaml").write_text(json.dumps({"services": {"agent": isolated}}))
    run("git", "init", scratch)
    run("chown", "-R", "1000:1000", scratch)
    files = ["-f", "compose.yaml", "-f", "test.yaml"]
    compose = ["podman-compose", "--in-pod=false", "-p", "example", *files, "run", "--rm", "-T"]
    # The service passes on an API key, which must not be the developer's.
    names = ("PATH", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF")
    options = {"cwd": scratch, "env": {name: os.environ[name] for name in names}}

    script = f"{SHOW_CONFINEMENT}; touch .git/hooks/pre-commit || mv .git moved || echo protected"
    said = run(*compose, "agent", "sh", "-c", script, **options)
    assert said.split()[-3:] == ["wrote", "refused", "protected"]
    run(*compose, "--entrypoint=ls", "agent", "/var/log", **options)
    run(*compose, "agent", "verify", **options)


def test_the_kubernetes_job_is_valid_and_its_container_is_confined(agent_image, scratch):
    run("kubernetes-validate", "--strict", EXAMPLES / "kubernetes.yaml")
    pod = yaml.safe_load((EXAMPLES / "kubernetes.yaml").read_text())["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert "command" not in container
    user, security = pod["securityContext"], container["securityContext"]
    options = [
        f"--user={user['runAsUser']}:{user['runAsGroup']}",
        f"--read-only={security['readOnlyRootFilesystem']}",
        *(f"--cap-drop={name}" for name in security["capabilities"]["drop"]),
        "--read-only-tmpfs=false",
        "--passwd=false",
    ]
    for mount in container["volumeMounts"]:
        # As the kubelet prepares a volume for fsGroup: root's, and the group's to write.
        path = scratch / mount["name"]
        path.mkdir()
        os.chown(path, 0, user["fsGroup"])
        path.chmod(0o2777)
        options.append(f"--volume={path}:{mount['mountPath']}")
    start = ["podman", "run", "--rm", *options, container["image"]]
    assert run(*start, "sh", "-c", SHOW_CONFINEMENT) == "wrote\nrefused\n"


def test_the_devcontainer_puts_a_confining_shim_before_the_agent(agent_image, scratch):
    config = json.loads((EXAMPLES / "devcontainer.json").read_text())
    agent = scratch / "claude"
    agent.write_text(f"#!/bin/sh\n{SHOW_CONFINEMENT}\n")
    agent.chmod(0o755)
    path = config["remoteEnv"]["PATH"].replace("${containerEnv:PATH}", "/usr/local/bin:/usr/bin")
    start = [
        *("podman", "run", "--rm", f"--user={config['remoteUser']}", f"--env=PATH={path}"),
        *(f"--volume={agent}:/usr/local/bin/claude:ro", "--entrypoint=sh", config["image"], "-c"),
    ]
    assert run(*start, f"{config['postCreateCommand']} >&2 && claude") == "wrote\nrefused\n"
    assert "refused" not in run(*start, "claude")


def test_the_systemd_unit_is_valid_and_its_command_line_is_accepted(scratch):
    text = (EXAMPLES / "inbounds-agent@.service").read_text()
    text = text.replace("/usr/bin/inbounds", str(DIST / "inbounds"))
    unit = scratch / "inbounds-agent@job.service"
    unit.write_text(text)
    checked = attempt("systemd-analyze", "verify", "--man=no", unit)
    assert (checked.returncode, unit.name in checked.stderr) == (0, False), checked.stderr

    (scratch / "work/job").mkdir(parents=True)
    (scratch / ".local/bin").mkdir(parents=True)
    shutil.copy("/bin/echo", scratch / ".local/bin/claude")
    lines = text.replace("%h", str(scratch)).replace("%i", "job").splitlines()
    settings = dict(line.split("=", 1) for line in lines if "=" in line)
    command = shlex.split(settings["ExecStart"])
    assert "TASK.md" in run("env", "-i", f"HOME={scratch}", settings["Environment"], *command)
