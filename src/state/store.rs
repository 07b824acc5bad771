//! Where the launcher's own files are. Nothing here makes or changes a file.
//!
//! ```text
//! STATE/workspaces/ID/workspace       which workspace this is
//!                     review.json     the review record, with baseline-N.jsonl and recent.json
//!                     refused.jsonl   what the proxy refused
//!                     cache/ state/   private directories, which the command can write
//!                     read-only/      the same two, for read-only launches
//!                     given/          files that the launcher writes for the command to read
//! STATE/logins/AGENT/                 an agent's private directory, the same in every workspace
//! STATE/writable/ID/ID                the first directory was writable from the second workspace
//! TEMP/inbounds-UID/tmp/ID/           TMPDIR, where there is no private /tmp
//! ```

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::unistd::{AccessFlags, access, geteuid};

use crate::base::digest::digest;
use crate::base::files;
use crate::base::paths::within;
use crate::base::resolve::{existing, resolve};
use crate::base::text::show;
use crate::host::Caller;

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
    read_only: bool,
}

impl Store {
    /// Chooses the directories for `workspace`.
    pub fn find(caller: &Caller, workspace: Option<&Path>) -> Self {
        let temp_root = find_temp_root(caller, workspace);
        Self {
            root: find_state_root(caller).or_else(|| temp_root.clone()),
            temp_root,
            id: workspace.map_or_else(|| PROBE_ID.to_owned(), id_of),
            read_only: false,
        }
    }

    /// The same state directory, as the workspace `dir` sees it.
    pub fn of_workspace(&self, dir: &Path) -> Self {
        self.with_id(id_of(dir))
    }

    /// The store of each workspace for which something is kept.
    pub fn all_workspaces(&self) -> Vec<Self> {
        match &self.root {
            Some(root) => self.listed_in(&root.join("workspaces")),
            None => Vec::new(),
        }
    }

    /// The same store, with a separate cache, state and TMPDIR, so that read-only launches and
    /// those that can write do not run what the others left there. Logins are still shared.
    pub fn for_read_only(&self) -> Self {
        Self {
            read_only: true,
            ..self.clone()
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The directories that hold the launcher's files, for all workspaces.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.root.iter().chain(&self.temp_root)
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

    pub(super) fn name_file(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("workspace"))
    }

    /// The command's TMPDIR, where it has no /tmp of its own.
    pub fn temp_dir(&self) -> Option<PathBuf> {
        let root = self.temp_root.as_ref().or(self.root.as_ref())?;
        let suffix = if self.read_only { "-read-only" } else { "" };
        Some(root.join(format!("tmp/{}{suffix}", self.id)))
    }

    pub fn private_dir(&self, which: PrivateDir) -> Option<PathBuf> {
        let name = match which {
            PrivateDir::Cache => "cache",
            PrivateDir::State => "state",
            PrivateDir::Login(agent) => {
                return Some(self.root.as_ref()?.join("logins").join(agent));
            }
        };
        let mut dir = self.dir()?;
        if self.read_only {
            dir.push("read-only");
        }
        dir.push(name);
        Some(dir)
    }

    /// Whether `path`, as it is written, lies in a private directory.
    pub fn is_private(&self, path: &Path) -> bool {
        let in_root = self.root.as_ref().is_some_and(|root| within(path, root));
        if !in_root || path.components().any(|part| part == Component::ParentDir) {
            return false;
        }
        // The empty name gives the directory of all agents' logins.
        [PrivateDir::Cache, PrivateDir::State, PrivateDir::Login("")]
            .into_iter()
            .filter_map(|which| self.private_dir(which))
            .any(|dir| path.starts_with(dir))
    }

    /// Where each launch's report is put for its command to read.
    pub fn reports_dir(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("given/launches"))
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
    pub fn disposable_paths(&self) -> Vec<PathBuf> {
        let Some(dir) = self.dir() else {
            return Vec::new();
        };
        let names = ["cache", "state", "read-only", "given"];
        let mut paths = Vec::from(names.map(|name| dir.join(name)));
        paths.extend(self.temp_dir());
        paths.extend(self.for_read_only().temp_dir());
        paths.extend(self.refused_logs().into_iter().flatten());
        paths
    }

    /// The stores of the workspaces from which exactly `dir` has been writable.
    pub(super) fn writers_of(&self, dir: &Path) -> Vec<Self> {
        match self.writer_notes(dir) {
            Some(notes) => self.listed_in(&notes),
            None => Vec::new(),
        }
    }

    /// The directory that has an empty file for each workspace from which `dir` has been writable.
    pub(super) fn writer_notes(&self, dir: &Path) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join("writable").join(id_of(dir)))
    }

    fn listed_in(&self, dir: &Path) -> Vec<Self> {
        let mut stores = Vec::new();
        for entry in files::children(dir) {
            stores.push(self.with_id(show(entry.file_name().unwrap_or_default())));
        }
        stores
    }

    fn with_id(&self, id: String) -> Self {
        Self { id, ..self.clone() }
    }
}

fn id_of(dir: &Path) -> String {
    digest(dir.as_os_str().as_bytes())
}

/// `inbounds-UID` in the first temporary directory where it can be used.
fn find_temp_root(caller: &Caller, workspace: Option<&Path>) -> Option<PathBuf> {
    if let Some(base) = caller.env.path("TMPDIR").and_then(existing) {
        let in_workspace = workspace.is_some_and(|workspace| within(&base.path, workspace));
        // A nested launch may have nowhere else to write.
        if (caller.is_nested() || !in_workspace)
            && let Some(root) = temp_root_in(&base.path, caller)
        {
            return Some(root);
        }
    }
    ["/tmp", "/var/tmp"]
        .into_iter()
        .filter_map(existing)
        .find_map(|base| temp_root_in(&base.path, caller))
}

fn temp_root_in(base: &Path, caller: &Caller) -> Option<PathBuf> {
    let root = base.join(format!("inbounds-{}", caller.uid));
    (!is_taken_by_another(&root) && can_make(&root)).then_some(root)
}

/// Anyone can take a name in a shared temporary directory first.
pub(super) fn is_taken_by_another(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(meta) => !meta.is_dir() || !is_own(&meta) || is_shared(&meta),
        Err(_) => false,
    }
}

/// `$XDG_STATE_HOME/inbounds`, unless the user has no home or cannot write there.
fn find_state_root(caller: &Caller) -> Option<PathBuf> {
    let has_home = caller.env.path("XDG_STATE_HOME").is_some()
        || caller.home.as_ref().is_some_and(|home| home.is_dir());
    if !has_home || caller.is_nested() {
        return None;
    }
    let written = caller.xdg_dir("XDG_STATE_HOME", ".local/state")?;
    let root = resolve(&written).map_or(written, |found| found.path);
    // Another user's home may be writable, as after `setpriv`, but is no place for our files.
    let can_be_ours = writable_parent(&root).is_some_and(|meta| is_own(&meta) || is_shared(&meta));
    // A directory that a command has closed stays in use. Another would have an empty record.
    (can_be_ours || has_been_closed(&root)).then_some(root)
}

fn has_been_closed(dir: &Path) -> bool {
    match dir.symlink_metadata() {
        Ok(meta) if is_own(&meta) && meta.mode() & 0o700 != 0o700 => true,
        _ => files::is_closed_to_owner(dir),
    }
}

/// Whether `dir` is there to write in, or could be made.
pub fn can_make(dir: &Path) -> bool {
    writable_parent(dir).is_some()
}

/// The nearest thing that exists at or above `dir`, if that is a directory which can be written.
fn writable_parent(dir: &Path) -> Option<Metadata> {
    for nearest in dir.ancestors() {
        let Ok(meta) = nearest.metadata() else {
            continue;
        };
        // The mode counts for root too, whose capabilities the command will not have.
        let has_write_bit = meta.is_dir() && meta.mode() & 0o222 != 0;
        return (has_write_bit && access(nearest, AccessFlags::W_OK).is_ok()).then_some(meta);
    }
    None
}

fn is_own(meta: &Metadata) -> bool {
    meta.uid() == geteuid().as_raw()
}

/// Whether the group or everyone may write.
fn is_shared(meta: &Metadata) -> bool {
    meta.mode() & 0o022 != 0
}
