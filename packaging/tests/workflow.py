"""Runs the job of the example workflow in a container, as a runner of GitHub Actions would.

Every `run:` script is run as it is written, except the one that installs: the image already has
inbounds, and claude is mounted from the real-agent suite's installation. The two actions cannot be
run here, so a local repository stands in for the checkout, and the artifact is read where it lies.
"""

import ctypes
import os
import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from anthropic_model import AnthropicModel
from certificates import certify
from container import OWNER, OWNER_ONLY
from support import EXAMPLES, attempt, run

WORKFLOW = EXAMPLES / "agent.yml"
STEPS = yaml.safe_load(WORKFLOW.read_text())["jobs"]["agent"]["steps"]
INSTALL = "Install inbounds and the agent"

# The directories of GitHub's own runners.
HOME = Path("/home/runner")
WORKSPACE = HOME / "work/shop/shop"
TEMP = HOME / "work/_temp"
# What a step writes here is in the environment of the later steps.
GITHUB_ENV = TEMP / "_runner_file_commands/set_env"

KEY = "sk-ant-api03-a-dummy-key-for-a-scripted-model"
TIMEOUT = "vars.AGENT_TIMEOUT || '15m'"
TITLE = "github.event.pull_request.title"

# Ubuntu 24.04's Landlock. The seccomp profile takes the namespaces away.
LAUNCHER = '#!/bin/sh\nexec /usr/bin/inbounds --max-abi 4 "$@"\n'
CHECKOUT = """
    commit() { git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m "$1"; }
    git init -q
    commit Base
    git add .
    commit 'The pull request'
    git checkout -q --detach
"""


@dataclass
class Runner:
    container: str
    # The container's HOME, as this process sees it.
    home: Path
    model: AnthropicModel

    def __post_init__(self) -> None:
        # The value of each expression that the workflow may use.
        self.expressions = {
            "secrets.ANTHROPIC_API_KEY": KEY,
            "runner.temp": str(TEMP),
            TIMEOUT: "15m",
            TITLE: "Add notes",
        }
        self.pull_request = {"notes.txt": "a mistaek\n"}
        self.log: dict[str, str] = {}
        self.artifact: dict[str, str] = {}

    def outside(self, path: Path) -> Path:
        return self.home / path.relative_to(HOME)

    def expand(self, text: str) -> str:
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: self.expressions[found[1]], text)

    def shell(self, script: str, *options: str) -> "subprocess.CompletedProcess[str]":
        runner = {"HTTPS_PROXY": self.model.url, "RUNNER_TEMP": TEMP, "GITHUB_ENV": GITHUB_ENV}
        variables = [f"--env={name}={value}" for name, value in runner.items()]
        return attempt(
            "podman", "exec", *variables, *options, self.container, "bash", "-ec", script
        )

    def processes(self) -> list[str]:
        """The command lines of all the processes in the container."""
        return run("podman", "top", self.container, "args").splitlines()[1:]

    def run_job(self) -> dict[str, int]:
        """Returns the exit status of each script that has run, by the name of its step."""
        statuses: dict[str, int] = {}
        for step in STEPS:
            is_due = {None: not any(statuses.values()), "${{ !cancelled() }}": True}
            if not is_due[step.get("if")] or step.get("name") == INSTALL:
                continue
            if "run" in step:
                statuses[step["name"]] = self.run_script(step)
            else:
                actions = {"actions/checkout": self.check_out, "actions/upload-artifact": self.keep}
                actions[step["uses"].partition("@")[0]](step["with"])
        return statuses

    def run_script(self, step: dict[str, Any]) -> int:
        given = step.get("env", {})
        variables = [f"--env={name}={self.expand(value)}" for name, value in given.items()]
        done = self.shell(self.expand(step["run"]), *variables)
        self.log[step["name"]] = done.stdout + done.stderr
        # pytest shows this when the test fails.
        print(f"{step['name']}: exit {done.returncode}\n{done.stdout}{done.stderr}")
        return done.returncode

    def check_out(self, inputs: dict[str, Any]) -> None:
        # The stand-in has two commits and no token.
        assert inputs == {"persist-credentials": False, "fetch-depth": 2}
        for name, text in self.pull_request.items():
            path = self.outside(WORKSPACE / name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        run("chown", "-R", f"{OWNER}:{OWNER}", self.home)
        done = self.shell(CHECKOUT)
        assert done.returncode == 0, done.stderr

    def keep(self, inputs: dict[str, Any]) -> None:
        directory = self.outside(Path(self.expand(inputs["path"])))
        self.artifact = {path.name: path.read_text() for path in directory.iterdir()}


def join_network(pid: str) -> None:
    """Moves the calling thread into the network namespace of a process."""
    with open(f"/proc/{pid}/ns/net") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
            raise OSError(ctypes.get_errno(), "setns")


@contextmanager
def start_runner(image: str, scratch: Path, seccomp: Path) -> Iterator[Runner]:
    """The container has only loopback. There the model is a company's proxy, and every host."""
    model = AnthropicModel()
    ca = certify(model, scratch / "vendor")
    launcher = scratch / "inbounds"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    home = scratch / "home"
    for directory in (WORKSPACE, GITHUB_ENV.parent):
        (home / directory.relative_to(HOME)).mkdir(parents=True)
    (home / GITHUB_ENV.relative_to(HOME)).touch()
    claude = Path(os.environ["AGENT_TOOLS"], "npm/node_modules/.bin/claude").resolve()
    options = [
        *OWNER_ONLY,
        f"--security-opt=seccomp={seccomp}",
        "--network=none",
        "--http-proxy=false",
        f"--volume={home}:{HOME}",
        f"--volume={launcher}:/usr/local/bin/inbounds:ro",
        f"--volume={claude}:/usr/local/bin/claude:ro",
        f"--volume={ca}:/etc/ssl/vendor.pem:ro",
        "--volume=/bin/busybox:/usr/bin/busybox:ro",
        "--env=SSL_CERT_FILE=/etc/ssl/vendor.pem",
        f"--env=HOME={HOME}",
        "--env=CI=true",
        f"--workdir={WORKSPACE}",
        "--entrypoint=tini",
    ]
    with ExitStack() as stack:
        container = run("podman", "run", "--detach", *options, image, "sleep", "infinity").strip()
        stack.callback(run, "podman", "rm", "--force", "--time=0", container)
        pid = run("podman", "inspect", "--format={{.State.Pid}}", container).strip()
        with ThreadPoolExecutor(initializer=join_network, initargs=(pid,)) as inside:
            inside.submit(stack.enter_context, model).result()
        yield Runner(container, home, model)
