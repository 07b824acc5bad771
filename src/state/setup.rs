//! Making the directories, links and files that a plan needs.
//!
//! An earlier command may have left anything in a private directory, so every step goes through a
//! handle on its parent and follows no symlink.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};
use serde_json::Value;

use super::Store;
use super::store::is_taken_by_another;
use crate::base::files;
use crate::base::os_text::OsText;

const MAX_COPY_BYTES: u64 = 256 << 20;
/// How long the report of an earlier launch is kept.
const KEEP_REPORTS: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("cannot make {path}: {cause}")]
    Make { path: OsText, cause: io::Error },
    #[error("{0} belongs to another workspace; remove it")]
    OtherWorkspace(OsText),
    #[error("another user has just made {0}; try again")]
    TempTaken(OsText),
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
    /// A launch's report. Writing a new one removes the old ones beside it.
    Report(Vec<u8>),
    /// A copy, which is made anew when the original is newer.
    Copy {
        original: File,
        /// JSON pointers to the keys that are left out.
        unset: Vec<String>,
    },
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
        self.claim(workspace)?;
        for step in steps {
            self.make(&step.path, &step.content)?;
        }
        match self.temp_root() {
            Some(root) if is_taken_by_another(root) => Err(SetupError::TempTaken(root.into())),
            _ => Ok(()),
        }
    }

    /// Lets launches in other workspaces find this workspace's record of `dir`.
    pub(super) fn note_writable(&self, dir: &Path) -> Result<(), SetupError> {
        match self.writer_notes(dir) {
            Some(notes) => self.make(&notes.join(self.id()), &Content::File(Vec::new())),
            None => Ok(()),
        }
    }

    /// Two paths can have the same id, so the directory says which workspace it is for.
    fn claim(&self, workspace: Option<&Path>) -> Result<(), SetupError> {
        let (Some(dir), Some(name_file)) = (self.dir(), self.name_file()) else {
            return Ok(());
        };
        let name = workspace.unwrap_or(Path::new("")).as_os_str().as_bytes();
        match fs::read(&name_file) {
            Ok(owner) if owner == name => Ok(()),
            Ok(_) => Err(SetupError::OtherWorkspace(OsText::from(&dir))),
            Err(_) => {
                let written = self.put(&name_file, &Content::File(name.to_vec()));
                written.map_err(|cause| SetupError::Make {
                    path: OsText::from(&dir),
                    cause,
                })
            }
        }
    }

    fn make(&self, path: &Path, content: &Content) -> Result<(), SetupError> {
        self.put(path, content).map_err(|cause| SetupError::Make {
            path: path.into(),
            cause,
        })
    }

    fn put(&self, path: &Path, content: &Content) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Ok(());
        };
        match content {
            Content::Dir => {
                self.make_dir(path)?;
            }
            Content::Link(target) => self.entry(parent, name)?.link_to(target)?,
            Content::File(bytes) => {
                let entry = self.entry(parent, name)?;
                if !entry.holds(bytes) {
                    entry.write(bytes)?;
                }
            }
            Content::Report(bytes) => {
                let entry = self.entry(parent, name)?;
                if !entry.holds(bytes) {
                    remove_old_reports(parent);
                    entry.write(bytes)?;
                }
            }
            Content::Copy { original, unset } => {
                let entry = self.entry(parent, name)?;
                if entry.modified() < Some(original.metadata()?.modified()?) {
                    let text = files::read_opened(original, MAX_COPY_BYTES)?;
                    entry.write(&without_keys(text, unset))?;
                }
            }
            Content::Nothing => {
                // There is usually nothing to remove.
                if let Ok(dir) = files::open_exact(parent) {
                    let _ = unlinkat(&dir, name, UnlinkatFlags::NoRemoveDir);
                }
            }
        }
        Ok(())
    }

    fn entry<'a>(&self, parent: &Path, name: &'a OsStr) -> io::Result<Entry<'a>> {
        let dir = self.make_dir(parent)?;
        Ok(Entry { dir, name })
    }

    /// Makes `path` and its parents as far as they are missing, and returns a handle on it.
    fn make_dir(&self, path: &Path) -> io::Result<File> {
        let first_try = open_dir(path);
        let (Err(_), Some(parent), Some(name)) = (&first_try, path.parent(), path.file_name())
        else {
            return first_try;
        };
        let entry = self.entry(parent, name)?;
        let is_in_the_way = open_dir(path).is_err_and(|error| error.kind() != ErrorKind::NotFound);
        if is_in_the_way && self.is_private(path) {
            entry.set_aside();
        }
        match mkdirat(&entry.dir, name, Mode::S_IRWXU) {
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

/// A name in a directory that is held open.
struct Entry<'a> {
    dir: File,
    name: &'a OsStr,
}

impl Entry<'_> {
    fn open(&self) -> Option<File> {
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let opened = openat(&self.dir, self.name, flags, Mode::empty()).ok()?;
        Some(opened.into())
    }

    fn holds(&self, bytes: &[u8]) -> bool {
        let Some(file) = self.open() else {
            return false;
        };
        files::read_opened(&file, MAX_COPY_BYTES).is_ok_and(|present| present == bytes)
    }

    /// When this was last modified, if it is a regular file.
    fn modified(&self) -> Option<SystemTime> {
        let meta = self.open()?.metadata().ok()?;
        if !meta.is_file() {
            return None;
        }
        meta.modified().ok()
    }

    fn link_to(&self, target: &Path) -> io::Result<()> {
        match readlinkat(&self.dir, self.name) {
            Ok(present) if present == target.as_os_str() => return Ok(()),
            // The command has put something other than a link here, which may be its work.
            Err(Errno::EINVAL) => self.set_aside(),
            _ => {}
        }
        let draft = self.unique_name("new");
        symlinkat(target, &self.dir, draft.as_os_str())?;
        self.replace_with(&draft)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let draft = self.unique_name("new");
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mode = Mode::S_IRUSR | Mode::S_IWUSR;
        File::from(openat(&self.dir, draft.as_os_str(), flags, mode)?).write_all(bytes)?;
        self.replace_with(&draft)
    }

    fn replace_with(&self, draft: &OsStr) -> io::Result<()> {
        // A rename cannot replace a directory with a file.
        if renameat(&self.dir, draft, &self.dir, self.name).is_err() {
            self.set_aside();
            renameat(&self.dir, draft, &self.dir, self.name)?;
        }
        Ok(())
    }

    /// Moves away whatever the command put where the launcher's own entry belongs.
    fn set_aside(&self) {
        let aside = self.unique_name("replaced");
        let _ = renameat(&self.dir, self.name, &self.dir, aside.as_os_str());
    }

    /// A name that no other launch uses, even one in another pid namespace.
    fn unique_name(&self, word: &str) -> OsString {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let mut name = self.name.to_owned();
        name.push(format!(".{word}-{}-{now}", std::process::id()));
        name
    }
}

/// `text` without the keys at these JSON pointers. Text that is not plain JSON, or that has none of
/// the keys, stays as it is.
fn without_keys(text: Vec<u8>, pointers: &[String]) -> Vec<u8> {
    if pointers.is_empty() {
        return text;
    }
    let Ok(mut json) = serde_json::from_slice(&text) else {
        return text;
    };
    let mut changed = false;
    for pointer in pointers {
        changed |= remove_key(&mut json, pointer).is_some();
    }
    if !changed {
        return text;
    }
    format!("{json:#}\n").into_bytes()
}

fn remove_key(json: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, escaped_key) = pointer.rsplit_once('/')?;
    let key = escaped_key.replace("~1", "/").replace("~0", "~");
    json.pointer_mut(parent)?.as_object_mut()?.remove(&key)
}

fn remove_old_reports(dir: &Path) {
    for entry in files::entries(dir) {
        if let Ok(meta) = entry.metadata()
            && let Ok(modified) = meta.modified()
            && modified.elapsed().is_ok_and(|age| age > KEEP_REPORTS)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
