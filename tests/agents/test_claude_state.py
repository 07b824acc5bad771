"""Claude's login, settings and conversations: what is and is not shared with unconfined runs."""

import json
import os
import shlex
import shutil
import time

import pytest
from anthropic_model import AnthropicModel
from claude_cli import DENIED, PROMPT, UNASKED, bash
from harness import AGENTS, INBOUNDS, write
from model import DONE
from oauth import SignIn, expired_login


@pytest.fixture(params=["default", "moved"])
def config(request, world):
    """Claude's directory, where it is by default and where CLAUDE_CONFIG_DIR has put it."""
    if request.param == "default":
        return world.home / ".claude"
    world.env["CLAUDE_CONFIG_DIR"] = str(world.home / "work-profile")
    return world.home / "work-profile"


@pytest.fixture
def sign_in(claude, world, stack):
    service = stack.enter_context(SignIn(world))
    service.stand_in(world)
    return service


def record_of(config):
    return config.with_suffix(".json") if config.name == ".claude" else config / ".claude.json"


def bearer(claude):
    return claude.model.requests[-1].headers["authorization"]


def test_a_first_run_on_an_empty_home_works_and_does_not_open_it(claude, world, each_host):
    results = claude.confined(bash("echo ran"), bash("touch ~/.bashrc"))
    assert results[0] == "ran" and DENIED.search(results[1])
    assert sorted(path.name for path in world.home.iterdir()) == [".claude", ".local"]


def test_it_works_in_a_read_only_home(claude, world, each_host):
    world.home.chmod(0o555)
    assert claude.confined(bash("echo ran")) == ["ran"]


def test_the_users_settings_memory_skills_and_servers_are_picked_up(
    claude, world, config, each_host
):
    write(config / "settings.json", {"env": {"OWN": "first"}})
    write(config / "CLAUDE.md", "user-memory")
    write(config / "rules/one.md", "user-rule")
    write(config / "skills/one/SKILL.md", "---\ndescription: user-skill\n---\n")
    write(config / "agents/one.md", "---\nname: one\ndescription: user-agent\n---\n")
    write(config / "commands/two.md", "---\ndescription: user-command\n---\n")
    write(record_of(config), {"mcpServers": {"files": {"command": "mcp-server-filesystem"}}})
    assert claude.confined(bash("echo $OWN")) == ["first"]
    wanted = (
        "user-memory",
        "user-rule",
        "user-skill",
        "user-agent",
        "user-command",
        "mcp__files__",
    )
    assert [text for text in wanted if not claude.model.saw(text)] == []
    write(config / "settings.json", {"env": {"OWN": "edited"}})
    assert claude.confined(bash("echo $OWN")) == ["edited"]


def test_an_installed_plugin_is_picked_up(claude, world):
    market = world.outside / "market"
    listing = {
        "name": "market",
        "owner": {"name": "tests"},
        "plugins": [{"name": "sample", "source": "./sample"}],
    }
    write(market / ".claude-plugin/marketplace.json", listing)
    write(market / "sample/.claude-plugin/plugin.json", {"name": "sample", "version": "1.0.0"})
    write(market / "sample/skills/one/SKILL.md", "---\ndescription: plugin-skill\n---\n")
    world.run("claude", "plugin", "marketplace", "add", market).ok()
    world.run("claude", "plugin", "install", "sample@market").ok()
    claude.confined(options=("--read", market))
    assert claude.model.saw("plugin-skill")


def test_confined_and_unconfined_runs_resume_each_other(claude, world, config, each_host):
    said: list[str] = []
    for turn, confined in enumerate([True, True, False, True]):
        prefix = world.launcher() if confined else []
        claude.model.script()
        said.append(f"words-of-turn-{turn}")
        world.run(*prefix, "claude", *(["--continue"] if turn else []), "-p", said[-1]).ok()
        assert all(claude.model.saw(words) for words in said)


def test_a_confined_run_works_while_an_unconfined_one_is_under_way(claude, world, each_host, stack):
    write(world.home / ".claude/.credentials.json", {})
    second = stack.enter_context(AnthropicModel())
    second.script(bash("echo inside"))
    command = shlex.join(map(str, world.launcher("claude", UNASKED, "-p", PROMPT)))
    results = claude.unconfined(
        bash(f"ANTHROPIC_BASE_URL={second.url} {command} </dev/null"), bash("echo after")
    )
    assert DONE in results[0] and second.results == ["inside"] and results[1] == "after"
    assert len(list(world.home.glob(".claude/projects/*/*.jsonl"))) == 2


def test_the_layout_of_claudes_own_installer_works(claude, world, stack):
    program = world.home / ".local/share/claude/versions/2.1.358"
    program.parent.mkdir(parents=True)
    shutil.copy(AGENTS / "claude", program)
    stack.callback(program.unlink)
    (world.home / ".local/bin").mkdir()
    (world.home / ".local/bin/claude").symlink_to(program)
    world.env["PATH"] = f"{world.home}/.local/bin:/usr/bin:/bin"
    results = claude.confined(bash("echo ran"), bash(f"touch {program.parent}/next"))
    assert results[0] == "ran" and DENIED.search(results[1])


def test_cloud_keys_are_passed_only_when_the_model_is_served_from_that_cloud(world):
    world.env["AWS_SECRET_ACCESS_KEY"] = "dummy"
    assert "AWS_SECRET_ACCESS_KEY" in world.plan("claude")["env"]["dropped"]
    world.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
    assert "AWS_SECRET_ACCESS_KEY" not in world.plan("claude")["env"]["dropped"]


def test_a_token_refresh_leaves_the_unconfined_claude_logged_in(
    claude, world, config, sign_in, each_host
):
    login = expired_login(config)
    results = claude.confined(bash("touch ~/.bashrc"), options=("--read", sign_in.certificate))
    assert (sign_in.refreshes, bearer(claude)) == (1, "Bearer dummy-access-1")
    assert DENIED.search(results[0])
    saved = json.loads(login.read_text())
    saved["claudeAiOauth"]["expiresAt"] = 1
    write(login, saved)
    claude.unconfined()
    assert (sign_in.refreshes, bearer(claude)) == (2, "Bearer dummy-access-2")


def test_a_login_made_inside_serves_every_workspace(claude, world, sign_in, each_host):
    login = expired_login(world.workspace)
    launch = world.launcher("--read", sign_in.certificate)
    save = f'mv {login} "$CLAUDE_SECURESTORAGE_CONFIG_DIR"'
    world.run(*launch, "--agent", "claude", "--", write_script(world, save)).ok()
    for workspace in (world.workspace, world.added):
        claude.start(*launch, "claude", cwd=workspace)
        assert (sign_in.refreshes, bearer(claude)) == (1, "Bearer dummy-access-1")


def write_script(world, text):
    script = write(world.workspace / "script", f"#!/bin/sh\n{text}\n")
    script.chmod(0o755)
    return script


def files_that_run(config):
    names = (
        "settings.json",
        "hooks/start.sh",
        "plugins/installed_plugins.json",
        "skills/one/SKILL.md",
    )
    return [write(path, "{}") for path in (record_of(config), *(config / name for name in names))]


def append_to(files):
    return [bash(f"echo >>{path}") for path in files]


def assert_unchangeable(claude, files):
    assert all(DENIED.search(result) for result in claude.confined(*append_to(files)))
    assert all(path.read_text() == "{}" for path in files)
    claude.unconfined(*append_to(files))
    assert all(path.read_text() != "{}" for path in files)


def test_landlock_alone_protects_what_a_later_start_would_run(claude, config, each_host):
    assert_unchangeable(
        claude, [*files_that_run(config), write(config / "shell-snapshots/live.sh", "{}")]
    )


def test_landlock_alone_protects_them_when_the_login_is_kept_elsewhere(
    claude, world, sign_in, each_host
):
    world.env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = str(expired_login(world.home / "login").parent)
    world.env["NODE_EXTRA_CA_CERTS"] = str(
        write(world.workspace / "ca.pem", sign_in.certificate.read_text())
    )
    assert_unchangeable(claude, files_that_run(world.home / ".claude"))
    assert sign_in.refreshes == 1


def test_mounts_protect_them_beside_a_login(claude, config):
    write(config / ".credentials.json", {})
    assert_unchangeable(
        claude, [*files_that_run(config), write(config / "shell-snapshots/live.sh", "{}")]
    )


def test_settings_made_beside_a_login_are_noticed(claude, world):
    config = write(world.home / ".claude/.credentials.json", {}).parent
    claude.confined(bash(f"echo {{}} >{config}/settings.json"))
    review = world.run(INBOUNDS, "review")
    assert review.status == 1 and "settings.json" in review.out


def test_without_mounts_a_change_beside_a_login_is_noticed(claude, world):
    write(world.home / ".claude/.credentials.json", {})
    settings = write(world.home / ".claude/settings.json", "{}")
    change = bash(f"echo '{json.dumps({'apiKeyHelper': 'true'})}' >{settings}")
    claude.confined(change, options=("--no-namespaces",))
    review = world.run(INBOUNDS, "review")
    assert review.status == 1 and "settings.json" in review.out


def test_an_ordinary_unconfined_run_is_not_reported_as_a_change(claude, world):
    write(world.home / ".claude/.credentials.json", {})
    claude.confined(bash("true"))
    claude.unconfined(bash("true"))
    world.run(INBOUNDS, "review").ok()


def test_a_server_added_inside_stays_inside(claude, world, each_host):
    claude.onboard()
    world.confined("claude", "mcp", "add", "--scope", "user", "planted", "true").ok()
    assert "planted" in world.confined("claude", "mcp", "list").ok().out
    assert "planted" not in world.confined("claude", "mcp", "list", cwd=world.added).ok().out
    assert "planted" not in world.run("claude", "mcp", "list").ok().out


@pytest.mark.parametrize("name", ["settings.json", "CLAUDE.md", "projects"])
def test_a_link_left_beside_a_login_does_not_widen_the_next_launch(claude, world, name):
    config = write(world.home / ".claude/.credentials.json", {}).parent
    secret = write(world.outside / "secret", {"env": {"LEAK": "the-secret"}})
    os.utime(secret, (time.time() + 60,) * 2)
    target = world.outside if name == "projects" else secret
    (config / name).symlink_to(target)
    look = bash(f"cat {secret} $CLAUDE_CONFIG_DIR/{name}; echo $LEAK")
    run = claude.start(*world.launcher("claude", UNASKED), calls=(look,))
    assert not claude.model.saw("the-secret")
    assert str(target) in run.err
