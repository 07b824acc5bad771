//! Resolving a directory that the user has named.

use std::fmt;
use std::io;
use std::path::Path;

use crate::base::os_text::OsText;
use crate::base::resolve::{Resolved, resolve};

/// The start of every message about a path that is refused: what was given, and what it leads to.
#[derive(Clone, Debug)]
pub struct RefusedPath {
    /// The option with its value, or the place in a policy.
    label: String,
    pub path: OsText,
    first_link: Option<OsText>,
}

impl RefusedPath {
    pub fn new(label: impl fmt::Display, found: &Resolved) -> Self {
        Self {
            label: label.to_string(),
            path: OsText::from(&found.path),
            first_link: found.links.first().map(OsText::from),
        }
    }
}

impl fmt::Display for RefusedPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // The path is not shown twice if it was typed in full.
        let typed_in_full = self.label.strip_suffix(&format!(" {}", self.path));
        let label = typed_in_full.unwrap_or(&self.label);
        write!(f, "{label}: refusing {}", self.path)?;
        match &self.first_link {
            Some(link) => write!(f, " (reached through the link {link})"),
            None => Ok(()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DirectoryError {
    #[error("{label}: cannot use {path}: {cause}")]
    Unresolvable {
        label: String,
        path: OsText,
        cause: io::Error,
    },
    #[error("{0}: it does not exist; check the spelling, or create it first")]
    Missing(RefusedPath),
    #[error("{0}: it is not a directory; name one, or use --read for a file")]
    NotADirectory(RefusedPath),
}

/// Resolves absolute `path`, which must be a directory. `label` says where it came from.
pub fn directory(label: impl fmt::Display, path: &Path) -> Result<Resolved, DirectoryError> {
    let found = resolve(path).map_err(|cause| DirectoryError::Unresolvable {
        label: label.to_string(),
        path: path.into(),
        cause,
    })?;
    if !found.exists() {
        return Err(DirectoryError::Missing(RefusedPath::new(label, &found)));
    }
    if !found.is_dir() {
        return Err(DirectoryError::NotADirectory(RefusedPath::new(
            label, &found,
        )));
    }
    Ok(found)
}
