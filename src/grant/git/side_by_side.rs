//! A directory that is no repository may become one, or may hold repositories side by side. Deeper
//! ones are left to `review`.

use std::path::Path;

use super::Scan;
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::git::contents::is_git_dir;
use crate::model::PROJECT_POLICY;
use crate::state::Reliance;

/// How many entries a directory may have, and how many of them may be directories.
const MAX_ENTRIES: usize = 200_000;
const MAX_DIRS: usize = 4096;

impl Scan<'_, '_> {
    pub(super) fn expect_repository_in(&mut self, dir: &Path) {
        for name in [".git/config", ".git/hooks", ".git/commondir"] {
            self.survey.found.run_later.insert(dir.join(name));
        }
    }

    pub(super) fn visit_side_by_side(&mut self, dir: &Path) {
        if let Err(unexamined) = self.visit_dirs_in(dir) {
            self.give_up_on(dir, unexamined);
        }
    }

    fn visit_dirs_in(&mut self, dir: &Path) -> Result<(), Unexamined> {
        let dirs_left = Budget::of(MAX_DIRS);
        for entry in examine::entries(dir, &Budget::of(MAX_ENTRIES))? {
            if !entry.kind.is_dir() || entry.name() == ".git" {
                continue;
            }
            dirs_left.spend(dir)?;
            let dot_git = entry.path.join(".git");
            match examine::metadata(&dot_git) {
                Ok(Some(meta)) if meta.is_dir() => {
                    self.survey.git_dir(&dot_git, Some(&entry.path));
                    self.git.work_trees.insert(entry.path.clone(), dot_git);
                    let policy = entry.path.join(PROJECT_POLICY);
                    self.survey.found.in_work_trees.insert(policy.clone());
                    self.survey.found.run_later.insert(policy);
                }
                Ok(_) if is_git_dir(&entry.path) => self.survey.git_dir(&entry.path, None),
                Ok(_) => {}
                Err(unexamined) => self.give_up_on(&entry.path, unexamined),
            }
        }
        Ok(())
    }

    /// What the user has made too large or has closed costs the guarantee. If a command could have
    /// done so, the launch is refused instead.
    fn give_up_on(&mut self, dir: &Path, unexamined: Unexamined) {
        let trust = &self.builder.trust;
        let was_so_before = trust.record().landmarks.was_unsearched(&unexamined.path);
        if was_so_before || trust.planted(dir, Reliance::TakeAsUsers).is_none() {
            self.git.unsearched.push(unexamined);
        } else {
            self.survey.found.unexamined.push(unexamined);
        }
    }
}
