"""What is measured, and against which target. Each section yields rows of the table."""

import fcntl
import os
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import MEMORY_RUNS, Bench, Command
from broker import blocked, load
from checkpoint import checkpoint, cold
from credentials import credentials
from delegates import delegates
from hosts import HOSTS, LAUNCHERS, require_broker
from jobs import commit, work
from rows import Row, against, megabytes_row
from supervision import supervision

TRUE = "/bin/true"

# Multiples of bubblewrap's time.
LAUNCH_TARGETS = {"newest": 0.75, "desktop": 1.0, "restricted": 1.0}
WITH_SETTINGS = ", a home with settings"
# A multiple of the time without any history.
HISTORY_TARGET = 2.0
# A multiple of the time that `find -newerct` takes.
REVIEW_TARGET = 2.0
MEMORY_TARGET_MB = 6
SIZE_TARGET_MB = 8

EARLIER_DIRECTORIES = 300
PLUGIN_FILES = 20_000


def bubblewrap(workspace: Path) -> list[str]:
    work = shlex.quote(str(workspace))
    return shlex.split(
        "bwrap --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib"
        " --symlink usr/lib64 /lib64 --ro-bind /etc /etc --dev /dev --proc /proc"
        f" --bind {work} {work} --unshare-all --cap-drop ALL"
    )


def home_with_settings(bench: Bench) -> Path:
    """A home with the system's start-up files for a new user, and the settings of three tools."""
    home = bench.directory("home")
    shutil.copytree("/etc/skel", home, dirs_exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Me\nemail = me@example.invalid\n")
    (home / ".npmrc").write_text("//npm.example.invalid/:_authToken=dummy\n")
    (home / ".vimrc").write_text("set number\n")
    bench.give_to_user(home)
    return home


def launch(bench: Bench) -> Iterator[Row]:
    """Starting /bin/true on each host, beside bubblewrap."""
    prefixes = {
        "bare": [],
        "bwrap": bubblewrap(bench.small),
        **LAUNCHERS,
        "newest, --net none": ["inbounds", "--net", "none"],
        "desktop, --no-broker": [*HOSTS["desktop"], "--no-broker"],
        "restricted, --no-broker": [*HOSTS["restricted"], "--no-broker"],
    }
    require_broker(bench)
    true = Command([TRUE], bench.small)
    commands = {name: true.behind(prefix) for name, prefix in prefixes.items()}
    with_settings = Command([TRUE], bench.small, home_with_settings(bench))
    for name, prefix in HOSTS.items():
        commands[f"{name}{WITH_SETTINGS}"] = with_settings.behind(prefix)
    ms = bench.compare(commands, runs=25)
    for name, median in ms.items():
        note = ""
        if target := LAUNCH_TARGETS.get(name.removesuffix(WITH_SETTINGS)):
            note = against(median / ms["bwrap"], "bwrap", target)
        yield name, f"{median:.2f} ms", note


def history(bench: Bench) -> Iterator[Row]:
    """Launches with much behind them, beside the same launches with nothing behind them."""
    for host in ("newest", "restricted"):
        yield from earlier_directories(bench, host)
        yield from plugin_cache(bench, host)


def earlier_directories(bench: Bench, host: str) -> Iterator[Row]:
    """A workspace that has had many `--add-dir`s, each a repository granted by its own launch."""
    template = bench.repository(files=3)

    def new_repository() -> Path:
        path = bench.directory("repository")
        shutil.copytree(template, path, dirs_exist_ok=True)
        bench.give_to_user(path)
        return path

    def fresh_workspace() -> Command:
        # One launch makes the state directory, which is not the cost that is being compared.
        plain = Command([*HOSTS[host], TRUE], new_repository(), bench.directory("home"))
        bench.run(plain)
        return plain

    def adding_a_directory(plain: Command) -> Command:
        argv = [*HOSTS[host], "--add-dir", str(new_repository()), TRUE]
        return Command(argv, plain.cwd, plain.home)

    used = fresh_workspace()
    for _ in range(EARLIER_DIRECTORIES):
        bench.run(adding_a_directory(used))
    yield from repeated_launch(
        bench, f"{host}, {EARLIER_DIRECTORIES} earlier --add-dirs", fresh_workspace(), used
    )

    # A directory is new only once, so each of these launches runs once. The fresh workspace is
    # replaced every time, and the used one gains a directory.
    def time_adding(name: str) -> list[float]:
        plain = used if name == "used" else fresh_workspace()
        return bench.times(adding_a_directory(plain), runs=1, warmup=0)

    ms = bench.medians(["fresh", "used"], time_adding)
    peak = max(bench.peak_megabytes(adding_a_directory(used)) for _ in range(MEMORY_RUNS))
    yield from history_rows(f"{host}, one more --add-dir", ms, peak)


def plugin_cache(bench: Bench, host: str) -> Iterator[Row]:
    """A stand-in for claude, with a login, and with many files in its plugin cache."""
    shutil.copy(TRUE, bench.bin / "claude")

    def claude(files: int) -> Command:
        home = bench.directory("home")
        cache = home / ".claude/plugins/cache"
        cache.mkdir(parents=True)
        (home / ".claude/.credentials.json").write_text("{}\n")
        for n in range(files):
            directory = cache / f"plugin{n // 1000}/lib{n // 20 % 50}"
            directory.mkdir(parents=True, exist_ok=True)
            (directory / f"f{n}.js").write_text(f"export default {n};\n")
        bench.give_to_user(home)
        return Command([*HOSTS[host], "claude"], bench.repository(files=3), home)

    case = f"{host}, claude, {PLUGIN_FILES:,} plugin files"
    yield from repeated_launch(bench, case, claude(0), claude(PLUGIN_FILES))


def repeated_launch(bench: Bench, case: str, fresh: Command, used: Command) -> Iterator[Row]:
    os.sync()
    ms = bench.compare({"fresh": fresh, "used": used}, runs=3)
    peak = max(bench.peak_megabytes(used) for _ in range(MEMORY_RUNS))
    yield from history_rows(case, ms, peak)


def history_rows(case: str, ms: dict[str, float], peak: float) -> Iterator[Row]:
    note = against(ms["used"] / ms["fresh"], "fresh", HISTORY_TARGET)
    yield case, f"{ms['used']:.2f} ms", note
    yield "  the same, fresh", f"{ms['fresh']:.2f} ms", ""
    yield megabytes_row("  peak memory, not fresh", peak, MEMORY_TARGET_MB)


def memory(bench: Bench) -> Iterator[Row]:
    """The peak memory of a launch. `history` has that of its own cases."""

    def peak(prefix: list[str]) -> float:
        command = Command([*prefix, TRUE], bench.small)
        return max(bench.peak_megabytes(command) for _ in range(MEMORY_RUNS))

    yield "bare", f"{peak([]):.1f} MB", ""
    for host, launcher in HOSTS.items():
        yield megabytes_row(host, peak(launcher), MEMORY_TARGET_MB)


def size(bench: Bench) -> Iterator[Row]:
    """The size of the binary."""
    yield megabytes_row("the static binary", bench.binary.stat().st_size / 1e6, SIZE_TARGET_MB)


def workspace(bench: Bench) -> Iterator[Row]:
    """A launch in a workspace of 10 files and in one of 200,000."""
    large = bench.repository(files=200_000, commit=False)
    os.sync()
    for host, launcher in HOSTS.items():
        argv = [*launcher, TRUE]
        commands = {"few": Command(argv, bench.small), "many": Command(argv, large)}
        ms = bench.compare(commands, runs=15)
        yield f"{host}, 10 files", f"{ms['few']:.2f} ms", ""
        yield f"{host}, 200,000 files", f"{ms['many']:.2f} ms", f"{ms['many'] / ms['few']:.2f}x"


def review(bench: Bench) -> Iterator[Row]:
    """A review of 200,000 files, when the command has changed one of them and all of them."""
    large = bench.repository(files=200_000, commit=False)
    for case, script in [
        ("1 file changed", "touch src/0/0/f0.c"),
        ("all changed", "find src -type f -exec touch {} +"),
    ]:
        began = f"@{time.time():.6f}"
        bench.run(Command(["inbounds", "sh", "-c", f"sleep 0.1; {script}"], large))
        os.sync()
        commands = {
            "find": Command(["find", ".", "-newerct", began], large),
            "review": Command(["inbounds", "review"], large),
        }
        ms = bench.compare(commands, runs=1)
        note = against(ms["review"] / ms["find"], "find", REVIEW_TARGET)
        yield f"200,000 files, {case}", f"{ms['review']:.0f} ms", note
        yield "  find -newerct", f"{ms['find']:.0f} ms", ""


def grants(bench: Bench) -> Iterator[Row]:
    """A launch with more and more directories granted. Linear means a steady cost for each."""
    parent = bench.directory("grants")
    directories = [f"{parent}/{n}" for n in range(1000)]
    bench.run(Command(["mkdir", *directories], parent))
    limited = ["prlimit", "--nofile=256"]
    for name, prefix, flag in [
        ("--read", [], "-r"),
        ("--write", [], "-w"),
        ("--read, ulimit -n 256", limited, "-r"),
        ("--write, ulimit -n 256", limited, "-w"),
    ]:
        commands = {}
        for count in (0, 100, 300, 1000):
            options = [flag + directory for directory in directories[:count]]
            # A workspace each, because one remembers every directory that it has had writable.
            repository = bench.repository(files=0, commit=False)
            commands[str(count)] = Command([*prefix, "inbounds", *options, TRUE], repository)
        ms = bench.compare(commands, runs=1)
        base = ms.pop("0")
        for granted, median in ms.items():
            each = 1000 * (median - base) / int(granted)
            yield f"{granted} x {name}", f"{median:.2f} ms", f"{each:.1f} us a grant"


def concurrent(bench: Bench) -> Iterator[Row]:
    """200 first launches in one workspace, released together."""
    gate = bench.scratch / "gate"
    gate.touch()
    wait = ["flock", "--shared", "--close", str(gate)]
    for host, launcher in LAUNCHERS.items():
        shared = bench.repository(files=10)
        running = []
        with gate.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for n in range(200):
                argv = [*wait, *launcher, "touch", f"made{n}"]
                running.append(bench.start(Command(argv, shared)))
        began = time.monotonic()
        errors = {process.communicate()[1] for process in running}
        elapsed = time.monotonic() - began
        made = len(list(shared.glob("made*")))
        if made != 200 or any(process.returncode != 0 for process in running):
            raise SystemExit(f"{host}: {made} of 200 launches ran\n{''.join(errors)}")
        if any("the broker cannot run" in text for text in errors):
            raise SystemExit(f"{host}: a launch went without its broker\n{''.join(errors)}")
        yield host, f"{1000 * elapsed:.0f} ms", f"{made} of 200 succeeded"


# The sections that the name `broker` stands for.
BROKER_SECTIONS = (launch, work, commit, load, blocked, concurrent)
OTHER_SECTIONS = (
    *(history, memory, size, workspace, review, grants),
    *(delegates, credentials, checkpoint, cold, supervision),
)

SECTIONS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    section.__name__: section for section in (*BROKER_SECTIONS, *OTHER_SECTIONS)
}
