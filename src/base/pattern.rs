//! Patterns in which `*` stands for any run of bytes, and `?` for any one byte.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wildcard::WildcardBuilder;

use super::examine::{self, Budget, Unexamined};

/// How many entries the search for one pattern may look at.
const MAX_ENTRIES: usize = 200_000;

/// Whether `name` fits `pattern`.
pub fn fits(pattern: impl AsRef<OsStr>, name: impl AsRef<OsStr>) -> bool {
    let pattern = pattern.as_ref().as_bytes();
    let name = name.as_ref().as_bytes();
    // `review` tries some patterns on every file, and nearly all differ at one end.
    if rules_out(pattern.first(), name.first()) || rules_out(pattern.last(), name.last()) {
        return false;
    }
    // Only an escape can make a pattern invalid, and there are none.
    WildcardBuilder::new(pattern)
        .without_escape()
        .build()
        .is_ok_and(|pattern| pattern.is_match(name))
}

fn rules_out(of_pattern: Option<&u8>, of_name: Option<&u8>) -> bool {
    !matches!(of_pattern, Some(b'*' | b'?')) && of_pattern != of_name
}

/// Whether `path` has as many names as `pattern`, and each fits.
pub fn fits_path(pattern: impl AsRef<Path>, path: &Path) -> bool {
    let mut names = path.iter();
    let mut parts = pattern.as_ref().iter();
    parts.all(|part| names.next().is_some_and(|name| fits(part, name))) && names.next().is_none()
}

/// Whether `name` fits one of `patterns`, without regard to the case of ASCII letters.
pub fn fits_any_in_either_case(patterns: &[impl AsRef<OsStr>], name: &OsStr) -> bool {
    patterns.iter().any(|pattern| {
        WildcardBuilder::new(pattern.as_ref().as_bytes())
            .without_escape()
            .case_insensitive(true)
            .build()
            .is_ok_and(|pattern| pattern.is_match(name.as_bytes()))
    })
}

pub fn has_wildcard(text: impl AsRef<OsStr>) -> bool {
    let bytes = text.as_ref().as_bytes();
    bytes.contains(&b'*') || bytes.contains(&b'?')
}

/// What [`search`] finds, provided that it can examine everything.
pub fn matches(dir: &Path, pattern: &Path) -> Result<Vec<PathBuf>, Unexamined> {
    let mut unexamined = Vec::new();
    let found = search(dir, pattern, &mut unexamined);
    match unexamined.into_iter().next() {
        Some(first) => Err(first),
        None => Ok(found),
    }
}

/// The paths, from `dir`, that fit `pattern`. Each wildcard matches within one name. A part without
/// a wildcard is taken as it is, whether or not something is there.
///
/// A directory that cannot be listed is added to `unexamined`, unless it is out of every command's
/// reach.
pub fn search(dir: &Path, pattern: &Path, unexamined: &mut Vec<Unexamined>) -> Vec<PathBuf> {
    search_within(dir, pattern, &Budget::of(MAX_ENTRIES), unexamined)
}

/// Like [`search`], where only the last name of `path` has wildcards, since a variable may have given
/// the rest.
pub fn fitting_last_name(path: &Path) -> Vec<PathBuf> {
    match (path.parent(), path.file_name()) {
        (Some(dir), Some(name)) => search(dir, Path::new(name), &mut Vec::new()),
        _ => Vec::new(),
    }
}

/// Like [`search`], for searches that share a `budget`.
pub fn search_within(
    dir: &Path,
    pattern: &Path,
    budget: &Budget,
    unexamined: &mut Vec<Unexamined>,
) -> Vec<PathBuf> {
    if !has_wildcard(pattern) {
        return vec![dir.join(pattern)];
    }
    let mut found = vec![dir.to_owned()];
    for part in pattern {
        let mut next = Vec::new();
        for dir in &found {
            if !has_wildcard(part) {
                next.push(dir.join(part));
                continue;
            }
            match entries_that_fit(dir, part, budget) {
                Ok(paths) => next.extend(paths),
                Err(obstacle) if obstacle.is_out_of_reach() => {}
                Err(obstacle) => unexamined.push(obstacle),
            }
        }
        found = next;
    }
    found
}

fn entries_that_fit(
    dir: &Path,
    pattern: &OsStr,
    budget: &Budget,
) -> Result<Vec<PathBuf>, Unexamined> {
    let mut entries = examine::entries(dir, budget)?;
    entries.retain(|entry| fits(pattern, entry.name()));
    Ok(entries.into_iter().map(|entry| entry.path).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_matches_any_run_and_a_question_mark_one_byte() {
        for (pattern, name, expected) in [
            (".env*", ".env", true),
            ("*_KEY", "A_KEY_KEY", true),
            ("*_KEY", "A_KEYS", false),
            ("a?c", "ac", false),
            ("*a*b", "xaxab", true),
            (r"a\*", r"a\b", true),
            ("[a]", "a", false),
            ("", "", true),
            ("", "a", false),
        ] {
            assert_eq!(fits(pattern, name), expected, "{pattern} {name}");
        }
    }
}
