//! The proxy as a helper. It stays in the host's network, and is handed listeners that the launcher
//! opens in the command's. Without a network namespace, the broker hands it each connection. With an
//! open network, it listens on the host's own loopback.

use std::fs::File;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Mutex;

use nix::unistd::geteuid;

use super::authorize::Authorizer;
use super::intercept::Interceptor;
use super::saved_hosts::SavedHosts;
use super::server::{self, Arrivals, Listener};
use crate::base::resolve::{Resolved, existing};
use crate::helper::broker::Door;
use crate::helper::keeper::{self, KeeperLine};
use crate::helper::process::{self, Confinement, Helper, HelperError, Starting};
use crate::host::sockets::SocketTable;
use crate::model::{CredentialUse, NetworkMode, ProxyDecision, SavedChange};
use crate::plan::credentials::Interception;
use crate::plan::network::ProxyPlan;
use crate::state::{Store, journal};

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

    /// A saved host that cannot be recorded is not added.
    fn record_change(&self, change: &SavedChange) -> io::Result<()>;

    /// A key whose use cannot be recorded is not used.
    fn record_use(&self, used: &CredentialUse) -> io::Result<()>;

    /// The open files that are written to.
    fn descriptors(&self) -> Vec<RawFd>;
}

/// How the command's connections reach the proxy.
#[derive(Clone, Copy)]
pub enum Entrance {
    Loopback,
    HostLoopback,
    Broker,
}

/// A proxy that has been started, and is waiting for its listeners.
pub struct PendingProxy<'a> {
    plan: &'a ProxyPlan,
    entrance: Entrance,
    process: Starting,
    keeper: Option<Starting>,
}

/// Must be called before the launcher enters the command's network namespace.
pub fn start<'a>(
    plan: &'a ProxyPlan,
    store: &Store,
    entrance: Entrance,
    log: &impl DecisionLog,
    leash: Option<&UnixStream>,
) -> Result<PendingProxy<'a>, HelperError> {
    let journal = match plan.rules.allows_all {
        true => None,
        false => journal::Reader::open(store, plan.rules.saved.journal_length)?,
    };
    let interception = plan.interception.as_ref();
    let with_logins = interception.filter(|each| !each.logins.is_empty());
    let keeper = with_logins.map(|each| keeper::start(each, &plan.rules.upstream));
    let (keeper, line_to_keeper) = keeper.transpose()?.unzip();
    let roots_files = interception.map(|each| make_roots_files(each, store));
    let process = process::start(
        Proxy {
            plan,
            entrance,
            log,
            journal,
            line_to_keeper,
            roots_files: roots_files.transpose()?.unwrap_or_default(),
            interceptor: None,
            listeners: Vec::new(),
        },
        leash,
    )?;
    Ok(PendingProxy {
        plan,
        entrance,
        process,
        keeper,
    })
}

fn make_roots_files(plan: &Interception, store: &Store) -> Result<Vec<File>, HelperError> {
    store.remove_unused_roots_files();
    let mut files = Vec::new();
    for (path, certificates) in &plan.roots.files {
        let made = store.make_roots_file(path, certificates);
        files.push(made.map_err(|cause| HelperError::Spawn { name: NAME, cause })?);
    }
    Ok(files)
}

impl PendingProxy<'_> {
    /// Gives the proxy its listeners, and waits until it is confined and ready. It returns the doors
    /// that the broker needs, if any.
    pub fn connect(self) -> Result<Vec<Door>, HelperError> {
        let name = NAME;
        let opened = match self.entrance {
            Entrance::Loopback => listen(self.plan).map(|listeners| (listeners, Vec::new())),
            Entrance::HostLoopback => {
                let copies = self
                    .plan
                    .on_host
                    .iter()
                    .map(|each| each.as_fd().try_clone_to_owned());
                io::Result::from_iter(copies).map(|listeners| (listeners, Vec::new()))
            }
            Entrance::Broker => open_doors(self.plan),
        };
        let (listeners, doors) = opened.map_err(|cause| HelperError::Channel { name, cause })?;
        let descriptors: Vec<_> = listeners.iter().map(OwnedFd::as_fd).collect();
        self.process.complete(&descriptors)?;
        if let Some(keeper) = self.keeper {
            keeper.complete(&[])?;
        }
        Ok(doors)
    }
}

fn listen(plan: &ProxyPlan) -> io::Result<Vec<OwnedFd>> {
    let mut listeners = Vec::new();
    for port in plan.ports() {
        listeners.push(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.into());
        // The host may have no IPv6.
        listeners.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).map(OwnedFd::from));
    }
    Ok(listeners)
}

/// Returns the proxy's end of each door, in the order of the plan's ports, and the broker's.
fn open_doors(plan: &ProxyPlan) -> io::Result<(Vec<OwnedFd>, Vec<Door>)> {
    let mut proxys_ends = Vec::new();
    let mut doors = Vec::new();
    for port in plan.ports() {
        let (proxys_end, to_proxy) = UnixStream::pair()?;
        proxys_ends.push(proxys_end.into());
        doors.push(Door { port, to_proxy });
    }
    Ok((proxys_ends, doors))
}

const NAME: &str = "proxy";

struct Proxy<'a, L> {
    plan: &'a ProxyPlan,
    entrance: Entrance,
    log: &'a L,
    journal: Option<journal::Reader>,
    line_to_keeper: Option<KeeperLine>,
    /// The proxy adds its CA to these. They are kept for as long as it has them open.
    roots_files: Vec<File>,
    interceptor: Option<Interceptor<'a>>,
    listeners: Vec<Listener>,
}

impl<L: DecisionLog> Helper for Proxy<'_, L> {
    const NAME: &'static str = NAME;

    fn kept_descriptors(&self) -> Vec<RawFd> {
        let mut kept = self.log.descriptors();
        kept.extend(self.journal.as_ref().map(journal::Reader::descriptor));
        kept.extend(self.line_to_keeper.as_ref().map(KeeperLine::descriptor));
        kept.extend(self.roots_files.iter().map(File::as_raw_fd));
        kept
    }

    fn begin(&mut self) -> io::Result<()> {
        if let Some(plan) = &self.plan.interception {
            let (upstream, keeper) = (&self.plan.rules.upstream, self.line_to_keeper.take());
            let interceptor = Interceptor::new(plan, upstream, keeper, self.log)?;
            for file in &mut self.roots_files {
                file.write_all(interceptor.certificate().as_bytes())?;
            }
            self.interceptor = Some(interceptor);
        }
        Ok(())
    }

    fn prepare(&mut self, received: Vec<OwnedFd>) -> io::Result<Confinement> {
        let mut ports = self.plan.ports();
        for descriptor in received {
            let (port, arrivals) = match self.entrance {
                Entrance::Loopback => {
                    let listener = TcpListener::from(descriptor);
                    (listener.local_addr()?.port(), Arrivals::Socket(listener))
                }
                Entrance::HostLoopback => {
                    let table = Mutex::new(SocketTable::open()?);
                    (self.plan.port, Arrivals::OnHost(descriptor.into(), table))
                }
                Entrance::Broker => {
                    let port = ports.next().ok_or(io::ErrorKind::InvalidData)?;
                    (port, Arrivals::FromBroker(descriptor.into()))
                }
            };
            self.listeners.push(Listener {
                arrivals,
                forwarded_port: (port != self.plan.port).then_some(port),
            });
        }
        Ok(Confinement::reading(
            resolver_paths(),
            NetworkMode::Allowlist,
        ))
    }

    fn serve(self) -> ! {
        let rules = &self.plan.rules;
        let record_change = |change: &SavedChange| self.log.record_change(change);
        let authorizer = Authorizer {
            rules,
            saved: SavedHosts::new(&rules.saved, self.journal, &record_change),
            log: &|decision| self.log.record(decision),
        };
        server::serve(authorizer, self.interceptor, self.listeners)
    }
}

pub fn resolver_paths() -> Vec<Resolved> {
    let paths = NAME_RESOLVER_PATHS.into_iter().filter_map(existing);
    paths.map(lasting_target).collect()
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
