"""Running the image, with a workspace and another volume that no launch is granted."""

import os
from pathlib import Path

from support import run

OWNER = 4321
LOCKED_DOWN = ["--cap-drop=ALL", "--security-opt=no-new-privileges"]
OWNER_ONLY = [f"--user={OWNER}:{OWNER}", "--passwd=false", *LOCKED_DOWN]


class Container:
    def __init__(self, image: str, scratch: Path, seccomp: Path | None, owner: int = OWNER) -> None:
        self.image = image
        self.has_namespaces = seccomp is None
        self.workspace = scratch / "workspace"
        self.other = scratch / "other"
        self.options = [f"--security-opt=seccomp={seccomp}"] if seccomp else []
        for volume in (self.workspace, self.other):
            volume.mkdir()
            os.chown(volume, owner, owner)
            self.options.append(f"--volume={volume}:/{volume.name}")
        (self.other / "file").write_text("secret\n")

    def argv(self, options: list[str], *command: str) -> list[str]:
        return ["podman", "run", "--rm", *self.options, *options, self.image, *command]

    def run(self, options: list[str], *command: str) -> str:
        return run(*self.argv(options, *command))
