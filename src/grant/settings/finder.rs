//! Checking and reading each settings file, once.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::variables::Variables;
use super::words::ShellVariables;
use super::{Route, SettingsFile, Use, UserSettings};
use crate::base::files::{self, FileError, SMALL_FILE};
use crate::base::git::config;
use crate::base::mentions::Keys;
use crate::base::paths::{has_extension, within};
use crate::base::pattern::{self, has_wildcard};
use crate::base::resolve::Resolved;
use crate::base::scrub::script::is_certificates;
use crate::base::secrets::lists_public_keys;
use crate::base::text::{show, without_bom};
use crate::grant::Reason;
use crate::grant::admit::{Candidate, Purpose};
use crate::grant::builder::Builder;
use crate::model::{Access, Layer, Origin, Source};
use crate::policy::ToolSettings;
use crate::policy::schema::settings::Syntax;

/// How many files one launch reads, and how many bytes of them.
const MAX_FILES: usize = 1000;
const MAX_BYTES: usize = 2 << 20;
/// How deeply includes may nest. This is git's limit.
const MAX_DEPTH: usize = 10;
/// What is readable anyway is searched for names only up to this size.
const MAX_READABLE_BYTES: u64 = 32 << 10;
/// A file is binary if it has a zero among this many bytes at its start.
const HEAD_BYTES: u64 = 512;
const MAX_NOTICES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Listed,
    /// More settings in the tool's syntax.
    Included,
    /// Some other file or directory that the tool reads.
    Named,
}

/// How the search has come to a path.
#[derive(Clone, Copy)]
pub struct Lead<'r> {
    /// An index into the policy's `settings`.
    pub tool: usize,
    pub role: Role,
    /// A variable, a setting or the place of the workspace has chosen the path, not just the policy.
    pub is_moved: bool,
    /// A repository's files come from its authors, so they may lead to nothing outside it.
    pub repository: Option<&'r Path>,
    pub depth: usize,
}

impl Lead<'_> {
    pub fn listed_by(tool: usize) -> Self {
        Self {
            tool,
            role: Role::Listed,
            is_moved: false,
            repository: None,
            depth: 0,
        }
    }
}

pub struct Finder<'f, 'b> {
    pub builder: &'f mut Builder<'b>,
    pub variables: Variables<'b>,
    /// What the shells' start-up files have set so far.
    pub shell_variables: ShellVariables,
    pub settings: UserSettings,
    hidden: &'f [PathBuf],
    /// Each file that has been read, with its index if it has a copy.
    read: BTreeMap<PathBuf, Option<usize>>,
    bytes_read: usize,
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
            closed: BTreeMap::new(),
        }
    }

    /// A path that one lead could not open may have been opened by another.
    pub fn finish(mut self) -> UserSettings {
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
        if !within(&found.path, Path::new("/etc")) && !self.is_hidden(found) {
            self.closed.entry(found.path.clone()).or_insert(why);
        }
    }

    fn is_hidden(&self, found: &Resolved) -> bool {
        self.hidden.iter().any(|dir| within(&found.path, dir))
    }

    /// Visits what fits the absolute `pattern`.
    pub fn visit_pattern(&mut self, pattern: &Path, lead: Lead) {
        let paths = pattern::search(Path::new("/"), pattern, &mut Vec::new());
        for path in paths.iter().take(MAX_FILES) {
            self.visit(path, lead, Route::Fixed);
        }
        if has_wildcard(pattern) {
            self.grant_listing(pattern, &paths, lead);
        }
    }

    /// A tool finds what fits a pattern by listing the directory. That also shows every name
    /// beneath it, so it is not granted for a home.
    pub fn grant_listing(&mut self, pattern: &Path, paths: &[PathBuf], lead: Lead) {
        let mut fixed = pattern.ancestors().filter(|dir| !has_wildcard(dir));
        let dir = fixed
            .next()
            .and_then(|dir| self.builder.resolver.existing(dir));
        if let Some(dir) = dir.filter(|dir| !paths.is_empty() && self.may_lead_to(dir, lead))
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

    /// Returns the index of the file at `path`, if the command is to get a copy of it.
    pub fn visit(&mut self, path: &Path, lead: Lead, mut route: Route) -> Option<usize> {
        let found = self.builder.resolver.existing(path)?;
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
            if lead.role != Role::Included && self.passes_checks(&found, lead) {
                self.builder.derive(&found, self.origin(lead).source);
            }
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

        let (contents, meta) = self.read_closed(&mut found, lead)?;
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
    fn may_lead_to(&mut self, found: &Resolved, lead: Lead) -> bool {
        if let Some(repository) = lead.repository
            && !within(&found.path, repository)
        {
            let why = format!("only the repository {} leads to it", show(repository));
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
        !within(&found.path, Path::new("/etc")) && !self.is_hidden(found)
    }

    /// Whether a file is the user's or root's. In an outer launch root's seem to be nobody's, and
    /// nothing can be opened that the launch has not opened.
    pub fn is_users(&self, meta: &Metadata) -> bool {
        let caller = self.builder.caller;
        meta.uid() == 0 || meta.uid() == caller.uid.as_raw() || caller.is_nested()
    }

    fn passes_checks(&mut self, found: &Resolved, lead: Lead) -> bool {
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

    /// A policy may name one file in a directory of credentials. [`Self::may_be_copied`] decides
    /// whether anything else may.
    fn candidate(&self, found: &Resolved, access: Access, lead: Lead) -> Candidate {
        Candidate {
            target: found.clone(),
            access,
            origin: self.origin(lead),
            purpose: Purpose::Requested,
        }
    }

    /// Whoever wrote the table, what it leads to is held to the checks of a built-in policy.
    fn origin(&self, lead: Lead) -> Origin {
        let tool = self.tool(lead);
        match tool.table.syntax {
            Syntax::Git => Origin::new(Layer::BuiltIn, Source::Git),
            _ => Origin::new(Layer::BuiltIn, tool.origin.source.clone()),
        }
    }

    /// The contents of a file that no rule covers, without their secrets.
    fn read_closed(&mut self, found: &mut Resolved, lead: Lead) -> Option<(Contents, Metadata)> {
        let (bytes, meta) = match read_text(found) {
            Ok((Some(bytes), meta)) => (bytes, meta),
            Ok((None, _)) if lead.role == Role::Named => {
                // A library, an archive or a store of certificates.
                self.builder.derive(found, self.origin(lead).source);
                self.point_out(found, "it lies among credentials".into());
                return None;
            }
            Ok((None, _)) => {
                self.point_out(
                    found,
                    "it is not text that can be searched for secrets".into(),
                );
                return None;
            }
            // The tool could not read it either.
            Err(FileError::Io(_)) => return None,
            Err(cause) => {
                self.point_out(found, cause.to_string());
                return None;
            }
        };
        self.bytes_read += bytes.len();
        let syntax = match lead.role {
            Role::Named => Syntax::Text,
            _ => self.tool(lead).table.syntax,
        };
        let contents = Contents::as_they_are(bytes, syntax);
        if let Err(why) = self.may_be_copied(found, &contents, lead) {
            self.point_out(found, why.into());
            return None;
        }
        Some((contents.without_secrets(self.variables), meta))
    }

    /// A setting must not make some other kind of file readable, such as a key.
    fn may_be_copied(
        &self,
        found: &Resolved,
        contents: &Contents,
        lead: Lead,
    ) -> Result<(), &'static str> {
        let is_chosen_by_policy = lead.role != Role::Named && !lead.is_moved;
        let is_public = has_extension(&found.path, "pub")
            || is_certificates(&contents.text)
            || lists_public_keys(&contents.text);
        if !is_chosen_by_policy && !is_public && self.builder.blocked.is_credential(&found.path) {
            return Err("it lies among credentials");
        }
        if contents.syntax == Syntax::Git
            && lead.role == Role::Included
            && !is_git_config(&contents.text)
        {
            return Err("git's configuration includes it, but it holds no settings");
        }
        Ok(())
    }

    /// A file that is readable anyway may still name some that are not.
    fn search_readable(&mut self, path: &Path, mut found: Resolved, lead: Lead) {
        let table = &self.tool(lead).table;
        let home = self.builder.caller.home.as_deref();
        let is_in_home = home.is_some_and(|home| within(&found.path, home));
        let may_name_files = match lead.role {
            Role::Listed => table.needs_variables || !self.keys(lead).are_none(),
            Role::Included => is_in_home || table.syntax == Syntax::Git,
            Role::Named => false,
        };
        if !may_name_files
            || !found.is_file()
            || lead.depth > MAX_DEPTH
            || self.read.len() >= MAX_FILES
        {
            return;
        }
        self.read.insert(found.path.clone(), None);
        if let Ok(file) = found.open_and_update()
            && let Ok(meta) = file.metadata()
            && let Ok(bytes) = files::read_opened(&file, MAX_READABLE_BYTES)
        {
            let contents = Contents::as_they_are(bytes, table.syntax);
            self.follow(path, &found, &meta, &contents, lead, None);
        }
    }
}

/// A file that is binary, or in UTF-16, has no text.
fn read_text(found: &mut Resolved) -> Result<(Option<Vec<u8>>, Metadata), FileError> {
    let file = found.clone().despite_saving(|| found.open_and_update())?;
    let meta = file.metadata()?;
    let bytes = match files::read_opened(&file, SMALL_FILE) {
        Err(cause @ FileError::TooLarge { .. }) => {
            let mut head = Vec::new();
            file.take(HEAD_BYTES).read_to_end(&mut head)?;
            return if head.contains(&0) {
                Ok((None, meta))
            } else {
                Err(cause)
            };
        }
        bytes => bytes?,
    };
    Ok(((!bytes.contains(&0)).then_some(bytes), meta))
}

fn is_git_config(text: &str) -> bool {
    let is_blank = |line: &[u8]| matches!(line.trim_ascii(), [] | [b'#' | b';' | b'[', ..]);
    let mut lines = without_bom(text.as_bytes()).split(|&byte| byte == b'\n');
    lines.all(is_blank) || !config::parse(text.as_bytes()).is_empty()
}
