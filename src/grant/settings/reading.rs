//! Reading a settings file: to copy it without its secrets, or only for what it names.

use std::fs::Metadata;
use std::io::Read;
use std::path::Path;

use super::contents::Contents;
use super::finder::{Finder, MAX_DEPTH, MAX_FILES};
use super::lead::{Expected, Lead, Role};
use crate::base::files::{self, FileError, SMALL_FILE};
use crate::base::git::config;
use crate::base::paths::{has_extension, upwards, within};
use crate::base::resolve::Resolved;
use crate::base::scrub::script::is_certificates;
use crate::base::secrets::lists_public_keys;
use crate::base::text::{show, without_bom};
use crate::model::Source;
use crate::policy::schema::settings::Syntax;

/// What is readable anyway is searched only up to this size.
const MAX_READABLE_BYTES: u64 = 32 << 10;
/// A command may have written a project's files, so they get less time: for prose or certificates,
/// for any other file, and for all of them.
const MAX_PROJECT_TEXT_BYTES: usize = 256 << 10;
const MAX_PROJECT_FILE_BYTES: usize = 64 << 10;
const MAX_PROJECT_BYTES: usize = 512 << 10;
/// A file is binary if it has a zero among this many bytes at its start.
const HEAD_BYTES: u64 = 512;

impl Finder<'_, '_> {
    /// The contents of a file that no rule covers, without their secrets.
    pub fn read_closed(
        &mut self,
        path: &Path,
        found: &mut Resolved,
        lead: Lead,
    ) -> Option<(Contents, Metadata)> {
        let syntax = match lead.role {
            Role::Named => Syntax::Text,
            _ => self.tool(lead).table.syntax,
        };
        let (bytes, meta) = match read_text(found, self.size_limit(syntax, lead)) {
            Ok((Some(bytes), meta)) => (bytes, meta),
            _ if lead.expected == Expected::Certificate => return None,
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
        if lead.project.is_some() {
            self.project_bytes_read += bytes.len();
        }
        let contents = Contents::as_they_are(bytes, syntax);
        if lead.expected == Expected::Certificate && !is_certificates(&contents.text) {
            return None;
        }
        if let Err(why) = self.may_be_copied(found, &contents, lead) {
            self.point_out(found, why.into());
            return None;
        }
        let names = [path, &found.path];
        Some((contents.without_secrets(self.variables, names), meta))
    }

    fn size_limit(&self, syntax: Syntax, lead: Lead) -> u64 {
        if lead.project.is_none() {
            return SMALL_FILE;
        }
        let for_one = match syntax {
            Syntax::Text => MAX_PROJECT_TEXT_BYTES,
            _ => MAX_PROJECT_FILE_BYTES,
        };
        for_one.min(MAX_PROJECT_BYTES.saturating_sub(self.project_bytes_read)) as u64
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
    pub fn search_readable(&mut self, path: &Path, mut found: Resolved, lead: Lead) {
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
            if self.is_granted_in_passing(&found.path)
                && contents
                    .without_secrets(self.variables, [path, &found.path])
                    .had_secret
            {
                self.exposed.push(found.path);
            }
        }
    }

    /// Whether `path` is readable as part of an installation, or of a directory that settings name.
    fn is_granted_in_passing(&self, path: &Path) -> bool {
        let mut rules = upwards(path).flat_map(|dir| self.builder.rules.on(dir));
        rules.any(|rule| matches!(rule.granted().source, Source::Tools | Source::Install))
            || self.granted_dirs.iter().any(|dir| within(path, dir))
    }

    /// A grant of a directory cannot leave out one file, and may have come after the file was read.
    pub fn point_out_exposed(&mut self) {
        for file in &self.settings.files {
            if file.contents.had_secret && self.builder.rules.can_read(&file.found.path) {
                self.exposed.push(file.found.path.clone());
            }
        }
        for path in &self.exposed {
            if !self.is_hidden(path) && !self.builder.caller.is_nested() {
                let path = show(path);
                self.builder.notices.push(format!(
                    "{path} holds a secret, which the command can read, as the file lies among \
                     your tools; move the secret out of it"
                ));
            }
        }
    }
}

/// A file that is binary, or in UTF-16, has no text.
fn read_text(found: &mut Resolved, limit: u64) -> Result<(Option<Vec<u8>>, Metadata), FileError> {
    let file = found.clone().despite_saving(|| found.open_and_update())?;
    let meta = file.metadata()?;
    let bytes = match files::read_opened(&file, limit) {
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
