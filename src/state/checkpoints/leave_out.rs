//! What a checkpoint leaves out by its rules.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::entry::Reason;
use super::tracked::Tracked;
use crate::base::git::contents::is_git_dir;
use crate::base::os_text::OsText;
use crate::base::paths::upwards;
use crate::base::pattern::{fits, fits_path};
use crate::model::Coverage;

pub struct Rules<'c> {
    hidden: HashSet<&'c OsStr>,
    rebuildable: &'c [OsText],
    keep: Vec<Pattern>,
    skip: Vec<Pattern>,
    tracked: Tracked,
}

/// `top`, which is one of the checkpoint's directories, or something that lies in it.
#[derive(Clone, Copy)]
pub struct Candidate<'p> {
    pub top: &'p Path,
    pub path: &'p Path,
    pub name: &'p OsStr,
    pub is_dir: bool,
}

enum Pattern {
    /// It has no slash, and fits at any depth.
    Name(PathBuf),
    /// It is absolute, or starts at each of the checkpoint's directories.
    Path(PathBuf),
}

impl<'c> Rules<'c> {
    pub fn new(coverage: &'c Coverage) -> Self {
        Self {
            hidden: coverage.hidden.iter().map(|path| &*path.0).collect(),
            rebuildable: &coverage.rebuildable,
            keep: coverage.keep.iter().map(Pattern::new).collect(),
            skip: coverage.skip.iter().map(Pattern::new).collect(),
            tracked: Tracked::default(),
        }
    }

    /// A directory that the user has granted is never taken for rebuildable.
    pub fn reason_for_top(&self, top: Candidate) -> Option<Reason> {
        if upwards(top.path).any(|dir| self.hidden.contains(dir.as_os_str())) {
            return Some(Reason::Hidden);
        }
        let is_skipped = self.skip.iter().any(|pattern| pattern.fits(top));
        is_skipped.then_some(Reason::Skipped)
    }

    pub fn reason_for(&mut self, candidate: Candidate) -> Option<Reason> {
        if self.hidden.contains(candidate.path.as_os_str()) {
            return Some(Reason::Hidden);
        }
        if self.skip.iter().any(|pattern| pattern.fits(candidate)) {
            return Some(Reason::Skipped);
        }
        self.is_rebuildable(candidate)
            .then_some(Reason::Rebuildable)
    }

    fn is_rebuildable(&mut self, candidate: Candidate) -> bool {
        let has_name = |name: &OsText| fits(&name.0, candidate.name);
        candidate.is_dir
            && self.rebuildable.iter().any(has_name)
            && !self.keep.iter().any(|pattern| pattern.fits(candidate))
            && !candidate.lies_in_git_dir()
            && !self.tracked.has_files_in(candidate.path)
    }
}

impl Candidate<'_> {
    /// A name there is that of a branch or an object, whatever it looks like.
    fn lies_in_git_dir(self) -> bool {
        let above = upwards(self.path).skip(1);
        let mut in_top = above.take_while(|dir| dir.starts_with(self.top));
        in_top.any(|dir| dir.ends_with(".git") || is_git_dir(dir))
    }
}

impl Pattern {
    fn new(text: &OsText) -> Self {
        let parts = text.components().filter(|part| *part != Component::CurDir);
        let pattern = parts.collect();
        match text.as_bytes().contains(&b'/') {
            true => Self::Path(pattern),
            false => Self::Name(pattern),
        }
    }

    fn fits(&self, candidate: Candidate) -> bool {
        match self {
            Self::Name(name) => fits(name, candidate.name) && !candidate.lies_in_git_dir(),
            Self::Path(path) if path.is_absolute() => fits_path(path, candidate.path),
            Self::Path(path) => {
                let in_top = candidate.path.strip_prefix(candidate.top);
                in_top.is_ok_and(|in_top| fits_path(path, in_top))
            }
        }
    }
}
