//! A change that was made in a private view, and that only the user can carry out.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

use crate::base::digest::fingerprint;
use crate::base::git::document::Key;
use crate::base::git::named::Named;
use crate::base::os_text::OsText;
use crate::state::review::Snapshot;

#[derive(Debug)]
pub enum Subject {
    Setting(Key),
    /// By its path from the directory of hooks.
    Hook(OsText),
}

#[derive(Debug)]
pub struct Held {
    pub subject: Subject,
    /// The real file that it belongs in.
    pub file: PathBuf,
    /// The hook, or the setting's lines, outside and inside.
    pub outside: Option<Snapshot>,
    pub inside: Option<Snapshot>,
    /// The files that git would run or read because of the setting, as it gives them.
    pub names: Vec<Named>,
    /// The user has accepted that it is held.
    pub is_accepted: bool,
}

/// Which changes are carried out besides the inert ones.
#[derive(Clone, Copy)]
pub enum Approval<'a> {
    Nothing,
    Named(&'a [OsString]),
    Everything,
}

impl Subject {
    pub fn is_called(&self, name: &OsStr) -> bool {
        match self {
            Self::Setting(key) => key.is_called(name),
            Self::Hook(path) => path.0 == name,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Setting(key) => key.fmt(f),
            Self::Hook(path) => path.fmt(f),
        }
    }
}

impl Held {
    /// It is another one if the command changes the value again.
    pub(super) fn fingerprint(&self) -> String {
        let identity = (
            OsText::from(&self.file),
            self.subject.to_string(),
            &self.inside,
        );
        fingerprint(&serde_json::to_vec(&identity).unwrap_or_default())
    }
}

impl Approval<'_> {
    pub(super) fn covers(self, subject: &Subject) -> bool {
        match self {
            Self::Nothing => false,
            Self::Named(names) => names.iter().any(|name| subject.is_called(name)),
            Self::Everything => true,
        }
    }
}
