//! Measuring and removing a tree of files that a command wrote. No link in it is followed.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::base::files;

/// The unit of `st_blocks`, on every file system.
const BLOCK_BYTES: u64 = 512;

const OWNER_RIGHTS: u32 = 0o700;

/// What a walk does about a directory to which its owner lacks a right.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LockedDirs {
    Leave,
    Unlock,
}

/// The bytes that `top` takes up on disk, with everything beneath it.
pub fn size(top: &Path) -> u64 {
    measure(top, LockedDirs::Leave)
}

/// Removes `top`, if it is there, and returns the bytes that it took up.
pub fn remove(top: &Path) -> io::Result<u64> {
    let Ok(meta) = top.symlink_metadata() else {
        return Ok(0);
    };
    // Go leaves its module cache read-only.
    let bytes = measure(top, LockedDirs::Unlock);
    if meta.is_dir() {
        fs::remove_dir_all(top)?;
    } else {
        fs::remove_file(top)?;
    }
    Ok(bytes)
}

fn measure(top: &Path, locked_dirs: LockedDirs) -> u64 {
    let mut bytes = 0;
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(meta) = path.symlink_metadata() else {
            continue;
        };
        bytes += meta.blocks() * BLOCK_BYTES;
        if !meta.is_dir() {
            continue;
        }
        if locked_dirs == LockedDirs::Unlock && is_locked(&meta) {
            // If this fails, so does the removal, which reports it.
            let _ = unlock(&path);
        }
        pending.extend(files::children(&path));
    }
    bytes
}

fn is_locked(dir: &Metadata) -> bool {
    dir.mode() & OWNER_RIGHTS != OWNER_RIGHTS
}

/// Goes through a handle, in case a running command swaps the directory for a link.
fn unlock(dir: &Path) -> io::Result<()> {
    let handle = files::open_exact(dir)?;
    let path = format!("/proc/self/fd/{}", handle.as_raw_fd());
    fs::set_permissions(path, Permissions::from_mode(OWNER_RIGHTS))
}
