//! Opening, reading and listing, without being led astray or made to wait by what is there.

use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::stat::Mode;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

/// The most that is read of a settings file, a policy or one of git's files.
pub const SMALL_FILE: u64 = 1 << 20;
/// The most that is parsed of a file in which an agent keeps its state beside its settings.
pub const LARGE_SETTINGS: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it is larger than {} MiB", .limit >> 20)]
    TooLarge { limit: u64 },
    #[error("it was replaced during the launch; try again")]
    Replaced,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<FileError> for io::Error {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Io(cause) => cause,
            other => io::Error::other(other),
        }
    }
}

/// Whether `error` says that nothing is at a path.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Whether one of the user's own directories on the way to `path` has been closed to the user.
///
/// Without mounts a command can do that with chmod, and must not make a policy or a review record
/// seem absent that way.
pub fn is_closed_to_owner(path: &Path) -> bool {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
        _ => return false,
    }
    for dir in path.ancestors() {
        if let Ok(meta) = dir.metadata().or_else(|_| dir.symlink_metadata()) {
            return meta.uid() == geteuid().as_raw();
        }
    }
    false
}

pub fn is_on_read_only_mount(path: &Path) -> bool {
    statvfs(path).is_ok_and(|found| found.flags().contains(FsFlags::ST_RDONLY))
}

/// Opens an absolute path as a handle. It fails with ELOOP if any part of the path is a symlink.
pub fn open_exact(path: &Path) -> io::Result<File> {
    open_without_links(path, OFlag::O_PATH)
}

/// Opens an absolute path for reading. It follows no symlink, and does not wait on a pipe.
pub fn open_exact_to_read(path: &Path) -> io::Result<File> {
    open_without_links(path, OFlag::O_NONBLOCK | OFlag::O_NOCTTY)
}

fn open_without_links(path: &Path, flags: OFlag) -> io::Result<File> {
    let how = OpenHow::new()
        .flags(flags | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    // An absolute path needs no directory. This one tells an outer launch's filter that the call only
    // reads, which that filter cannot see by itself.
    match openat2(io::stdin(), path, how) {
        Ok(opened) => Ok(opened.into()),
        // An outer launch on a kernel below Landlock ABI 3 refuses `openat2`.
        Err(Errno::ENOSYS) => open_name_by_name(path, flags),
        Err(errno) => Err(errno.into()),
    }
}

fn open_name_by_name(path: &Path, last_flags: OFlag) -> io::Result<File> {
    let always = OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let root = openat(AT_FDCWD, "/", OFlag::O_PATH | always, Mode::empty())?;
    let mut reached = File::from(root);
    let mut names = path.iter().skip(1).peekable();
    while let Some(name) = names.next() {
        let flags = match names.peek() {
            Some(_) => OFlag::O_PATH,
            None => last_flags,
        };
        reached = openat(&reached, name, flags | always, Mode::empty())?.into();
        if reached.metadata()?.is_symlink() {
            return Err(Errno::ELOOP.into());
        }
    }
    Ok(reached)
}

/// A path that leads this process to the very file that it has open.
pub fn path_to_open(file: impl AsFd) -> String {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd())
}

/// Opens for reading, without waiting on a pipe or a device. It follows symlinks.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
}

/// Reads a regular file of at most `limit` bytes.
pub fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>, FileError> {
    read_opened(&open_without_waiting(path)?, limit)
}

/// Reads an open regular file of at most `limit` bytes.
pub fn read_opened(file: &File, limit: u64) -> Result<Vec<u8>, FileError> {
    let meta = file.metadata()?;
    if !meta.is_file() {
        return Err(FileError::NotRegular);
    }
    if meta.len() > limit {
        return Err(FileError::TooLarge { limit });
    }
    // The file may grow while it is read.
    let mut bytes = Vec::with_capacity(meta.len() as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(FileError::TooLarge { limit });
    }
    Ok(bytes)
}

/// The entries of a directory, in the file system's order. There are none if it cannot be read, so
/// this is only for where missing an entry is safe. Anything else uses [`super::examine`].
pub fn entries(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// Whether `entry` is a directory, and not a link to one.
pub fn is_dir_entry(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

pub fn is_link_entry(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
}

/// The paths of [`entries`], sorted.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = entries(dir).map(|entry| entry.path()).collect();
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}
