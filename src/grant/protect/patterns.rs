//! The patterns of `protect`, `watch`, `hide` and `unprotect`.

use std::path::{Path, PathBuf};

use super::planner::{Mode, Planner};
use super::{Absent, Reserved};
use crate::base::examine::{self, Unexamined};
use crate::base::os_text::OsText;
use crate::base::pattern::{self, has_wildcard};
use crate::base::resolve::{despite_saving, resolve};
use crate::grant::GrantError;
use crate::grant::builder::Builder;
use crate::model::Layer;
use crate::policy::PathPattern;
use crate::state::Reliance;
use crate::state::review::{WatchedPattern, WatchedSet};

impl Planner<'_, '_> {
    /// A default is always watched. What the user asks to protect is watched only while it does not
    /// exist, since a launch that cannot protect it is refused.
    pub fn protect_pattern(&mut self, pattern: &PathPattern) -> Result<(), GrantError> {
        let origin = &pattern.origin;
        if origin.is_default() {
            self.watch_wildcard(pattern);
        } else {
            self.reserve_future_matches(pattern)?;
        }
        let paths = self.builder.paths_of(pattern, &mut self.unexamined)?;
        if let Err(absent) = check_exists(pattern, &paths) {
            self.protection.absent.get_or_insert(absent);
        }
        for path in paths {
            if origin.is_default() || !path.exists() {
                self.protect_and_watch(&path, origin);
            } else {
                self.add(&path, Mode::ReadOnly, origin);
            }
        }
        Ok(())
    }

    pub fn hide_pattern(&mut self, pattern: &PathPattern) -> Result<(), GrantError> {
        for path in self.paths_to_protect(pattern)? {
            self.add(&path, Mode::Hidden, &pattern.origin);
        }
        Ok(())
    }

    /// The patterns that apply in every writable directory are only recorded, so that they cost a
    /// launch no look at the disk.
    pub fn watch_patterns(&mut self, patterns: &[PathPattern]) -> Result<(), GrantError> {
        let mut in_every_root = Vec::new();
        for pattern in patterns {
            check_not_recursive(pattern)?;
            if applies_in_every_root(&pattern.pattern) {
                in_every_root.push(OsText::from(&pattern.pattern));
                continue;
            }
            self.watch_wildcard(pattern);
            for path in self.paths_to_protect(pattern)? {
                self.watch(&path, &pattern.origin);
            }
        }
        for root in &self.builder.roots {
            self.protection.watchlist.sets.push(WatchedSet {
                dir: OsText::from(root),
                patterns: in_every_root.clone(),
                except: Vec::new(),
            });
        }
        Ok(())
    }

    fn paths_to_protect(&mut self, pattern: &PathPattern) -> Result<Vec<PathBuf>, GrantError> {
        let paths = self.builder.paths_of(pattern, &mut self.unexamined)?;
        check_exists(pattern, &paths)?;
        Ok(paths)
    }

    /// Reserves the names that the last part of `pattern` would match, if that has a wildcard.
    fn reserve_future_matches(&mut self, pattern: &PathPattern) -> Result<(), GrantError> {
        check_not_recursive(pattern)?;
        let name = pattern
            .pattern
            .file_name()
            .filter(|name| has_wildcard(name));
        let (Some(way), Some(name)) = (pattern.pattern.parent(), name) else {
            return Ok(());
        };
        for start in self.builder.starts_of(pattern) {
            for dir in pattern::search(start, way, &mut self.unexamined) {
                if let Ok(dir) = resolve(&dir)
                    && self.builder.rules.can_write(&dir.path)
                {
                    self.protection.reserved.push(Reserved {
                        path: dir.path.join(name),
                        is_pattern: true,
                        origin: pattern.origin.clone(),
                    });
                }
            }
        }
        Ok(())
    }

    /// Watches the writable directories in which the first wildcard of `pattern` applies, if it has one.
    pub fn watch_wildcard(&mut self, pattern: &PathPattern) {
        if !has_wildcard(&pattern.pattern) {
            return;
        }
        let parts = || pattern.pattern.iter();
        let plain: PathBuf = parts().take_while(|part| !has_wildcard(part)).collect();
        let rest: PathBuf = parts().skip_while(|part| !has_wildcard(part)).collect();
        for start in self.builder.starts_of(pattern) {
            if let Ok(dir) = resolve(&start.join(&plain))
                && self.builder.rules.can_write(&dir.path)
            {
                self.protection.watchlist.patterns.insert(WatchedPattern {
                    dir: OsText::from(&dir.path),
                    pattern: OsText::from(&rest),
                });
            }
        }
    }
}

impl Builder<'_> {
    /// The paths that `unprotect` names. The command may change those, and so may make one a link
    /// to something else that is protected. Such a link lifts nothing but itself.
    pub(super) fn unprotected_paths(&self) -> Result<Vec<PathBuf>, GrantError> {
        let mut paths = Vec::new();
        // What cannot be examined stays protected.
        let mut unexamined = Vec::new();
        for pattern in &self.policy.unprotect {
            for path in self.paths_of(pattern, &mut unexamined)? {
                paths.extend(self.through_trusted_links(&path));
                let parent = path
                    .parent()
                    .and_then(|dir| self.through_trusted_links(dir));
                paths.push(match (parent, path.file_name()) {
                    (Some(parent), Some(name)) => parent.join(name),
                    _ => path.components().collect(),
                });
            }
        }
        Ok(paths)
    }

    fn through_trusted_links(&self, path: &Path) -> Option<PathBuf> {
        let found = resolve(path).ok()?;
        match self.trust.planted_link(&found, Reliance::GrantTarget) {
            Some(_) => None,
            None => Some(found.path),
        }
    }

    /// The paths that `pattern` stands for.
    pub fn paths_of(
        &self,
        pattern: &PathPattern,
        unexamined: &mut Vec<Unexamined>,
    ) -> Result<Vec<PathBuf>, GrantError> {
        check_not_recursive(pattern)?;
        let mut paths = Vec::new();
        for start in self.starts_of(pattern) {
            paths.extend(pattern::search(start, &pattern.pattern, unexamined));
        }
        Ok(paths)
    }

    /// The directories from which `pattern` is matched.
    fn starts_of<'s>(&'s self, pattern: &'s PathPattern) -> Vec<&'s Path> {
        if pattern.pattern.is_absolute() {
            return vec![Path::new("/")];
        }
        let mut starts = Vec::new();
        if applies_in_every_root(&pattern.pattern) {
            starts.extend(&self.roots);
            if !pattern.origin.is_default() {
                starts.extend(&self.read_only_roots);
            }
        }
        starts.extend(&pattern.base);
        starts.into_iter().map(PathBuf::as_path).collect()
    }
}

/// `./x` and `../x` mean one place, as an absolute path does.
fn applies_in_every_root(pattern: &Path) -> bool {
    pattern.is_relative() && !pattern.starts_with(".") && !pattern.starts_with("..")
}

/// An option that names one path, and finds nothing there, would seem to protect something.
fn check_exists(pattern: &PathPattern, paths: &[PathBuf]) -> Result<(), Absent> {
    let names_one_path = pattern.origin.layer == Layer::Flag && !has_wildcard(&pattern.pattern);
    let is_absent = |path: &PathBuf| matches!(examine::metadata(path), Ok(None));
    if names_one_path && !despite_saving(|| !paths.iter().all(is_absent)) {
        return Err(Absent {
            origin: Box::new(pattern.origin.clone()),
            path: OsText::from(&pattern.pattern),
        });
    }
    Ok(())
}

fn check_not_recursive(pattern: &PathPattern) -> Result<(), GrantError> {
    if has_wildcard(&pattern.pattern) && pattern.pattern.iter().any(|part| part == "**") {
        return Err(GrantError::RecursivePattern(pattern.origin.clone()));
    }
    Ok(())
}
