//! Tracked files that are hidden. Git takes one for unchanged only if the index vouches for it, and
//! otherwise stops, since it cannot read the file.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Git;
use crate::base::files;
use crate::base::git::contents::hash_bytes;
use crate::base::git::index;
use crate::base::text::show;
use crate::grant::Protection;

/// A larger index is not read, so that no launch is slow for the sake of a notice.
const MAX_INDEX_BYTES: u64 = 16 << 20;

/// A warning about the first hidden file that git would try to read.
pub fn unvouched_hidden_file(git: &Git, protection: &Protection) -> Option<String> {
    let hidden = protection
        .iter()
        .filter(|each| each.hidden && each.target.is_file());
    let hidden: Vec<_> = hidden.map(|each| each.target.path.as_path()).collect();
    for (tree, git_dir) in &git.work_trees {
        let names: BTreeSet<_> = hidden
            .iter()
            .filter_map(|path| path.strip_prefix(tree).ok())
            .collect();
        if !names.is_empty()
            && let Some(file) = find_unvouched(tree, git_dir, &names)
        {
            return Some(format!(
                "git will stop at the hidden {}, which it has not seen to be unchanged; commit any \
                 change to it, and run `git status` outside first",
                show(file)
            ));
        }
    }
    None
}

fn find_unvouched(tree: &Path, git_dir: &Path, names: &BTreeSet<&Path>) -> Option<PathBuf> {
    let file = files::open_without_waiting(&git_dir.join("index")).ok()?;
    let written = file.metadata().ok()?.mtime();
    let bytes = files::read_opened(&file, MAX_INDEX_BYTES).ok()?;
    let mut found = None;
    index::visit_entries(&bytes, hash_bytes(git_dir), |entry| {
        let name = Path::new(OsStr::from_bytes(entry.path));
        if names.contains(name)
            && let Ok(meta) = tree.join(name).metadata()
        {
            let is_same = (meta.mtime(), meta.len()) == (entry.modified.into(), entry.size.into());
            // A file could have changed unnoticed in the second in which the index was written.
            if !is_same || meta.mtime() >= written {
                found = Some(tree.join(name));
            }
        }
    });
    found
}
