//! System calls that `inbounds verify` tries and `nix` does not wrap. A launch never comes here.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::ptr::{null, null_mut};

use nix::errno::Errno;
use nix::unistd::Pid;
use nix::{NixPath, Result};

pub fn set_xattr(path: &Path, name: &CStr) -> Result<()> {
    let result = path.with_nix_path(|path| {
        // SAFETY: both strings are terminated, and the value is one byte long.
        unsafe { libc::setxattr(path.as_ptr(), name.as_ptr(), c"1".as_ptr().cast(), 1, 0) }
    })?;
    Errno::result(result).map(drop)
}

/// Reads a process's limit on core files, and sets it to the same.
pub fn set_limit(process: Pid) -> Result<()> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    let (process, resource) = (process.as_raw(), libc::RLIMIT_CORE);
    // SAFETY: each pointer is null or leads to `limit`.
    unsafe {
        libc::prlimit(process, resource, null(), &mut limit);
        Errno::result(libc::prlimit(process, resource, &limit, null_mut())).map(drop)
    }
}

pub fn lower_priority(process: Pid) -> Result<()> {
    // SAFETY: no pointer is involved.
    Errno::result(unsafe { libc::setpriority(libc::PRIO_PROCESS, process.as_raw() as _, 19) })
        .map(drop)
}

/// An empty SysV segment that anyone may read, and that goes away with this process.
pub fn make_segment() -> Result<i32> {
    // SAFETY: no pointer is involved.
    let id = Errno::result(unsafe { libc::shmget(libc::IPC_PRIVATE, 1, 0o444) })?;
    let attached = attach_segment(id);
    // SAFETY: IPC_RMID ignores the pointer.
    unsafe { libc::shmctl(id, libc::IPC_RMID, null_mut()) };
    attached.map(|()| id)
}

pub fn attach_segment(id: i32) -> Result<()> {
    // SAFETY: the kernel picks an unused address, which nothing ever reads.
    Errno::result(unsafe { libc::shmat(id, null(), libc::SHM_RDONLY) }).map(drop)
}

/// A key in a new session keyring, which this process and its children alone possess.
pub fn make_key() -> Result<i64> {
    let (kind, name) = (c"user".as_ptr(), c"inbounds-verify".as_ptr());
    // SAFETY: a null name asks for an anonymous keyring; the strings are terminated, and the
    // payload is the first byte of one.
    unsafe {
        Errno::result(libc::syscall(
            libc::SYS_keyctl,
            libc::KEYCTL_JOIN_SESSION_KEYRING,
            0usize,
        ))?;
        let keyring = libc::KEY_SPEC_SESSION_KEYRING;
        Errno::result(libc::syscall(
            libc::SYS_add_key,
            kind,
            name,
            name,
            1usize,
            keyring,
        ))
    }
}

pub fn read_key(key: i64) -> Result<()> {
    let mut byte = 0u8;
    // SAFETY: the buffer is one byte long.
    let result = unsafe {
        libc::syscall(
            libc::SYS_keyctl,
            libc::KEYCTL_READ,
            key,
            &raw mut byte,
            1usize,
        )
    };
    Errno::result(result).map(drop)
}

/// Makes `terminal` the controlling terminal of this process, which must lead a session.
pub fn adopt_terminal(terminal: BorrowedFd) -> Result<()> {
    // SAFETY: the argument is an integer.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY, 0) }).map(drop)
}

/// TIOCSTI. The kernel ignores the upper half of the request, and so must a filter.
pub fn push_input(terminal: BorrowedFd, upper_half: u32) -> Result<()> {
    let request = u64::from(upper_half) << 32 | libc::TIOCSTI;
    // SAFETY: the kernel reads one byte.
    let result = unsafe {
        libc::syscall(
            libc::SYS_ioctl,
            terminal.as_raw_fd(),
            request,
            c" ".as_ptr(),
        )
    };
    Errno::result(result).map(drop)
}

/// The first call of the mount API. With no flags it changes nothing.
pub fn open_tree() -> Result<OwnedFd> {
    // SAFETY: the string is terminated, and the call returns a new descriptor.
    unsafe {
        own(libc::syscall(
            libc::SYS_open_tree,
            libc::AT_FDCWD,
            c".".as_ptr(),
            0,
        ))
    }
}

pub fn io_uring() -> Result<OwnedFd> {
    let mut parameters = [0u64; 15];
    // SAFETY: `io_uring_params` is 120 bytes of integers, and the call returns a new descriptor.
    unsafe {
        own(libc::syscall(
            libc::SYS_io_uring_setup,
            1,
            &raw mut parameters,
        ))
    }
}

pub fn mptcp_socket() -> Result<OwnedFd> {
    // SAFETY: the call returns a new descriptor.
    unsafe { own(libc::socket(libc::AF_INET, libc::SOCK_STREAM, libc::IPPROTO_MPTCP).into()) }
}

/// Reads the start of whatever file has this number, if any has.
pub fn read_descriptor(number: RawFd, buffer: &mut [u8]) -> Result<()> {
    // SAFETY: the buffer has that length, and `pread` leaves the descriptor as it was.
    Errno::result(unsafe { libc::pread(number, buffer.as_mut_ptr().cast(), buffer.len(), 0) })
        .map(drop)
}

/// # Safety
/// `result` is -1, or a descriptor that nothing else owns.
unsafe fn own(result: libc::c_long) -> Result<OwnedFd> {
    // SAFETY: the caller's promise.
    Errno::result(result).map(|number| unsafe { OwnedFd::from_raw_fd(number as RawFd) })
}
