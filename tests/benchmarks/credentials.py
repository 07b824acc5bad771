"""What `--credentials outside` adds to a launch."""

import json
import shutil
from collections.abc import Iterator

from bench import Bench, Command
from hosts import HOSTS
from rows import Row, verdict

TARGET_MS = 10
KEY = "ANTHROPIC_API_KEY=sk-ant-api03-dummy-key-for-the-benchmark"
LOGIN = {"accessToken": "dummy-access-token", "refreshToken": "dummy-refresh-token"}


def credentials(bench: Bench) -> Iterator[Row]:
    """A stand-in for claude, with its key or its login inside and outside."""
    shutil.copy("/bin/true", bench.bin / "claude")

    def claude(launcher: list[str], mode: str, has_login: bool) -> Command:
        home = bench.directory("home")
        (home / ".claude").mkdir()
        if has_login:
            (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": LOGIN}))
        bench.give_to_user(home)
        variables = [] if has_login else [KEY]
        argv = ["env", *variables, *launcher, "--credentials", mode, "claude"]
        return Command(argv, bench.repository(files=3), home)

    for host, launcher in HOSTS.items():
        for kind, has_login in [("an API key", False), ("a saved login", True)]:
            commands = {mode: claude(launcher, mode, has_login) for mode in ("inside", "outside")}
            ms = bench.compare(commands, runs=10)
            added = ms["outside"] - ms["inside"]
            note = f"{added:+.2f} ms (target {TARGET_MS} ms: {verdict(added <= TARGET_MS)})"
            yield f"{host}, {kind} outside", f"{ms['outside']:.2f} ms", note
            yield "  the same, inside", f"{ms['inside']:.2f} ms", ""
