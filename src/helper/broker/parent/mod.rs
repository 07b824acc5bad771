//! A broker that must be an ancestor of every process that it reads, as Yama demands.
//!
//! ```text
//! launcher    keeps its pid, passes signals on, and ends as the command does    (waiter.rs)
//! ├ witness   tells the launcher which signals the command has had already      (witness.rs)
//! └ broker    adopts the command's orphans, and stays until the last has ended  (reaper.rs)
//!   └ command stays in the launcher's process group
//! ```
//!
//! The broker is not the launcher, so that the launcher's pid can end with the command while daemons go on.

mod news;
mod reaper;
mod waiter;
mod witness;

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use nix::sys::prctl;
use nix::unistd::{Pid, getpgid, getppid};

use super::launch::{Setup, cannot_start};
use super::{Call, DONE, GO_AHEAD, Outcome};
use crate::helper::HelperError;
use crate::sandbox::Isolated;
use crate::sys::process::{Session, go_on_in_child};
use crate::sys::signals::Inherited;

/// It returns only in the process that is to become the command.
pub fn start(setup: Setup, isolated: &mut Isolated) -> Result<(), HelperError> {
    let launcher = Pid::this();
    let (to_broker, to_launcher) = UnixStream::pair().map_err(cannot_start)?;
    let inherited = Inherited::set_aside().map_err(cannot_start)?;

    // If the broker is killed, the launcher becomes the command's parent.
    prctl::set_child_subreaper(true).map_err(cannot_start)?;
    let keep = [to_broker.as_raw_fd()];
    go_on_in_child(&keep, Session::Callers, |broker, detached| {
        waiter::wait(broker, to_broker, detached)
    })
    .map_err(cannot_start)?;

    isolated.restrict_to_grant()?;
    prctl::set_child_subreaper(true).map_err(cannot_start)?;
    let mut keep = setup.descriptors();
    keep.push(to_launcher.as_raw_fd());
    go_on_in_child(&keep, Session::Own, |command, detached| {
        let family = reaper::Family { launcher, command };
        reaper::run(setup, family, to_launcher, detached);
    })
    .map_err(cannot_start)?;

    inherited.restore().map_err(cannot_start)
}

/// `setpgid(0, 0)`. If the launcher leads its group, the command would have done so in its place, and
/// this call would have changed nothing. In a new group it would lose the terminal.
pub fn found_group(call: &Call) -> Outcome {
    let outermost = call.layer.chain().last();
    let is_command = outermost.is_some_and(|layer| call.process() == Ok(layer.first_process));
    if is_command && getpgid(Some(call.thread()))? == getppid() {
        return DONE;
    }
    GO_AHEAD
}
