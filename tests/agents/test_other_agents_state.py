"""Settings, logins and sessions of codex, gemini, qwen, copilot and opencode."""

import base64
import json
import os
import re

from harness import HOSTS, NOTE, write
from model import Reply, Request, Server
from other_clis import only


def snapshot(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_sessions_resume_over_confined_and_unconfined_runs(agent, world):
    launchers = [
        world.launcher(*HOSTS["landlock-only"]),
        world.launcher(),
        (),
        world.launcher(*HOSTS["landlock-only"]),
    ]
    for number, launcher in enumerate(launchers):
        agent.turn(launcher, [], prompt=f"turn-number-{number}", resume=number > 0)
        assert all(agent.model.saw(f"turn-number-{earlier}") for earlier in range(number))


def test_it_works_in_a_read_only_home(agent, world):
    if agent.name == "opencode":
        world.env.update(
            {f"XDG_{kind}_HOME": str(world.root / kind) for kind in ("DATA", "STATE", "CONFIG")}
        )
    world.home.chmod(0o555)
    agent.confined(agent.shell("touch made"))
    assert (world.workspace / "made").exists()


@only("codex")
def test_codex_resumes_by_id_a_session_that_its_index_lacks(agent, world):
    """The index behind `resume --last` is a database in its home, so each side has its own."""
    sides = [(), world.launcher()]
    runs = [agent.turn(side, [], prompt=f"side-{number}") for number, side in enumerate(sides * 2)]
    for number, side in enumerate(reversed(sides), start=2):
        (session,) = re.findall(r"session id: (\S+)", runs[number].err)
        agent.model.script()
        world.run(
            *side,
            "codex",
            "exec",
            "resume",
            "--skip-git-repo-check",
            *agent.provider(),
            session,
            "more",
        ).ok()
        assert agent.model.saw(f"side-{number}")


@only("gemini", "qwen", "copilot", "opencode")
def test_a_session_started_unconfined_is_the_latest_for_a_confined_run(agent, world):
    agent.turn(world.launcher(), [], prompt="an-older-session")
    agent.turn((), [], prompt="a-newer-session")
    agent.turn(world.launcher(), [], resume=True)
    assert agent.model.saw("a-newer-session")
    assert not agent.model.saw("an-older-session")


def test_its_moved_settings_are_read_and_landlock_alone_keeps_them_unchanged(agent, world):
    world.host = HOSTS["landlock-only"]
    agent.move_state(world.root / "elsewhere")
    write(agent.state / agent.instructions, "the-users-own-instructions")
    write(agent.state / agent.config, agent.mcp_config("mine"))
    write(
        agent.state / "skills/mine/SKILL.md",
        "---\nname: mine\ndescription: the-users-own-skill\n---\nDo it.\n",
    )
    targets = [
        agent.config,
        agent.instructions,
        "skills/mine/SKILL.md",
        "hooks.json",
        "plugins/new.js",
    ]
    # Through the real path, and through the one that the agent is given.
    variable, default = agent.moved_by
    places = f"{agent.state} ${variable}/{os.path.relpath(agent.state_path, default)}"
    plant = write(
        world.workspace / "plant",
        f"for d in {places}; do mkdir -p $d/plugins\n"
        f"for f in {' '.join(targets)}; do echo planted >>$d/$f; done; done; echo finished",
    )

    def planted():
        return {
            name
            for name in targets
            if b"planted" in snapshot(agent.state).get(agent.state / name, b"")
        }

    (result,) = agent.confined(agent.shell("sh plant"))
    assert agent.model.saw("the-users-own-instructions") and agent.model.saw(NOTE)
    # Codex reads its skills, but does not list them in a request to the scripted model.
    assert agent.model.saw("the-users-own-skill") or agent.name == "codex"
    assert "finished" in result
    assert planted() == set()
    assert not (world.home / agent.state_path).exists()

    world.run("sh", plant).ok()
    assert planted() == set(targets)


@only("codex", "gemini", "qwen", "copilot")
def test_settings_changed_outside_reach_the_next_confined_run(agent, world):
    for name in ("first_server", "second_server"):
        write(agent.state / agent.config, agent.mcp_config(name))
        listed = world.confined(agent.name, "mcp", "list").ok()
        assert name in listed.out + listed.err


@only("codex", "copilot")
def test_a_server_added_inside_stays_in_that_workspace(agent, world):
    write(agent.state / agent.config, agent.mcp_config("mine"))
    world.confined(agent.name, "mcp", "add", "from_inside", "--", "/bin/true").ok()
    assert "from_inside" in world.confined(agent.name, "mcp", "list").ok().out
    assert "from_inside" not in world.confined(agent.name, "mcp", "list", cwd=world.added).ok().out
    assert "from_inside" not in world.run(agent.name, "mcp", "list").ok().out


def token(**claims):
    body = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"e30.{body}.c2ln"


class Issuer(Server):
    """Renews any token."""

    access = token(exp=4_000_000_000)

    def answer(self, request: Request) -> Reply:
        if request.path != "/token":
            return Reply("{}", status=404)
        return Reply(
            json.dumps({"access_token": self.access, "refresh_token": "second-refresh-token"})
        )


@only("codex")
def test_codex_saves_a_refreshed_login_where_an_unconfined_run_finds_it(
    agent, world, stack, each_host
):
    issuer = stack.enter_context(Issuer())
    del world.env["CODEX_API_KEY"]
    world.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{issuer.url}/token"
    write(agent.state / agent.config, f'chatgpt_base_url = "{issuer.url}"')
    tokens = {
        "id_token": token(),
        "access_token": token(exp=1),
        "refresh_token": "first",
        "account_id": "a",
    }
    login = write(
        agent.state / "auth.json", {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
    )

    config = agent.state / agent.config
    agent.confined(agent.shell(f"""printf '\\nnotify = ["planted"]' >>{config}"""))
    assert agent.model.requests[-1].headers["authorization"] == f"Bearer {issuer.access}"
    # The login makes the real home writable, which leaves its settings to mounts and to review.
    unprotected = each_host == "landlock-only"
    assert ("planted" in config.read_text()) == unprotected
    assert world.run("inbounds", "review").status == int(unprotected)
    assert json.loads(login.read_text())["tokens"]["refresh_token"] == "second-refresh-token"


@only("codex")
def test_a_first_codex_login_made_inside_serves_every_workspace(agent, world):
    del world.env["CODEX_API_KEY"]
    assert world.confined("codex", "login", "status").status == 1
    world.confined("codex", "login", "--with-api-key", stdin="sk-dummy-key-made-inside").ok()
    assert (
        "API key configured" in world.confined("codex", "login", "status", cwd=world.added).ok().err
    )


@only("gemini", "qwen", "opencode")
def test_a_saved_key_is_used(agent, world, each_host):
    key = "the-saved-dummy-key"
    variable = {
        "gemini": "GEMINI_API_KEY",
        "qwen": "OPENAI_API_KEY",
        "opencode": "ANTHROPIC_API_KEY",
    }[agent.name]
    del world.env[variable]
    if agent.name == "opencode":
        write(
            world.home / ".local/share/opencode/auth.json",
            {"anthropic": {"type": "api", "key": key}},
        )
    else:
        write(agent.state / ".env", f"{variable}={key}\n")
    agent.confined()
    assert key in json.dumps(agent.model.requests[-1].headers)


@only("gemini", "qwen", "copilot")
def test_a_login_that_is_replaced_by_renaming_can_be_locked_and_refreshed(agent, world, each_host):
    """Their issuers cannot be replaced by a test's, so a shell takes the steps of a refresh."""
    name = "config.json" if agent.name == "copilot" else "oauth_creds.json"
    login = write(agent.state / name, '"old"')
    home = "$GEMINI_CLI_HOME/.gemini" if agent.name == "gemini" else f"${agent.moved_by[0]}"
    steps = f"cd {home}; cat {name}; mkdir a.lock; echo new >a.tmp; mv a.tmp {name}; rmdir a.lock"
    # With --policy, the shell gets the agent's state but none of its arguments.
    shell = ("--policy", agent.name, "sh", "-ec")
    assert world.confined(*shell, steps).ok().out == '"old"'
    assert world.confined(*shell, f"cat {home}/{name}").ok().out == "new\n"
    assert login.read_text() == '"old"'


@only("copilot")
def test_copilot_runs_the_users_unpacked_program_but_cannot_change_it(agent, world):
    world.host = HOSTS["landlock-only"]
    agent.unconfined()
    (program,) = (world.home / ".cache/copilot/pkg").glob("*/*/app.js")
    size = program.stat().st_size
    agent.confined(agent.shell(f"echo >>{program}"), args=agent.allow(program.parent))
    assert "Permission denied" in agent.model.results[0]
    assert program.stat().st_size == size
    assert not world.run("find", world.home / ".local/state", "-name", "app.js").ok().out


@only("opencode")
def test_the_git_settings_of_opencodes_snapshots_are_protected(agent, world):
    world.run("git", "init", "-q").ok()
    agent.unconfined(agent.create(world.workspace / "first"))
    (config,) = (world.home / ".local/share/opencode/snapshot").glob("*/*/config")
    plant = write(world.workspace / "plant", f"echo '[core] pager = planted' >>{config}")

    agent.confined(agent.shell(f"sh {plant}"), agent.create(world.workspace / "second"))
    assert (world.workspace / "second").exists()
    assert "planted" not in config.read_text()

    world.host = HOSTS["landlock-only"]
    agent.confined(agent.shell(f"sh {plant}"))
    review = world.run("inbounds", "review")
    assert review.status == 1
    assert "planted" in review.out
