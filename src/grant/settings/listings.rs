//! Looking for hundreds of names in a few directories, with one listing of each.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use fnv::{FnvHashMap, FnvHashSet};

use crate::base::files::is_missing;
use crate::base::pattern::{self, has_wildcard};

/// In a larger directory it is quicker to try each name.
const MAX_ENTRIES: usize = 400;

type Names = FnvHashSet<OsString>;

/// A directory has no names here if it is too large, or cannot be listed.
#[derive(Default)]
pub struct Listings(FnvHashMap<OsString, Option<Names>>);

/// One directory to look in.
pub struct Listing<'a> {
    dir: &'a Path,
    names: Option<&'a Names>,
}

impl Listings {
    pub fn of<'a>(&'a mut self, dir: &'a Path) -> Listing<'a> {
        if !self.0.contains_key(dir.as_os_str()) {
            self.0.insert(dir.into(), names_in(dir));
        }
        let names = self.0.get(dir.as_os_str()).and_then(Option::as_ref);
        Listing { dir, names }
    }
}

impl Listing<'_> {
    /// The paths that may fit the relative `pattern`.
    pub fn search(&self, pattern: &str) -> Vec<PathBuf> {
        let first = pattern.split('/').next().unwrap_or(pattern);
        let is_absent = self
            .names
            .is_some_and(|names| !names.contains(OsStr::new(first)));
        if is_absent && !has_wildcard(first) {
            return Vec::new();
        }
        // What cannot be listed holds no settings that a tool could find.
        pattern::search(self.dir, Path::new(pattern), &mut Vec::new())
    }
}

fn names_in(dir: &Path) -> Option<Names> {
    let entries = match fs::read_dir(dir) {
        Ok(entries) => entries,
        Err(error) => return is_missing(&error).then(Names::default),
    };
    let mut names = Names::default();
    for entry in entries {
        if names.len() == MAX_ENTRIES {
            return None;
        }
        names.insert(entry.ok()?.file_name());
    }
    Some(names)
}
