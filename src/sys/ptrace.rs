//! Following a launch's system calls, for `inbounds trace`. A launch never comes here.
//!
//! Every call stops twice. A seccomp filter could pick out the interesting ones, but would never
//! see those that the launch's own filter refuses. `nix` cannot name real-time signals, which the
//! C library sends between threads, so waiting and resuming go through `libc`.

use std::collections::{HashMap, HashSet};
use std::io::{self, IoSliceMut, PipeReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::c_int;
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::{ForkResult, Pid, fork};

use crate::base::status;

/// How the launcher is traced. Its forks are followed, since one of them may become the command.
const BEFORE_EXEC: Options = Options::PTRACE_O_TRACESYSGOOD
    .union(Options::PTRACE_O_TRACEEXEC)
    .union(Options::PTRACE_O_TRACEFORK);

/// How the command is traced.
const AFTER_EXEC: Options = BEFORE_EXEC
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACECLONE);

/// What `PTRACE_O_TRACESYSGOOD` reports in place of a signal, for a stop at a system call.
const AT_SYSTEM_CALL: c_int = libc::SIGTRAP | 0x80;

/// The bit that every 64-bit architecture has in its number for seccomp and ptrace.
const AUDIT_ARCH_64BIT: u32 = 0x8000_0000;

const NO_SIGNAL: c_int = 0;

/// The signals that someone sends in order to end a command.
const PASSED_ON: [Signal; 4] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
];

/// The process to which [`pass_on`] sends signals.
static RECIPIENT: AtomicI32 = AtomicI32::new(0);

/// A system call that failed. The thread that made it is stopped, so its memory can be read.
pub struct FailedCall {
    pub thread: Pid,
    pub number: i64,
    pub args: [u64; 6],
    pub errno: Errno,
    /// It is a 32-bit call, whose number means something else, and for which the thread is killed.
    pub is_32_bit: bool,
}

impl FailedCall {
    /// As many of the thread's `length` bytes at `address` as are mapped.
    pub fn read_memory(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let remote = RemoteIoVec {
            base: address as usize,
            len: length,
        };
        let read = process_vm_readv(self.thread, &mut [IoSliceMut::new(&mut bytes)], &[remote]);
        bytes.truncate(read.unwrap_or(0));
        bytes
    }
}

/// A traced process that has ended.
pub struct Ended {
    pub pid: Pid,
    pub status: ExitStatus,
}

/// Runs `launch` in a child, and reports each failed call of the program that it executes and of
/// that program's descendants. If `launch` returns, the child exits with that status.
///
/// Whatever the child leaves running is released when this process ends.
pub fn follow(
    launch: impl FnOnce() -> u8,
    mut report: impl FnMut(&FailedCall),
) -> io::Result<Ended> {
    let child = start_traced(launch)?;
    let mut tracer = Tracer::default();
    loop {
        let mut status = 0;
        // SAFETY: `status` is a valid place to write to.
        let waited = unsafe { libc::waitpid(-1, &mut status, libc::__WALL) };
        let thread = Pid::from_raw(Errno::result(waited)?);

        if libc::WIFSTOPPED(status) {
            tracer.handle(thread, Stop::from_status(status), &mut report)?;
        } else if thread == child {
            return Ok(Ended {
                pid: child,
                status: ExitStatus::from_raw(status),
            });
        } else {
            tracer.calls_in_progress.remove(&thread);
            tracer.launchers.remove(&thread);
        }
    }
}

/// Forks a child that runs `launch` once this process is tracing it.
fn start_traced(launch: impl FnOnce() -> u8) -> io::Result<Pid> {
    // After `--user` the child could not otherwise be traced.
    prctl::set_dumpable(true)?;
    let (reader, mut writer) = io::pipe()?;
    // SAFETY: the launcher has one thread, so the child may do anything.
    let ForkResult::Parent { child } = (unsafe { fork() })? else {
        drop(writer);
        run_when_told(reader, launch);
    };
    ptrace::seize(child, BEFORE_EXEC)?;
    pass_signals_to(child)?;
    writer.write_all(&[0])?;
    Ok(child)
}

fn run_when_told(mut reader: PipeReader, launch: impl FnOnce() -> u8) -> ! {
    if reader.read_exact(&mut [0]).is_err() {
        std::process::exit(status::REFUSED.into());
    }
    drop(reader);
    std::process::exit(launch().into())
}

/// Why a traced thread has stopped.
enum Stop {
    /// It is on its way into a system call, or out of one.
    SystemCall,
    JobControl,
    Exec,
    /// It is about to receive this signal.
    Signal(c_int),
    /// It has forked, or has just been started or continued.
    OtherEvent,
}

impl Stop {
    fn from_status(status: c_int) -> Self {
        let signal = libc::WSTOPSIG(status);
        if signal == AT_SYSTEM_CALL {
            return Self::SystemCall;
        }
        let event = status >> 16;
        match event {
            0 => Self::Signal(signal),
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => Self::JobControl,
            libc::PTRACE_EVENT_EXEC => Self::Exec,
            _ => Self::OtherEvent,
        }
    }
}

struct Call {
    number: i64,
    args: [u64; 6],
}

#[derive(Default)]
struct Tracer {
    /// The launcher, or a child of it, has become the command.
    command_started: bool,
    /// The launcher and its helpers, whose system calls never stop.
    launchers: HashSet<Pid>,
    calls_in_progress: HashMap<Pid, Call>,
}

impl Tracer {
    /// Deals with a stopped thread, and lets it go on.
    fn handle(
        &mut self,
        thread: Pid,
        stop: Stop,
        report: &mut impl FnMut(&FailedCall),
    ) -> nix::Result<()> {
        if !self.command_started {
            self.launchers.insert(thread);
        }
        let mut signal = NO_SIGNAL;
        match stop {
            Stop::SystemCall => {
                if let Some(failed) = self.at_system_call(thread) {
                    report(&failed);
                }
            }
            Stop::JobControl => {
                // The thread stays stopped until it gets SIGCONT.
                resume(libc::PTRACE_LISTEN, thread, NO_SIGNAL);
                return Ok(());
            }
            Stop::Exec if !self.command_started => {
                self.command_started = true;
                self.launchers.remove(&thread);
                ptrace::setoptions(thread, AFTER_EXEC)?;
            }
            Stop::Signal(pending) => signal = pending,
            Stop::Exec | Stop::OtherEvent => {}
        }
        if self.launchers.contains(&thread) {
            resume(libc::PTRACE_CONT, thread, signal);
        } else {
            resume(libc::PTRACE_SYSCALL, thread, signal);
        }
        Ok(())
    }

    /// Remembers a call on its way in, and returns it on its way out if it failed.
    fn at_system_call(&mut self, thread: Pid) -> Option<FailedCall> {
        let info = system_call_info(thread)?;
        if info.op == libc::PTRACE_SYSCALL_INFO_ENTRY {
            // SAFETY: every variant of the union holds only integers.
            let entry = unsafe { info.u.entry };
            if info.arch & AUDIT_ARCH_64BIT == 0 {
                return Some(FailedCall {
                    thread,
                    number: entry.nr as i64,
                    args: entry.args,
                    errno: Errno::ENOSYS,
                    is_32_bit: true,
                });
            }
            let call = Call {
                number: entry.nr as i64,
                args: entry.args,
            };
            self.calls_in_progress.insert(thread, call);
            return None;
        }
        let call = self.calls_in_progress.remove(&thread)?;
        // SAFETY: as above.
        let exit = unsafe { info.u.exit };
        if exit.is_error == 0 {
            return None;
        }
        Some(FailedCall {
            thread,
            number: call.number,
            args: call.args,
            errno: Errno::from_raw(-exit.sval as i32),
            is_32_bit: false,
        })
    }
}

fn system_call_info(thread: Pid) -> Option<libc::ptrace_syscall_info> {
    // SAFETY: the structure holds only integers, for which all zeros is valid.
    let mut info: libc::ptrace_syscall_info = unsafe { std::mem::zeroed() };
    // SAFETY: the kernel writes no more than the size that is passed.
    let written = unsafe {
        libc::ptrace(
            libc::PTRACE_GET_SYSCALL_INFO,
            thread.as_raw(),
            size_of_val(&info),
            &raw mut info,
        )
    };
    (written > 0).then_some(info)
}

/// This fails only if the thread has been killed, which the next `waitpid` reports.
fn resume(request: libc::c_uint, thread: Pid, signal: c_int) {
    // SAFETY: the requests that resume a thread take no pointer.
    unsafe { libc::ptrace(request, thread.as_raw(), 0usize, signal as usize) };
}

fn pass_signals_to(child: Pid) -> nix::Result<()> {
    RECIPIENT.store(child.as_raw(), Ordering::Relaxed);
    let handler = SigHandler::SigAction(pass_on);
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    for signal in PASSED_ON {
        // SAFETY: the handler is async-signal-safe.
        unsafe { sigaction(signal, &action) }?;
    }
    Ok(())
}

extern "C" fn pass_on(signal: c_int, info: *mut libc::siginfo_t, _context: *mut libc::c_void) {
    // SAFETY: with SA_SIGINFO the kernel passes a valid pointer.
    let sender = unsafe { (*info).si_code };
    // A signal from the terminal reaches the command by itself.
    if sender != libc::SI_KERNEL {
        // SAFETY: the call takes no pointer, and is async-signal-safe.
        unsafe { libc::kill(RECIPIENT.load(Ordering::Relaxed), signal) };
    }
}
