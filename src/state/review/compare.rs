//! What differs from a baseline now, in full for `review` and at a glance for a launch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::baseline::{Baseline, Paths, is_covered};
use super::content::Content;
use super::snapshot::{self, FoundFile, Snapshot, Snapshots};
use crate::base::examine::{Budget, Unexamined};
use crate::base::os_text::OsText;
use crate::base::paths::upwards;

/// How many entries `review` looks at beneath one path.
pub const MAX_ENTRIES: usize = 1_000_000;
/// How much it reads of files that are new to it. The rest are compared without a diff.
const MAX_NEW_BYTES: u64 = 4 << 20;

/// How many entries a launch looks at in each directory that was large in the baseline.
const GLANCE_IN_LARGE_DIR: usize = 128;
/// How many more it looks at than the baseline has files, in all the other directories together.
const GLANCE_BEYOND_BASELINE: usize = 4096;
/// How much it reads of new files, to see whether they are inert.
const GLANCE_NEW_BYTES: u64 = 64 << 10;

/// A difference between the baseline and the present. `None` means that no file is there.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub path: OsText,
    pub before: Option<Snapshot>,
    pub after: Option<Snapshot>,
}

/// What is at some watched paths now.
#[derive(Default)]
pub struct Present {
    /// The paths that could be examined.
    pub paths: Paths,
    pub files: Snapshots,
}

impl Present {
    pub fn take(baseline: &Baseline, paths: Paths, unexamined: &mut Vec<Unexamined>) -> Self {
        let mut new_bytes = 0;
        let mut should_read = |file: &FoundFile| {
            if has_content(baseline, file) {
                return true;
            }
            let before = baseline.files.get(file.path.as_os_str());
            if before.is_some_and(|before| before.content == file.stamp()) {
                return false;
            }
            new_bytes += file.bytes_to_read();
            new_bytes <= MAX_NEW_BYTES
        };
        let mut present = Self::default();
        for path in paths {
            match snapshot::take(&path, &Budget::of(MAX_ENTRIES), &mut should_read) {
                Ok(files) => present.add(path, files),
                Err(obstacle) => unexamined.push(obstacle),
            }
        }
        present
    }

    fn add(&mut self, path: OsText, files: Snapshots) {
        self.paths.insert(path);
        self.files.extend(files);
    }

    /// A new worktree has its own copy of each watched file. One that equals the main work tree's
    /// baseline is nothing new. `worktrees` has the main work tree of each.
    pub fn leave_out_checkouts(
        &mut self,
        baseline: &Baseline,
        worktrees: &BTreeMap<PathBuf, PathBuf>,
    ) {
        let original_of = |file: &Path| {
            let (tree, main) = upwards(file).find_map(|dir| worktrees.get_key_value(dir))?;
            let original = main.join(file.strip_prefix(tree).ok()?);
            baseline.files.get(original.as_os_str())
        };
        self.files.retain(|file, now| {
            baseline.files.contains_key(file) || original_of(file) != Some(now)
        });
    }

    /// Everything that differs from `baseline`, in the order of the paths.
    pub fn changes_from(&self, baseline: &Baseline) -> Vec<Change> {
        let recorded = baseline.files.keys();
        let recorded = recorded.filter(|file| is_covered(file, &self.paths));
        let files: BTreeSet<&OsText> = recorded.chain(self.files.keys()).collect();

        let mut changes = Vec::new();
        for file in files {
            let before = baseline.files.get(file);
            let after = self.files.get(file);
            if before != after {
                changes.push(Change {
                    path: file.clone(),
                    before: before.cloned(),
                    after: after.cloned(),
                });
            }
        }
        changes
    }
}

/// What a launch sees of the changes.
#[derive(Default)]
pub struct Glance {
    pub changes: Vec<Change>,
    /// Large directories that have changed, and paths that cannot be examined.
    pub uncompared: Paths,
}

/// Compares `paths`, and the files beneath them.
///
/// It may miss a change in a large directory, but no command can make it take long.
pub fn at_a_glance(baseline: &Baseline, mut paths: Paths) -> Glance {
    let mut glance = Glance::default();
    let mut large = BTreeSet::new();
    for (dir, snapshot) in &baseline.files {
        if let Some(newest) = snapshot.newest
            && paths.remove(dir)
        {
            large.insert(dir);
            if snapshot::glance_finds_change(dir, newest, GLANCE_IN_LARGE_DIR) {
                glance.uncompared.insert(dir.clone());
            }
        }
    }

    let budget = Budget::of(baseline.files.len() + GLANCE_BEYOND_BASELINE);
    let mut present = Present::default();
    let mut new_bytes = 0;
    let mut should_read = |file: &FoundFile| {
        if baseline.files.contains_key(file.path.as_os_str()) {
            return has_content(baseline, file);
        }
        new_bytes += file.bytes_to_read();
        new_bytes <= GLANCE_NEW_BYTES
    };
    for path in paths {
        match snapshot::take(&path, &budget, &mut should_read) {
            Ok(files) => present.add(path, files),
            Err(_) => {
                glance.uncompared.insert(path);
            }
        }
    }
    glance.changes = present.changes_from(baseline);
    glance
        .changes
        .retain(|change| !large.contains(&change.path));
    glance
}

/// Whether `file` must be read to be compared with `baseline`.
fn has_content(baseline: &Baseline, file: &FoundFile) -> bool {
    let before = baseline.files.get(file.path.as_os_str());
    before.is_some_and(|before| !matches!(before.content, Content::Stamp(_)))
}
