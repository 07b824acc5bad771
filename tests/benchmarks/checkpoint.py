"""`--checkpoint` on large workspaces, beside `cp -a` and `git status`."""

import os
import random
import shutil
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import GIT, Bench, Command
from hosts import HOSTS
from rows import Row, against, megabytes_row, verdict

FILE_BYTES = 8192
FILES = 50_000
MANY_FILES = 500_000
CHANGED_FILES = 10
# Each of these rounds writes the whole workspace twice.
ROUNDS_OF_FIRST = 5
ROUNDS_OF_COLD = 3

FIRST_TARGET = 1.0
LATER_TARGET = 3.0
MEMORY_TARGET_MB = 300

LAUNCH = [*HOSTS["restricted"], "--quiet", "--checkpoint", "/bin/true"]


@dataclass
class Workspace:
    """Files with random contents, a hundred to a directory. No two are alike."""

    bench: Bench
    path: Path
    files: int
    generator: random.Random

    @classmethod
    def make(cls, bench: Bench, files: int) -> "Workspace":
        workspace = cls(bench, bench.directory("workspace"), files, random.Random(files))
        for number in range(files):
            workspace.write(number)
        bench.give_to_user(workspace.path)
        return workspace

    def write(self, number: int) -> None:
        directory = self.path / f"src/{number // 10_000}/{number // 100 % 100}"
        if number % 100 == 0:
            directory.mkdir(parents=True, exist_ok=True)
        (directory / f"f{number}").write_bytes(self.generator.randbytes(FILE_BYTES))

    def change_some(self) -> None:
        for number in self.generator.sample(range(self.files), CHANGED_FILES):
            self.write(number)

    def commit(self) -> None:
        """The objects go into one pack, as in a clone."""
        packed = ["-c", "core.bigFileThreshold=1", "-c", "core.compression=0"]
        for words in (["init", "-q"], [*packed, "add", "."], ["commit", "-qm", "Start"]):
            self.bench.run(Command([*GIT, *words], self.path))

    def milliseconds(self, argv: list[str], home: Path | None = None) -> float:
        """Nothing that was written before is still on its way to the disk."""
        os.sync()
        return self.bench.times(Command(argv, self.path, home), runs=1, warmup=0)[0]

    def first_checkpoint(self) -> float:
        home = self.bench.directory("home")
        taken = self.milliseconds(LAUNCH, home)
        shutil.rmtree(home)
        return taken

    def first_checkpoint_from_disk(self) -> float:
        os.sync()
        for directory, _, names in os.walk(self.path):
            for name in names:
                with open(os.path.join(directory, name), "rb", buffering=0) as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return self.first_checkpoint()

    def copy(self) -> float:
        """The copy stays, since ext4 is slow to reuse the inodes of files just removed."""
        return self.milliseconds(["cp", "-a", ".", str(self.bench.directory("copy") / "copy")])


def first(workspace: Workspace, case: str) -> list[Row]:
    samples = [(workspace.first_checkpoint(), workspace.copy()) for _ in range(ROUNDS_OF_FIRST)]
    own, copy = (statistics.median(each) for each in zip(*samples, strict=True))
    return [
        (f"{case}, the first", f"{own:.0f} ms", against(own / copy, "cp -a", FIRST_TARGET)),
        ("  cp -a", f"{copy:.0f} ms", ""),
    ]


def later(workspace: Workspace, home: Path, others: dict[str, list[str]]) -> dict[str, float]:
    commands = {"checkpoint": LAUNCH, **others}

    def sample(name: str) -> list[float]:
        if name == "checkpoint":
            workspace.change_some()
        return [workspace.milliseconds(commands[name], home)]

    workspace.milliseconds(LAUNCH, home)
    return workspace.bench.medians(list(commands), sample)


def growth(case: str, many: float, few: float) -> Row:
    limit = MANY_FILES / FILES
    note = f"{many / few:.1f}x for {limit:.0f}x the files ({verdict(many / few <= limit)})"
    return case, f"{many:.0f} ms", note


def checkpoint(bench: Bench) -> Iterator[Row]:
    workspace = Workspace.make(bench, FILES)
    yield from first(workspace, "50,000 files")
    later_ms = later(workspace, bench.directory("home"), {})["checkpoint"]
    yield "50,000 files, ten changed", f"{later_ms:.0f} ms", ""

    workspace.commit()
    yield from first(workspace, "the same as a repository")
    home = bench.directory("home")
    ms = later(workspace, home, {"status": ["git", "status"]})
    note = against(ms["checkpoint"] / ms["status"], "git status", LATER_TARGET)
    yield "the same as a repository, ten changed", f"{ms['checkpoint']:.0f} ms", note
    yield "  git status", f"{ms['status']:.0f} ms", ""
    workspace.change_some()
    undo_ms = workspace.milliseconds(["inbounds", "review", "--undo"], home)
    yield "  undoing ten changes", f"{undo_ms:.0f} ms", ""

    yield from at_scale(Workspace.make(bench, MANY_FILES), later_ms)


def at_scale(workspace: Workspace, later_ms: float) -> Iterator[Row]:
    bench = workspace.bench
    home = bench.directory("home")
    peak = bench.peak_megabytes(Command(LAUNCH, workspace.path, home))
    yield megabytes_row("500,000 files, the first's memory", peak, MEMORY_TARGET_MB)
    yield growth("500,000 files, ten changed", later(workspace, home, {})["checkpoint"], later_ms)
    peak = bench.peak_megabytes(Command(LAUNCH, workspace.path, home))
    yield megabytes_row("  its memory", peak, MEMORY_TARGET_MB)

    shutil.rmtree(workspace.path / "src")
    began = time.monotonic()
    peak = bench.peak_megabytes(Command(["inbounds", "review", "--undo"], workspace.path, home))
    yield "500,000 files, all restored", f"{time.monotonic() - began:.0f} s", ""
    yield megabytes_row("  its memory", peak, MEMORY_TARGET_MB)


def cold(bench: Bench) -> Iterator[Row]:
    """A first checkpoint at both sizes, from the disk, since the larger may not stay cached."""
    ms = {}
    for files in (FILES, MANY_FILES):
        workspace = Workspace.make(bench, files)
        samples = [workspace.first_checkpoint_from_disk() for _ in range(ROUNDS_OF_COLD)]
        ms[files] = statistics.median(samples)
    yield "50,000 files, the first checkpoint", f"{ms[FILES]:.0f} ms", ""
    yield growth("500,000 files, the first checkpoint", ms[MANY_FILES], ms[FILES])
