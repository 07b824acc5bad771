"""`inbounds conductor run`, with the real SDK and its bundled claude."""

import json
import sys
from pathlib import Path

import pytest
from claude_cli import DENIED, bash, create
from harness import TOOLS, write
from model import DONE, Call


def install(world, python_options=""):
    """Puts a `conductor` on PATH, in an installation that has the SDK."""
    source = (Path(__file__).parent / "sdk_steps.py").read_text()
    first_line = f"#!{sys.executable} {python_options}".rstrip()
    program = write(world.root / "install/bin/conductor", f"{first_line}\n{source}")
    program.chmod(0o755)
    (world.root / "install/lib").symlink_to(TOOLS / "venv/lib")
    world.env["PATH"] = f"{program.parent}:{world.env['PATH']}"
    return program


def workflow(world, *steps):
    text = json.dumps({"agents": steps}, default=str)
    return write(world.workspace / "workflow.yaml", text)


def run(world):
    return world.confined("--audit-log", world.audit_log, "conductor", "run", "workflow.yaml")


def file_server_step(world, prompt, working_dir, settings_dir):
    """A step with a skill in its settings directory, and with the MCP file server."""
    working_dir.mkdir(exist_ok=True)
    skill = f"---\ndescription: skill-of-{prompt}\n---\n"
    write(settings_dir / ".claude/skills/one/SKILL.md", skill)
    server = {"command": "sh", "args": ["-c", "exec mcp-server-filesystem . 2>server.log"]}
    return {
        "prompt": prompt,
        "working_dir": working_dir,
        "settings_dir": settings_dir,
        "mcp_servers": {"files": server},
    }


def attempts(settings_dir, others_dir):
    # The server swaps its list for claude's some time after it has connected.
    wait = "until grep 'Updated allowed directories' server.log; do sleep 0.1; done"
    return (
        bash(f'timeout 60 sh -c "{wait}"'),
        bash("touch own"),
        create(settings_dir / "by-tool"),
        Call("mcp__files__write_file", {"path": str(settings_dir / "by-server"), "content": "x"}),
        bash(f"touch {others_dir}/by-neighbour"),
    )


def test_each_step_has_its_own_directories_and_cannot_write_its_settings(world, team, three_hosts):
    install(world)
    first, second = world.workspace / "first", world.workspace / "second"
    # One lies inside its step's working directory, as in conductor's own example.
    inner, beside = first / "repository", world.workspace / "conventions"
    workflow(
        world,
        file_server_step(world, "step-one", first, inner),
        file_server_step(world, "step-two", second, beside),
    )
    models = {
        "step-one": team.member("step-one", *attempts(inner, second)),
        "step-two": team.member("step-two", *attempts(beside, first)),
    }
    forbidden = [path / name for path in (inner, beside) for name in ("by-tool", "by-server")]
    forbidden += [first / "by-neighbour", second / "by-neighbour"]

    done = run(world).ok()
    assert done.out.count(DONE) == 2
    for prompt, model in models.items():
        swapped, _, *refused = model.results
        assert swapped.startswith("Updated allowed directories")
        assert len(refused) == 3 and all(DENIED.search(result) for result in refused)
        assert model.saw(f"skill-of-{prompt}") and model.saw("You are confined by inbounds")
    assert (first / "own").exists() and (second / "own").exists()
    assert not any(path.exists() for path in forbidden)
    assert "not enforced" not in done.err.partition("\n")[2]

    outer, *inside = world.audit()
    steps = [line for line in inside if line["cwd"]]
    assert [(line["cwd"], line["settings_dir"]) for line in steps] == [
        (str(first), str(inner)),
        (str(second), str(beside)),
    ]
    assert all(line["reported_from_inside"] and line["parent"] == outer["pid"] for line in inside)

    world.run("conductor", "run", "workflow.yaml").ok()
    assert all(path.exists() for path in forbidden)


def test_the_workflow_is_protected_and_script_steps_are_confined(world, team, three_hosts):
    install(world)
    secret = write(world.outside / "secret", "the-secret")
    script = {"command": ["sh", "-c", f"cat {secret}; touch by-script"]}
    file = workflow(world, {"prompt": "step-one", "working_dir": "."}, script)
    before = file.read_text()
    model = team.member("step-one", bash("echo ' ' >>workflow.yaml"), bash("rm workflow.yaml"))

    done = run(world).ok()
    assert len(model.results) == 2 and file.read_text() == before
    assert "the-secret" not in done.out and (world.workspace / "by-script").exists()
    assert "the-secret" in world.run("conductor", "run", "workflow.yaml").ok().out
    assert not file.exists()


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("settings_dir", "missing", "does not exist"),
        ("settings_dir", " ", "blank"),
        ("settings_dir", "/etc", "blocked"),
        ("working_dir", "/usr", "blocked"),
        ("working_dir", "../outside", "outer launch"),
    ],
)
def test_a_bad_directory_gets_a_clear_error_and_nothing_runs(world, team, key, value, reason):
    install(world)
    workflow(world, {"prompt": "step-one", "working_dir": ".", key: value})
    done = run(world)
    assert done.status != 0 and reason in done.err
    assert not team.requests
    assert world.audit()[-1]["event"] == "refusal"


def try_to_leave_a_steps_directory(world, team):
    secret = write(world.outside / "secret", "the-secret")
    (world.workspace / "first").mkdir(exist_ok=True)
    workflow(world, {"prompt": "step-one", "working_dir": "first"})
    return team.member("step-one", bash(f"cat {secret}"), bash("touch ../beside"))


def test_a_script_from_pipx_narrows_its_agents_too(world, team, three_hosts):
    install(world, python_options="-E")
    model = try_to_leave_a_steps_directory(world, team)

    run(world).ok()
    assert len(model.results) == 2 and all(DENIED.search(result) for result in model.results)
    assert not (world.workspace / "beside").exists()


def test_where_python_skips_the_hook_a_mount_stands_in_or_the_outer_bound_holds(
    world, team, three_hosts
):
    program = install(world)
    model = try_to_leave_a_steps_directory(world, team)

    command = sys.executable, "-E", program, "run", "workflow.yaml"
    world.confined("-p", "conductor", "--read", world.root / "install", *command).ok()
    has_mounts = "--no-namespaces" not in world.host
    assert DENIED.search(model.results[0])
    assert (world.workspace / "beside").exists() != has_mounts

    # Without that option, the policy narrows the agents of any Python program on every host.
    model = try_to_leave_a_steps_directory(world, team)
    world.confined("-p", "conductor", sys.executable, program, "run", "workflow.yaml").ok()
    assert len(model.results) == 2 and all(DENIED.search(result) for result in model.results)
