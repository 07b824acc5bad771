//! What the command finds in place of one of the user's files or directories.

use std::path::PathBuf;

use crate::base::resolve::Resolved;
use crate::model::Source;

/// Only mounts can put it in place. The original gets no rule, and so stays closed.
pub struct Substitute {
    /// The original: a resolved path that has passed the checks for reading.
    pub path: PathBuf,
    pub contents: Vec<u8>,
    pub source: Source,
}

/// A private directory that mounts show, for the command to write, in place of one of the user's.
pub struct Redirect {
    pub original: Resolved,
    /// It is made if it is missing.
    pub to: PathBuf,
    pub source: Source,
}
