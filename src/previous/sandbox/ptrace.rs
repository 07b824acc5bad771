//! Following a launch's system calls, for `inbounds trace`. A launch never comes here.
//!
//! Every call stops twice. A seccomp filter could pick out the interesting ones, but would never
//! see those that the launch's own filter refuses. `nix` cannot name real-time signals, which the
//! C library sends between threads, so waiting and resuming go through `libc`.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::c_int;
use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::unistd::{ForkResult, Pid, fork};

/// A system call that failed. The thread that made it is stopped, so its memory can be read.
pub struct Failure {
    pub thread: Pid,
    pub number: i64,
    pub args: [u64; 6],
    pub errno: Errno,
}

/// Forks, runs `launch` in the child, and reports each failed call of the program that it executes
/// and of that program's descendants. If `launch` returns, the child exits with that status.
/// The caller must have only one thread.
pub fn follow(
    launch: impl FnOnce() -> u8,
    mut report: impl FnMut(&Failure),
) -> io::Result<(Pid, ExitStatus)> {
    // After `--user` the child could not otherwise be traced.
    nix::sys::prctl::set_dumpable(true)?;
    let (mut gate, mut opener) = io::pipe()?;
    // SAFETY: the process has one thread, so the child may do anything.
    let child = match unsafe { fork() }? {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            drop(opener);
            let traced = gate.read_exact(&mut [0]).is_ok();
            drop(gate);
            std::process::exit(if traced { launch().into() } else { 125 });
        }
    };
    // Forks are followed only after the exec, which leaves the launcher's proxy alone.
    let launcher = Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACEEXEC;
    let program = launcher
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACECLONE;
    ptrace::seize(child, launcher)?;
    stand_in_for(child)?;
    opener.write_all(&[0])?;

    let mut started = false;
    let mut entered = HashMap::new();
    loop {
        let (thread, status) = wait()?;
        if !libc::WIFSTOPPED(status) {
            if thread == child {
                // Whatever it left running is released when this process ends.
                return Ok((child, ExitStatus::from_raw(status)));
            }
            entered.remove(&thread);
            continue;
        }
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let mut deliver = 0;
        if signal == libc::SIGTRAP | 0x80 {
            if let Some(failure) = step(thread, &mut entered) {
                report(&failure);
            }
        } else if event == libc::PTRACE_EVENT_STOP && signal != libc::SIGTRAP {
            // Job control stopped it, and it stays stopped until SIGCONT.
            resume(libc::PTRACE_LISTEN, thread, 0);
            continue;
        } else if event == libc::PTRACE_EVENT_EXEC && !started {
            started = true;
            ptrace::setoptions(thread, program)?;
        } else if event == 0 {
            deliver = signal;
        }
        let until = if started {
            libc::PTRACE_SYSCALL
        } else {
            libc::PTRACE_CONT
        };
        resume(until, thread, deliver);
    }
}

/// Remembers a call on its way in, and returns it on its way out if it failed.
fn step(thread: Pid, entered: &mut HashMap<Pid, (i64, [u64; 6])>) -> Option<Failure> {
    // SAFETY: the structure holds only integers, and the kernel writes no more than its size.
    let info = unsafe {
        let mut info: libc::ptrace_syscall_info = std::mem::zeroed();
        let (request, size) = (libc::PTRACE_GET_SYSCALL_INFO, size_of_val(&info));
        (libc::ptrace(request, thread.as_raw(), size, &raw mut info) > 0).then_some(info)
    }?;
    // SAFETY: both variants hold only integers, and `op` says which of them has meaning.
    let (entry, exit) = unsafe { (info.u.entry, info.u.exit) };
    if info.op == libc::PTRACE_SYSCALL_INFO_ENTRY {
        entered.insert(thread, (entry.nr as i64, entry.args));
        return None;
    }
    let (number, args) = entered.remove(&thread)?;
    (exit.is_error != 0).then(|| {
        let errno = Errno::from_raw(-exit.sval as i32);
        Failure {
            thread,
            number,
            args,
            errno,
        }
    })
}

fn wait() -> nix::Result<(Pid, c_int)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place to write to.
    let thread = Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::__WALL) })?;
    Ok((Pid::from_raw(thread), status))
}

/// This fails only if the thread has been killed, which the next `wait` reports.
fn resume(request: libc::c_uint, thread: Pid, signal: c_int) {
    // SAFETY: the requests that resume a thread take no pointer.
    unsafe { libc::ptrace(request, thread.as_raw(), 0usize, signal as usize) };
}

/// Passes on the signals that someone sends to this process, meaning to end the command. Those
/// from the terminal reach the command by themselves.
fn stand_in_for(child: Pid) -> nix::Result<()> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn pass_on(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        // SAFETY: with SA_SIGINFO the kernel passes a valid pointer; `kill` is async-signal-safe.
        unsafe {
            if (*info).si_code != libc::SI_KERNEL {
                libc::kill(CHILD.load(Ordering::Relaxed), signal);
            }
        }
    }
    CHILD.store(child.as_raw(), Ordering::Relaxed);
    let handler = SigHandler::SigAction(pass_on);
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    for signal in [
        Signal::SIGHUP,
        Signal::SIGINT,
        Signal::SIGQUIT,
        Signal::SIGTERM,
    ] {
        // SAFETY: the handler is async-signal-safe.
        unsafe { sigaction(signal, &action) }?;
    }
    Ok(())
}
