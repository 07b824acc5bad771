//! A throwaway home, workspace and ungranted directory, owned by the user under test.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::{Args, Cmd, Host, User, is_real_root, mounts_work};

static BINARY: LazyLock<PathBuf> = LazyLock::new(binary);
pub(super) static PROBE: LazyLock<PathBuf> = LazyLock::new(probe);

fn binary() -> PathBuf {
    match std::env::var_os("INBOUNDS_TEST_BINARY") {
        Some(path) => path.into(),
        None => env!("CARGO_BIN_EXE_inbounds").into(),
    }
}

fn probe() -> PathBuf {
    if let Some(path) = std::env::var_os("INBOUNDS_TEST_PROBE") {
        return path.into();
    }
    // Plain `cargo test` builds the probe, but `cargo test --test cli` does not.
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let probe = Path::new(env!("CARGO_BIN_EXE_inbounds")).with_file_name("examples/probe");
    for source in fs::read_dir(package.join("tests/probe")).unwrap() {
        if modified(&source.unwrap().path()) > modified(&probe) {
            build_probe(package);
            break;
        }
    }
    probe
}

/// A missing file is older than any other.
fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn build_probe(package: &Path) {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(package);
    cargo.args(["build", "--quiet", "--example", "probe"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    let status = cargo.status().unwrap();
    assert!(status.success(), "the probe does not build");
}

/// Relative paths given to its methods start at `root`. Dropping it removes everything.
pub struct World {
    pub user: User,
    pub host: Host,
    pub root: PathBuf,
    /// `home/me`, which is `HOME`.
    pub home: PathBuf,
    /// `work`, where commands start.
    pub work: PathBuf,
    /// `other`, which holds the file `secret` and is never granted by default.
    pub other: PathBuf,
    pub secret: PathBuf,
    /// `opt/bin`, first on `PATH`, with `inbounds` and `probe`.
    pub bin: PathBuf,
}

impl World {
    /// The unprivileged user on this host as it is.
    pub fn plain() -> World {
        World::new(User::Plain, Host::NEWEST)
    }

    pub fn new(user: User, host: Host) -> World {
        let scratch = std::env::var_os("INBOUNDS_TEST_SCRATCH").unwrap_or("/var/tmp".into());
        let root = TempDir::with_prefix_in("ib-", scratch).unwrap().keep();
        let root = root.canonicalize().unwrap();
        let world = World {
            user,
            host,
            home: root.join("home/me"),
            work: root.join("work"),
            other: root.join("other"),
            secret: root.join("other/secret"),
            bin: root.join("opt/bin"),
            root,
        };
        world.chmod("", 0o755);
        world.own("");
        for dir in ["home/me", "work", "opt/bin", "tmp"] {
            world.dir(dir);
        }
        world.file(&world.secret, "the secret\n");
        // Other users may be unable to read the checkout.
        link_or_install(&BINARY, &world.bin.join("inbounds"));
        link_or_install(&PROBE, &world.bin.join("probe"));
        world
    }

    /// Whether the launcher should use its mount layer here.
    pub fn has_mounts(&self) -> bool {
        self.host.namespaces && mounts_work(self.user)
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// Makes a directory and its parents.
    pub fn dir(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        if !path.exists() {
            self.dir(path.parent().unwrap());
            fs::create_dir(&path).unwrap();
            self.own(&path);
        }
        path
    }

    /// Writes a file, making its parents.
    pub fn file(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        self.make(path, |path| fs::write(path, content).unwrap())
    }

    /// Writes an executable file.
    pub fn script(&self, path: impl AsRef<Path>, content: &str) -> PathBuf {
        let draft = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        fs::write(&draft, content).unwrap();
        self.make(path, |path| install(draft.path(), path))
    }

    /// Makes `path` a symlink to `target`, which is taken as written.
    pub fn link(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> PathBuf {
        self.make(path, |path| symlink(target, path).unwrap())
    }

    fn make(&self, path: impl AsRef<Path>, create: impl FnOnce(&Path)) -> PathBuf {
        let path = self.path(path);
        self.dir(path.parent().unwrap());
        create(&path);
        self.own(&path);
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"))
    }

    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Gives the user a tree that the test made by other means.
    pub fn own(&self, path: impl AsRef<Path>) {
        let id = Some(self.user.owner());
        if is_real_root() {
            walk(&self.path(path), &mut |path| lchown(path, id, id).unwrap());
        }
    }

    /// Each path at or beneath this one, with its mode and time of last modification. What a running
    /// launch removes meanwhile is left out.
    pub fn snapshot(&self, path: impl AsRef<Path>) -> BTreeMap<PathBuf, (u32, i64, i64)> {
        let mut found = BTreeMap::new();
        let top = self.path(path);
        walk(&top, &mut |path| {
            let data = match path.symlink_metadata() {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound && path != top => return,
                data => data.unwrap(),
            };
            let stamp = (data.mode(), data.mtime(), data.mtime_nsec());
            found.insert(path.to_owned(), stamp);
        });
        found
    }

    /// Writes the user's policy file. `version = 1` is added.
    pub fn user_policy(&self, body: &str) -> PathBuf {
        self.policy(self.home.join(".config/inbounds/policy.toml"), body)
    }

    /// Writes a policy file. `version = 1` is added, and `{root}` stands for the world's root.
    pub fn policy(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let body = body.replace("{root}", self.root.to_str().unwrap());
        self.file(path, format!("version = 1\n{body}\n"))
    }

    /// Writes a file, owned by root if the tests are, in the world's own /etc. Once there is one,
    /// every command runs in a private mount namespace where it replaces the real /etc.
    pub fn etc_file(&self, name: &str, content: &str) -> PathBuf {
        let content = content.replace("{root}", self.root.to_str().unwrap());
        let path = self.path("etc").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.chmod(&path, 0o644);
        for dir in path.ancestors().skip(1).take_while(|dir| *dir != self.root) {
            self.chmod(dir, 0o755);
        }
        path
    }

    /// From now on, every command runs in a private mount namespace where Yama seems to have this
    /// scope. The kernel's own setting stays as it is.
    pub fn pretend_yama(&self, scope: u32) {
        self.file("sysctl/yama/ptrace_scope", format!("{scope}\n"));
        let pid_max = fs::read("/proc/sys/kernel/pid_max").unwrap();
        self.file("sysctl/pid_max", pid_max);
    }

    /// The live processes that still run this world's launcher: after exec, only its helpers.
    pub fn helpers(&self) -> Vec<Pid> {
        let launcher = format!("{}\0", self.bin.join("inbounds").display());
        let found = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
            let line = fs::read(entry.path().join("cmdline")).ok()?;
            line.starts_with(launcher.as_bytes()).then_some(pid)
        };
        let processes = fs::read_dir("/proc").unwrap().flatten();
        processes.filter_map(found).collect()
    }

    /// Puts a stand-in for an agent on `PATH`. It runs the shell code in `$FAKE_DO`, if any, with
    /// the output on stderr, then prints `{argv, argv_bytes, env, cwd, pid, fds, status}` as JSON.
    pub fn fake_agent(&self, name: &str) -> PathBuf {
        let probe = self.bin.join("probe");
        let script = format!("#!/bin/sh\neval \"$FAKE_DO\" >&2\nexec {probe:?} dump \"$@\"\n");
        self.script(self.bin.join(name), &script)
    }

    /// A command without the launcher, in the workspace, with only HOME, PATH and TMPDIR set.
    pub fn bare(&self, command: Args) -> Cmd {
        let mut cmd = Cmd::new(self, command);
        for (own, covered) in [("etc", "/etc"), ("sysctl", "/proc/sys/kernel")] {
            if self.path(own).exists() {
                cmd = cmd.bind(self.path(own), covered);
            }
        }
        cmd
    }

    /// `inbounds ARGS`, without the host's flags.
    pub fn inbounds(&self, args: Args) -> Cmd {
        self.bare([args![self.bin.join("inbounds")], args].concat())
    }

    /// `inbounds HOST-FLAGS OPTIONS -- COMMAND`.
    pub fn launch(&self, options: Args, command: Args) -> Cmd {
        self.subcommand(args![], options, command)
    }

    /// `inbounds WORDS HOST-FLAGS OPTIONS -- COMMAND`.
    pub fn subcommand(&self, words: Args, options: Args, command: Args) -> Cmd {
        self.inbounds([words, self.host.flags(), options, args!["--"], command].concat())
    }

    /// A shell script under the launcher.
    pub fn sh(&self, options: Args, script: &str) -> Cmd {
        self.launch(options, args!["sh", "-c", script])
    }

    #[track_caller]
    pub fn plan(&self, options: Args, command: Args) -> Value {
        self.subcommand(args!["plan", "--json"], options, command)
            .run()
            .ok()
            .json()
    }

    /// Asserts that the probe's calls succeed under the launcher.
    #[track_caller]
    pub fn allows(&self, options: Args, calls: Args) {
        self.launch(options, [args!["probe"], calls].concat())
            .run()
            .ok();
    }

    /// Asserts that each of the probe's calls fails under the launcher, then succeeds without it.
    #[track_caller]
    pub fn denies(&self, options: Args, calls: Args) {
        let command = [args!["probe"], calls].concat();
        self.launch(options, command.clone()).run().denied();
        self.bare(command).run().ok();
    }

    /// Asserts that a command cannot change or make the real `file`, even if it has a view of its own
    /// there, and that the same script does so without the launcher.
    #[track_caller]
    pub fn keeps(&self, options: Args, file: impl AsRef<Path>) {
        let file = self.work.join(file);
        let before = fs::read(&file).ok();
        let change = args!["sh", "-c", "echo '# changed' >>\"$0\"", file];
        let out = self.launch(options, change.clone()).run();
        out.check(|out| matches!(out.code, Some(0..=2)), "the script to run");
        assert_eq!(fs::read(&file).ok(), before, "{file:?}");
        self.bare(change).run().ok();
        assert_ne!(fs::read(&file).ok(), before, "{file:?}");
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.root).is_err() {
            let _ = Command::new("chmod")
                .args(["-R", "u+rwX"])
                .arg(&self.root)
                .output();
            let _ = fs::remove_dir_all(&self.root);
        }
    }
}

fn walk(path: &Path, visit: &mut impl FnMut(&Path)) {
    visit(path);
    if !path.is_symlink() {
        for entry in fs::read_dir(path).into_iter().flatten() {
            walk(&entry.unwrap().path(), visit);
        }
    }
}

/// A hard link is quicker than a copy, and serves if every user may run the program.
fn link_or_install(program: &Path, to: &Path) {
    let program = program.canonicalize().unwrap();
    let public = program.metadata().unwrap().mode() & 0o005 == 0o005;
    if public && fs::hard_link(&program, to).is_ok() {
        return;
    }
    install(&program, to);
}

/// A child does the writing: another test's fork would inherit our descriptor and cause ETXTBSY.
fn install(from: &Path, to: &Path) {
    let status = Command::new("cp").args([from, to]).status().unwrap();
    assert!(status.success(), "cannot copy {from:?} to {to:?}");
    fs::set_permissions(to, fs::Permissions::from_mode(0o755)).unwrap();
}
