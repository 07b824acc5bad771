//! `inbounds review`: comparing everything in a workspace's record, and accepting it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::baseline::{Baseline, Change};
use super::lock::Lock;
use super::record::{Areas, Record};
use super::snapshot::Snapshot;
use super::{RecordError, search};
use crate::base::files::{self, SMALL_FILE};
use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::model::PROJECT_POLICY;
use crate::state::Store;

/// What differs from the baseline.
#[derive(Default)]
pub struct Review {
    pub changes: Vec<Change>,
    /// New links that lead out of the writable directories, each with its target.
    pub new_links: BTreeMap<PathBuf, PathBuf>,
}

/// What is there now, to be compared with the baseline or to become it.
struct Present {
    paths: BTreeSet<OsText>,
    project_file: PathBuf,
    project_text: Option<Vec<u8>>,
}

impl Review {
    /// Compares `workspace` with its record, and changes nothing. `patterns` are the names that are
    /// protected by default, which are searched for at every depth.
    pub fn of(store: &Store, workspace: &Path, patterns: &[&Path]) -> Result<Self, RecordError> {
        let (record, baseline) = match load_whole(store) {
            Ok(whole) => whole,
            // Another process may have removed the baseline file between the two reads.
            Err(_) => load_whole_under_lock(store)?,
        };
        let present = Present::find(&record, &baseline, workspace, patterns);
        Ok(Self::compare(&record, &baseline, &present))
    }

    /// Takes the files as they are now for the baseline, and returns what that has accepted.
    pub fn accept(
        store: &Store,
        workspace: &Path,
        patterns: &[&Path],
    ) -> Result<Self, RecordError> {
        let Some(dir) = store.dir() else {
            return Ok(Self::default());
        };
        let lock = Lock::take(&dir)?;
        // Accepting is the remedy for a record that cannot be read.
        let mut record = Record::load(store).unwrap_or_else(|_| Record::empty(dir));
        let old = record.baseline(&record.all_areas()).unwrap_or_default();
        let present = Present::find(&record, &old, workspace, patterns);
        let review = Self::compare(&record, &old, &present);

        let gone: Areas = record
            .roots()
            .filter(|root| !root.exists())
            .cloned()
            .collect();
        let mut new = Baseline {
            patterns: old.patterns,
            ..Baseline::default()
        };
        for path in &present.paths {
            if !gone.iter().any(|root| within(path, root)) {
                new.watch_as_it_is(path);
            }
        }
        record.accepted = Some(lock.now);
        // The present text stays on record, since a command may still be running under it.
        record.project.retain(|text| present.has_project_text(text));
        record.replace(&new, &gone, &lock)?;
        Ok(review)
    }

    fn compare(record: &Record, baseline: &Baseline, present: &Present) -> Self {
        let mut changes = baseline.changes(&present.paths);
        // The project policy may have come and gone since the baseline was taken.
        for earlier in record.project_policies() {
            let change = Change {
                path: OsText::from(&present.project_file),
                before: Some(Snapshot::of_text(earlier.as_bytes())),
                after: present.project_text.as_deref().map(Snapshot::of_text),
            };
            if !present.has_project_text(earlier) && !changes.contains(&change) {
                changes.push(change);
            }
        }
        Self {
            changes,
            new_links: search::new_links(record),
        }
    }
}

impl Present {
    fn find(record: &Record, baseline: &Baseline, workspace: &Path, patterns: &[&Path]) -> Self {
        let mut paths = baseline.paths();
        for root in record.roots() {
            search::thoroughly(record, root, patterns, &mut paths);
        }
        let project_file = workspace.join(PROJECT_POLICY);
        Self {
            paths,
            project_text: files::read_limited(&project_file, SMALL_FILE).ok(),
            project_file,
        }
    }

    fn has_project_text(&self, text: &str) -> bool {
        self.project_text.as_deref() == Some(text.as_bytes())
    }
}

fn load_whole_under_lock(store: &Store) -> Result<(Record, Baseline), RecordError> {
    // If the lock cannot be had, the error from reading says more.
    let _lock = store.dir().map(|dir| Lock::take(&dir));
    load_whole(store)
}

fn load_whole(store: &Store) -> Result<(Record, Baseline), RecordError> {
    let record = Record::load(store)?;
    let baseline = record.baseline(&record.all_areas())?;
    Ok((record, baseline))
}
