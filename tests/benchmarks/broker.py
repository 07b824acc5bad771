"""The broker itself: what it holds after many calls, and whether a blocked call delays others."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bench import Bench, Command, finish
from hosts import BROKERED, LAUNCHERS, require_broker
from rows import Row, megabytes_row, verdict

WORKLOADS = Path(__file__).parent / "workloads"

MEMORY_TARGET_MB = 10
# The count of descriptors is first taken after these calls, which fill the broker's tables.
WARM_UP_CALLS = 2_000
CALLS = 100_000
# The broker closes some descriptors just after it has answered.
SETTLING_SECONDS = 0.2

# This is more than the number of threads that the broker keeps waiting.
BLOCKED_CALLS = 16


def workload(bench: Bench, program: str, name: str) -> Command:
    """A workload behind the launcher `name`, if that is one. No other has its command line."""
    workspace = bench.repository(files=0, commit=False)
    copy = shutil.copy(WORKLOADS / program, workspace)
    return Command([*LAUNCHERS.get(name, []), "python3", str(copy)], workspace)


def load(bench: Bench) -> Iterator[Row]:
    """The broker's memory and descriptors over many trapped calls."""
    require_broker(bench)
    for name in BROKERED:
        command = workload(bench, "many_calls.py", name)
        with bench.start(command) as process:
            make_calls(process, WARM_UP_CALLS)
            broker = find_broker(command, launcher=process.pid)
            before = descriptors(broker)
            make_calls(process, CALLS)
            after = descriptors(broker)
            peak = peak_megabytes(broker)
            finish(process)
        yield megabytes_row(f"{name}, peak memory", peak, MEMORY_TARGET_MB)
        note = f"{before} before (target no more: {verdict(after <= before)})"
        yield f"  descriptors after {CALLS:,} calls", str(after), note


def make_calls(process: "subprocess.Popen[str]", calls: int) -> None:
    assert process.stdin and process.stdout
    print(calls, file=process.stdin, flush=True)
    if process.stdout.readline() != "done\n":
        raise SystemExit(f"the calls were not all made\n{finish(process).stderr}")
    time.sleep(SETTLING_SECONDS)


def find_broker(command: Command, launcher: int) -> Path:
    """The broker's directory in /proc. It is a fork of the launcher, with the same command line."""
    wanted = "".join(f"{word}\0" for word in command.argv).encode()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if process.name != str(launcher) and (process / "cmdline").read_bytes() == wanted:
                found.append(process)
    if len(found) != 1:
        raise SystemExit(f"expected one broker, and found {len(found)}")
    return found[0]


def descriptors(process: Path) -> int:
    # Only root may list a broker's descriptors, but the directory's size is their number.
    count = (process / "fd").stat().st_size
    if count == 0:
        raise SystemExit("counting the broker's descriptors needs Linux 6.2")
    return count


def peak_megabytes(process: Path) -> float:
    lines = (process / "status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return int(fields["VmHWM"].split()[0]) * 1024 / 1e6


def blocked(bench: Bench) -> Iterator[Row]:
    """A connection to a free socket, while other calls wait to connect to a full one."""
    require_broker(bench)
    for name in ["unconfined", *BROKERED]:
        command = workload(bench, "blocked_calls.py", name)
        argv = [*command.argv, str(BLOCKED_CALLS), str(bench.rounds)]
        ms = json.loads(bench.run(Command(argv, command.cwd)).stdout)
        note = f"{ms['alone']:.3f} ms alone; slowest {ms['slowest']:.1f} ms, no stall"
        yield f"{name}, {BLOCKED_CALLS} calls blocked", f"{ms['beside']:.3f} ms", note
