//! Starting the broker, confining it, and ending it with the last process of the launch.
//!
//! ```text
//! launcher                               broker
//! restricts itself to the grant
//! start()                         ---->  leaves the session, and confines itself further
//! restricts itself further
//! PendingBroker::take_over()      ---->  takes the filter's listener
//!                                 <----  says that it is ready, or why it is not
//! execs                                  serves, until no process is under the filter
//! ```

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use nix::poll::PollTimeout;
use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::sys::stat::{Mode, umask};
use nix::unistd::Pid;

use super::{Broker, Door, Layers, Narrowing, Sockets, SystemV, as_parent, serve};
use crate::helper::process::{self, Failure, HelperError, Starting, raise_descriptor_limit};
use crate::model::{Duty, Position};
use crate::plan::{BrokerPlan, Plan};
use crate::sandbox::seccomp::Filter;
use crate::sandbox::{Enforced, Isolated};
use crate::sys::descriptors;
use crate::sys::notify::Listener;
use crate::sys::process::spawn_detached;

pub(super) const NAME: &str = "broker";

/// The launch's own broker, if it has one, which is waiting for the filter's listener.
#[must_use = "the command must not start before the broker serves"]
pub struct PendingBroker(Option<Starting>);

/// All that the broker's process starts with.
pub(super) struct Setup<'a> {
    plan: &'a Plan,
    broker: &'a BrokerPlan,
    launcher: Pid,
    doors: Vec<Door>,
    channel: UnixStream,
    /// The broker keeps this open until it ends, and the recorder stays for as long.
    tether: Option<OwnedFd>,
}

pub fn start(
    plan: &Plan,
    launcher: Pid,
    isolated: &mut Isolated,
    doors: Vec<Door>,
    tether: Option<OwnedFd>,
) -> Result<PendingBroker, HelperError> {
    let (Some(own), Some(broker)) = (plan.own_broker(), &plan.broker) else {
        return Ok(PendingBroker(None));
    };
    let (launchers_end, channel) = UnixStream::pair().map_err(cannot_start)?;
    let setup = Setup {
        plan,
        broker,
        launcher,
        doors,
        channel,
        tether,
    };
    if own.position == Position::Parent {
        // Only this process can wait for that child.
        plan.kernel.wait_for_rehearsal();
        as_parent::start(setup, isolated)?;
    } else {
        start_beside(setup, isolated)?;
    }
    Ok(PendingBroker(Some(Starting::new(NAME, launchers_end))))
}

pub(super) fn cannot_start(cause: impl Into<io::Error>) -> HelperError {
    let cause = cause.into();
    HelperError::Spawn { name: NAME, cause }
}

fn start_beside(setup: Setup, isolated: &mut Isolated) -> Result<(), HelperError> {
    isolated.restrict_to_grant()?;
    let command = Pid::this();
    let spawned = spawn_detached(&setup.descriptors(), |detached| {
        if let Some(broker) = setup.serve(command, detached.map_err(Failure::Detach)) {
            while !broker.listener.has_hung_up(PollTimeout::NONE) {}
            broker.system_v.remove_all();
        }
    });
    spawned.map_err(cannot_start)
}

impl PendingBroker {
    /// Gives the broker the listener, and waits until it is confined and serving.
    pub fn take_over(self, enforced: &mut Enforced) -> Result<(), HelperError> {
        match (self.0, enforced.take_listener()) {
            (Some(broker), Some(listener)) => broker.complete(&[listener.as_fd()]),
            _ => Ok(()),
        }
    }
}

impl Setup<'_> {
    pub fn descriptors(&self) -> Vec<RawFd> {
        let doors = self.doors.iter().map(|door| &door.to_proxy);
        doors
            .chain([&self.channel])
            .map(AsRawFd::as_raw_fd)
            .chain(self.tether.as_ref().map(AsRawFd::as_raw_fd))
            .collect()
    }

    /// Makes this process the broker of `command`, unless something has failed `so_far`. The broker
    /// serves on other threads, and the launcher has been told either way.
    pub fn serve(self, command: Pid, so_far: Result<(), Failure>) -> Option<Arc<Broker>> {
        let Self {
            plan,
            broker,
            launcher,
            doors,
            channel,
            tether,
        } = self;
        std::mem::forget(tether);
        let started = so_far.and_then(|()| {
            // This is done while the launcher restricts itself, so that neither waits.
            confine(plan)?;
            let broker = assemble(plan, broker, doors, &channel, launcher, command);
            let broker = Arc::new(broker.map_err(Failure::Receive)?);
            // The threads start after the confinement, so that they are confined too.
            serve::in_background(Arc::clone(&broker)).map_err(Failure::Thread)?;
            Ok(broker)
        });
        process::report_readiness(channel, started)
    }
}

/// The process is restricted to the grant already.
fn confine(plan: &Plan) -> Result<(), Failure> {
    // A service manager signals every process at once, and the command then still needs its broker.
    SigSet::all()
        .thread_block()
        .map_err(|errno| Failure::Detach(errno.into()))?;
    // Its memory holds the caller's whole environment: no core dump, and no debugger.
    prctl::set_dumpable(false).map_err(Failure::Dumpable)?;
    Ok(Filter::for_broker(plan).install()?)
}

fn assemble(
    plan: &Plan,
    broker: &BrokerPlan,
    doors: Vec<Door>,
    channel: &UnixStream,
    launcher: Pid,
    command: Pid,
) -> io::Result<Broker> {
    // Each file is made with the umask of the caller that asks for it.
    umask(Mode::empty());
    let doors = plan.broker_does(Duty::Network).then_some(doors);
    let sockets = Sockets::new(doors, raise_descriptor_limit());
    let layers = Layers::new(broker.bounds.clone(), command)?;
    let listener = descriptors::receive(channel)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(Broker {
        listener: Listener::new(listener),
        does_writes: plan.broker_does(Duty::Writes),
        launcher,
        layers,
        narrowing: Narrowing::new(),
        sockets,
        system_v: SystemV::default(),
    })
}
