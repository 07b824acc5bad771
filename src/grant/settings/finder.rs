//! Checking each settings file, once.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::lead::{Lead, Role};
use super::variables::Variables;
use super::words::ShellVariables;
use super::{Route, SettingsFile, Use, UserSettings};
use crate::base::examine::Budget;
use crate::base::mentions::Keys;
use crate::base::paths::within;
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::grant::Reason;
use crate::grant::admit::{Candidate, Purpose};
use crate::grant::builder::Builder;
use crate::model::{Access, Layer, Origin, Source};
use crate::policy::ToolSettings;
use crate::policy::schema::settings::Syntax;

/// How many files one launch reads, and how many bytes of them.
pub const MAX_FILES: usize = 1000;
const MAX_BYTES: usize = 2 << 20;
/// How deeply includes may nest. This is git's limit.
pub const MAX_DEPTH: usize = 10;
/// How many paths all the settings may name, counting each entry that a wildcard is tried on.
const MAX_STEPS: usize = 10_000;
const MAX_NOTICES: usize = 8;

pub struct Finder<'f, 'b> {
    pub builder: &'f mut Builder<'b>,
    pub variables: Variables<'b>,
    /// What the shells' start-up files have set so far.
    pub shell_variables: ShellVariables,
    pub settings: UserSettings,
    hidden: &'f [PathBuf],
    /// Each file that has been read, with its index if it has a copy.
    pub read: BTreeMap<PathBuf, Option<usize>>,
    pub bytes_read: usize,
    /// How many of those bytes were in projects' files.
    pub project_bytes_read: usize,
    pub steps: Budget,
    /// The directories that have been granted as they are.
    pub granted_dirs: Vec<PathBuf>,
    /// The files with a secret that are readable as they are, although the user has not asked for it.
    pub exposed: Vec<PathBuf>,
    /// Each path that stays closed, and why.
    closed: BTreeMap<PathBuf, String>,
}

impl<'f, 'b> Finder<'f, 'b> {
    pub fn new(builder: &'f mut Builder<'b>, hidden: &'f [PathBuf]) -> Self {
        Self {
            variables: Variables::of(builder),
            builder,
            hidden,
            shell_variables: ShellVariables::default(),
            settings: UserSettings::default(),
            read: BTreeMap::new(),
            bytes_read: 0,
            project_bytes_read: 0,
            steps: Budget::of(MAX_STEPS),
            granted_dirs: Vec::new(),
            exposed: Vec::new(),
            closed: BTreeMap::new(),
        }
    }

    /// A path that one lead could not open may have been opened by another.
    pub fn finish(mut self) -> UserSettings {
        self.point_out_exposed();
        let builder = self.builder;
        self.closed
            .retain(|path, _| !builder.rules.can_read(path) && !self.settings.has(path));
        // The outer launch has said it all.
        if !builder.caller.is_nested() {
            for (path, why) in self.closed.iter().take(MAX_NOTICES) {
                let path = show(path);
                let notice =
                    format!("{path} stays closed, as {why}; add --read {path} if it is safe");
                builder.notices.push(notice);
            }
        }
        self.settings
    }

    pub fn tool(&self, lead: Lead) -> &'b ToolSettings {
        &self.builder.policy.settings[lead.tool]
    }

    pub fn keys(&self, lead: Lead) -> Keys<'b> {
        let table = &self.tool(lead).table;
        Keys {
            names: &table.names,
            includes: &table.includes,
        }
    }

    pub fn point_out(&mut self, found: &Resolved, why: String) {
        if !within(&found.path, Path::new("/etc")) && !self.is_hidden(&found.path) {
            self.closed.entry(found.path.clone()).or_insert(why);
        }
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|dir| within(path, dir))
    }

    /// Returns the index of the file at `path`, if the command is to get a copy of it.
    pub fn visit(&mut self, path: &Path, lead: Lead, mut route: Route) -> Option<usize> {
        let found = self.builder.resolver.resolve(path).ok()?;
        self.watch(&found, lead);
        if !found.exists() {
            return None;
        }
        let index = match self.read.get(&found.path) {
            Some(&index) => index.filter(|_| self.passes_checks(&found, lead)),
            None => self.visit_new(path, found.clone(), lead),
        };
        let Some(index) = index else {
            if self.builder.rules.can_read(&found.path) {
                self.builder.rules.add_links(&found.links);
            }
            if let Route::File { variable } = route {
                self.settings.fixed_variables.insert(variable);
            }
            return None;
        };
        self.builder.rules.add_links(&found.links);
        let file = &mut self.settings.files[index];
        // A program may look beside such a file, so it is moved only if it must be.
        if lead.role == Role::Named && !file.contents.had_secret {
            route = Route::Fixed;
        }
        let tool = lead.tool;
        file.uses.push(Use { tool, route });
        Some(index)
    }

    fn visit_new(&mut self, path: &Path, mut found: Resolved, lead: Lead) -> Option<usize> {
        if self.builder.rules.can_read(&found.path) {
            self.search_readable(path, found, lead);
            return None;
        }
        if !found.is_file_or_dir() || !self.may_lead_to(&found, lead) {
            return None;
        }
        if found.is_dir() {
            self.visit_dir(&found, lead);
            return None;
        }
        if !self.passes_checks(&found, lead) {
            return None;
        }
        if lead.role != Role::Listed {
            // A preload that is part of a package loads the rest of it.
            self.builder
                .grant_modules_around(&found, self.origin(lead).source);
            if self.builder.rules.can_read(&found.path) {
                return None;
            }
        }
        if self.read.len() >= MAX_FILES || self.bytes_read > MAX_BYTES || lead.depth > MAX_DEPTH {
            self.point_out(
                &found,
                "the settings are too many or too deeply nested".into(),
            );
            return None;
        }

        let (contents, meta) = self.read_closed(path, &mut found, lead)?;
        if lead.role == Role::Named && meta.mode() & 0o111 != 0 && !contents.had_secret {
            // A copy could not be run.
            self.builder.derive(&found, self.origin(lead).source);
            return None;
        }
        let index = self.settings.files.len();
        self.read.insert(found.path.clone(), Some(index));
        self.settings.files.push(SettingsFile {
            found: found.clone(),
            origin: self.origin(lead),
            contents: Contents::as_they_are(Vec::new(), contents.syntax),
            uses: Vec::new(),
            includes: Vec::new(),
        });
        let includes = self.follow(path, &found, &meta, &contents, lead, Some(index));
        self.settings.files[index].contents = contents;
        self.settings.files[index].includes = includes;
        Some(index)
    }

    /// The public part of /etc is granted already, and root must not be led to the rest.
    pub fn may_lead_to(&mut self, found: &Resolved, lead: Lead) -> bool {
        if let Some(project) = lead.project
            && !within(&found.path, project)
        {
            let why = format!(
                "a command could have written what leads to it from {}",
                show(project)
            );
            self.point_out(found, why);
            return false;
        }
        let is_users = |link: &PathBuf| {
            link.symlink_metadata()
                .is_ok_and(|meta| self.is_users(&meta))
        };
        if lead.is_moved && !found.links.iter().all(is_users) {
            self.point_out(found, "another user's link leads to it".into());
            return false;
        }
        !within(&found.path, Path::new("/etc")) && !self.is_hidden(&found.path)
    }

    /// Whether a file is the user's or root's. In an outer launch root's seem to be nobody's, and
    /// nothing can be opened that the launch has not opened.
    pub fn is_users(&self, meta: &Metadata) -> bool {
        let caller = self.builder.caller;
        meta.uid() == 0 || meta.uid() == caller.uid.as_raw() || caller.is_nested()
    }

    pub fn passes_checks(&mut self, found: &Resolved, lead: Lead) -> bool {
        let candidate = self.candidate(found, Access::Read, lead);
        match self.builder.checks().check(&candidate) {
            Ok(()) => return true,
            Err(Reason::PlantedLink(link)) => {
                self.point_out(
                    found,
                    format!("a command could have planted the link {link}"),
                );
            }
            Err(reason) => tracing::debug!("{}: {reason}", show(&found.path)),
        }
        false
    }

    /// A policy may name one file in a directory of credentials. `reading.rs` decides
    /// whether anything else may.
    pub fn candidate(&self, found: &Resolved, access: Access, lead: Lead) -> Candidate {
        Candidate {
            target: found.clone(),
            access,
            origin: self.origin(lead),
            purpose: Purpose::Requested,
        }
    }

    /// Whoever wrote the table, what it leads to is held to the checks of a built-in policy.
    pub fn origin(&self, lead: Lead) -> Origin {
        let tool = self.tool(lead);
        match tool.table.syntax {
            Syntax::Git => Origin::new(Layer::BuiltIn, Source::Git),
            _ => Origin::new(Layer::BuiltIn, tool.origin.source.clone()),
        }
    }
}
