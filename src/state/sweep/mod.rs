//! Removing from the state directory what is of no more use.
//!
//! A sweep starts at most once a day, and a launch does only a slice of it. The file `swept` has
//! the time of the last slice, and names the place at which an unfinished sweep goes on. So all
//! that most launches do here is one `stat`. No failure of a sweep stops a launch.

mod expiry;
mod litter;
mod plans;
mod temporary;

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tracing::debug;

use super::caches::SHARED_CACHES;
use super::times::{self, DAY};
use super::tree::RemovalError;
use super::{Store, modes};
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::files;
use crate::base::text::show;
use plans::PlansInUse;

const PROGRESS_FILE: &str = "swept";
/// The directories of the state directory. Each entry of one is a place to sweep.
const GROUPS: [&str; 3] = ["logins", "workspaces", "writable"];
const MAX_PLACES: usize = 1_000_000;
/// A launch starts on no other place once it has looked at this many entries.
const LOOKS_IN_A_SLICE: usize = 2000;
/// A launch removes at most this many entries of expired caches.
const REMOVALS_IN_A_SLICE: usize = 1000;

/// Why a place has not been swept to its end.
#[derive(Debug, thiserror::Error)]
enum SweepError {
    #[error(transparent)]
    Removal(#[from] RemovalError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
    #[error(transparent)]
    Record(#[from] super::review::RecordError),
    #[error(transparent)]
    Setup(#[from] super::SetupError),
}

impl Store {
    pub fn sweep_if_due(&self) {
        let Some(root) = self.root() else {
            return;
        };
        if let Ok(progress) = root.join(PROGRESS_FILE).metadata()
            && progress.len() == 0
            && times::is_within(&progress, DAY)
        {
            return;
        }
        if let Err(error) = sweep_one_slice(self, root) {
            debug!("cannot sweep the state directory: {error}");
        }
    }
}

fn sweep_one_slice(store: &Store, root: &Path) -> Result<(), SweepError> {
    let mut progress = modes::open_own(&files::open_exact(root)?, OsStr::new(PROGRESS_FILE))?;
    if progress.try_lock().is_err() {
        // Another launch is sweeping.
        return Ok(());
    }
    let mut resume_at = Vec::new();
    progress.read_to_end(&mut resume_at)?;
    // The sweep counts as finished from here, so one that hangs or fails is not tried again today.
    progress.set_len(0)?;
    progress.set_modified(SystemTime::now())?;

    let mut slice = Slice {
        store,
        looks: 0,
        removals: Budget::of(REMOVALS_IN_A_SLICE),
        plans_in_use: PlansInUse::default(),
    };
    for place in places(root) {
        let name = place.as_os_str().as_bytes();
        if name < resume_at.as_slice() {
            continue;
        }
        if slice.sweep(&place) == Outcome::LeftForLater {
            return Ok(progress.write_all_at(name, 0)?);
        }
    }
    Ok(())
}

/// Every place to sweep, sorted.
fn places(root: &Path) -> Vec<PathBuf> {
    let budget = Budget::of(MAX_PLACES);
    let mut places = Vec::new();
    for group in GROUPS {
        match examine::entries(&root.join(group), &budget) {
            Ok(entries) => places.extend(entries.into_iter().map(|entry| entry.path)),
            Err(unexamined) => debug!("cannot sweep: {unexamined}"),
        }
    }
    // Its name sorts after the workspaces, whose expiry decides what is still used in it.
    places.push(root.join(SHARED_CACHES));
    places.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    places
}

#[derive(PartialEq, Eq)]
enum Outcome {
    Done,
    LeftForLater,
}

/// One launch's share of a sweep. The other files of this folder each add some methods to it.
struct Slice<'a> {
    store: &'a Store,
    /// How many entries have been looked at.
    looks: usize,
    removals: Budget,
    plans_in_use: PlansInUse,
}

impl Slice<'_> {
    fn sweep(&mut self, place: &Path) -> Outcome {
        if self.looks >= LOOKS_IN_A_SLICE {
            return Outcome::LeftForLater;
        }
        self.looks += 1;
        let swept = if let Some(workspace) = self.store.kept_in(place) {
            self.sweep_workspace(&workspace, place)
        } else if place.ends_with(SHARED_CACHES) {
            self.remove_unused_shared_caches(place)
        } else {
            self.remove_drafts_beneath(place);
            Ok(())
        };
        match swept {
            Ok(()) => {}
            Err(SweepError::Removal(RemovalError::Unfinished)) => return Outcome::LeftForLater,
            Err(error) => debug!("cannot sweep {}: {error}", show(place)),
        }
        Outcome::Done
    }

    fn sweep_workspace(&mut self, workspace: &Store, dir: &Path) -> Result<(), SweepError> {
        self.remove_drafts_of_workspace(dir)?;
        self.remove_old_plans(workspace)?;
        self.discard_old_tmps(workspace)?;
        self.expire_if_deleted(workspace, dir)
    }
}

/// Removes a file that another launch may have removed already. No link on the way is followed.
fn remove_file(path: &Path) -> Result<(), SweepError> {
    super::tree::remove(path, &Budget::of(1))?;
    Ok(())
}
