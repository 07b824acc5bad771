//! Granting a directory except for parts of it. Landlock has no rule that denies, so what surrounds
//! each hole is granted entry by entry.

use std::fs::DirEntry;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::files;
use crate::base::paths::within;
use crate::base::pattern::fits;
use crate::base::resolve::Resolved;

/// Without mounts a command can change modes, so the best-known secrets are known by name.
const SECRET_NAMES: [&str; 6] = [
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
    for child in files::children(dir) {
        if holes.contains(&child) {
            continue;
        }
        if holes.iter().any(|hole| within(hole, &child)) {
            pieces.extend(around(&child, holes));
        } else {
            pieces.extend(Resolved::unless_link(child));
        }
    }
    pieces
}

/// Whatever lies both in `dir` and in /etc, and is closed to ordinary users. Root could read it
/// even without capabilities.
pub fn roots_secrets_in(dir: &Path) -> Vec<PathBuf> {
    let etc = Path::new("/etc");
    let mut secrets = Vec::new();
    if within(etc, dir) {
        collect_secrets(etc, &mut secrets);
    } else if within(dir, etc) {
        collect_secrets(dir, &mut secrets);
    }
    secrets
}

fn collect_secrets(dir: &Path, secrets: &mut Vec<PathBuf>) {
    for entry in files::entries(dir) {
        if files::is_link_entry(&entry) {
            continue;
        }
        if !is_public(&entry) {
            secrets.push(entry.path());
        } else if files::is_dir_entry(&entry) {
            collect_secrets(&entry.path(), secrets);
        }
    }
}

fn is_public(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    if SECRET_NAMES.iter().any(|secret| fits(secret, &name)) {
        return false;
    }
    let Ok(meta) = entry.metadata() else {
        return false;
    };
    let others_need = if meta.is_dir() { 0o005 } else { 0o004 };
    meta.mode() & others_need == others_need
}
