//! Files that run later, and that git itself changes in a repository.
//!
//! If such a file is read-only, a checkout leaves it as it was, and the next commit reverts a
//! colleague's change. So in a repository it is only watched, unless the user asks for more.

use std::path::{Path, PathBuf};

use super::Protected;
use super::planner::{Mode, Planner};
use crate::base::paths::within;
use crate::grant::GrantError;
use crate::model::{Guarantee, Origin, Source};
use crate::policy::PathPattern;

/// The read-only paths that git may have to change.
#[derive(Default)]
pub struct Costs {
    /// Those that the user has asked for.
    pub asked: Vec<PathBuf>,
    pub by_default: Vec<PathBuf>,
    /// Those that are read-only until the user accepts a new repository.
    pub until_accepted: Vec<PathBuf>,
    /// A warning about a hidden file that git would try to read.
    pub of_hiding: Option<String>,
}

impl Planner<'_, '_> {
    pub fn protect_tracked_pattern(&mut self, pattern: &PathPattern) -> Result<(), GrantError> {
        self.watch_wildcard(pattern);
        for path in self.builder.paths_of(pattern, &mut self.unexamined)? {
            self.protect_tracked(&path, &pattern.origin);
        }
        Ok(())
    }

    pub fn protect_tracked(&mut self, path: &Path, origin: &Origin) {
        if self.is_in_work_tree(path) {
            self.protect_as_tracked(path, origin);
        } else {
            self.protect_and_watch(path, origin);
        }
    }

    /// For a path that is in a work tree, or that leads into one.
    pub fn protect_as_tracked(&mut self, path: &Path, origin: &Origin) {
        let mode = self.mode_for_what_git_changes();
        let exposed = self.add(path, mode, origin);
        for each in &exposed {
            if self.is_in_work_tree(each) || self.is_pointer_of_submodule(each) {
                self.tracked.push(each.to_path_buf());
            } else if !each.is_symlink() {
                // A link may lead out of the repository, to a file that git never changes.
                self.add(each, Mode::ReadOnly, origin);
            }
        }
        self.protection.watchlist.paths.extend(exposed);
    }

    pub fn mode_for_what_git_changes(&self) -> Mode {
        if self.builder.policy.requires(Guarantee::Protect) {
            Mode::ReadOnly
        } else {
            Mode::Watched
        }
    }

    /// Whether `path` lies in a work tree of the user's, and is none of git's own files. The home
    /// does not count: what lies there applies to every project.
    pub fn is_in_work_tree(&self, path: &Path) -> bool {
        let is_in = |tree: &&PathBuf| {
            let names = path.strip_prefix(tree).map(Path::iter);
            names.is_ok_and(|mut names| !names.any(|name| name == ".git" || name == ".."))
        };
        let mut trees = self.work_trees.iter().filter(is_in);
        trees.any(|tree| !self.builder.blocked.is_home(tree))
    }

    /// Git rewrites and removes a submodule's `.git` as it does a tracked file. That of a submodule
    /// in which the command works decides what later launches grant, and is none of these.
    pub fn is_pointer_of_submodule(&self, path: &Path) -> bool {
        let Some(tree) = path.parent().filter(|_| path.ends_with(".git")) else {
            return false;
        };
        let is_worked_in = self.builder.roots.iter().any(|root| within(root, tree));
        !is_worked_in
            && tree
                .parent()
                .is_some_and(|above| self.is_in_work_tree(above))
    }

    /// Call this once everything is protected.
    pub fn find_costs(&self, unaccepted_trees: &[PathBuf]) -> Costs {
        let mut costs = Costs::default();
        let is_required = self.builder.policy.requires(Guarantee::Protect);
        for (path, protected) in &self.protection.paths {
            let overlaps = |other: &PathBuf| within(path, other) || within(other, path);
            let is_asked = is_required || !protected.origin.is_default();
            if is_asked && !protected.hidden && self.tracked.iter().any(overlaps) {
                costs.asked.push(path.clone());
            } else if !is_asked && self.is_in_work_tree(path) && is_included_config(protected) {
                costs.by_default.push(path.clone());
            } else if !is_asked
                && matches!(protected.origin.source, Source::BuiltIn(_))
                && unaccepted_trees.iter().any(|tree| within(path, tree))
            {
                costs.until_accepted.push(path.clone());
            }
        }
        costs
    }
}

/// A file that git's configuration includes stays read-only, though a project may track it. A change
/// to it would run at the next `git status`.
fn is_included_config(protected: &Protected) -> bool {
    protected.origin.source == Source::Git && protected.target.is_file()
}
