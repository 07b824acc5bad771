//! Staying as the command's ancestor, which a supervisor must, and so must a broker under Yama.
//!
//! ```text
//! launcher    keeps its pid, passes signals on, and ends as the command does   (waiter.rs)
//! ├ witness   tells the launcher which signals the command has had already     (witness.rs)
//! └ reaper    is the broker or the supervisor, and adopts the command's orphans (reaper.rs)
//!   └ command stays in the launcher's process group
//! ```
//!
//! The reaper is not the launcher, which stops whenever the command does, and which whoever started
//! it may kill. It has a session of its own, so nothing that is sent to the command's group reaches it.

mod news;
mod reaper;
mod terminal;
mod waiter;
mod witness;

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::sys::prctl;
use nix::unistd::Pid;

use crate::sys::process::{Session, go_on_in_child};
use crate::sys::signals::Inherited;
pub use reaper::Reaper;
use terminal::Terminal;

/// What the reaper is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// If it is killed, the command goes on.
    Broker,
    /// If it is killed, so is the command.
    Supervisor,
}

/// This process is the child of a launcher that has stayed behind.
#[must_use = "every signal is blocked until the reaper has been left behind too"]
pub struct BeneathLauncher {
    launcher: Pid,
    to_launcher: UnixStream,
    inherited: Inherited,
}

/// Forks, and returns only in the child.
pub fn leave_launcher(role: Role) -> io::Result<BeneathLauncher> {
    let launcher = Pid::this();
    let (to_reaper, to_launcher) = UnixStream::pair()?;
    let inherited = Inherited::set_aside()?;

    // If the reaper is killed, the launcher becomes the command's parent.
    prctl::set_child_subreaper(true)?;
    let terminal = (role == Role::Supervisor).then(Terminal::note).flatten();
    let mut keep = vec![to_reaper.as_raw_fd()];
    keep.extend(terminal.as_ref().map(Terminal::descriptor));
    go_on_in_child(&keep, Session::Callers, |reaper, detached| {
        waiter::wait(reaper, to_reaper, role, terminal, detached)
    })?;
    Ok(BeneathLauncher {
        launcher,
        to_launcher,
        inherited,
    })
}

impl BeneathLauncher {
    /// Forks again, and returns only in the process that is to become the command.
    ///
    /// The reaper runs `body`, with no other descriptors than `keep`. That is told whether the
    /// reaper and the launcher are ready, and must keep the command from starting if they are not.
    pub fn leave_reaper(
        self,
        mut keep: Vec<RawFd>,
        body: impl FnOnce(Reaper, io::Result<()>),
    ) -> io::Result<()> {
        let Self {
            launcher,
            to_launcher,
            inherited,
        } = self;
        prctl::set_child_subreaper(true)?;
        let child_signals = reaper::watch_children()?;
        keep.extend([to_launcher.as_raw_fd(), child_signals.as_raw_fd()]);
        go_on_in_child(&keep, Session::Own, |command, detached| {
            let reaper = Reaper::new(launcher, command, to_launcher, child_signals);
            let greeted = reaper.greet_launcher();
            body(reaper, detached.and(greeted));
        })?;
        Ok(inherited.restore()?)
    }
}
