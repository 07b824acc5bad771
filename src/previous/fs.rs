//! Looking at paths without being misled by symlinks.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::stat::Mode;

/// The kernel's own limit on symlinks in one path.
const MAX_LINKS: usize = 40;

/// What a path pointed at when it was checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inode {
    pub id: (u64, u64),
    pub kind: Kind,
}

/// The file-type bits of a mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u32);

impl Kind {
    pub const DIR: Self = Self(libc::S_IFDIR);
    pub const FILE: Self = Self(libc::S_IFREG);
    pub const SOCKET: Self = Self(libc::S_IFSOCK);
    pub const CHAR_DEVICE: Self = Self(libc::S_IFCHR);
    pub const BLOCK_DEVICE: Self = Self(libc::S_IFBLK);
}

impl From<&Metadata> for Inode {
    fn from(meta: &Metadata) -> Self {
        Self {
            id: (meta.dev(), meta.ino()),
            kind: Kind(meta.mode() & libc::S_IFMT),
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
    /// A place that the launcher is yet to make.
    pub fn planned(path: impl Into<PathBuf>) -> Self {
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
            ..Self::planned(path)
        }
    }

    pub fn is_dir(&self) -> bool {
        self.inode.is_some_and(|inode| inode.kind == Kind::DIR)
    }

    pub fn is_file(&self) -> bool {
        self.inode.is_some_and(|inode| inode.kind == Kind::FILE)
    }

    /// Reads the very file that was checked, if it has at most `limit` bytes.
    pub fn read(&self, limit: u64) -> io::Result<Vec<u8>> {
        let file = open_without_links(&self.path, OFlag::O_NONBLOCK | OFlag::O_NOCTTY)?;
        self.same_as(&file)?;
        read_open(file, limit)
    }

    /// Opens the file that is here by now and notes its inode, so that checks from here on are of what was opened.
    pub fn hold(&mut self) -> io::Result<File> {
        let file = open_without_links(&self.path, OFlag::O_NONBLOCK | OFlag::O_NOCTTY)?;
        self.inode = Some(Inode::from(&file.metadata()?));
        Ok(file)
    }

    /// Opens the very inode that was checked, so that a swap since then gains nothing.
    pub fn reopen(&self) -> io::Result<File> {
        let file = open_exact(&self.path)?;
        self.same_as(&file)?;
        Ok(file)
    }

    pub fn same_as(&self, file: &File) -> io::Result<()> {
        let found = Inode::from(&file.metadata()?);
        if self.inode.is_some_and(|checked| checked != found) {
            return Err(io::Error::other(
                "it was replaced during the launch; try again",
            ));
        }
        Ok(())
    }
}

/// Resolves an absolute path as far as it exists.
pub fn resolve(path: &Path) -> io::Result<Resolved> {
    let mut links = Vec::new();
    let mut path = path.to_owned();
    let opened = match is_plain(&path).then(|| open_exact(&path)) {
        Some(Err(error)) if error.raw_os_error() != Some(libc::ELOOP) => Err(error),
        Some(Ok(file)) => Ok(file),
        _ => {
            path = follow(&path, &mut links)?;
            open_exact(&path)
        }
    };
    let inode = match opened {
        Ok(file) => Some(Inode::from(&file.metadata()?)),
        Err(error) if is_missing(&error) => None,
        Err(error) => return Err(error),
    };
    Ok(Resolved { path, inode, links })
}

/// Does what [`resolve`] does, for the hundreds of paths that a launch looks for in a few directories,
/// most of them not there. It resolves each directory and link once, so it must not outlive planning.
/// A directory that is swapped meanwhile gains nothing, since [`Resolved::reopen`] follows no link.
#[derive(Default)]
pub struct Finder(RefCell<BTreeMap<OsString, Resolved>>);

impl Finder {
    pub fn resolve(&self, path: &Path) -> io::Result<Resolved> {
        let Some(dir) = upwards(path).nth(1).filter(|_| is_plain(path)) else {
            return resolve(path);
        };
        let name = &path.as_os_str().as_bytes()[dir.as_os_str().len()..];
        let mut found = self.once(dir)?;
        found
            .path
            .push(OsStr::from_bytes(name.strip_prefix(b"/").unwrap_or(name)));
        found.inode = match found.inode.map(|_| found.path.symlink_metadata()) {
            Some(Ok(meta)) if meta.is_symlink() => return self.once(path),
            Some(Ok(meta)) => Some(Inode::from(&meta)),
            Some(Err(error)) if !is_missing(&error) => return Err(error),
            _ => None,
        };
        Ok(found)
    }

    pub fn existing(&self, path: &Path) -> Option<Resolved> {
        self.resolve(path)
            .ok()
            .filter(|found| found.inode.is_some())
    }

    fn once(&self, path: &Path) -> io::Result<Resolved> {
        let mut known = self.0.borrow_mut();
        if let Some(found) = known.get(path.as_os_str()) {
            return Ok(found.clone());
        }
        resolve(path).inspect(|found| drop(known.insert(path.into(), found.clone())))
    }
}

/// Whether `path` is absolute and has no empty part, `.` or `..`.
fn is_plain(path: &Path) -> bool {
    let parts = path
        .as_os_str()
        .as_bytes()
        .strip_prefix(b"/")
        .map(|rest| rest.split(|&byte| byte == b'/'));
    parts.is_some_and(|mut parts| parts.all(|part| !matches!(part, b"" | b"." | b"..")))
}

/// Resolved `path` and each directory above it. Much quicker than [`Path::ancestors`].
pub fn upwards(path: &Path) -> impl Iterator<Item = &Path> {
    let bytes = path.as_os_str().as_bytes();
    let cuts = (0..bytes.len())
        .rev()
        .filter(move |&at| bytes[at] == b'/' && bytes.len() > 1);
    std::iter::once(path).chain(cuts.map(|at| Path::new(OsStr::from_bytes(&bytes[..at.max(1)]))))
}

/// Whether a directory of our own on the way to `path` has been closed to us. Without mounts, a
/// command can do that with chmod, and must not make a policy or a record disappear that way.
pub fn is_shut(path: &Path) -> bool {
    let last_seen = || {
        path.ancestors()
            .find_map(|dir| dir.metadata().or_else(|_| dir.symlink_metadata()).ok())
    };
    path.metadata()
        .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        && last_seen().is_some_and(|meta| meta.uid() == nix::unistd::geteuid().as_raw())
}

/// Resolves a path that must exist to be of any use.
pub fn existing(path: &Path) -> Option<Resolved> {
    resolve(path).ok().filter(|found| found.inode.is_some())
}

pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn follow(path: &Path, links: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
    let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let (mut done, mut pending) = (PathBuf::from("/"), reversed(path));
    while let Some(name) = pending.pop() {
        if name == ".." {
            // As for the kernel, there is no way up from something that is not a directory.
            if !fs::metadata(&done)?.is_dir() {
                return Err(Errno::ENOTDIR.into());
            }
            done.pop();
        } else if name == "/" {
            done = name.into();
        } else if name != "." {
            done.push(name);
            if let Ok(target) = fs::read_link(&done) {
                if links.len() == MAX_LINKS {
                    return Err(Errno::ELOOP.into());
                }
                links.push(done.clone());
                done.pop();
                pending.extend(reversed(&target));
            }
        }
    }
    Ok(done)
}

/// Opens an absolute path as a handle, failing with ELOOP if any part of it is a symlink.
pub fn open_exact(path: &Path) -> io::Result<File> {
    open_without_links(path, OFlag::O_PATH)
}

fn open_without_links(path: &Path, flags: OFlag) -> io::Result<File> {
    let how = OpenHow::new()
        .flags(flags | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    match openat2(AT_FDCWD, path, how) {
        // An outer launch on an old kernel refuses `openat2`.
        Err(Errno::ENOSYS) => {}
        opened => return Ok(opened?.into()),
    }
    let mut at = File::from(openat(
        AT_FDCWD,
        "/",
        OFlag::O_PATH | OFlag::O_CLOEXEC,
        Mode::empty(),
    )?);
    let mut names = path.iter().skip(1).peekable();
    while let Some(name) = names.next() {
        let flags = if names.peek().is_some() {
            OFlag::O_PATH
        } else {
            flags
        };
        at = openat(
            &at,
            name,
            flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?
        .into();
        if at.metadata()?.is_symlink() {
            return Err(Errno::ELOOP.into());
        }
    }
    Ok(at)
}

/// Opens for reading, without waiting on a pipe or a device.
pub fn open_now(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
}

/// Reads a regular file of at most `limit` bytes.
pub fn read_small(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_open(open_now(path)?, limit)
}

pub fn read_open(file: File, limit: u64) -> io::Result<Vec<u8>> {
    let meta = file.metadata()?;
    if !meta.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::with_capacity(meta.len().min(limit) as usize + 1);
    if meta.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB",
            limit >> 20
        )));
    }
    Ok(bytes)
}

/// The entries of a directory, sorted; none if it cannot be read.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|e| e.path())
        .collect();
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}

/// The symlinks among the first `limit` entries of a directory.
pub fn links_in(dir: &Path, limit: usize) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .take(limit);
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path())
        .collect()
}

/// Whether resolved `path` is `dir` or lies beneath it.
pub fn within(path: &Path, dir: &Path) -> bool {
    let dir = dir.as_os_str().as_encoded_bytes();
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(dir);
    rest.is_some_and(|rest| dir == b"/" || matches!(rest.first(), None | Some(b'/')))
}
