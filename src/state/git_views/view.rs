//! One workspace's view of one repository.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::base::Base;
use super::hooks::HOOKS;
use super::{Approval, Held, Hooks, ViewError, WantedView, lock_file};
use crate::base::digest::digest;
use crate::base::examine::Budget;
use crate::base::os_text::OsText;
use crate::base::{files, json};
use crate::host::Caller;
use crate::state::review::{Change, Snapshot};
use crate::state::setup::Dirs;
use crate::state::{Store, tree};

const BASE_FILE: &str = "base.json";
/// How many entries are removed of something that a command has left in the way. The rest is only
/// moved aside.
const MAX_REMOVED: usize = 1000;

#[derive(Clone)]
pub struct View {
    pub git_dir: PathBuf,
    pub(super) store: Store,
    dir: PathBuf,
}

/// What came of settling a view.
#[derive(Default)]
pub struct Settled {
    pub held: Vec<Held>,
    /// What was carried out on the user's approval.
    pub applied: Vec<Held>,
    /// The real files that this changed.
    pub written: Vec<Change>,
}

/// A view while it is being settled. `settings.rs` and `hooks.rs` add methods to it.
pub(super) struct Settling<'s> {
    pub view: &'s View,
    pub caller: &'s Caller,
    pub approval: Approval<'s>,
    pub dirs: Dirs<'s>,
    pub base: Base,
    pub settled: Settled,
}

impl View {
    /// The view that the workspace of `store` has, or would have, of resolved `git_dir`.
    pub fn of(store: &Store, git_dir: &Path) -> Option<Self> {
        let id = digest(git_dir.as_os_str().as_bytes());
        Some(Self {
            dir: store.git_views_dir()?.join(id),
            git_dir: git_dir.to_owned(),
            store: store.clone(),
        })
    }

    /// Every view that the workspace of `store` has.
    pub fn all_of(store: &Store) -> Vec<Self> {
        let dirs = store.git_views_dir().map(|dir| files::children(&dir));
        let bases = dirs
            .into_iter()
            .flatten()
            .filter_map(|dir| Base::read(&dir.join(BASE_FILE)));
        bases
            .filter_map(|base| Self::of(store, &base.git_dir))
            .collect()
    }

    /// The directory that the command can write.
    pub fn copies_dir(&self) -> PathBuf {
        self.dir.join("view")
    }

    /// Whether a command has changed a setting since the view was last settled, or one is held.
    pub(super) fn has_changed_settings(&self) -> bool {
        let Some(base) = Base::read(&self.dir.join(BASE_FILE)) else {
            return false;
        };
        base.configs.iter().any(|(name, text)| {
            let copy = lock_file::read(&self.copies_dir().join(&**name));
            copy.is_some_and(|copy| copy != text.as_bytes())
        })
    }

    /// Settles the copies that the view has, and carries out the changes that `approval` covers.
    pub fn settle(&self, caller: &Caller, approval: Approval) -> Result<Settled, ViewError> {
        self.settle_with(caller, approval, None)
    }

    /// The same, and it makes the `wanted` copies that are missing.
    pub(super) fn settle_with(
        &self,
        caller: &Caller,
        approval: Approval,
        wanted: Option<&WantedView>,
    ) -> Result<Settled, ViewError> {
        let _lock = self.lock().map_err(|cause| self.failed(cause))?;
        let stored = self.base();
        let mut settling = Settling {
            view: self,
            caller,
            approval,
            dirs: Dirs::new(&self.store),
            base: stored.clone(),
            settled: Settled::default(),
        };

        let mut configs: BTreeSet<_> = stored.configs.keys().collect();
        configs.extend(wanted.iter().flat_map(|wanted| &wanted.configs));
        for name in configs {
            settling.settle_config(name)?;
        }
        let hooks = match wanted {
            Some(wanted) => wanted.hooks.clone(),
            None if stored.hooks.is_some() => Hooks::read(&self.git_dir.join(HOOKS)),
            None => None,
        };
        if let Some(hooks) = hooks {
            settling.settle_hooks(hooks)?;
        }

        let Settling {
            base, mut settled, ..
        } = settling;
        for held in &mut settled.held {
            held.is_accepted = base.accepted.contains(&held.fingerprint());
        }
        // The base is written last. After a kill, each change that was half made counts as one from
        // outside, so none is carried out twice.
        if base != stored {
            self.save(&base)?;
        }
        Ok(settled)
    }

    /// Notes that the user has seen `held`, which is all that this view holds.
    pub fn accept(&self, held: &[Held]) -> Result<(), ViewError> {
        let _lock = self.lock().map_err(|cause| self.failed(cause))?;
        let mut base = self.base();
        base.accepted = held.iter().map(Held::fingerprint).collect();
        self.save(&base)
    }

    /// No command can open this directory, so none can hold the lock.
    fn lock(&self) -> io::Result<File> {
        let dir = File::open(&self.dir)?;
        dir.lock()?;
        Ok(dir)
    }

    fn base(&self) -> Base {
        let empty = Base::empty(&self.git_dir);
        let stored = Base::read(&self.dir.join(BASE_FILE));
        stored
            .filter(|base| base.is_of_same_repository(&empty))
            .unwrap_or(empty)
    }

    fn save(&self, base: &Base) -> Result<(), ViewError> {
        let write = || {
            let text = json::to_string(base)?;
            let file = self.dir.join(BASE_FILE);
            Dirs::new(&self.store).entry(&file)?.write(text.as_bytes())
        };
        write().map_err(|cause| self.failed(cause))
    }

    pub(super) fn failed(&self, cause: io::Error) -> ViewError {
        let dir = OsText::from(&self.dir);
        ViewError::Update { dir, cause }
    }
}

impl Settled {
    pub(super) fn note_written(&mut self, file: &Path, before: &[u8], after: &[u8]) {
        self.written.push(Change {
            path: file.into(),
            before: Some(Snapshot::of_text(before)),
            after: Some(Snapshot::of_text(after)),
        });
    }
}

impl Settling<'_> {
    /// Frees `path` in the view of whatever a command has left there.
    pub(super) fn discard(&mut self, path: &Path) -> io::Result<()> {
        let entry = self.dirs.entry(path)?;
        if tree::remove(path, &Budget::of(MAX_REMOVED)).is_err() {
            entry.set_aside();
        }
        Ok(())
    }
}
