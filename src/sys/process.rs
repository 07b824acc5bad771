//! Starting processes that run the launcher's own code, and changing this process's environment.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sched::{CloneFlags, clone};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{self, ForkResult, Pid};

use super::descriptors;

const TRIAL_STACK_BYTES: usize = 256 << 10;

/// A child process that tries something which cannot be undone, and then ends.
pub struct Trial(nix::Result<Pid>);

impl Trial {
    /// Runs `attempt` in a child, while this process carries on.
    pub fn start(attempt: impl Fn() -> io::Result<()>) -> Self {
        let exit_status = Box::new(|| match attempt() {
            Ok(()) => 0,
            Err(error) => error.raw_os_error().unwrap_or(libc::EPERM) as isize,
        });
        let mut stack = vec![0; TRIAL_STACK_BYTES];
        // No signal is asked for at the child's end, since the caller may be ignoring SIGCHLD or
        // waiting for it.
        let signal = None;
        // SAFETY: as with fork, the child has its own copy of this single-threaded process, and it
        // needs far less stack than it is given.
        Self(unsafe { clone(exit_status, &mut stack, CloneFlags::empty(), signal) })
    }

    /// Waits for the child, and returns the error that it met.
    pub fn outcome(self) -> nix::Result<()> {
        match waitpid(self.0?, Some(WaitPidFlag::__WALL))? {
            WaitStatus::Exited(_, 0) => Ok(()),
            WaitStatus::Exited(_, errno) => Err(Errno::from_raw(errno)),
            _ => Err(Errno::EPERM),
        }
    }
}

/// Runs `body` in a process that is no child of this one, and that ends when `body` returns.
///
/// That process has a session of its own, /dev/null for its standard descriptors, and no other
/// descriptor but `keep`, which must list all that `body` uses. `body` is told whether detaching
/// succeeded.
pub fn spawn_detached(keep: &[RawFd], body: impl FnOnce(io::Result<()>)) -> nix::Result<()> {
    // SAFETY: the launcher has one thread, so the child may do anything.
    if let ForkResult::Parent { child } = unsafe { unistd::fork() }? {
        // This fails if the caller ignores SIGCHLD, in which case the child is reaped already.
        let _ = waitpid(child, None);
        return Ok(());
    }
    // The second fork leaves the command with no child that it did not start.
    // SAFETY: as above.
    if let Ok(ForkResult::Child) = unsafe { unistd::fork() } {
        // SAFETY: this process never returns to the code that owns the other descriptors.
        let detached = unsafe { detach(keep) };
        body(detached);
    }
    exit_at_once()
}

/// # Safety
/// Whatever owns the descriptors that are not in `keep` is never used or dropped again.
unsafe fn detach(keep: &[RawFd]) -> io::Result<()> {
    unistd::setsid()?;
    unistd::chdir("/")?;
    // A vanished peer or an overgrown log must fail one write, and not end the process.
    for ignored in [Signal::SIGPIPE, Signal::SIGXFSZ] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { signal(ignored, SigHandler::SigIgn) }?;
    }
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    unistd::dup2_stderr(&null)?;
    drop(null);
    // SAFETY: the caller has made the same promise.
    unsafe { descriptors::close_others(keep) }
}

/// Ends this process, and runs none of the launcher's clean-up.
pub fn exit_at_once() -> ! {
    // SAFETY: the call takes no pointer, and does not return.
    unsafe { libc::_exit(0) }
}

/// A descriptor that becomes readable when this process, or what it has become by exec, ends.
pub fn own_pidfd() -> nix::Result<OwnedFd> {
    // SAFETY: the call takes no pointer, and returns a new descriptor.
    unsafe {
        let result = libc::syscall(libc::SYS_pidfd_open, std::process::id(), 0);
        descriptors::take_ownership(result)
    }
}

/// Sets a variable of this process, or removes it if there is no value.
pub fn replace_variable(name: &str, value: Option<&OsStr>) {
    match value {
        // SAFETY: there is no other thread to read the environment.
        Some(value) => unsafe { std::env::set_var(name, value) },
        // SAFETY: as above.
        None => unsafe { std::env::remove_var(name) },
    }
}
