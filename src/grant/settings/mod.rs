//! The user's own settings for shells and tools, and the files that those name.
//!
//! [`find`] reads them while the grant is checked, and takes their secrets out. How the command
//! gets them depends on the host, so that is decided later, in `deliver.rs`.

mod contents;
mod deliver;
mod directories;
mod finder;
mod guards;
mod lead;
mod listed;
mod listings;
mod named;
mod overrides;
mod reading;
mod recorded_dirs;
mod stand_ins;
mod start_up;
mod variables;
mod watched;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::builder::Builder;
use crate::base::os_text::OsText;
use crate::base::resolve::Resolved;
use crate::model::Origin;
use crate::state::review::WatchedSet;
use contents::Contents;
use finder::Finder;

#[derive(Default)]
pub struct UserSettings {
    files: Vec<SettingsFile>,
    /// Empty files for those that a tool may make outside during the run.
    absent: Vec<SettingsFile>,
    /// What the command can write of the settings, for `review` to watch.
    watched: BTreeSet<OsText>,
    watched_sets: Vec<WatchedSet>,
    /// Variables that also lead to a file of which there is no copy, so they must not be changed.
    fixed_variables: BTreeSet<String>,
    /// The variables that lead tools to copies.
    pub variables: BTreeMap<OsString, OsString>,
    /// Dropped variables that the command gets with an empty value.
    pub blanked: BTreeSet<OsString>,
    /// The text of each file that has certificates. It is collected only for a launch with a CA.
    pub certificates: String,
    /// Notices that the user needs to see only once.
    pub advice: Vec<String>,
}

/// A file that has passed the checks for reading, and that no rule covers yet.
struct SettingsFile {
    found: Resolved,
    origin: Origin,
    contents: Contents,
    /// Each way in which a tool comes to it.
    uses: Vec<Use>,
    /// Where it includes other files.
    includes: Vec<Include>,
}

struct Use {
    /// An index into the policy's `settings`.
    tool: usize,
    route: Route,
}

/// How a tool finds a file, and so how it can be led to a copy without mounts.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Route {
    /// It cannot.
    Fixed,
    /// A policy's `[[copy]]` does that already.
    Copied,
    /// Another file, whose index this is, names it in a way that can be rewritten.
    IncludedBy(usize),
    /// The variable names the file.
    File { variable: String },
    /// The variable names `dir`, in which the file has the path `name`.
    Dir {
        variable: String,
        dir: PathBuf,
        name: PathBuf,
    },
}

struct Include {
    /// Where the path is written, in the copy.
    span: Range<usize>,
    path: PathBuf,
    is_relative: bool,
    /// The index of the included file, if it has a copy.
    file: Option<usize>,
}

impl UserSettings {
    /// Whether resolved `path` is among the files.
    pub fn has(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file.found.path == path)
    }
}

/// Grants the directories that the settings name, and returns the files. Nothing in `hidden` is read.
pub fn find(builder: &mut Builder, hidden: &[PathBuf]) -> UserSettings {
    let mut finder = Finder::new(builder, hidden);
    finder.visit_listed();
    finder.finish()
}
