//! What git needs beyond the workspace, and which of its files would run later.

mod behind;
mod config;
mod enclosing;
mod hidden;
mod side_by_side;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::GrantError;
use super::builder::Builder;
use crate::base::examine::Unexamined;
use crate::base::git::contents::is_git_dir;
use crate::base::git::survey::{GitFiles, Survey};
use crate::host::git;

pub use config::{exposed_token, point_out_obstacles};
pub use hidden::unvouched_hidden_file;

#[derive(Default)]
pub struct Git {
    pub files: GitFiles,
    /// The repository that was granted for each linked worktree or submodule.
    pub behind: BTreeMap<PathBuf, PathBuf>,
    /// The git directory of each work tree, but for the `unaccepted_trees`.
    pub work_trees: BTreeMap<PathBuf, PathBuf>,
    /// Directories that a command may have made repositories, in order to have less protected there.
    pub unaccepted_trees: Vec<PathBuf>,
    /// Directories that may hold more repositories, and were that way before any command ran.
    pub unsearched: Vec<Unexamined>,
    /// How many of the configuration files are the user's and the system's. They come first.
    shared_configs: usize,
}

impl Git {
    /// The configuration of the nearest work tree that holds `dir`.
    pub fn config_around(&self, dir: &Path) -> Option<PathBuf> {
        let (tree, git_dir) = dir
            .ancestors()
            .find_map(|dir| self.work_trees.get_key_value(dir))?;
        Some(self.behind.get(tree).unwrap_or(git_dir).join("config"))
    }
}

pub fn grant(builder: &mut Builder) -> Result<Git, GrantError> {
    let mut scan = Scan {
        survey: git::start_survey(builder.caller),
        builder,
        git: Git::default(),
    };
    scan.git.shared_configs = scan.survey.found.configs.len();
    for tree in scan.work_trees()? {
        scan.visit_work_tree(&tree);
    }
    scan.visit_git_dir_from_environment();
    scan.visit_recorded_repositories();
    Ok(Git {
        files: scan.survey.found,
        ..scan.git
    })
}

struct Scan<'s, 'b> {
    builder: &'s mut Builder<'b>,
    survey: Survey,
    git: Git,
}

impl Scan<'_, '_> {
    /// The directories that the command works in, any of which may be a repository.
    fn work_trees(&mut self) -> Result<Vec<PathBuf>, GrantError> {
        let mut trees = self.builder.roots.clone();
        if let Some(workspace) = self.builder.workspace {
            if self.builder.read_only {
                trees.push(workspace.dir.path.clone());
            }
            trees.extend(self.grant_enclosing_repository(&workspace.dir.path)?);
        }
        Ok(trees)
    }

    fn visit_work_tree(&mut self, tree: &Path) {
        let dot_git = self.survey.work_tree(tree);
        if is_git_dir(tree) {
            self.survey.git_dir(tree, None);
        }
        if let Some(dot_git) = &dot_git {
            self.grant_repository_behind(tree, dot_git);
        }
        // A command must not end the search for repositories by making a `.git`.
        let git_dir = dot_git.map(|dot_git| dot_git.git_dir.path);
        let Some(git_dir) = git_dir.filter(|dir| is_git_dir(dir)) else {
            self.expect_repository_in(tree);
            return self.visit_side_by_side(tree);
        };
        let is_planted = self.builder.trust.planted_repository(tree).is_some();
        if is_planted {
            self.visit_side_by_side(tree);
        }
        // Only in a directory that a launch has had by itself has anything been protected.
        let would_lift_protection = is_planted
            && !self.git.behind.contains_key(tree)
            && self.builder.trust.was_granted_itself(tree);
        if would_lift_protection {
            self.git.unaccepted_trees.push(tree.to_owned());
        } else {
            self.git.work_trees.insert(tree.to_owned(), git_dir);
        }
    }

    fn visit_git_dir_from_environment(&mut self) {
        let Builder {
            caller, workspace, ..
        } = *self.builder;
        let Some(workspace) = workspace.map(|workspace| &workspace.dir.path) else {
            return;
        };
        if let Some(git_dir) = git::dir_from_variable(caller, "GIT_DIR", workspace) {
            let tree = git::dir_from_variable(caller, "GIT_WORK_TREE", workspace);
            let tree = tree.as_ref().unwrap_or(workspace);
            self.survey.git_dir(&git_dir, Some(tree));
        }
    }

    /// A repository that one launch protected stays protected, whatever a command has done to make
    /// it look like something else.
    fn visit_recorded_repositories(&mut self) {
        for git_dir in self.builder.trust.record().landmarks.git_dirs() {
            if self.builder.rules.can_write(git_dir) && !self.survey.has_visited(git_dir) {
                let tree = git_dir.parent().filter(|_| git_dir.ends_with(".git"));
                self.survey.git_dir(git_dir, tree);
            }
        }
    }
}
