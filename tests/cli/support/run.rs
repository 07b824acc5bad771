//! Starting a command with a time limit, and asserting on what it did.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{Args, Pty, User, World, is_real_root};

pub(super) const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
#[must_use]
pub struct Cmd {
    user: User,
    probe: PathBuf,
    /// Wrappers that run before privileges are given up.
    namespaces: Args,
    argv: Args,
    env: BTreeMap<OsString, OsString>,
    cwd: PathBuf,
    input: Option<Vec<u8>>,
    timeout: Duration,
}

impl Cmd {
    pub(super) fn new(world: &World, argv: Args) -> Cmd {
        let cmd = Cmd {
            user: world.user,
            probe: world.bin.join("probe"),
            namespaces: args![],
            argv,
            env: BTreeMap::new(),
            cwd: world.work.clone(),
            input: None,
            timeout: TIMEOUT,
        };
        cmd.env("HOME", &world.home)
            .env("TMPDIR", world.path("tmp"))
            .env("PATH", format!("{}:/usr/bin:/bin", world.bin.display()))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Cmd {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn env_remove(mut self, name: &str) -> Cmd {
        self.env.remove(OsStr::new(name));
        self
    }

    pub fn cwd(self, dir: impl AsRef<Path>) -> Cmd {
        Cmd {
            cwd: dir.as_ref().into(),
            ..self
        }
    }

    pub fn stdin(self, input: impl AsRef<[u8]>) -> Cmd {
        Cmd {
            input: Some(input.as_ref().into()),
            ..self
        }
    }

    pub fn timeout(self, seconds: u64) -> Cmd {
        Cmd {
            timeout: Duration::from_secs(seconds),
            ..self
        }
    }

    /// Runs in a private mount namespace where `source` covers `target`.
    pub fn bind(mut self, source: impl AsRef<Path>, target: impl AsRef<Path>) -> Cmd {
        self.namespaces.extend(args![
            self.probe,
            "with-bind",
            source.as_ref(),
            target.as_ref()
        ]);
        self
    }

    /// Runs in a network namespace that has only loopback.
    pub fn loopback_only(mut self) -> Cmd {
        self.namespaces.extend(args![self.probe, "with-loopback"]);
        self
    }

    /// Starts through one of the probe's wrappers, such as `with-fd 7 PATH`.
    pub fn with(self, wrapper: Args) -> Cmd {
        Cmd {
            argv: [args![self.probe], wrapper, self.argv].concat(),
            ..self
        }
    }

    /// For a test that sets up the standard streams itself.
    pub fn command(&self) -> Command {
        let (before, after) = match (self.user, is_real_root()) {
            (User::Root, false) => (args![self.probe, "with-root"], args![]),
            (User::Plain, true) => (
                args![],
                args![self.probe, "with-user", self.user.uid().to_string()],
            ),
            _ => (args![], args![]),
        };
        let argv = [before, self.namespaces.clone(), after, self.argv.clone()].concat();
        let mut command = Command::new(&argv[0]);
        command
            .args(&argv[1..])
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.cwd);
        command
    }

    pub fn run(self) -> Out {
        self.spawn().wait()
    }

    /// Starts in a process group of its own. Standard input is /dev/null unless `stdin` gave one.
    pub fn spawn(self) -> Running {
        let mut command = self.command();
        command.stdin(if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        let mut running = self.start(command);
        if let (Some(mut pipe), Some(input)) = (running.child().stdin.take(), self.input) {
            std::thread::spawn(move || pipe.write_all(&input));
        }
        running
    }

    /// Starts as the session leader on a new 80 by 24 terminal.
    pub fn pty(self) -> Pty {
        Pty::start(
            self.user.owner(),
            self.with(args!["with-tty"]).env("TERM", "xterm"),
        )
    }

    pub(super) fn start(&self, mut command: Command) -> Running {
        let what = format!("{:?} as {:?} in {:?}", self.argv, self.user, self.cwd);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{what}: {error}"));
        Running {
            pid: child.id(),
            child: Some(child),
            what,
            timeout: self.timeout,
        }
    }
}

/// Dropping it kills its process group.
pub struct Running {
    pub pid: u32,
    child: Option<Child>,
    what: String,
    timeout: Duration,
}

impl Running {
    pub fn child(&mut self) -> &mut Child {
        self.child.as_mut().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid as i32), signal).unwrap();
    }

    /// Waits for the exit, and for the end of both output streams.
    pub fn wait(mut self) -> Out {
        let child = self.child.take().unwrap();
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        let Ok(output) = receiver.recv_timeout(self.timeout) else {
            self.kill();
            panic!(
                "timed out: {}\n{:?}",
                self.what,
                receiver.recv_timeout(Duration::from_secs(2))
            );
        };
        Out {
            what: self.what.clone(),
            code: output.status.code(),
            signal: output.status.signal(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    fn kill(&self) {
        let _ = killpg(Pid::from_raw(self.pid as i32), Signal::SIGKILL);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            self.kill();
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Each assertion shows the command and all its output when it fails.
#[derive(Clone, Debug)]
pub struct Out {
    what: String,
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Out {
    #[track_caller]
    pub fn check(self, holds: impl FnOnce(&Out) -> bool, expected: &str) -> Out {
        let Out {
            what,
            code,
            signal,
            stdout,
            stderr,
        } = &self;
        assert!(
            holds(&self),
            "expected {expected}\n{what}\nexit {code:?}, signal {signal:?}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        );
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Out {
        self.check(|out| out.code == Some(code), &format!("exit {code}"))
    }

    #[track_caller]
    pub fn ok(self) -> Out {
        self.exits(0)
    }

    /// The command started, and failed by itself.
    #[track_caller]
    pub fn fails(self) -> Out {
        self.check(
            |out| !matches!(out.code, Some(0 | 99 | 125..=127)),
            "the command to fail",
        )
    }

    /// The probe ran, and every one of its calls failed.
    #[track_caller]
    pub fn denied(self) -> Out {
        let errno = |line: &str| line.starts_with('E');
        self.exits(1).check(
            |out| errno(&out.stdout) && out.stdout.lines().all(errno),
            "only denials",
        )
    }

    /// The launcher refused, with each of these in its message and nothing on stdout.
    #[track_caller]
    pub fn refused(self, words: &[&str]) -> Out {
        let mut out = self
            .exits(125)
            .check(|out| out.stdout.is_empty(), "no stdout");
        for word in words {
            out = out.says(word);
        }
        out
    }

    #[track_caller]
    pub fn prints(self, text: impl AsRef<OsStr>) -> Out {
        let text = text.as_ref().to_string_lossy();
        self.check(
            |out| out.stdout.contains(&*text),
            &format!("{text:?} on stdout"),
        )
    }

    #[track_caller]
    pub fn says(self, text: impl AsRef<OsStr>) -> Out {
        let text = text.as_ref().to_string_lossy();
        self.check(
            |out| out.stderr.contains(&*text),
            &format!("{text:?} on stderr"),
        )
    }

    /// The text is on neither stream.
    #[track_caller]
    pub fn omits(self, text: impl AsRef<OsStr>) -> Out {
        let text = text.as_ref().to_string_lossy();
        let absent = |out: &Out| !out.stdout.contains(&*text) && !out.stderr.contains(&*text);
        self.check(absent, &format!("no {text:?}"))
    }

    #[track_caller]
    pub fn silent(self) -> Out {
        self.check(|out| out.stderr.is_empty(), "nothing on stderr")
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        let parsed = serde_json::from_str(&self.stdout);
        self.clone().check(|_| parsed.is_ok(), "JSON on stdout");
        parsed.unwrap()
    }
}
