//! The linked worktrees of a writable repository, other than those that the command works in.

use std::collections::BTreeSet;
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
        let was_temporary = !exists && TEMPORARY_DIRS.iter().any(|dir| tree.starts_with(dir));
        !is_worked_in && (self.builder.rules.can_write(tree) || was_temporary)
    }

    /// Git prunes a worktree that it cannot see, with its index and reflog. So the whole record of
    /// each worktree that is out of the command's reach is read-only. Call this after the hiding.
    pub fn protect_other_worktrees(&mut self, worktrees: &[LinkedWorktree], origin: &Origin) {
        // A nested launch can mount nothing more.
        if self.builder.caller.is_nested() {
            return;
        }
        for worktree in worktrees {
            let Some(tree) = &worktree.tree else {
                continue;
            };
            let is_in_reach =
                self.builder.rules.can_write(tree) || self.is_removable(tree, worktree.exists);
            if !is_in_reach || self.protection.hides(&tree.join(".git")) {
                self.add(&worktree.record, Mode::ReadOnly, origin);
                if worktree.exists && self.builder.rules.can_write(&worktree.record) {
                    let watched = &mut self.protection.watchlist.other_worktrees;
                    watched.insert(worktree.record.clone(), tree.clone());
                }
            }
        }
    }
}
