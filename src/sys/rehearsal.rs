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
use super::queries::{has_seccomp_filter, is_dumpable};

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

/// Has a child enter `new` and mount there. The error is the one that the child met.
pub fn rehearse(new: NewNamespaces) -> nix::Result<EndingChild> {
    let (answer, answerer) = pipe2(OFlag::O_CLOEXEC)?;
    let child = start_child(new, answerer)?;
    let mut errno = [0];
    let failure = match File::from(answer).read_exact(&mut errno) {
        Ok(()) if errno == [0] => return Ok(child),
        Ok(()) => Errno::from_raw(errno[0].into()),
        // A seccomp filter has killed the child.
        Err(_) => Errno::EPERM,
    };
    child.wait();
    Err(failure)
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
    let mut flags = CloneFlags::empty();
    flags.set(
        CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK,
        can_lend_memory(),
    );
    // No signal is asked for at the child's end, since the caller may be ignoring SIGCHLD or
    // waiting for it.
    let signal = None;
    let mut stack = vec![0; STACK_BYTES];

    // SAFETY: this process has one thread and no signal handler. Either the child has its own copy
    // of the memory, or this process is stopped until the child ends, as during a function call.
    // The child does not recurse, so the stack is enough, and it drops nothing that it has not
    // made.
    let child = unsafe { clone(body, &mut stack, flags, signal) }?;
    Ok(EndingChild(child))
}

/// Lending this process's memory to the child, as `vfork` does, saves a tenth of a launch.
///
/// Before Linux 5.16, a seccomp filter that killed the child would then kill the launcher too. And
/// the child makes its memory dumpable, which after `--user` the launcher's is not.
fn can_lend_memory() -> bool {
    !has_seccomp_filter() && is_dumpable()
}

/// Makes one of each kind of call that the sandbox makes.
fn try_each_call(new: NewNamespaces) -> io::Result<()> {
    namespaces::enter(new)?;
    mount::switch_root(BindMode::ReadOnly)?;
    mount::private_terminals()?;
    mount::tmpfs(Path::new("/dev"))
}
