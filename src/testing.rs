//! A scratch machine for the unit tests of several layers: a home, a workspace, and a launch that
//! is planned in this process for a kernel of the test's choosing.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, FromArgMatches};
use tempfile::TempDir;

use crate::agent::Workspace;
use crate::grant::{Grant, GrantError, Inputs};
use crate::host::{Caller, Kernel, Namespaces};
use crate::launch::read_inputs;
use crate::model::Position;
use crate::model::Request;
use crate::plan::{AgentCommand, Brokering, Plan, PlanError};
use crate::state::review::{self, Criteria, Names};
use crate::state::{Store, Trust};

pub const NEWEST: Kernel = Kernel {
    abi: 10,
    namespaces: Namespaces::ThroughUserNamespace,
    has_network_namespace: true,
    rehearsal: None,
};
pub const DESKTOP: Kernel = Kernel { abi: 6, ..NEWEST };
pub const RESTRICTED: Kernel = Kernel {
    abi: 4,
    namespaces: Namespaces::SwitchedOff,
    has_network_namespace: false,
    rehearsal: None,
};

/// Relative paths given to its methods start at `root`, which holds `home` and `work`.
pub struct Machine {
    pub root: PathBuf,
    pub caller: Caller,
    _dir: TempDir,
}

impl Machine {
    pub fn new() -> Self {
        // A launch replaces /tmp, which would make every path here a special case.
        let dir = TempDir::new_in("/var/tmp").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let caller = Caller::imagined(&root.join("home"), &root.join("work"));
        let machine = Self {
            root,
            caller,
            _dir: dir,
        };
        machine.dir("home");
        machine.dir("work");
        machine
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn dir(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(&path).unwrap();
        path
    }

    pub fn file(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.path(path);
        self.dir(path.parent().unwrap());
        fs::write(&path, text).unwrap();
        path
    }

    pub fn link(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        self.dir(path.parent().unwrap());
        symlink(self.path(target), &path).unwrap();
        path
    }

    /// Writes the user's policy, in which `{root}` stands for the root.
    pub fn user_policy(&self, body: &str) {
        let body = body.replace("{root}", self.root.to_str().unwrap());
        self.file(
            "home/.config/inbounds/policy.toml",
            &format!("version = 1\n{body}"),
        );
    }

    pub fn criteria(&self) -> Criteria<'_> {
        Criteria {
            names: Names::default(),
            caller: &self.caller,
        }
    }

    /// Does what `inbounds review --accept` does in `work`.
    pub fn accept(&self) {
        review::accept(&self.store(), &self.criteria()).unwrap();
    }

    pub fn store(&self) -> Store {
        Store::find(&self.caller, Some(&self.path("work")))
    }

    /// Checks the grant of `inbounds WORDS`.
    pub fn grant(&self, words: &[&str]) -> Result<Grant, GrantError> {
        let (inputs, workspace, trust) = self.read(words);
        Grant::check(&inputs, workspace, trust)
    }

    /// Plans `inbounds WORDS`, whose grant must be accepted.
    pub fn plan(&self, words: &[&str], kernel: Kernel) -> Result<Plan, PlanError> {
        let (inputs, workspace, trust) = self.read(words);
        let grant = Grant::check(&inputs, workspace, trust).unwrap();
        let command = AgentCommand::build(&inputs, &grant).unwrap();
        let position = || Ok(Position::Beside);
        let broker = Brokering::choose(&inputs, &grant, &kernel, position);
        Plan::build(inputs, grant, command, kernel, broker)
    }

    fn read(&self, words: &[&str]) -> (Inputs, Option<Workspace>, Trust) {
        let Request { options, command } = parse(words);
        read_inputs(&command, options, self.caller.clone(), &mut Vec::new()).unwrap()
    }
}

/// Waits until a change gets a later time than anything before it. Kernels before 6.13 give files
/// the time of the last timer tick.
pub fn let_time_pass() {
    std::thread::sleep(Duration::from_millis(15));
}

fn parse(words: &[&str]) -> Request {
    let words = ["inbounds"].iter().chain(words).map(OsString::from);
    let parser = Request::augment_args(clap::Command::new("inbounds"));
    Request::from_arg_matches(&parser.get_matches_from(words)).unwrap()
}
