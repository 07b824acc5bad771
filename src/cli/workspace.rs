//! The `--cwd` of the subcommands that look after a workspace's files in the store.

use std::path::{Path, PathBuf};

use super::Error;
use crate::base::resolve::resolve;
use crate::host::Caller;

/// A workspace that need not exist. One that is gone may still have files in the store, and may
/// have had other directories that are not gone.
pub struct NamedWorkspace {
    /// The absolute path, with its links still in it.
    pub written: PathBuf,
    pub resolved: PathBuf,
}

impl NamedWorkspace {
    pub fn find(cwd: Option<&Path>, caller: &Caller) -> Result<Self, Error> {
        let written = caller.absolute("--cwd", cwd.unwrap_or(Path::new(".")))?;
        let resolved = resolve(&written).map_err(|cause| Error::file(&written, cause))?;
        Ok(Self {
            written,
            resolved: resolved.path,
        })
    }
}
