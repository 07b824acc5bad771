//! A [`Protection`] while it is being planned. The other files of this folder add methods to it.

use std::path::{Path, PathBuf};

use super::{Protected, Protection, Reserved};
use crate::base::examine::{Obstacle, Unexamined};
use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::base::resolve::{Resolved, follow_links};
use crate::grant::GrantError;
use crate::grant::builder::Builder;
use crate::grant::git::Git;
use crate::model::{Access, Guarantee, Origin};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The path stays writable.
    Watched,
    ReadOnly,
    Hidden,
}

pub struct Planner<'p, 'b> {
    pub builder: &'p Builder<'b>,
    pub protection: Protection,
    /// Whatever might have needed protection, had it been possible to look.
    pub unexamined: Vec<Unexamined>,
    /// The top directories of the repositories in which tracked files are only watched.
    pub work_trees: Vec<PathBuf>,
    /// The paths in those that git may change, whether or not they exist.
    pub tracked: Vec<PathBuf>,
    /// Where `unprotect` lifts the defaults.
    unprotected: Vec<PathBuf>,
}

impl<'p, 'b> Planner<'p, 'b> {
    pub fn new(builder: &'p Builder<'b>, git: &Git) -> Result<Self, GrantError> {
        let mut protection = Protection::default();
        protection.watchlist.roots = builder.roots.clone();
        Ok(Self {
            builder,
            protection,
            unexamined: Vec::new(),
            work_trees: git.work_trees.keys().cloned().collect(),
            tracked: Vec::new(),
            unprotected: builder.unprotected_paths()?,
        })
    }

    /// Refuses if something could not be examined. An `unsearched` directory only leaves a gap.
    pub fn finish(mut self, unsearched: Vec<Unexamined>) -> Result<Protection, GrantError> {
        let unexamined = std::mem::take(&mut self.unexamined);
        let is_waived = self.builder.policy.waives(Guarantee::Protect);
        if let Some(first) = unexamined.into_iter().find(|each| self.matters(each))
            && !is_waived
        {
            return Err(GrantError::CannotProtect(first));
        }
        for (path, protected) in &self.protection.paths {
            if protected.hidden && !protected.origin.is_default() {
                self.protection.watchlist.hidden.push(path.clone());
            }
        }
        for each in &unsearched {
            if matches!(each.obstacle, Obstacle::TooMany { .. }) {
                self.protection
                    .watchlist
                    .unsearched
                    .insert(each.path.clone());
            }
        }
        // Each name is kept once, and the user's own request for it comes first.
        let reserved = &mut self.protection.reserved;
        reserved.sort_by_cached_key(|name| (OsText::from(&name.path), name.origin.is_default()));
        reserved.dedup_by(|later, first| {
            (&later.path, later.is_pattern) == (&first.path, first.is_pattern)
        });
        self.protection.gap = unsearched.into_iter().find(|each| self.matters(each));
        Ok(self.protection)
    }

    /// It does not matter if the command will be shut out as surely as the launcher was.
    fn matters(&self, unexamined: &Unexamined) -> bool {
        if unexamined.is_denied_otherwise() {
            return follow_links(&unexamined.path)
                .ok()
                .is_none_or(|found| self.builder.rules.can_read(&found.path));
        }
        !unexamined.is_out_of_reach()
    }

    pub fn protect_and_watch(&mut self, path: &Path, origin: &Origin) {
        let writable = self.add(path, Mode::ReadOnly, origin);
        self.protection.watchlist.paths.extend(writable);
    }

    /// An input that no writable grant holds is read-only already, and what the user has made
    /// writable beneath it stays so. A link on the way must not lead a later launch elsewhere.
    pub fn protect_input(&mut self, input: &Resolved, origin: &Origin) {
        let rules = &self.builder.rules;
        for link in input.links.iter().filter(|link| rules.can_write(link)) {
            if let Ok(meta) = link.symlink_metadata() {
                self.insert(Resolved::seen(link, &meta), Mode::ReadOnly, origin);
            }
        }
        if rules.can_write(&input.path) {
            self.add(&input.path, Mode::ReadOnly, origin);
            self.protection.inputs.push(input.path.clone());
        }
    }

    pub fn watch(&mut self, path: &Path, origin: &Origin) {
        let writable = self.add(path, Mode::Watched, origin);
        self.protection.watchlist.paths.extend(writable);
    }

    /// Protects `path` and the links that lead to it. It returns those of them that the grant
    /// exposes, whether or not they exist.
    pub fn add(&mut self, path: &Path, mode: Mode, origin: &Origin) -> Vec<OsText> {
        let mut found = self.resolve(path);
        let mut targets = Vec::new();
        for link in std::mem::take(&mut found.links) {
            if let Ok(meta) = link.symlink_metadata() {
                targets.push((Resolved::seen(link, &meta), Mode::ReadOnly));
            }
        }
        targets.push((found, mode));

        let mut exposed = Vec::new();
        for (target, target_mode) in targets {
            if !self.is_exposed(&target, target_mode, origin) {
                continue;
            }
            exposed.push(OsText::from(&target.path));
            let is_lifted = origin.is_default()
                && (self.is_unprotected(path) || self.is_unprotected(&target.path));
            if is_lifted || mode == Mode::Watched {
                if target.exists() {
                    self.protection.only_watched.push(target.path);
                }
                continue;
            }
            if target.exists() {
                self.insert(target, target_mode, origin);
            } else if mode == Mode::ReadOnly {
                self.protection.reserved.push(Reserved {
                    path: target.path,
                    is_pattern: false,
                    origin: origin.clone(),
                });
            }
        }
        exposed
    }

    /// A path that cannot be resolved is noted, and is still watched as it is written.
    fn resolve(&mut self, path: &Path) -> Resolved {
        self.builder.resolver.resolve(path).unwrap_or_else(|cause| {
            let unexamined = Unexamined::because(path, cause);
            if !unexamined.leads_nowhere() {
                self.unexamined.push(unexamined);
            }
            Resolved::unchecked(path)
        })
    }

    /// Whether the grant allows something at `target` that `mode` would take away.
    fn is_exposed(&self, target: &Resolved, mode: Mode, origin: &Origin) -> bool {
        let rules = &self.builder.rules;
        let is_granted = match mode {
            Mode::Watched | Mode::ReadOnly => rules.can_write(&target.path),
            Mode::Hidden => rules.can_read(&target.path),
        };
        if is_granted || origin.is_default() {
            return is_granted;
        }
        // The user may also name a directory that only holds something granted.
        rules.iter().any(|rule| {
            within(rule.path(), &target.path)
                && (mode == Mode::Hidden || rule.access() == Access::Write)
        })
    }

    fn is_unprotected(&self, path: &Path) -> bool {
        self.unprotected.iter().any(|dir| within(path, dir))
    }

    /// Hiding wins over making read-only, and the user's request wins over a default.
    fn insert(&mut self, target: Resolved, mode: Mode, origin: &Origin) {
        let hidden = mode == Mode::Hidden;
        if let Some(earlier) = self.protection.paths.get(&target.path)
            && (earlier.hidden || (!hidden && !earlier.origin.is_default()))
        {
            return;
        }
        let origin = origin.clone();
        let path = target.path.clone();
        self.protection.paths.insert(
            path,
            Protected {
                target,
                hidden,
                origin,
                private_view: None,
            },
        );
    }
}
