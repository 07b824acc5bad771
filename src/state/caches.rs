//! Which cache a workspace has. The worktrees of a repository share one.
//!
//! Whoever can write a cache decides what the other worktrees install. So a workspace joins a
//! repository only if no command can have led it there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::store::id_of;
use super::{Content, PrivateDir, SetupStep, Store, Trust};
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::files::SMALL_FILE;
use crate::base::git::pointers::{GITDIR_PREFIX, follow, is_linked_git_dir};
use crate::base::git::survey::DotGit;
use crate::base::resolve::Resolved;
use crate::host::Caller;

/// The directory of the state directory that holds the shared caches.
pub(super) const SHARED_CACHES: &str = "worktrees";
const MAX_SHARED_CACHES: usize = 1_000_000;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Cache {
    /// The workspace is in no repository, or has had this cache since before it could share one.
    /// Its files may be hard links to what is in the cache, so that is never shared.
    Own,
    /// The workspace is a work tree, but is to share nothing in this launch.
    Separate,
    /// The cache of the repository with this git directory.
    Shared(PathBuf),
}

/// A cache that worktrees share, or have shared.
pub struct SharedCache {
    pub dir: PathBuf,
    /// The git directory. It is unknown once no workspace uses the cache.
    pub repository: Option<PathBuf>,
    /// How many workspaces use it.
    pub users: usize,
}

impl Store {
    /// The same store, with the cache of the repository that has the work tree `tree`.
    pub fn in_repository(&self, tree: Option<&Path>, trust: &Trust) -> Self {
        match tree.filter(|_| !self.is_nested()) {
            Some(tree) => self.with_cache(self.cache_for(tree, trust)),
            None => self.clone(),
        }
    }

    /// The same, for a launch that is granted the repository above its `workspace`.
    pub fn in_enclosing_repository(
        &self,
        workspace: Option<&Path>,
        caller: &Caller,
        trust: &Trust,
    ) -> Self {
        // Neither the home directory nor one such as /tmp is ever granted as a repository.
        let is_users = |dir: &Path| {
            let is_private = |meta: std::fs::Metadata| {
                meta.uid() == caller.uid.as_raw() && meta.mode() & 0o002 == 0
            };
            caller.home.as_deref() != Some(dir) && dir.metadata().is_ok_and(is_private)
        };
        let above = workspace.into_iter().flat_map(Path::ancestors);
        let mut candidates = above.take_while(|dir| is_users(dir));
        match candidates.find(|dir| trust.record().is_repository(dir)) {
            Some(top) if Some(top) != workspace && trust.planted_repository(top).is_none() => {
                self.in_repository(Some(top), trust)
            }
            _ => self.clone(),
        }
    }

    /// The same store, with a cache that no other workspace has.
    pub fn with_separate_cache(&self) -> Self {
        match self.cache {
            Cache::Shared(_) => self.with_cache(Cache::Separate),
            Cache::Own | Cache::Separate => self.clone(),
        }
    }

    fn cache_for(&self, tree: &Path, trust: &Trust) -> Cache {
        let own = self.with_cache(Cache::Own).private_dir(PrivateDir::Cache);
        if own.is_none_or(|dir| dir.exists()) {
            return Cache::Own;
        }
        let dot_git = tree.join(".git");
        match dot_git.symlink_metadata() {
            Err(_) => Cache::Own,
            Ok(meta) if meta.is_dir() => Cache::Shared(dot_git),
            Ok(meta) if meta.is_file() => {
                let repository = repository_of_linked(tree, Resolved::seen(dot_git, &meta), trust);
                repository.map_or(Cache::Separate, Cache::Shared)
            }
            Ok(_) => Cache::Separate,
        }
    }

    /// This launch's cache, if it is a shared one.
    pub fn shared_cache(&self) -> Option<PathBuf> {
        match &self.cache {
            Cache::Shared(repository) => Some(self.shared_dir_of(repository)?.join("cache")),
            Cache::Own | Cache::Separate => None,
        }
    }

    /// The directory that holds what the worktrees of `repository` share.
    pub(super) fn shared_dir_of(&self, repository: &Path) -> Option<PathBuf> {
        Some(self.root()?.join(SHARED_CACHES).join(id_of(repository)))
    }

    /// Notes which shared cache this launch has. One that no workspace names is removed.
    pub(super) fn note_of_repository(&self) -> Option<SetupStep> {
        let Cache::Shared(repository) = &self.cache else {
            return None;
        };
        Some(SetupStep {
            path: self.repository_file()?,
            content: Content::File(repository.as_os_str().as_bytes().to_vec()),
        })
    }

    /// The repository whose cache this workspace has used last.
    pub(super) fn noted_repository(&self) -> Result<Option<PathBuf>, Unexamined> {
        let Some(file) = self.repository_file() else {
            return Ok(None);
        };
        let name = examine::contents(&file, SMALL_FILE)?;
        Ok(name.map(|name| OsString::from_vec(name).into()))
    }

    fn repository_file(&self) -> Option<PathBuf> {
        Some(self.dir()?.join("repository"))
    }

    /// Every shared cache in the state directory.
    pub fn shared_caches(&self) -> Result<Vec<SharedCache>, Unexamined> {
        let Some(root) = self.root() else {
            return Ok(Vec::new());
        };
        // A launch writes its note before it makes the cache, so the caches are listed first.
        let mut caches = BTreeMap::new();
        for entry in examine::entries(&root.join(SHARED_CACHES), &Budget::of(MAX_SHARED_CACHES))? {
            let unused = SharedCache {
                dir: entry.path.clone(),
                repository: None,
                users: 0,
            };
            caches.insert(entry.path, unused);
        }
        for workspace in self.all_workspaces()? {
            if let Some(repository) = workspace.noted_repository()?
                && let Some(dir) = self.shared_dir_of(&repository)
                && let Some(cache) = caches.get_mut(&dir)
            {
                cache.repository = Some(repository);
                cache.users += 1;
            }
        }
        Ok(caches.into_values().collect())
    }
}

/// The repository of the linked worktree `tree`, whose `.git` is the file `entry`. The two must
/// point at each other.
fn repository_of_linked(tree: &Path, entry: Resolved, trust: &Trust) -> Option<PathBuf> {
    let git_dir = follow(&entry.path, GITDIR_PREFIX, tree).ok()??;
    let back = follow(&git_dir.path.join("gitdir"), "", &git_dir.path).ok()??;
    // A command can make another work tree's `.git` a link to this one's.
    let is_direct = !back.links.iter().any(|link| link.ends_with(".git"));
    if back.path != entry.path || !is_direct || !is_linked_git_dir(&git_dir.path) {
        return None;
    }
    let repository = git_dir.path.ancestors().nth(2)?.to_owned();
    let planted = trust.planted_git_pointer(tree, &DotGit { entry, git_dir }, &repository);
    planted.is_none().then_some(repository)
}
