//! Following the settings that name a file.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::contents::{Contents, Encoding};
use super::finder::Finder;
use super::lead::{Expected, Lead, Role};
use super::words::{Context, Value};
use super::{Include, Route};
use crate::base::git::named::expand as expand_as_git;
use crate::base::mentions;
use crate::base::paths::has_extension;
use crate::base::pattern::has_wildcard;
use crate::base::resolve::Resolved;
use crate::base::scrub::git;
use crate::base::shell_script::is_in_name;
use crate::base::text::show;
use crate::policy::schema::settings::Syntax;

/// How many paths one file may name.
pub const MAX_NAMED: usize = 256;

/// The file whose settings are followed.
pub struct Naming<'a> {
    path: &'a Path,
    found: &'a Resolved,
    encoding: Encoding,
    pub lead: Lead<'a>,
    /// Its index, if it has a copy.
    index: Option<usize>,
    meta: &'a Metadata,
    /// Most files name nothing, so this is worked out only when it is needed.
    is_believed: OnceCell<bool>,
    named: usize,
    includes: Vec<Include>,
}

impl Finder<'_, '_> {
    /// Visits what the file at `path` names, and returns where it includes others.
    pub fn follow(
        &mut self,
        path: &Path,
        found: &Resolved,
        meta: &Metadata,
        contents: &Contents,
        lead: Lead,
        index: Option<usize>,
    ) -> Vec<Include> {
        if self.tool(lead).table.needs_variables {
            self.blank_dropped_variables(&contents.text);
        }
        if lead.role == Role::Named || self.keys(lead).are_none() {
            return Vec::new();
        }
        let mut naming = Naming {
            path,
            found,
            encoding: contents.encoding,
            lead,
            index,
            meta,
            is_believed: OnceCell::new(),
            named: 0,
            includes: Vec::new(),
        };
        match contents.syntax {
            Syntax::Shell => self.follow_shell(&contents.text, &mut naming),
            Syntax::Git => self.follow_git(&contents.text, &mut naming),
            Syntax::Entries | Syntax::Text => self.follow_entries(&contents.text, &mut naming),
        }
        naming.includes
    }

    /// Whether no command and no other user could have written the file.
    pub fn believes(&self, naming: &Naming) -> bool {
        let ask = || self.is_users(naming.meta) && self.builder.trust.believes(naming.found);
        *naming.is_believed.get_or_init(ask)
    }

    /// Visits what the options in a variable's `value` name.
    pub fn follow_options(&mut self, value: &OsStr, lead: Lead) {
        let options = Contents::as_they_are(value.as_bytes().to_vec(), Syntax::Text);
        for mention in mentions::find(&options.text, self.keys(lead)) {
            let role = if mention.is_include {
                Role::Included
            } else {
                Role::Named
            };
            let path = self.as_tool_finds(path_of(options.encoding.encode(&mention.value)), None);
            if path.is_absolute() {
                self.visit(
                    &path,
                    Lead {
                        role,
                        expected: Expected::by(&mention.key),
                        is_moved: true,
                        ..lead
                    },
                    Route::Fixed,
                );
            }
        }
    }

    fn blank_dropped_variables(&mut self, text: &str) {
        for reference in text.split("${").skip(1) {
            let name = reference.split(|character| !is_in_name(character)).next();
            let name = name.unwrap_or_default();
            if self.variables.is_dropped(name) && !self.variables.is_forbidden(name) {
                self.settings.blanked.insert(name.into());
            }
        }
    }

    fn follow_entries(&mut self, text: &str, naming: &mut Naming) {
        for mention in mentions::find(text, self.keys(naming.lead))
            .into_iter()
            .take(MAX_NAMED)
        {
            for value in self.expand(&mention.value, naming) {
                let path = path_of(value);
                // A bare word such as `true` must not be taken for a directory beside the file.
                let is_bare = path.components().count() < 2 && path.extension().is_none();
                if mention.is_include || !is_bare {
                    let span = Some(mention.span.clone());
                    self.visit_named(&mention.key, path, span, naming);
                }
            }
        }
    }

    fn follow_git(&mut self, text: &str, naming: &mut Naming) {
        let keys = self.keys(naming.lead);
        for line in git::lines(text) {
            let Some(setting) = line.setting else {
                continue;
            };
            let Some(is_include) = keys.is_include(&setting.key) else {
                continue;
            };
            let value = naming.encoding.encode(&setting.value.to_string_lossy());
            let mut path = expand_as_git(
                OsStr::from_bytes(&value),
                self.builder.caller.home.as_deref(),
            );
            // With an agent, git needs only the public half of the key.
            if setting.key == "user.signingkey" && !has_extension(&path, "pub") {
                path.as_mut_os_string().push(".pub");
            }
            // Any other relative path is from the work tree.
            if is_include || path.is_absolute() {
                let value = line.body.split_once('=').map_or("", |(_, value)| value);
                let span = line.span.end - value.len()..line.span.end;
                self.visit_named(&setting.key, path, Some(span), naming);
            }
        }
    }

    pub fn expand(&self, word: &str, naming: &Naming) -> Vec<Value> {
        let context = Context {
            variables: self.variables,
            shell_variables: &self.shell_variables,
            file: naming.path,
            resolved_file: &naming.found.path,
        };
        context.expand(&naming.encoding.encode(word))
    }

    /// Visits the path that is `written` after `key`.
    pub fn visit_named(
        &mut self,
        key: &str,
        written: PathBuf,
        span: Option<Range<usize>>,
        naming: &mut Naming,
    ) {
        naming.named += 1;
        if naming.named > MAX_NAMED
            || written.as_os_str().is_empty()
            || self.steps.spend(&written).is_err()
        {
            return;
        }
        let is_relative = written.is_relative();
        let path = self.as_tool_finds(written, Some(naming.path));
        let is_include = self.keys(naming.lead).is_include(key) == Some(true);
        let blocked = &self.builder.blocked;
        let lead = Lead {
            role: if is_include {
                Role::Included
            } else {
                Role::Named
            },
            expected: Expected::by(key),
            // A policy that opens ssh's settings means those that they include too.
            is_moved: naming.lead.is_moved || !blocked.is_credential(naming.path),
            depth: naming.lead.depth + 1,
            ..naming.lead
        };
        if !self.believes(naming) {
            self.watch_named(&path, lead);
            return self.point_out_unbelieved(&path, naming);
        }
        if has_wildcard(&path) {
            return self.visit_pattern(&path, lead);
        }
        let route = match (naming.index, &span) {
            (Some(index), Some(_)) => Route::IncludedBy(index),
            _ => Route::Fixed,
        };
        let file = self.visit(&path, lead, route);
        if let Some(span) = span {
            naming.includes.push(Include {
                span,
                path,
                is_relative,
                file,
            });
        }
    }

    /// The path that a tool means by `written`, in the settings file `file` or in a variable.
    fn as_tool_finds(&self, written: PathBuf, file: Option<&Path>) -> PathBuf {
        let bytes = written.as_os_str().as_bytes();
        let bytes = bytes.strip_prefix(b"file://").unwrap_or(bytes);
        let dir = file.and_then(Path::parent).unwrap_or(Path::new(""));
        let path: PathBuf = dir.join(OsStr::from_bytes(bytes)).components().collect();
        let exists =
            |path: &PathBuf| path.is_absolute() && self.builder.resolver.existing(path).is_some();
        if exists(&path) {
            return path;
        }

        // Java's options for an agent follow an `=`, and Node adds the extension.
        let before_options = bytes.split(|&byte| byte == b'=').next().unwrap_or(bytes);
        let mut others = vec![dir.join(OsStr::from_bytes(before_options))];
        if let Some(extension) = file.and_then(Path::extension) {
            let mut longer = path.clone().into_os_string();
            longer.extend([OsStr::new("."), extension]);
            others.push(longer.into());
        }
        others
            .into_iter()
            .filter(|other| *other != path)
            .find(exists)
            .unwrap_or(path)
    }

    fn point_out_unbelieved(&mut self, path: &Path, naming: &Naming) {
        // Nobody must be talked into granting a key.
        if let Some(found) = self.builder.resolver.existing(path)
            && found.is_file_or_dir()
            && !self.builder.blocked.is_credential(&found.path)
        {
            let file = show(&naming.found.path);
            self.point_out(
                &found,
                format!("a command could have written {file}, which names it"),
            );
        }
    }
}

pub fn path_of(value: Value) -> PathBuf {
    OsString::from_vec(value).into()
}
