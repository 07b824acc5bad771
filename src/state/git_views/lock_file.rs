//! The file with which git locks a configuration file, and reading and writing under it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};

use crate::base::files::{self, SMALL_FILE};
use crate::base::paths::split_last;
use crate::state::modes::FILE_MODE;

/// While this exists, git does not write the file.
pub struct LockFile {
    dir: File,
    name: OsString,
}

/// The text of the regular file at resolved `path`, to which no link may lead.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    files::read_opened(&files::open_exact_to_read(path).ok()?, SMALL_FILE).ok()
}

impl LockFile {
    /// Locks the file at resolved `path`. It does not wait.
    pub fn take(path: &Path) -> io::Result<Self> {
        let (dir, name) = split_last(path).ok_or(ErrorKind::InvalidInput)?;
        let dir = files::open_exact(dir)?;
        let flags = OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        openat(&dir, lock_name(name).as_os_str(), flags, FILE_MODE)?;
        let name = name.to_owned();
        Ok(Self { dir, name })
    }

    /// Replaces the file's text, provided that it is still `old`.
    ///
    /// Git would rename a new file into place. That would take the mount from the file in every
    /// launch that is running, and so let their commands write it. Here the inode stays. Blank lines
    /// fill the file until it is cut, so it is valid after each step.
    pub fn rewrite_in_place(&self, old: &[u8], new: &[u8]) -> io::Result<()> {
        let flags = OFlag::O_RDWR | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let file = File::from(openat(
            &self.dir,
            self.name.as_os_str(),
            flags,
            Mode::empty(),
        )?);
        if files::read_opened(&file, SMALL_FILE)? != old {
            return Err(io::Error::other("it has just been changed; try again"));
        }
        let length = old.len().max(new.len());
        // A full disk fails this write, which changes no setting, and not the next.
        file.write_all_at(&vec![b'\n'; length - old.len()], old.len() as u64)?;
        let mut filled = new.to_vec();
        filled.resize(length, b'\n');
        file.write_all_at(&filled, 0)?;
        file.set_len(new.len() as u64)
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let name = lock_name(&self.name);
        let _ = unlinkat(&self.dir, name.as_os_str(), UnlinkatFlags::NoRemoveDir);
    }
}

pub fn lock_name(name: &OsStr) -> OsString {
    let mut lock = name.to_owned();
    lock.push(".lock");
    lock
}
