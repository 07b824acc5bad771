//! Which paths are watched, what was there, and what differs now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::snapshot::{self, Snapshot, Snapshots};
use crate::base::files::open_exact;
use crate::base::os_text::OsText;
use crate::base::paths::upwards;
use crate::base::pattern::matching;

/// How many entries of a large watched directory a launch looks at. `review` looks at all.
const GLANCE_ENTRIES: usize = 128;

/// Whatever fits `pattern` in `dir` is watched, even if it appears later.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WatchedPattern {
    pub dir: OsText,
    pub pattern: OsText,
}

/// A difference between the baseline and the present. `None` means that no file is there.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub path: OsText,
    pub before: Option<Snapshot>,
    pub after: Option<Snapshot>,
}

/// The baseline of one area of a record, or of several together.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    /// Files and directories that are watched, whether or not they exist.
    pub watched: BTreeSet<OsText>,
    #[serde(default)]
    pub patterns: BTreeSet<WatchedPattern>,
    /// What was at and beneath the watched paths.
    pub files: Snapshots,
}

impl Baseline {
    pub fn absorb(&mut self, other: Self) {
        self.watched.extend(other.watched);
        self.patterns.extend(other.patterns);
        self.files.extend(other.files);
    }

    /// Starts to watch `path`, and takes whatever is there now for a change.
    pub fn watch_as_absent(&mut self, path: &Path) {
        self.watched.insert(path.into());
    }

    /// Starts to watch `path`, and takes what is there now for the baseline. Whatever was watched
    /// before, above `path` or beneath it, keeps the baseline that it has.
    pub fn watch_as_it_is(&mut self, path: &Path) {
        if !is_covered(path, &self.watched) {
            let mut found = snapshot::take(path);
            found.retain(|file, _| !is_covered(file, &self.watched));
            self.files.extend(found);
        }
        self.watched.insert(path.into());
    }

    /// The watched paths, and what the watched patterns match now.
    pub fn paths(&self) -> BTreeSet<OsText> {
        let mut paths = self.watched.clone();
        for WatchedPattern { dir, pattern } in &self.patterns {
            for path in matching(dir, pattern) {
                // A match that is reached through a link lies somewhere else.
                if path.parent().is_some_and(|dir| open_exact(dir).is_ok()) {
                    paths.insert(OsText::from(&path));
                }
            }
        }
        paths
    }

    /// Everything that differs at or beneath `paths`, in the order of the paths.
    pub fn changes(&self, paths: &BTreeSet<OsText>) -> Vec<Change> {
        let mut now = Snapshots::new();
        for path in paths {
            now.extend(snapshot::take(path));
        }
        let recorded = self.files.keys().filter(|file| is_covered(file, paths));
        let files: BTreeSet<&OsText> = recorded.chain(now.keys()).collect();

        let mut changes = Vec::new();
        for file in files {
            let before = self.files.get(file);
            let after = now.get(file);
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

    /// The paths of [`Self::changes`], except that a directory which was large in the baseline is
    /// only glanced at. That may miss a change in it, but takes the same time whatever it holds.
    pub fn changed_at_a_glance(&self, mut paths: BTreeSet<OsText>) -> BTreeSet<OsText> {
        let mut changed = BTreeSet::new();
        let mut large = BTreeSet::new();
        for (dir, snapshot) in &self.files {
            if let Some(newest) = snapshot.newest
                && paths.remove(dir)
            {
                large.insert(dir);
                if snapshot::glance_finds_change(dir, newest, GLANCE_ENTRIES) {
                    changed.insert(dir.clone());
                }
            }
        }
        for change in self.changes(&paths) {
            if !large.contains(&change.path) {
                changed.insert(change.path);
            }
        }
        changed
    }

    /// Gives each of `areas` what lies nearest beneath it. One of them must be at or above each
    /// watched path and pattern.
    pub fn divide_among(&self, areas: &BTreeSet<OsText>) -> BTreeMap<OsText, Self> {
        let mut parts = BTreeMap::new();
        for area in areas {
            parts.insert(area.clone(), Self::default());
        }
        for pattern in &self.patterns {
            part_for(&pattern.dir, &mut parts)
                .patterns
                .insert(pattern.clone());
        }
        for path in &self.watched {
            part_for(path, &mut parts).watched.insert(path.clone());
        }
        // A file stays with the path that watches it, so that the two are always read together.
        for (file, snapshot) in &self.files {
            let part = part_for(self.watcher_of(file).unwrap_or(file), &mut parts);
            part.files.insert(file.clone(), snapshot.clone());
        }
        parts
    }

    /// The outermost watched path at or above `file`.
    fn watcher_of<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        let above = upwards(file);
        above
            .filter(|dir| self.watched.contains(dir.as_os_str()))
            .last()
    }

    /// The directories that had a `.git` when the baseline was taken.
    pub fn repositories(&self) -> Vec<OsText> {
        let mut repositories = Vec::new();
        for file in self.files.keys() {
            let dot_git = if file.ends_with(".git/config") {
                file.parent()
            } else {
                Some(&**file).filter(|file| file.ends_with(".git"))
            };
            repositories.extend(dot_git.and_then(Path::parent).map(OsText::from));
        }
        repositories
    }
}

fn part_for<'p>(path: &Path, parts: &'p mut BTreeMap<OsText, Baseline>) -> &'p mut Baseline {
    let area = upwards(path).find(|dir| parts.contains_key(dir.as_os_str()));
    parts.entry(area.unwrap_or(path).into()).or_default()
}

/// Whether `path`, or a directory above it, is among `paths`.
fn is_covered(path: &Path, paths: &BTreeSet<OsText>) -> bool {
    upwards(path).any(|dir| paths.contains(dir.as_os_str()))
}
