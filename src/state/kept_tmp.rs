//! The directories that launches have had as their /tmp, which are kept for the user.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use nix::sys::stat::{Mode, mkdirat};

use super::setup::Dirs;
use super::store::name_for_this_launch;
use super::{Store, modes};
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::files::open_exact;
use crate::base::paths::split_last;

const MAX_KEPT: usize = 1_000_000;
/// How far a launch's /tmp is searched. What the user is told of lies near its top.
const MAX_SEARCHED: usize = 1000;

impl Store {
    /// A directory that no other launch has.
    pub fn new_kept_tmp(&self) -> Option<PathBuf> {
        Some(self.kept_tmp_parent()?.join(name_for_this_launch()))
    }

    /// Makes `dir` with the usual mode of /tmp. Its parent keeps other users out.
    pub fn make_kept_tmp(&self, dir: &Path) -> io::Result<()> {
        let (parent, name) = split_last(dir).ok_or(io::ErrorKind::InvalidInput)?;
        let make_in = |parent: File| -> io::Result<File> {
            mkdirat(&parent, name, modes::DIR_MODE)?;
            Ok(parent)
        };
        // The parent is usually there, and nothing above it needs a look.
        let parent = match open_exact(parent).and_then(make_in) {
            Ok(parent) => parent,
            Err(_) => make_in(Dirs::new(self).make(parent)?)?,
        };
        let usual = Mode::from_bits_truncate(0o1777);
        // Some file systems have no modes to set.
        let _ = modes::set_at(parent, name, usual);
        Ok(())
    }

    /// The directories in which this workspace's commands have left temporary files. Each launch's
    /// /tmp comes first, from the newest on, and then the TMPDIR of those that had none.
    pub fn left_temporary_files(&self) -> Result<Vec<PathBuf>, Unexamined> {
        let mut dirs = self.kept_tmps()?;
        dirs.reverse();
        dirs.extend(self.temp_dirs());
        dirs.retain(|dir| holds_files(dir));
        Ok(dirs)
    }

    /// The /tmp of each launch, from the oldest on.
    pub(super) fn kept_tmps(&self) -> Result<Vec<PathBuf>, Unexamined> {
        let Some(parent) = self.kept_tmp_parent() else {
            return Ok(Vec::new());
        };
        let entries = examine::entries(&parent, &Budget::of(MAX_KEPT))?;
        Ok(entries.into_iter().map(|entry| entry.path).collect())
    }

    fn kept_tmp_parent(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("tmp"))
    }
}

/// Whether anything but directories may be in `dir`.
pub(super) fn holds_files(dir: &Path) -> bool {
    search(dir, |meta| !meta.is_dir()).unwrap_or(true)
}

/// Whether `top`, or something beneath it, is as `is_wanted` says. No link is followed.
pub(super) fn search(
    top: &Path,
    is_wanted: impl Fn(&Metadata) -> bool,
) -> Result<bool, Unexamined> {
    let budget = Budget::of(MAX_SEARCHED);
    let mut pending = VecDeque::from([top.to_owned()]);
    while let Some(path) = pending.pop_front() {
        match examine::metadata(&path)? {
            Some(meta) if is_wanted(&meta) => return Ok(true),
            Some(meta) if meta.is_dir() => {
                let entries = examine::entries(&path, &budget)?;
                pending.extend(entries.into_iter().map(|entry| entry.path));
            }
            _ => {}
        }
    }
    Ok(false)
}
