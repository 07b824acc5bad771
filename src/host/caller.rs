//! Who is launching, from where, and inside which other launch.

use std::io;
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User, getcwd, geteuid};

use super::Environment;
use crate::base::files::{self, FileError};
use crate::base::os_text::OsText;
use crate::base::resolve::resolve;
use crate::base::text::is_blank;
use crate::model::report::LAUNCH_VARIABLE;
use crate::model::{AGENT_VARIABLES, OrchestratorReport, PrivateDirs, Report};
use crate::sys;

const MAX_OUTER_PLAN_BYTES: u64 = 64 << 20;

/// This process is inside a launch, and cannot read that launch's plan.
#[derive(Debug, thiserror::Error)]
pub enum CallerError {
    #[error(
        "this is inside another launch, but {LAUNCH_VARIABLE} is not set; pass that variable on"
    )]
    NotNamed,
    #[error("cannot read the outer launch's plan, {path}: {cause}")]
    Unreadable { path: OsText, cause: FileError },
    #[error("cannot read the outer launch's plan, {path}: {cause}")]
    Malformed {
        path: OsText,
        cause: serde_json::Error,
    },
    #[error("cannot read {AGENT_VARIABLES}, which the outer launch has set: {0}")]
    AgentVariables(serde_json::Error),
}

/// A path that the user wrote cannot be made absolute.
#[derive(Debug, thiserror::Error)]
#[error("{label} '{path}': {problem}")]
pub struct PathError {
    /// The option that gave the path.
    label: String,
    path: OsText,
    problem: PathProblem,
}

#[derive(Debug, thiserror::Error)]
enum PathProblem {
    #[error("the path is blank; name one, or leave it out")]
    Blank,
    #[error("there is no home directory for `~`; set HOME")]
    NoHome,
    #[error(transparent)]
    NoCurrentDir(#[from] io::Error),
}

#[derive(Clone)]
pub struct Caller {
    pub env: Environment,
    pub uid: Uid,
    /// The resolved home directory: `$HOME`, or else the account's.
    pub home: Option<PathBuf>,
    /// The symlinks on the way to the home directory.
    pub home_links: Vec<PathBuf>,
    /// The home directory in the user database, which no variable moves.
    pub account_home: Option<PathBuf>,
    pub current_dir: nix::Result<PathBuf>,
    /// The launcher's own file. It is unknown without /proc.
    pub launcher: Option<PathBuf>,
    /// The launch that this one is nested in.
    pub outer: Option<Report>,
}

impl Caller {
    pub fn read() -> Result<Self, CallerError> {
        let mut env = Environment::read();
        let outer = read_outer_launch(&env)?;
        if outer.is_some() {
            env.restore_for_agent()
                .map_err(CallerError::AgentVariables)?;
        }
        let uid = geteuid();
        let account_home = account_home(uid);

        let written_home = env.path("HOME").or(account_home.as_deref());
        let (home, home_links) = match written_home.map(resolve) {
            // Containers give `/` as the home of a uid that has no account.
            Some(Ok(home)) if home.path != Path::new("/") => (Some(home.path), home.links),
            _ => (None, Vec::new()),
        };
        Ok(Self {
            env,
            uid,
            home,
            home_links,
            account_home,
            current_dir: getcwd(),
            launcher: std::env::current_exe().ok(),
            outer,
        })
    }

    /// A caller who has this home, current directory and nothing else.
    #[cfg(any(test, fuzzing))]
    pub fn imagined(home: &Path, current_dir: &Path) -> Self {
        Self {
            env: Environment::default(),
            uid: geteuid(),
            home: Some(home.to_owned()),
            home_links: Vec::new(),
            account_home: None,
            current_dir: Ok(current_dir.to_owned()),
            launcher: None,
            outer: None,
        }
    }

    pub fn is_nested(&self) -> bool {
        self.outer.is_some()
    }

    /// The orchestrator in whose launch this one is nested.
    pub fn orchestrator(&self) -> Option<&OrchestratorReport> {
        self.outer.as_ref()?.orchestrator.as_ref()
    }

    /// The private directories of the outer launch, if this launch is an orchestrator's delegate.
    pub fn orchestrators_dirs(&self) -> Option<&PrivateDirs> {
        self.orchestrator()?.private.as_ref()
    }

    /// Where the real program is, if an orchestrator's launch has mounted the launcher on `path`.
    pub fn program_behind(&self, path: &Path) -> Option<&Path> {
        self.orchestrator()?.program_behind(path)
    }

    /// An XDG base directory: the value of `variable`, or else `default` in the home directory.
    pub fn xdg_base(&self, variable: &str, default: &str) -> Option<PathBuf> {
        match self.env.path(variable) {
            Some(base) => Some(base.to_owned()),
            None => Some(self.home.as_ref()?.join(default)),
        }
    }

    /// The launcher's own directory in an XDG base directory.
    pub fn xdg_dir(&self, variable: &str, default: &str) -> Option<PathBuf> {
        Some(self.xdg_base(variable, default)?.join("inbounds"))
    }

    /// Where the user's policies are.
    pub fn config_dir(&self) -> Option<PathBuf> {
        self.xdg_dir("XDG_CONFIG_HOME", ".config")
    }

    /// Expands a leading `~` in a path that the option `label` gave. A relative path stays
    /// relative.
    pub fn expand(&self, label: &str, path: &Path) -> Result<PathBuf, PathError> {
        self.with_home(path)
            .map_err(|problem| PathError::new(label, path, problem))
    }

    /// Makes a path that the option `label` gave absolute, against the caller's directory.
    pub fn absolute(&self, label: &str, path: &Path) -> Result<PathBuf, PathError> {
        self.with_current_dir(path)
            .map_err(|problem| PathError::new(label, path, problem))
    }

    fn with_home(&self, path: &Path) -> Result<PathBuf, PathProblem> {
        if is_blank(path) {
            return Err(PathProblem::Blank);
        }
        let Ok(in_home) = path.strip_prefix("~") else {
            return Ok(path.to_owned());
        };
        let home = self.home.as_ref().ok_or(PathProblem::NoHome)?;
        Ok(home.join(in_home))
    }

    fn with_current_dir(&self, path: &Path) -> Result<PathBuf, PathProblem> {
        let mut path = self.with_home(path)?;
        if path.is_relative() {
            let current_dir = self.current_dir.clone().map_err(io::Error::from)?;
            path = current_dir.join(path);
        }
        // This takes out `.` and repeated slashes.
        Ok(std::path::absolute(path)?)
    }
}

impl PathError {
    fn new(label: &str, path: &Path, problem: PathProblem) -> Self {
        Self {
            label: label.to_owned(),
            path: path.into(),
            problem,
        }
    }
}

fn account_home(uid: Uid) -> Option<PathBuf> {
    let account = User::from_uid(uid).ok()??;
    account.dir.is_absolute().then_some(account.dir)
}

/// The variable alone is not believed. A nested launch inherits grants, so pretending to be one
/// would be a way around the system policy.
fn read_outer_launch(env: &Environment) -> Result<Option<Report>, CallerError> {
    if !sys::queries::is_inside_a_launch() {
        return Ok(None);
    }
    let Some(file) = env.path(LAUNCH_VARIABLE) else {
        return Err(CallerError::NotNamed);
    };
    let path = OsText::from(file);
    let json = match files::read_limited(file, MAX_OUTER_PLAN_BYTES) {
        Ok(json) => json,
        Err(cause) => return Err(CallerError::Unreadable { path, cause }),
    };
    match serde_json::from_slice(&json) {
        Ok(report) => Ok(Some(report)),
        Err(cause) => Err(CallerError::Malformed { path, cause }),
    }
}
