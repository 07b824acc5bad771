//! Under a ceiling that requires `protect`, a protected path cannot be granted by itself either.
//!
//! The defaults are looked for beneath each grant, so they would miss one that starts at or in them.

use std::path::Path;

use super::planner::Planner;
use crate::base::git::contents::{RUN_BY_GIT, is_git_dir};
use crate::base::paths::{split_last, upwards};
use crate::base::pattern::fits_path;
use crate::base::resolve::existing;
use crate::grant::GrantError;
use crate::model::{Access, Layer};

impl Planner<'_, '_> {
    pub fn check_required(&self) -> Result<(), GrantError> {
        if !self.builder.policy.ceiling.requires_protect {
            return Ok(());
        }
        let mut granted = self.builder.roots.clone();
        for request in &self.builder.policy.requests {
            let is_systems = request.origin.is_default() || request.origin.layer == Layer::System;
            if request.access == Access::Write && !is_systems {
                granted.extend(existing(&request.path).map(|found| found.path));
            }
        }
        let is_mounted = |path: &Path| self.protection.paths.contains_key(path);
        for top in granted.iter().filter(|top| !upwards(top).any(is_mounted)) {
            if let Some(path) = upwards(top).find(|path| self.is_default_name(path)) {
                return Err(GrantError::ProtectedUnderCeiling(path.into()));
            }
        }
        Ok(())
    }

    /// Whether a launch that could write some directory above `path` would protect it.
    fn is_default_name(&self, path: &Path) -> bool {
        let is_gits = split_last(path).is_some_and(|(dir, name)| {
            RUN_BY_GIT.iter().any(|each| name == *each) && is_git_dir(dir)
        });
        let mut tails = upwards(path).filter_map(|dir| path.strip_prefix(dir).ok());
        let policy = self.builder.policy;
        let patterns = || policy.protect.iter().chain(&policy.tracked);
        is_gits || tails.any(|tail| patterns().any(|each| fits_path(&each.pattern, tail)))
    }
}
