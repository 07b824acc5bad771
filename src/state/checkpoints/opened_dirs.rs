//! Getting into the user's own directories, whatever modes a command has given them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use nix::sys::stat::Mode;

use crate::base::files;
use crate::base::paths::split_last;
use crate::state::modes::{self, DIR_MODE};

/// Directories that their owner can use for now. Each gets its own mode when this is dropped.
#[derive(Default)]
pub struct OpenedDirs {
    final_modes: BTreeMap<PathBuf, u32>,
}

impl OpenedDirs {
    /// Gives the owner every right on `dir`, which has `mode`.
    pub fn open_up(&mut self, dir: &Path, mode: u32) -> io::Result<()> {
        set_mode(dir, mode | DIR_MODE.bits())?;
        self.final_modes.entry(dir.to_owned()).or_insert(mode);
        Ok(())
    }

    pub fn set_final_mode(&mut self, dir: &Path, mode: u32) {
        self.final_modes.insert(dir.to_owned(), mode);
    }

    /// `dir` has been removed, and something else may take its name.
    pub fn forget(&mut self, dir: &Path) {
        self.final_modes.remove(dir);
    }

    /// Sets each mode, from the deepest directory up, and returns the failures.
    pub fn close(&mut self) -> Vec<(PathBuf, io::Error)> {
        let mut failures = Vec::new();
        while let Some((dir, mode)) = self.final_modes.pop_last() {
            match set_mode(&dir, mode) {
                Err(cause) if !files::is_missing(&cause) => failures.push((dir, cause)),
                _ => {}
            }
        }
        failures
    }
}

impl Drop for OpenedDirs {
    fn drop(&mut self) {
        self.close();
    }
}

/// No link is followed, on the way or at the end.
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let (dir, name) = split_last(path).ok_or(io::ErrorKind::InvalidInput)?;
    let mode = Mode::from_bits_truncate(mode);
    modes::set_at(files::open_exact(dir)?, name, mode)
}
