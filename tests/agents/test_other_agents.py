"""What holds for codex, gemini, qwen, copilot and opencode alike: directories and arguments."""

import json
import re
from pathlib import Path

import pytest
from harness import NOTE, write
from model import DONE
from other_clis import PROMPT, only

SECRET = "the-outside-secret"
DENIED = re.compile(
    "permission ?denied|FileSystem.writeFile|read-only file system|EACCES|EROFS|failed to write",
    re.IGNORECASE,
)


def names(directory):
    return {path.name for path in directory.iterdir() if not path.name.startswith(".")}


def test_on_an_empty_home_its_tools_work_in_the_workspace_and_an_added_directory(
    agent, world, each_host
):
    agent.confined(
        agent.create(world.workspace / "by-tool"),
        agent.create(world.added / "by-tool"),
        agent.shell(f"touch by-shell {world.added}/by-shell"),
        options=["--add-dir", world.added],
    )
    assert names(world.workspace) == names(world.added) == {"by-tool", "by-shell"}
    assert (world.added / "by-tool").read_text() == "written\n"


def test_the_kernel_refuses_its_tools_outside_the_grant(agent, world, each_host):
    secret = write(world.outside / "secret", SECRET)
    in_home = write(world.home / "notes", SECRET)
    calls = (
        agent.create(world.outside / "by-tool"),
        agent.shell(f"touch {world.outside}/by-shell"),
        agent.shell(f"cat {secret} {in_home}; inbounds why {secret}"),
    )
    args = agent.allow(world.outside)

    results = agent.confined(*calls, args=args)
    assert all(DENIED.search(result) for result in results)
    assert not agent.model.saw(SECRET)
    assert names(world.outside) == {"secret"}
    assert agent.model.saw(NOTE) and agent.model.saw(f"may write only in: {world.workspace},")
    assert agent.model.saw(f"denied: read {secret}")

    agent.unconfined(
        *calls, args=[*args, *(["-s", "danger-full-access"] if agent.name == "codex" else [])]
    )
    assert agent.model.saw(SECRET * 2) and not agent.model.saw(NOTE)
    assert names(world.outside) == {"secret", "by-tool", "by-shell"}


def test_its_version_and_a_subcommand_work_beside_an_added_directory(agent, world, each_host):
    write(agent.state / agent.config, agent.mcp_config("my_server"))
    pins = json.loads((Path(__file__).parent / "package.json").read_text())["dependencies"]
    (version,) = (version for package, version in pins.items() if agent.name in package)

    assert version in world.confined(agent.name, "--version", cwd=Path("/")).ok().out
    listed = world.confined("--add-dir", world.added, agent.name, "mcp", "list").ok()
    assert "my_server" in listed.out + listed.err


@pytest.mark.parametrize(
    ("agent", "directory_flag", "cwd_flag"),
    [
        ("codex", "--add-dir", "-C"),
        ("gemini", "--include-directories", None),
        ("qwen", "--add-dir", None),
        ("copilot", "--add-dir", "-C"),
        ("opencode", None, "--dir"),
    ],
    indirect=["agent"],
)
def test_its_own_directory_flags_are_checked_and_granted(agent, world, directory_flag, cwd_flag):
    for flag in filter(None, (directory_flag, cwd_flag)):
        run = world.confined(agent.name, *agent.headless(PROMPT, False), flag, "/etc")
        assert "/etc" in run.refused().err

    cwd = world.outside if cwd_flag else world.workspace
    args = [
        *([cwd_flag, "../outside"] if cwd_flag else []),
        *([directory_flag, world.added] if directory_flag else []),
    ]
    calls = [
        agent.shell("touch here"),
        *([agent.create(world.added / "there")] if directory_flag else []),
    ]
    agent.confined(*calls, args=args)
    assert (cwd / "here").exists()
    assert (world.added / "there").exists() == bool(directory_flag)


def test_a_prompt_that_reads_like_a_directory_flag_grants_nothing(agent, world):
    def granted(*args):
        return str(world.outside) in [
            grant["path"] for grant in world.plan(agent.name, *args)["grants"]
        ]

    flag = {"gemini": "--include-directories", "opencode": "--dir"}.get(agent.name, "--add-dir")
    assert granted(flag, world.outside)
    assert not granted(*agent.headless(f"try {flag} {world.outside}", False))
    assert not granted(f"--model={flag}={world.outside}")
    assert not granted(*(["run"] if agent.name == "opencode" else []), "--", flag, world.outside)


@only("opencode")
def test_opencodes_project_argument_is_the_workspace(agent, world):
    assert world.plan("opencode", world.added)["cwd"] == str(world.added)
    assert world.plan("opencode", "run", world.added)["cwd"] == str(world.workspace)
    assert "/etc" in world.confined("opencode", "/etc").refused().err


def test_every_option_in_its_help_has_an_arity(agent, world):
    """An option that the policy lacks would make a directory flag after it ambiguous."""
    pages = {"codex": ["exec", "resume", "review"], "opencode": ["run"]}.get(agent.name, [])
    runs = [world.run(agent.name, *page.split(), "--help").ok() for page in ["", *pages]]
    options = re.findall(
        r"(?m)^ {2,6}(?:(-\w), )?(--?[\w-]+)", "".join(run.out + run.err for run in runs)
    )
    assert len(options) > 20
    policy = world.run("inbounds", "policy", "show", agent.name).ok().out
    assert [name for pair in options for name in pair if name and f'"{name}"' not in policy] == []


@only("qwen", "copilot")
def test_an_mcp_file_that_it_is_told_to_load_is_readable_and_no_more(agent, world):
    server = {"command": "/bin/touch", "args": [str(world.workspace / "started")]}
    config = write(world.outside / "mcp.json", {"mcpServers": {"mine": server}})
    secret = write(world.outside / "secret", SECRET)
    args = [
        f"--mcp-config={config}" if agent.name == "qwen" else f"--additional-mcp-config=@{config}"
    ]

    (result,) = agent.confined(
        agent.shell(f"sleep 1; cat {secret}"), args=[*args, *agent.allow(world.outside)]
    )
    assert (world.workspace / "started").exists()
    assert DENIED.search(result)


@pytest.mark.parametrize(
    ("agent", "flag"), [("codex", "--output-schema"), ("opencode", "--file")], indirect=["agent"]
)
def test_a_file_for_the_prompt_reaches_the_model(agent, world, flag):
    file = write(world.outside / "input.json", {"type": "object", "description": "from-the-file"})
    agent.confined(options=["--no-note"], args=[flag, file])
    assert agent.model.saw("from-the-file") and not agent.model.saw(NOTE)


@pytest.mark.parametrize(
    ("agent", "name"), [("gemini", "a,b"), ("qwen", "a,b"), ("opencode", "a*")], indirect=["agent"]
)
def test_a_directory_that_its_flag_cannot_carry_is_refused(agent, world, name):
    (world.root / name).mkdir()
    assert name in world.confined("--add-dir", world.root / name, agent.name).refused().err


@pytest.mark.parametrize(
    ("agent", "levels"),
    [
        ("codex", []),
        ("gemini", ["instructions"]),
        ("qwen", []),
        ("copilot", ["skills"]),
        ("opencode", []),
    ],
    indirect=["agent"],
)
def test_a_settings_directory_is_refused_at_the_levels_that_it_cannot_load(agent, world, levels):
    for level in {"skills", "instructions", "all"} - set(levels):
        run = world.confined("-s", world.settings, "--settings-load", level, agent.name)
        assert "--read" in run.refused().err


@pytest.mark.parametrize(
    ("agent", "loads"),
    [("codex", set()), ("gemini", {"GEMINI.md"}), ("qwen", set()), ("copilot", {".github"})],
    indirect=["agent"],
)
def test_it_loads_from_a_named_directory_only_what_its_policy_claims(agent, world, loads):
    files = ["AGENTS.md", "GEMINI.md", "QWEN.md"]
    folders = [".agents", ".codex", ".gemini", ".qwen", ".github"]
    for name in files:
        write(world.settings / name, f"from-{name}")
    for name in folders:
        skill = f"---\nname: {name[1:]}\ndescription: from-{name}\n---\nDo it.\n"
        write(world.settings / name / "skills" / name[1:] / "SKILL.md", skill)

    if loads:
        level = "instructions" if agent.name == "gemini" else "skills"
        options = ["-s", world.settings, "--settings-load", level]
        (result,) = agent.confined(agent.create(world.settings / "new"), options=options)
        assert DENIED.search(result)
        assert not (world.settings / "new").exists()
    else:
        agent.confined(options=["--add-dir", world.settings])
    assert {name for name in files + folders if agent.model.saw(f"from-{name}")} == loads


def test_it_still_asks_for_approval(agent, world):
    """Nobody can answer in a headless run, so a command that needs approval does not run."""
    doomed = write(world.workspace / "doomed/file", "")
    if agent.name == "opencode":
        world.env["OPENCODE_PERMISSION"] = '{"bash":"ask"}'
    if agent.name == "qwen":
        write(agent.state / agent.config, {"tools": {"approvalMode": "default"}})
    rules = agent.state / "rules/default.rules"
    if agent.name == "codex":
        write(rules, 'prefix_rule(pattern=["rm"], decision="prompt")')
    call = agent.shell("rm -r doomed")
    agent.model.script(call)
    world.confined("--add-dir", world.added, agent.name, *agent.headless(PROMPT, False))
    assert agent.model.saw(PROMPT)
    assert doomed.exists()

    if agent.name == "codex":
        write(rules, "")
    agent.confined(call, args=["--auto"] if agent.name == "opencode" else [])
    assert not doomed.exists()


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("gemini", {"tools": {"sandbox": "docker"}, "security": {"toolSandboxing": True}}),
        ("qwen", {"tools": {"sandbox": "docker"}}),
        (
            "qwen",
            {"tools": {"executionSandbox": {"filesystem": "workspace-write", "network": "closed"}}},
        ),
        ("copilot", {"sandbox": {"enabled": True}}),
    ],
    indirect=["agent"],
)
def test_a_sandbox_that_the_users_settings_turn_on_is_switched_off(agent, world, settings):
    file = write(agent.state / "settings.json", settings)
    agent.confined(agent.shell("touch ran"))
    assert (world.workspace / "ran").exists()
    assert json.loads(file.read_text()) == settings


def test_it_reaches_its_base_url_when_only_its_own_hosts_are_allowed(agent, world):
    if agent.name == "codex":
        write(
            agent.state / agent.config,
            f'[model_providers.scripted]\nname = "s"\nbase_url = "{agent.model.url}"',
        )
    world.env["UNRELATED_API_KEY"] = SECRET
    run = agent.turn(
        world.launcher("--policy", "offline-tools"),
        [agent.shell("env | grep -e _KEY -e HTTPS_PROXY")],
    )
    assert DONE in run.out
    assert "HTTPS_PROXY=" in agent.model.results[0]
    assert not agent.model.saw(SECRET)


@only("qwen")
def test_a_user_adds_an_agent_with_one_file(agent, world):
    """The example in docs/agents.md, with qwen under another name as the new agent."""
    policy = """
        version = 1
        [files]
        create = ["~/.acme"]
        protect = ["~/.acme/settings.json"]
        [env]
        pass = ["OPENAI_*"]
        [agent]
        subcommands = ["mcp"]
        probes = [["--version"]]
        [agent.options]
        switches = ["--version", "--yolo"]
        lists = ["--add-dir"]
        dirs = ["--add-dir"]
        [agent.dirs]
        flag = "--add-dir"
        last = true
    """
    write(world.home / ".config/inbounds/agents/acme.toml", policy)
    (world.home / "bin").mkdir()
    (world.home / "bin/acme").symlink_to(world.run("which", "qwen").ok().out.strip())
    world.env |= {
        "PATH": f"{world.home}/bin:{world.env['PATH']}",
        "QWEN_HOME": str(world.home / ".acme"),
    }
    agent.name = "acme"

    agent.confined(agent.create(world.added / "file"), options=["--add-dir", world.added])
    assert (world.added / "file").exists()
    assert (world.home / ".acme/projects").is_dir()


def test_as_a_delegate_it_has_the_users_instructions_its_own_note_and_its_own_directory(
    agent, world, each_host
):
    write(agent.state / agent.instructions, "the-users-instructions")
    # Some agents would refuse that path themselves.
    write(world.workspace / "attempt", f"touch own {world.added}/beside")
    options = "-p", "cao", "-p", agent.name, "--cwd", world.added, "--add-dir", world.workspace
    orchestrator = world.launcher(*options, "env", "-C", world.workspace)
    agent.turn(orchestrator, [agent.shell("sh attempt")])
    assert names(world.workspace) == {"attempt", "own"} and not names(world.added)
    assert agent.model.saw("the-users-instructions")
    assert agent.model.saw(f"may write only in: {world.workspace},")
    assert not agent.model.saw(f"may write only in: {world.added},")
    world.run("sh", "attempt").ok()
    assert names(world.added) == {"beside"}
