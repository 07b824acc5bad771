//! Starting processes that run the launcher's own code, and changing this process's environment.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use nix::sched::{CloneFlags, clone};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{self, ForkResult, Pid};

use super::descriptors;

/// A helper does not recurse, and uses a small part of this. The rest is never touched.
const DETACHED_STACK_BYTES: usize = 1 << 20;

/// Runs `body` in a process that is no child of this one, and that ends when `body` returns.
///
/// That process has a session of its own, /dev/null for its standard descriptors, and no other
/// descriptor but `keep`. `body` is told whether detaching succeeded. It must use no descriptor
/// that `keep` leaves out, since that number is closed and may be given to another file.
pub fn spawn_detached(keep: &[RawFd], body: impl FnOnce(io::Result<()>)) -> nix::Result<()> {
    let mut body = Some(body);
    // A child forks again and ends, so that the command has no child that it did not start.
    let fork_again = Box::new(|| {
        // SAFETY: the launcher has one thread, so the new process may do anything.
        if let Ok(ForkResult::Child) = unsafe { unistd::fork() }
            && let Some(body) = body.take()
        {
            // SAFETY: `body` uses only the kept descriptors, and this process never returns to the
            // code that owns the others.
            body(unsafe { detach(keep, Session::Own) });
            exit_at_once();
        }
        0
    });
    let mut stack = vec![0; DETACHED_STACK_BYTES];
    let lending_memory = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;
    // SAFETY: this process has no signal handler, and is stopped until the child ends, as during a
    // function call. The child only forks, and `body` runs in a copy of the memory.
    let child = unsafe { clone(fork_again, &mut stack, lending_memory, None) }?;
    waitpid(child, Some(WaitPidFlag::__WALL)).map(drop)
}

/// Runs `body` in a child that has no descriptor but `keep`, and that ends when `body` returns.
pub fn spawn_child(keep: &[RawFd], body: impl FnOnce()) -> nix::Result<Pid> {
    // SAFETY: the launcher has one thread, so the child may do anything.
    if let ForkResult::Parent { child } = unsafe { unistd::fork() }? {
        return Ok(child);
    }
    // SAFETY: `body` uses only the kept descriptors, and this process never returns to the code
    // that owns the others.
    if unsafe { descriptors::close_others(keep) }.is_ok() {
        body();
    }
    exit_at_once()
}

/// Whether a process leaves the caller's session, and with it the terminal and the process group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Session {
    Own,
    Callers,
}

/// Forks, and returns only in the child. This process runs `body` with the child's id, and ends.
///
/// It gives up its descriptors as [`spawn_detached`] describes.
pub fn go_on_in_child(
    keep: &[RawFd],
    session: Session,
    body: impl FnOnce(Pid, io::Result<()>),
) -> nix::Result<()> {
    // SAFETY: the launcher has one thread, so the child may do anything.
    let ForkResult::Parent { child } = (unsafe { unistd::fork() })? else {
        return Ok(());
    };
    // SAFETY: `body` uses only the kept descriptors, and this process never returns to the code
    // that owns the others.
    let detached = unsafe { detach(keep, session) };
    body(child, detached);
    exit_at_once()
}

/// # Safety
/// Whatever owns the descriptors that are not in `keep` is never used or dropped again.
unsafe fn detach(keep: &[RawFd], session: Session) -> io::Result<()> {
    if session == Session::Own {
        unistd::setsid()?;
    }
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

/// Starts `command` without a controlling terminal.
pub fn start_in_own_session(command: &mut Command) -> io::Result<Child> {
    // SAFETY: `setsid` is safe to call between fork and exec.
    unsafe { command.pre_exec(|| Ok(unistd::setsid().map(drop)?)) }.spawn()
}

/// Ends this process, and runs none of the launcher's clean-up.
pub fn exit_at_once() -> ! {
    exit_with(0)
}

/// Ends this process with `status`, and runs none of the launcher's clean-up.
pub fn exit_with(status: i32) -> ! {
    // SAFETY: the call takes no pointer, and does not return.
    unsafe { libc::_exit(status) }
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
