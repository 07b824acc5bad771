"""Fixtures for every agent's tests."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

if "AGENT_SCRATCH" not in os.environ:
    pytest.exit("start this suite with tests/agents/run, which isolates the agents", returncode=1)

from anthropic_model import AnthropicModel, Team
from claude_cli import Claude
from harness import HOSTS, THREE_HOSTS, TOOLS, World
from other_clis import CLIS, Cli


def pytest_sessionstart() -> None:
    if os.getuid() == 0 or [
        name for _, name in socket.if_nameindex() if name.startswith(("en", "eth", "wl"))
    ]:
        pytest.exit("the agents must run unprivileged, with only loopback", returncode=1)
    pins = json.loads((Path(__file__).parent / "package.json").read_text())["dependencies"]
    for package, version in pins.items():
        manifest = TOOLS / "npm/node_modules" / package / "package.json"
        if not manifest.exists() or json.loads(manifest.read_text())["version"] != version:
            pytest.exit(
                f"{package} {version} is missing: remove {TOOLS} and run again", returncode=1
            )


@pytest.fixture
def world(tmp_path_factory: pytest.TempPathFactory) -> World:
    """Scratch directories. The path is short, so that a socket's name fits beneath it."""
    return World(tmp_path_factory.mktemp("w"))


@pytest.fixture(params=HOSTS)
def each_host(request: pytest.FixtureRequest, world: World) -> str:
    """Runs the test with namespaces, and again as an older kernel without them."""
    world.host = HOSTS[request.param]
    return str(request.param)


@pytest.fixture(params=THREE_HOSTS)
def three_hosts(request: pytest.FixtureRequest, world: World) -> str:
    """Like `each_host`, and also as an older kernel with namespaces."""
    world.host = THREE_HOSTS[request.param]
    return str(request.param)


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    """Closes servers and terminals when the test ends: `stack.enter_context(...)`."""
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def claude(world: World, stack: ExitStack) -> Claude:
    return Claude(world, stack.enter_context(AnthropicModel()))


@pytest.fixture
def team(claude: Claude, world: World, stack: ExitStack) -> Team:
    """A model for the several claudes that an orchestrator starts."""
    server = stack.enter_context(Team())
    world.env["ANTHROPIC_BASE_URL"] = server.url
    return server


@pytest.fixture(params=CLIS)
def agent(request: pytest.FixtureRequest, world: World, stack: ExitStack) -> Cli:
    """Each agent but claude, or those that `other_clis.only` names."""
    kind = CLIS[request.param]
    return kind(world, stack.enter_context(kind.speaks()))
