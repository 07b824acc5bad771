//! Which directories hold a file that git tracks. The index is read, and git is never run.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::files;
use crate::base::git::contents::hash_bytes;
use crate::base::git::index;
use crate::base::git::pointers::{GITDIR_PREFIX, follow};
use crate::base::paths::upwards;

/// An index of two million files has about this size.
const MAX_INDEX_BYTES: u64 = 256 << 20;

/// The paths of directories, from the top of their work tree.
type Dirs = HashSet<Vec<u8>>;

#[derive(Default)]
pub struct Tracked {
    by_git_dir: HashMap<PathBuf, Dirs>,
}

impl Tracked {
    /// An index that cannot be read tracks nothing. The directory is then left out, and named.
    pub fn has_files_in(&mut self, dir: &Path) -> bool {
        let Some((tree, git_dir)) = upwards(dir).skip(1).find_map(repository_at) else {
            return false;
        };
        let dirs = self.by_git_dir.entry(git_dir);
        let dirs = dirs.or_insert_with_key(|git_dir| dirs_in_index(git_dir));
        dir.strip_prefix(tree)
            .is_ok_and(|in_tree| dirs.contains(in_tree.as_os_str().as_bytes()))
    }
}

/// `tree` with its git directory, if it is the top of a work tree.
fn repository_at(tree: &Path) -> Option<(&Path, PathBuf)> {
    let dot_git = tree.join(".git");
    if dot_git.is_dir() {
        return Some((tree, dot_git));
    }
    Some((tree, follow(&dot_git, GITDIR_PREFIX, tree).ok()??.path))
}

fn dirs_in_index(git_dir: &Path) -> Dirs {
    let bytes = files::read_limited(&git_dir.join("index"), MAX_INDEX_BYTES).unwrap_or_default();
    let mut dirs = Dirs::new();
    index::visit_entries(&bytes, hash_bytes(git_dir), |entry| {
        // The entry itself may be a submodule, which is a directory.
        if entry.is_submodule {
            dirs.insert(entry.path.to_vec());
        }
        for slash in memchr::memrchr_iter(b'/', entry.path) {
            let dir = &entry.path[..slash];
            if dirs.contains(dir) {
                break;
            }
            dirs.insert(dir.to_vec());
        }
    });
    dirs
}
