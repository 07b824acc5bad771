//! Removing what commands have left for a workspace, at the user's request.

use std::io;
use std::path::Path;

use super::checkpoints::Checkpoints;
use super::modes::{self, DIR_MODE, FILE_MODE};
use super::review::{self, RecordError};
use super::running::{RunningError, processes_of};
use super::tree::{self, RemovalError, Size};
use super::{SharedCache, Store};
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::os_text::OsText;

/// These limits end a walk through a tree that a running command keeps adding to.
const MAX_REMOVED: usize = 50_000_000;
const MAX_MEASURED: usize = 2_000_000;
const MAX_ENTRIES_OF_LOGINS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum ClearError {
    #[error("cannot remove {path}: {cause}")]
    Remove { path: OsText, cause: RemovalError },
    #[error("cannot restore the mode of {path}: {cause}")]
    Mode { path: OsText, cause: io::Error },
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error(transparent)]
    Running(#[from] RunningError),
}

impl SharedCache {
    pub fn size(&self) -> Size {
        let mut size = Size::default();
        size.add_tree(&self.dir, &Budget::of(MAX_MEASURED));
        size
    }
}

impl Store {
    /// The size of what [`Self::clear`] would remove, apart from a shared cache.
    pub fn disposable_size(&self) -> Size {
        let budget = Budget::of(MAX_MEASURED);
        let mut size = Size::default();
        for path in self.disposable_paths() {
            size.add_tree(&path, &budget);
        }
        size
    }

    /// Removes this workspace's private directories and checkpoints, with the cache that it shares unless that is in
    /// use, and returns the bytes that they took up.
    pub fn clear(&self) -> Result<u64, ClearError> {
        // No checkpoint is being made or restored while this is held. Damage must not stop a clear.
        let _lock = Checkpoints::of(self);
        let mut bytes = 0;
        for path in self.disposable_paths() {
            self.open_way_to(&path)?;
            bytes += remove(&path)?;
        }
        let repository = self.noted_repository()?;
        if let Some(repository) = repository
            && let Some(cache) = self.shared_dir_of(&repository)
            && !self.is_cache_used_elsewhere(&repository)?
        {
            self.open_way_to(&cache)?;
            bytes += remove(&cache)?;
        }
        if self.is_workspace_missing() {
            review::forget_contents(self)?;
        }
        Ok(bytes)
    }

    /// Whether a launch is running in another workspace that shares the cache of `repository`.
    fn is_cache_used_elsewhere(&self, repository: &Path) -> Result<bool, ClearError> {
        let mut others = self.all_workspaces()?;
        others.retain(|other| {
            let noted = other.noted_repository().ok().flatten();
            other.id() != self.id() && noted.as_deref() == Some(repository)
        });
        Ok(!others.is_empty() && !processes_of(&others)?.is_empty())
    }

    /// Removes this workspace's own caches if it is gone, and nothing of it runs any more. It returns
    /// the bytes that they took up.
    pub fn prune(&self) -> Result<u64, ClearError> {
        if !self.is_workspace_missing() || !processes_of(std::slice::from_ref(self))?.is_empty() {
            return Ok(0);
        }
        let mut bytes = 0;
        for path in self.cache_paths() {
            self.open_way_to(&path)?;
            bytes += remove(&path)?;
        }
        Ok(bytes)
    }

    /// Removes the shared caches that no workspace uses, and returns the bytes that they took up.
    pub fn prune_shared_caches(&self) -> Result<u64, ClearError> {
        let mut bytes = 0;
        for cache in self.shared_caches()? {
            if cache.users == 0 {
                bytes += remove(&cache.dir)?;
            }
        }
        Ok(bytes)
    }

    /// The store of each workspace, even if a command has closed the directory that lists them.
    pub fn all_workspaces_to_clear(&self) -> Result<Vec<Self>, ClearError> {
        if let Some(dir) = self.dir() {
            self.open_way_to(&dir)?;
        }
        Ok(self.all_workspaces()?)
    }

    /// Keeps every login, but undoes what would stall its agent in all workspaces: a mode that shuts
    /// the user out, and a pipe or socket in the place of a file.
    pub fn repair_logins(&self) -> Result<(), ClearError> {
        let Some(logins) = self.logins_dir() else {
            return Ok(());
        };
        let budget = Budget::of(MAX_ENTRIES_OF_LOGINS);
        let mut pending = vec![logins];
        while let Some(path) = pending.pop() {
            let Some(meta) = examine::metadata(&path)? else {
                continue;
            };
            if meta.is_dir() {
                modes::restore(&path, &meta, DIR_MODE).map_err(mode_error(&path))?;
                let entries = examine::entries(&path, &budget)?;
                pending.extend(entries.into_iter().map(|entry| entry.path));
            } else if meta.is_file() {
                modes::restore(&path, &meta, FILE_MODE).map_err(mode_error(&path))?;
            } else if !meta.is_symlink() {
                remove(&path)?;
            }
        }
        Ok(())
    }

    /// Restores the mode of each of the launcher's directories above `path`, from the top down.
    pub(super) fn open_way_to(&self, path: &Path) -> Result<(), ClearError> {
        let above = path.ancestors().skip(1);
        let own: Vec<_> = above.take_while(|dir| self.contains(dir)).collect();
        for dir in own.into_iter().rev() {
            if let Some(meta) = examine::metadata(dir)?.filter(|meta| meta.is_dir()) {
                modes::restore(dir, &meta, DIR_MODE).map_err(mode_error(dir))?;
            }
        }
        Ok(())
    }
}

fn remove(path: &Path) -> Result<u64, ClearError> {
    tree::remove(path, &Budget::of(MAX_REMOVED)).map_err(|cause| ClearError::Remove {
        path: path.into(),
        cause,
    })
}

fn mode_error(path: &Path) -> impl FnOnce(io::Error) -> ClearError {
    let path = path.into();
    move |cause| ClearError::Mode { path, cause }
}
