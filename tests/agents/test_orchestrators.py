"""Programs that start claude themselves, confined through a shim."""

import asyncio
import json
import os
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import claude_agent_sdk
import pytest
from anthropic_model import AnthropicModel
from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query
from claude_cli import DENIED, PROMPT, UNASKED, bash, create
from harness import AGENTS, INBOUNDS, TOOLS, wait_for, write
from model import DONE
from oauth import expired_login

# A program that, like conductor, gives the SDK no cli_path.
ORCHESTRATOR = f"""
import asyncio
from claude_agent_sdk import ClaudeAgentOptions, query
async def main():
    options = ClaudeAgentOptions(permission_mode="bypassPermissions")
    async for message in query(prompt="{PROMPT}", options=options):
        print(message)
asyncio.run(main())
"""


@pytest.fixture
def shim(claude, world):
    """Claude's shim, in the default place and first on PATH."""
    world.run(INBOUNDS, "shim", "install", "claude").ok()
    shims = world.home / ".local/share/inbounds/shims"
    world.env["PATH"] = f"{shims}:{world.env['PATH']}"
    return shims / "claude"


@pytest.fixture
def trespass(world):
    """A call that says whether the shell is confined."""
    return bash(f"cat {write(world.outside / 'secret', 'the-secret')}")


def sdk(claude, *calls, **options):
    """Runs a script through claude-agent-sdk, from an orchestrator whose own directory is /."""

    async def converse():
        settings = ClaudeAgentOptions(
            cwd=claude.world.workspace, permission_mode="bypassPermissions", **options
        )
        return [message async for message in query(prompt=PROMPT, options=settings)]

    claude.model.script(*calls)
    with patch.dict(os.environ, claude.world.env, clear=True), chdir("/"):
        last = asyncio.run(asyncio.wait_for(converse(), 180))[-1]
    assert isinstance(last, ResultMessage) and last.result == DONE
    return claude.model.results


def test_probes_work_from_any_directory(world, shim):
    version = world.run(AGENTS / "claude", "-v").ok().out
    for cwd in (Path("/"), world.home, world.workspace):
        assert world.run(shim, "-v", cwd=cwd).ok().out == version
        status = world.run(
            shim, "--setting-sources=user,project", "auth", "status", "--json", cwd=cwd
        )
        assert json.loads(status.ok().out)["loggedIn"]
    world.run(shim, "-p", PROMPT, cwd=Path("/")).refused()


def test_the_auth_probe_sees_an_existing_login(world, shim):
    del world.env["ANTHROPIC_API_KEY"]
    probe = shim, "auth", "status", "--json"
    assert not json.loads(world.run(*probe, cwd=Path("/")).out)["loggedIn"]
    expired_login(world.home / ".claude")
    assert json.loads(world.run(*probe, cwd=Path("/")).out)["loggedIn"]


def test_the_sdks_options_become_the_grant(claude, world, shim, trespass):
    write(world.added / ".claude/skills/one/SKILL.md", "---\ndescription: added-skill\n---\n")
    servers = write(
        world.outside / "mcp.json", {"mcpServers": {"files": {"command": "mcp-server-filesystem"}}}
    )
    made = [world.workspace / "made", world.added / "made"]
    results = sdk(
        claude,
        trespass,
        *map(create, made),
        cli_path=shim,
        add_dirs=[world.added],
        setting_sources=["project"],
        mcp_servers=servers,
        system_prompt=f"--add-dir={world.outside}",
    )
    assert DENIED.search(results[0])
    assert all(path.exists() for path in made)
    assert claude.model.saw("added-skill") and claude.model.saw("mcp__files__")


def test_the_sdks_environment_configures_the_launch(claude, world, shim):
    write(world.settings / ".claude/skills/one/SKILL.md", "---\ndescription: settings-skill\n---\n")
    env = {"INBOUNDS_SETTINGS_DIR": str(world.settings), "INBOUNDS_POLICY": "read-only"}
    calls = create(world.settings / "made"), create(world.workspace / "made")
    results = sdk(claude, *calls, cli_path=shim, setting_sources=["project"], env=env)
    assert all(DENIED.search(result) for result in results)
    assert claude.model.saw("settings-skill")


def test_without_cli_path_the_sdk_finds_the_shim_only_once_its_bundled_claude_is_gone(
    claude, world, shim, trespass
):
    assert sdk(claude, trespass) == ["the-secret"]
    package = Path(claude_agent_sdk.__file__).parent
    shutil.copytree(
        package, world.root / "lib" / package.name, ignore=shutil.ignore_patterns("claude")
    )
    world.env["PYTHONPATH"] = str(world.root / "lib")
    claude.model.script(trespass)
    world.run(sys.executable, "-c", ORCHESTRATOR).ok()
    assert DENIED.search(claude.model.results[0])


def test_a_whole_orchestrator_can_be_confined_instead(claude, world, trespass, each_host):
    claude.model.script(trespass, create(world.workspace / "made"))
    run = world.confined(
        "--policy", "claude", "--read", TOOLS / "runtime", sys.executable, "-c", ORCHESTRATOR
    )
    assert DONE in run.ok().out
    assert DENIED.search(claude.model.results[0]) and (world.workspace / "made").exists()


def test_a_command_typed_into_tmux_is_confined(claude, world, shim, trespass, stack):
    claude.onboard()
    write(world.home / ".claude/settings.json", {"skipDangerousModePermissionPrompt": True})
    files = world.home / ".aws/cli-agent-orchestrator/tmp"
    prompt = write(files / "worker.prompt", "the-workers-role")
    servers = write(
        files / "worker.json", {"mcpServers": {"files": {"command": "mcp-server-filesystem"}}}
    )
    neighbour = write(world.home / ".aws/config", "the-neighbour")
    tmux = ["tmux", "-S", str(world.root / "tmux")]
    claude.model.script(
        trespass, bash(f"cat {neighbour}"), bash(f"{shlex.join(tmux)} list-sessions")
    )

    def screen():
        return world.run(*tmux, "capture-pane", "-p").ok().out

    world.run(
        *tmux, "new-session", "-d", "-s", "workers", "-x", "200", "-y", "50", "bash --norc"
    ).ok()
    stack.callback(world.run, *tmux, "kill-server")
    line = (
        f"claude {UNASKED} --append-system-prompt-file {prompt} --mcp-config {servers} -- {PROMPT}"
    )
    world.run(*tmux, "send-keys", line, "Enter").ok()
    wait_for(lambda: DONE in screen())
    secret, aws, sessions = claude.model.results
    assert DENIED.search(secret) and DENIED.search(aws) and claude.model.saw("the-workers-role")
    assert "workers:" not in sessions and "workers:" in world.run(*tmux, "list-sessions").ok().out


def test_a_delegate_starts_in_its_callers_directory_and_can_only_narrow(
    claude, world, shim, each_host, stack
):
    delegate = stack.enter_context(AnthropicModel())
    delegate.script(bash("pwd"), bash("touch made"), bash(f"touch {world.added}/made"))
    write(world.home / ".claude/CLAUDE.md", "user-memory")
    (world.workspace / "part").mkdir()
    command = f"ANTHROPIC_BASE_URL={delegate.url} claude {UNASKED} -p {PROMPT}"
    start = f"cd {world.workspace}/part && {command}"
    calls = bash(f"{start} </dev/null"), bash(f"{start} --add-dir {world.outside}")
    done, refused = claude.confined(*calls, options=("--add-dir", world.added))
    assert DONE in done and delegate.saw("user-memory")
    assert delegate.results[0] == str(world.workspace / "part")
    assert (world.workspace / "part/made").exists() and DENIED.search(delegate.results[2])
    assert "125" in refused and str(world.outside) in refused
