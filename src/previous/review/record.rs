//! The record as it is stored, and what it says about the past.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::snapshot::{self, Snapshot};
use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs::{upwards, within};
use crate::previous::store::Store;
use crate::previous::text::{Os, show};

pub const RECORD: &str = "review.json";

/// Seconds and nanoseconds, on the file system's clock.
type Time = (i64, i64);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// Each writable directory, and when a launch first made it so.
    pub(super) roots: BTreeMap<Os, Time>,
    /// The last `review --accept`.
    accepted: Option<Time>,
    pub(super) watched: BTreeSet<Os>,
    /// Directories, and the patterns whose matches in them are watched.
    #[serde(default)]
    pub(super) patterns: BTreeSet<(Os, Os)>,
    /// What was at and beneath the watched paths.
    pub(super) files: BTreeMap<Os, Snapshot>,
    /// Each text of the project's policy that a command ran under, and could rewrite. They all go on applying.
    #[serde(default)]
    pub project: BTreeSet<String>,
}

/// Held while the record is rewritten. The kernel releases it if its holder is killed.
pub struct Lock {
    _file: File,
    dir: PathBuf,
    pub(super) now: Time,
}

impl Lock {
    pub fn take(dir: &Path) -> Result<Self> {
        let take = || {
            let mut file = File::create(dir.join("lock"))?;
            file.lock()?;
            // Change times are compared with one of their own kind. Asking for this file's first
            // makes a recent kernel give it a precise one.
            file.metadata().and_then(|_| file.write_all(b"\n"))?;
            let meta = file.metadata()?;
            io::Result::Ok(Self {
                _file: file,
                dir: dir.to_owned(),
                now: (meta.ctime(), meta.ctime_nsec()),
            })
        };
        take().context(|| format!("cannot lock {}", show(dir)))
    }
}

impl Record {
    /// This workspace's. A nested launch has none: the outer one keeps it, out of reach.
    pub fn of(store: &Store, nested: bool) -> Result<Self> {
        store
            .dir()
            .filter(|_| !nested)
            .map_or(Ok(Self::default()), |dir| Self::load(&dir))
    }

    /// Empty if there is none yet.
    pub fn load(dir: &Path) -> Result<Self> {
        let path = dir.join(RECORD);
        let describe = || {
            format!(
                "cannot read the review record {} (`inbounds review --accept` starts anew)",
                show(&path)
            )
        };
        let record: Self = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            bytes => serde_json::from_slice(&bytes.context(describe)?).context(describe)?,
        };
        if record.version != 1 {
            refuse!("{}: it is from a later release", describe());
        }
        Ok(record)
    }

    /// The old record stays whole until the new one is.
    pub fn save(&mut self, lock: &Lock) -> Result<()> {
        self.version = 1;
        let draft = lock.dir.join("review.new");
        let save = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.sync_data()?;
            std::fs::rename(&draft, lock.dir.join(RECORD))
        };
        save().context(|| format!("cannot write the review record in {}", show(&lock.dir)))
    }

    pub(super) fn watch(&mut self, path: &Path, as_it_is: bool) {
        let covered = path
            .ancestors()
            .any(|dir| self.watched.contains(&dir.into()));
        if self.watched.insert(path.into()) && as_it_is && !covered {
            let mut found = BTreeMap::new();
            snapshot::take(path, &mut found);
            found.retain(|file, _| {
                file.ancestors()
                    .take_while(|dir| *dir != path)
                    .all(|dir| !self.watched.contains(&dir.into()))
            });
            self.files.append(&mut found);
        }
    }

    /// When `path` last changed, if that was after a launch first made it writable.
    pub(super) fn touched(&self, path: &Path) -> Option<Time> {
        let first = upwards(path)
            .filter_map(|dir| self.roots.get(&dir.into()))
            .min()?;
        path.symlink_metadata()
            .ok()
            .map(|meta| (meta.ctime(), meta.ctime_nsec()))
            .filter(|changed| changed > first)
    }

    /// Whether a command could have changed `path` since the user last accepted.
    pub fn is_fresh(&self, path: &Path) -> bool {
        self.touched(path) > self.accepted
    }

    /// What earlier launches in this workspace could write.
    pub fn once_writable(&self) -> impl Iterator<Item = &Os> {
        self.roots
            .keys()
            .chain(self.patterns.iter().map(|(dir, _)| dir))
            .chain(&self.watched)
    }

    /// Whether a repository is at `dir`, or was in the baseline: removing `.git` earns a command nothing.
    pub fn is_top(&self, dir: &Path) -> bool {
        dir.join(".git").exists()
            || [".git", ".git/config"]
                .iter()
                .any(|name| self.files.contains_key(&Os::from(&dir.join(name))))
    }

    /// Takes `watched` as it is now for the baseline.
    pub fn accept(
        &mut self,
        watched: &BTreeSet<Os>,
        project_now: Option<&[u8]>,
        lock: &Lock,
    ) -> Result<()> {
        let Self {
            roots,
            patterns,
            mut project,
            ..
        } = std::mem::take(self);
        // A command may still be running under it.
        project.retain(|text| Some(text.as_bytes()) == project_now);
        let (roots, gone): (BTreeMap<_, _>, BTreeMap<_, _>) =
            roots.into_iter().partition(|(root, _)| root.exists());
        *self = Self {
            roots,
            patterns,
            project,
            accepted: Some(lock.now),
            ..Self::default()
        };
        watched
            .iter()
            .filter(|path| !gone.keys().any(|root| within(path, root)))
            .for_each(|path| self.watch(path, true));
        self.save(lock)
    }
}
