"""The static binary, the tarball, the Debian package and `cargo install`."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from support import DIST, MAIN_JOB, MAIN_JOB_DONE, ROOT, attempt, does_its_main_job, run

BINARY = DIST / "inbounds"
BUILD_SECONDS = 1800


def build(script):
    return Path(run(ROOT / "packaging" / script, timeout=BUILD_SECONDS).strip())


@pytest.fixture(scope="module")
def tarball():
    return build("tarball")


@pytest.fixture(scope="module")
def deb():
    return build("deb")


@pytest.fixture
def unpacked(deb, scratch):
    run("dpkg-deb", "--extract", deb, scratch)
    return scratch / "usr"


@pytest.fixture
def copy(scratch):
    """The files of this checkout, as a repository somewhere else."""
    path = scratch / "another/place"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, path / name)
    run("git", "init", cwd=path)
    run("git", "add", ".", cwd=path)
    run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-mCopy", cwd=path)
    return path


def test_the_binary_is_static_and_under_8_mb():
    assert BINARY.stat().st_size < 8_000_000
    assert "NEEDED" not in run("readelf", "--dynamic", BINARY)
    assert "INTERP" not in run("readelf", "--segments", BINARY)


def test_a_build_in_another_directory_is_byte_identical(copy):
    for place in (ROOT, Path.home() / ".cargo/registry"):
        assert bytes(place) not in BINARY.read_bytes()
    environment = {name: value for name, value in os.environ.items() if name != "INBOUNDS_BIN"}
    run(copy / "packaging/static", env=environment, timeout=BUILD_SECONDS)
    run("cmp", copy / "target/dist/inbounds", BINARY)


def test_cargo_installs_one_working_program_from_git(copy, scratch):
    options = ["--locked", "--git", copy.as_uri(), "--root", scratch / "installed"]
    # Optimising takes minutes, and the static binary has been through it.
    for setting in ("opt-level=0", "lto=false", "codegen-units=16"):
        options.append(f"--config=profile.release.{setting}")
    run("cargo", "install", *options, "inbounds", cwd=scratch, timeout=BUILD_SECONDS)
    shutil.rmtree(copy)
    assert os.listdir(scratch / "installed/bin") == ["inbounds"]
    assert does_its_main_job(scratch / "installed/bin/inbounds", scratch)


def test_users_are_looked_up_where_there_is_no_c_library(store, scratch):
    for name in ("etc", "usr/bin", "home/alice/work"):
        (scratch / name).mkdir(parents=True)
    shutil.copy(BINARY, scratch / "usr/bin")
    shutil.copy("/bin/busybox", scratch / "usr/bin/id")
    (scratch / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nalice:x:77:88::/home/alice:/\n")
    (scratch / "etc/group").write_text("root:x:0:\nstaff:x:88:\n")
    (scratch / "etc/nsswitch.conf").write_text("passwd: sss files systemd\ngroup: files systemd\n")
    run("chown", "-R", "77:88", scratch / "home/alice")
    start = ["podman", "run", "--rm", "--workdir=/home/alice/work", "--rootfs", scratch, "inbounds"]
    assert run(*start, "--user=alice", "id").startswith("uid=77(alice) gid=88(staff)")
    unknown = attempt(*start, "--user=bob", "id")
    assert (unknown.returncode, "bob" in unknown.stderr) == (125, True)


@pytest.mark.parametrize(
    ("host", "status"), [("in-hosts.test", "200"), ("in-dns.test", "200"), ("absent.test", "502")]
)
def test_the_proxy_looks_up_hosts_whatever_nsswitch_names(scratch, host, status):
    (scratch / "work").mkdir()
    (scratch / "home").mkdir()
    policy = scratch / "policy.toml"
    policy.write_text(
        f'version = 1\n[network]\nallow_hosts = ["{host}"]\nprivate_hosts = ["{host}"]\n'
    )
    servers = Path(__file__).parent / "network.py"
    network = ["unshare", "--net", "--mount", sys.executable, str(servers)]
    curl = ["curl", "--silent", "--output", "/dev/null", "--write-out", "%{http_code}", host]
    environment = {"PATH": "/usr/bin:/usr/sbin", "HOME": str(scratch / "home")}
    command = [*network, scratch, BINARY, "--policy", policy, *curl]
    assert run(*command, cwd=scratch / "work", env=environment) == status


def test_the_tarball_holds_a_working_program_and_matches_its_checksum(tarball, scratch):
    assert f"{tarball.name}: OK" in run("sha256sum", "--check", "SHA256SUMS", cwd=DIST)
    run("tar", "--extract", "--strip-components=1", "--file", tarball, cwd=scratch)
    assert does_its_main_job(scratch / "bin/inbounds", scratch)
    assert (scratch / "share/man/man1/inbounds.1").is_file()
    assert "==== landlock" in (scratch / "share/doc/inbounds/THIRD-PARTY-LICENSES").read_text()


def test_packing_again_gives_the_same_bytes(tarball, deb):
    before = (DIST / "SHA256SUMS").read_text()
    build("tarball")
    build("deb")
    assert (DIST / "SHA256SUMS").read_text() == before


def test_packing_leaves_the_build_up_to_date(tarball, deb):
    built = attempt(ROOT / "packaging/static", timeout=BUILD_SECONDS)
    assert (built.returncode, "Compiling" in built.stderr) == (0, False), built.stderr


def test_the_sbom_is_valid_and_lists_what_is_linked_but_not_test_tools(tarball):
    text = Path(str(tarball).replace(".tar.gz", ".cdx.json")).read_text()
    assert JsonStrictValidator(SchemaVersion.V1_5).validate_str(text) is None
    listed = {f"{entry['name']}-{entry['version']}" for entry in json.loads(text)["components"]}
    # Panic messages name the source directories of crates that are really in the binary.
    linked = re.findall(rb"/registry/src/[^/]+/([\w.+-]+)/src/", BINARY.read_bytes())
    assert linked and {name.decode() for name in linked} <= listed
    assert any(name.startswith("glibc-") for name in listed)
    assert not any(name.startswith(("clap_mangen", "roff")) for name in listed)


def in_debian(deb, script):
    start = ["podman", "run", "--rm", f"--volume={deb}:/package.deb:ro", "localhost/base"]
    return run(*start, "sh", "-ec", f"exec 3>&1 >&2\n{script}", "sh", MAIN_JOB)


def test_the_deb_installs_works_and_leaves_nothing_behind(store, deb):
    script = """
        dpkg --install /package.deb
        dpkg --verify inbounds
        install -d -o nobody /srv/job && cd /srv/job
        setpriv --reuid=nobody --regid=nogroup --clear-groups sh -c "$1" sh inbounds >&3
        dpkg --purge inbounds
        find /etc /usr -name '*inbounds*' >&3
    """
    assert in_debian(deb, script) == MAIN_JOB_DONE


@pytest.mark.parametrize(("abi", "found"), [("3.0", ""), ("4.0", "/etc/apparmor.d/inbounds\n")])
def test_the_deb_enables_the_profile_only_where_apparmor_can_read_it(store, deb, abi, found):
    script = f"""
        install -D /dev/null /etc/apparmor.d/abi/{abi}
        dpkg --install /package.deb
        find -L /etc/apparmor.d -name inbounds -type f >&3
        dpkg --remove inbounds
        find /etc/apparmor.d -name inbounds >&3
    """
    assert in_debian(deb, script) == found


def test_every_subcommand_and_option_has_a_man_page_that_renders(unpacked):
    def page(name):
        path = unpacked / f"share/man/man1/{name}.1.gz"
        shown = attempt("man", "--warnings", "--no-hyphenation", "--local-file", path)
        assert (shown.returncode, shown.stderr) == (0, "")
        return shown.stdout

    usage, main = run(BINARY, "--help"), page("inbounds")
    options = re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", usage, re.MULTILINE)
    assert "--settings-dir" in options
    assert [option for option in options if option not in main] == []
    for name in ("plan", "why", "doctor", "verify", "trace", "review", "policy", "shim"):
        assert f"inbounds-{name}" in page(f"inbounds-{name}")


def test_each_shell_completes_an_option(unpacked):
    share, word = unpacked / "share", "--settings-d"
    options = {"env": {"HOME": str(unpacked), "PATH": "/usr/bin:/bin", "TERM": "xterm"}}
    bash = f"""
        . {share}/bash-completion/completions/inbounds
        COMP_WORDS=(inbounds {word}) COMP_CWORD=1
        _inbounds inbounds {word} inbounds; echo "${{COMPREPLY[@]}}"
    """
    assert run("bash", "-c", bash, **options) == "--settings-dir\n"
    fish = f"source {share}/fish/vendor_completions.d/inbounds.fish; complete -C 'inbounds {word}'"
    assert run("fish", "--no-config", "-c", fish, **options).startswith("--settings-dir")
    zsh = f"""
        zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell 'fpath+=({share}/zsh/vendor-completions); autoload compinit; compinit -uD'
        zpty -w shell 'inbounds() {{ print -r "got:$1:" }}'
        zpty -w shell $'inbounds {word}\\t'
        zpty -r shell seen '*got:--*:*'; print -r $seen
    """
    assert "got:--settings-dir" in run("zsh", "-fc", zsh, **options)
