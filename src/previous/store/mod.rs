//! The launcher's own directories.
//!
//! ```text
//! STATE/workspaces/ID/workspace     which workspace this is
//!                     review.json   the baseline for `review`; never granted
//!                     refused.jsonl what the proxy refused; never granted
//!                     cache/ state/ private and writable
//!                     read-only/    the same two, for read-only launches
//!                     given/        written by the launcher; granted read-only, piece by piece
//! STATE/logins/AGENT/               private and writable, in every workspace
//! STATE/writable/ID/ID              says that the first directory was writable from the second workspace
//! TEMP/inbounds-UID/tmp/ID/         TMPDIR, where there is no private /tmp
//! ```

#![forbid(unsafe_code)]

pub mod scrub;
mod setup;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::unistd::{AccessFlags, access, geteuid};

use crate::previous::caller::{Caller, path_var};
use crate::previous::error::{Result, refuse};
use crate::previous::fs::{self, within};
use crate::previous::policy::{Policy, Source};
use crate::previous::text::{digest, show};
pub use setup::Setup;

#[derive(Clone)]
pub struct Store {
    /// `None` on a host with nowhere to write.
    pub root: Option<PathBuf>,
    temp_root: Option<PathBuf>,
    pub id: String,
    read_only: bool,
}

/// Files for the command to read, in a directory named after what they hold.
pub struct Given {
    pub dir: PathBuf,
    pub files: Vec<(PathBuf, Vec<u8>)>,
}

impl Store {
    /// Chooses the directories, and makes none of them.
    pub fn find(caller: &Caller, workspace: Option<&Path>) -> Self {
        let outside = |dir: &PathBuf| {
            caller.outer.is_some() || !workspace.is_some_and(|cwd| within(dir, cwd))
        };
        let bases = path_var("TMPDIR")
            .into_iter()
            .filter_map(|dir| Some(fs::existing(&dir)?.path))
            .filter(outside);
        let usual = ["/tmp", "/var/tmp"]
            .into_iter()
            .filter_map(|dir| Some(fs::existing(dir.as_ref())?.path));
        let temp_root = bases
            .chain(usual)
            .map(|base| base.join(format!("inbounds-{}", geteuid())))
            .find(|dir| {
                // Anyone can take this name first.
                dir.symlink_metadata().map_or(true, |meta| is_ours(&meta)) && can_make(dir, false)
            });
        let has_home = path_var("XDG_STATE_HOME").is_some()
            || caller.home.as_ref().is_some_and(|home| home.is_dir());
        let state = caller
            .xdg("XDG_STATE_HOME", ".local/state")
            .filter(|_| has_home && caller.outer.is_none());
        // One that is already in use is never swapped for another, with its empty review record.
        let state = state.and_then(|dir| {
            let dir = fs::resolve(&dir).map_or(dir, |found| found.path);
            let in_use = || {
                dir.symlink_metadata().is_ok_and(|meta| {
                    meta.uid() == geteuid().as_raw() && meta.mode() & 0o700 != 0o700
                })
            };
            (can_make(&dir, true) || in_use() || fs::is_shut(&dir)).then_some(dir)
        });
        let id = workspace.map_or("none".into(), id_of);
        Self {
            root: state.or_else(|| temp_root.clone()),
            temp_root,
            id,
            read_only: false,
        }
    }

    /// The same store, for the workspace with this id.
    pub fn of_workspace(&self, id: String) -> Self {
        Self { id, ..self.clone() }
    }

    /// The same store, for the workspace `dir`.
    pub fn of_dir(&self, dir: &Path) -> Self {
        self.of_workspace(id_of(dir))
    }

    /// With private directories of its own: a reviewer must leave nothing for a launch that can
    /// write to run, nor run what such a launch left.
    pub fn for_read_only(&self) -> Self {
        Self {
            read_only: true,
            ..self.clone()
        }
    }

    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.root.iter().chain(&self.temp_root)
    }

    /// This workspace's directory.
    pub fn dir(&self) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join("workspaces").join(&self.id))
    }

    /// The log of what the proxy refused, and the one before it.
    pub fn refused_logs(&self) -> Option<[PathBuf; 2]> {
        self.dir()
            .map(|dir| ["refused.jsonl", "refused.old.jsonl"].map(|name| dir.join(name)))
    }

    /// The workspace that this is the store of. Empty for probes.
    pub fn workspace(&self) -> PathBuf {
        let name = self
            .dir()
            .and_then(|dir| std::fs::read(dir.join("workspace")).ok());
        OsString::from_vec(name.unwrap_or_default()).into()
    }

    /// The workspaces from which resolved `path` has been writable.
    pub fn writers_of(&self, path: &Path) -> impl Iterator<Item = Self> {
        let notes = fs::upwards(path)
            .filter_map(|dir| self.notes_on(dir))
            .flat_map(|notes| fs::children(&notes));
        notes.map(|note| self.of_workspace(show(note.file_name().unwrap_or_default())))
    }

    fn notes_on(&self, dir: &Path) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join("writable").join(id_of(dir)))
    }

    pub fn temp(&self) -> Option<PathBuf> {
        let name = if self.read_only {
            format!("{}-read-only", self.id)
        } else {
            self.id.clone()
        };
        Some(
            self.temp_root
                .as_ref()
                .or(self.root.as_ref())?
                .join("tmp")
                .join(name),
        )
    }

    /// The directory behind a policy's `${cache}`, `${state}` or `${login}`.
    pub fn private(&self, variable: &str, agent: &str) -> Option<PathBuf> {
        match variable {
            "login" => Some(self.root.as_ref()?.join("logins").join(agent)),
            _ if self.read_only => Some(self.dir()?.join("read-only").join(variable)),
            _ => Some(self.dir()?.join(variable)),
        }
    }

    pub fn private_dirs(&self, policy: &Policy) -> Vec<PathBuf> {
        let logins = policy.sources.iter().filter_map(|source| match source {
            Source::Agent(name) => Some(&**name),
            _ => None,
        });
        let all = [("cache", ""), ("state", "")]
            .into_iter()
            .chain(logins.map(|agent| ("login", agent)));
        all.filter_map(|(variable, agent)| self.private(variable, agent))
            .collect()
    }

    /// Whether `path`, as written, is in a private directory.
    pub fn is_private(&self, path: &Path) -> bool {
        self.root.as_ref().is_some_and(|root| within(path, root))
            && !path.components().any(|part| part == Component::ParentDir)
            && ["cache", "state", "login"]
                .iter()
                .filter_map(|name| self.private(name, ""))
                .any(|dir| path.starts_with(dir))
    }

    pub fn give(&self, files: Vec<(PathBuf, Vec<u8>)>) -> Result<Given> {
        let Some(dir) = self.dir() else {
            refuse!("there is nowhere to write the agent's settings; make HOME or /tmp writable");
        };
        let all = files
            .iter()
            .flat_map(|(name, bytes)| [name.as_os_str().as_encoded_bytes(), bytes]);
        Ok(Given {
            dir: dir
                .join("given")
                .join(digest(&all.collect::<Vec<_>>().join(&0))),
            files,
        })
    }
}

fn id_of(dir: &Path) -> String {
    digest(dir.as_os_str().as_encoded_bytes())
}

fn is_ours(meta: &std::fs::Metadata) -> bool {
    meta.is_dir() && meta.uid() == geteuid().as_raw() && meta.mode() & 0o022 == 0
}

/// Whether `dir` is there to write in, or could be made. With `own`, not in another user's home.
pub fn can_make(dir: &Path, own: bool) -> bool {
    dir.ancestors()
        .find_map(|dir| Some((dir, dir.metadata().ok()?)))
        .is_some_and(|(nearest, meta)| {
            let owned = meta.uid() == geteuid().as_raw() || meta.mode() & 0o022 != 0;
            // The mode counts for root too, whose capabilities the command will not have.
            meta.is_dir()
                && meta.mode() & 0o222 != 0
                && (owned || !own)
                && access(nearest, AccessFlags::W_OK).is_ok()
        })
}
