//! Whose records a review in some directory is about.

use std::collections::BTreeSet;
use std::path::Path;

use super::RecordError;
use super::record::Record;
use crate::base::paths::{upwards, within};
use crate::state::Store;

pub struct Concerned {
    /// The records to compare.
    pub reviewed: Vec<Store>,
    /// The workspaces whose running commands could change what those records watch.
    pub writers: Vec<Store>,
    /// Every workspace that may have a private view of a repository there, even if it is idle or gone.
    pub with_views: Vec<Store>,
}

impl Concerned {
    /// The workspaces whose commands could write resolved `dir` or anything in it, and the agents'
    /// homes that those could write. `own` is the store of `dir` as a workspace.
    ///
    /// Another workspace is left out if it has had no launch since it was last accepted, so that one
    /// launch in a parent directory does not widen every later review.
    pub fn find(own: &Store, dir: &Path) -> Result<Self, RecordError> {
        let mut above = vec![own.clone()];
        above.extend(writers_above(own, dir));
        own.check_writers_were_listed()?;
        above.retain(Record::exists);
        let mut beneath = own.all_workspaces()?;
        beneath.retain(|store| could_write_beneath(store, dir));

        let mut reviewed = above.clone();
        reviewed.retain(|store| store.id() == own.id() || !is_idle(store));
        // A worktree that has been removed leaves nothing that the repository's own record misses.
        let has_own = Record::exists(own);
        let is_wanted = |store: &&Store| !(has_own && store.is_workspace_missing());
        reviewed.extend(beneath.iter().filter(is_wanted).cloned());
        if reviewed.is_empty() {
            reviewed.extend(above.first().cloned());
        }

        let writers = distinct([&reviewed[..], &beneath].concat());
        for store in reviewed.clone() {
            // The review itself says why a record cannot be read.
            let record = Record::load(&store).unwrap_or_default();
            reviewed.extend(record.landmarks.homes().map(|home| own.of_workspace(home)));
        }
        let mut with_views = writers.clone();
        for store in &reviewed {
            let record = Record::load(store).unwrap_or_default();
            for git_dir in record.landmarks.git_dirs() {
                with_views.extend(writers_above(own, git_dir));
            }
        }
        Ok(Self {
            reviewed: distinct(reviewed),
            writers,
            with_views: distinct(with_views),
        })
    }
}

/// Whether another workspace than that of `own` has had a launch that could write resolved `dir`,
/// since it was last accepted.
pub fn is_open_to_others(own: &Store, dir: &Path) -> bool {
    writers_above(own, dir).any(|store| store.id() != own.id() && !is_idle(&store))
}

/// The nearest come first.
fn writers_above(own: &Store, dir: &Path) -> impl Iterator<Item = Store> {
    upwards(dir).flat_map(|above| own.writers_of(above))
}

fn could_write_beneath(store: &Store, dir: &Path) -> bool {
    match Record::load(store) {
        Ok(record) => !record.is_idle && record.roots().any(|root| within(root, dir)),
        Err(_) => within(&store.workspace(), dir),
    }
}

fn is_idle(store: &Store) -> bool {
    Record::load(store).is_ok_and(|record| record.is_idle)
}

fn distinct(mut stores: Vec<Store>) -> Vec<Store> {
    let mut seen = BTreeSet::new();
    stores.retain(|store| seen.insert(store.id().to_owned()));
    stores
}
