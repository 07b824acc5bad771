//! Making a directory usable, whatever a command has left in its place or done to its mode.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use nix::errno::Errno;
use nix::sys::stat::mkdirat;

use super::entry::Entry;
use crate::base::files;
use crate::base::os_text::OsText;
use crate::state::Store;
use crate::state::modes::{self, DIR_MODE};

pub struct Dirs<'s> {
    pub store: &'s Store,
    /// The launcher's own directories whose modes have been checked.
    checked: BTreeSet<OsText>,
}

impl<'s> Dirs<'s> {
    pub fn new(store: &'s Store) -> Self {
        let checked = BTreeSet::new();
        Self { store, checked }
    }

    /// The last name of `path`, in its directory, which is made if need be.
    pub fn entry<'p>(&mut self, path: &'p Path) -> io::Result<Entry<'p>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(ErrorKind::InvalidInput.into());
        };
        Ok(Entry {
            dir: self.make(parent)?,
            name,
            drafts_dir: self.store.dir(),
        })
    }

    /// Makes `path` and its parents as far as they are missing, and returns a handle on it.
    pub fn make(&mut self, path: &Path) -> io::Result<File> {
        if !self.is_unchecked(path) {
            return self.open_or_create(path);
        }
        if let Some(parent) = path.parent().filter(|parent| self.is_unchecked(parent)) {
            self.make(parent)?;
        }
        let dir = self.open_or_create(path)?;
        if modes::lacks(&dir.metadata()?, DIR_MODE) {
            let entry = self.entry(path)?;
            modes::set_at(&entry.dir, entry.name, DIR_MODE)?;
        }
        self.checked.insert(path.into());
        Ok(dir)
    }

    fn is_unchecked(&self, path: &Path) -> bool {
        self.store.contains(path) && !self.checked.contains(path.as_os_str())
    }

    fn open_or_create(&mut self, path: &Path) -> io::Result<File> {
        if let Ok(dir) = open_dir(path) {
            return Ok(dir);
        }
        let entry = self.entry(path)?;
        let is_in_the_way = open_dir(path).is_err_and(|error| error.kind() != ErrorKind::NotFound);
        if is_in_the_way && self.store.is_commands_to_change(path) {
            entry.set_aside();
        }
        match mkdirat(&entry.dir, entry.name, DIR_MODE) {
            Ok(()) | Err(Errno::EEXIST) => open_dir(path),
            Err(errno) => Err(errno.into()),
        }
    }
}

fn open_dir(path: &Path) -> io::Result<File> {
    let dir = files::open_exact(path)?;
    if !dir.metadata()?.is_dir() {
        return Err(Errno::ENOTDIR.into());
    }
    Ok(dir)
}
