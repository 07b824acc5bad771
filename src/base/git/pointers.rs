//! The one-line files with which git points from one directory to another.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::examine::{self, Examined};
use crate::base::files::{self, SMALL_FILE};
use crate::base::resolve::{Resolved, resolve};

/// What comes before the path in a `.git` that is a file.
pub const GITDIR_PREFIX: &str = "gitdir: ";

/// What the one-line `file` points at. The line starts with `prefix`, and a relative path in it
/// starts at `base`.
pub fn follow(file: &Path, prefix: &str, base: &Path) -> Examined<Resolved> {
    Ok(place_named_by(file, prefix, base)?.filter(Resolved::exists))
}

/// Like [`follow`], but nothing needs to be there.
pub fn place_named_by(file: &Path, prefix: &str, base: &Path) -> Examined<Resolved> {
    let Some(text) = examine::contents(file, SMALL_FILE)? else {
        return Ok(None);
    };
    match pointer(&text, prefix).map(|path| base.join(path)) {
        Some(path) => examine::outcome(&path, resolve(&path)),
        None => Ok(None),
    }
}

/// The path that follows `prefix` in a file such as `.git` or `commondir`.
///
/// Line endings are taken off its end, and a NUL ends it. Any other white space is part of the path.
pub fn pointer<'a>(text: &'a [u8], prefix: &str) -> Option<&'a Path> {
    let mut path = text.strip_prefix(prefix.as_bytes())?;
    while let [rest @ .., b'\r' | b'\n'] = path {
        path = rest;
    }
    let path = path.split(|&byte| byte == 0).next()?;
    (!path.is_empty()).then(|| Path::new(OsStr::from_bytes(path)))
}

/// Whether `dir` can be shown to be the git directory of a linked worktree, which takes its
/// configuration from the repository that it lies in.
pub fn is_linked_git_dir(dir: &Path) -> bool {
    dir.parent().is_some_and(|dir| dir.ends_with("worktrees"))
        && files::read_limited(&dir.join("commondir"), SMALL_FILE)
            .is_ok_and(|text| pointer(&text, "") == Some(Path::new("../..")))
}

/// The repository of the linked worktree whose `.git` is in `tree`, if that can be shown to be one.
pub fn repository_of_linked(tree: &Path) -> Option<PathBuf> {
    let git_dir = follow(&tree.join(".git"), GITDIR_PREFIX, tree).ok()??;
    let repository = git_dir.path.ancestors().nth(2)?;
    let is_usual = git_dir.links.is_empty() && is_linked_git_dir(&git_dir.path);
    is_usual.then(|| repository.to_owned())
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
    fn a_pointer_needs_its_prefix_and_a_path() {
        for text in ["", "a\n", "gitdir:a", "gitdir: ", "gitdir: \r\n"] {
            assert_eq!(pointer(text.as_bytes(), GITDIR_PREFIX), None, "{text:?}");
        }
    }

    #[test]
    fn a_pointer_ends_at_a_nul_as_it_does_for_git() {
        assert_eq!(pointer(b"a\0b\n", ""), Some(Path::new("a")));
    }

    #[test]
    fn a_linked_git_directory_lies_in_worktrees_and_leads_two_levels_up() {
        let top = tempfile::tempdir().unwrap();
        for (dir, text, expected) in [
            ("worktrees/a", "../..\n", true),
            ("worktrees/b", "../../other\n", false),
            ("other/c", "../..\n", false),
        ] {
            let dir = top.path().join(dir);
            fs::create_dir_all(&dir).unwrap();
            assert!(!is_linked_git_dir(&dir));
            fs::write(dir.join("commondir"), text).unwrap();
            assert_eq!(is_linked_git_dir(&dir), expected);
        }
    }
}
