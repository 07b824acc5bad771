//! Finding a program on PATH.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::Caller;
use crate::base::os_text::OsText;
use crate::base::resolve::existing;
use crate::base::status;

pub const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const LAUNCHER_NAME: &str = "inbounds";
/// The shim of a command that has no policy leads to the launcher through a link of this name. Under
/// any other unknown name, the launcher is only an alias for itself.
pub const SHIM_MARKER: &str = ".inbounds-shim";

#[derive(Clone, Debug, thiserror::Error)]
pub enum SearchError {
    #[error("{0}: command not found; install it, or check PATH")]
    NotOnPath(OsText),
    #[error("{name}: command not found, looking from {dir}")]
    NotAtPath { name: OsText, dir: OsText },
    #[error("{0} is a directory, not a command; to work in it, use --cwd")]
    Directory(OsText),
    #[error("{0} is not executable; check its mode")]
    NotExecutable(OsText),
}

impl SearchError {
    pub fn status(&self) -> u8 {
        match self {
            Self::NotOnPath(_) | Self::NotAtPath { .. } => status::NOT_FOUND,
            Self::Directory(_) | Self::NotExecutable(_) => status::NOT_EXECUTABLE,
        }
    }
}

/// The directories on PATH, as they are written there.
pub fn dirs(caller: &Caller) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(caller.env.get("PATH").unwrap_or(OsStr::new(DEFAULT_PATH)))
}

/// Finds `name` as a shell in `start_dir` would. It passes over shims on PATH, which would only
/// start the launcher again.
pub fn find(caller: &Caller, name: &OsStr, start_dir: &Path) -> Result<PathBuf, SearchError> {
    if name.as_bytes().contains(&b'/') {
        return find_at(name, start_dir);
    }
    let mut not_executable = None;
    for dir in dirs(caller) {
        let candidate = start_dir.join(dir).join(name);
        if !candidate.is_file() || is_shim(caller, &candidate) {
            continue;
        }
        if is_executable(&candidate) {
            return Ok(candidate);
        }
        not_executable.get_or_insert(candidate);
    }
    match not_executable {
        Some(path) => Err(SearchError::NotExecutable(OsText::from(&path))),
        None => Err(SearchError::NotOnPath(name.into())),
    }
}

fn find_at(name: &OsStr, start_dir: &Path) -> Result<PathBuf, SearchError> {
    let path = start_dir.join(name);
    match path.metadata() {
        Ok(meta) if meta.is_file() && is_executable(&path) => Ok(path),
        Ok(meta) if meta.is_dir() => Err(SearchError::Directory(OsText::from(&path))),
        Ok(_) => Err(SearchError::NotExecutable(OsText::from(&path))),
        Err(_) => Err(SearchError::NotAtPath {
            name: name.into(),
            dir: start_dir.into(),
        }),
    }
}

pub fn is_executable(path: &Path) -> bool {
    access(path, AccessFlags::X_OK).is_ok()
}

/// Whether `path` is a shim: a link to a launcher, under another name.
pub fn is_shim(caller: &Caller, path: &Path) -> bool {
    if path
        .file_name()
        .is_none_or(|name| name == LAUNCHER_NAME || name == SHIM_MARKER)
    {
        return false;
    }
    let Ok(target) = path.read_link() else {
        return false;
    };
    // The first two tests also recognise a shim whose launcher has been removed.
    target.ends_with(SHIM_MARKER)
        || is_launcher(caller, &target)
        || existing(path).is_some_and(|end| is_launcher(caller, &end.path))
}

fn is_launcher(caller: &Caller, path: &Path) -> bool {
    path.ends_with(LAUNCHER_NAME) || caller.launcher.as_deref() == Some(path)
}
