//! Reading what the rest of a repository says about a change to one of its configuration files.

use std::path::Path;

use super::document::Document;
use super::inert::{Judge, Surroundings};
use super::pointers::is_linked_git_dir;
use super::survey::{ConfigFile, Survey};
use crate::base::files::SMALL_FILE;
use crate::base::paths::within;

pub const CONFIG: &str = "config";
pub const WORKTREE_CONFIG: &str = "config.worktree";

/// The git directory that holds the history of the repository whose configuration `file` is.
pub fn repository_of(file: &Path) -> &Path {
    let git_dir = file.parent().unwrap_or(file);
    let above_worktrees = git_dir.ancestors().nth(2);
    above_worktrees
        .filter(|_| is_linked_git_dir(git_dir))
        .unwrap_or(git_dir)
}

impl Surroundings {
    /// Those of resolved `file`, but for the added remotes. `None` if any part of the repository
    /// cannot be examined.
    pub fn of(file: &Path, mut survey: Survey) -> Option<Self> {
        let repository = repository_of(file);
        survey.git_dir(repository, None);
        if !survey.found.unexamined.is_empty() {
            return None;
        }
        let submodules = repository.join("modules");
        let mut others = survey.found.configs;
        others.retain(|other| other.found.path != file && !within(&other.found.path, &submodules));

        let mut surroundings = Self::default();
        for setting in others.iter().flat_map(|other| &other.settings) {
            if setting.key.starts_with("remote.") {
                // The older form of a header has a dot before the name, and ignores its case.
                let name = match setting.subsection.strip_prefix('.') {
                    Some(name) => name.to_ascii_lowercase(),
                    None => setting.subsection.to_string(),
                };
                surroundings.other_remotes.insert(name.into());
            }
        }

        let later = &survey.found.run_later;
        let mut of_worktrees =
            Vec::from_iter(later.iter().filter(|path| {
                path.ends_with(WORKTREE_CONFIG) && repository_of(path) == repository
            }));
        of_worktrees.retain(|path| path.symlink_metadata().is_ok());
        surroundings.has_inert_worktree_configs = !of_worktrees.is_empty()
            && of_worktrees.iter().all(|path| {
                let config = others.iter().find(|other| other.found.path == **path);
                config.and_then(is_wholly_inert) == Some(true)
            });
        Some(surroundings)
    }
}

fn is_wholly_inert(config: &ConfigFile) -> Option<bool> {
    let document = Document::parse(&config.found.read(SMALL_FILE).ok()?)?;
    let empty = Document::parse(b"")?;
    let surroundings = Surroundings::default();
    let judge = Judge::new(&empty, &document, &surroundings);
    // A remote here could add a URL to one of the repository's.
    let mut keys = document.keys();
    Some(keys.all(|key| key.section.name != "remote" && judge.is_inert(key)))
}
