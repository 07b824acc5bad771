//! The one-line files with which git points from one directory to another.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::files::{self, SMALL_FILE};
use super::resolve::{Resolved, existing};

/// What comes before the path in a `.git` that is a file.
pub const GITDIR_PREFIX: &str = "gitdir: ";

/// The text of one of git's files. It is empty if the file cannot be read.
pub fn read(file: &Path) -> Vec<u8> {
    files::read_limited(file, SMALL_FILE).unwrap_or_default()
}

/// What the one-line `file` points at. The line starts with `prefix`.
pub fn follow(file: &Path, prefix: &str) -> Option<Resolved> {
    let text = read(file);
    existing(file.parent()?.join(pointer(&text, prefix)?))
}

/// The path that follows `prefix` in a file such as `.git` or `commondir`.
///
/// Line endings are taken off its end. Any other white space is part of the path.
pub fn pointer<'a>(text: &'a [u8], prefix: &str) -> Option<&'a Path> {
    let mut path = text.strip_prefix(prefix.as_bytes())?;
    while let [rest @ .., b'\r' | b'\n'] = path {
        path = rest;
    }
    if path.is_empty() || path.contains(&0) {
        return None;
    }
    Some(Path::new(OsStr::from_bytes(path)))
}

/// Whether `dir`, the git directory of a linked worktree, takes its configuration from the
/// repository that it lies in.
pub fn has_usual_commondir(dir: &Path) -> bool {
    let text = read(&dir.join("commondir"));
    pointer(&text, "") == Some(Path::new("../.."))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_pointer_loses_its_line_endings_and_keeps_its_spaces() {
        let path = pointer(b"gitdir:  a b \r\n\n", GITDIR_PREFIX);
        assert_eq!(path, Some(Path::new(" a b ")));
    }

    #[test]
    fn a_pointer_needs_its_prefix_and_a_path_without_nul() {
        for text in [
            "",
            "a\n",
            "gitdir:a",
            "gitdir: ",
            "gitdir: \r\n",
            "gitdir: a\0b",
        ] {
            assert_eq!(pointer(text.as_bytes(), GITDIR_PREFIX), None, "{text:?}");
        }
    }

    #[test]
    fn only_a_commondir_that_leads_two_levels_up_is_usual() {
        let dir = tempfile::tempdir().unwrap();
        let commondir = dir.path().join("commondir");
        assert!(!has_usual_commondir(dir.path()));

        fs::write(&commondir, "../..\n").unwrap();
        assert!(has_usual_commondir(dir.path()));

        fs::write(&commondir, "../../other\n").unwrap();
        assert!(!has_usual_commondir(dir.path()));
    }
}
