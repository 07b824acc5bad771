//! The default protections that no policy lists: git's files, the policies and the launcher.

use std::path::{Path, PathBuf};

use super::planner::{Mode, Planner};
use crate::base::examine::{self, Budget};
use crate::base::paths::upwards;
use crate::base::resolve::{existing, follow_links};
use crate::grant::git::Git;
use crate::host::search_path;
use crate::model::{Layer, Origin, Source};
use crate::state::Reliance;

/// How many entries all the directories of hooks may have together.
const MAX_HOOKS: usize = 100_000;
/// How many of those may be links, each of which takes a mount.
const MAX_LINKED_HOOKS: usize = 4096;

impl Planner<'_, '_> {
    pub fn protect_git(&mut self, git: &mut Git, origin: &Origin) {
        let files = &mut git.files;
        self.unexamined.append(&mut files.unexamined);
        let removable = self.removable_worktrees(&files.linked_worktrees);
        let builder = self.builder;
        let is_wanted = |path: &&PathBuf| {
            !upwards(path).any(|dir| removable.contains(dir))
                && !builder.is_in_outer_view(path)
                && !builder.is_outer_copy_of_global_config(path)
        };
        for path in files.pointers.iter().filter(is_wanted) {
            self.add(path, Mode::ReadOnly, origin);
        }
        for path in files.run_later.iter().filter(is_wanted) {
            if files.in_work_trees.contains(path) {
                self.protect_tracked(path, origin);
            } else if self.is_pointer_of_submodule(path) {
                self.protect_as_tracked(path, origin);
            } else {
                self.protect_and_watch(path, origin);
            }
        }
        for path in files.scripts.iter().filter(is_wanted) {
            self.watch(path, origin);
        }
        let dirs = files.run_later.iter().filter(is_wanted);
        self.protect_linked_hooks(dirs.filter(|path| path.is_dir()).map(AsRef::as_ref), origin);

        let watchlist = &mut self.protection.watchlist;
        for git_dir in &files.repositories {
            if self.builder.rules.can_write(git_dir) {
                watchlist.git_dirs.push(git_dir.clone());
            }
        }
        watchlist.repositories_behind = git.behind.clone();
    }

    /// A hook is often a link to a script in the work tree.
    fn protect_linked_hooks<'d>(&mut self, dirs: impl Iterator<Item = &'d Path>, origin: &Origin) {
        let hooks_left = Budget::of(MAX_HOOKS);
        let links_left = Budget::of(MAX_LINKED_HOOKS);
        for dir in dirs {
            let links = examine::entries(dir, &hooks_left).and_then(|mut entries| {
                entries.retain(|entry| entry.kind.is_symlink());
                links_left.spend_many(entries.len(), dir)?;
                Ok(entries)
            });
            match links {
                Ok(links) => {
                    for link in links {
                        self.protect_linked_hook(&link.path, origin);
                    }
                }
                Err(unexamined) => self.unexamined.push(unexamined),
            }
        }
    }

    /// The directory that `link` lies in has been dealt with, and the link with it.
    fn protect_linked_hook(&mut self, link: &Path, origin: &Origin) {
        match follow_links(link) {
            Ok(found) if self.is_in_work_tree(&found.path) => {
                self.protect_as_tracked(link, origin);
            }
            _ => self.protect_and_watch(link, origin),
        }
    }

    pub fn protect_policy_files(&mut self) {
        let origin = Origin::new(Layer::BuiltIn, Source::Launcher);
        for file in &self.builder.policy.files {
            self.add(file, Mode::ReadOnly, &origin);
            let Some(found) = existing(file) else {
                continue;
            };
            for step in found.steps() {
                if let Some(exposed) = self.builder.trust.planted(step, Reliance::Believe) {
                    self.protection.watchlist.paths.insert(exposed.path.clone());
                    self.protection.watchlist.policies.push(exposed.path);
                }
            }
        }
    }

    /// The next launch must be made by this launcher. If the home directory is granted, the
    /// directories on PATH in it must stay the user's too.
    pub fn protect_launcher(&mut self) {
        let origin = Origin::new(Layer::BuiltIn, Source::Launcher);
        let caller = self.builder.caller;
        if let Some(home) = &caller.home
            && !self.builder.rules.on(home).is_empty()
        {
            for dir in search_path::dirs(caller).filter(|dir| dir.is_absolute()) {
                self.protect_and_watch(&dir, &origin);
            }
        }
        if let Some(launcher) = &caller.launcher {
            self.protect_and_watch(launcher, &origin);
        }
    }
}
