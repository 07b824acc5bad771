"""What the packaging tests share."""

import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "target/dist"
EXAMPLES = ROOT / "packaging/examples"

# The launcher's main job, for `sh -c MAIN_JOB sh INBOUNDS [OPTION]...` in an empty directory.
MAIN_JOB = """
mkdir home work other && echo secret > other/file && export HOME="$PWD/home" && cd work &&
"$@" sh -c 'echo inside > made; cat made; cat ../other/file || echo refused' &&
cat ../other/file
"""
MAIN_JOB_DONE = "inside\nrefused\nsecret\n"


def attempt(
    *argv: str | Path, timeout: int = 120, **options: Any
) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        [str(word) for word in argv],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )


def run(*argv: str | Path, **options: Any) -> str:
    """The stdout of a command that must succeed."""
    result = attempt(*argv, **options)
    assert result.returncode == 0, f"exit {result.returncode}\n{result.stdout}{result.stderr}"
    return result.stdout


def does_its_main_job(binary: str | Path, scratch: Path) -> bool:
    (scratch / "job").mkdir()
    options = {"cwd": scratch / "job", "env": {"PATH": "/usr/bin:/bin"}}
    return run("sh", "-c", MAIN_JOB, "sh", binary, **options) == MAIN_JOB_DONE
