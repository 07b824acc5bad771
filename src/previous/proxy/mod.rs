//! The egress proxy: the only way out of a launch that has an allowlist.
//!
//! It speaks CONNECT and plain HTTP, never looks inside TLS, and gives each connection one thread.
#![forbid(unsafe_code)]

mod address;
mod body;
mod head;
mod pattern;
mod relay;
mod request;
mod session;
mod upstream;

use std::io;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{Backlog, listen};
use serde::Serialize;

pub use pattern::HostPattern;
use session::{Gate, Refusal};
pub use upstream::Upstream;

const MAX_CONNECTIONS: u64 = 1024;
/// Two sockets, and a pipe for each direction while data flows.
const DESCRIPTORS_PER_CONNECTION: u64 = 6;
const SPARE_DESCRIPTORS: u64 = 64;
const STACK_BYTES: usize = 512 * 1024;

pub struct Rules {
    pub hosts: Vec<HostPattern>,
    /// Those of `hosts` that may resolve to an address that is not public.
    pub private: Vec<HostPattern>,
    pub upstream: Upstream,
}

/// A listener inside the command's network namespace.
pub enum Door {
    Proxy(TcpListener),
    /// Relays to this port on the host's loopback.
    Port(TcpListener, u16),
}

/// Holds no path, query or header: those may carry secrets.
#[derive(Debug, Serialize)]
pub struct Decision {
    pub host: String,
    pub port: u16,
    pub allowed: bool,
    pub reason: String,
}

/// Records a decision. A connection that cannot be recorded is refused.
pub type Log<'a> = &'a (dyn Fn(&Decision) -> io::Result<()> + Sync);

/// Serves until another thread ends the process, which must be ignoring SIGPIPE.
pub fn serve(rules: &Rules, doors: Vec<Door>, log: Log) -> ! {
    let ports = doors.iter().filter_map(|door| door.parts().1).collect();
    let gate = Gate { rules, ports, log };
    let seats = Seats::new();
    thread::scope(|scope| {
        for door in &doors {
            scope.spawn(|| admit(scope, door, &gate, &seats));
        }
    });
    loop {
        thread::park();
    }
}

impl Door {
    fn parts(&self) -> (&TcpListener, Option<u16>) {
        match self {
            Door::Proxy(listener) => (listener, None),
            Door::Port(listener, port) => (listener, Some(*port)),
        }
    }
}

fn admit<'s>(scope: &'s Scope<'s, '_>, door: &Door, gate: &'s Gate, seats: &Seats) {
    let (listener, port) = door.parts();
    // A burst of connections should wait its turn, not retransmit.
    let _ = listen(listener, Backlog::MAXCONN);
    for client in listener.incoming() {
        let Ok(client) = client else {
            thread::sleep(Duration::from_millis(10));
            continue;
        };
        let Some(seat) = seats.take() else {
            if port.is_none() {
                turn_away(&client, seats.limit);
            }
            continue;
        };
        // With no thread to be had, the connection is dropped and so closed.
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let _ = builder.spawn_scoped(scope, move || {
            match port {
                None => gate.proxy(&client),
                Some(port) => gate.forward_port(&client, port),
            }
            drop(seat);
        });
    }
}

/// The reply fits an empty socket buffer, so this never holds up the accepting thread.
fn turn_away(client: &TcpStream, limit: usize) {
    let _ = Refusal::busy(format!("over the limit of {limit} open connections")).send(client);
}

/// Counts open connections: each holds a clone of `taken`.
struct Seats {
    taken: Arc<()>,
    limit: usize,
}

impl Seats {
    /// Raises this process's descriptor limit, and offers no more seats than that can serve.
    fn new() -> Self {
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
        let descriptors = setrlimit(Resource::RLIMIT_NOFILE, hard, hard).map_or(soft, |()| hard);
        let room = descriptors.saturating_sub(SPARE_DESCRIPTORS) / DESCRIPTORS_PER_CONNECTION;
        Self {
            taken: Arc::new(()),
            limit: room.clamp(1, MAX_CONNECTIONS) as usize,
        }
    }

    fn take(&self) -> Option<Arc<()>> {
        let seat = Arc::clone(&self.taken);
        (Arc::strong_count(&seat) - 1 <= self.limit).then_some(seat)
    }
}
