//! Following the files by which a work tree and its git directory point at each other.

use std::path::{Path, PathBuf};

use crate::base::git_config;
use crate::base::git_files::{follow, read};
use crate::base::resolve::{Resolved, existing};

/// The work tree that a submodule's git directory says it has.
pub fn work_tree_of(git_dir: &Path) -> Option<PathBuf> {
    let settings = git_config::parse(&read(&git_dir.join("config")));
    let last = settings
        .iter()
        .rfind(|setting| setting.key == "core.worktree")?;
    Some(existing(git_dir.join(&last.value))?.path)
}

/// The repository that holds the objects of `git_dir`, provided that `git_dir` says that `tree` is
/// its work tree. That is so for a linked worktree and for a submodule.
pub fn repository_behind(git_dir: &Path, tree: &Path) -> Option<Resolved> {
    let repository = match follow(&git_dir.join("commondir"), "") {
        Some(common) if is_linked_worktree_of(&common.path, git_dir, tree) => common,
        None if work_tree_of(git_dir).as_deref() == Some(tree) => existing(git_dir)?,
        _ => return None,
    };
    let path = &repository.path;
    let looks_real = path.join("HEAD").is_file() && path.join("objects").is_dir();
    looks_real.then_some(repository)
}

fn is_linked_worktree_of(repository: &Path, git_dir: &Path, tree: &Path) -> bool {
    let Some(back) = follow(&git_dir.join("gitdir"), "") else {
        return false;
    };
    // A command can make another work tree's `.git` a link to this one's.
    let is_direct = !back.links.iter().any(|link| link.ends_with(".git"));
    git_dir.parent() == Some(&repository.join("worktrees"))
        && is_direct
        && back.path == tree.join(".git")
}
