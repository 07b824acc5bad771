//! Covers a directory with a likeness of itself that holds substitutes.
//!
//! An overlay file system shows the other entries at no cost for each. Landlock has no rule for what
//! is seen through it, so what is granted is mounted on top. Where there can be no overlay, as when
//! the directory has another mount beneath it, every entry is mounted.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, mkdirat};

use super::mounts::open_under;
use super::scratch::Scratch;
use crate::base::files::{is_missing, open_exact};
use crate::base::resolve::Resolved;
use crate::plan::mounts::MountPlan;
use crate::plan::substitutes::Cover;
use crate::sys::mount::{self, BindMode};
use crate::sys::queries::is_mount_point;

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
        return carry(&cover.carried, &real);
    }
    let entries = every_entry(cover);
    for path in &entries {
        match real.open(path)? {
            Some(entry) if entry.metadata()?.is_dir() => likeness.make_dir(path)?,
            Some(_) => drop(likeness.make_file(path)?),
            None => {}
        }
    }
    mount::bind(&likeness.root, &real.root, BindMode::ReadOnly)?;
    carry(&entries, &real)
}

/// What a directory that cannot be listed holds is missing from the cover, unless it is granted.
fn every_entry(cover: &Cover) -> BTreeSet<PathBuf> {
    let mut entries = cover.carried.clone();
    for entry in cover.dirs.iter().flat_map(fs::read_dir).flatten().flatten() {
        let path = entry.path();
        if !cover.dirs.contains(&path) && !cover.files.contains_key(&path) {
            entries.insert(path);
        }
    }
    entries
}

/// Mounts each of the `real` directory's `entries` on its place in the cover.
fn carry(entries: &BTreeSet<PathBuf>, real: &Tree) -> io::Result<()> {
    let covered = Tree::at(real.top)?;
    for path in entries {
        if let (Some(entry), Some(place)) = (real.open(path)?, covered.open(path)?) {
            match mount::bind(&entry, &place, BindMode::Unchanged) {
                // Other programs make and remove files here all the time.
                Err(error) if is_missing(&error) => {}
                mounted => mounted?,
            }
        }
    }
    Ok(())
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

    fn make_dir(&self, path: &Path) -> io::Result<()> {
        Ok(mkdirat(&self.root, self.relative(path)?, Mode::S_IRWXU)?)
    }

    fn make_file(&self, path: &Path) -> io::Result<File> {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mode = Mode::S_IRUSR | Mode::S_IWUSR;
        Ok(openat(&self.root, self.relative(path)?, flags, mode)?.into())
    }
}
