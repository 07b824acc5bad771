//! Removing the caches and saved file contents of a workspace that has been deleted.
//!
//! The review record stays, with the directories that were writable and the changes that await
//! review. So do the stand-in homes, which may hold a login, without their copies of settings.
//!
//! The time of the file that names the workspace says when a launch or a sweep last saw it.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use super::{Slice, SweepError};
use crate::base::examine;
use crate::state::drafts::unique_suffix;
use crate::state::modes::{self, DIR_MODE};
use crate::state::times::{self, DAY};
use crate::state::{Store, review, tree};

/// How long a workspace may be missing from a directory that still holds other things.
const KEEP_IF_DELETED: Duration = DAY.saturating_mul(30);
/// How long it may be missing along with all around it, as on a disk that is not mounted.
const KEEP_IF_PERHAPS_UNMOUNTED: Duration = DAY.saturating_mul(180);
/// A file whose time says when the expiry was finished.
const EXPIRED_FILE: &str = "expired";

impl Slice<'_> {
    pub(super) fn expire_if_deleted(
        &mut self,
        workspace: &Store,
        dir: &Path,
    ) -> Result<(), SweepError> {
        let (Some(name_file), Some(trash)) = (workspace.name_file(), workspace.trash_dir()) else {
            return Ok(());
        };
        // This may be left from an earlier slice, even if the workspace has come back since.
        tree::remove(&trash, &self.removals)?;

        let name_file = File::open(name_file)?;
        let last_seen = name_file.metadata()?.modified()?;
        let expired = examine::metadata(&dir.join(EXPIRED_FILE))?;
        if expired.is_some_and(|meta| meta.modified().is_ok_and(|time| time > last_seen)) {
            return Ok(());
        }
        let missing_for = match last_seen.elapsed() {
            Ok(time) if workspace.is_workspace_missing() => time,
            _ => return Ok(times::mark_used(&name_file)?),
        };
        if missing_for <= time_to_keep(&workspace.workspace()) || self.may_be_running(workspace)? {
            return Ok(());
        }

        for temp_dir in workspace.temp_dirs() {
            tree::remove(&temp_dir, &self.removals)?;
        }
        for path in workspace.expiring_paths() {
            move_into(&trash, &path)?;
        }
        tree::remove(&trash, &self.removals)?;
        workspace.remove_copies()?;
        review::forget_contents(workspace)?;
        File::create(dir.join(EXPIRED_FILE))?;
        Ok(())
    }

    /// Removes the shared caches that no workspace has a note of. A deleted workspace loses its
    /// note when it expires.
    pub(super) fn remove_unused_shared_caches(&mut self, dir: &Path) -> Result<(), SweepError> {
        let trash = dir.join("trash");
        tree::remove(&trash, &self.removals)?;
        for cache in self.store.shared_caches()? {
            if cache.users == 0 {
                move_into(&trash, &cache.dir)?;
            }
        }
        tree::remove(&trash, &self.removals)?;
        Ok(())
    }
}

fn time_to_keep(missing: &Path) -> Duration {
    let listing = missing
        .parent()
        .and_then(|parent| fs::read_dir(parent).ok());
    match listing.and_then(|mut entries| entries.next()) {
        Some(_) => KEEP_IF_DELETED,
        None => KEEP_IF_PERHAPS_UNMOUNTED,
    }
}

/// Removing a cache may take many slices, and no later launch must find half of one.
pub(super) fn move_into(trash: &Path, path: &Path) -> Result<(), SweepError> {
    let Some(meta) = examine::metadata(path)? else {
        return Ok(());
    };
    if meta.is_dir() {
        // Moving a directory rewrites its `..`.
        modes::restore(path, &meta, DIR_MODE)?;
    }
    fs::create_dir_all(trash)?;
    Ok(fs::rename(path, trash.join(unique_suffix()))?)
}
