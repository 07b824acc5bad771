//! The check that only root can have written a system policy.
//!
//! A ceiling means nothing if the user can rewrite it, or swap a directory or link on its path.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::resolve::resolve;

/// The owner that a user namespace shows for a uid which it does not map.
const UNMAPPED_UID: u32 = 65534;

/// The first thing on the way to `path` that someone other than root can change, if there is one.
pub fn writable_by_others(path: &Path) -> io::Result<Option<PathBuf>> {
    let found = resolve(path)?;
    let holders_of_links = found.links.iter().flat_map(|link| link.ancestors().skip(1));
    for part in found.path.ancestors().chain(holders_of_links) {
        let meta = part.metadata()?;
        // In a sticky directory, others can add entries but cannot replace root's. Beside the file
        // itself, they could add another policy.
        let is_sticky = meta.is_dir() && meta.mode() & libc::S_ISVTX != 0;
        let is_safely_shared = is_sticky && Some(part) != found.path.parent();
        let others_can_write = meta.mode() & 0o022 != 0 && !is_safely_shared;
        if others_can_write || !belongs_to_root(&meta) {
            return Ok(Some(part.to_owned()));
        }
    }
    Ok(None)
}

fn belongs_to_root(meta: &Metadata) -> bool {
    meta.uid() == 0 || (meta.uid() == UNMAPPED_UID && root_is_unmapped())
}

/// Whether this process is in a user namespace that has no uid for root.
fn root_is_unmapped() -> bool {
    let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    let maps_root = |line: &str| line.split_whitespace().nth(1) == Some("0");
    !map.is_empty() && !map.lines().any(maps_root)
}
