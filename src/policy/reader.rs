//! Turning the strings of one section of a policy file into paths, patterns and hosts.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nix::unistd::User;

use super::agent_files::HOME_ID;
use super::expand::{ExpandError, LookUp, expand};
use super::schema::{Section, Text};
use super::{Method, PathPattern, Placement, PolicyError, PolicyFile, Problem, Scope};
use crate::base::examine::{self, Examined};
use crate::base::paths::is_relative_name;
use crate::base::pattern::matches;
use crate::base::resolve::existing;
use crate::model::{HostPattern, Layer, Origin};
use crate::state::PrivateDir;

/// How many entries of a private directory are checked for having lost their originals.
const MAX_LEFT_ENTRIES: usize = 1024;

/// What happens to a string that names an unset variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfUnset {
    Skip,
    Refuse,
}

/// The methods return `None` for a string that is skipped.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub file: &'a PolicyFile,
    pub scope: Scope<'a>,
    pub if_unset: IfUnset,
}

impl Reader<'_> {
    pub fn with(self, if_unset: IfUnset) -> Self {
        Self { if_unset, ..self }
    }

    pub fn error(&self, text: &Text, problem: Problem) -> PolicyError {
        self.file.error(text.offset, problem)
    }

    pub fn origin(&self, text: &Text) -> Origin {
        let mut origin = Origin::new(self.file.layer, self.file.source());
        if self.file.path.is_some() {
            origin.label = Some(self.file.place(text.offset));
        }
        origin
    }

    /// The directory that relative paths start from. A built-in policy has none.
    pub fn base_dir(&self) -> Option<&Path> {
        self.file.path.as_ref()?.parent()
    }

    /// Whether the conditions of `section` hold.
    pub fn applies(&self, section: &Section) -> Result<bool, PolicyError> {
        if section.root == Some(!self.scope.caller.uid.is_root()) {
            return Ok(false);
        }
        let credentials = self.scope.credentials;
        if section
            .credentials_are
            .is_some_and(|mode| mode != credentials)
        {
            return Ok(false);
        }
        if let Some(name) = &section.set
            && self.scope.caller.env.get(name).is_none()
        {
            return Ok(false);
        }
        if let Some(text) = &section.exists
            && !self.exists(text)?
        {
            return Ok(false);
        }
        match &section.missing {
            Some(text) => Ok(!self.exists(text)?),
            None => Ok(true),
        }
    }

    fn exists(&self, text: &Text) -> Result<bool, PolicyError> {
        let Some(path) = self.with(IfUnset::Skip).path(text)? else {
            return Ok(false);
        };
        Ok(within_reach(examine::outcome(&path, path.metadata()))?.is_some())
    }

    /// `text` with its variables expanded.
    pub fn expanded(&self, text: &Text, look_up: LookUp) -> Result<Option<OsString>, PolicyError> {
        // The command can write the project file, and a refusal would then show it a dropped
        // secret.
        if self.file.layer == Layer::Project && text.value.contains("${") {
            return Err(self.error(text, Problem::VariableInProject));
        }
        let problem = match expand(&text.value, look_up) {
            Ok(value) if value.as_encoded_bytes().contains(&0) => Problem::Nul,
            Ok(value) => return Ok(Some(value)),
            Err(ExpandError::Unset(_)) if self.if_unset == IfUnset::Skip => return Ok(None),
            Err(ExpandError::Unset(name)) => Problem::UnsetVariable(name.as_str().into()),
            Err(ExpandError::Unclosed) => Problem::UnclosedVariable,
        };
        Err(self.error(text, problem))
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        match self.directory(name) {
            Some(dir) => dir.map(OsString::from),
            None => self.scope.caller.env.get(name).map(OsStr::to_owned),
        }
    }

    /// If `name` stands for a directory and not for a variable, that directory, if there is one.
    pub fn directory(&self, name: &str) -> Option<Option<PathBuf>> {
        let Scope { caller, store, .. } = self.scope;
        Some(match name {
            "~" => caller.home.clone(),
            "cache" => store.private_dir(PrivateDir::Cache),
            "state" => store.private_dir(PrivateDir::State),
            "login" if self.scope.keeps_outer_login => None,
            "login" => store.private_dir(PrivateDir::Login(&self.file.name)),
            HOME_ID => Some(self.home_id().into()),
            _ => return None,
        })
    }

    /// A path as it is written, which may be relative.
    fn written_path(&self, text: &Text) -> Result<Option<PathBuf>, PolicyError> {
        if text.value.trim().is_empty() {
            return Err(self.error(text, Problem::BlankPath));
        }
        if let [b'$', b'A'..=b'Z', ..] = text.value.as_bytes() {
            return Err(self.error(text, Problem::VariableWithoutBraces));
        }
        let path = self.expanded(text, &|name| self.variable(name))?;
        Ok(path.filter(|path| !path.is_empty()).map(PathBuf::from))
    }

    /// An absolute path. A built-in policy has no directory, so it skips a variable's relative
    /// value.
    pub fn path(&self, text: &Text) -> Result<Option<PathBuf>, PolicyError> {
        let Some(mut path) = self.written_path(text)? else {
            return Ok(None);
        };
        if let Some(base) = self.base_dir() {
            path = base.join(path);
        }
        Ok(path.is_absolute().then_some(path))
    }

    /// A path that must lie in one of the launch's private directories.
    pub fn private_path(&self, text: &Text) -> Result<Option<PathBuf>, PolicyError> {
        match self.path(text)? {
            Some(path) if !self.scope.store.is_private(&path) => {
                Err(self.error(text, Problem::TargetNotPrivate))
            }
            path => Ok(path),
        }
    }

    /// A path in a ceiling. The user chooses the variables, so `~` comes from the user database.
    pub fn ceiling_path(&self, text: &Text) -> Result<PathBuf, PolicyError> {
        let look_up = |name: &str| match name {
            "~" => self.scope.caller.account_home.clone().map(OsString::from),
            _ => None,
        };
        match expand(&text.value, &look_up) {
            Ok(path) => Ok(self.base_dir().unwrap_or(Path::new("/")).join(path)),
            Err(_) => Err(self.error(text, Problem::VariableInCeiling)),
        }
    }

    /// Where `text` leads for a user who has set no variable, and whose name and home are those in
    /// the user database.
    pub fn usual_path(&self, text: &Text) -> Option<PathBuf> {
        let caller = self.scope.caller;
        let look_up = |name: &str| match name {
            "~" | "HOME" => Some(existing(caller.account_home.as_ref()?)?.path.into()),
            "USER" | "LOGNAME" => Some(User::from_uid(caller.uid).ok()??.name.into()),
            _ => None,
        };
        let path = expand(&text.value, &look_up).ok()?;
        Some(self.base_dir().unwrap_or(Path::new("/")).join(path))
    }

    pub fn patterns(&self, texts: &[Text]) -> Result<Vec<PathPattern>, PolicyError> {
        let mut patterns = Vec::with_capacity(texts.len());
        for text in texts {
            if let Some(pattern) = self.written_path(text)? {
                patterns.push(PathPattern {
                    pattern,
                    base: self.base_dir().map(Path::to_owned),
                    origin: self.origin(text),
                });
            }
        }
        Ok(patterns)
    }

    pub fn hosts(&self, texts: &[Text]) -> Result<Vec<HostPattern>, PolicyError> {
        let mut hosts = Vec::new();
        for text in texts {
            let host = text.value.parse();
            hosts.push(host.map_err(|cause| self.error(text, Problem::Host(cause)))?);
        }
        Ok(hosts)
    }

    /// The files that a `[[copy]]` or a `[[link]]` stands for.
    pub fn placements(
        &self,
        source: &Text,
        target: &Text,
        entries: &[Text],
        method: &Method,
    ) -> Result<Vec<Placement>, PolicyError> {
        let (Some(from), Some(to)) = (self.path(source)?, self.path(target)?) else {
            return Ok(Vec::new());
        };
        if !self.scope.store.is_private(&to) {
            return Err(self.error(target, Problem::TargetNotPrivate));
        }
        let placement = |from, to| Placement {
            from,
            to,
            method: method.clone(),
            origin: self.origin(source),
        };
        if entries.is_empty() {
            return Ok(vec![placement(from, to)]);
        }
        let mut placements = Vec::new();
        for name in self.entry_names(entries, &from, &to)? {
            placements.push(placement(from.join(&name), to.join(&name)));
        }
        Ok(placements)
    }

    /// The relative paths that fit `entries` in `from` or in `to`.
    fn entry_names(
        &self,
        entries: &[Text],
        from: &Path,
        to: &Path,
    ) -> Result<BTreeSet<PathBuf>, PolicyError> {
        let mut names = BTreeSet::new();
        for entry in entries {
            let pattern = Path::new(&entry.value);
            if !is_relative_name(pattern) {
                return Err(self.error(entry, Problem::BadEntry));
            }
            let originals = match matches(from, pattern) {
                // An outer launch decides what a nested one can list.
                Err(_) if self.scope.caller.is_nested() => Vec::new(),
                originals => originals?,
            };
            for path in originals {
                names.extend(path.strip_prefix(from).map(Path::to_owned));
            }
            // A name that only `to` has may be a link whose original is gone. Such a link grants
            // nothing, and a command that closes its own directory must not stop later launches.
            let left = matches(to, pattern).unwrap_or_default();
            for path in left.into_iter().take(MAX_LEFT_ENTRIES) {
                names.extend(path.strip_prefix(to).map(Path::to_owned));
            }
        }
        Ok(names)
    }
}

/// What lies in another user's closed directory is as good as absent, to every command too.
pub fn within_reach<T>(examined: Examined<T>) -> Examined<T> {
    match examined {
        Err(unexamined) if unexamined.is_out_of_reach() => Ok(None),
        examined => examined,
    }
}
