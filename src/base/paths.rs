//! Comparing resolved paths. These functions look at bytes only, and never at the file system.
//!
//! A launch calls them thousands of times, and they are several times quicker than the methods of
//! [`Path`], which parse components.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

/// Whether resolved `path` is `dir` or lies beneath it.
pub fn within(path: &Path, dir: &Path) -> bool {
    let dir = dir.as_os_str().as_bytes();
    match path.as_os_str().as_bytes().strip_prefix(dir) {
        Some(rest) => dir == b"/" || rest.is_empty() || rest.starts_with(b"/"),
        None => false,
    }
}

/// Resolved `path`, and then each directory above it.
pub fn upwards(path: &Path) -> impl Iterator<Item = &Path> {
    std::iter::successors(Some(path), |path| Some(split_last(path)?.0))
}

/// The directory that holds resolved `path`, and its name there. The root has neither.
pub fn split_last(path: &Path) -> Option<(&Path, &OsStr)> {
    let bytes = path.as_os_str().as_bytes();
    if bytes == b"/" {
        return None;
    }
    let slash = bytes.iter().rposition(|&byte| byte == b'/')?;
    let dir = OsStr::from_bytes(&bytes[..slash.max(1)]);
    let name = OsStr::from_bytes(&bytes[slash + 1..]);
    Some((Path::new(dir), name))
}

/// Whether `path` is absolute, and has no part that is empty, `.` or `..`.
pub fn is_plain(path: &Path) -> bool {
    let Some(parts) = path.as_os_str().as_bytes().strip_prefix(b"/") else {
        return false;
    };
    parts
        .split(|&byte| byte == b'/')
        .all(|part| !matches!(part, b"" | b"." | b".."))
}

/// Whether `path` is relative, and leads down by one name or more.
pub fn is_relative_name(path: &Path) -> bool {
    let is_name = |part| matches!(part, Component::Normal(_));
    path.file_name().is_some() && path.components().all(is_name)
}

/// Whether the name at the end of `path` ends in a dot and `extension`.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension() == Some(OsStr::new(extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATHS: [&str; 6] = ["/", "/a", "/ab", "/a/b", "/a/b/c", "/a b/c"];

    #[test]
    fn the_quick_comparisons_agree_with_the_standard_library() {
        for path in PATHS.map(Path::new) {
            assert!(upwards(path).eq(path.ancestors()), "{path:?}");
            for dir in PATHS.map(Path::new) {
                assert_eq!(within(path, dir), path.starts_with(dir), "{path:?} {dir:?}");
            }
        }
    }
}
