//! The proxy as a helper. It stays in the host's network, and is handed listeners that the launcher
//! opens in the command's.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::path::Path;

use nix::unistd::geteuid;

use super::server::{self, Listener};
use crate::base::resolve::{Resolved, existing};
use crate::helper::process::{self, Confinement, Helper, HelperError, Starting};
use crate::model::{NetworkMode, ProxyDecision};
use crate::plan::network::ProxyPlan;

/// What looking up a name reads.
const NAME_RESOLVER_PATHS: [&str; 10] = [
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/host.conf",
    "/etc/gai.conf",
    "/etc/ld.so.cache",
    "/usr/lib",
    "/usr/lib64",
    "/lib",
    "/lib64",
];

/// Where the proxy records its decisions.
pub trait DecisionLog: Sync {
    /// A connection that cannot be recorded is refused.
    fn record(&self, decision: &ProxyDecision) -> io::Result<()>;

    /// The open files that `record` writes to.
    fn descriptors(&self) -> Vec<RawFd>;
}

/// A proxy that has been started, and is waiting for its listeners.
pub struct PendingProxy<'a> {
    plan: &'a ProxyPlan,
    process: Starting,
}

/// Must be called before the launcher enters the command's network namespace.
pub fn start<'a>(
    plan: &'a ProxyPlan,
    log: &impl DecisionLog,
) -> Result<PendingProxy<'a>, HelperError> {
    let listeners = Vec::new();
    let process = process::start(Proxy {
        plan,
        log,
        listeners,
    })?;
    Ok(PendingProxy { plan, process })
}

impl PendingProxy<'_> {
    /// Listens on the command's loopback, and waits until the proxy is confined and ready.
    pub fn connect(self) -> Result<(), HelperError> {
        let name = NAME;
        let listeners = listen(self.plan).map_err(|cause| HelperError::Channel { name, cause })?;
        let descriptors: Vec<_> = listeners.iter().map(TcpListener::as_fd).collect();
        self.process.complete(&descriptors)
    }
}

fn listen(plan: &ProxyPlan) -> io::Result<Vec<TcpListener>> {
    let mut listeners = Vec::new();
    for &port in plan.forwarded_ports.iter().chain([&plan.port]) {
        listeners.push(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?);
        // The host may have no IPv6.
        listeners.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).ok());
    }
    Ok(listeners)
}

const NAME: &str = "proxy";

struct Proxy<'a, L> {
    plan: &'a ProxyPlan,
    log: &'a L,
    listeners: Vec<Listener>,
}

impl<L: DecisionLog> Helper for Proxy<'_, L> {
    const NAME: &'static str = NAME;

    fn kept_descriptors(&self) -> Vec<RawFd> {
        self.log.descriptors()
    }

    fn prepare(&mut self, received: Vec<OwnedFd>) -> io::Result<Confinement> {
        for descriptor in received {
            let listener = TcpListener::from(descriptor);
            let port = listener.local_addr()?.port();
            self.listeners.push(if port == self.plan.port {
                Listener::Proxy(listener)
            } else {
                Listener::Port(listener, port)
            });
        }
        let paths = NAME_RESOLVER_PATHS.into_iter().filter_map(existing);
        Ok(Confinement {
            readable: paths.map(lasting_target).collect(),
            network: NetworkMode::Allowlist,
        })
    }

    fn serve(self) -> ! {
        server::serve(&self.plan.rules, self.listeners, &|decision| {
            self.log.record(decision)
        })
    }
}

/// The resolver's files are replaced when the network changes, and a rule on a file would not
/// follow. So their directory is granted, except /etc to root, who could read its secrets too.
fn lasting_target(found: Resolved) -> Resolved {
    let Some(dir) = found.path.parent().filter(|_| found.is_file()) else {
        return found;
    };
    let is_too_wide = dir == Path::new("/") || (dir == Path::new("/etc") && geteuid().is_root());
    if is_too_wide {
        return found;
    }
    existing(dir).unwrap_or(found)
}
