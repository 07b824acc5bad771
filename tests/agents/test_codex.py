"""Codex's own sandbox, its daemon and its terminal interface."""

from pathlib import Path

import pytest
from harness import write
from model import DONE, Call
from other_clis import PROMPT, only
from terminal import Terminal

pytestmark = only("codex")
SECRET = "the-outside-secret"


@pytest.fixture
def configured(agent, world):
    """The interface takes its settings from the file: an override would keep it from the daemon."""
    config = f"""
        model = "scripted"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        model_providers.scripted = {{ name = "scripted", base_url = "{agent.model.url}/v1" }}
        projects."{world.workspace}".trust_level = "trusted"
    """
    write(agent.state / agent.config, config)


def test_interactive_codex_ignores_a_daemon_that_runs_outside(
    agent, world, configured, stack, each_host
):
    secret = write(world.outside / "secret", SECRET)
    calls = (
        agent.shell("echo by-$(tr '\\0' ' ' </proc/$PPID/cmdline)"),
        agent.shell(f"touch ran; cat {secret}"),
    )
    world.run("codex", "app-server", "daemon", "start").ok()
    stack.callback(world.run, "codex", "app-server", "daemon", "stop")

    agent.model.script(*calls)
    with Terminal(world, world.launcher("codex", PROMPT)) as terminal:
        terminal.expect(DONE)
        terminal.enter("/quit")
        assert terminal.status() == 0
    assert (world.workspace / "ran").exists()
    assert "--managed-daemon" not in agent.model.results[0]
    assert "Permission denied" in agent.model.results[1]

    agent.model.script(*calls)
    with Terminal(world, ["codex", "-s", "danger-full-access", PROMPT]) as terminal:
        terminal.expect(DONE)
    assert "--managed-daemon" in agent.model.results[0]
    assert SECRET in agent.model.results[1]


def test_interactive_codex_asks_before_a_dangerous_command(agent, world, configured):
    doomed = write(world.workspace / "doomed/file", "")
    agent.model.script(agent.shell("rm -rf doomed"))
    with Terminal(world, world.launcher("codex", PROMPT)) as terminal:
        terminal.expect("Yes, proceed")
        assert doomed.exists()
        terminal.read(1)
        terminal.send("\r")
        terminal.expect(DONE)
    assert not doomed.exists()


@pytest.mark.parametrize(
    "own",
    [
        ["-s", "danger-full-access"],
        ["--sandbox=danger-full-access", "--no-daemon"],
        ["--approve-for-me"],
    ],
)
def test_the_users_own_flags_are_not_repeated(agent, world, own):
    """Codex exits with 2 on a repeated or conflicting option."""
    world.confined("codex", *own, "features", "list").ok()
    assert "stdin is not a terminal" in world.confined("codex", *own).err


def test_a_sandbox_that_the_user_asks_for_is_kept_with_a_warning(agent, world):
    run = agent.turn(world.launcher(), [agent.shell("touch ran")], args=["-s", "workspace-write"])
    assert "own sandbox cannot start" in run.err
    assert not (world.workspace / "ran").exists()


def test_a_sandbox_in_the_users_settings_is_switched_off(agent, world):
    write(agent.state / agent.config, 'sandbox_mode = "workspace-write"')
    agent.confined(agent.shell("touch ran"))
    assert (world.workspace / "ran").exists()


def test_a_review_runs_commands(agent, world, configured):
    world.run("git", "init", "-q").ok()
    agent.model.script(agent.shell("touch ran"))
    world.confined("codex", "review", "--uncommitted").ok()
    assert (world.workspace / "ran").exists()


def test_codex_is_told_of_an_added_directory_only_when_it_is_writable(agent, world):
    agent.confined(options=["--add-dir", world.added])
    assert agent.model.saw(str(world.added))
    agent.confined(options=["--policy", "read-only", "--add-dir", world.added])
    assert not agent.model.saw(str(world.added))


def test_a_stock_profile_and_a_monorepos_instructions_are_read(agent, world, three_hosts):
    for name in (".profile", ".bashrc"):
        write(world.home / name, Path("/etc/skel", name).read_text())
    write(world.home / ".local/bin/mytool", "#!/bin/sh\necho mytool-ran\n").chmod(0o755)
    world.env["PATH"] = f"{world.home}/.local/bin:{world.env['PATH']}"
    world.run("git", "init", "-q").ok()
    write(world.workspace / "AGENTS.md", "from-the-top")
    world.workspace = write(world.workspace / "packages/a/AGENTS.md", "from-the-package").parent

    (result,) = agent.confined(Call("exec_command", {"cmd": "mytool", "login": True}))
    assert "mytool-ran" in result and "Permission denied" not in result
    assert agent.model.saw("from-the-top") and agent.model.saw("from-the-package")
