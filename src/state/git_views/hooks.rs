//! Settling the copy of the directory of hooks. No change to a hook is inert.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{UnlinkatFlags, unlinkat};
use serde::{Deserialize, Serialize};

use super::view::Settling;
use super::{Held, Subject, ViewError};
use crate::base::examine::{self, Budget};
use crate::base::files::{self, SMALL_FILE};
use crate::base::os_text::OsText;
use crate::base::paths::has_extension;
use crate::state::review::{Change, Content, Snapshot};

pub const HOOKS: &str = "hooks";
/// A directory with more entries, or with more than [`SMALL_FILE`] bytes in all, gets no view.
const MAX_ENTRIES: usize = 100;

/// The files and links in a directory of hooks, at any depth, but for git's samples.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hooks(BTreeMap<OsText, Snapshot>);

impl Hooks {
    /// `None` if anything in resolved `dir` cannot be copied.
    pub fn read(dir: &Path) -> Option<Self> {
        files::open_exact(dir)
            .ok()?
            .metadata()
            .ok()
            .filter(|meta| meta.is_dir())?;
        let budget = Budget::of(MAX_ENTRIES);
        let mut bytes_left = SMALL_FILE;
        let mut hooks = Self::default();
        let mut pending = vec![PathBuf::new()];
        while let Some(subdir) = pending.pop() {
            for entry in examine::entries(&dir.join(&subdir), &budget).ok()? {
                let name = subdir.join(entry.name());
                if entry.kind.is_dir() {
                    pending.push(name);
                } else if entry.kind.is_symlink() {
                    let target = entry.path.read_link().ok()?;
                    hooks
                        .0
                        .insert(OsText::from(&name), Snapshot::of_link(&target));
                } else if !has_extension(&name, "sample") {
                    let hook = read_file(&entry.path, &mut bytes_left)?;
                    hooks.0.insert(OsText::from(&name), hook);
                }
            }
        }
        Some(hooks)
    }

    fn set(&mut self, name: &OsText, hook: Option<&Snapshot>) {
        match hook {
            Some(hook) => self.0.insert(name.clone(), hook.clone()),
            None => self.0.remove(name),
        };
    }
}

fn read_file(path: &Path, bytes_left: &mut u64) -> Option<Snapshot> {
    let file = files::open_exact_to_read(path).ok()?;
    let text = files::read_opened(&file, *bytes_left).ok()?;
    *bytes_left -= text.len() as u64;
    let mut hook = Snapshot::of_text(&text);
    hook.executable = file.metadata().ok()?.mode() & 0o111 != 0;
    Some(hook)
}

impl Settling<'_> {
    pub(super) fn settle_hooks(&mut self, mut real: Hooks) -> Result<(), ViewError> {
        let copies_dir = self.view.copies_dir().join(HOOKS);
        let known = self.base.hooks.take().zip(Hooks::read(&copies_dir));
        let (base, copies) = match known {
            Some(known) => known,
            None => {
                let emptied = self
                    .discard(&copies_dir)
                    .and_then(|()| self.dirs.make(&copies_dir));
                emptied.map_err(|cause| self.view.failed(cause))?;
                (Hooks::default(), Hooks::default())
            }
        };

        let names: BTreeSet<_> = real.0.keys().chain(copies.0.keys()).cloned().collect();
        // What goes comes first, since a file may take the place of a directory.
        let goes = |name: &OsText| {
            base.0.contains_key(name) && !(real.0.contains_key(name) && copies.0.contains_key(name))
        };
        let mut names = Vec::from_iter(names);
        names.sort_by_key(|name| !goes(name));
        for name in names {
            let outside = real.0.get(&name).cloned();
            let inside = copies.0.get(&name);
            if outside.as_ref() == inside {
                continue;
            }
            // A change that was made outside wins.
            if outside.as_ref() != base.0.get(&name) {
                self.put(&copies_dir.join(&*name), outside.as_ref())
                    .map_err(|cause| self.view.failed(cause))?;
                continue;
            }
            let held = Held {
                subject: Subject::Hook(name.clone()),
                file: self.view.git_dir.join(HOOKS).join(&*name),
                outside,
                inside: inside.cloned(),
                names: Vec::new(),
                is_accepted: false,
            };
            if self.approval.covers(&held.subject) {
                self.apply(held)?;
                real.set(&name, inside);
            } else {
                self.settled.held.push(held);
            }
        }
        self.base.hooks = Some(real);
        Ok(())
    }

    fn apply(&mut self, held: Held) -> Result<(), ViewError> {
        self.put(&held.file, held.inside.as_ref())
            .map_err(|cause| ViewError::Apply {
                path: OsText::from(&held.file),
                cause,
            })?;
        self.settled.written.push(Change {
            path: OsText::from(&held.file),
            before: held.outside.clone(),
            after: held.inside.clone(),
        });
        self.settled.applied.push(held);
        Ok(())
    }

    /// Puts `hook` at resolved `path`, or removes what is there. It follows no link.
    fn put(&mut self, path: &Path, hook: Option<&Snapshot>) -> io::Result<()> {
        let entry = self.dirs.entry(path)?;
        // An empty directory may be in the way.
        let _ = unlinkat(&entry.dir, entry.name, UnlinkatFlags::RemoveDir);
        if let Some(hook) = hook
            && let Content::Text(text) = &hook.content
        {
            entry.write(text.as_bytes())?;
            let (file, _) = entry.readable_file().ok_or(ErrorKind::NotFound)?;
            let mode = if hook.executable { 0o755 } else { 0o644 };
            return file.set_permissions(Permissions::from_mode(mode));
        }
        match unlinkat(&entry.dir, entry.name, UnlinkatFlags::NoRemoveDir) {
            Ok(()) | Err(Errno::ENOENT | Errno::EISDIR) => {}
            Err(errno) => return Err(errno.into()),
        }
        match hook.map(|hook| &hook.content) {
            Some(Content::Link(target)) => entry.link_to(target),
            _ => Ok(()),
        }
    }
}
