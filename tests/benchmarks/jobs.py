"""Everyday jobs, timed from inside the sandbox and so without the launch."""

import os
import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import npm_project
from bench import GIT, Bench, Command
from hosts import HOSTS, LAUNCHERS, STRICT, require_broker
from rows import Row, against

UNCONFINED = "unconfined"

# Multiples of the unconfined time.
DEFAULT_TARGETS = dict.fromkeys(HOSTS, 1.05)
WORK_TARGETS = {**DEFAULT_TARGETS, STRICT: 1.15}
COMMIT_TARGETS = {STRICT: 1.5}

TREE_FILES = 10_000
COMMITTED_FILES = 2_000


def work(bench: Bench) -> Iterator[Row]:
    """Commands that an agent runs all day, on each host and with `--strict`."""
    require_broker(bench)
    tree = bench.repository(files=TREE_FILES)
    project = npm_project.make(bench)
    # git reads again every file that is as new as its index.
    time.sleep(1)
    bench.run(Command(["git", "status"], tree))
    os.sync()

    def sample(command: Command, runs: int, name: str) -> list[float]:
        return bench.times(command, runs, warmup=0, inside=LAUNCHERS.get(name))

    sources = [f"src/0/0/f{n}.c" for n in range(5)]
    compiler = ["gcc", "-O2", "-fPIC", "-shared", "-o", str(bench.results / "built.so"), *sources]
    for job, command, runs, targets in [
        ("git status", Command(["git", "status"], tree), 6, WORK_TARGETS),
        ("grep -r", Command(["grep", "-r", "f9999", "src"], tree), 2, DEFAULT_TARGETS),
        ("C build", Command(compiler, tree), 2, WORK_TARGETS),
        ("npm ci", Command(npm_project.CLEAN_INSTALL, project), 1, WORK_TARGETS),
    ]:
        # This warms the caches.
        bench.run(command)
        yield from job_rows(bench, job, partial(sample, command, runs), targets)


def commit(bench: Bench) -> Iterator[Row]:
    """Adding and committing many files, which is little but making files and naming them."""
    require_broker(bench)
    tree = bench.repository(files=COMMITTED_FILES)
    git = shlex.join(GIT)
    command = Command(["sh", "-c", f"{git} add . && {git} commit -qm Add"], tree)

    def sample(name: str) -> list[float]:
        # Deleting the old objects would leave the file system with work to do during the run.
        (tree / ".git").rename(bench.directory("old-git") / "git")
        bench.run(Command(["git", "init", "-q"], tree))
        return bench.times(command, runs=1, warmup=0, inside=LAUNCHERS.get(name))

    yield from job_rows(bench, f"{COMMITTED_FILES:,} files", sample, COMMIT_TARGETS)


def job_rows(
    bench: Bench, job: str, sample: Callable[[str], list[float]], targets: Mapping[str, float]
) -> Iterator[Row]:
    ms = bench.medians([UNCONFINED, *targets], sample)
    yield f"{job}, {UNCONFINED}", f"{ms[UNCONFINED]:.1f} ms", ""
    for name, target in targets.items():
        note = against(ms[name] / ms[UNCONFINED], UNCONFINED, target)
        yield f"{job}, {name}", f"{ms[name]:.1f} ms", note
