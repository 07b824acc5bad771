//! Resolving a path once, and making sure that each later use gets what was checked.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use fnv::FnvHashMap;
use nix::errno::Errno;

use super::files::{self, FileError};
use super::paths;

/// The kernel's own limit on symlinks in one path.
const MAX_LINKS: usize = 40;
const MAX_CACHED_PATH_BYTES: usize = 512;
const PAUSE_FOR_SAVING: Duration = Duration::from_millis(1);
const PAUSES_FOR_SAVING: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Dir,
    Regular,
    Socket,
    CharDevice,
    BlockDevice,
    Link,
    Pipe,
    /// Something that has no place in the file system, such as an event descriptor.
    Other,
}

/// What was at a path when it was checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inode {
    device: u64,
    number: u64,
    pub kind: FileKind,
}

impl From<&Metadata> for Inode {
    fn from(meta: &Metadata) -> Self {
        let kind = match meta.mode() & libc::S_IFMT {
            libc::S_IFDIR => FileKind::Dir,
            libc::S_IFREG => FileKind::Regular,
            libc::S_IFSOCK => FileKind::Socket,
            libc::S_IFCHR => FileKind::CharDevice,
            libc::S_IFBLK => FileKind::BlockDevice,
            libc::S_IFLNK => FileKind::Link,
            libc::S_IFIFO => FileKind::Pipe,
            _ => FileKind::Other,
        };
        Self {
            device: meta.dev(),
            number: meta.ino(),
            kind,
        }
    }
}

/// An absolute path with no symlink or `..` left in it.
#[derive(Clone, Debug)]
pub struct Resolved {
    pub path: PathBuf,
    /// `None` when nothing is there.
    pub inode: Option<Inode>,
    /// Where each symlink that was followed lies.
    pub links: Vec<PathBuf>,
}

impl Resolved {
    /// A path that has not been looked at, such as one that the launcher is yet to make.
    pub fn unchecked(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            inode: None,
            links: Vec::new(),
        }
    }

    /// What has just been found at `path`, whose parent is resolved.
    pub fn seen(path: impl Into<PathBuf>, meta: &Metadata) -> Self {
        Self {
            inode: Some(meta.into()),
            ..Self::unchecked(path)
        }
    }

    /// What is at `path`, whose parent is resolved, unless that is a symlink or nothing.
    pub fn unless_link(path: PathBuf) -> Option<Self> {
        let meta = path.symlink_metadata().ok()?;
        if meta.is_symlink() {
            return None;
        }
        Some(Self::seen(path, &meta))
    }

    /// Each link that was followed, and then the path that they have led to.
    pub fn steps(&self) -> impl Iterator<Item = &PathBuf> {
        self.links.iter().chain([&self.path])
    }

    pub fn kind(&self) -> Option<FileKind> {
        Some(self.inode?.kind)
    }

    pub fn exists(&self) -> bool {
        self.inode.is_some()
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == Some(FileKind::Dir)
    }

    pub fn is_file(&self) -> bool {
        self.kind() == Some(FileKind::Regular)
    }

    pub fn is_file_or_dir(&self) -> bool {
        self.is_file() || self.is_dir()
    }

    pub fn is_device(&self) -> bool {
        matches!(
            self.kind(),
            Some(FileKind::CharDevice | FileKind::BlockDevice)
        )
    }

    /// Reads the file that was checked, if it has at most `limit` bytes.
    pub fn read(&self, limit: u64) -> Result<Vec<u8>, FileError> {
        let file = self.despite_saving(|| files::open_exact_to_read(&self.path))?;
        self.confirm(&file)?;
        files::read_opened(&file, limit)
    }

    /// Opens the file that is at this path by now and notes its inode, so that later checks are of
    /// the file that was opened.
    pub fn open_and_update(&mut self) -> io::Result<File> {
        let file = files::open_exact_to_read(&self.path)?;
        self.inode = Some(Inode::from(&file.metadata()?));
        Ok(file)
    }

    /// Opens what was checked, as a handle, so that a swap since then gains nothing.
    pub fn reopen(&self) -> Result<File, FileError> {
        let file = self.despite_saving(|| files::open_exact(&self.path))?;
        self.confirm(&file)?;
        Ok(file)
    }

    /// Fails if `file`, which was opened at this path through no symlink, is not what was checked.
    ///
    /// One regular file may have taken the place of another, since that is how programs save. That
    /// gains a command no more than writing to the file would.
    pub fn confirm(&self, file: &File) -> Result<(), FileError> {
        let Some(checked) = self.inode else {
            return Ok(());
        };
        let opened = Inode::from(&file.metadata()?);
        let was_saved = self.is_file() && opened.kind == FileKind::Regular;
        if opened == checked || was_saved {
            return Ok(());
        }
        Err(FileError::Replaced)
    }

    /// Repeats `attempt` for a short while if it finds this regular file gone, as a file is for a
    /// moment when some editors save it.
    pub fn despite_saving<T>(&self, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        for _ in 0..PAUSES_FOR_SAVING {
            match attempt() {
                Err(error) if self.is_file() && error.kind() == io::ErrorKind::NotFound => {
                    thread::sleep(PAUSE_FOR_SAVING);
                }
                outcome => return outcome,
            }
        }
        attempt()
    }
}

/// Whether `error`, from a later use of a [`Resolved`], says that what was checked has been removed
/// or replaced.
pub fn is_change(error: &io::Error) -> bool {
    match error.raw_os_error() {
        Some(errno) => errno == libc::ELOOP || files::is_missing(error),
        // Only the checks of this file give an error that is not the kernel's.
        None => true,
    }
}

/// Whether `is_there` holds now, or does within the time that an editor takes to save a file.
pub fn despite_saving(is_there: impl Fn() -> bool) -> bool {
    for _ in 0..PAUSES_FOR_SAVING {
        if is_there() {
            return true;
        }
        thread::sleep(PAUSE_FOR_SAVING);
    }
    is_there()
}

/// Resolves an absolute path as far as it exists.
pub fn resolve(path: &Path) -> io::Result<Resolved> {
    if paths::is_plain(path) {
        // Most paths have no symlink in them, and one call shows that.
        match inode_at(path) {
            Err(error) if error.raw_os_error() == Some(libc::ELOOP) => {}
            inode => {
                return Ok(Resolved {
                    inode: inode?,
                    ..Resolved::unchecked(path)
                });
            }
        }
    }
    resolve_through_links(path)
}

/// Follows the links in absolute `path` only until it has come to a place that `is_inside`. From there
/// on the path means what it says, since a command may have put a link in the place of any part.
pub fn resolve_until(path: &Path, is_inside: impl Fn(&Path) -> bool) -> io::Result<PathBuf> {
    let mut reached = PathBuf::new();
    for name in path {
        if name == ".." {
            reached.pop();
            continue;
        }
        reached.push(name);
        if !is_inside(&reached) {
            reached = resolve(&reached)?.path;
        }
    }
    Ok(reached)
}

fn resolve_through_links(path: &Path) -> io::Result<Resolved> {
    let mut found = follow_links(path)?;
    found.inode = inode_at(&found.path)?;
    Ok(found)
}

/// Resolves a path that is of no use unless it exists.
pub fn existing(path: impl AsRef<Path>) -> Option<Resolved> {
    resolve(path.as_ref()).ok().filter(Resolved::exists)
}

fn inode_at(path: &Path) -> io::Result<Option<Inode>> {
    match files::open_exact(path) {
        Ok(file) => Ok(Some(Inode::from(&file.metadata()?))),
        Err(error) if files::is_missing(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Follows the links in an absolute path as far as they can be read, and does not look at its end.
pub fn follow_links(path: &Path) -> io::Result<Resolved> {
    let mut found = Resolved::unchecked("/");
    // The names that are still to be followed, the next one last.
    let mut pending: Vec<OsString> = path.iter().rev().map(OsString::from).collect();
    while let Some(name) = pending.pop() {
        if name == "/" {
            found.path = name.into();
        } else if name == ".." {
            // As for the kernel, there is no way up from something that is not a directory.
            if !fs::metadata(&found.path)?.is_dir() {
                return Err(Errno::ENOTDIR.into());
            }
            found.path.pop();
        } else if name != "." {
            found.path.push(name);
            let Ok(target) = fs::read_link(&found.path) else {
                continue;
            };
            if found.links.len() == MAX_LINKS {
                return Err(Errno::ELOOP.into());
            }
            found.links.push(found.path.clone());
            found.path.pop();
            pending.extend(target.iter().rev().map(OsString::from));
        }
    }
    Ok(found)
}

/// Does what [`resolve`] does, for the hundreds of paths that a launch looks for in a few
/// directories. It looks at each directory and link once, so it must not outlive planning.
///
/// Swapping a directory meanwhile gains nothing, since [`Resolved::reopen`] follows no link.
#[derive(Default)]
pub struct Resolver {
    known: RefCell<FnvHashMap<OsString, Resolved>>,
}

impl Resolver {
    pub fn resolve(&self, path: &Path) -> io::Result<Resolved> {
        if let Some(known) = self.known.borrow().get(path.as_os_str()) {
            return Ok(known.clone());
        }
        let found = match paths::split_last(path) {
            Some((dir, name)) if paths::is_plain(path) && is_shallow(path) => {
                self.resolve_in(dir, name)?
            }
            _ => resolve(path)?,
        };
        if found.is_dir() || !found.links.is_empty() {
            self.remember(path, &found);
        }
        Ok(found)
    }

    pub fn existing(&self, path: &Path) -> Option<Resolved> {
        self.resolve(path).ok().filter(Resolved::exists)
    }

    fn resolve_in(&self, dir: &Path, name: &OsStr) -> io::Result<Resolved> {
        let mut found = self.resolve(dir)?;
        if !found.exists() {
            // Nothing beneath it need be looked for either.
            self.remember(dir, &found);
            found.path.push(name);
            return Ok(found);
        }
        found.path.push(name);
        found.inode = match found.path.symlink_metadata() {
            Ok(meta) if meta.is_symlink() => return resolve_through_links(&dir.join(name)),
            Ok(meta) => Some(Inode::from(&meta)),
            Err(error) if files::is_missing(&error) => None,
            Err(error) => return Err(error),
        };
        Ok(found)
    }

    fn remember(&self, path: &Path, found: &Resolved) {
        let mut known = self.known.borrow_mut();
        if !known.contains_key(path.as_os_str()) {
            known.insert(path.into(), found.clone());
        }
    }
}

/// [`Resolver`] takes one level of recursion for each name in a path.
fn is_shallow(path: &Path) -> bool {
    path.as_os_str().len() <= MAX_CACHED_PATH_BYTES
}
