"""A scratch directory, the unprivileged user who works in it, and ways to measure a command."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NOBODY = 65534
# Commands take turns over this many rounds, so that a change in the machine's load hits all alike.
ROUNDS = 20
# Peak memory is the largest of this many runs.
MEMORY_RUNS = 10

SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin"
GIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]


@dataclass(frozen=True)
class Command:
    argv: list[str]
    cwd: Path
    # The launcher keeps its state here. Without one, commands share the bench's home.
    home: Path | None = None

    def behind(self, prefix: list[str]) -> "Command":
        return Command([*prefix, *self.argv], self.cwd, self.home)


@dataclass(frozen=True)
class Output:
    stdout: str
    stderr: str


def finish(process: "subprocess.Popen[str]") -> Output:
    """Wait for a process that must succeed."""
    output = Output(*process.communicate())
    if process.returncode != 0:
        shown = str(process.args)[:300]
        raise SystemExit(f"{shown}: exit {process.returncode}\n{output.stderr}")
    return output


class Bench:
    def __init__(self, scratch: Path, binary: Path, rounds: int) -> None:
        self.scratch = scratch
        self.rounds = rounds
        self.user: dict[str, Any] = {}
        if os.geteuid() == 0:
            self.user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        self.give_to_user(scratch)
        self.home = self.directory("home")
        self.results = self.directory("results")
        self.bin = self.directory("bin")
        self.binary = self.bin / "inbounds"
        shutil.copy(binary, self.binary)
        self.small = self.repository(files=10)

    def give_to_user(self, tree: Path) -> None:
        if self.user:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", tree], check=True)

    def directory(self, kind: str) -> Path:
        """A new, empty directory that belongs to the user."""
        path = Path(tempfile.mkdtemp(prefix=f"{kind}-", dir=self.scratch))
        path.chmod(0o755)
        self.give_to_user(path)
        return path

    def repository(self, files: int, commit: bool = True) -> Path:
        """A new git repository with up to 100 small C files in each directory."""
        path = self.directory("repository")
        self.run(Command(["git", "init", "-q"], path))
        for n in range(files):
            directory = path / f"src/{n // 10_000}/{n // 100 % 100}"
            if n % 100 == 0:
                directory.mkdir(parents=True)
            source = f'#include <stdio.h>\nint f{n}(int x) {{ return printf("%d", x + {n}); }}\n'
            (directory / f"f{n}.c").write_text(source if commit else "")
        self.give_to_user(path)
        if commit:
            self.run(Command([*GIT, "add", "."], path))
            self.run(Command([*GIT, "commit", "-qm", "Start"], path))
        return path

    def start(self, command: Command) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env={"HOME": str(command.home or self.home), "PATH": f"{self.bin}:{SYSTEM_PATH}"},
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **self.user,
        )

    def run(self, command: Command) -> Output:
        """Run a command that must succeed."""
        return finish(self.start(command))

    def times(
        self, command: Command, runs: int, warmup: int = 1, inside: list[str] | None = None
    ) -> list[float]:
        """Milliseconds for each run of a command. `inside` is a launcher to confine hyperfine."""
        report = self.results / "times.json"
        options = ["-N", f"--warmup={warmup}", f"--runs={runs}", f"--export-json={report}"]
        timer = Command(
            ["hyperfine", *options, shlex.join(command.argv)], command.cwd, command.home
        )
        if inside:
            timer = timer.behind([*inside, "--write", str(self.results), "--"])
        self.run(timer)
        seconds = json.loads(report.read_text())["results"][0]["times"]
        return [1000 * time for time in seconds]

    def compare(self, commands: Mapping[str, Command], runs: int) -> dict[str, float]:
        """The median milliseconds of each command, which runs `runs` times in each round."""
        return self.medians(list(commands), lambda name: self.times(commands[name], runs))

    def medians(self, names: list[str], sample: Callable[[str], list[float]]) -> dict[str, float]:
        """The median of the samples for each name. Each round starts with the next name."""
        times: dict[str, list[float]] = {name: [] for name in names}
        for round_number in range(self.rounds):
            first = round_number % len(names)
            for name in names[first:] + names[:first]:
                times[name] += sample(name)
        return {name: statistics.median(values) for name, values in times.items()}

    def peak_megabytes(self, command: Command) -> float:
        """The largest resident set of one run. The kernel keeps that figure across exec."""
        errors = self.run(command.behind(["/usr/bin/time", "-f", "%M"])).stderr
        return int(errors.split()[-1]) * 1024 / 1e6
