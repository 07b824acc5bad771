//! The directory that holds a workspace's checkpoints, and its lock.
//!
//! Without namespaces a command can change the modes here, so each is given back as it is needed.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use tempfile::NamedTempFile;

use super::CheckpointError;
use crate::base::files;
use crate::state::Store;
use crate::state::modes::{self, DIR_MODE, FILE_MODE};

/// How much is written to a draft between two calls of [`write_out`].
pub const STRETCH_BYTES: u64 = 16 << 20;
const DRAFT_ENDING: &str = ".draft";

pub struct Folder {
    path: PathBuf,
    /// The directory itself, which is locked. The kernel releases that if this process is killed.
    dir: File,
}

impl Folder {
    /// Waits until no other process has the folder.
    pub fn open(store: &Store) -> Result<Option<Self>, CheckpointError> {
        let Some(path) = store.checkpoints_dir() else {
            return Ok(None);
        };
        store.open_way_to(&path.join("any")).map_err(Box::new)?;
        let locked = files::open_exact_to_read(&path).and_then(|dir| dir.lock().map(|()| dir));
        match locked {
            Ok(dir) => Ok(Some(Self { path, dir })),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(unusable(path, cause)),
        }
    }

    pub fn make(store: &Store) -> Result<Self, CheckpointError> {
        if let Some(folder) = Self::open(store)? {
            return Ok(folder);
        }
        let path = store.checkpoints_dir().unwrap_or_default();
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(DIR_MODE.bits());
        if let Err(cause) = builder.create(&path) {
            return Err(unusable(path, cause));
        }
        Self::open(store)?.ok_or_else(|| unusable(path, ErrorKind::NotFound.into()))
    }

    pub fn failed(&self, cause: io::Error) -> CheckpointError {
        unusable(self.path.clone(), cause)
    }

    /// The names of the files that have this `ending`, without it.
    pub fn stems(&self, ending: &str) -> io::Result<Vec<String>> {
        let mut stems = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let name = entry?.file_name();
            let stem = name.to_str().and_then(|name| name.strip_suffix(ending));
            stems.extend(stem.map(str::to_owned));
        }
        Ok(stems)
    }

    pub fn read(&self, name: &str) -> io::Result<File> {
        let path = self.path.join(name);
        match File::open(&path) {
            Err(denied) if denied.kind() == ErrorKind::PermissionDenied => {
                modes::set_at(&self.dir, OsStr::new(name), FILE_MODE).map_err(|_| denied)?;
                File::open(&path)
            }
            opened => opened,
        }
    }

    /// A file that is removed when it is dropped, unless it is committed.
    pub fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::with_suffix_in(DRAFT_ENDING, &self.path)
    }

    /// When this returns, the file is on the disk under `name`.
    pub fn commit(&self, draft: NamedTempFile, name: &str) -> io::Result<()> {
        draft.as_file().sync_data()?;
        draft.persist(self.path.join(name))?;
        self.dir.sync_all()
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path.join(name)) {
            Err(missing) if missing.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Removes what a process that was killed has left half written.
    pub fn remove_drafts(&self) -> io::Result<()> {
        for stem in self.stems(DRAFT_ENDING)? {
            self.remove(&(stem + DRAFT_ENDING))?;
        }
        Ok(())
    }
}

/// Puts what `draft` holds so far on the disk, and frees the memory that it took. Nobody is about to
/// read it, so it must not push the user's own files out of the cache.
pub fn write_out(draft: &NamedTempFile) -> io::Result<()> {
    draft.as_file().sync_data()?;
    Ok(posix_fadvise(
        draft,
        0,
        0,
        PosixFadviseAdvice::POSIX_FADV_DONTNEED,
    )?)
}

fn unusable(path: PathBuf, cause: io::Error) -> CheckpointError {
    let path = path.as_path().into();
    CheckpointError::Folder { path, cause }
}
