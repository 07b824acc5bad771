"""Start an orchestrator's bundled agents through inbounds.

The launcher puts this directory on PYTHONPATH, so Python imports this file when it starts. A Python
that ignores PYTHONPATH is given this file as its script instead, and the real script after it. The
file beside this one names the launcher, and the agents by their paths beneath site-packages.
"""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import json
import os
import runpy
import subprocess
import sys

HERE = os.path.dirname(__file__)


def start_through(launcher: str, bundled: list[str]) -> None:
    """Wrap Popen, through which asyncio, anyio and trio start programs too."""
    endings = tuple(os.sep + path for path in bundled)
    original = subprocess.Popen.__init__

    def is_bundled(program: object) -> bool:
        is_path = isinstance(program, (str, bytes, os.PathLike))
        return is_path and os.fsdecode(program).endswith(endings)  # type: ignore[arg-type]

    @functools.wraps(original)
    def wrapped(self: object, args: object, *others: object, **options: object) -> None:
        if isinstance(args, (list, tuple)) and args and is_bundled(args[0]):
            args = [launcher, "--", *args]
        original(self, args, *others, **options)  # type: ignore[call-overload]

    subprocess.Popen.__init__ = wrapped  # type: ignore[method-assign]


def run_hidden_namesake() -> None:
    """Python imports only the first sitecustomize, and the installation may have its own."""
    later = sys.path[sys.path.index(HERE) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def run_real_script() -> None:
    """Give the script the arguments and the module path that it would have had by itself."""
    del sys.argv[0]
    # With -I or -P, Python puts no script's directory there.
    if sys.path[0] == os.path.realpath(HERE):
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")


with open(os.path.join(HERE, "inbounds.json"), encoding="utf-8") as file:
    settings = json.load(file)
start_through(settings["launcher"], settings["bundled"])
if __name__ == "__main__":
    run_real_script()
else:
    run_hidden_namesake()
