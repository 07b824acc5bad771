//! Starting this same program again, with the options that `verify` was given.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use nix::unistd::{Gid, Uid, getegid, geteuid};
use serde::de::DeserializeOwned;

use super::error::{ChildError, VerifyError};
use super::part::BYSTANDER;
use crate::host::{Caller, Environment};
use crate::model::Options;
use crate::sys::capabilities;

pub struct Launcher {
    pub program: PathBuf,
    /// The user's options, word for word.
    options: Vec<OsString>,
    /// Who started `verify`, and with what variables, before `--user` changed both.
    uid: Uid,
    gid: Gid,
    env: Environment,
}

/// What `verify` adds to the user's launch.
#[derive(Clone)]
pub struct Additions {
    options: Vec<OsString>,
    /// Where the launch keeps its records and caches.
    state_dir: PathBuf,
}

impl Additions {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            options: Vec::new(),
            state_dir: state_dir.to_owned(),
        }
    }

    pub fn option(&mut self, name: &str, value: impl Into<OsString>) {
        self.options.push(name.into());
        self.options.push(value.into());
    }
}

impl Launcher {
    pub fn new(
        words: Vec<OsString>,
        options: &Options,
        caller: &Caller,
    ) -> Result<Self, VerifyError> {
        Ok(Self {
            program: std::env::current_exe().map_err(VerifyError::NoLauncher)?,
            options: launch_options(words, options),
            uid: caller.uid,
            gid: getegid(),
            env: caller.env.clone(),
        })
    }

    /// Plays `part` as the user that this process has become, so that no file mode does the
    /// sandbox's work in the confined run without showing in this one.
    pub fn unconfined(&self, part: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(part_arguments(part)).stdin(Stdio::null());
        command
    }

    /// Plays `part` in the user's launch.
    pub fn confined(&self, part: &str, additions: &Additions) -> Command {
        let mut command = Command::new(&self.program);
        self.add_launch(&mut command, part, additions);
        command
    }

    /// Prints the plan of the user's launch as JSON.
    pub fn plan(&self, additions: &Additions) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["plan", "--json"]);
        self.add_launch(&mut command, BYSTANDER, additions);
        command
    }

    /// Gives `command` the arguments of a launch, and has it start as the caller would start it.
    fn add_launch(&self, command: &mut Command, part: &str, additions: &Additions) {
        command.args(&additions.options).args(&self.options);
        command.arg("--").arg(&self.program);
        command.args(part_arguments(part)).stdin(Stdio::null());

        command.env_clear().envs(self.env.iter());
        command.env("XDG_STATE_HOME", &additions.state_dir);
        command.env("TMPDIR", &additions.state_dir);
        if self.uid != geteuid() {
            command.uid(self.uid.as_raw()).gid(self.gid.as_raw());
        }
    }
}

/// Runs `command`, and reads the JSON that it prints.
pub fn read_json<T: DeserializeOwned>(mut command: Command) -> Result<T, ChildError> {
    let output = capabilities::as_caller(|| command.output()).map_err(ChildError::Start)?;
    if !output.status.success() {
        return Err(failure_of(&output));
    }
    serde_json::from_slice(&output.stdout).map_err(ChildError::Unreadable)
}

/// A launcher that refuses says why on its last line.
fn failure_of(output: &Output) -> ChildError {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let has_exited = output.status.code().is_some();
    match stderr.lines().last() {
        Some(line) if has_exited => ChildError::Refused {
            message: line.trim_start_matches("inbounds: ").to_owned(),
        },
        _ => ChildError::Ended(output.status),
    }
}

fn part_arguments(part: &str) -> [&str; 3] {
    ["verify", "--part", part]
}

/// Those of `verify`'s arguments that are options of the launch.
///
/// An agent's arguments would mean nothing to this program, so `--agent` becomes `--policy`, which
/// grants the same.
fn launch_options(args: Vec<OsString>, options: &Options) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut given = args.into_iter();
    while let Some(word) = given.next() {
        match word.to_str() {
            Some("--json" | "--") => {}
            Some("--agent") => {
                given.next();
            }
            Some(option) if option.starts_with("--agent=") => {}
            _ => words.push(word),
        }
    }
    if let Some(agent) = &options.agent
        && agent != "none"
    {
        words.push(format!("--policy={agent}").into());
    }
    words
}
