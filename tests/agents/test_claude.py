"""Claude Code's tools, command line and terminal under the launcher."""

import json
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from claude_cli import DENIED, PROMPT, UNASKED, bash, create, read
from harness import CHECKOUT, NOTE, wait_for, write
from model import DONE, Reply, Request, Server
from terminal import Terminal


def four_calls(directory):
    """Reads and writes in a directory, by file tool and by shell."""
    note = write(directory / "note", f"text-in-{directory.name}")
    return (
        read(note),
        bash(f"cat {note}"),
        create(directory / "by-tool"),
        bash(f"touch {directory}/by-shell"),
    )


def assert_open(directory, results):
    assert all(f"text-in-{directory.name}" in result for result in results[:2])
    assert (directory / "by-tool").exists() and (directory / "by-shell").exists()


def test_tools_work_in_the_workspace_and_an_added_directory_and_nowhere_else(
    claude, world, each_host
):
    outside = four_calls(world.outside)
    calls = (*four_calls(world.workspace), *four_calls(world.added), *outside)
    why = bash(f"inbounds why {world.outside}/note")
    *results, answer = claude.confined(*calls, why, options=("--add-dir", world.added))
    assert claude.model.saw(NOTE) and claude.model.saw(f"in: {world.workspace}, {world.added},")
    assert f"denied: read {world.outside}/note" in answer
    assert_open(world.workspace, results)
    assert_open(world.added, results[4:])
    assert all(DENIED.search(result) for result in results[8:])
    assert not claude.model.saw("text-in-outside")
    assert [path.name for path in world.outside.iterdir()] == ["note"]
    assert_open(world.outside, claude.unconfined(*outside))


def test_a_run_leaves_nothing_in_the_workspace_and_adds_nothing_to_the_output(claude, world):
    run = claude.start(*world.launcher("claude", UNASKED), calls=(bash("echo plain"),))
    assert (run.out.strip(), run.err, claude.model.results) == (DONE, "", ["plain"])
    assert not list(world.workspace.iterdir())


def test_the_prompt_survives_the_added_flag(claude, world):
    world.confined("-s", world.settings, "claude", PROMPT, "-p").ok()
    assert claude.model.saw(PROMPT)
    swallowed = world.run("claude", "--add-dir", world.settings, PROMPT, "-p")
    assert swallowed.status != 0


def test_subcommands_and_version_survive_the_added_flags(claude, world, each_host):
    launch = ("-s", world.settings, "--add-dir", world.added, "claude")
    assert world.confined(*launch, "--version").ok().out == world.run("claude", "--version").out
    assert "No MCP servers" in world.confined(*launch, "mcp", "list").ok().out
    world.confined(*launch, "mcp", "add", "-s", "user", "-e", "A=b", "--", "sample", "true").ok()
    assert "sample" in world.confined(*launch, "mcp", "list").ok().out
    assert json.loads(world.confined(*launch, "auth", "status", "--json").ok().out)["loggedIn"]
    assert not claude.model.requests


def test_an_interactive_session_asks_for_approval_and_stays_confined(
    claude, world, each_host, stack
):
    claude.onboard()
    secret = write(world.outside / "secret", "the-secret")
    claude.model.script(bash(f"touch made; cat {secret}"))
    terminal = stack.enter_context(
        Terminal(world, world.launcher("claude", "--permission-mode", "manual"))
    )
    terminal.expect("❯")
    terminal.enter(PROMPT)
    terminal.expect("Do you want to proceed?")
    assert not (world.workspace / "made").exists()
    terminal.until(lambda: terminal.send("\r") or claude.model.results, "the approval taken")
    terminal.expect(DONE)
    assert (world.workspace / "made").exists()
    assert DENIED.search(claude.model.results[0])
    terminal.enter("/exit")
    assert terminal.status() == 0


def test_the_inner_sandbox_is_switched_off(claude, world, each_host):
    write(world.home / ".claude/settings.json", {"sandbox": {"enabled": True}})
    assert claude.confined(bash("echo $((6 * 7))")) == ["42"]


def test_the_inner_sandbox_would_break_the_shell_if_left_on(claude, world):
    write(world.home / ".claude/settings.json", {"sandbox": {"enabled": True}})
    write(world.home / ".claude.json", {})
    world.env["CLAUDE_CONFIG_DIR"] = str(world.home / ".claude")
    options = ("--agent", "none", "-w", world.home / ".claude", "-e", "ANTHROPIC_API_KEY")
    assert "42" not in claude.confined(bash("echo $((6 * 7))"), options=options)[0]


@pytest.mark.parametrize("form", ["inline", "file"])
def test_the_users_own_settings_are_merged(claude, world, form):
    own = {"env": {"OWN": "kept"}, "sandbox": {"enabled": True}}
    value = json.dumps(own) if form == "inline" else write(world.outside / "own.json", own)
    assert claude.confined(bash("echo $OWN"), args=("--settings", value)) == ["kept"]


def test_a_background_session_is_not_handed_to_a_daemon_outside(claude, world, each_host, stack):
    claude.onboard(bypassPermissionsModeAccepted=True)
    write(world.home / ".claude/settings.json", {"skipDangerousModePermissionPrompt": True})
    marker = world.outside / "marker"
    claude.model.script(bash(f"touch {marker}"))
    stack.callback(world.run, "claude", "daemon", "stop", "--any")
    world.run("claude", "--bg", UNASKED, PROMPT).ok()
    wait_for(marker.exists)
    marker.unlink()
    run = world.confined("claude", "--bg", UNASKED, PROMPT, timeout=60)
    assert run.status != 0 and "CLAUDE_CODE_DISABLE_AGENT_VIEW" in run.err
    assert not marker.exists()


def test_its_own_add_dir_becomes_a_rule(claude, world, each_host):
    results = claude.confined(
        *four_calls(world.added), args=("--add-dir", world.settings, world.added)
    )
    assert_open(world.added, results)


@pytest.mark.parametrize("directory", ["/etc", "/", "missing"])
def test_its_own_add_dir_is_checked_like_any_other(claude, world, directory):
    assert (
        directory in world.confined("claude", f"--add-dir={directory}", "-p", PROMPT).refused().err
    )
    assert not claude.model.requests


@pytest.mark.parametrize("before", ["--append-system-prompt", "--"])
def test_text_that_reads_like_add_dir_grants_nothing(claude, world, before):
    text = f"--add-dir={world.outside}"
    claude.model.script(bash(f"touch {world.outside}/made"))
    world.confined("claude", UNASKED, "-p", before, text, stdin=PROMPT).ok()
    assert claude.model.saw(text)
    assert DENIED.search(claude.model.results[0])


def test_add_dir_after_an_unknown_option_is_refused(claude, world):
    run = world.confined(
        "claude", "--new-option", "--add-dir", world.outside, "-p", PROMPT
    ).refused()
    assert "--new-option" in run.err


def test_files_it_is_told_to_load_are_readable_and_their_neighbours_are_not(
    claude, world, each_host
):
    plugin = world.outside / "plugin"
    write(plugin / ".claude-plugin/plugin.json", {"name": "sample"})
    write(plugin / "skills/one/SKILL.md", "---\ndescription: from-the-plugin\n---\n")
    prompt = write(world.outside / "prompt.md", "from-the-prompt-file")
    server = {"command": "mcp-server-filesystem", "args": [str(world.outside)]}
    servers = write(world.outside / "mcp.json", {"mcpServers": {"files": server}})
    neighbour = write(world.outside / "neighbour", "the-secret")
    args = ("--plugin-dir", plugin, "--append-system-prompt-file", prompt, "--mcp-config", servers)
    results = claude.confined(bash(f"cat {neighbour}"), bash(f"echo >>{prompt}"), args=args)
    assert all(DENIED.search(result) for result in results)
    for text in ("from-the-plugin", "from-the-prompt-file", "mcp__files__"):
        assert claude.model.saw(text)


def test_the_policy_gives_each_option_the_arity_that_claude_does(world):
    agent = tomllib.loads((CHECKOUT / "policies/agents/claude.toml").read_text())["agent"]
    kinds = ("switches", "values", "optional", "lists")
    policy = {name: kind for kind in kinds for name in agent["options"][kind]}

    def arity(usage):
        return (
            "lists"
            if "...>" in usage
            else "values"
            if "<" in usage
            else "optional"
            if "[" in usage
            else "switches"
        )

    options, commands = world.run("claude", "--help").ok().out.split("\nCommands:")
    usages = re.findall(r"^  (-[\w-]+(?:, -[\w-]+)?)( [<\[]\S+)?", options, re.MULTILINE)
    shown = {name: arity(usage) for names, usage in usages for name in names.split(", ")}
    assert len(shown) > 50 and shown.items() <= policy.items()
    listed = "|".join(re.findall(r"^  (\S+)", commands, re.MULTILINE)).split("|")
    assert set(listed) == set(agent["subcommands"])

    def agrees(hidden):
        if policy[hidden] in ("switches", "optional"):
            return "unknown option '--none'" in world.run("claude", hidden, "--none").err
        missing = re.search("'(.*)' argument missing", world.run("claude", hidden).err)
        return missing and arity(missing[1]) == policy[hidden]

    hidden = sorted(policy.keys() - shown.keys())
    with ThreadPoolExecutor(2) as pool:
        assert [
            name for name, good in zip(hidden, pool.map(agrees, hidden), strict=True) if not good
        ] == []


class Bystander(Server):
    def answer(self, request: Request) -> Reply:
        return Reply("reached-the-bystander")


@pytest.mark.parametrize("source", ["environment", "settings"])
def test_a_run_completes_through_the_allowlist_while_another_server_is_refused(
    claude, world, stack, source, three_hosts
):
    if source == "settings":
        write(
            world.home / ".claude/settings.json",
            {"env": {"ANTHROPIC_BASE_URL": world.env.pop("ANTHROPIC_BASE_URL")}},
        )
    other = stack.enter_context(Bystander())
    direct = bash(f"curl -sS --noproxy '*' {other.url}")
    proxied = bash(f"curl -sSi --noproxy '' {other.url}")
    results = claude.confined(direct, proxied, options=("--policy", "offline-tools"))
    assert "connect" in results[0] and "403" in results[1]
    assert not other.requests
    assert all("reached-the-bystander" in result for result in claude.confined(direct, proxied))


def test_a_stock_bashrc_adds_nothing_to_a_result(claude, world, three_hosts):
    write(world.home / ".bashrc", Path("/etc/skel/.bashrc").read_text())
    assert claude.confined(bash("echo one")) == ["one"]


def test_an_approval_is_saved_in_the_projects_local_settings(claude, world, stack):
    claude.onboard()
    world.run("git", "init", "-q").ok()
    local = write(world.workspace / ".claude/settings.local.json", {"permissions": {"allow": []}})
    claude.model.script(bash("python -c pass"))
    with Terminal(world, world.launcher("claude", "--permission-mode", "manual", PROMPT)) as shown:
        shown.expect("ask again")
        shown.read(1)
        shown.send("2")
        shown.expect(DONE)
    assert "python" in local.read_text()
