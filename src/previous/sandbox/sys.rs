//! The system calls that `nix` does not wrap.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;

const OPEN_TREE_CLONE: libc::c_int = 1;
const MOVE_MOUNT_BOTH_BY_DESCRIPTOR: libc::c_int = 0x04 | 0x40;
const WHOLE_TREE: libc::c_int = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;

/// Takes the result of a call that returns a new descriptor.
///
/// # Safety
/// `result` is negative, or a descriptor that nothing else owns.
unsafe fn owned(result: libc::c_long) -> io::Result<File> {
    // SAFETY: the caller's promise.
    Ok(unsafe { File::from_raw_fd(Errno::result(result)? as libc::c_int) })
}

/// A detached copy of the mounts at and beneath `source`.
pub fn clone_tree(source: &File) -> io::Result<File> {
    let flags = OPEN_TREE_CLONE | libc::O_CLOEXEC | WHOLE_TREE;
    // SAFETY: the path is a C string, and the call returns a new descriptor.
    unsafe {
        owned(libc::syscall(
            libc::SYS_open_tree,
            source.as_raw_fd(),
            c"".as_ptr(),
            flags,
        ))
    }
}

pub fn make_read_only(tree: &File) -> io::Result<()> {
    // `struct mount_attr`: set MOUNT_ATTR_RDONLY, clear nothing.
    let attributes: [u64; 4] = [1, 0, 0, 0];
    let (fd, size) = (tree.as_raw_fd(), size_of_val(&attributes));
    // SAFETY: the path is a C string, and `attributes` has the size that is passed.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            WHOLE_TREE,
            attributes.as_ptr(),
            size,
        )
    })?;
    Ok(())
}

pub fn attach(tree: &File, onto: &File) -> io::Result<()> {
    let (from, to, none) = (tree.as_raw_fd(), onto.as_raw_fd(), c"".as_ptr());
    // SAFETY: both paths are C strings.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            from,
            none,
            to,
            none,
            MOVE_MOUNT_BOTH_BY_DESCRIPTOR,
        )
    })?;
    Ok(())
}

/// A descriptor that becomes readable when this process, or what it has become by exec, ends.
pub fn own_pidfd() -> io::Result<OwnedFd> {
    // SAFETY: no pointers, and the call returns a new descriptor.
    unsafe { owned(libc::syscall(libc::SYS_pidfd_open, std::process::id(), 0)) }.map(OwnedFd::from)
}

pub fn raise_loopback() -> io::Result<()> {
    use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
    let handle = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    // SAFETY: `ifreq` is plain data, for which all zeros is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`.
    Errno::result(unsafe { libc::ioctl(handle.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
