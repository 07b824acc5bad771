"""The agent and the kernel agree: the user's hooks, servers and profiles, and the standing note."""

import json
import os

import pytest
from claude_cli import bash
from harness import NOTE, write
from model import Reply, Request, Server
from other_clis import only
from terminal import Terminal


def script(path, text):
    write(path, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return path


def guard(world):
    """A hook that lies outside every grant, and refuses each call."""
    return script(world.home / ".config/my/guard.sh", "echo refused-by-the-guard >&2; exit 2")


def hooks(event, command):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": str(command)}]}]}}


def test_claudes_guard_server_and_key_helper_work_from_outside_the_grant(
    claude, world, three_hosts
):
    helper = script(world.home / ".mytool/key", f"echo {world.env.pop('ANTHROPIC_API_KEY')}")
    own = hooks("PreToolUse", "~/.config/my/guard.sh") | {"apiKeyHelper": str(helper)}
    guard(world)
    write(world.home / ".claude/settings.json", own)
    write(world.home / ".claude/.credentials.json", {})
    server = script(world.home / ".mytool/mcp", "exec mcp-server-filesystem")
    write(world.home / ".claude.json", {"mcpServers": {"mine": {"command": str(server)}}})
    (result,) = claude.confined(bash("touch ran"))
    assert "refused-by-the-guard" in result and not (world.workspace / "ran").exists()
    assert claude.model.saw("mcp__mine__")


def trust_codexs_hooks(agent, world):
    """Answers the question that codex asks outside about a new hook."""
    config = f"""
        model = "scripted"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        model_providers.scripted = {{ name = "scripted", base_url = "{agent.model.url}/v1" }}
        projects."{world.workspace}".trust_level = "trusted"
    """
    file = write(agent.state / agent.config, config)
    with Terminal(world, ["codex", "--no-daemon"]) as terminal:
        terminal.expect("Trust all")
        terminal.read(0.5)
        terminal.send("2")
        terminal.read(0.5)
        terminal.send("\r")
        terminal.until(lambda: "trusted_hash" in file.read_text(), "the trust saved")


def test_the_users_guard_refuses_a_call(agent, world):
    if agent.name == "codex":
        write(agent.state / "hooks.json", hooks("PreToolUse", guard(world)))
        trust_codexs_hooks(agent, world)
    elif agent.name == "copilot":
        verdict = {"permissionDecision": "deny", "permissionDecisionReason": "refused-by-the-guard"}
        command = script(world.home / ".config/my/guard.sh", f"echo '{json.dumps(verdict)}'")
        own = {"preToolUse": [{"type": "command", "bash": str(command)}]}
        write(agent.state / "hooks/mine.json", {"version": 1, "hooks": own})
    elif agent.name == "opencode":
        refuse = "'tool.execute.before': async () => { throw new Error('refused-by-the-guard') }"
        code = f"export const Guard = async () => ({{ {refuse} }})"
        plugin = write(world.home / ".config/my/guard.js", code)
        write(agent.state / agent.config, {"plugin": [plugin.as_uri()]})
    else:
        own = hooks("BeforeTool" if agent.name == "gemini" else "PreToolUse", guard(world))
        own |= {"security": {"toolSandboxing": True}} if agent.name == "gemini" else {}
        mark = "\ufeff" if agent.name == "gemini" else ""
        write(agent.state / agent.config, mark + json.dumps(own))
    agent.confined(agent.shell("touch ran"))
    assert agent.model.saw("refused-by-the-guard")
    assert not (world.workspace / "ran").exists()


def test_a_second_profile_has_its_own_deny_rules(claude, world):
    personal = write(
        world.home / "personal/settings.json", {"permissions": {"deny": ["Bash(touch:*)"]}}
    )
    os.utime(personal, (1, 1))
    for settings in (write(world.home / "job/settings.json", {}), personal):
        world.env["CLAUDE_CONFIG_DIR"] = str(settings.parent)
        claude.confined(bash(f"touch {settings.parent.name}"))
    assert [path.name for path in world.workspace.iterdir()] == ["job"]


def test_trust_and_a_server_from_inside_outlast_an_unconfined_run(claude, world, stack):
    record = claude.onboard(projects={})
    world.confined("claude", "mcp", "add", "--scope", "user", "from-inside", "true").ok()
    with Terminal(world, world.launcher("claude")) as terminal:
        terminal.expect("Yes, I trust this folder")
        terminal.read(1)
        if "❯ No" in terminal.screen:
            terminal.send("\x1b[B")
            terminal.expect("❯ Yes")
        terminal.send("\r")
        terminal.until(lambda: "trust this folder" not in terminal.screen, "the answer taken")
        terminal.enter("/exit")
        assert terminal.status() == 0

    before = record.read_text()
    claude.unconfined()
    assert record.read_text() != before and "from-inside" not in record.read_text()
    show = ("--policy", "claude", "sh", "-c", "cat $CLAUDE_CONFIG_DIR/.claude.json")
    copy = json.loads(world.confined(*show).ok().out)
    assert "from-inside" in copy["mcpServers"]
    assert copy["projects"][str(world.workspace)]["hasTrustDialogAccepted"]


@pytest.mark.parametrize("option", ["--append-system-prompt", "--append-system-prompt-file"])
def test_claudes_note_joins_the_users_own_prompt_and_its_tmpdir_may_be_set(claude, world, option):
    world.host = ["--no-namespaces"] if option.endswith("file") else []
    world.env["CLAUDE_CODE_TMPDIR"] = str(world.outside)
    own = write(world.added / "prompt", "my-own-prompt")
    value = own if option.endswith("file") else own.read_text()
    assert claude.confined(bash("echo ran"), args=(option, value)) == ["ran"]
    assert claude.model.saw("my-own-prompt") and claude.model.saw(NOTE)
    assert not list(world.outside.iterdir())


@only("qwen")
def test_qwens_note_joins_the_users_own_prompt(agent):
    agent.confined(args=["--append-system-prompt", "my-own-prompt"])
    assert agent.model.saw("my-own-prompt") and agent.model.saw(NOTE)


class Editor(Server):
    def answer(self, request: Request) -> Reply:
        return Reply("{}", status=404)


def test_claude_finds_its_editor_beside_a_login(claude, world, stack):
    editor = stack.enter_context(Editor())
    claude.onboard()
    write(world.home / ".claude/.credentials.json", {})
    lock = {
        "pid": os.getpid(),
        "workspaceFolders": [str(world.workspace)],
        "ideName": "Visual Studio Code",
        "transport": "ws",
        "authToken": "the-editors-token",
    }
    write(world.home / f".claude/ide/{editor.port}.lock", lock)
    with Terminal(world, world.launcher("claude", "--ide")) as terminal:
        terminal.until(lambda: editor.requests, "a connection to the editor", timeout=60)
    assert "the-editors-token" in editor.requests[0].headers.values()


@only("copilot")
def test_copilot_loads_a_plugin_from_beside_the_directory_that_it_enters(agent, world):
    plugin = world.outside / "plugin"
    write(plugin / "plugin.json", {"name": "sample"})
    write(
        plugin / "skills/one/SKILL.md", "---\nname: one\ndescription: from-the-plugin\n---\nDo.\n"
    )
    (world.outside / "project").mkdir()
    agent.confined(args=["-C", "../outside/project", "--plugin-dir", "../plugin"])
    assert agent.model.saw("from-the-plugin")
