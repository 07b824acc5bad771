//! Which of git's protected files the command gets a private view of.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Protected, Protection};
use crate::base::git::surroundings::{CONFIG, WORKTREE_CONFIG};
use crate::base::os_text::OsText;
use crate::base::paths::{upwards, within};
use crate::base::pattern::fits_path;
use crate::base::resolve::{Resolved, existing};
use crate::grant::admit::{Candidate, Purpose};
use crate::grant::builder::Builder;
use crate::grant::{Grant, Refusal};
use crate::model::{Access, Layer, Origin, Source};
use crate::state::Store;
use crate::state::git_views::{HOOKS, Hooks, View, WantedView};
use crate::sys::queries::is_mount_point;

impl Grant {
    /// For a launch whose mounts protect git's files. It returns the views to make.
    pub fn add_private_views(&mut self, store: &Store) -> Result<Vec<WantedView>, Refusal> {
        let mut views = Vec::new();
        for git_dir in self.protection.watchlist.git_dirs.clone() {
            let view = View::of(store, &git_dir);
            views.extend(view.and_then(|view| self.protection.choose_copies(view)));
        }
        for wanted in &views {
            let dir = Resolved::unchecked(wanted.view.copies_dir());
            self.admit_later(Candidate::of_launcher(dir, Access::Write))?;
        }
        Ok(views)
    }
}

impl Protection {
    fn choose_copies(&mut self, view: View) -> Option<WantedView> {
        let git_dir = &view.git_dir;
        if self.rules_out_view_of(git_dir) {
            return None;
        }
        let mut configs = BTreeSet::new();
        let mut hooks = None;
        let mut copied = Vec::new();
        for (path, protected) in &self.paths {
            let Ok(name) = path.strip_prefix(git_dir) else {
                continue;
            };
            let mut above = upwards(path).skip(1);
            if above.any(|dir| self.paths.contains_key(dir)) {
                continue;
            }
            if protected.target.is_file() && is_config(name) {
                configs.insert(OsText::from(name));
            } else if name == Path::new(HOOKS)
                && let Some(real) = Hooks::read(path)
            {
                hooks = Some(real);
            } else {
                continue;
            }
            copied.push((path.clone(), view.copies_dir().join(name)));
        }

        let has_copies = !copied.is_empty();
        for (path, copy) in copied {
            self.paths.get_mut(&path)?.private_view = Some(copy);
        }
        has_copies.then_some(WantedView {
            view,
            configs,
            hooks,
        })
    }

    /// The command can read and write all of a view. So there is none if the user has protected or
    /// hidden any part of the git directory.
    fn rules_out_view_of(&self, git_dir: &Path) -> bool {
        let is_users = |each: &&Protected| each.hidden || !each.origin.is_default();
        let mut paths = self.iter().filter(is_users).map(|each| &each.target.path);
        paths.any(|path| within(path, git_dir) || within(git_dir, path))
    }
}

impl Builder<'_> {
    /// A nested launch may do with each of the outer launch's views what it may do with the original.
    pub fn inherit_private_views(&mut self) -> Result<(), Refusal> {
        let Some(outer) = &self.caller.outer else {
            return Ok(());
        };
        for granted in &outer.grants {
            let Some(original) = outer.original_viewed_in(&granted.path) else {
                continue;
            };
            let Some(target) = existing(&*granted.path) else {
                continue;
            };
            let access = if self.rules.can_write(original) {
                granted.access
            } else if self.rules.can_read(original) {
                Access::Read
            } else {
                continue;
            };
            self.grant(Candidate {
                target,
                access,
                origin: Origin::new(Layer::BuiltIn, Source::Launcher),
                purpose: Purpose::Inherited,
            })?;
        }
        Ok(())
    }

    /// Whether `path` is the copy of git's global configuration that an outer launch with mounts has
    /// made. No git outside reads it.
    pub(super) fn is_outer_copy_of_global_config(&self, path: &Path) -> bool {
        let Some(outer) = &self.caller.outer else {
            return false;
        };
        let grants = outer.grants.iter();
        let mut above = grants.filter(|granted| within(path, &granted.path));
        outer.host.namespaces
            && self.caller.env.path("GIT_CONFIG_GLOBAL") == Some(path)
            && above.all(|granted| granted.source == Source::Launcher)
    }

    /// Whether an outer launch has put a private view at or above `path`.
    pub(super) fn is_in_outer_view(&self, path: &Path) -> bool {
        let mut protected = self.caller.outer.iter().flat_map(|outer| &outer.protected);
        // A mount is lost when its file is replaced from outside.
        protected.any(|each| {
            each.private_view.is_some() && each.covers(path) && is_mount_point(&each.path)
        })
    }
}

fn is_config(name: &Path) -> bool {
    name == Path::new(CONFIG)
        || name == Path::new(WORKTREE_CONFIG)
        || fits_path(Path::new("worktrees/*").join(WORKTREE_CONFIG), name)
}
