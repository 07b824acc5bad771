//! The broker: it answers the system calls that the command's filter traps, where the kernel has no
//! mechanism of its own. docs/broker.md explains the design.
//!
//! Every handler keeps two rules:
//!
//! - It lets a call go ahead only if that is safe whatever the caller's memory and descriptors hold
//!   by then: because the target is in a register, or because the kernel will judge the call again.
//! - Otherwise it reads each argument once, opens what that names, checks what it has opened, and
//!   acts on that descriptor.

mod as_parent;
mod bounds;
mod call;
mod files;
mod launch;
mod layers;
mod lookup;
mod narrowing;
mod processes;
mod reach;
mod recent;
mod serve;
mod sockets;
mod system_v;

use nix::errno::Errno;
use nix::unistd::Pid;

use super::lock;
use crate::sys::notify::{Answer, Listener, Notification};
use call::Call;
pub use launch::{PendingBroker, start};
use layers::Layers;
use narrowing::Narrowing;
pub use sockets::Door;
use sockets::Sockets;
use system_v::SystemV;

/// What a trapped call is to do.
type Outcome = nix::Result<Answer>;

const DONE: Outcome = Ok(Answer::Return(0));
const GO_AHEAD: Outcome = Ok(Answer::GoAhead);

struct Broker {
    listener: Listener,
    /// Some grants are withheld from the command, and the broker writes in them.
    does_writes: bool,
    launcher: Pid,
    layers: Layers,
    narrowing: Narrowing,
    sockets: Sockets,
    system_v: SystemV,
}

impl Broker {
    /// When this returns, the broker has closed its own copies of what it has given. One that was
    /// still open for writing would keep the caller from running the file.
    fn outcome_of(&self, notification: Notification) -> Outcome {
        let layer = self.layers.of(notification.thread)?;
        self.decide(&Call::new(&self.listener, notification, layer))
    }

    fn decide(&self, call: &Call) -> Outcome {
        match call.number() {
            libc::SYS_socket => self.sockets.make(call),
            libc::SYS_bind => self.sockets.bind(call),
            libc::SYS_listen => self.sockets.listen(call),
            libc::SYS_connect => self.sockets.connect(call, &self.layers),
            libc::SYS_landlock_create_ruleset => self.narrowing.create_ruleset(call),
            libc::SYS_landlock_restrict_self => self.narrowing.restrict(call, &self.layers),
            libc::SYS_setpgid => as_parent::found_group(call, self.launcher),
            _ => files::decide(call, self.does_writes)
                .or_else(|| processes::decide(call, &self.layers))
                .or_else(|| self.system_v.decide(call))
                .unwrap_or(Err(Errno::ENOSYS)),
        }
    }
}

fn errno_of(error: std::io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EIO)
}
