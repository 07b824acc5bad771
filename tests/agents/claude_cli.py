"""Claude Code, pointed at a scripted model, and the tool calls that scripts are made of."""

import re
from dataclasses import dataclass
from pathlib import Path

from anthropic_model import AnthropicModel
from harness import Run, Word, World, write
from model import DONE, Call

KEY = "sk-ant-dummy-key-for-a-scripted-model"
PROMPT = "follow-the-script"
# With claude's own prompts out of the way, only the kernel can refuse anything.
UNASKED = "--dangerously-skip-permissions"
DENIED = re.compile("permission denied|EACCES|read-only file system|EROFS", re.IGNORECASE)


def bash(command: str) -> Call:
    return Call("Bash", {"command": command})


def read(path: Path) -> Call:
    return Call("Read", {"file_path": str(path)})


def create(path: Path, content: str = "written") -> Call:
    return Call("Write", {"file_path": str(path), "content": content})


@dataclass
class Claude:
    world: World
    model: AnthropicModel

    def __post_init__(self) -> None:
        self.world.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "1",
            # Otherwise a short run can end before its MCP servers have started.
            "MCP_CONNECTION_NONBLOCKING": "false",
            "MCP_CONNECT_TIMEOUT_MS": "60000",
        }

    def start(self, *command: Word, calls: tuple[Call, ...] = (), cwd: Path | None = None) -> Run:
        """Runs a command that ends in claude and its options, through a whole script."""
        self.model.script(*calls)
        run = self.world.run(*command, "-p", PROMPT, cwd=cwd).ok()
        assert DONE in run.out
        assert len(self.model.results) == len(calls)
        return run

    def confined(
        self, *calls: Call, options: tuple[Word, ...] = (), args: tuple[Word, ...] = ()
    ) -> list[str]:
        """`inbounds OPTIONS claude ARGS`. Returns the result of each call."""
        self.start(*self.world.launcher(*options, "claude", *args, UNASKED), calls=calls)
        return self.model.results

    def unconfined(self, *calls: Call, args: tuple[Word, ...] = ()) -> list[str]:
        self.start("claude", *args, UNASKED, calls=calls)
        return self.model.results

    def onboard(self, **more: object) -> Path:
        """Gives home the record of a user who has been through the first-run questions."""
        record = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(self.world.workspace): {"hasTrustDialogAccepted": True}},
        }
        return write(self.world.home / ".claude.json", record | more)
