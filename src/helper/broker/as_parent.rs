//! A broker that must be an ancestor of every process that it reads, as Yama demands.
//!
//! It is the reaper of `helper/parent/`. It outlives the launcher for as long as daemons go on.

use nix::unistd::{Pid, getpgid};

use super::launch::{Setup, cannot_start};
use super::{Call, DONE, GO_AHEAD, Outcome};
use crate::helper::HelperError;
use crate::helper::parent::{self, Role};
use crate::helper::process::Failure;
use crate::sandbox::Isolated;

/// It returns only in the process that is to become the command.
pub fn start(setup: Setup, isolated: &mut Isolated) -> Result<(), HelperError> {
    let beneath = parent::leave_launcher(Role::Broker).map_err(cannot_start)?;
    isolated.restrict_to_grant()?;
    let left = beneath.leave_reaper(setup.descriptors(), |mut reaper, ready| {
        let broker = setup.serve(reaper.command(), ready.map_err(Failure::Detach));
        let status = reaper.wait_for_command(None);
        reaper.end_launcher(status);
        reaper.wait_for_all(None);
        if let Some(broker) = broker {
            broker.system_v.remove_all();
        }
    });
    left.map_err(cannot_start)
}

/// `setpgid(0, 0)`, where the command has not kept the pid of the `launcher`. If that leads its
/// group, the command would have done so in its place, and this call would have changed nothing. In a
/// new group it would lose the terminal.
pub fn found_group(call: &Call, launcher: Pid) -> Outcome {
    let outermost = call.layer.chain().last();
    let is_command = outermost.is_some_and(|layer| call.process() == Ok(layer.first_process));
    if is_command && getpgid(Some(call.thread()))? == launcher {
        return DONE;
    }
    GO_AHEAD
}
