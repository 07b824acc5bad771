#!/usr/bin/env python3
"""Usage: packaging/sbom.py DIRECTORY

Writes what the static binary is made from: sbom.cdx.json (CycloneDX 1.5), and
THIRD-PARTY-LICENSES with the crates' licence files.
"""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
GLIBC_LICENSE = "LGPL-2.1-or-later"


def output(*argv: str) -> str:
    return subprocess.check_output(argv, cwd=ROOT, text=True)


def purl(package: dict[str, Any]) -> str:
    return f"pkg:cargo/{package['name']}@{package['version']}"


def dependency_graph() -> dict[str, set[str]]:
    """Each crate's dependencies. Unlike `cargo metadata`, this leaves out what only tests need."""
    tree = output("cargo", "tree", "--locked", "--edges", "normal", "--prefix", "depth")
    graph: dict[str, set[str]] = {}
    parents: list[str] = []
    for depth, name, version in re.findall(r"^(\d+)(\S+) v(\S+)", tree, re.MULTILINE):
        crate = purl({"name": name, "version": version})
        graph.setdefault(crate, set())
        del parents[int(depth) :]
        if parents:
            graph[parents[-1]].add(crate)
        parents.append(crate)
    return graph


def component(reference: str, name: str, version: str, licence: str) -> dict[str, Any]:
    return {
        "type": "library",
        "bom-ref": reference,
        "purl": reference,
        "name": name,
        "version": version,
        "licenses": [{"expression": licence.replace("/", " OR ")}],
    }


def main(directory: Path) -> None:
    graph = dependency_graph()
    rustc = dict(re.findall(r"^(\S+): (.*)", output("rustc", "-vV"), re.MULTILINE))
    metadata = output(
        "cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", rustc["host"]
    )
    packages = {purl(package): package for package in json.loads(metadata)["packages"]}
    locked = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    checksums = {purl(package): package.get("checksum") for package in locked}

    components, notices = [], []
    for crate in graph:
        package = packages[crate]
        entry = component(crate, package["name"], package["version"], package["license"])
        components.append(entry)
        if checksums[crate]:
            entry["hashes"] = [{"alg": "SHA-256", "content": checksums[crate]}]
            notices.append(f"==== {package['name']} {package['version']}: {package['license']}\n")
            for path in sorted(Path(package["manifest_path"]).parent.iterdir()):
                if path.is_file() and re.match("(?i)licen[cs]e|copying|copyright", path.name):
                    notices.append(path.read_text(encoding="utf-8"))

    application = components.pop(0) | {"type": "application"}
    glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ")
    for name, version, licence in [
        ("glibc", glibc, GLIBC_LICENSE),
        ("rust-std", rustc["release"], "MIT OR Apache-2.0"),
    ]:
        reference = f"pkg:generic/{name}@{version}"
        components.append(component(reference, name, version, licence))
        graph[application["purl"]].add(reference)
        notices.append(f"==== {name} {version}: {licence}\n")

    bom = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": application},
        "components": sorted(components, key=lambda entry: entry["purl"]),
        "dependencies": [{"ref": crate, "dependsOn": sorted(on)} for crate, on in graph.items()],
    }
    (directory / "sbom.cdx.json").write_text(json.dumps(bom, indent=2) + "\n")
    (directory / "THIRD-PARTY-LICENSES").write_text("\n".join(notices), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
