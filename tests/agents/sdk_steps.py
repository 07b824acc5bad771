"""Runs a workflow's steps through claude-agent-sdk, with the options that conductor gives it.

Usage: conductor run WORKFLOW. The workflow is written as JSON, which is YAML too.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query


async def run_agent(step: dict[str, Any]) -> None:
    with tempfile.NamedTemporaryFile("w", prefix="conductor-mcp-", suffix=".json") as servers:
        json.dump({"mcpServers": step.get("mcp_servers", {})}, servers)
        servers.flush()
        options = ClaudeAgentOptions(
            system_prompt=step.get("system_prompt"),
            fork_session=False,
            cwd=Path.cwd() / step["working_dir"],
            add_dirs=[step["settings_dir"]] if "settings_dir" in step else [],
            max_turns=50,
            permission_mode="bypassPermissions",
            tools={"type": "preset", "preset": "claude_code"},
            mcp_servers=servers.name,
            strict_mcp_config=True,
            setting_sources=["project"],
            stderr=lambda line: print(line, file=sys.stderr),
        )
        async for message in query(prompt=step["prompt"], options=options):
            if isinstance(message, ResultMessage):
                print(message.result)


def main() -> None:
    for step in json.loads(Path(sys.argv[2]).read_text())["agents"]:
        if "command" in step:
            subprocess.run(step["command"], check=False)
        else:
            asyncio.run(run_agent(step))


if __name__ == "__main__":
    main()
