//! Accepting connections, and giving each a thread.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::thread::{self, Scope};
use std::time::Duration;

use nix::sys::socket::{Backlog, listen};

use super::authorize::Authorizer;
use super::capacity::{self, Capacity};
use super::connection;
use super::refusal::Refusal;
use crate::model::{ProxyDecision, ProxyRules};

const STACK_BYTES: usize = 512 * 1024;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(10);

/// A listening socket inside the command's network namespace.
pub enum Listener {
    /// Takes CONNECT and plain HTTP requests.
    Proxy(TcpListener),
    /// Relays to this port on the host's loopback.
    Port(TcpListener, u16),
}

impl Listener {
    fn socket(&self) -> &TcpListener {
        match self {
            Self::Proxy(socket) | Self::Port(socket, _) => socket,
        }
    }

    fn forwarded_port(&self) -> Option<u16> {
        match self {
            Self::Proxy(_) => None,
            Self::Port(_, port) => Some(*port),
        }
    }
}

/// Serves until another thread ends the process, which must be ignoring SIGPIPE.
///
/// `log` records each decision. A connection that it cannot record is refused.
pub fn serve(
    rules: &ProxyRules,
    listeners: Vec<Listener>,
    log: &(dyn Fn(&ProxyDecision) -> io::Result<()> + Sync),
) -> ! {
    let loopback_ports = listeners.iter().filter_map(Listener::forwarded_port);
    let server = Server {
        authorizer: Authorizer {
            rules,
            loopback_ports: loopback_ports.collect(),
            log,
        },
        capacity: Capacity::for_descriptors(capacity::raise_descriptor_limit()),
    };
    thread::scope(|scope| {
        for listener in &listeners {
            scope.spawn(|| server.accept_forever(scope, listener));
        }
    });
    // This is reached only if there is no listener.
    loop {
        thread::park();
    }
}

struct Server<'a> {
    authorizer: Authorizer<'a>,
    capacity: Capacity,
}

impl Server<'_> {
    fn accept_forever<'s>(&'s self, scope: &'s Scope<'s, '_>, listener: &'s Listener) {
        // With a long queue, a burst of connections waits its turn and need not retransmit.
        let _ = listen(listener.socket(), Backlog::MAXCONN);
        for accepted in listener.socket().incoming() {
            match accepted {
                Ok(client) => self.start_thread(scope, listener, client),
                Err(_) => thread::sleep(PAUSE_AFTER_FAILED_ACCEPT),
            }
        }
    }

    fn start_thread<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        listener: &'s Listener,
        client: TcpStream,
    ) {
        let Some(reservation) = self.capacity.reserve() else {
            self.refuse_as_full(listener, &client);
            return;
        };
        // If no thread can be started, the connection is dropped, and so closed.
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let _ = builder.spawn_scoped(scope, move || {
            self.serve_client(listener, &client);
            drop(reservation);
        });
    }

    fn serve_client(&self, listener: &Listener, client: &TcpStream) {
        let _ = client.set_nodelay(true);
        match listener {
            Listener::Proxy(_) => connection::serve_request(client, &self.authorizer),
            Listener::Port(_, port) => connection::forward_port(client, *port, &self.authorizer),
        }
    }

    /// The reply fits an empty socket buffer, so this never holds up the accepting thread.
    fn refuse_as_full(&self, listener: &Listener, client: &TcpStream) {
        // The client of a forwarded port may not speak HTTP, so it gets no reply.
        if let Listener::Proxy(_) = listener {
            let limit = self.capacity.limit();
            let _ = Refusal::TooManyConnections { limit }.send(client);
        }
    }
}
