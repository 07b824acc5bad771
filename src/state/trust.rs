//! The one place that answers "could a command have made or changed this?".
//!
//! [`Trust::of`] says how exposed a path is. [`Exposure::rules_out`] says what the launcher may
//! still rely on the path for. The links, scripts and settings files that could widen a launch are
//! put to these two.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use super::Store;
use super::review::{Record, RecordError, Standing};
use crate::base::git::survey::DotGit;
use crate::base::os_text::OsText;
use crate::base::paths::{upwards, within};
use crate::base::resolve::Resolved;
use crate::host::Caller;

/// How far commands have been able to write a path, from least to most.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exposure {
    /// No command has been able to write it.
    Never,
    /// Another workspace's command could write it, but it is as the user left or accepted it.
    Accepted,
    /// It lies in the agent's own state, which is writable whenever that holds a login.
    AgentState,
    /// This launch can write it, or an earlier launch in this workspace could.
    Writable,
    /// It has changed since a command could first write it, and the user has not accepted that.
    Unreviewed {
        /// Where `inbounds review --accept` would accept it.
        workspace: PathBuf,
        /// It would then still be [`Exposure::Writable`].
        stays_writable: bool,
    },
}

/// What the launcher wants to rely on a path for, from the least demanding use to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliance {
    /// To follow a link in a path that the user has just typed.
    FollowTypedPath,
    /// To take something in a directory that commands write for the user's own doing.
    TakeAsUsers,
    /// To believe what a file says, or which program or log a link leads to.
    Believe,
    /// To grant, copy or unprotect a link's target, which the user has not named.
    GrantTarget,
    /// To choose which `[workspace]` section of a policy applies.
    ChooseSection,
}

impl Exposure {
    pub fn rules_out(&self, reliance: Reliance) -> bool {
        use Reliance::{ChooseSection, FollowTypedPath, GrantTarget, TakeAsUsers};
        match self {
            Self::Never => false,
            Self::Accepted => reliance == ChooseSection,
            Self::AgentState => matches!(reliance, GrantTarget | ChooseSection),
            Self::Writable => !matches!(reliance, FollowTypedPath | TakeAsUsers),
            Self::Unreviewed { .. } => true,
        }
    }
}

/// A link or file that is too exposed to rely on.
#[derive(Clone, Debug)]
pub struct PlantedPath {
    pub path: OsText,
    pub exposure: Exposure,
}

impl PlantedPath {
    /// The workspace in which the path awaits review, if it does.
    pub fn unreviewed_in(&self) -> Option<OsText> {
        match &self.exposure {
            Exposure::Unreviewed { workspace, .. } => Some(workspace.into()),
            _ => None,
        }
    }

    /// The end of a message's remedy. It is empty unless accepting would make the path trusted.
    pub fn or_accept(&self) -> String {
        match self.exposure {
            Exposure::Unreviewed {
                stays_writable: false,
                ..
            } => self.or_accept_change(),
            _ => String::new(),
        }
    }

    /// The same, for a use to which it does not matter that the path stays writable.
    pub fn or_accept_change(&self) -> String {
        match self.unreviewed_in() {
            Some(workspace) => format!(", or run `inbounds review --accept` in {workspace}"),
            None => String::new(),
        }
    }
}

impl fmt::Display for PlantedPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path.fmt(f)
    }
}

pub struct Trust {
    store: Store,
    /// What earlier launches in this workspace recorded.
    record: Record,
    /// What this launch makes writable.
    writable: BTreeSet<OsText>,
    agent_state: Vec<PathBuf>,
    /// For each directory that has been asked about, the workspaces that have had it writable.
    writers: RefCell<BTreeMap<OsText, Vec<Store>>>,
    /// Other workspaces' records by id, or `None` for one that cannot be read.
    other_records: RefCell<BTreeMap<String, Option<Record>>>,
}

impl Trust {
    /// Reads what earlier launches recorded for the workspace of `store`.
    pub fn load(store: &Store, caller: &Caller) -> Result<Self, RecordError> {
        Ok(Self::with_record(store, Record::of(store, caller)?))
    }

    /// For checks that belong to no workspace.
    pub fn without_history(store: &Store) -> Self {
        Self::with_record(store, Record::default())
    }

    fn with_record(store: &Store, record: Record) -> Self {
        Self {
            store: store.clone(),
            record,
            writable: BTreeSet::new(),
            agent_state: Vec::new(),
            writers: RefCell::default(),
            other_records: RefCell::default(),
        }
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Notes that a command can write resolved `path` and everything beneath it.
    pub fn add_writable(&mut self, path: &Path) {
        self.writable.insert(path.into());
    }

    /// Notes that resolved `path` is part of the agent's own state.
    pub fn add_agent_state(&mut self, path: PathBuf) {
        self.agent_state.push(path);
    }

    /// How exposed resolved `path` is. If `path` is a link, this is about the link itself.
    pub fn of(&self, path: &Path) -> Exposure {
        let writable = self.record.was_writable(path)
            || upwards(path).any(|dir| self.writable.contains(dir.as_os_str()))
            || self.store.lies_in_shared_tmp(path);
        let writers = self.writers_above(path);
        if let Some(writer) = self.awaiting_review(&writers, path) {
            return Exposure::Unreviewed {
                workspace: writer.workspace(),
                stays_writable: writable,
            };
        }
        if writable {
            Exposure::Writable
        } else if self.agent_state.iter().any(|dir| within(path, dir)) {
            Exposure::AgentState
        } else if !writers.is_empty() {
            Exposure::Accepted
        } else {
            Exposure::Never
        }
    }

    /// `path`, if it is too exposed for `reliance`.
    pub fn planted(&self, path: &Path, reliance: Reliance) -> Option<PlantedPath> {
        let exposure = self.of(path);
        exposure.rules_out(reliance).then(|| PlantedPath {
            path: path.into(),
            exposure,
        })
    }

    /// The first link on the way to `found` that is too exposed for `reliance`.
    pub fn planted_link(&self, found: &Resolved, reliance: Reliance) -> Option<PlantedPath> {
        let mut links = found.links.iter();
        links.find_map(|link| self.planted(link, reliance))
    }

    /// Whether no command can have chosen which file `found` is, or what it holds.
    pub fn believes(&self, found: &Resolved) -> bool {
        self.planted(&found.path, Reliance::Believe).is_none()
            && self.planted_link(found, Reliance::Believe).is_none()
    }

    /// The file or link by which a command could have led `tree` to `repository`.
    ///
    /// Making a worktree changes `tree/.git`, whoever does it. So it may lead to the repository
    /// that it led to at an earlier launch. A new directory, in which nothing has been launched, may
    /// also be a worktree of a repository of the workspace that could have made it.
    pub fn planted_git_pointer(
        &self,
        tree: &Path,
        dot_git: &DotGit,
        repository: &Path,
    ) -> Option<PlantedPath> {
        if self.record.landmarks.repository_behind(tree) == Some(repository) {
            return None;
        }
        let DotGit { entry, git_dir } = dot_git;
        let file = (!entry.is_dir()).then_some(&entry.path);
        let steps = entry.links.iter().chain(file).chain(&git_dir.links);
        let mut planted = steps.filter_map(|step| self.planted(step, Reliance::TakeAsUsers));
        planted.find(|step| {
            let workspace = step.unreviewed_in();
            workspace.is_none_or(|workspace| !self.is_new_worktree(tree, repository, &workspace))
        })
    }

    fn is_new_worktree(&self, tree: &Path, repository: &Path, workspace: &Path) -> bool {
        let inside = repository.strip_prefix(workspace);
        let is_inside = inside.is_ok_and(|path| path.iter().any(|name| name == ".git"));
        let fits = |record: &Record| {
            let is_workspaces = is_inside
                || record.is_users_repository(repository)
                || record.landmarks.repository_behind(workspace) == Some(repository);
            is_workspaces && record.is_new_dir(tree)
        };
        !self.record.is_root(tree)
            && self.ask(&self.store.of_workspace(workspace), fits) == Some(true)
    }

    /// The `.git` in `dir`, if a command could have made it since `dir` first became writable.
    pub fn planted_repository(&self, dir: &Path) -> Option<PlantedPath> {
        if self.record.had_repository(dir) {
            return None;
        }
        for writer in self.writers_above(dir) {
            if self.ask(&writer, |record| record.had_repository(dir)) == Some(true) {
                return None;
            }
        }
        // Ordinary work changes the directory `.git`, but seldom its configuration.
        let dot_git = dir.join(".git");
        let config = dot_git.join("config");
        let is_whole = !dot_git.is_symlink() && config.exists();
        let witness = if is_whole { config } else { dot_git };
        self.planted(&witness, Reliance::TakeAsUsers)
    }

    /// Whether an earlier launch has made exactly resolved `dir` writable.
    pub fn was_granted_itself(&self, dir: &Path) -> bool {
        !self.store.writers_of(dir).is_empty()
    }

    /// The workspaces from which `path`, or a directory above it, has been writable.
    pub(super) fn writers_above(&self, path: &Path) -> Vec<Store> {
        let mut known = self.writers.borrow_mut();
        let mut writers = Vec::new();
        for dir in upwards(path) {
            let of_dir = known
                .entry(dir.into())
                .or_insert_with(|| self.store.writers_of(dir));
            writers.extend_from_slice(of_dir);
        }
        writers
    }

    /// One of the `writers` whose command could have changed `path`, unless the user has accepted
    /// the change in any of them. This workspace comes first, and then one that still exists.
    fn awaiting_review<'w>(&self, writers: &'w [Store], path: &Path) -> Option<&'w Store> {
        let mut suspects = Vec::new();
        for writer in writers {
            // A record that cannot be read vouches for nothing.
            match self.ask(writer, |record| record.standing(path)) {
                Some(Standing::Untouched) => {}
                Some(Standing::Accepted) => return None,
                Some(Standing::Unreviewed) | None => suspects.push(writer),
            }
        }
        let own = suspects.iter().find(|each| each.id() == self.store.id());
        let alive = || suspects.iter().find(|each| each.workspace().is_dir());
        own.or_else(alive).or(suspects.first()).copied()
    }

    /// What the record of `writer` says, if it can be read.
    fn ask<T>(&self, writer: &Store, question: impl FnOnce(&Record) -> T) -> Option<T> {
        if writer.id() == self.store.id() {
            return Some(question(&self.record));
        }
        let mut records = self.other_records.borrow_mut();
        let record = records
            .entry(writer.id().to_owned())
            .or_insert_with(|| Record::load(writer).ok());
        record.as_ref().map(question)
    }
}
