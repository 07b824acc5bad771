//! The launcher's own places: temporary files, terminals, and files written for the command to
//! read.

use std::path::{Path, PathBuf};

use super::{AgentCommand, PlanError};
use crate::base::digest::digest;
use crate::base::paths::within;
use crate::base::resolve::{Resolved, existing};
use crate::grant::{Grant, Inputs, LauncherPath, Rule};
use crate::host::Kernel;
use crate::model::{Access, Guarantee, Report};
use crate::state::{Content, GivenFiles, SetupStep, Store};

const SHARED_MEMORY: &str = "/dev/shm";
pub const TMUX_DIR: &str = "TMUX_TMPDIR";

pub struct Places {
    /// Shared directories that mounts replace with empty ones.
    pub replaced_dirs: Vec<PathBuf>,
    /// The command's TMPDIR.
    pub temp_dir: PathBuf,
    /// `temp_dir` is a directory of this workspace's, which must be made and granted.
    has_own_temp_dir: bool,
    /// The host's own /dev/shm, if the command is to write there.
    shared_memory: Option<Resolved>,
    /// Where the command's copy of the report goes.
    reports_dir: Option<PathBuf>,
}

impl Places {
    pub fn choose(store: &Store, grant: &Grant, kernel: &Kernel) -> Self {
        let mut private_tmp = None;
        let mut private_shm = None;
        let mut shared_memory = None;
        if kernel.namespaces.are_usable() {
            private_tmp = replaceable("/tmp", grant);
            private_shm = replaceable(SHARED_MEMORY, grant);
        } else {
            shared_memory = existing(SHARED_MEMORY).filter(|dir| !must_stay_unchanged(dir, grant));
        }
        let own_temp_dir = store.temp_dir().filter(|_| private_tmp.is_none());
        Self {
            has_own_temp_dir: own_temp_dir.is_some(),
            temp_dir: own_temp_dir
                .or(private_tmp.clone())
                .unwrap_or(SHARED_MEMORY.into()),
            replaced_dirs: private_tmp.into_iter().chain(private_shm).collect(),
            shared_memory,
            reports_dir: store.reports_dir(),
        }
    }

    /// Where tmux is to keep its sockets, if not in /tmp. It ignores TMPDIR. A launch that may reach
    /// the user's own tmux server must still find that.
    pub fn tmux_dir(&self, inputs: &Inputs, grant: &Grant) -> Option<&Path> {
        let usual = PathBuf::from(format!("/tmp/tmux-{}", inputs.caller.uid));
        let reaches_outside = inputs.policy.waives(Guarantee::Sockets)
            || grant.rules.iter().any(|rule| within(rule.path(), &usual));
        let is_chosen = inputs.caller.env.get(TMUX_DIR).is_some() && !inputs.caller.is_nested();
        (self.has_own_temp_dir && !reaches_outside && !is_chosen).then_some(&self.temp_dir)
    }

    pub fn to_grant(&self, command: &AgentCommand) -> Vec<LauncherPath> {
        let mut paths = Vec::new();
        let mut add = |target, access| paths.push(LauncherPath { target, access });
        if self.has_own_temp_dir {
            add(Resolved::unchecked(&self.temp_dir), Access::Write);
        }
        // New terminals and process pools need these two, and only mounts can make them private.
        if let Some(terminals) = existing("/dev/pts") {
            add(terminals, Access::Device);
        }
        if let Some(shared_memory) = &self.shared_memory {
            add(shared_memory.clone(), Access::Write);
        }
        for given in &command.given {
            add(Resolved::unchecked(&given.dir), Access::Read);
        }
        if let Some(dir) = &self.reports_dir {
            add(Resolved::unchecked(dir), Access::Read);
        }
        paths
    }

    /// The file from which the command, `why` and nested launches read `report`.
    pub fn report_file(&self, report: &Report) -> Result<Option<SetupStep>, PlanError> {
        let Some(dir) = &self.reports_dir else {
            return Ok(None);
        };
        let json = crate::base::json::to_string(report)?.into_bytes();
        Ok(Some(SetupStep {
            path: dir.join(digest(&json) + ".json"),
            content: Content::Report(json),
        }))
    }
}

/// A shared directory is replaced unless it is granted itself.
fn replaceable(dir: &str, grant: &Grant) -> Option<PathBuf> {
    let found = existing(dir).filter(Resolved::is_dir)?;
    grant.rules.on(&found.path).is_empty().then_some(found.path)
}

/// Whether this is a read-only launch that is to read something in `dir`. Without mounts, a rule that
/// made `dir` writable would make that writable too.
fn must_stay_unchanged(dir: &Resolved, grant: &Grant) -> bool {
    let is_read_there =
        |rule: &Rule| rule.access() == Access::Read && within(rule.path(), &dir.path);
    grant.read_only && grant.rules.iter().any(is_read_there)
}

/// Makes each granted directory that was missing, and the files for the command to read.
pub fn setup_steps(
    grant: &Grant,
    given: Vec<GivenFiles>,
    report_file: Option<SetupStep>,
) -> Vec<SetupStep> {
    let mut steps = Vec::new();
    for rule in grant.rules.iter().filter(|rule| !rule.target().exists()) {
        steps.push(SetupStep {
            path: rule.path().to_owned(),
            content: Content::Dir,
        });
    }
    for redirect in &grant.redirects {
        steps.push(SetupStep {
            path: redirect.to.clone(),
            content: Content::Dir,
        });
    }
    for GivenFiles { dir, files } in given {
        for (name, bytes) in files {
            steps.push(SetupStep {
                path: dir.join(name),
                content: Content::File(bytes),
            });
        }
    }
    steps.extend(report_file);
    steps
}
