//! Accepting connections, and giving each a thread.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};
use std::time::Duration;

use nix::sys::socket::{Backlog, listen};
use nix::unistd::geteuid;

use super::authorize::Authorizer;
use super::capacity::{Capacity, Reservation};
use super::connection;
use super::intercept::Interceptor;
use super::refusal::Refusal;
use crate::helper::lock;
use crate::helper::process::raise_descriptor_limit;
use crate::host::sockets::SocketTable;
use crate::sys::descriptors;

const STACK_BYTES: usize = 512 * 1024;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(10);

/// One port of the command's loopback that leads to the proxy.
pub struct Listener {
    pub arrivals: Arrivals,
    /// It relays to this port on the host's loopback. Without one, it takes CONNECT and plain HTTP
    /// requests.
    pub forwarded_port: Option<u16>,
}

pub enum Arrivals {
    /// A listening socket inside the command's network namespace.
    Socket(TcpListener),
    /// A listening socket on the host's own loopback, which every local user can reach.
    OnHost(TcpListener, Mutex<SocketTable>),
    /// A channel on which the broker sends each connection.
    FromBroker(UnixStream),
}

impl Arrivals {
    /// `None` once the broker has gone.
    fn next(&self) -> Option<io::Result<TcpStream>> {
        match self {
            Self::Socket(socket) => socket.incoming().next(),
            Self::OnHost(socket, table) => {
                let is_own = |client: &TcpStream| is_own_users(client, table).unwrap_or(false);
                let mut arrivals = socket.incoming();
                arrivals.find(|client| client.as_ref().map_or(true, is_own))
            }
            Self::FromBroker(channel) => {
                let received = descriptors::receive(channel).transpose()?;
                Some(received.map(TcpStream::from))
            }
        }
    }
}

fn is_own_users(client: &TcpStream, table: &Mutex<SocketTable>) -> io::Result<bool> {
    Ok(lock(table).user_at(client.peer_addr()?, client.local_addr()?)? == geteuid())
}

/// Serves until another thread ends the process, which must be ignoring SIGPIPE.
pub fn serve(
    authorizer: Authorizer,
    interceptor: Option<Interceptor>,
    listeners: Vec<Listener>,
) -> ! {
    let server = Server {
        authorizer,
        interceptor,
        capacity: Capacity::for_descriptors(raise_descriptor_limit()),
    };
    thread::scope(|scope| {
        for listener in &listeners {
            scope.spawn(|| server.accept_forever(scope, listener));
        }
        if let Some(interceptor) = &server.interceptor {
            scope.spawn(|| interceptor.drive_forever());
            scope.spawn(move || {
                while let Some(errand) = interceptor.next_errand() {
                    try_to_start(scope, move || errand(interceptor));
                }
            });
        }
        server.authorizer.saved.follow_forever()
    })
}

/// If no thread can be started, `work` is dropped, which closes its connection.
fn try_to_start<'s>(scope: &'s Scope<'s, '_>, work: impl FnOnce() + Send + 's) {
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    let _ = builder.spawn_scoped(scope, work);
}

struct Server<'a> {
    authorizer: Authorizer<'a>,
    interceptor: Option<Interceptor<'a>>,
    capacity: Capacity,
}

impl Server<'_> {
    fn accept_forever<'s>(&'s self, scope: &'s Scope<'s, '_>, listener: &'s Listener) {
        // With a long queue, a burst of connections waits its turn and need not retransmit.
        if let Arrivals::Socket(socket) | Arrivals::OnHost(socket, _) = &listener.arrivals {
            let _ = listen(socket, Backlog::MAXCONN);
        }
        while let Some(accepted) = listener.arrivals.next() {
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
        try_to_start(scope, move || {
            self.serve_client(listener, &Arc::new(client), reservation)
        });
    }

    fn serve_client(&self, listener: &Listener, client: &Arc<TcpStream>, reservation: Reservation) {
        let _ = client.set_nodelay(true);
        let interceptor = self.interceptor.as_ref();
        let intercepted = match listener.forwarded_port {
            None => connection::serve_request(client, &self.authorizer, interceptor),
            Some(port) => connection::forward_port(client, port, &self.authorizer, interceptor),
        };
        if let Some((interceptor, connection)) = interceptor.zip(intercepted) {
            interceptor.take_over(connection, reservation);
        }
    }

    /// The reply fits an empty socket buffer, so this never holds up the accepting thread.
    fn refuse_as_full(&self, listener: &Listener, client: &TcpStream) {
        // The client of a forwarded port may not speak HTTP, so it gets no reply.
        if listener.forwarded_port.is_none() {
            let limit = self.capacity.limit();
            let _ = Refusal::TooManyConnections { limit }.send(client);
        }
    }
}
