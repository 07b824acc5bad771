//! The files that `[[settings]]` tables list: by path, above the workspace, or through a variable.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Route;
use super::finder::{Finder, Lead, Role};
use super::listings::Listings;
use crate::base::paths::upwards;
use crate::base::pattern::has_wildcard;
use crate::policy::expand;

pub const CONFIG_HOME: &str = "XDG_CONFIG_HOME";

impl Finder<'_, '_> {
    pub fn visit_listed(&mut self) {
        let mut listings = Listings::default();
        let config_dir = self.expanded("${XDG_CONFIG_HOME:-~/.config}");
        let policy = self.builder.policy;
        for (index, tool) in policy.settings.iter().enumerate() {
            let lead = Lead::listed_by(index);
            for text in &tool.table.files {
                self.visit_file_pattern(&text.value, lead, &mut listings);
            }
            if let Some(dir) = config_dir.as_ref().filter(|dir| dir.is_absolute()) {
                let listing = listings.of(dir);
                for text in &tool.table.config {
                    let paths = listing.search(&text.value);
                    self.visit_in(dir, &text.value, paths, Some(CONFIG_HOME), lead);
                }
            }
            for name in &tool.table.variables {
                self.visit_variable(name, lead);
            }
        }
        if let Some(workspace) = self.builder.workspace {
            self.visit_above(&workspace.dir.path, &mut listings);
        }
    }

    fn expanded(&self, text: &str) -> Option<PathBuf> {
        let path = expand(text, &|name| self.variables.get(name)).ok()?;
        Some(path.into())
    }

    fn visit_file_pattern(&mut self, text: &str, lead: Lead, listings: &mut Listings) {
        let (start, rest) = split_start(text);
        let variable = leading_variable(start);
        let base = self.tool(lead).base.as_deref().unwrap_or(Path::new(""));
        let Some(start) = self.expanded(start).map(|start| base.join(start)) else {
            return;
        };
        if !start.is_absolute() {
            return;
        }
        let lead = match variable.and_then(|name| self.variables.get(name)) {
            Some(_) => Lead {
                is_moved: true,
                ..lead
            },
            None => lead,
        };
        if !rest.is_empty() {
            let paths = listings.of(&start).search(rest);
            self.visit_in(&start, rest, paths, variable, lead);
        } else if has_wildcard(text) {
            self.visit_pattern(&start, lead);
        } else {
            let route = self.route_by(variable, |variable| Route::File { variable });
            self.visit(&start, lead, route);
        }
    }

    /// Visits the `paths` that fit `pattern` in `dir`, which `variable` can move.
    fn visit_in(
        &mut self,
        dir: &Path,
        pattern: &str,
        paths: Vec<PathBuf>,
        variable: Option<&str>,
        lead: Lead,
    ) {
        for path in &paths {
            let route = self.route_by(variable, |variable| Route::Dir {
                variable,
                dir: dir.to_owned(),
                name: path.strip_prefix(dir).unwrap_or(path).to_owned(),
            });
            self.visit(path, lead, route);
        }
        if has_wildcard(pattern) {
            self.grant_listing(&dir.join(pattern), &paths, lead);
        }
    }

    fn route_by(&self, variable: Option<&str>, route: impl FnOnce(String) -> Route) -> Route {
        match variable {
            Some(name) if self.variables.is_redirected(name) => Route::Copied,
            Some(name) if !self.variables.is_forbidden(name) => route(name.to_owned()),
            _ => Route::Fixed,
        }
    }

    fn visit_variable(&mut self, name: &str, lead: Lead) {
        let Some(value) = self.variables.get(name) else {
            return;
        };
        let lead = Lead {
            role: Role::Named,
            ..lead
        };
        if !self.keys(lead).are_none() {
            return self.follow_options(&value, lead);
        }
        let whole = Path::new(&value);
        if whole.is_absolute() && self.builder.resolver.existing(whole).is_some() {
            let route = self.route_by(Some(name), |variable| Route::File { variable });
            self.visit(whole, lead, route);
            return;
        }
        for part in value.as_bytes().split(|byte| b": ".contains(byte)) {
            if part.starts_with(b"/") {
                self.visit_pattern(Path::new(OsStr::from_bytes(part)), lead);
            }
        }
    }

    fn visit_above(&mut self, workspace: &Path, listings: &mut Listings) {
        let policy = self.builder.policy;
        let mut dirs = Vec::from_iter(upwards(workspace).skip(1));
        dirs.reverse();
        let mut repository = None;
        for dir in dirs {
            let listing = listings.of(dir);
            // A home may be a repository of dotfiles, which are the user's own.
            if repository.is_none() && !self.builder.blocked.is_home(dir) {
                let is_repository = listing.search(".git").iter().any(|path| path.exists());
                repository = is_repository.then_some(dir);
            }
            for (index, tool) in policy.settings.iter().enumerate() {
                let lead = Lead {
                    is_moved: true,
                    repository,
                    ..Lead::listed_by(index)
                };
                for text in &tool.table.above {
                    self.visit_in(dir, &text.value, listing.search(&text.value), None, lead);
                }
            }
        }

        // The workspace's own files are readable, but may refer to dropped variables too.
        for (index, tool) in policy.settings.iter().enumerate() {
            for text in tool
                .table
                .above
                .iter()
                .filter(|_| tool.table.needs_variables)
            {
                let lead = Lead {
                    repository: Some(workspace),
                    ..Lead::listed_by(index)
                };
                self.visit(&workspace.join(&text.value), lead, Route::Fixed);
            }
        }
    }
}

/// Splits a path after the `~` or the variable that it starts with, if only names follow.
fn split_start(text: &str) -> (&str, &str) {
    let end = match text.rfind('}') {
        Some(brace) => brace + 1,
        None if text.starts_with('~') => 1,
        None => text.len(),
    };
    match text[end..].strip_prefix('/') {
        Some(rest) => (&text[..end], rest),
        None => (text, ""),
    }
}

/// The name in `${NAME}` or `${NAME:-fallback}`, if that is all of `text`.
fn leading_variable(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("${")?.strip_suffix('}')?;
    let name = inside.split(":-").next()?;
    (!name.is_empty() && !name.contains(['}', '=', '\0'])).then_some(name)
}
