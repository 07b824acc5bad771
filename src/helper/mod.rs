//! Helpers: confined processes that serve a launch from outside its sandbox, and end with it.
//!
//! A helper that needs nothing of the command's implements `Helper`, and `process.rs` starts and
//! confines it. The broker starts later and in its own way, because it must share the command's
//! view of the files and its Landlock ruleset.

mod broker;
mod keeper;
mod leash;
pub mod parent;
mod process;
mod proxy;
mod recorder;

use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::unistd::Pid;

use crate::model::Duty;
use crate::plan::Plan;
use crate::sandbox::Isolated;
use broker::PendingBroker;
pub use leash::Leash;
pub use process::{Failure, HelperError, Starting, report_readiness};
#[cfg(any(fuzzing, test))]
pub use proxy::fuzzing::proxy_head;
pub use proxy::{DecisionLog, ask_for_saved_hosts};
use proxy::{Entrance, PendingProxy};
use recorder::PendingRecorder;
pub use recorder::{NestedLog, send_to_recorder};

/// The helpers of one launch that have been started, and are not yet confined.
#[must_use = "the command must not start before its helpers are confined"]
pub struct Helpers<'a> {
    plan: &'a Plan,
    /// The process that the user started. The rest of the launch may run in a descendant.
    launcher: Pid,
    proxy: Option<PendingProxy<'a>>,
    recorder: Option<PendingRecorder>,
    /// Only a supervised launch has one, which is for its supervisor to take.
    pub leash: Option<Leash>,
}

impl<'a> Helpers<'a> {
    /// Starts the proxy, its keeper and the recorder, if `plan` has them. They stay in the
    /// namespaces that the launcher is in now.
    pub fn start(
        plan: &'a Plan,
        log: &(impl DecisionLog + NestedLog),
    ) -> Result<Self, HelperError> {
        let entrance = match &plan.proxy {
            Some(proxy) if proxy.on_host.is_some() => Entrance::HostLoopback,
            _ if plan.broker_does(Duty::Network) => Entrance::Broker,
            _ => Entrance::Loopback,
        };
        let ends = plan.report.supervision.map(|_| Leash::new()).transpose();
        let name = "supervisor";
        let (leash, held) = ends
            .map_err(|cause| HelperError::Spawn { name, cause })?
            .unzip();
        let proxy = match &plan.proxy {
            Some(proxy) => Some(proxy::start(
                proxy,
                &plan.store,
                entrance,
                log,
                held.as_ref(),
            )?),
            None => None,
        };
        let recorder = match &plan.recorder {
            Some(socket) => Some(recorder::start(socket, log, held.as_ref())?),
            None => None,
        };
        Ok(Self {
            plan,
            launcher: Pid::this(),
            proxy,
            recorder,
            leash,
        })
    }

    /// Gives the proxy what it needs from the command's namespaces, and waits until it and the
    /// recorder are confined. It then starts the broker in those namespaces, if the launch has one of
    /// its own.
    pub fn connect(self, isolated: &mut Isolated) -> Result<PendingBroker, HelperError> {
        let doors = match self.proxy {
            Some(proxy) => proxy.connect()?,
            None => Vec::new(),
        };
        let mut tether = None;
        if let Some(recorder) = self.recorder {
            recorder.process.complete(&[])?;
            tether = Some(recorder.tether);
        }
        broker::start(self.plan, self.launcher, isolated, doors, tether)
    }
}

/// Nothing is left half changed by a panic, which in a release ends the helper anyway.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
