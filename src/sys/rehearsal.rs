//! Trying namespaces and mounts in a child process.
//!
//! Ubuntu lets a process enter a user namespace and then denies everything in it, and there is no
//! way back out. So the launcher enters namespaces only after a child has shown that they work.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sched::{CloneFlags, clone};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, pipe2, write};

use super::mount::{self, BindMode};
use super::namespaces::{self, NewNamespaces};

/// The child needs a few kilobytes of this. The rest is never touched, and costs nothing.
const STACK_BYTES: usize = 256 << 10;

/// A child that has given its answer. The kernel is still taking its namespaces apart.
#[derive(Clone, Copy, Debug)]
pub struct EndingChild(Pid);

impl EndingChild {
    pub fn wait(self) {
        // This fails only if the child has been waited for already.
        let _ = waitpid(self.0, Some(WaitPidFlag::__WALL));
    }
}

/// A child that is trying, while the launcher goes on with other work.
pub struct Rehearsal {
    child: EndingChild,
    answer: File,
}

impl Rehearsal {
    /// Has a child enter `new` and mount there.
    pub fn start(new: NewNamespaces) -> nix::Result<Self> {
        let (answer, answerer) = pipe2(OFlag::O_CLOEXEC)?;
        Ok(Self {
            child: start_child(new, answerer)?,
            answer: answer.into(),
        })
    }

    /// Waits for the answer. The error is the one that the child met.
    pub fn finish(mut self) -> nix::Result<EndingChild> {
        let mut errno = [0];
        let failure = match self.answer.read_exact(&mut errno) {
            Ok(()) if errno == [0] => return Ok(self.child),
            Ok(()) => Errno::from_raw(errno[0].into()),
            // A seccomp filter has killed the child.
            Err(_) => Errno::EPERM,
        };
        self.child.wait();
        Err(failure)
    }
}

/// The child writes one byte to `answerer`: 0, or the number of the error that it met.
fn start_child(new: NewNamespaces, answerer: OwnedFd) -> nix::Result<EndingChild> {
    let body = Box::new(|| {
        let errno = match try_each_call(new) {
            Ok(()) => 0,
            Err(error) => error.raw_os_error().unwrap_or(libc::EPERM),
        };
        let _ = write(&answerer, &[errno as u8]);
        0
    });
    // No signal is asked for at the child's end, since the caller may be ignoring SIGCHLD or
    // waiting for it.
    let signal = None;
    let mut stack = vec![0; STACK_BYTES];

    // SAFETY: this process has one thread, and the child has its own copy of the memory. It does
    // not recurse, so the stack is enough.
    let child = unsafe { clone(body, &mut stack, CloneFlags::empty(), signal) }?;
    Ok(EndingChild(child))
}

/// Makes one of each kind of call that the sandbox makes.
fn try_each_call(new: NewNamespaces) -> io::Result<()> {
    namespaces::enter(new)?;
    mount::switch_root(BindMode::ReadOnly)?;
    mount::private_terminals()?;
    mount::tmpfs(Path::new("/dev"))
}
