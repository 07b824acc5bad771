//! Signals, for a launcher that stays as the command's ancestor.
//!
//! `nix` cannot name real-time signals, so these functions take numbers.

use std::ptr::null_mut;

use libc::c_int;
use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, sigaction};
use nix::sys::time::TimeSpec;
use nix::unistd::Pid;

/// The signal mask and the treatment of SIGCHLD that the command is to inherit.
pub struct Inherited {
    mask: SigSet,
    on_child: SigAction,
}

impl Inherited {
    /// Blocks every signal, and makes children wait to be reaped.
    pub fn set_aside() -> nix::Result<Self> {
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
        // SAFETY: no handler is installed.
        let on_child = unsafe { sigaction(Signal::SIGCHLD, &default) }?;
        Ok(Self { mask, on_child })
    }

    pub fn restore(self) -> nix::Result<()> {
        // SAFETY: this is the action that the process had before.
        unsafe { sigaction(Signal::SIGCHLD, &self.on_child) }?;
        self.mask.thread_set_mask()
    }
}

/// Sends blocked `signal` to this process, to take its default effect in [`let_through`]. A SIGCONT
/// that arrives in between cancels a stop.
pub fn raise_blocked(signal: c_int) {
    // SAFETY: no handler is installed, and neither call takes a pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::kill(libc::getpid(), signal);
    }
}

/// Unblocks `signal` for a moment, so that it ends or stops this process if it is pending.
pub fn let_through(signal: c_int) {
    let set = set_of(signal);
    // SAFETY: `set` is a valid set, and the old mask is not asked for.
    unsafe {
        libc::sigprocmask(libc::SIG_UNBLOCK, &raw const set, null_mut());
        libc::sigprocmask(libc::SIG_BLOCK, &raw const set, null_mut());
    }
}

/// Takes blocked `signal` if it is pending, and says whether it was.
pub fn take_pending(signal: c_int) -> bool {
    let at_once = TimeSpec::new(0, 0);
    // SAFETY: the set and the time are valid, and no details of the signal are asked for.
    let taken = unsafe { libc::sigtimedwait(&set_of(signal), null_mut(), at_once.as_ref()) };
    taken == signal
}

fn set_of(signal: c_int) -> libc::sigset_t {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: `set` is a valid set.
    unsafe { libc::sigaddset(&raw mut set, signal) };
    set
}

/// Waits until any child ends, stops or continues, and returns it with its raw status. With
/// `WNOHANG` among `flags`, it returns pid 0 if none has.
pub fn wait_for_child(flags: c_int) -> nix::Result<(Pid, c_int)> {
    let flags = flags | libc::__WALL | libc::WUNTRACED | libc::WCONTINUED;
    let mut status = 0;
    // SAFETY: `status` is a valid place to write to.
    let child = Errno::result(unsafe { libc::waitpid(-1, &raw mut status, flags) })?;
    Ok((Pid::from_raw(child), status))
}
