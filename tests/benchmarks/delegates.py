"""Agents that an orchestrator starts, beside the same agents launched by themselves."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench import Bench, Command
from hosts import HOSTS
from rows import Row, against

COUNT = 50
# A multiple of the time of an ordinary launch.
TARGET = 1.0
AGENT = ["claude", "--add-dir", "settings"]


def delegates(bench: Bench) -> Iterator[Row]:
    """Each has a read-only settings directory inside its own, and is written to an audit log."""
    shutil.copy("/bin/true", bench.bin / "claude")
    for host, launcher in HOSTS.items():
        yield from on_host(bench, host, launcher)


def on_host(bench: Bench, host: str, launcher: list[str]) -> Iterator[Row]:
    project = bench.directory("project")
    steps = [f"{number}/settings" for number in range(COUNT)]
    bench.run(Command(["mkdir", "-p", *steps], project))
    bench.run(Command(["touch", "gate"], project))
    shutil.copy(Path(__file__).parent / "workloads/at_once.py", project)
    log = bench.directory("log") / "audit.jsonl"
    logged = [*launcher, "-q", "--audit-log", str(log)]
    orchestrator = [*logged, "-p", "conductor"]
    ordinary = [*logged, "--agent-dirs", "read", *AGENT]
    at_once = ["python3", "at_once.py", str(COUNT), str(project)]

    def together(name: str) -> list[float]:
        argv = [*at_once, *ordinary] if name == "ordinary" else [*orchestrator, *at_once, *AGENT]
        return [float(bench.run(Command(argv, project)).stdout)]

    def alone(name: str) -> list[float]:
        if name == "ordinary":
            return bench.times(Command(ordinary, project / "0"), runs=10)
        return bench.times(Command(AGENT, project / "0"), runs=10, inside=orchestrator)

    names = ["ordinary", "delegate"]
    for case, sample in [(f"{COUNT} at once", together), ("one alone", alone)]:
        ms = bench.medians(names, sample)
        note = against(ms["delegate"] / ms["ordinary"], "ordinary", TARGET)
        yield f"{host}, delegates, {case}", f"{ms['delegate']:.1f} ms", note
        yield "  ordinary launches", f"{ms['ordinary']:.1f} ms", ""
        if sample is together:
            require_all_logged(log, COUNT * bench.rounds)


def require_all_logged(log: Path, expected: int) -> None:
    """A claude that the shim had missed would start quickly too."""
    lines = map(json.loads, log.read_text().splitlines())
    logged = sum(line["event"] == "launch" and "parent" in line for line in lines)
    if logged != expected:
        raise SystemExit(f"{logged} of {expected} delegates are in the audit log")
