//! What launches have seen besides the contents of files: repositories, and what they hid.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Watchlist;
use crate::base::git::contents::is_git_dir;
use crate::base::git::parts::Part;
use crate::base::git::pointers::{GITDIR_PREFIX, place_named_by};
use crate::base::os_text::OsText;
use crate::base::paths::upwards;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Landmarks {
    /// Each git directory that a command could write, with the parts that any launch saw in it.
    git_dirs: BTreeMap<OsText, BTreeSet<Part>>,
    /// Whether every launch has kept its command from the real configuration of those. A record from
    /// before this was noted has `None`.
    guards_git: Option<bool>,
    /// The repository that was granted for each linked worktree or submodule.
    behind: BTreeMap<OsText, OsText>,
    /// The record of each linked worktree that a command could not write, with that worktree.
    other_worktrees: BTreeMap<OsText, OsText>,
    /// What the user has had hidden, and which file that was at the first launch since an accept.
    hidden: BTreeMap<OsText, Option<Identity>>,
    /// The agents' homes that a command could write. Each has a record of its own.
    homes: BTreeSet<OsText>,
    /// Directories that the user had made too large to search for repositories.
    unsearched: BTreeSet<OsText>,
}

/// A file system may give a new file the inode number of one that is gone.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    created: Option<SystemTime>,
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        let meta = path.symlink_metadata().ok()?;
        Some(Self {
            inode: meta.ino(),
            created: meta.created().ok(),
        })
    }
}

/// A repository that has lost a part.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destroyed {
    pub git_dir: OsText,
    pub lost: Part,
}

impl Landmarks {
    pub fn git_dirs(&self) -> impl Iterator<Item = &OsText> {
        self.git_dirs.keys()
    }

    pub fn has_git_dir(&self, dir: &Path) -> bool {
        self.git_dirs.contains_key(dir.as_os_str())
    }

    pub fn was_git_guarded(&self) -> bool {
        self.guards_git == Some(true)
    }

    pub fn homes(&self) -> impl Iterator<Item = &OsText> {
        self.homes.iter()
    }

    pub fn was_unsearched(&self, dir: &Path) -> bool {
        self.unsearched.contains(dir.as_os_str())
    }

    pub fn repository_behind(&self, tree: &Path) -> Option<&Path> {
        self.behind.get(tree.as_os_str()).map(|dir| &**dir)
    }

    pub fn is_behind_some_tree(&self, repository: &Path) -> bool {
        self.behind.values().any(|dir| &**dir == repository)
    }

    pub fn hides(&self, file: &Path) -> bool {
        upwards(file).any(|path| self.hidden.contains_key(path.as_os_str()))
    }

    /// Whether [`Self::add`] would change nothing.
    pub fn has_all_of(&self, watchlist: &Watchlist) -> bool {
        let has_parts = |git_dir: &Path| {
            let known = self.git_dirs.get(git_dir.as_os_str());
            known.is_some_and(|known| {
                let mut others = Part::ALL.iter().filter(|part| !known.contains(part));
                !others.any(|part| part.is_in(git_dir))
            })
        };
        let is_identified =
            |path: &Path| matches!(self.hidden.get(path.as_os_str()), Some(Some(_)));
        let mut behind = watchlist.repositories_behind.iter();
        let mut records = watchlist.other_worktrees.keys();
        watchlist.git_dirs.iter().all(|dir| has_parts(dir))
            && (watchlist.guards_git || !self.was_git_guarded())
            && records.all(|record| self.other_worktrees.contains_key(record.as_os_str()))
            && watchlist
                .homes
                .iter()
                .all(|home| self.homes.contains(&home.dir))
            && watchlist.unsearched.is_subset(&self.unsearched)
            && watchlist.hidden.iter().all(|path| is_identified(path))
            && behind.all(|(tree, repository)| self.repository_behind(tree) == Some(repository))
    }

    pub fn add(&mut self, watchlist: &Watchlist) {
        let was_guarded = self.guards_git.unwrap_or(self.git_dirs.is_empty());
        self.guards_git = Some(was_guarded && watchlist.guards_git);
        for git_dir in &watchlist.git_dirs {
            let parts = self.git_dirs.entry(git_dir.into()).or_default();
            parts.extend(Part::all_in(git_dir));
        }
        for (tree, repository) in &watchlist.repositories_behind {
            self.behind.insert(tree.into(), repository.into());
        }
        for (record, tree) in &watchlist.other_worktrees {
            self.other_worktrees.insert(record.into(), tree.into());
        }
        self.homes
            .extend(watchlist.homes.iter().map(|home| home.dir.clone()));
        self.unsearched.extend(watchlist.unsearched.iter().cloned());
        for path in &watchlist.hidden {
            let identity = self.hidden.entry(path.into()).or_default();
            *identity = identity.or_else(|| Identity::of(path));
        }
    }

    pub fn destroyed(&self) -> impl Iterator<Item = Destroyed> {
        let repositories = self.git_dirs.iter().filter_map(|(git_dir, parts)| {
            let lost = *parts.iter().find(|part| !part.is_in(git_dir))?;
            let git_dir = git_dir.clone();
            Some(Destroyed { git_dir, lost })
        });
        let records = self.other_worktrees.iter().filter_map(|(record, tree)| {
            // A worktree that the user has removed or made anew no longer names this record.
            let named = place_named_by(&tree.join(".git"), GITDIR_PREFIX, tree).ok()??;
            (named.path == **record && !Part::Head.is_in(record)).then(|| Destroyed {
                git_dir: record.clone(),
                lost: Part::Head,
            })
        });
        repositories.chain(records)
    }

    /// The hidden paths whose files have been moved or replaced, which takes them from under a mount.
    pub fn uncovered(&self) -> impl Iterator<Item = &OsText> {
        self.hidden.iter().filter_map(|(path, &hidden)| {
            let is_replaced = Some(hidden?) != Identity::of(path);
            is_replaced.then_some(path)
        })
    }

    /// Takes the repositories as they are now, and returns those that are no more.
    pub fn accept(&mut self) -> BTreeSet<OsText> {
        let mut gone = BTreeSet::new();
        for git_dir in std::mem::take(&mut self.git_dirs).into_keys() {
            if is_git_dir(&git_dir) {
                let parts = Part::all_in(&git_dir);
                self.git_dirs.insert(git_dir, parts);
            } else {
                gone.insert(git_dir);
            }
        }
        self.other_worktrees
            .retain(|record, _| Part::Head.is_in(record));
        self.behind.retain(|tree, _| tree.exists());
        self.hidden.retain(|path, _| path.exists());
        self.hidden.values_mut().for_each(|known| *known = None);
        gone
    }
}
