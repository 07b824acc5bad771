"""A scratch home and workspace, and ways to start a command in them."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOOLS = Path(os.environ["AGENT_TOOLS"])
AGENTS = TOOLS / "npm/node_modules/.bin"
INBOUNDS = Path(os.environ["AGENT_SCRATCH"]) / "bin/inbounds"
# Copies of the checkout's docs/ and policies/.
CHECKOUT = Path(os.environ["AGENT_SCRATCH"])

# The options that make this machine behave as each kind of host.
HOSTS = {"namespaces": [], "landlock-only": ["--no-namespaces", "--max-abi", "4"]}
# With the host between those two, which has namespaces but needs the broker for Unix sockets.
THREE_HOSTS = HOSTS | {"desktop": ["--max-abi", "6"]}

# How the standing note begins.
NOTE = "You are confined by inbounds"

Word = str | Path


def write(path: Path, content: str | dict[str, Any]) -> Path:
    """Writes text, or a dictionary as JSON, and makes the parents."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def wait_for(condition: Callable[[], object], timeout: float = 120) -> None:
    end = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.1)


@dataclass
class Run:
    status: int
    out: str
    err: str

    def ok(self) -> "Run":
        assert self.status == 0, f"exit {self.status}\n{self.out}\n{self.err}"
        return self

    def refused(self) -> "Run":
        assert self.status == 125, f"exit {self.status}\n{self.out}\n{self.err}"
        return self


class World:
    """One test's directories. Nothing but the workspace is granted unless the test says so."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.workspace = root / "workspace"
        self.added = root / "added"
        self.settings = root / "settings"
        self.outside = root / "outside"
        for directory in (self.home, self.workspace, self.added, self.settings, self.outside):
            directory.mkdir()
        self.audit_log = root / "audit.jsonl"
        # Options that come first in every launch.
        self.host: list[str] = []
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{INBOUNDS.parent}:{AGENTS}:{TOOLS}/runtime/bin:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "METADATA_SERVER_DETECTION": "none",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def run(
        self, *argv: Word, cwd: Path | None = None, stdin: str = "", timeout: float = 180
    ) -> Run:
        """Runs a command as it is given: unconfined, unless it is the launcher or a shim."""
        done = subprocess.run(
            argv,
            cwd=cwd or self.workspace,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        # pytest shows this when the test fails.
        print(f"$ {argv}\nexit {done.returncode}\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        return Run(done.returncode, done.stdout, done.stderr)

    def launcher(self, *argv: Word) -> Sequence[Word]:
        """The command line for `inbounds OPTIONS COMMAND ...` on this test's kind of host."""
        return [INBOUNDS, *self.host, *argv]

    def confined(
        self, *argv: Word, cwd: Path | None = None, stdin: str = "", timeout: float = 180
    ) -> Run:
        return self.run(*self.launcher(*argv), cwd=cwd, stdin=stdin, timeout=timeout)

    def audit(self) -> list[Any]:
        """The lines of `audit_log`."""
        return [json.loads(line) for line in self.audit_log.read_text().splitlines()]

    def plan(self, *argv: Word) -> Any:
        return json.loads(self.run(INBOUNDS, "plan", "--json", *self.host, *argv).ok().out)
