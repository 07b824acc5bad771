//! Granting a directory except for parts of it. Landlock has no deny rule, so what surrounds each
//! hole is granted entry by entry.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::previous::fs::{self, Resolved, within};
use crate::previous::text::glob;

const ALWAYS_PRIVATE: [&str; 6] = [
    "shadow",
    "shadow-",
    "gshadow",
    "gshadow-",
    "ssh_host_*_key",
    "private",
];

/// The largest pieces of `dir` that contain no hole. No symlink is followed.
pub fn around(dir: &Path, holes: &[PathBuf]) -> Vec<Resolved> {
    let mut pieces = Vec::new();
    for child in fs::children(dir) {
        match holes
            .iter()
            .filter(|hole| within(hole, &child))
            .min_by_key(|hole| hole.as_os_str().len())
        {
            Some(hole) if *hole == child => {}
            Some(_) => pieces.extend(around(&child, holes)),
            None => pieces.extend(plain(child)),
        }
    }
    pieces
}

/// `path`, which has a resolved parent, unless it is a symlink.
pub fn plain(path: PathBuf) -> Option<Resolved> {
    let meta = path
        .symlink_metadata()
        .ok()
        .filter(|meta| !meta.is_symlink())?;
    Some(Resolved::seen(path, &meta))
}

/// Everything in `dir` that an ordinary user cannot read, but root can even without capabilities.
pub fn private_in(dir: &Path, holes: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        match entry.metadata() {
            // Without mounts a command can change modes, so the best-known secrets go by name.
            _ if ALWAYS_PRIVATE
                .iter()
                .any(|name| glob(name.as_bytes(), entry.file_name().as_encoded_bytes())) =>
            {
                holes.push(entry.path())
            }
            Ok(meta) if meta.is_dir() && meta.mode() & 0o005 == 0o005 => {
                private_in(&entry.path(), holes)
            }
            Ok(meta) if !meta.is_dir() && meta.mode() & 0o004 != 0 => {}
            _ => holes.push(entry.path()),
        }
    }
}
