//! Descriptors that are known only by their number.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

/// The lowest number that is not standard input, output or error.
pub const FIRST_NON_STANDARD: RawFd = 3;

/// Takes the result of a system call that returns a new descriptor.
///
/// # Safety
/// `result` is negative, or a descriptor that nothing else owns.
pub(super) unsafe fn take_ownership(result: libc::c_long) -> nix::Result<OwnedFd> {
    let number = Errno::result(result)? as RawFd;
    // SAFETY: the caller has promised that nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}

/// The descriptor of this number, if the caller passed one. The launcher's own descriptors are all
/// close-on-exec, which tells them apart.
pub fn of_caller(number: RawFd) -> Option<BorrowedFd<'static>> {
    // SAFETY: F_GETFD takes no pointer, and any number may be asked about.
    let flags = unsafe { libc::fcntl(number, libc::F_GETFD) };
    if flags != 0 {
        return None;
    }
    // SAFETY: it is open, and the launcher closes none of the caller's descriptors.
    Some(unsafe { BorrowedFd::borrow_raw(number) })
}

/// Fills any closed standard descriptor until exec, so that no file of ours is taken for stderr.
pub fn fill_standard() {
    while let Ok(null) = File::open("/dev/null") {
        if null.as_raw_fd() >= FIRST_NON_STANDARD {
            return;
        }
        std::mem::forget(null);
    }
}

/// Marks every descriptor but the standard ones to be closed by exec.
pub fn close_others_on_exec() -> io::Result<()> {
    // SAFETY: with this flag the call only marks descriptors, and closes none.
    let result = unsafe {
        libc::syscall(
            libc::SYS_close_range,
            FIRST_NON_STANDARD,
            libc::c_uint::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    };
    if result == 0 {
        return Ok(());
    }
    // Older container profiles refuse that call.
    for descriptor in non_standard()?.into_iter().filter_map(of_caller) {
        fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok(())
}

/// Closes every descriptor but the standard ones and `keep`.
///
/// # Safety
/// Whatever owns those descriptors is never used or dropped again in this process.
pub(super) unsafe fn close_others(keep: &[RawFd]) -> io::Result<()> {
    for number in non_standard()? {
        if !keep.contains(&number) {
            // SAFETY: the caller has promised that its owner is not used again.
            unsafe { libc::close(number) };
        }
    }
    Ok(())
}

fn non_standard() -> io::Result<Vec<RawFd>> {
    let mut numbers = Vec::new();
    for entry in std::fs::read_dir("/proc/self/fd")?.flatten() {
        if let Ok(number) = entry.file_name().to_string_lossy().parse()
            && number >= FIRST_NON_STANDARD
        {
            numbers.push(number);
        }
    }
    Ok(numbers)
}

/// Passes a copy of `descriptor` to the process at the other end of `channel`.
pub fn send(channel: &UnixStream, descriptor: BorrowedFd) -> io::Result<()> {
    // A stream carries no message without a byte in it.
    send_with(channel, &[0], descriptor)
}

/// Sends `bytes`, and with them a copy of `descriptor`.
pub fn send_with(socket: &impl AsRawFd, bytes: &[u8], descriptor: BorrowedFd) -> io::Result<()> {
    let numbers = [descriptor.as_raw_fd()];
    sendmsg::<()>(
        socket.as_raw_fd(),
        &[IoSlice::new(bytes)],
        &[ControlMessage::ScmRights(&numbers)],
        MsgFlags::MSG_NOSIGNAL,
        None,
    )?;
    Ok(())
}

/// The next descriptor that [`send`] passed, or `None` once the other end has stopped sending.
pub fn receive(channel: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    let mut space = nix::cmsg_space!(RawFd);
    let message = recvmsg::<()>(
        channel.as_raw_fd(),
        &mut data,
        Some(&mut space),
        MsgFlags::MSG_CMSG_CLOEXEC,
    )?;
    let Some(ControlMessageOwned::ScmRights(numbers)) = message.cmsgs()?.next() else {
        return Ok(None);
    };
    let Some(&number) = numbers.first() else {
        return Ok(None);
    };
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(Some(unsafe { OwnedFd::from_raw_fd(number) }))
}
