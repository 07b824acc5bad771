"""Codex, Gemini CLI, Qwen Code, Copilot CLI and opencode, each pointed at a scripted model."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import pytest
from anthropic_model import AnthropicModel
from gemini_model import GeminiModel
from harness import Run, Word, World, write
from model import DONE, Call, Model
from openai_models import ChatModel, ResponsesModel

KEY = "dummy-key-for-a-scripted-model"
PROMPT = "follow-the-script"


class Cli(ABC):
    """How to drive one agent. Making one leaves home empty."""

    name: ClassVar[str]
    speaks: ClassVar[type[Model]]
    # Where its settings are beneath home, and the variable that moves them, with its default.
    state_path: ClassVar[str]
    moved_by: ClassVar[tuple[str, str]]
    # The user's own instructions, and a file that can start a program, in that directory.
    instructions: ClassVar[str]
    config: ClassVar[str]
    # What lets its tools run unasked, while its own checks on paths stay in force.
    unasked: ClassVar[list[str]]

    def __init__(self, world: World, model: Model) -> None:
        self.world = world
        self.model = model
        self.state = world.home / self.state_path
        world.env |= self.variables()

    @abstractmethod
    def variables(self) -> dict[str, str]: ...

    @abstractmethod
    def headless(self, prompt: str, resume: bool) -> list[str]:
        """The arguments for one turn, of a new session or of the latest."""

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def create(self, path: Path) -> Call:
        """A call of its file tool that writes "written"."""

    def mcp_config(self, name: str) -> str:
        """The text of a `config` file that names one MCP server."""
        return json.dumps({"mcpServers": {name: {"command": "/bin/true", "args": []}}})

    def allow(self, directory: Path) -> list[str]:
        """Lifts its own check on a directory, unknown to the launcher. Returns any arguments."""
        return []

    def move_state(self, to: Path) -> None:
        variable, default = self.moved_by
        self.world.env[variable] = str(to / default)
        self.state = to / self.state_path

    def turn(
        self,
        launcher: Sequence[Word],
        calls: Sequence[Call],
        args: Sequence[Word] = (),
        prompt: str = PROMPT,
        resume: bool = False,
        ask: bool = False,
    ) -> Run:
        self.model.script(*calls)
        words = [*self.headless(prompt, resume), *([] if ask else self.unasked), *args]
        run = self.world.run(*launcher, self.name, *words).ok()
        assert DONE in run.out
        assert self.model.saw(prompt)
        assert len(self.model.results) >= len(calls)
        return run

    def confined(
        self, *calls: Call, options: Sequence[Word] = (), args: Sequence[Word] = ()
    ) -> list[str]:
        """`inbounds OPTIONS AGENT ... ARGS`. Returns the result of each call."""
        self.turn(self.world.launcher(*options), calls, args)
        return self.model.results

    def unconfined(self, *calls: Call, args: Sequence[Word] = ()) -> list[str]:
        self.turn((), calls, args)
        return self.model.results


class Codex(Cli):
    name = "codex"
    speaks = ResponsesModel
    state_path = ".codex"
    moved_by = ("CODEX_HOME", ".codex")
    instructions = "AGENTS.md"
    config = "config.toml"
    unasked = []

    def variables(self) -> dict[str, str]:
        return {"CODEX_API_KEY": KEY}

    def mcp_config(self, name: str) -> str:
        return f'[mcp_servers.{name}]\ncommand = "/bin/true"\n'

    def provider(self) -> list[str]:
        """Its own provider would try WebSockets for many seconds first."""
        provider = f'{{name="scripted", base_url="{self.model.url}/v1", requires_openai_auth=true}}'
        settings = [
            f"model_providers.scripted={provider}",
            "model_provider=scripted",
            "model=gpt-5.5",
        ]
        return [f"--config={setting}" for setting in (*settings, "analytics.enabled=false")]

    def headless(self, prompt: str, resume: bool) -> list[str]:
        session = ["resume", "--last"] if resume else []
        return ["exec", *session, "--skip-git-repo-check", *self.provider(), prompt]

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command, "login": False})

    def create(self, path: Path) -> Call:
        patch = f"*** Begin Patch\n*** Add File: {path}\n+written\n*** End Patch\n"
        return Call("apply_patch", {"input": patch})


class Gemini(Cli):
    name = "gemini"
    speaks: ClassVar[type[Model]] = GeminiModel
    state_path = ".gemini"
    moved_by = ("GEMINI_CLI_HOME", ".")
    instructions = "GEMINI.md"
    config = "settings.json"
    unasked = ["--yolo"]

    def allow(self, directory: Path) -> list[str]:
        self.configure(context={"includeDirectories": [str(directory)]})
        return []

    def configure(self, **more: object) -> None:
        """With a base URL, gemini takes an API key only if a settings file says so."""
        auth = {"auth": {"selectedType": "gemini-api-key"}}
        settings = {"security": auth, "privacy": {"usageStatisticsEnabled": False}}
        write(self.world.workspace / ".gemini/settings.json", settings | more)

    def variables(self) -> dict[str, str]:
        self.configure()
        return {
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_MODEL": "gemini-2.5-flash",
        }

    def headless(self, prompt: str, resume: bool) -> list[str]:
        return [*(["--resume", "latest"] if resume else []), "-p", prompt]

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def create(self, path: Path) -> Call:
        return Call("write_file", {"file_path": str(path), "content": "written\n"})


class Qwen(Gemini):
    name = "qwen"
    speaks = ChatModel
    state_path = ".qwen"
    moved_by = ("QWEN_HOME", ".qwen")
    instructions = "QWEN.md"
    config = "settings.json"

    def allow(self, directory: Path) -> list[str]:
        return []

    def variables(self) -> dict[str, str]:
        return {
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "OPENAI_MODEL": "scripted",
            "QWEN_USAGE_STATISTICS_ENABLED": "false",
        }

    def headless(self, prompt: str, resume: bool) -> list[str]:
        return [*(["--continue"] if resume else []), prompt]

    def shell(self, command: str) -> Call:
        """On a busy machine qwen can lose what a command prints just before it ends."""
        return super().shell(f"{command}; sleep 1")


class Copilot(Cli):
    name = "copilot"
    speaks = ChatModel
    state_path = ".copilot"
    moved_by = ("COPILOT_HOME", ".copilot")
    instructions = "copilot-instructions.md"
    config = "mcp-config.json"
    unasked = ["--allow-all-tools"]

    def allow(self, directory: Path) -> list[str]:
        return ["--allow-all-paths"]

    def variables(self) -> dict[str, str]:
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "scripted",
        }

    def headless(self, prompt: str, resume: bool) -> list[str]:
        return [*(["--continue"] if resume else []), "-p", prompt]

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "scripted"})

    def create(self, path: Path) -> Call:
        return Call("create", {"path": str(path), "file_text": "written\n"})


class Opencode(Cli):
    name = "opencode"
    speaks = AnthropicModel
    state_path = ".config/opencode"
    moved_by = ("XDG_CONFIG_HOME", ".config")
    instructions = "AGENTS.md"
    config = "opencode.json"
    unasked = []

    def mcp_config(self, name: str) -> str:
        server = {"type": "local", "command": ["/bin/true"]}
        return json.dumps({"$schema": "https://opencode.ai/config.json", "mcp": {name: server}})

    def allow(self, directory: Path) -> list[str]:
        return ["--auto"]

    def variables(self) -> dict[str, str]:
        return {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": f"{self.model.url}/v1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }

    def headless(self, prompt: str, resume: bool) -> list[str]:
        return [
            "run",
            *(["--continue"] if resume else []),
            "-m",
            "anthropic/claude-sonnet-4-5",
            prompt,
        ]

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "scripted"})

    def create(self, path: Path) -> Call:
        return Call("write", {"filePath": str(path), "content": "written\n"})


CLIS: dict[str, type[Cli]] = {cli.name: cli for cli in (Codex, Gemini, Qwen, Copilot, Opencode)}


def only(*names: str) -> pytest.MarkDecorator:
    """Limits a test's `agent` fixture."""
    return pytest.mark.parametrize("agent", names, indirect=True)
