"""A project whose dependencies are tarballs of its own, so that `npm ci` needs no registry."""

import json
import shutil
from pathlib import Path

from bench import Bench, Command

PACKAGES = 20
FILES_IN_A_PACKAGE = 30

# The launcher gives npm a private cache. Naming one makes confined and unconfined runs share it.
OPTIONS = ["--offline", "--cache=cache", "--no-audit", "--no-fund", "--no-update-notifier"]
CLEAN_INSTALL = ["npm", "ci", *OPTIONS]


def make(bench: Bench) -> Path:
    """The project, with a lock file, a warm cache and everything installed."""
    project = bench.repository(files=0, commit=False)
    dependencies = {}
    for n in range(PACKAGES):
        name = f"package{n}"
        source = bench.directory("package")
        write_package(source / "package", name)
        tarball = shutil.make_archive(str(project / "vendor" / name), "gztar", source, "package")
        dependencies[name] = f"file:{Path(tarball).relative_to(project)}"
    manifest = {"name": "project", "dependencies": dependencies}
    (project / "package.json").write_text(json.dumps(manifest))
    bench.give_to_user(project)
    bench.run(Command(["npm", "install", *OPTIONS], project))
    bench.run(Command(CLEAN_INSTALL, project))
    return project


def write_package(path: Path, name: str) -> None:
    for n in range(FILES_IN_A_PACKAGE):
        directory = path / f"lib/part{n // 10}"
        directory.mkdir(parents=True, exist_ok=True)
        lines = [f"exports.f{line} = (x) => `{name} {n} ${{x + {line}}}`;\n" for line in range(100)]
        (directory / f"f{n}.js").write_text("".join(lines))
    # For a program, npm also makes a link and sets a mode.
    (path / "cli.js").write_text("#!/usr/bin/env node\n")
    manifest = {"name": name, "version": "1.0.0", "bin": "cli.js"}
    (path / "package.json").write_text(json.dumps(manifest))
