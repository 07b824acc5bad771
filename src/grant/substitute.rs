//! A file that the command reads in place of one of the user's.

use std::path::PathBuf;

use crate::model::Source;

/// Only mounts can put it in place. The original gets no rule, and so stays closed.
pub struct Substitute {
    /// The original: a resolved path that has passed the checks for reading.
    pub path: PathBuf,
    pub contents: Vec<u8>,
    pub source: Source,
}
