//! What the rest of a repository says about a change to one of its configuration files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::config::{self, Setting};
use super::document::{Document, Value};
use super::inert::{Judge, NAME_A_REMOTE};
use super::pointers::{self, GITDIR_PREFIX, is_linked_git_dir};
use super::survey::{ConfigFile, GitFiles, Survey};
use super::values::host_of;
use crate::base::files::{self, SMALL_FILE};
use crate::base::paths::within;
use crate::base::resolve::existing;

pub const CONFIG: &str = "config";
pub const WORKTREE_CONFIG: &str = "config.worktree";

#[derive(Default)]
pub struct Surroundings {
    /// No command could write the file, so a new remote in it is the user's own.
    pub is_users_change: bool,
    /// Remotes that a command may have added. One becomes the user's own once a branch tracks it.
    pub added_remotes: BTreeSet<OsString>,
    /// The remotes that other files define, such as included ones.
    pub(super) other_remotes: BTreeSet<OsString>,
    /// The remotes that other files track or push to, whether or not they exist.
    pub(super) names_in_use: BTreeSet<OsString>,
    /// There is a `config.worktree`, and every one holds only inert settings.
    pub(super) has_inert_worktree_configs: bool,
    /// The URL that `.gitmodules` gives for each submodule.
    pub(super) declared_urls: BTreeMap<OsString, OsString>,
    /// The hosts of the remotes that the file has on disk.
    pub(super) hosts: BTreeSet<String>,
    /// The git directory, if it is a submodule's.
    pub(super) submodule: Option<PathBuf>,
}

/// The git directory that holds the history of the repository whose configuration `file` is.
pub fn repository_of(file: &Path) -> &Path {
    let git_dir = file.parent().unwrap_or(file);
    let above_worktrees = git_dir.ancestors().nth(2);
    above_worktrees
        .filter(|_| is_linked_git_dir(git_dir))
        .unwrap_or(git_dir)
}

/// The superproject's work tree, if resolved `git_dir` lies where git keeps its submodules.
pub fn superproject_of(git_dir: &Path) -> Option<&Path> {
    let mut above = git_dir.ancestors().skip(1);
    above
        .find(|dir| dir.ends_with(".git/modules"))?
        .ancestors()
        .nth(2)
}

impl Surroundings {
    /// Those of resolved `file`, apart from the public fields. `None` if any part of the repository
    /// cannot be examined.
    pub fn of(file: &Path, mut survey: Survey) -> Option<Self> {
        let repository = repository_of(file);
        survey.git_dir(repository, None);
        let found = survey.found;
        if !found.unexamined.is_empty() {
            return None;
        }
        let mut surroundings = Self {
            has_inert_worktree_configs: has_inert_worktree_configs(repository, &found),
            declared_urls: declared_urls(repository),
            submodule: superproject_of(repository).map(|_| repository.to_owned()),
            ..Self::default()
        };
        let submodules = repository.join("modules");
        for config in &found.configs {
            if config.found.path == file {
                surroundings.note_hosts(config);
            } else if !within(&config.found.path, &submodules) {
                surroundings.note_remotes(config);
            }
        }
        Some(surroundings)
    }

    fn note_hosts(&mut self, config: &ConfigFile) {
        for setting in &config.settings {
            if setting.key == "remote.url" && &*setting.subsection == "origin" {
                self.hosts
                    .extend(host_of(&setting.value).map(str::to_owned));
            }
        }
    }

    fn note_remotes(&mut self, config: &ConfigFile) {
        for setting in &config.settings {
            let names_a_remote = |kind: &&str| kind.replace(".*", "") == setting.key;
            if NAME_A_REMOTE.iter().any(names_a_remote) {
                self.names_in_use.insert(setting.value.clone());
            } else if setting.key.starts_with("remote.") {
                self.other_remotes.insert(subsection_of(setting));
            }
        }
    }

    /// Whether the project itself says that `submodule` is at `url`, or beside its own origin.
    pub(super) fn is_declared_url(&self, submodule: &OsStr, url: &OsStr) -> bool {
        let is_beside_origin = host_of(url).is_some_and(|host| self.hosts.contains(host));
        self.declared_urls.get(submodule).is_some_and(|declared| {
            declared == url || (Path::new(declared).starts_with("..") && is_beside_origin)
        })
    }

    /// Whether these values of `core.worktree` leave a submodule without a work tree, or with the one
    /// whose `.git` points back at it.
    pub(super) fn is_submodules_own_tree(&self, values: &[Value]) -> bool {
        let Some(git_dir) = &self.submodule else {
            return false;
        };
        let points_back = |tree: &OsStr| {
            let tree = existing(git_dir.join(tree)).filter(|tree| tree.links.is_empty())?;
            let named = pointers::follow(&tree.path.join(".git"), GITDIR_PREFIX, &tree.path);
            Some(named.ok()??.path == *git_dir && within(&tree.path, superproject_of(git_dir)?))
        };
        match values {
            [] => true,
            [Some(tree)] => points_back(tree) == Some(true),
            _ => false,
        }
    }
}

/// The older form of a header has a dot before the subsection, and ignores its case.
fn subsection_of(setting: &Setting) -> OsString {
    match setting.subsection.strip_prefix('.') {
        Some(name) => name.to_ascii_lowercase().into(),
        None => setting.subsection.to_string().into(),
    }
}

fn declared_urls(repository: &Path) -> BTreeMap<OsString, OsString> {
    let text = files::read_limited(&repository.with_file_name(".gitmodules"), SMALL_FILE);
    let mut urls = BTreeMap::new();
    for setting in config::parse(&text.unwrap_or_default()) {
        if setting.key == "submodule.url" {
            urls.insert(subsection_of(&setting), setting.value);
        }
    }
    urls
}

fn has_inert_worktree_configs(repository: &Path, found: &GitFiles) -> bool {
    let mut files = Vec::from_iter(&found.run_later);
    files.retain(|path| path.ends_with(WORKTREE_CONFIG) && repository_of(path) == repository);
    files.retain(|path| path.symlink_metadata().is_ok());
    !files.is_empty() && files.iter().all(|path| is_wholly_inert(path) == Some(true))
}

fn is_wholly_inert(file: &Path) -> Option<bool> {
    let text = files::read_opened(&files::open_exact_to_read(file).ok()?, SMALL_FILE).ok()?;
    let document = Document::parse(&text)?;
    let empty = Document::parse(b"")?;
    let surroundings = Surroundings::default();
    let judge = Judge::new(&empty, &document, &surroundings);
    // A remote here could add a URL to one of the repository's.
    let mut keys = document.keys();
    Some(keys.all(|key| key.section.name != "remote" && judge.is_inert(key)))
}
