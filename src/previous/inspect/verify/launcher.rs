//! Starting this same program again, with the options that `verify` was given.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{Gid, Uid, getegid, geteuid};
use serde::de::DeserializeOwned;

use crate::previous::cli::{Options, Request};
use crate::previous::error::{Context, Error, Result, refuse};
use crate::previous::sandbox::privileges::as_caller;

pub struct Launcher {
    program: PathBuf,
    options: Vec<OsString>,
    /// Who started `verify`, and with what variables, before `--user` changed both.
    caller: (Uid, Gid),
    variables: Vec<(OsString, OsString)>,
    pub has_cwd: bool,
    pub quiet: bool,
    /// Why the current directory will not do as the workspace.
    pub refusal: Option<Error>,
}

impl Launcher {
    /// With `--user`, this process becomes that user. The targets and the control are then that
    /// user's, and no file mode does the sandbox's work.
    pub fn new(options: Options) -> Result<Self> {
        let program =
            std::env::current_exe().context(|| "cannot find this program (is /proc mounted?)")?;
        let (caller, variables) = ((geteuid(), getegid()), std::env::vars_os().collect());
        let (has_cwd, quiet, words) = (options.cwd.is_some(), options.quiet, words(&options));
        match crate::previous::plan_for(&Request {
            options,
            command: vec![program.clone().into()],
        })
        .err()
        {
            Some(refusal) if has_cwd => Err(refusal),
            refusal => Ok(Self {
                program,
                options: words,
                caller,
                variables,
                has_cwd,
                quiet,
                refusal,
            }),
        }
    }

    /// An unconfined process that plays one part.
    pub fn part(&self, part: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(["verify", "--part", part])
            .stdin(Stdio::null());
        command
    }

    /// `inbounds SUBCOMMAND WORDS OPTIONS -- PART`, as the caller would start it, except that its
    /// records and caches go in `scratch`.
    pub fn wrap(
        &self,
        subcommand: &[&str],
        words: &[PathBuf],
        scratch: &Path,
        part: &Command,
    ) -> Command {
        let mut command = Command::new(&self.program);
        command.args(subcommand).args(words).args(&self.options);
        command
            .arg("--")
            .arg(&self.program)
            .args(part.get_args())
            .stdin(Stdio::null());
        command.env_clear().envs(self.variables.iter().cloned());
        command
            .env("XDG_STATE_HOME", scratch)
            .env("TMPDIR", scratch);
        if self.caller.0 != geteuid() {
            command
                .uid(self.caller.0.as_raw())
                .gid(self.caller.1.as_raw());
        }
        command
    }

    /// What `command` prints. If it fails, the last thing it said is the error.
    pub fn json<T: DeserializeOwned>(&self, mut command: Command) -> Result<T> {
        let output =
            as_caller(|| command.output()).context(|| "cannot start this program again")?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            match said
                .lines()
                .last()
                .filter(|_| output.status.code().is_some())
            {
                Some(line) => refuse!("{}", line.trim_start_matches("inbounds: ")),
                None => refuse!("the attempts ended with {}", output.status),
            }
        }
        serde_json::from_slice(&output.stdout).context(|| "cannot read the outcomes")
    }
}

/// The launch's options, word for word. An agent's flags would mean nothing to this program, so
/// `--agent` becomes `--policy`, which grants the same.
fn words(options: &Options) -> Vec<OsString> {
    let (mut given, mut words) = (std::env::args_os().skip(2), Vec::new());
    while let Some(word) = given.next() {
        match word.to_str() {
            Some("--agent") => drop(given.next()),
            Some(word) if word == "--json" || word == "--" || word.starts_with("--agent=") => {}
            _ => words.push(word),
        }
    }
    let agent = options.agent.iter().filter(|agent| *agent != "none");
    words.extend(agent.map(|agent| format!("--policy={agent}").into()));
    words
}
