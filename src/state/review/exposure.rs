//! What a record says about one path: whether a command could have changed it, and when.

use std::path::Path;

use super::lock::ChangeTime;
use super::record::Record;
use crate::base::paths::upwards;

/// What has happened to a path since a launch first made it writable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Untouched,
    /// It has changed, and the user has accepted since.
    Accepted,
    Unreviewed,
}

impl Record {
    pub fn standing(&self, path: &Path) -> Standing {
        match self.touched(path) {
            None => Standing::Untouched,
            changed if changed > self.accepted => Standing::Unreviewed,
            Some(_) => Standing::Accepted,
        }
    }

    /// Whether `path` has not changed since the user last accepted.
    pub fn is_as_accepted(&self, path: &Path) -> bool {
        ChangeTime::of(path).is_some_and(|changed| Some(changed) < self.accepted)
    }

    /// Whether a command could have changed `path` since the user last accepted.
    pub(super) fn is_unreviewed(&self, path: &Path) -> bool {
        self.standing(path) == Standing::Unreviewed
    }

    /// The same, for a path that has `changed` at a known time.
    pub(super) fn is_unreviewed_at(&self, path: &Path, changed: ChangeTime) -> bool {
        self.is_touch(path, changed) && Some(changed) > self.accepted
    }

    /// When `path` last changed, if that was after a launch first made it writable.
    pub(super) fn touched(&self, path: &Path) -> Option<ChangeTime> {
        let writable_since = self.writable_since(path)?;
        ChangeTime::of(path).filter(|&changed| changed > writable_since)
    }

    /// Whether `path` was writable already when it `changed`.
    pub(super) fn is_touch(&self, path: &Path, changed: ChangeTime) -> bool {
        self.writable_since(path)
            .is_some_and(|since| changed > since)
    }

    /// Whether `dir` can be shown to have been made after a launch first made its place writable.
    pub fn is_new_dir(&self, dir: &Path) -> bool {
        ChangeTime::birth_of(dir).is_some_and(|made| self.is_touch(dir, made))
    }

    /// Whether a launch has seen `git_dir`, and its configuration is as the user left or accepted it.
    pub fn is_users_repository(&self, git_dir: &Path) -> bool {
        let config = git_dir.join("config");
        self.landmarks.has_git_dir(git_dir) && config.is_file() && !self.is_unreviewed(&config)
    }

    /// Whether `path` is or lies in a directory that the user has made writable.
    pub fn was_in_root(&self, path: &Path) -> bool {
        self.writable_since(path).is_some()
    }

    /// When a launch that the user has not accepted could first write `path`.
    pub(super) fn launched(&self, path: &Path) -> Option<ChangeTime> {
        let since = self.writable_since(path).filter(|_| !self.is_idle)?;
        Some(since).max(self.accepted).max(self.resumed)
    }

    fn writable_since(&self, path: &Path) -> Option<ChangeTime> {
        upwards(path).filter_map(|dir| self.root_since(dir)).min()
    }
}
