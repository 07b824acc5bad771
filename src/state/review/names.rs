//! The names of files that run later, which `review` searches for at every depth.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::base::pattern::{fits, has_wildcard};

/// Where package managers unpack what they fetch. Packages often come with their own workflows and
/// tool settings, which nothing runs there.
const PACKAGE_DIRS: [&str; 2] = ["node_modules", "site-packages"];

/// Protected names that many packages come with, and that are read only at the top of a project that
/// somebody has opened.
const IDLE_IN_PACKAGES: [&str; 8] = [
    ".devcontainer",
    ".husky",
    ".idea/startup.xml",
    ".idea/workspace.xml",
    ".pre-commit-config.yaml",
    ".vscode/launch.json",
    ".vscode/settings.json",
    "lefthook.yml",
];

/// Relative patterns, found by their first name.
#[derive(Default)]
pub struct Names<'p> {
    plain: HashMap<&'p OsStr, Vec<Name<'p>>>,
    with_wildcard: Vec<(&'p OsStr, Name<'p>)>,
}

struct Name<'p> {
    pattern: &'p Path,
    counts_in_packages: bool,
}

impl<'p> Names<'p> {
    /// Most `protected` names count everywhere, and the `watched` ones outside packages.
    pub fn new(protected: &'p [PathBuf], watched: &'p [PathBuf]) -> Self {
        let mut names = Self::default();
        for (patterns, is_protected) in [(protected, true), (watched, false)] {
            for pattern in patterns.iter().filter(|pattern| pattern.is_relative()) {
                let first = pattern.iter().next().unwrap_or_default();
                let is_idle = IDLE_IN_PACKAGES
                    .iter()
                    .any(|idle| pattern == Path::new(idle));
                let name = Name {
                    pattern,
                    counts_in_packages: is_protected && !is_idle,
                };
                if has_wildcard(first) {
                    names.with_wildcard.push((first, name));
                } else {
                    names.plain.entry(first).or_default().push(name);
                }
            }
        }
        names
    }

    /// What follows the first name, in each pattern whose first name `entry` fits.
    pub(super) fn after(&self, entry: &OsStr, in_package: bool) -> Vec<PathBuf> {
        let plain = self.plain.get(entry).into_iter().flatten();
        let fitting = self.with_wildcard.iter();
        let fitting = fitting.filter_map(|(first, name)| fits(first, entry).then_some(name));
        plain
            .chain(fitting)
            .filter(|name| name.counts_in_packages || !in_package)
            .map(|name| name.pattern.iter().skip(1).collect())
            .collect()
    }
}

pub fn holds_packages(dir_name: &OsStr) -> bool {
    PACKAGE_DIRS.iter().any(|name| dir_name == *name)
}

/// Tools load `.env` only if it is a file. A directory of that name holds Python's packages.
pub fn is_virtualenv(path: &Path) -> bool {
    path.ends_with(".env") && path.symlink_metadata().is_ok_and(|meta| meta.is_dir())
}
