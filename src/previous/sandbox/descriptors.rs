//! The descriptors that the command inherits.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};

use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs::{Inode, Kind};

pub struct Inherited {
    fd: BorrowedFd<'static>,
    pub inode: Inode,
    pub readable: bool,
    pub writable: bool,
}

impl AsFd for Inherited {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd
    }
}

/// The caller's descriptor of this number. All of the launcher's own are close-on-exec.
fn callers(number: RawFd) -> Option<BorrowedFd<'static>> {
    // SAFETY: F_GETFD takes no pointer, and any number may be asked about.
    let flags = unsafe { libc::fcntl(number, libc::F_GETFD) };
    // SAFETY: it is open, and the launcher closes none of the caller's descriptors.
    (flags == 0).then(|| unsafe { BorrowedFd::borrow_raw(number) })
}

/// Fills any closed standard descriptor until exec, so that no file of ours is taken for stderr.
pub fn hold_standard() {
    while let Some(null) = File::open("/dev/null")
        .ok()
        .filter(|null| null.as_raw_fd() < 3)
    {
        std::mem::forget(null);
    }
}

/// Standard input, output and error, and those named by `--keep-fd`.
pub fn inherited(kept: &[RawFd]) -> Result<Vec<Inherited>> {
    let mut all = Vec::new();
    for number in (0..3).chain(kept.iter().copied()) {
        let Some(fd) = callers(number) else {
            if kept.contains(&number) {
                refuse!(
                    "--keep-fd {number}: that descriptor is not open; open it, or leave the option out"
                );
            }
            continue;
        };
        let describe = || format!("descriptor {number}");
        let flags = OFlag::from_bits_retain(fcntl(fd, FcntlArg::F_GETFL).context(describe)?);
        let inode = Inode::from(
            &File::from(fd.try_clone_to_owned().context(describe)?)
                .metadata()
                .context(describe)?,
        );
        if inode.kind == Kind::DIR {
            refuse!(
                "descriptor {number} is a directory, which would lead past the read-only mounts; grant its path instead"
            );
        }
        let opened_for = |mode| {
            !flags.contains(OFlag::O_PATH)
                && [mode, OFlag::O_RDWR].contains(&(flags & OFlag::O_ACCMODE))
        };
        all.push(Inherited {
            fd,
            inode,
            readable: opened_for(OFlag::O_RDONLY),
            writable: opened_for(OFlag::O_WRONLY),
        });
    }
    Ok(all)
}

/// A line for each argument that names a descriptor which the command will not have, as `<(...)` does.
pub fn left_behind(argv: &[OsString], kept: &[RawFd]) -> impl Iterator<Item = String> {
    let named = |word: &OsString| {
        let path = word.to_str()?.rsplit('=').next()?;
        ["/dev/fd/", "/proc/self/fd/"]
            .iter()
            .find_map(|dir| path.strip_prefix(dir)?.parse().ok())
    };
    let closed = argv
        .iter()
        .filter_map(named)
        .filter(|&fd| fd > 2 && !kept.contains(&fd) && callers(fd).is_some());
    closed.map(|fd| {
        format!(
            "an argument names descriptor {fd}, which is closed for the command; add --keep-fd {fd}"
        )
    })
}

/// The open descriptors from 3 up.
pub fn open_numbers() -> io::Result<Vec<RawFd>> {
    let names = std::fs::read_dir("/proc/self/fd")?
        .flatten()
        .map(|entry| entry.file_name());
    Ok(names
        .filter_map(|name| name.to_str()?.parse().ok())
        .filter(|&number| number > 2)
        .collect())
}

pub fn close_on_exec(keep: &[Inherited]) -> io::Result<()> {
    // SAFETY: this only sets a flag on descriptors; it closes none.
    if unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            libc::c_uint::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    } != 0
    {
        // Older container profiles refuse that call.
        for fd in open_numbers()?.into_iter().filter_map(callers) {
            fcntl(fd, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
    }
    keep.iter()
        .try_for_each(|fd| Ok(fcntl(fd, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?))
}
