#!/usr/bin/env python3
"""Usage, as root: record.py BINARY

Writes the fixtures beside this file by running a released build. It works in mount and network
namespaces of its own, with scratch directories over /srv and /etc.
"""

import ctypes
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CLONE_NEWNS = 0x0002_0000
CLONE_NEWNET = 0x4000_0000

HERE = Path(__file__).resolve().parent
ROOT = Path("/srv")
STATE = ROOT / "home/me/.local/state/inbounds"
ENVIRONMENT = {"HOME": "/srv/home/me", "PATH": "/srv/opt/bin:/usr/bin:/bin", "TMPDIR": "/srv/tmp"}


@dataclass
class Plan:
    """A policy in `policies/`, and a command line to plan under it."""

    policy: str
    line: str
    cwd: str = "/srv/work"
    env: dict[str, str] = field(default_factory=dict)


PLANS = {
    "system": Plan("system", "true"),
    "user": Plan("user", "true", env={"INTERNAL_NAME": "x", "SENTRY_TOKEN": "made-up"}),
    "user-sections": Plan(
        "user", "true", "/srv/shop", {"FEATURE": "1", "OUT_DIRECTORY": "/srv/extra"}
    ),
    "project": Plan("project", "true", env={"UNLISTED": "x"}),
    "project-strict": Plan("project-strict", "--without signals true", env={"UNLISTED": "x"}),
    "named": Plan("named", "--policy team true", "/srv/work/sub"),
    "agent": Plan(
        "agent",
        "--policy offline-tools --add-dir /srv/lib acme --yes --prompt @/srv/other/prompt.md",
        env={"ACME_URL": "https://variable.acme.example:8443/v1"},
    ),
    "agent-arities": Plan(
        "agent", "acme --model --cd --resume last --include ../lib,../extra ../shop"
    ),
    "agent-cwd": Plan("agent", "acme --cd ../lib"),
    "agent-cwd-positional": Plan("agent", "acme ../lib"),
    "agent-subcommand": Plan("agent", "acme serve"),
    "agent-dirs-except": Plan("agent", "--add-dir /srv/lib acme mcp"),
    "agent-add-except": Plan("agent", "acme update"),
    "agent-add-unless": Plan("agent", """acme --sandbox on --config '{"own":1}'"""),
    "agent-probe-option": Plan("agent", "acme --version"),
    "agent-probe-words": Plan("agent", "acme auth status"),
    "agent-skills": Plan("agent", "-s /srv/conventions acme"),
    "agent-instructions": Plan("agent", "-s /srv/conventions --settings-load instructions acme"),
    "agent-all": Plan("agent", "-s /srv/conventions --settings-load all acme"),
    "agent-by-variable": Plan("agent-by-variable", "-s /srv/conventions --add-dir /srv/lib zeta"),
}

# Each variable, a value, a command line, and the field of its plan that the variable decides.
VARIABLES = [
    ("INBOUNDS_CWD", "/srv/lib", "true", "cwd"),
    ("INBOUNDS_SETTINGS_DIR", "/srv/lib", "true", "settings_dir"),
    ("INBOUNDS_SETTINGS_LOAD", "all", "-s /srv/conventions acme", "argv"),
    ("INBOUNDS_POLICY", "npm:read-only,pypi", "true", "read_only"),
    ("INBOUNDS_ENABLE_WORKING_DIRECTORY", "true", "true", "nested_cwd"),
    ("CAO_ENABLE_WORKING_DIRECTORY", "true", "true", "nested_cwd"),
    ("XDG_CONFIG_HOME", "/srv/absent", "acme", "agent"),
]

EXITS = [
    "true",
    "sh -c 'exit 42'",
    "--no-such-option true",
    "--cwd / true",
    "--cwd /srv/absent true",
    "./Cargo.lock",
    "no-such-command",
    "--help",
    "--version",
    "plan true",
    "plan --cwd / true",
    "why /srv/work",
    "why /srv/other/secret",
    "trace sh -c 'exit 42'",
    "trace sh -c 'kill -TERM $$'",
    "doctor",
    "review",
    "policy check",
    "policy show no-such-policy",
    "shim list",
    "state list",
    "completions bash",
]


def run(line: str, cwd: str = "/srv/work", **env: str) -> subprocess.CompletedProcess[str]:
    words = ["inbounds", *shlex.split(line)]
    return subprocess.run(
        words,
        cwd=cwd,
        env=ENVIRONMENT | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def output(line: str, cwd: str = "/srv/work", **env: str) -> str:
    done = run(line, cwd, **env)
    if done.returncode != 0:
        sys.exit(f"inbounds {line}: exit {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def save(name: str, value: Any) -> None:
    (HERE / name).write_text(json.dumps(value, indent=2) + "\n")


def step(name: str) -> None:
    subprocess.run(["sh", HERE / "files.sh", name], cwd=ROOT, check=True)


def confined_step(name: str) -> str:
    """The end of a command line that has the confined command take a step of files.sh."""
    return shlex.join(["sh", "-c", "cd /srv\n" + (HERE / "files.sh").read_text(), "files.sh", name])


def start_afresh(binary: Path) -> None:
    """Covers /srv and /etc with empty directories, and makes the common files."""
    for target in (ROOT, "/etc"):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "scratch", target], check=True)
    step("common")
    shutil.copy(binary, ROOT / "opt/bin/inbounds")
    subprocess.run(["mount", "--bind", "/dev/zero", ROOT / "devices/zero0"], check=True)


def start_with_policy(binary: Path, name: str) -> None:
    start_afresh(binary)
    step("for_policies")
    with socket.socket(socket.AF_UNIX) as service:
        service.bind("/srv/run/service.sock")
    place = json.loads((HERE / "policies/places.json").read_text())[name]
    target = (Path("/") if name == "system" else ROOT) / place
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / f"policies/{name}.toml", target)


def record_plans(binary: Path) -> None:
    (HERE / "plans").mkdir()
    for name, case in PLANS.items():
        start_with_policy(binary, case.policy)
        line = f"plan --json {case.line}"
        plan = json.loads(output(line, case.cwd, **case.env))
        asked = {"policy": case.policy, "cwd": case.cwd, "env": case.env, "args": shlex.split(line)}
        save(f"plans/{name}.json", asked | {"plan": plan})


def record_state(binary: Path) -> None:
    start_afresh(binary)
    step("before_launch")
    log_in = """echo '{"login":"made-up"}' >"$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json" """
    keep = 'echo cached >"$XDG_CACHE_HOME/kept"; echo remembered >"$CLAUDE_CONFIG_DIR/kept"'
    output("claude", FAKE_DO=f"{log_in}; {keep}")
    output("claude", CLAUDE_CONFIG_DIR="/srv/home/me/.claude-team")
    # Without mounts the command can write protected files, and the project's policy is recorded.
    output(f"--no-namespaces --add-dir /srv/lib {confined_step('accepted')}")
    output("review --accept")
    output(f"--no-namespaces {confined_step('pending')}", "/srv/pending")
    output("--no-namespaces true", "/srv/pending")

    logged = "--audit-log /srv/logs/audit.jsonl"
    launch = output(
        f"{logged} --add-dir /srv/lib --allow-host api.example.com --allow-port 8123 claude",
        FAKE_DO='ask-proxy 127.0.0.1:8123 refused.example:443 >&2; cat "$INBOUNDS_LAUNCH"',
    )
    run(f"{logged} --add-dir /etc true")
    (HERE / "launch.json").write_text(launch)
    shutil.copyfile(ROOT / "logs/audit.jsonl", HERE / "audit.jsonl")
    save_state()


def save_state() -> None:
    """Git keeps neither modes nor empty directories, so a list describes every entry."""
    entries = []
    for path in sorted(STATE.rglob("*")):
        name = str(path.relative_to(STATE))
        mode = f"{path.lstat().st_mode & 0o777:o}"
        if path.is_symlink():
            entries.append({"path": name, "kind": "link", "target": os.readlink(path)})
        elif path.is_dir():
            entries.append({"path": name, "kind": "directory", "mode": mode})
        else:
            entries.append({"path": name, "kind": "file", "mode": mode})
            copy = HERE / "state" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    save("state.json", entries)


def section(help_text: str, *headings: str) -> list[str]:
    """The lines of `--help` beneath one of these headings."""
    for block in help_text.split("\n\n"):
        heading, *lines = block.splitlines()
        if heading in headings:
            return [line.strip() for line in lines]
    return []


def possible_values(line: str) -> list[str]:
    found = re.search(r"\[possible values: (.*?)\]", line)
    return found[1].split(", ") if found else []


def describe_option(words: str, line: str) -> dict[str, Any]:
    found = re.match(r"(?:-(\w), )?--([\w-]+)(?: <(.*?)>)?", line)
    assert found, line
    short, long, value_name = found.groups()
    values = possible_values(line)
    example = None
    if value_name:
        example = values[0] if values else "example.com" if "HOST" in value_name else "1"
    once = f"--{long} {example or ''}"
    acts_at_once = long in ("help", "version")
    return {
        "long": long,
        "short": short,
        "takes_value": value_name is not None,
        "values": values,
        "example": example,
        "repeats": not acts_at_once and run(f"{words} {once} {once} --help").returncode == 0,
        "takes_list": bool(values)
        and run(f"{words} --{long} {example},{example} --help").returncode == 0,
    }


def describe_commands(words: str) -> list[dict[str, Any]]:
    """This command and each subcommand beneath it."""
    help_text = output(f"{words} --help")
    arguments = [
        {
            "required": line.startswith("<"),
            "many": "..." in line.split()[0],
            "values": possible_values(line),
        }
        for line in section(help_text, "Arguments:")
    ]
    options = [describe_option(words, line) for line in section(help_text, "Options:")]
    commands = [{"words": words.split(), "arguments": arguments, "options": options}]
    for line in section(help_text, "Subcommands:", "Commands:"):
        commands += describe_commands(f"{words} {line.split()[0]}")
    return commands


def record_interface(binary: Path) -> None:
    start_afresh(binary)
    (HERE / "verify.json").write_text(output("verify --json --net none"))
    policies = [line.split()[:2] for line in output("policy list").splitlines()]

    start_with_policy(binary, "agent")
    variables = []
    for name, value, line, decides in VARIABLES:
        plan = json.loads(output(f"plan --json {line}", "/srv/work", **{name: value}))
        args = ["plan", "--json", *shlex.split(line)]
        variables.append(
            {"name": name, "value": value, "args": args, "field": decides, "is": plan[decides]}
        )
    exits = [{"args": shlex.split(line), "status": run(line).returncode} for line in EXITS]
    levels = ["off", "error", "warn", "info", "debug", "trace"]
    logs = {level: bool(run("true", INBOUNDS_LOG=level).stderr) for level in levels}
    interface = {
        "commands": describe_commands(""),
        "variables": variables,
        "log_level_prints_steps": logs,
        "exits": exits,
        "policies": [{"name": name, "kind": kind} for name, kind in policies],
    }
    save("interface.json", interface)


def enter_namespaces() -> None:
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
        sys.exit("cannot make namespaces; run this as root")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if (HERE / "plans").exists():
        sys.exit("these fixtures are never regenerated; a new release adds a directory")
    enter_namespaces()
    binary = Path(sys.argv[1]).resolve()
    record_plans(binary)
    record_state(binary)
    record_interface(binary)


if __name__ == "__main__":
    main()
