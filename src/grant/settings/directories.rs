//! Settings that name a directory, or several files by a wildcard.

use std::path::{Path, PathBuf};

use super::Route;
use super::finder::{Finder, MAX_FILES};
use super::lead::{Expected, Lead, Role};
use crate::base::paths::within;
use crate::base::pattern::{self, has_wildcard};
use crate::base::resolve::Resolved;
use crate::model::Access;

/// The directories in a home that hold all sorts of things, and not one tool's files.
const GENERAL_DIRS: &[&str] = &[
    ".config",
    ".cache",
    ".local",
    ".local/share",
    ".local/state",
    "Desktop",
    "Documents",
    "Downloads",
    "Music",
    "Pictures",
    "Public",
    "Templates",
    "Videos",
];
const GENERAL_DIR_VARIABLES: &[&str] = &["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];

impl Finder<'_, '_> {
    pub fn visit_dir(&mut self, dir: &Resolved, lead: Lead) {
        if lead.role == Role::Included || !self.passes_checks(dir, lead) {
            return;
        }
        match lead.expected {
            Expected::File | Expected::Certificate => {}
            // Private keys are often kept beside certificates.
            Expected::Certificates => {
                let expected = Expected::Certificate;
                self.builder.rules.add_links(&dir.links);
                self.visit_pattern(&dir.path.join("*"), Lead { expected, ..lead });
            }
            Expected::Anything if lead.role == Role::Named && self.is_general(&dir.path) => {
                self.point_out(dir, "it holds more than one tool's files".into());
            }
            Expected::Anything => {
                self.builder.derive(dir, self.origin(lead).source);
                self.granted_dirs.push(dir.path.clone());
            }
        }
    }

    fn is_general(&self, dir: &Path) -> bool {
        let caller = self.builder.caller;
        let in_home = caller
            .home
            .iter()
            .flat_map(|home| GENERAL_DIRS.iter().map(|name| home.join(name)));
        let moved = GENERAL_DIR_VARIABLES
            .iter()
            .filter_map(|name| caller.env.get(name));
        // One of them may be a link to another disk, so each of the same name is resolved.
        in_home
            .chain(moved.map(PathBuf::from))
            .filter(|general| general.file_name() == dir.file_name())
            .filter_map(|general| self.builder.resolver.existing(&general))
            .any(|general| general.path == dir)
    }

    /// Visits what fits the absolute `pattern`.
    pub fn visit_pattern(&mut self, pattern: &Path, lead: Lead) {
        if lead
            .project
            .is_some_and(|project| !within(pattern, project))
        {
            return;
        }
        let paths = self.search(pattern);
        for path in &paths {
            self.visit(path, lead, Route::Fixed);
        }
        if has_wildcard(pattern) {
            self.grant_listing(pattern, &paths, lead);
        }
    }

    pub fn search(&self, pattern: &Path) -> Vec<PathBuf> {
        let mut paths =
            pattern::search_within(Path::new("/"), pattern, &self.steps, &mut Vec::new());
        paths.truncate(MAX_FILES);
        paths
    }

    /// A tool finds what fits a pattern by listing the directory. That also shows every name
    /// beneath it, so it is not granted for a home.
    pub fn grant_listing(&mut self, pattern: &Path, paths: &[PathBuf], lead: Lead) {
        if let Some(dir) = self.watch_pattern(pattern, lead)
            && !paths.is_empty()
            && self.may_lead_to(&dir, lead)
            && !self.builder.rules.gives(Access::List, &dir.path)
            && (lead.role != Role::Listed || !self.builder.blocked.is_credential(&dir.path))
            && !self
                .builder
                .caller
                .home
                .as_ref()
                .is_some_and(|home| within(home, &dir.path))
        {
            let candidate = self.candidate(&dir, Access::List, lead);
            if let Err(refusal) = self.builder.grant(candidate) {
                tracing::debug!("{refusal}");
            }
        }
    }
}
