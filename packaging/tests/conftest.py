import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import ROOT, run

# Docker's default profile allows these only with CAP_SYS_ADMIN, or not at all.
NOT_IN_DOCKER = {
    *("clone", "clone3", "unshare", "setns", "mount", "umount", "umount2", "pivot_root"),
    *("fsconfig", "fsmount", "fsopen", "fspick", "mount_setattr", "move_mount", "open_tree"),
    *("keyctl", "pidfd_getfd"),
}
CLONE_NEW_ANY = 0x7E020000
ENOSYS = 38


@pytest.fixture
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="inbounds-packaging-", dir="/var/tmp") as path:
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.fixture(scope="session")
def store() -> Iterator[Path]:
    """Points podman at a store of its own, which holds the image `base`."""
    with tempfile.TemporaryDirectory(prefix="inbounds-podman-", dir="/var/tmp") as name:
        path = Path(name)
        (path / "storage.conf").write_text(
            f'[storage]\ndriver = "overlay"\ngraphroot = "{path}/graph"\nrunroot = "{path}/run"\n'
        )
        (path / "containers.conf").write_text(
            '[containers]\nnetns = "none"\n'
            'default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
            '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
            f'pull_policy = "never"\ntmp_dir = "{path}/tmp"\n'
        )
        os.environ["CONTAINERS_STORAGE_CONF"] = str(path / "storage.conf")
        os.environ["CONTAINERS_CONF"] = str(path / "containers.conf")
        run("podman", "import", ROOT / "target/packaging/base.tar", "base")
        yield path
        run("podman", "pod", "rm", "--all", "--force", "--time=0")
        run("podman", "rm", "--all", "--force", "--time=0")
        run("podman", "rmi", "--all", "--force")


@pytest.fixture(scope="session")
def image(store: Path) -> str:
    options = ["--build-arg", "BASE=localhost/base", "--network", "host"]
    limits = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
    run(ROOT / "packaging/image", *options, *limits, timeout=900)
    return "localhost/inbounds"


@pytest.fixture(scope="session")
def docker_seccomp(store: Path) -> Path:
    """podman's seccomp profile, without what Docker's lacks."""
    profile = json.loads(Path("/usr/share/containers/seccomp.json").read_text())
    for rule in profile["syscalls"]:
        rule["names"] = [name for name in rule["names"] if name not in NOT_IN_DOCKER]
    plain = {"index": 0, "value": CLONE_NEW_ANY, "valueTwo": 0, "op": "SCMP_CMP_MASKED_EQ"}
    profile["syscalls"] += [
        {"names": ["clone"], "action": "SCMP_ACT_ALLOW", "args": [plain]},
        {"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": ENOSYS},
    ]
    profile["defaultErrnoRet"] = 1
    profile.pop("defaultErrno", None)
    path = store / "docker-seccomp.json"
    path.write_text(json.dumps(profile))
    return path
