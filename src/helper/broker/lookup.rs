//! Opening what a caller's path names, as the caller would find it.
//!
//! The broker has the caller's root, but not its current directory, descriptors or /proc/self. So
//! it lets the kernel follow no link by itself. Whatever the path was, only what has been opened is
//! checked.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2, readlink, readlinkat};
use nix::sys::stat::{FileStat, Mode, SFlag, fstat};
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

use super::call::Call;
use crate::base::files::path_to_open;
use crate::base::paths::within;

/// The kernel follows no more for one path.
const MAX_LINKS: usize = 40;
const HANDLE: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

/// A device and an inode.
pub type FileId = (u64, u64);

/// A file or directory that the broker has opened with `O_PATH`.
pub struct Held(OwnedFd);

impl Held {
    /// The socket at resolved `path`, if that is one.
    pub fn socket_at(path: &Path) -> Option<(FileId, Self)> {
        let held = Self::without_links(AT_FDCWD, path.as_os_str(), HANDLE).ok()?;
        held.is_socket().then_some((held.id().ok()?, held))
    }

    fn without_links(start: impl AsFd, path: &OsStr, flags: OFlag) -> nix::Result<Self> {
        let how = OpenHow::new()
            .flags(flags)
            .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        openat2(start, path, how).map(Self)
    }

    fn following(start: impl AsFd, path: &OsStr) -> nix::Result<Self> {
        openat(start, path, HANDLE, Mode::empty()).map(Self)
    }

    /// The entry `name` of this directory, which is not followed if it is a link.
    pub fn child(&self, name: &OsStr) -> nix::Result<Self> {
        openat(self, name, HANDLE | OFlag::O_NOFOLLOW, Mode::empty()).map(Self)
    }

    /// A path that leads to this very file, even if it is a link or has been moved.
    pub fn alias(&self) -> String {
        path_to_open(&self.0)
    }

    /// Where the kernel says that it is now. For a pipe or a socket pair, this is no absolute path.
    pub fn place(&self) -> nix::Result<PathBuf> {
        readlink(self.alias().as_str()).map(PathBuf::from)
    }

    pub fn stat(&self) -> nix::Result<FileStat> {
        fstat(self)
    }

    pub fn id(&self) -> nix::Result<FileId> {
        self.stat().map(|found| (found.st_dev, found.st_ino))
    }

    pub fn is_socket(&self) -> bool {
        self.stat()
            .is_ok_and(|found| is_kind(&found, SFlag::S_IFSOCK))
    }

    fn is_in_proc(&self) -> nix::Result<bool> {
        Ok(fstatfs(self)?.filesystem_type() == PROC_SUPER_MAGIC)
    }
}

impl AsFd for Held {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn is_kind(found: &FileStat, kind: SFlag) -> bool {
    found.st_mode & SFlag::S_IFMT.bits() == kind.bits()
}

/// A name in a directory. It need not exist.
pub struct Entry {
    pub dir: Held,
    pub dir_place: PathBuf,
    /// The directory's place, joined with the name.
    pub place: PathBuf,
    /// The name, with any slashes that followed it.
    pub name: OsString,
}

/// What a path leads to, once a link at its end has been followed.
pub enum Destination {
    Entry(Entry),
    /// The link was one of /proc, which leads to a file and not to a name.
    File(Held),
}

/// A path as a call gives it.
pub struct Named {
    /// The caller's descriptor from which a relative path starts, or `AT_FDCWD`.
    pub start: RawFd,
    pub path: OsString,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LastLink {
    Followed,
    Kept,
}

/// The search for one path.
pub struct Lookup<'a> {
    call: &'a Call<'a>,
    links_left: usize,
}

impl<'a> Lookup<'a> {
    pub fn new(call: &'a Call<'a>) -> Self {
        Self {
            call,
            links_left: MAX_LINKS,
        }
    }

    /// What one of the caller's descriptors is open on. `AT_FDCWD` is its current directory.
    pub fn descriptor(&self, number: RawFd) -> nix::Result<Held> {
        let entry = match number {
            libc::AT_FDCWD => "cwd".to_owned(),
            _ => format!("fd/{number}"),
        };
        match Held::following(AT_FDCWD, OsStr::new(&self.call.proc_path(&entry))) {
            Err(Errno::ENOENT) => Err(Errno::EBADF),
            opened => opened,
        }
    }

    pub fn file(&mut self, named: &Named, last: LastLink) -> nix::Result<Held> {
        let start = self.start_of(named)?;
        self.walk(start, &named.path, last)
    }

    /// It fails with EINVAL if the path ends in no name that could be made or removed.
    pub fn entry(&mut self, named: &Named) -> nix::Result<Entry> {
        let start = self.start_of(named)?;
        self.entry_from(start, &named.path)
    }

    /// Follows the links at the end of the path, of which the last may lead to nothing yet.
    pub fn destination(&mut self, named: &Named) -> nix::Result<Destination> {
        let mut entry = self.entry(named)?;
        while let Ok(target) = readlinkat(&entry.dir, entry.name.as_os_str()) {
            if entry.dir.is_in_proc()? {
                return Ok(Destination::File(self.follow(entry.dir, &entry.name)?));
            }
            self.count_link()?;
            entry = self.entry_from(Some(entry.dir), &target)?;
        }
        Ok(Destination::Entry(entry))
    }

    /// An absolute path needs no start.
    fn start_of(&self, named: &Named) -> nix::Result<Option<Held>> {
        match named.path.as_bytes() {
            [] => Err(Errno::ENOENT),
            [b'/', ..] => Ok(None),
            _ => self.descriptor(named.start).map(Some),
        }
    }

    fn entry_from(&mut self, start: Option<Held>, path: &OsStr) -> nix::Result<Entry> {
        let bytes = path.as_bytes();
        let end = bytes.iter().rposition(|&byte| byte != b'/');
        let end = end.ok_or(Errno::EINVAL)? + 1;
        let slash = bytes[..end].iter().rposition(|&byte| byte == b'/');
        let (way, name) = bytes.split_at(slash.map_or(0, |slash| slash + 1));
        let bare_name = OsStr::from_bytes(&bytes[way.len()..end]);
        if bare_name == "." || bare_name == ".." {
            return Err(Errno::EINVAL);
        }
        let dir = match start {
            Some(start) if way.is_empty() => start,
            start => self.walk(start, OsStr::from_bytes(way), LastLink::Followed)?,
        };
        let dir_place = dir.place()?;
        Ok(Entry {
            place: dir_place.join(bare_name),
            name: OsStr::from_bytes(name).to_owned(),
            dir,
            dir_place,
        })
    }

    /// Nearly every path has no link in it, and takes one call.
    fn walk(&mut self, start: Option<Held>, path: &OsStr, last: LastLink) -> nix::Result<Held> {
        let mut flags = HANDLE;
        flags.set(OFlag::O_NOFOLLOW, last == LastLink::Kept);
        match Held::without_links(start.as_ref().map_or(AT_FDCWD, Held::as_fd), path, flags) {
            Err(Errno::ELOOP) => self.walk_by_name(start, path.as_bytes(), last),
            opened => opened,
        }
    }

    fn walk_by_name(
        &mut self,
        start: Option<Held>,
        path: &[u8],
        last: LastLink,
    ) -> nix::Result<Held> {
        let mut here = match start {
            Some(start) if !path.starts_with(b"/") => start,
            _ => Held::following(AT_FDCWD, OsStr::new("/"))?,
        };
        let mut names = path.split(|&byte| byte == b'/').peekable();
        while let Some(name) = names.next() {
            // After a slash there must be a directory, even if no name follows.
            let name = OsStr::from_bytes(if name.is_empty() { b"." } else { name });
            let next = here.child(name)?;
            let is_followed = names.peek().is_some() || last == LastLink::Followed;
            here = if is_followed && is_kind(&next.stat()?, SFlag::S_IFLNK) {
                self.follow(here, name)?
            } else {
                next
            };
        }
        Ok(here)
    }

    /// Follows the link `name` in `dir`.
    fn follow(&mut self, dir: Held, name: &OsStr) -> nix::Result<Held> {
        self.count_link()?;
        if !dir.is_in_proc()? {
            let target = readlinkat(&dir, name)?;
            return self.walk(Some(dir), &target, LastLink::Followed);
        }
        if name == "self" || name == "thread-self" {
            return Held::following(AT_FDCWD, OsStr::new(&self.call.proc_path("")));
        }
        // The broker may look into itself and into every process of the launch. A caller may not.
        let place = dir.place()?;
        let is_of = |id| within(&place, Path::new(&format!("/proc/{id}")));
        if !is_of(self.call.thread()) && !is_of(self.call.process()?) {
            return Err(Errno::EACCES);
        }
        Held::following(dir, name)
    }

    fn count_link(&mut self) -> nix::Result<()> {
        self.links_left = self.links_left.checked_sub(1).ok_or(Errno::ELOOP)?;
        Ok(())
    }
}
