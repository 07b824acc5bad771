//! Making the directories, links and files that a plan needs.
//!
//! An earlier command may have left anything in a private directory, so every step goes through a
//! handle on its parent and follows no symlink.

mod copies;
mod dirs;
mod edits;
mod entry;

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{UnlinkatFlags, unlinkat};

use super::roots::is_taken_by_another;
use super::{Store, times};
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::files::{self, SMALL_FILE};
use crate::base::os_text::OsText;
pub use copies::Original;
pub(super) use dirs::Dirs;
pub use edits::CopyEdits;

const MAX_COPIES: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("cannot make {path}: {cause}")]
    Make { path: OsText, cause: io::Error },
    #[error("{0} belongs to another workspace; remove it")]
    OtherWorkspace(OsText),
    #[error("other users can write {0}; run `chmod 700` on it if it is yours, or try again")]
    TempTaken(OsText),
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
}

/// What must be at a path before the command starts.
pub struct SetupStep {
    pub path: PathBuf,
    pub content: Content,
}

pub enum Content {
    Dir,
    Link(PathBuf),
    File(Vec<u8>),
    /// A launch's report, which is kept for as long as launches use it.
    Report(Vec<u8>),
    /// A copy, which is made anew when the original has changed.
    Copy(Original),
    /// Nothing: the original of a link or copy is gone.
    Nothing,
}

impl Store {
    /// Makes this workspace's directory, and takes each step.
    pub fn set_up<'s>(
        &self,
        workspace: Option<&Path>,
        steps: impl IntoIterator<Item = &'s SetupStep>,
    ) -> Result<(), SetupError> {
        // The check is made again at the end, in case another user has made the directory first.
        self.check_temp_root()?;
        let mut dirs = Dirs::new(self);
        self.claim(&mut dirs, workspace)?;
        if let Some(note) = self.note_of_repository() {
            make(&mut dirs, &note.path, &note.content)?;
        }
        for step in steps {
            make(&mut dirs, &step.path, &step.content)?;
        }
        self.check_temp_root()
    }

    /// Removes the copies of the user's settings from this workspace's private directories.
    pub(super) fn remove_copies(&self) -> Result<(), SetupError> {
        let Some(stamps) = self.dir().map(|dir| dir.join("copied")) else {
            return Ok(());
        };
        let mut dirs = Dirs::new(self);
        for stamp in examine::entries(&stamps, &Budget::of(MAX_COPIES))? {
            let text = examine::contents(&stamp.path, SMALL_FILE)?.unwrap_or_default();
            if let Some(copy) = copies::copy_of(&text).filter(|copy| self.contains(copy)) {
                make(&mut dirs, copy, &Content::Nothing)?;
            }
        }
        Ok(())
    }

    /// Lets launches in other workspaces find this workspace's record of `dir`.
    pub(super) fn note_writable(&self, dir: &Path) -> Result<(), SetupError> {
        let Some(notes) = self.writer_notes(dir) else {
            return Ok(());
        };
        let empty = Content::File(Vec::new());
        make(&mut Dirs::new(self), &notes.join(self.id()), &empty)
    }

    fn check_temp_root(&self) -> Result<(), SetupError> {
        match self.temp_root() {
            Some(root) if !self.is_delegate && is_taken_by_another(root) => {
                Err(SetupError::TempTaken(root.into()))
            }
            _ => Ok(()),
        }
    }

    /// Two paths can have the same id, so the directory says which workspace it is for.
    fn claim(&self, dirs: &mut Dirs, workspace: Option<&Path>) -> Result<(), SetupError> {
        let (Some(dir), Some(name_file)) = (self.dir(), self.name_file()) else {
            return Ok(());
        };
        let name = workspace.unwrap_or(Path::new("")).as_os_str().as_bytes();
        let entry = dirs.entry(&name_file).map_err(failed_at(&dir))?;
        if let Some(file) = entry.file_holding(name) {
            return times::mark_used(&file).map_err(failed_at(&name_file));
        }
        match examine::contents(&name_file, SMALL_FILE)? {
            Some(owner) if owner != name => Err(SetupError::OtherWorkspace(OsText::from(&dir))),
            _ => entry.write(name).map_err(failed_at(&dir)),
        }
    }
}

fn failed_at(path: &Path) -> impl FnOnce(io::Error) -> SetupError {
    move |cause| SetupError::Make {
        path: path.into(),
        cause,
    }
}

fn make(dirs: &mut Dirs, path: &Path, content: &Content) -> Result<(), SetupError> {
    let made = match content {
        Content::Dir => dirs.make(path).map(drop),
        Content::Link(target) => dirs.entry(path).and_then(|entry| entry.link_to(target)),
        Content::File(bytes) => write_unless_there(dirs, path, bytes),
        Content::Report(bytes) => write_or_mark_used(dirs, path, bytes),
        Content::Copy(original) => copies::refresh(dirs, path, original),
        Content::Nothing => remove(dirs, path),
    };
    made.map_err(failed_at(path))
}

fn write_unless_there(dirs: &mut Dirs, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let entry = dirs.entry(path)?;
    match entry.file_holding(bytes) {
        Some(_) => Ok(()),
        None => entry.write(bytes),
    }
}

/// The sweep removes a report that no launch has used for a long time.
fn write_or_mark_used(dirs: &mut Dirs, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let entry = dirs.entry(path)?;
    match entry.file_holding(bytes) {
        Some(file) => times::mark_used(&file),
        None => entry.write(bytes),
    }
}

fn remove(dirs: &mut Dirs, path: &Path) -> io::Result<()> {
    // There is usually nothing to remove, and then no directory is made.
    let has_parent = || {
        path.parent()
            .is_some_and(|dir| files::open_exact(dir).is_ok())
    };
    if !matches!(examine::metadata(path), Ok(None)) && has_parent() {
        let entry = dirs.entry(path)?;
        // A directory here is the agent's own.
        let _ = unlinkat(&entry.dir, entry.name, UnlinkatFlags::NoRemoveDir);
    }
    Ok(())
}
