//! The launcher's own places: temporary files, terminals, and files written for the command to
//! read.

use std::path::{Path, PathBuf};

use super::orchestrator::OrchestratorPlan;
use super::recording::Recorders;
use super::{AgentCommand, PlanError, shared_tmp};
use crate::base::digest::digest;
use crate::base::paths::within;
use crate::base::resolve::{Resolved, existing};
use crate::grant::{Grant, Inputs, LauncherPath, Rule};
use crate::host::Kernel;
use crate::model::{Access, Guarantee, Report};
use crate::state::{Content, GivenFiles, SetupStep};

const SHARED_MEMORY: &str = "/dev/shm";
pub const TMUX_DIR: &str = "TMUX_TMPDIR";

pub struct Places {
    /// Shared directories that mounts replace with empty ones.
    pub replaced_dirs: Vec<PathBuf>,
    /// The directory that outlasts the launch, and that the command has in place of /tmp.
    pub kept: Option<KeptDir>,
    /// The cache, if other worktrees have it too.
    pub shared_cache: Option<PathBuf>,
    /// The command's TMPDIR.
    pub temp_dir: PathBuf,
    /// `temp_dir` is a directory of this workspace's, which must be made and granted.
    has_own_temp_dir: bool,
    /// The host's own /dev/shm, if the command is to write there.
    shared_memory: Option<Resolved>,
    /// The same for /tmp, and the notes that tell later launches of it.
    shared_tmp: Option<Resolved>,
    shared_tmp_notes: Vec<PathBuf>,
    /// Where the command's copy of the report goes.
    reports_dir: Option<PathBuf>,
    pub recorders: Recorders,
    pub orchestrator: OrchestratorPlan,
}

#[derive(Clone)]
pub struct KeptDir {
    /// One of the replaced directories.
    pub replaces: PathBuf,
    /// It is in the state directory, and is yet to be made.
    pub dir: PathBuf,
}

impl Places {
    pub fn choose(
        inputs: &Inputs,
        grant: &Grant,
        kernel: &Kernel,
        recorders: Recorders,
    ) -> Result<Self, PlanError> {
        let store = &inputs.store;
        let mut private_tmp = None;
        let mut private_shm = None;
        let mut shared_memory = None;
        let mut shared_tmp = None;
        if kernel.namespaces.are_usable() {
            private_tmp = replaceable("/tmp", grant);
            private_shm = replaceable(SHARED_MEMORY, grant);
        } else {
            shared_memory =
                existing(SHARED_MEMORY).filter(|dir| kept_unchanged_in(dir, grant).is_none());
            shared_tmp = shared_tmp::admit(inputs, grant)?;
        }
        // An orchestrator keeps its checkpoints in TMPDIR, and its delegates their caches.
        let must_last = inputs.policy.orchestration.is_some() && !inputs.policy.discard_tmp;
        let own_temp_dir = store
            .temp_dir()
            .filter(|_| private_tmp.is_none() || must_last);
        let notes = store.shared_tmp_notes().filter(|_| shared_tmp.is_some());
        let has_own_temp_dir = own_temp_dir.is_some();
        let temp_dir = own_temp_dir
            .or(private_tmp.clone())
            .unwrap_or(SHARED_MEMORY.into());
        Ok(Self {
            orchestrator: OrchestratorPlan::new(inputs, grant, kernel, &temp_dir)?,
            kept: private_tmp
                .as_ref()
                .and_then(|tmp| kept_for(tmp, inputs, grant)),
            shared_cache: store.shared_cache(),
            shared_tmp_notes: notes.collect(),
            shared_tmp,
            has_own_temp_dir,
            temp_dir,
            replaced_dirs: private_tmp.into_iter().chain(private_shm).collect(),
            shared_memory,
            reports_dir: store.reports_dir(),
            recorders,
        })
    }

    pub fn kept_tmp(&self) -> Option<&Path> {
        Some(&self.kept.as_ref()?.dir)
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
        for shared in self.shared_memory.iter().chain(&self.shared_tmp) {
            add(shared.clone(), Access::Write);
        }
        for given in &command.given {
            add(Resolved::unchecked(&given.dir), Access::Read);
        }
        if let Some(dir) = &self.reports_dir {
            add(Resolved::unchecked(dir), Access::Read);
        }
        paths.extend(self.recorders.to_grant());
        paths.extend(self.orchestrator.to_grant());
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

    /// Makes each granted directory that was missing, and the files for the command to read.
    pub fn setup_steps(
        self,
        grant: &Grant,
        given: Vec<GivenFiles>,
        reports: impl Iterator<Item = SetupStep>,
    ) -> Vec<SetupStep> {
        let mut steps = Vec::new();
        for note in &self.shared_tmp_notes {
            steps.push(SetupStep {
                path: note.clone(),
                content: Content::File(Vec::new()),
            });
        }
        let is_missing_dir =
            |rule: &&Rule| !rule.target().exists() && rule.access() != Access::Socket;
        for rule in grant.rules.iter().filter(is_missing_dir) {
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
        let (for_orchestrator, other_steps) = self.orchestrator.into_setup();
        for GivenFiles { dir, files } in given.into_iter().chain(for_orchestrator) {
            for (name, bytes) in files {
                steps.push(SetupStep {
                    path: dir.join(name),
                    content: Content::File(bytes),
                });
            }
        }
        steps.extend(other_steps);
        steps.extend(reports);
        steps
    }
}

/// A shared directory is replaced unless it is granted itself.
fn replaceable(dir: &str, grant: &Grant) -> Option<PathBuf> {
    let found = existing(dir).filter(Resolved::is_dir)?;
    grant.rules.on(&found.path).is_empty().then_some(found.path)
}

/// A probe has no workspace, and leaves nothing that the user would look for.
fn kept_for(tmp: &Path, inputs: &Inputs, grant: &Grant) -> Option<KeptDir> {
    if inputs.policy.discard_tmp || grant.workspace.is_none() {
        return None;
    }
    Some(KeptDir {
        replaces: tmp.to_owned(),
        dir: inputs.store.new_kept_tmp()?,
    })
}

/// What a read-only launch is to read in `dir`. Without mounts, a rule that made `dir` writable would
/// make that writable too.
pub(super) fn kept_unchanged_in<'g>(dir: &Resolved, grant: &'g Grant) -> Option<&'g Path> {
    let is_read_there =
        |rule: &&Rule| rule.access() == Access::Read && within(rule.path(), &dir.path);
    let rules = grant.rules.iter();
    rules
        .filter(|_| grant.read_only)
        .find(is_read_there)
        .map(Rule::path)
}
