//! seccomp user notification: a filter hands calls to a listener, and the caller waits for its
//! answer.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;
use seccompiler::sock_filter;

use super::descriptors;

/// The caller and the listener's thread hand one CPU back and forth. It came with Linux 6.6.
const SYNC_WAKE_UP: libc::c_ulong = 1;

const FILTER_FLAGS: libc::c_ulong =
    libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

/// As an answer, this does what a signal does to a call that waits: the kernel runs the handler, and
/// then makes the call again or fails it with EINTR. The caller must have a signal pending.
pub const INTERRUPTED: Errno = Errno::ERESTART;
/// The kernel's own number for that.
const ERESTARTSYS: i32 = 512;

/// Installs `program` for this process and all that it starts, and returns its listener.
///
/// Once the listener has received a call, only a fatal signal ends the caller's wait. Otherwise a
/// call that had been carried out already could be made a second time.
pub fn install_with_listener(program: &[sock_filter]) -> nix::Result<OwnedFd> {
    let program = libc::sock_fprog {
        len: u16::try_from(program.len()).map_err(|_| Errno::E2BIG)?,
        filter: program.as_ptr().cast_mut().cast(),
    };
    // SAFETY: both crates give an instruction the kernel's layout, and the kernel only reads the
    // program. The call returns a new descriptor.
    unsafe {
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        let result = libc::syscall(libc::SYS_seccomp, mode, FILTER_FLAGS, &raw const program);
        descriptors::take_ownership(result)
    }
}

/// Fails with EINVAL if the kernel is too old for [`install_with_listener`]. It installs nothing.
pub fn check_support() -> nix::Result<()> {
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the kernel checks the flags, and then fails to read a program at the null address.
    match Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, mode, FILTER_FLAGS, 0usize) }) {
        Err(Errno::EFAULT) => Ok(()),
        other => other.map(drop),
    }
}

/// A call that is waiting for its answer. The kernel has copied these values, so the caller cannot
/// change them. It can change the memory that they point to.
#[derive(Clone, Copy)]
pub struct Notification {
    id: u64,
    pub thread: Pid,
    pub number: i64,
    pub args: [u64; 6],
}

pub enum Answer {
    /// The call returns this, and the kernel does not make it.
    Return(i64),
    /// The kernel makes the call, and reads its memory and descriptors anew.
    GoAhead,
}

/// Where a descriptor goes in the caller's table.
#[derive(Clone, Copy)]
pub struct Slot {
    /// The descriptor to replace. Without one, the lowest free number is taken.
    pub number: Option<RawFd>,
    pub closes_on_exec: bool,
}

pub struct Listener(OwnedFd);

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        let request = libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS;
        // SAFETY: this request takes no pointer. An older kernel refuses it, and is only slower.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), request, SYNC_WAKE_UP) };
        Self(descriptor)
    }

    /// Waits for the next call. It fails if that call is withdrawn first.
    pub fn receive(&self) -> nix::Result<Notification> {
        // SAFETY: the structure holds only integers, and the kernel requires them to be zero.
        let mut raw: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut raw) }?;
        Ok(Notification {
            id: raw.id,
            thread: Pid::from_raw(raw.pid as libc::pid_t),
            number: raw.data.nr.into(),
            args: raw.data.args,
        })
    }

    /// Whether the caller is still waiting. If it is, its id has named no other thread so far.
    pub fn is_waiting(&self, call: &Notification) -> bool {
        let mut id = call.id;
        // SAFETY: this request reads one `u64`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw mut id) }.is_ok()
    }

    /// Puts a copy of `descriptor` in the caller's table, and returns its number there.
    pub fn give(
        &self,
        call: &Notification,
        descriptor: BorrowedFd,
        slot: Slot,
    ) -> nix::Result<RawFd> {
        let mut raw = libc::seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: descriptor.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: 0,
        };
        if let Some(number) = slot.number {
            raw.flags = libc::SECCOMP_ADDFD_FLAG_SETFD as u32;
            raw.newfd = number as u32;
        }
        if slot.closes_on_exec {
            raw.newfd_flags = libc::O_CLOEXEC as u32;
        }
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw mut raw) }
    }

    /// Nothing happens if the caller has been killed.
    pub fn answer(&self, call: &Notification, outcome: nix::Result<Answer>) {
        let mut raw = libc::seccomp_notif_resp {
            id: call.id,
            val: 0,
            error: 0,
            flags: 0,
        };
        match outcome {
            Ok(Answer::Return(value)) => raw.val = value,
            Ok(Answer::GoAhead) => raw.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Err(INTERRUPTED) => raw.error = -ERESTARTSYS,
            // Its number is 0, which would mean success.
            Err(Errno::UnknownErrno) => raw.error = -libc::EIO,
            Err(errno) => raw.error = -(errno as i32),
        }
        // SAFETY: this request reads one `seccomp_notif_resp`.
        let _ = unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut raw) };
    }

    /// Whether the last process under the filter has gone, after waiting for up to `timeout`.
    pub fn has_hung_up(&self, timeout: PollTimeout) -> bool {
        self.has_event(PollFlags::POLLHUP, timeout)
    }

    /// Whether there is a call that nobody has received yet.
    pub fn has_calls_waiting(&self) -> bool {
        self.has_event(PollFlags::POLLIN, PollTimeout::ZERO)
    }

    fn has_event(&self, event: PollFlags, timeout: PollTimeout) -> bool {
        let mut listener = [PollFd::new(self.0.as_fd(), event)];
        let _ = poll(&mut listener, timeout);
        let events = listener[0].revents();
        events.is_some_and(|events| events.contains(event))
    }

    /// # Safety
    /// `data` is what `request` reads or writes.
    unsafe fn request<T>(&self, request: libc::Ioctl, data: *mut T) -> nix::Result<libc::c_int> {
        // SAFETY: the caller has made that promise.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, data) })
    }
}
