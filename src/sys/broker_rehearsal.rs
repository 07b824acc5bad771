//! Trying what a broker will do to the command.

use std::fs::{self, File};
use std::io::{IoSliceMut, Read};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sched::{CloneFlags, clone};
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpid, pause, pipe2, write};
use seccompiler::sock_filter;

use super::{notify, queries};

const STACK_BYTES: usize = 64 << 10;

/// A filter that allows every call. The child has it at the same address, where it can be read.
static ALLOW_ALL: [sock_filter; 1] = [sock_filter {
    code: (libc::BPF_RET | libc::BPF_K) as u16,
    jt: 0,
    jf: 0,
    k: libc::SECCOMP_RET_ALLOW,
}];

pub enum Failure {
    Listener(Errno),
    Read(Errno),
    Proc,
}

/// Unless `yama_is_known` to allow it, that is tried too.
pub fn rehearse(yama_is_known: bool) -> Result<(), Failure> {
    let own_entry = fs::read_link("/proc/self").map_err(|_| Failure::Proc)?;
    if own_entry.as_os_str() != getpid().to_string().as_str() {
        return Err(Failure::Proc);
    }
    // A child takes a tenth of a launch.
    if yama_is_known && !may_be_held_back() {
        notify::check_support().map_err(Failure::Listener)?;
        return read_from(getpid()).map_err(Failure::Read);
    }
    let (child, answer) = start_child().map_err(Failure::Listener)?;
    let result = await_listener(answer).and_then(|()| read_from(child).map_err(Failure::Read));
    let _ = kill(child, Signal::SIGKILL);
    let _ = waitpid(child, Some(WaitPidFlag::__WALL));
    result
}

/// Whether a seccomp filter, or the label of a security module, could stand in a broker's way.
fn may_be_held_back() -> bool {
    let label = fs::read("/proc/self/attr/current");
    queries::has_seccomp_filter() || label.is_ok_and(|label| label != b"unconfined\n")
}

/// The child writes one byte to the pipe, 0 or the number of its error, and waits to be killed.
fn start_child() -> nix::Result<(Pid, File)> {
    let (answer, answerer) = pipe2(OFlag::O_CLOEXEC)?;
    let launcher = getpid();
    let body = Box::new(|| {
        let errno = try_listening(launcher).err().map_or(0, |errno| errno as u8);
        if write(&answerer, &[errno]).is_ok() && errno == 0 {
            pause();
        }
        0
    });
    // No signal is asked for at the child's end, since the caller may be ignoring SIGCHLD or
    // waiting for it.
    let signal = None;
    let mut stack = vec![0; STACK_BYTES];
    // SAFETY: this process has one thread, and the child has its own copy of the memory. It does
    // not recurse, so the stack is enough.
    let child = unsafe { clone(body, &mut stack, CloneFlags::empty(), signal) }?;
    Ok((child, answer.into()))
}

fn try_listening(launcher: Pid) -> nix::Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if nix::unistd::getppid() != launcher {
        return Err(Errno::ESRCH);
    }
    // The command will be so after exec, but after `--user` the launcher is not.
    prctl::set_dumpable(true)?;
    prctl::set_no_new_privs()?;
    notify::install_with_listener(&ALLOW_ALL)?;
    Ok(())
}

fn await_listener(mut answer: File) -> Result<(), Failure> {
    let mut errno = [0];
    match answer.read_exact(&mut errno) {
        Ok(()) if errno == [0] => Ok(()),
        Ok(()) => Err(Failure::Listener(Errno::from_raw(errno[0].into()))),
        // A seccomp filter has killed the child.
        Err(_) => Err(Failure::Listener(Errno::EPERM)),
    }
}

fn read_from(process: Pid) -> nix::Result<()> {
    let remote = RemoteIoVec {
        base: ALLOW_ALL.as_ptr().addr(),
        len: 1,
    };
    process_vm_readv(process, &mut [IoSliceMut::new(&mut [0])], &[remote])?;
    queries::check_right_to_inspect(process)
}
