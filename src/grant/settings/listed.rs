//! The files that `[[settings]]` tables list: by path, above the workspace, or through a variable.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::finder::{Finder, MAX_FILES};
use super::lead::{Expected, Lead, Role};
use super::listings::Listings;
use super::named::path_of;
use super::{Route, SettingsFile, Use};
use crate::base::paths::upwards;
use crate::base::pattern::has_wildcard;
use crate::policy::expand;
use crate::policy::schema::settings::Syntax;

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
                if tool.table.syntax == Syntax::Shell {
                    self.visit_moved_by_shell(&text.value, lead);
                }
            }
            if tool.table.writable {
                self.note_if_absent(lead);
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

    /// An earlier start-up file may have set the variable that `text` starts with, as `.zshenv` sets
    /// `ZDOTDIR`.
    fn visit_moved_by_shell(&mut self, text: &str, lead: Lead) {
        let (start, rest) = split_start(text);
        let values =
            leading_variable(start).and_then(|name| self.shell_variables.get(name.as_bytes()));
        let is_moved = true;
        for mut path in values.cloned().into_iter().flatten().map(path_of) {
            path.extend(Path::new(rest));
            if path.is_absolute() {
                self.visit(&path, Lead { is_moved, ..lead }, Route::Fixed);
            }
        }
    }

    /// If a tool has no settings yet, it may save its first outside during the run.
    fn note_if_absent(&mut self, lead: Lead) {
        let table = &self.tool(lead).table;
        let Some(text) = table.files.last() else {
            return;
        };
        let variable = leading_variable(&text.value);
        let route = self.route_by(variable, |variable| Route::File { variable });
        let mut uses = self.settings.files.iter().flat_map(|file| &file.uses);
        let is_taken = |name| {
            self.variables.get(name).is_some() || self.settings.fixed_variables.contains(name)
        };
        if uses.any(|each| each.route == route) || variable.is_none_or(is_taken) {
            return;
        }
        if let Some(path) = self.expanded(&text.value).filter(|path| path.is_absolute())
            && let Ok(found) = self.builder.resolver.resolve(&path)
            && !found.exists()
            && found.links.is_empty()
            && found
                .path
                .parent()
                .is_some_and(|dir| dir.is_dir() && self.builder.rules.on(dir).is_empty())
            && !self.builder.rules.can_read(&found.path)
        {
            let tool = lead.tool;
            self.settings.absent.push(SettingsFile {
                found,
                origin: self.origin(lead),
                contents: Contents::as_they_are(Vec::new(), table.syntax),
                uses: vec![Use { tool, route }],
                includes: Vec::new(),
            });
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
        for path in paths.iter().take(MAX_FILES) {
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
            expected: Expected::by(name),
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
        for dir in dirs {
            let listing = listings.of(dir);
            let project = (!self.builder.blocked.is_home(dir)).then_some(dir);
            for (index, tool) in policy.settings.iter().enumerate() {
                let lead = Lead {
                    is_moved: true,
                    project,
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
                    project: Some(workspace),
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
