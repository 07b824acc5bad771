//! `inbounds review`: comparing everything in a workspace's record with what is there now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::RecordError;
use super::baseline::{Baseline, Paths, is_covered};
use super::compare::{Change, MAX_ENTRIES, Present};
use super::landmarks::Destroyed;
use super::lock::Lock;
use super::meaning::{Context, Meaning};
use super::names::Names;
use super::obstacles::could_hide_something;
use super::record::Record;
use super::snapshot::Snapshot;
use super::suspects::Suspects;
use super::walk::Walk;
use crate::base::examine::{Budget, Unexamined};
use crate::base::files::{self, SMALL_FILE};
use crate::base::os_text::OsText;
use crate::host::{Caller, git};
use crate::model::PROJECT_POLICY;
use crate::state::Store;

/// What differs from the baseline.
#[derive(Default)]
pub struct Review {
    pub changes: Vec<Finding>,
    /// New links that lead out of the writable directories, each with its target.
    pub new_links: BTreeMap<PathBuf, PathBuf>,
    pub destroyed: BTreeSet<Destroyed>,
    /// Hidden files that have been moved or replaced, and so may have been readable.
    pub uncovered: Paths,
    /// What could not be examined, by its path. Anything may be there.
    pub unexamined: BTreeMap<OsText, Unexamined>,
    /// The files that have changed since the launch, and that were not compared. They are sorted.
    pub others: Vec<OsText>,
}

#[derive(PartialEq)]
pub struct Finding {
    pub change: Change,
    pub meaning: Meaning,
}

/// What `review` needs to know besides the record.
pub struct Criteria<'c> {
    pub names: Names<'c>,
    pub caller: &'c Caller,
}

/// A review, with what accepting it would make the new baseline.
pub(super) struct Comparison {
    pub review: Review,
    pub present: Present,
    pub project_text: Option<Vec<u8>>,
}

impl Review {
    /// Compares the workspace of `store` with its record, and changes nothing.
    pub fn of(store: &Store, criteria: &Criteria) -> Result<Self, RecordError> {
        let (record, baseline) = match load_whole(store) {
            Ok(whole) => whole,
            // Another process may have removed the baseline file between the two reads.
            Err(_) => load_whole_under_lock(store)?,
        };
        Ok(Comparison::make(store, &record, &baseline, criteria).review)
    }

    /// Adds the review of another workspace, which may share directories with this one.
    pub fn absorb(&mut self, other: Self) {
        let known = self.changes.len();
        let paths: Paths = self
            .changes
            .iter()
            .map(|each| each.change.path.clone())
            .collect();
        for finding in other.changes {
            if !paths.contains(&finding.change.path) || !self.changes[..known].contains(&finding) {
                self.changes.push(finding);
            }
        }
        self.new_links.extend(other.new_links);
        self.destroyed.extend(other.destroyed);
        self.uncovered.extend(other.uncovered);
        self.unexamined.extend(other.unexamined);
        self.others.extend(other.others);
        self.others.sort();
        self.others.dedup();
    }
}

impl Comparison {
    pub fn make(store: &Store, record: &Record, baseline: &Baseline, criteria: &Criteria) -> Self {
        let mut suspects = Suspects::new(record, Budget::of(MAX_ENTRIES));
        let mut paths = baseline.paths(&mut suspects.unexamined);
        for set in &baseline.sets {
            let matches = set.paths(&mut suspects.unexamined);
            paths.extend(matches.iter().map(OsText::from));
        }
        for path in &paths {
            suspects.consider(path);
        }
        let survey = git::start_survey(criteria.caller);
        let mut walk = Walk::new(record, &criteria.names, survey, suspects);
        walk.run();

        let mut unexamined = walk.suspects.unexamined;
        unexamined.retain(|each| could_hide_something(each, record));
        // In order, so that a directory comes before what lies in it.
        let mut more = walk.suspects.found;
        more.extend(baseline.files.keys().cloned());
        for path in more {
            if !is_covered(&path, &paths) || baseline.files.contains_key(&path) {
                paths.insert(path);
            }
        }
        let mut present = Present::take(baseline, paths, &mut unexamined);
        present.leave_out_checkouts(baseline, &walk.suspects.worktrees);

        let context = Context {
            store,
            caller: criteria.caller,
            record,
        };
        let mut changes = Vec::new();
        for change in present.changes_from(baseline) {
            let meaning = Meaning::of(&change, context);
            changes.push(Finding { change, meaning });
        }
        let mut comparison = Self {
            review: Review {
                changes,
                new_links: walk.new_links,
                destroyed: record.landmarks.destroyed().collect(),
                uncovered: record.landmarks.uncovered().cloned().collect(),
                unexamined: BTreeMap::from_iter(
                    unexamined.into_iter().map(|each| (each.path.clone(), each)),
                ),
                others: not_compared(walk.changed, &present),
            },
            present,
            project_text: None,
        };
        comparison.compare_project_policy(store, record);
        comparison
    }

    /// The project policy may have come and gone since the baseline was taken.
    fn compare_project_policy(&mut self, store: &Store, record: &Record) {
        let workspace = store.workspace();
        let file = workspace.join(PROJECT_POLICY);
        self.project_text = files::read_limited(&file, SMALL_FILE).ok();
        let present = self.project_text.as_deref();
        for earlier in record.earlier_project_policies(store, &workspace, present) {
            let change = Change {
                path: OsText::from(&file),
                before: Some(Snapshot::of_text(earlier.as_bytes())),
                after: present.map(Snapshot::of_text),
            };
            if !self.review.changes.iter().any(|each| each.change == change) {
                let meaning = Meaning::default();
                self.review.changes.push(Finding { change, meaning });
            }
        }
    }
}

fn not_compared(mut changed: Vec<OsText>, present: &Present) -> Vec<OsText> {
    let large = present.files.iter().filter(|(_, now)| now.newest.is_some());
    let large: Paths = large.map(|(dir, _)| dir.clone()).collect();
    changed.retain(|file| !present.files.contains_key(file) && !is_covered(file, &large));
    changed.sort_unstable();
    changed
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
