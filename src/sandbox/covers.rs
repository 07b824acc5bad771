//! Covers a directory with a likeness of itself that holds substitutes.
//!
//! An overlay file system shows the other entries at no cost for each. Landlock has no rule for what
//! is seen through it, so what is granted is mounted on top. Where there can be no overlay, as when
//! the directory has another mount beneath it, every entry is mounted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{DirEntry, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, mkdirat};

use super::mounts::open_under;
use super::scratch::Scratch;
use crate::base::files::{self, is_dir_entry, is_missing, open_exact};
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::plan::mounts::MountPlan;
use crate::plan::substitutes::Cover;
use crate::sys::mount::{self, BindMode};
use crate::sys::queries::is_mount_point;

/// An earlier command may have filled a directory, and must not make this launch slow.
const MAX_OTHER_ENTRIES: usize = 2000;

pub fn mount(top: &Path, cover: &Cover, plan: &MountPlan, scratch: &mut Scratch) -> io::Result<()> {
    let real = Tree::at(top)?;
    let likeness = Tree {
        top,
        root: scratch.empty_dir()?,
    };
    for dir in cover.dirs.iter().skip(1) {
        likeness.make_dir(dir)?;
    }
    for (path, contents) in &cover.files {
        likeness.make_file(path)?.write_all(contents)?;
    }

    // An overlay leaves out the mounts beneath it, and no socket can be reached through it.
    let needs_every_entry =
        plan.reaches_all_sockets || cover.dirs.iter().skip(1).any(|dir| is_mount_point(dir));
    if !needs_every_entry && mount::overlay(&likeness.root, &real.root).is_ok() {
        return carry(&cover.carried, &real).map(drop);
    }
    for path in &cover.carried {
        if let Some(entry) = real.open(path)? {
            likeness.make_mount_point(path, entry.metadata()?.is_dir())?;
        }
    }
    let others = other_entries(cover);
    for (path, entry) in &others {
        likeness.make_mount_point(path, is_dir_entry(entry))?;
    }
    mount::bind(&likeness.root, &real.root, BindMode::ReadOnly)?;
    let covered = carry(&cover.carried, &real)?;
    for path in others.keys() {
        // Nothing in it is granted, so one that is out of order must not stop the launch.
        if let Err(error) = real.mount_in(&covered, path) {
            tracing::debug!("cannot mount {}: {error}", show(path));
        }
    }
    Ok(())
}

/// The entries that the plan does not name. Any that is left out is missing from the cover.
fn other_entries(cover: &Cover) -> BTreeMap<PathBuf, DirEntry> {
    let is_named = |path: &Path| {
        cover.dirs.contains(path) || cover.files.contains_key(path) || cover.carried.contains(path)
    };
    let entries = cover.dirs.iter().flat_map(|dir| files::entries(dir));
    let entries = entries.map(|entry| (entry.path(), entry));
    let others = entries.filter(|(path, _)| !is_named(path));
    others.take(MAX_OTHER_ENTRIES).collect()
}

/// Mounts each of the `real` directory's `entries` on its place in the cover, and returns the cover.
fn carry<'a>(entries: &BTreeSet<PathBuf>, real: &Tree<'a>) -> io::Result<Tree<'a>> {
    let covered = Tree::at(real.top)?;
    for path in entries {
        real.mount_in(&covered, path)?;
    }
    Ok(covered)
}

/// An open directory, whose contents are named as if it lay at `top`.
struct Tree<'a> {
    top: &'a Path,
    root: File,
}

impl<'a> Tree<'a> {
    fn at(top: &'a Path) -> io::Result<Self> {
        let root = open_exact(top)?;
        Ok(Self { top, root })
    }

    fn relative<'p>(&self, path: &'p Path) -> io::Result<&'p Path> {
        path.strip_prefix(self.top).map_err(io::Error::other)
    }

    /// `None` if nothing is there. A symlink is opened itself.
    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        match open_under(&self.root, &Resolved::unchecked(self.relative(path)?)) {
            Err(error) if is_missing(&error) => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Mounts `path` of this tree on the same path of `other`, unless it has just been removed.
    fn mount_in(&self, other: &Self, path: &Path) -> io::Result<()> {
        let (Some(entry), Some(place)) = (self.open(path)?, other.open(path)?) else {
            return Ok(());
        };
        match mount::bind(&entry, &place, BindMode::Unchanged) {
            Err(error) if is_missing(&error) => Ok(()),
            mounted => mounted,
        }
    }

    fn make_mount_point(&self, path: &Path, is_dir: bool) -> io::Result<()> {
        if is_dir {
            return self.make_dir(path);
        }
        self.make_file(path).map(drop)
    }

    fn make_dir(&self, path: &Path) -> io::Result<()> {
        Ok(mkdirat(&self.root, self.relative(path)?, Mode::S_IRWXU)?)
    }

    fn make_file(&self, path: &Path) -> io::Result<File> {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mode = Mode::S_IRUSR | Mode::S_IWUSR;
        Ok(openat(&self.root, self.relative(path)?, flags, mode)?.into())
    }
}
