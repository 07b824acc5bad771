"""What claude loads from a settings directory. The expected table is the one in the manual."""

import json

import pytest
from claude_cli import DENIED, UNASKED, bash, create, read
from harness import CHECKOUT, write
from model import Call

# What shows in a request to the model when each row has loaded.
TRACES = {
    "Skills": "a-skill-loaded",
    "Subagents": "a-subagent-loaded",
    "Commands": "a-command-loaded",
    "CLAUDE.md": "instructions-loaded",
    "Rules": "a-rule-loaded",
    "Hooks": "a-hook-ran",
    "Settings env": "a-variable-was-set",
    "MCP servers": "mcp__files__",
}


def documented():
    page = (CHECKOUT / "docs/settings-directories.md").read_text().replace("`", "")
    head, *rows = [
        line[2:-2].split(" | ")
        for line in page.replace("| |", "|  |").splitlines()
        if line[:2] == "| "
    ]
    return {
        column: {row[0]: row[index] for row in rows} for index, column in enumerate(head) if index
    }


def hook(command):
    return {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}}


def furnish(directory):
    """Gives a directory one of everything."""
    described = "---\nname: {}\ndescription: {}\n---\nDo nothing.\n".format
    write(directory / ".claude/skills/one/SKILL.md", described("one", TRACES["Skills"]))
    write(directory / ".claude/agents/two.md", described("two", TRACES["Subagents"]))
    write(directory / ".claude/commands/three.md", described("three", TRACES["Commands"]))
    write(directory / "CLAUDE.md", TRACES["CLAUDE.md"])
    write(directory / ".claude/rules/four.md", TRACES["Rules"])
    settings = hook(f"echo {TRACES['Hooks']}") | {"env": {"CONVENTION": TRACES["Settings env"]}}
    write(directory / ".claude/settings.json", settings)
    write(directory / ".mcp.json", {"mcpServers": {"files": {"command": "mcp-server-filesystem"}}})


def load(world, level):
    return "-s", world.settings, "--settings-load", level


@pytest.mark.parametrize("column", documented())
def test_each_cell_of_the_table_is_true(claude, world, column, each_host):
    furnish(world.settings)
    note = write(world.settings / "note", "the-note")
    made = [world.settings / "by-tool", world.settings / "by-shell"]
    options = (column, world.settings) if column.startswith("--") else load(world, column)
    calls = (
        read(note),
        create(made[0]),
        bash(f"touch {made[1]}"),
        bash("echo $CONVENTION"),
        bash("pwd"),
    )
    results = claude.confined(*calls, options=options)

    found = {row: "yes" if claude.model.saw(trace) else "no" for row, trace in TRACES.items()}
    assert "the-note" in results[0]
    if all(path.exists() for path in made):
        found["File access"] = "write"
    elif all(DENIED.search(result) for result in results[1:3]) and not any(
        path.exists() for path in made
    ):
        found["File access"] = "read"
    assert found == documented()[column]
    assert results[4] == str(world.settings if column == "--cwd" else world.workspace)


def test_by_default_skills_load_and_files_are_read_without_a_prompt(claude, world):
    furnish(world.settings)
    calls = (read(write(world.settings / "note", "the-note")),)
    for option, told in (("-s", True), ("--read", False)):
        claude.start(
            *world.launcher(option, world.settings, "claude", "--permission-mode=manual"),
            calls=calls,
        )
        assert claude.model.saw("the-note") == claude.model.saw(TRACES["Skills"]) == told
        assert not claude.model.saw(TRACES["CLAUDE.md"])


def test_instructions_load_from_added_directories_too(claude, world):
    furnish(world.added)
    claude.confined(options=(*load(world, "instructions"), "--add-dir", world.added))
    assert claude.model.saw(TRACES["CLAUDE.md"]) and claude.model.saw(TRACES["Rules"])


def test_the_users_own_settings_and_servers_join_the_directorys(claude, world):
    furnish(world.settings)
    write(world.settings / ".claude/settings.local.json", hook("echo project=$CLAUDE_PROJECT_DIR"))
    settings = json.dumps(hook("echo own-hook-$((6 * 7))") | {"env": {"CONVENTION": "overridden"}})
    servers = json.dumps({"mcpServers": {"own": {"command": "mcp-server-filesystem"}}})
    args = "--settings", settings, "--mcp-config", servers
    assert claude.confined(bash("echo $CONVENTION"), options=load(world, "all"), args=args) == [
        "overridden"
    ]
    wanted = (
        TRACES["Hooks"],
        "own-hook-42",
        f"project={world.workspace}",
        "mcp__files__",
        "mcp__own__",
    )
    assert [text for text in wanted if not claude.model.saw(text)] == []


def test_subcommands_survive_every_flag_of_the_highest_level(claude, world):
    furnish(world.settings)
    world.confined(*load(world, "all"), "claude", "mcp", "list").ok()
    assert not claude.model.requests


def link_rules(world, target):
    (world.settings / ".claude").mkdir()
    (world.settings / ".claude/rules").symlink_to(target)


def test_rules_behind_a_link_inside_the_directory_load(claude, world, each_host):
    rule = write(world.settings / "shared/rules/nested/one.md", "first-wording")
    link_rules(world, "../shared/rules")
    claude.confined(options=load(world, "instructions"))
    assert claude.model.saw("first-wording")
    write(rule.rename(rule.with_name("two.md")), "second-wording")
    claude.confined(options=load(world, "instructions"))
    assert claude.model.saw("second-wording") and not claude.model.saw("first-wording")

    world.env["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
    claude.unconfined(args=("--add-dir", world.settings))
    assert not claude.model.saw("second-wording"), "claude follows the link by itself now"


@pytest.mark.parametrize("link", ["directory", "file"])
def test_rules_behind_a_link_that_leaves_the_directory_do_not_load(claude, world, link):
    secret = write(world.outside / "secret.md", "the-secret")
    inside = write(world.settings / "shared/one.md", "a-rule").parent
    (inside / "secret.md").symlink_to(secret)
    link_rules(world, world.outside if link == "directory" else inside)
    claude.confined(options=load(world, "instructions"))
    assert not claude.model.saw("the-secret")
    assert claude.model.saw("a-rule") == (link == "file")


@pytest.mark.parametrize("sources", ["user", "", "user,project"])
def test_sources_without_project_load_no_skills_and_get_a_warning(claude, world, sources):
    furnish(world.settings)
    command = world.launcher(*load(world, "all"), "claude", f"--setting-sources={sources}", UNASKED)
    run = claude.start(
        *command, calls=(read(write(world.settings / "note", "the-note")), bash("echo $CONVENTION"))
    )
    loads = "project" in sources
    assert claude.model.saw("the-note")
    missing = [row for row, trace in TRACES.items() if not claude.model.saw(trace)]
    assert missing == ([] if loads else ["Skills", "Subagents", "Commands"])
    assert ("--setting-sources" in run.err) != loads


def test_the_filesystem_server_takes_the_settings_directory_as_a_root_but_cannot_write_there(
    claude, world, each_host
):
    log = world.workspace / "server.log"
    argv_only = world.added
    server = {"command": "sh", "args": ["-c", f"exec mcp-server-filesystem {argv_only} 2>{log}"]}
    args = "--mcp-config", json.dumps({"mcpServers": {"files": server}})
    made = world.settings / "made"
    # The server swaps its list some time after it has connected.
    wait = (
        f"timeout 60 sh -c 'until grep \"Updated allowed directories\" {log}; do sleep 0.1; done'"
    )
    calls = (
        bash(wait),
        Call("mcp__files__list_allowed_directories", {}),
        Call(
            "mcp__files__read_text_file", {"path": str(write(world.settings / "note", "the-note"))}
        ),
        Call("mcp__files__write_file", {"path": str(made), "content": "written"}),
    )
    swapped, roots, note, written = claude.confined(
        *calls, options=("-s", world.settings), args=args
    )
    assert swapped.startswith("Updated allowed directories")
    assert (
        str(world.workspace) in roots
        and str(world.settings) in roots
        and str(argv_only) not in roots
    )
    assert "the-note" in note
    assert DENIED.search(written) and not made.exists()
    claude.unconfined(*calls, args=("--add-dir", world.settings, *args))
    assert made.read_text() == "written"
