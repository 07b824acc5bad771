//! Where the launcher's own files are. Nothing here makes or changes a file.
//!
//! ```text
//! STATE/workspaces/ID/workspace       which workspace this is
//!                     review.json     the review record, with baseline-N.jsonl and recent.json
//!                     refused.jsonl   what the proxy refused
//!                     cache/ state/   private directories, which the command can write
//!                     keyless-state/  the state of launches that keep credentials outside
//!                     read-only/      the same three, for read-only launches
//!                     pinned          the only repository for which a forge's token is used
//!                     separate-cache/ the cache of a worktree that is to share none
//!                     repository      which repository's cache this workspace has used
//!                     tmp/TIME-PID/   the /tmp of each launch that had one of its own
//!                     given/          files that the launcher writes for the command to read
//!                     copied/         which version of its original each copy was made from
//!                     git/            private views of repositories' settings and hooks
//!                     checkpoints/    saved states of the writable project directories
//!                     trash/ expired  what the sweep is removing, and when it finished
//! STATE/worktrees/ID/cache            the cache that the worktrees of a repository share
//! STATE/logins/AGENT/                 an agent's private directory, the same in every workspace
//! STATE/writable/ID/ID                the first directory was writable from the second workspace
//! STATE/agent-writable/ID             an agent's policy has made this path writable
//! STATE/named/HASH                    what an agent's settings named when they could be believed
//! STATE/copied/                       the same as above, for copies in a login's directory
//! STATE/git/ID                        remotes that commands have added to a repository
//! STATE/servers/NAME/TIME-PID         a launch of an orchestrator that has clients
//! STATE/told/ID                       a notice that has been printed once
//! STATE/shared-tmp                    a command has been able to write the host's /tmp
//! STATE/swept                         how far the daily sweep has come
//! TEMP/inbounds-UID/tmp/ID/           TMPDIR, where there is no private /tmp
//! TEMP/in/SHORT-ID/                   the same for a nested launch
//! TEMP/inbounds-UID/run/SHORT-ID/     the sockets by which an orchestrator and its clients meet
//! ```

use std::cell::Cell;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::caches::Cache;
use super::drafts::is_draft;
use super::roots::{NESTED_ROOT, SHARED_TMP_NOTE, TempUse, find_state_root, find_temp_root};
use crate::base::digest::digest;
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::paths::{upwards, within};
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::host::Caller;
use crate::model::CredentialsMode;

const MAX_WORKSPACES: usize = 1_000_000;
const SHORT_ID_DIGITS: usize = 10;
/// The id under which probes keep their files, since they have no workspace.
const PROBE_ID: &str = "none";

/// A directory that only confined commands use, and that they can write.
#[derive(Clone, Copy, Debug)]
pub enum PrivateDir<'a> {
    /// A policy's `${cache}`.
    Cache,
    /// A policy's `${state}`.
    State,
    /// The `${login}` of the agent with this name.
    Login(&'a str),
}

/// Files for the command to read, in a directory that is named after their contents.
pub struct GivenFiles {
    pub dir: PathBuf,
    /// Each file's path from `dir`, and its contents.
    pub files: Vec<(PathBuf, Vec<u8>)>,
}

/// The state directory, as one workspace sees it.
#[derive(Clone)]
pub struct Store {
    /// `None` on a host with nowhere to write.
    root: Option<PathBuf>,
    temp_root: Option<PathBuf>,
    id: String,
    pub(super) cache: Cache,
    read_only: bool,
    credentials: CredentialsMode,
    is_nested: bool,
    /// The store lies in an orchestrator's TMPDIR, which no other user can enter.
    pub(super) is_delegate: bool,
    /// Notes of writers that could not be listed. All clones of a store share this.
    unlisted_writers: Rc<Cell<Option<Unexamined>>>,
}

impl Store {
    /// Chooses the directories for `workspace`.
    pub fn find(caller: &Caller, workspace: Option<&Path>) -> Self {
        let state_root = find_state_root(caller);
        let temp_use = match state_root {
            Some(_) => TempUse::TemporaryFiles,
            None => TempUse::StateToo,
        };
        // A delegate has no other place that is closed to the others, whatever it has done to this one.
        let for_delegate = caller
            .orchestrators_dirs()
            .map(|dirs| dirs.temp.join(NESTED_ROOT));
        let is_delegate = for_delegate.is_some();
        let temp_root = for_delegate.or_else(|| find_temp_root(caller, workspace, temp_use));
        Self {
            root: state_root.or_else(|| temp_root.clone()),
            temp_root,
            id: workspace.map_or_else(|| PROBE_ID.to_owned(), id_of),
            cache: Cache::Own,
            read_only: false,
            credentials: CredentialsMode::Inside,
            is_nested: caller.is_nested(),
            is_delegate,
            unlisted_writers: Rc::default(),
        }
    }

    /// The same state directory, as the workspace `dir` sees it.
    pub fn of_workspace(&self, dir: &Path) -> Self {
        self.with_id(id_of(dir))
    }

    /// The store of each workspace for which something is kept.
    pub fn all_workspaces(&self) -> Result<Vec<Self>, Unexamined> {
        match &self.root {
            Some(root) => self.listed_in(&root.join("workspaces")),
            None => Ok(Vec::new()),
        }
    }

    /// The store whose directory is `dir`, if that is a workspace's.
    pub(super) fn kept_in(&self, dir: &Path) -> Option<Self> {
        let store = self.with_id(show(dir.file_name()?));
        (store.dir()? == dir).then_some(store)
    }

    /// The same store, with a separate cache, state and TMPDIR, so that read-only launches and
    /// those that can write do not run what the others left there. Logins are still shared.
    pub fn for_read_only(&self) -> Self {
        Self {
            cache: Cache::Own,
            read_only: true,
            ..self.clone()
        }
    }

    /// Agents copy their keys into their state, so a launch that has none gets another state. That
    /// of a nested launch lies within the outer launch's reach either way.
    pub fn with_credentials(&self, credentials: CredentialsMode) -> Self {
        let mut store = self.clone();
        if !self.is_nested {
            store.credentials = credentials;
        }
        store
    }

    pub(super) fn with_cache(&self, cache: Cache) -> Self {
        Self {
            cache,
            ..self.clone()
        }
    }

    /// Whether `other`, a store of the same workspace, has the same private directories.
    pub fn has_dirs_of(&self, other: &Self) -> bool {
        self.read_only == other.read_only
            && self.cache == other.cache
            && self.credentials == other.credentials
    }

    pub(super) fn is_nested(&self) -> bool {
        self.is_nested
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The directories that hold the launcher's files, for all workspaces.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.root.iter().chain(&self.temp_root)
    }

    /// Whether `path`, as it is written, is one of those directories or lies in one.
    pub(super) fn contains(&self, path: &Path) -> bool {
        self.roots().any(|root| within(path, root)) && !goes_up(path)
    }

    pub(super) fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    pub(super) fn temp_root(&self) -> Option<&Path> {
        self.temp_root.as_deref()
    }

    /// This workspace's directory. There is none on a host with nowhere to write.
    pub fn dir(&self) -> Option<PathBuf> {
        let mut dir = self.root.as_ref()?.join("workspaces");
        dir.push(&self.id);
        Some(dir)
    }

    /// The workspace that this is the store of. It is empty for probes.
    pub fn workspace(&self) -> PathBuf {
        let name = self.name_file().and_then(|file| std::fs::read(file).ok());
        OsString::from_vec(name.unwrap_or_default()).into()
    }

    /// Whether nothing is at the workspace's path. One that cannot be examined is not missing.
    pub fn is_workspace_missing(&self) -> bool {
        let workspace = self.workspace();
        workspace.is_absolute() && matches!(examine::metadata(&workspace), Ok(None))
    }

    pub(super) fn name_file(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("workspace"))
    }

    /// The command's TMPDIR, where it has no /tmp of its own.
    pub fn temp_dir(&self) -> Option<PathBuf> {
        let root = self.temp_root.as_ref().or(self.root.as_ref())?;
        let suffix = if self.read_only { "-read-only" } else { "" };
        if self.is_nested {
            return Some(root.join(format!("{:.SHORT_ID_DIGITS$}{suffix}", self.id)));
        }
        Some(root.join(format!("tmp/{}{suffix}", self.id)))
    }

    pub fn private_dir(&self, which: PrivateDir) -> Option<PathBuf> {
        let name = match (which, &self.cache) {
            (PrivateDir::Cache, Cache::Own) => "cache",
            (PrivateDir::Cache, Cache::Separate) => "separate-cache",
            (PrivateDir::Cache, Cache::Shared(_)) => return self.shared_cache(),
            (PrivateDir::State, _) => match self.credentials {
                CredentialsMode::Inside => "state",
                CredentialsMode::Outside => "keyless-state",
            },
            (PrivateDir::Login(agent), _) => return Some(self.logins_dir()?.join(agent)),
        };
        let mut dir = self.dir()?;
        if self.read_only {
            dir.push("read-only");
        }
        dir.push(name);
        Some(dir)
    }

    pub fn logins_dir(&self) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join("logins"))
    }

    /// The file that says what the copy at `path` was made from. All workspaces share a login.
    pub fn stamp_of_copy(&self, path: &Path) -> Option<PathBuf> {
        let owner = if path.starts_with(self.logins_dir()?) {
            self.root.clone()
        } else {
            self.dir()
        };
        Some(owner?.join("copied").join(id_of(path)))
    }

    /// Whether `path`, as it is written, lies in a private directory.
    pub fn is_private(&self, path: &Path) -> bool {
        let in_root = self.root.as_ref().is_some_and(|root| within(path, root));
        if !in_root || goes_up(path) {
            return false;
        }
        // The empty name gives the directory of all agents' logins.
        [PrivateDir::Cache, PrivateDir::State, PrivateDir::Login("")]
            .into_iter()
            .filter_map(|which| self.private_dir(which))
            .any(|dir| path.starts_with(dir))
    }

    /// Where git's private views are kept. Commands write beneath it.
    pub fn git_views_dir(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("git"))
    }

    /// No command can reach this directory.
    pub fn checkpoints_dir(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("checkpoints"))
    }

    /// Whether a command may have left anything at `path`, in place of a directory.
    pub(super) fn is_commands_to_change(&self, path: &Path) -> bool {
        let views = self.git_views_dir();
        self.is_private(path) || views.is_some_and(|dir| within(path, &dir) && !goes_up(path))
    }

    /// Where each launch's report is put for its command to read.
    pub fn reports_dir(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("given/launches"))
    }

    /// A path that no other launch has. It lies among the reports, and is swept as they are.
    pub fn new_recorder_socket(&self) -> Option<PathBuf> {
        Some(self.reports_dir()?.join(name_for_this_launch() + ".socket"))
    }

    /// Chooses a directory for files that the command is to read.
    pub fn place_given(&self, files: Vec<(PathBuf, Vec<u8>)>) -> Option<GivenFiles> {
        let mut contents: Vec<&[u8]> = Vec::new();
        for (name, bytes) in &files {
            contents.push(name.as_os_str().as_bytes());
            contents.push(bytes);
        }
        let dir = self.dir()?.join("given").join(digest(&contents.join(&0)));
        Some(GivenFiles { dir, files })
    }

    /// The log of what the proxy refused, and the one before it.
    pub fn refused_logs(&self) -> Option<[PathBuf; 2]> {
        let dir = self.dir()?;
        Some([dir.join("refused.jsonl"), dir.join("refused.old.jsonl")])
    }

    /// Everything of this workspace's that `state clear` removes. The review record is not in it.
    pub(super) fn disposable_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.own_paths(&["cache", "separate-cache", "state", "read-only"]);
        paths.extend(self.own_paths(&["keyless-state", "given", "copied", "git", "tmp"]));
        paths.extend(self.checkpoints_dir());
        paths.extend(self.trash_dir());
        paths.extend(self.temp_dirs());
        paths.extend(self.refused_logs().into_iter().flatten());
        paths
    }

    /// What goes from this workspace's directory some time after the workspace is deleted.
    pub(super) fn expiring_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.cache_paths();
        paths.extend(self.own_paths(&["given", "git", "tmp"]));
        paths.extend(self.refused_logs().into_iter().flatten());
        paths
    }

    /// This workspace's own caches, and the note that keeps a shared one.
    pub(super) fn cache_paths(&self) -> Vec<PathBuf> {
        self.own_paths(&["cache", "separate-cache", "read-only/cache", "repository"])
    }

    fn own_paths(&self, names: &[&str]) -> Vec<PathBuf> {
        match self.dir() {
            Some(dir) => names.iter().map(|name| dir.join(name)).collect(),
            None => Vec::new(),
        }
    }

    pub(super) fn trash_dir(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("trash"))
    }

    /// The TMPDIR of launches that can write, and that of read-only ones.
    pub(super) fn temp_dirs(&self) -> impl Iterator<Item = PathBuf> {
        let both = [self.temp_dir(), self.for_read_only().temp_dir()];
        both.into_iter().flatten()
    }

    /// The stores of the workspaces from which exactly `dir` has been writable. If they cannot be
    /// listed, [`Self::check_writers_were_listed`] fails.
    pub(super) fn writers_of(&self, dir: &Path) -> Vec<Self> {
        let Some(notes) = self.writer_notes(dir) else {
            return Vec::new();
        };
        self.listed_in(&notes).unwrap_or_else(|unexamined| {
            self.unlisted_writers.set(Some(unexamined));
            Vec::new()
        })
    }

    /// Fails if `Trust` has answered without knowing every writer. No plan may rest on such answers.
    pub fn check_writers_were_listed(&self) -> Result<(), Unexamined> {
        self.unlisted_writers.take().map_or(Ok(()), Err)
    }

    /// The empty file which says that an agent's policy has made `path` writable, in any workspace.
    pub fn agent_writable_note(&self, path: &Path) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join("agent-writable").join(id_of(path)))
    }

    /// Whether `found`, or a link on the way to it, lies in a path that has such a note.
    pub fn lies_in_agent_writable(&self, found: &Resolved) -> Result<bool, Unexamined> {
        for step in found.steps() {
            for note in upwards(step).filter_map(|path| self.agent_writable_note(path)) {
                if examine::metadata(&note)?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The empty files which say that a command has been able to write the host's /tmp.
    pub fn shared_tmp_notes(&self) -> impl Iterator<Item = PathBuf> {
        self.roots().map(|root| root.join(SHARED_TMP_NOTE))
    }

    /// Whether resolved `path` lies in /tmp, and there is such a note.
    pub(super) fn lies_in_shared_tmp(&self, path: &Path) -> bool {
        within(path, Path::new("/tmp"))
            && !self.is_nested
            && self.shared_tmp_notes().any(|note| note.exists())
    }

    /// The directory that has an empty file for each workspace from which `dir` has been writable.
    pub(super) fn writer_notes(&self, dir: &Path) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join("writable").join(id_of(dir)))
    }

    fn listed_in(&self, dir: &Path) -> Result<Vec<Self>, Unexamined> {
        let mut stores = Vec::new();
        for entry in examine::entries(dir, &Budget::of(MAX_WORKSPACES))? {
            if !is_draft(entry.name()) {
                stores.push(self.with_id(show(entry.name())));
            }
        }
        Ok(stores)
    }

    fn with_id(&self, id: String) -> Self {
        Self {
            id,
            ..self.with_cache(Cache::Own)
        }
    }
}

/// A name that no other launch has. Such names sort by time.
pub(super) fn name_for_this_launch() -> String {
    let time = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
    format!("{}-{}", time.replace(':', "-"), std::process::id())
}

fn goes_up(path: &Path) -> bool {
    path.components().any(|part| part == Component::ParentDir)
}

pub(super) fn id_of(dir: &Path) -> String {
    digest(dir.as_os_str().as_bytes())
}
