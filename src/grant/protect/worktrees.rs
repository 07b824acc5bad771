//! The linked worktrees of a writable repository, other than those that the command works in.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::planner::{Mode, Planner};
use crate::base::git::survey::LinkedWorktree;
use crate::base::paths::within;
use crate::model::Origin;

/// Worktrees are often made here for a moment. A launch has its own, which ends with it.
const TEMPORARY_DIRS: [&str; 2] = ["/tmp", "/dev/shm"];

impl Planner<'_, '_> {
    /// The records and trees of the worktrees that the command may remove. Nothing in those is
    /// mounted, or git would stop half way. `review` finds what has changed in them.
    pub fn removable_worktrees(&self, worktrees: &[LinkedWorktree]) -> BTreeSet<PathBuf> {
        let mut removable = BTreeSet::new();
        if self.mode_for_what_git_changes() == Mode::ReadOnly {
            return removable;
        }
        for worktree in worktrees {
            if let Some(tree) = &worktree.tree
                && self.is_removable(tree, worktree.exists)
            {
                removable.extend([worktree.record.clone(), tree.clone()]);
            }
        }
        removable
    }

    fn is_removable(&self, tree: &Path, exists: bool) -> bool {
        let is_worked_in = self.builder.roots.iter().any(|root| within(root, tree));
        let was_temporary = !exists && is_temporary(tree);
        !is_worked_in && (self.builder.rules.can_write(tree) || was_temporary)
    }

    /// Protects the records of the worktrees that the command cannot write. Call this after the hiding.
    pub fn protect_other_worktrees(&mut self, worktrees: &[LinkedWorktree], origin: &Origin) {
        // A nested launch can mount nothing more.
        if self.builder.caller.is_nested() {
            return;
        }
        let rules = &self.builder.rules;
        for worktree in worktrees {
            let Some(tree) = &worktree.tree else {
                continue;
            };
            let is_hidden = self.protection.hides(&tree.join(".git"));
            let is_own = rules.can_write(tree) || self.is_removable(tree, worktree.exists);
            if (is_own && !is_hidden) || !rules.can_write(&worktree.record) {
                continue;
            }
            if is_hidden || self.git_would_delete_record(tree, &worktree.record) {
                self.add(&worktree.record, Mode::ReadOnly, origin);
            }
            if worktree.exists {
                let watched = &mut self.protection.watchlist.other_worktrees;
                watched.insert(worktree.record.clone(), tree.clone());
            }
        }
    }

    /// Git prunes the record of a worktree that it cannot see. It also removes that of one which it
    /// can read, and then fails to delete. Any other record stays writable, since git must update
    /// its HEAD when that branch is renamed.
    fn git_would_delete_record(&self, tree: &Path, record: &Path) -> bool {
        let device = |path: &Path| path.metadata().ok().map(|meta| meta.dev());
        // A cover over the home may leave out the file systems that are mounted in it.
        let home = self.builder.caller.home.as_deref();
        let beside = home.filter(|home| within(tree, home)).unwrap_or(record);
        let is_surely_seen = !is_temporary(tree) && device(&tree.join(".git")) == device(beside);
        !is_surely_seen || self.builder.rules.can_read(tree)
    }
}

fn is_temporary(tree: &Path) -> bool {
    TEMPORARY_DIRS.iter().any(|dir| tree.starts_with(dir))
}
