//! Letting a call go ahead at once, if it is in a directory that the command can write by itself.
//!
//! This only saves time. If it guesses wrongly, Landlock refuses the call.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use nix::sys::stat::{FileStat, stat};

use super::arguments::{Subject, WriteCall};
use crate::helper::broker::call::Call;
use crate::helper::broker::lookup::Named;
use crate::model::FREE_DIR;

pub fn needs_no_help(call: &Call, write: &WriteCall) -> bool {
    let (first, second) = match write {
        WriteCall::Open(named, ..) | WriteCall::MakeDir(named, _) | WriteCall::Remove(named, _) => {
            (named, named)
        }
        WriteCall::Rename(from, to, _) | WriteCall::Link(Subject::Path(from, _), to) => (from, to),
        _ => return false,
    };
    let Some(dir) = way_to_free_dir(first) else {
        return false;
    };
    if way_to_free_dir(second) != Some(dir) {
        return false;
    }
    // Only the broker may give a socket a name, in any directory.
    let gives_name = matches!(write, WriteCall::Rename(..) | WriteCall::Link(..));
    if gives_name && look_at(call, Path::new(&first.path)).is_ok_and(is_socket) {
        return false;
    }
    let Ok(found) = look_at(call, dir) else {
        return false;
    };
    let mut launches = call.layer.bounds();
    launches.all(|bounds| bounds.leaves_free((found.st_dev, found.st_ino)))
}

/// An absolute `path` takes the place of the caller's current directory.
fn look_at(call: &Call, path: &Path) -> nix::Result<FileStat> {
    stat(&PathBuf::from(call.proc_path("cwd")).join(path))
}

fn is_socket(file: FileStat) -> bool {
    file.st_mode & libc::S_IFMT == libc::S_IFSOCK
}

/// The start of the path, up to a directory that has the right name and lies above its end.
fn way_to_free_dir(named: &Named) -> Option<&Path> {
    let path = Path::new(&named.path);
    if named.start != libc::AT_FDCWD || path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let mut above = path.ancestors().skip(1);
    above.find(|dir| dir.file_name() == Some(OsStr::new(FREE_DIR)))
}
