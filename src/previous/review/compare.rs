//! Finding what differs from the record.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Record;
use super::snapshot::{self, Snapshot};
use crate::previous::fs::{open_exact, resolve, upwards, within};
use crate::previous::grant::matching;
use crate::previous::text::Os;

#[derive(PartialEq)]
pub struct Change {
    pub path: Os,
    pub before: Option<Snapshot>,
    pub after: Option<Snapshot>,
}

impl Record {
    /// The watched paths, and what the watched patterns match now.
    pub(super) fn known_paths(&self) -> BTreeSet<Os> {
        let direct = |path: &PathBuf| path.parent().is_some_and(|dir| open_exact(dir).is_ok());
        let matches = self
            .patterns
            .iter()
            .flat_map(|(dir, pattern)| matching(dir, pattern))
            .filter(direct);
        self.watched
            .iter()
            .cloned()
            .chain(matches.map(|path| Os::from(&path)))
            .collect()
    }

    /// Everything watched, and whatever fits `patterns` at any depth and is newer than the baseline.
    pub fn everything(&self, patterns: &[&Path]) -> BTreeSet<Os> {
        let mut paths = self.known_paths();
        self.roots
            .keys()
            .for_each(|root| self.search(root, patterns, &mut None, &mut paths));
        paths
    }

    /// The links made since the last accept that lead out of the writable directories, each with its target.
    /// Accepting lets a grant follow them.
    pub fn new_links(&self) -> BTreeMap<PathBuf, PathBuf> {
        let mut pending: Vec<_> = self.roots.keys().map(|root| root.to_path_buf()).collect();
        let mut links = BTreeMap::new();
        while let Some(dir) = pending.pop() {
            for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
                match (entry.path(), entry.file_type()) {
                    (path, Ok(kind)) if kind.is_dir() => pending.push(path),
                    (path, Ok(kind)) if kind.is_symlink() && self.is_fresh(&path) => {
                        links.extend(resolve(&path).map(|found| (path, found.path)));
                    }
                    _ => {}
                }
            }
        }
        links.retain(|_, target| !self.roots.keys().any(|root| within(target, root)));
        links
    }

    /// With a `budget`, enters only directories that have changed, and stops when it is spent.
    pub(super) fn search(
        &self,
        root: &Path,
        patterns: &[&Path],
        budget: &mut Option<usize>,
        found: &mut BTreeSet<Os>,
    ) {
        let mut pending = vec![root.to_owned()];
        while let Some(dir) = pending.pop() {
            if budget.is_some() && !self.is_fresh(&dir) {
                continue;
            }
            let entries = std::fs::read_dir(&dir);
            // Git can still use a repository in a directory that cannot be listed.
            found.extend((entries.is_err() && self.is_fresh(&dir)).then(|| Os::from(&dir)));
            for entry in entries
                .into_iter()
                .flatten()
                .flatten()
                .take(budget.unwrap_or(usize::MAX))
            {
                *budget = budget.map(|left| left - 1);
                let (name, mut candidates) = (entry.file_name(), Vec::new());
                if name == ".git" {
                    candidates = snapshot::git_files(&entry.path());
                } else {
                    candidates.extend(
                        patterns
                            .iter()
                            .filter(|pattern| pattern.starts_with(&name))
                            .map(|pattern| dir.join(pattern)),
                    );
                    pending.extend(
                        entry
                            .file_type()
                            .is_ok_and(|kind| kind.is_dir())
                            .then(|| entry.path()),
                    );
                }
                for candidate in candidates {
                    let mut now = BTreeMap::new();
                    if !found.contains(&Os::from(&candidate)) {
                        snapshot::take(&candidate, &mut now);
                    }
                    // It may have been made under another name before the last accept, and only moved since.
                    found.extend(
                        now.keys()
                            .filter(|path| self.touched(path).is_some())
                            .cloned(),
                    );
                }
            }
        }
    }

    pub fn changes(&self, watched: &BTreeSet<Os>) -> Vec<Change> {
        let mut now = BTreeMap::new();
        watched
            .iter()
            .for_each(|path| snapshot::take(path, &mut now));
        let is_watched = |path: &&Os| upwards(path).any(|dir| watched.contains(&dir.into()));
        let paths: BTreeSet<_> = self
            .files
            .keys()
            .filter(is_watched)
            .chain(now.keys())
            .collect();
        let change = |path: &Os| Change {
            path: path.clone(),
            before: self.files.get(path).cloned(),
            after: now.get(path).cloned(),
        };
        paths
            .into_iter()
            .filter(|path| self.files.get(path) != now.get(path))
            .map(change)
            .collect()
    }
}
