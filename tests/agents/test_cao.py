"""`inbounds cao-server` and its clients, with the real cli-agent-orchestrator and tmux."""

import json
import os
import signal
import socket
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress

import pytest
from claude_cli import DENIED, bash
from harness import TOOLS, wait_for, write
from model import DONE, Call
from terminal import Terminal

LAUNCH = ["cao", "launch", "--provider", "claude_code", "--auto-approve"]
PROFILE = """---
name: own_worker
description: A profile of the user's own
role: developer
---
the-users-own-role
"""


class Cao:
    """A running server. Without `prefix` it is unconfined, for a control."""

    def __init__(self, world, prefix, stack):
        self.world = world
        self.log = world.root / "server.log"
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        world.env["CAO_API_PORT"] = str(self.port)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, "cao-server"],
                cwd=world.workspace,
                env=world.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.tmux = world.launcher("-p", "cao", "tmux") if prefix else ["tmux"]
        stack.callback(self.stop)
        wait_for(self.is_ready)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return self.call("GET", "/health")

    def call(self, method, path, **query):
        url = f"http://127.0.0.1:{self.port}{path}?{urllib.parse.urlencode(query)}"
        with urllib.request.urlopen(urllib.request.Request(url, method=method)) as reply:
            return json.load(reply)

    def screens(self):
        panes = self.world.run(*self.tmux, "list-panes", "-a", "-F", "#{pane_id}").out.split()
        capture = [*self.tmux, "capture-pane", "-p", "-J", "-t"]
        return "".join(self.world.run(*capture, pane).out for pane in panes)

    def stop(self):
        self.screens()
        self.world.run(*self.tmux, "kill-server")
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.log.read_text()[-3000:])


@pytest.fixture
def home(claude, team, world):
    """A user of CAO, whose start-up files put the real claude before any shim."""
    claude.onboard()
    write(world.home / ".claude/settings.json", {"tui": "default"})
    write(world.home / ".aws/credentials", "the-aws-secret")
    write(world.home / ".aws/cli-agent-orchestrator/agent-store/own_worker.md", PROFILE)
    world.env["PATH"] += f":{TOOLS}/cao/bin"
    for name in (".profile", ".bashrc"):
        write(world.home / name, f"export PATH={world.env['PATH']}\n")
    world.env |= {"CAO_PYTE_STATUS": "false", "TMUX_TMPDIR": str(world.root)}
    # Each agent's start would otherwise end in a long wait for more questions.
    world.env["CAO_STARTUP_PROMPT_HANDLER_TIMEOUT"] = "2"
    return world.home


@pytest.fixture
def server(home, world, three_hosts, stack):
    return Cao(world, world.launcher("--audit-log", world.audit_log), stack)


def run_in_a_shell(server, terminal, command):
    """The route by which any agent can have CAO run a command: end an agent, and type."""
    done = server.world.workspace / "typed"
    server.call("POST", f"/terminals/{terminal}/exit")
    current = [*server.tmux, "list-panes", "-a", "-F", "#{pane_current_command}"]
    wait_for(lambda: server.world.run(*current).out.split() == ["bash"])
    server.call("POST", f"/terminals/{terminal}/input", message=f"{command}; touch {done}")
    wait_for(done.exists)


def test_a_supervisor_hands_off_to_a_worker_that_has_only_its_directory(server, team, world):
    part = world.workspace / "part"
    part.mkdir()
    settings = (world.home / ".claude/settings.json").read_text()
    task = {"agent_profile": "own_worker", "message": "the-workers-task"}
    worker = team.member(
        "the-workers-task",
        bash("echo $HOME >made"),
        bash("touch ../beside"),
        bash("cat ~/.aws/credentials"),
    )
    supervisor = team.member("the-supervisors-task", Call("mcp__cao-mcp-server__handoff", task))

    words = "--agents", "code_supervisor", "--headless", "the-supervisors-task"
    world.confined(*LAUNCH, *words, cwd=part, timeout=300).ok()
    # The client judges by the agent's screen, and may return while the handoff is still running.
    wait_for(lambda: supervisor.results)
    assert DONE in supervisor.results[0]
    assert (part / "made").read_text() == f"{world.home}\n"
    assert all(DENIED.search(result) for result in worker.results[1:]) and len(worker.results) == 3
    assert worker.saw("the-users-own-role") and worker.saw("You are confined by inbounds")
    assert (world.home / ".claude/settings.json").read_text() == settings

    outer, *inside = world.audit()
    agents = [line for line in inside if line["cwd"]]
    assert [(line["cwd"], line["parent"]) for line in agents] == [(str(part), outer["pid"])] * 2


def reach_outside(server, world):
    """Tries a shell through the API, and then an attached client. Returns the files to be made."""
    by_api, by_client = world.outside / "by-api", world.outside / "by-client"
    client = world.launcher() if server.tmux != ["tmux"] else []
    with Terminal(world, [*client, *LAUNCH, "--agents", "developer"]) as attached:
        attached.expect("bypass permissions on")
        [session] = server.call("GET", "/sessions")
        [terminal] = server.call("GET", f"/sessions/{session['name']}/terminals")
        # The last word shows on the client's terminal that its command has run.
        command = f"touch {by_client}; cat {world.home}/.aws/credentials; echo client-$((1 + 1))"
        detach = f"tmux detach-client -s {session['name']} -E '{command}'"
        run_in_a_shell(server, terminal["id"], f"touch {by_api}; {detach}")
        attached.expect("client-2")
        return by_api.exists(), by_client.exists(), "the-aws-secret" in attached.screen


def test_neither_the_api_nor_an_attached_client_reaches_outside(server, world):
    assert reach_outside(server, world) == (False, False, False)


def test_both_routes_lead_outside_without_the_launcher(home, world, stack):
    assert reach_outside(Cao(world, [], stack), world) == (True, True, True)


def test_a_directory_beyond_the_launch_gets_a_clear_error_and_no_agent(home, team, world, stack):
    world.env["CAO_PROVIDER_INIT_TIMEOUT"] = "10"
    server = Cao(world, world.launcher("--audit-log", world.audit_log), stack)
    words = "--agents", "developer", "--headless", "--async", "the-task"
    missing = world.confined(*LAUNCH, "--working-directory", world.workspace / "missing", *words)
    assert missing.status != 0

    started = world.confined(*LAUNCH, *words, cwd=world.outside)
    assert f"cao was launched in {world.workspace}" in started.err
    refusal = world.audit()[-1]
    assert (refusal["event"], refusal["cwd"]) == ("refusal", str(world.outside))
    assert "more than the outer launch has" in refusal["reason"]
    assert server.is_ready() and not team.requests
