//! Searching a writable directory for what no launch knew to watch: nested repositories, settings
//! files further down, and new links.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use super::record::Record;
use super::snapshot;
use crate::base::files;
use crate::base::git_files::{self, GITDIR_PREFIX, has_usual_commondir};
use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::base::resolve::resolve;

/// How many entries of a writable directory a launch looks at. `review` looks at all.
const GLANCE_ENTRIES: usize = 128;

/// Adds to `found` the files of repositories near the top of `root` that a command may have
/// changed. It enters only directories that have changed themselves.
pub fn glance(record: &Record, root: &Path, found: &mut BTreeSet<OsText>) {
    let mut search = Search {
        record,
        patterns: &[],
        pending: vec![root.to_owned()],
        found,
    };
    let mut budget = GLANCE_ENTRIES;
    while let Some(dir) = search.pending.pop() {
        if record.is_unreviewed(&dir) {
            budget -= search.visit_dir(&dir, budget);
        }
    }
}

/// Adds to `found` the files, at any depth in `root`, that a command may have changed and that
/// belong to a repository or fit one of the relative `patterns`.
pub fn thoroughly(record: &Record, root: &Path, patterns: &[&Path], found: &mut BTreeSet<OsText>) {
    let mut search = Search {
        record,
        patterns,
        pending: vec![root.to_owned()],
        found,
    };
    while let Some(dir) = search.pending.pop() {
        search.visit_dir(&dir, usize::MAX);
    }
}

struct Search<'a> {
    record: &'a Record,
    patterns: &'a [&'a Path],
    pending: Vec<PathBuf>,
    found: &'a mut BTreeSet<OsText>,
}

impl Search<'_> {
    /// Looks at up to `limit` entries of `dir`, and returns how many there were.
    fn visit_dir(&mut self, dir: &Path, limit: usize) -> usize {
        let Ok(entries) = fs::read_dir(dir) else {
            // Git can still use a repository in a directory that cannot be listed.
            if self.record.is_unreviewed(dir) {
                self.found.insert(dir.into());
            }
            return 0;
        };
        let mut count = 0;
        for entry in entries.flatten().take(limit) {
            self.visit_entry(dir, &entry);
            count += 1;
        }
        count
    }

    fn visit_entry(&mut self, dir: &Path, entry: &DirEntry) {
        let name = entry.file_name();
        if name == ".git" {
            for file in files_that_git_runs(&entry.path()) {
                self.consider(&file);
            }
            return;
        }
        for pattern in self.patterns {
            if pattern.starts_with(&name) {
                self.consider(&dir.join(pattern));
            }
        }
        if files::is_dir_entry(entry) {
            self.pending.push(entry.path());
        }
    }

    fn consider(&mut self, candidate: &Path) {
        if self.found.contains(candidate.as_os_str()) {
            return;
        }
        for file in snapshot::take(candidate).into_keys() {
            // It counts even if it is older than the last accept. It may have been made under
            // another name before that, and only moved since.
            if self.record.touched(&file).is_some() {
                self.found.insert(file);
            }
        }
    }
}

/// The files that decide what git runs, for a `.git` that no launch knew of.
fn files_that_git_runs(dot_git: &Path) -> Vec<PathBuf> {
    if !dot_git.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
        // A linked worktree takes everything from its repository, which is looked at by itself.
        if is_linked_worktree(dot_git) {
            return Vec::new();
        }
        return vec![dot_git.to_owned()];
    }
    let names = ["config", "config.worktree", "commondir", "hooks"];
    let mut found = Vec::from(names.map(|name| dot_git.join(name)));
    for worktree in files::children(&dot_git.join("worktrees")) {
        found.push(worktree.join("config.worktree"));
        if !has_usual_commondir(&worktree) {
            found.push(worktree.join("commondir"));
        }
    }
    for module in files::children(&dot_git.join("modules")) {
        found.extend(files_that_git_runs(&module));
    }
    found
}

fn is_linked_worktree(dot_git: &Path) -> bool {
    let Some(git_dir) = git_files::follow(dot_git, GITDIR_PREFIX) else {
        return false;
    };
    let holder = git_dir.path.parent();
    holder.is_some_and(|holder| holder.ends_with(".git/worktrees"))
        && has_usual_commondir(&git_dir.path)
}

/// The links made since the last accept that lead out of the writable directories, each with its
/// target. Accepting lets a grant follow them.
pub fn new_links(record: &Record) -> BTreeMap<PathBuf, PathBuf> {
    let mut links = BTreeMap::new();
    let mut pending: Vec<_> = record.roots().map(|root| root.to_path_buf()).collect();
    while let Some(dir) = pending.pop() {
        for entry in files::entries(&dir) {
            if files::is_dir_entry(&entry) {
                pending.push(entry.path());
            } else if files::is_link_entry(&entry)
                && record.is_unreviewed(&entry.path())
                && let Ok(target) = resolve(&entry.path())
                && !record.roots().any(|root| within(&target.path, root))
            {
                links.insert(entry.path(), target.path);
            }
        }
    }
    links
}
