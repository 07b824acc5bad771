//! What git needs beyond the workspace, and which of its files would run later.
//!
//! The command can write any file in a repository, so none is believed by itself: a git directory
//! is granted only if it points back at the work tree.

mod config;
mod pointers;

use std::path::{Path, PathBuf};

use super::Refusal;
use super::builder::Builder;
use crate::base::files;
use crate::base::git_files::{self, GITDIR_PREFIX, has_usual_commondir};
use crate::base::resolve::{Resolved, existing};
use crate::base::text::show;
use crate::model::{Layer, Origin, Source};

/// How deeply submodules are followed.
const MAX_MODULE_DEPTH: usize = 10;
/// How many entries of a directory are looked at for repositories.
const MAX_SIBLINGS: usize = 256;

/// Git's files that need protecting.
#[derive(Default)]
pub struct GitFiles {
    /// These decide what git runs, so a change is worth a review.
    pub run_later: Vec<PathBuf>,
    /// These hold what git itself would write, and change in ordinary work.
    pub pointers: Vec<PathBuf>,
}

pub fn grant(builder: &mut Builder) -> Result<GitFiles, Refusal> {
    let mut scan = Scan {
        builder,
        found: GitFiles::default(),
        global_hooks: Vec::new(),
    };
    scan.read_users_config();
    for work_tree in scan.work_trees()? {
        scan.visit_work_tree(&work_tree);
    }
    Ok(scan.found)
}

struct Scan<'s, 'b> {
    builder: &'s mut Builder<'b>,
    found: GitFiles,
    /// Relative values of `core.hooksPath` outside any repository, which apply in each one.
    global_hooks: Vec<PathBuf>,
}

impl Scan<'_, '_> {
    /// The directories that the command works in, any of which may be a repository.
    fn work_trees(&mut self) -> Result<Vec<PathBuf>, Refusal> {
        let mut trees = self.builder.roots.clone();
        if let Some(workspace) = self.builder.workspace {
            if self.builder.read_only {
                trees.push(workspace.dir.path.clone());
            }
            trees.extend(self.grant_enclosing_repository(&workspace.dir.path)?);
        }
        Ok(trees)
    }

    /// Grants the repository that the workspace is a subdirectory of, if the policy allows that.
    fn grant_enclosing_repository(&mut self, workspace: &Path) -> Result<Option<PathBuf>, Refusal> {
        let Some(top) = self.enclosing_repository(workspace) else {
            return Ok(None);
        };
        if self.builder.policy.repository {
            self.builder
                .work_in(&top, &Origin::option("--policy repo"))?;
            return Ok(Some(top.path));
        }
        if !self.builder.rules.can_read(&top.path) {
            self.builder.notices.push(format!(
                "the repository at {} is not granted; add --policy repo to use git",
                show(&top.path)
            ));
        }
        Ok(None)
    }

    fn enclosing_repository(&self, workspace: &Path) -> Option<Resolved> {
        let Builder { blocked, trust, .. } = &*self.builder;
        for dir in workspace.ancestors() {
            if blocked.is_home(dir) || blocked.is_listed(dir) {
                break;
            }
            if trust.record().is_repository(dir) {
                return existing(dir).filter(|_| dir != workspace);
            }
        }
        None
    }

    fn visit_work_tree(&mut self, tree: &Path) {
        let Some(dot_git) = existing(tree.join(".git")) else {
            self.visit_plain_dir(tree);
            return;
        };
        let git_dir = if dot_git.is_dir() {
            dot_git
        } else {
            // It is a file that names the git directory, or a link to such a file.
            let entry = dot_git.links.first().unwrap_or(&dot_git.path);
            self.found.run_later.push(entry.clone());
            let Some(git_dir) = git_files::follow(&dot_git.path, GITDIR_PREFIX) else {
                return;
            };
            git_dir
        };

        let repository = pointers::repository_behind(&git_dir.path, tree);
        self.grant_repository(tree, &git_dir, repository.as_ref());
        self.found.pointers.extend_from_slice(&git_dir.links);
        self.visit_repository(&repository.unwrap_or(git_dir).path, Some(tree), 0);
    }

    /// A directory that is no repository may become one, or may hold repositories side by side.
    /// Deeper ones are left to `review`.
    fn visit_plain_dir(&mut self, dir: &Path) {
        for name in [".git/config", ".git/hooks", ".git/commondir"] {
            self.found.run_later.push(dir.join(name));
        }
        for entry in files::entries(dir)
            .take(MAX_SIBLINGS)
            .filter(files::is_dir_entry)
        {
            let tree = entry.path();
            if let Some(git_dir) = Resolved::unless_link(tree.join(".git"))
                && git_dir.is_dir()
            {
                self.visit_repository(&git_dir.path, Some(&tree), 0);
            }
        }
    }

    /// Grants the `repository` that lies behind a linked worktree or a submodule.
    fn grant_repository(&mut self, tree: &Path, git_dir: &Resolved, repository: Option<&Resolved>) {
        let rules = &self.builder.rules;
        let is_granted = rules.can_read(&git_dir.path)
            && repository.is_none_or(|repository| rules.can_write(&repository.path));
        if is_granted {
            return;
        }
        let Some(repository) = repository else {
            self.builder.notices.push(format!(
                "{}/.git names {}, which does not point back and is not granted; add --write for \
                 it if it is yours",
                show(tree),
                show(&git_dir.path),
            ));
            return;
        };
        if let Err(refusal) = self
            .builder
            .work_in(repository, &Origin::new(Layer::Flag, Source::Git))
        {
            self.builder.notices.push(refusal.to_string());
        }
    }

    fn visit_repository(&mut self, git_dir: &Path, tree: Option<&Path>, depth: usize) {
        self.found.run_later.push(git_dir.join("hooks"));
        self.found.run_later.push(git_dir.join("commondir"));
        if let Some(tree) = tree {
            let hooks = self.global_hooks.iter().map(|hooks| tree.join(hooks));
            self.found.run_later.extend(hooks);
        }
        self.read_repository_config(&git_dir.join("config"), tree);
        self.read_repository_config(&git_dir.join("config.worktree"), tree);
        for worktree in files::children(&git_dir.join("worktrees")) {
            self.visit_linked_worktree(&worktree, tree, depth);
        }
        self.visit_modules(&git_dir.join("modules"), depth);
    }

    /// `git_dir` is the linked worktree's own directory in the repository.
    fn visit_linked_worktree(&mut self, git_dir: &Path, tree: Option<&Path>, depth: usize) {
        self.read_repository_config(&git_dir.join("config.worktree"), tree);
        if has_usual_commondir(git_dir) {
            self.found.pointers.push(git_dir.join("commondir"));
        } else {
            self.found.run_later.push(git_dir.join("commondir"));
        }
        let back_pointer = git_dir.join("gitdir");
        let dot_git = git_files::follow(&back_pointer, "").filter(Resolved::is_file);
        self.found.pointers.push(back_pointer);
        self.found.pointers.extend(dot_git.map(|file| file.path));
        self.visit_modules(&git_dir.join("modules"), depth);
    }

    /// A submodule's name may have slashes, so its git directory can lie at any depth.
    fn visit_modules(&mut self, dir: &Path, depth: usize) {
        if depth >= MAX_MODULE_DEPTH {
            return;
        }
        for module in files::children(dir) {
            if module.is_symlink() {
                continue;
            }
            if !module.join("HEAD").is_file() {
                self.visit_modules(&module, depth + 1);
                continue;
            }
            let tree = pointers::work_tree_of(&module);
            if let Some(dot_git) = tree.as_ref().map(|tree| tree.join(".git"))
                && !dot_git.is_dir()
            {
                self.found.run_later.push(dot_git);
            }
            self.visit_repository(&module, tree.as_deref(), depth + 1);
        }
    }
}
