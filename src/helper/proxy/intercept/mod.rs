//! Connections to the hosts that have a credential. The proxy ends their TLS, and passes each
//! request on with the real key in its placeholder's place.
//!
//! `authority` has the launch's CA. `exchange` takes a request through the steps: the `checks`, the
//! adding of `keys` by a `swap` in one header, and the way to the server and back, on which `echo`
//! takes out a key that the server quotes. Any step that may block is one of the `errands`.

mod authority;
mod checks;
mod echo;
mod errands;
mod exchange;
mod keys;
mod swap;

use std::io::{self, Cursor};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use rustls::ServerConnection;
use tokio::io::AsyncReadExt;
use tokio::runtime::{self, Runtime};

use super::capacity::Reservation;
use super::connector::{Connector, HANDSHAKE_TIME, TLS_BUFFER_BYTES, without_blocking};
use super::dial::Destination;
use super::launch::DecisionLog;
use super::reading::in_pieces;
use super::refusal;
use crate::helper::keeper::KeeperLine;
use crate::helper::lock;
use crate::model::{Site, Upstream};
use crate::plan::credentials::Interception;
use authority::Authority;
use errands::{Errand, Errands};
use exchange::Exchange;

pub struct Interceptor<'a> {
    plan: &'a Interception,
    authority: Arc<Authority>,
    connector: Connector<'a>,
    keeper: Option<Mutex<KeeperLine>>,
    log: &'a dyn DecisionLog,
    runtime: Runtime,
    errands: Errands,
    waiting_errands: Mutex<Receiver<Errand>>,
}

/// Where a connection that is intercepted leads.
pub struct Target {
    pub destination: Destination,
    /// Its server has no TLS.
    pub is_plain: bool,
    pub addresses: io::Result<Vec<SocketAddr>>,
}

/// A connection that has been allowed, and is to be intercepted.
pub struct Intercepted {
    pub client: Arc<TcpStream>,
    /// What the client has sent already.
    pub early: Vec<u8>,
    pub target: Target,
}

impl<'a> Interceptor<'a> {
    /// Makes the CA. This must run in the proxy's own process, before that is confined.
    pub fn new(
        plan: &'a Interception,
        upstream: &'a Upstream,
        keeper: Option<KeeperLine>,
        log: &'a dyn DecisionLog,
    ) -> io::Result<Self> {
        let with_tls = plan.sites().filter(|site| !site.is_plain);
        let (errands, waiting) = Errands::new();
        Ok(Self {
            errands,
            waiting_errands: Mutex::new(waiting),
            authority: Authority::new(with_tls).map_err(io::Error::other)?.into(),
            connector: Connector::new(plan, upstream)?,
            runtime: runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
            plan,
            keeper: keeper.map(Mutex::new),
            log,
        })
    }

    /// The CA's certificate, in PEM.
    pub fn certificate(&self) -> &str {
        &self.authority.certificate
    }

    /// Moves the bytes of all connections.
    pub fn drive_forever(&self) {
        self.runtime.block_on(std::future::pending())
    }

    /// Waits for work that needs a thread of its own.
    pub fn next_errand(&self) -> Option<Errand> {
        lock(&self.waiting_errands).recv().ok()
    }

    pub fn site_at(&self, destination: &Destination) -> Option<&'a Site> {
        let mut sites = self.plan.sites();
        sites.find(|site| site.is_at(&destination.host, destination.port))
    }

    /// Returns at once. The `reservation` is kept until the connection has ended.
    pub fn take_over(&self, connection: Intercepted, reservation: Reservation) {
        let (authority, errands) = (self.authority.clone(), self.errands.clone());
        self.runtime.spawn(async move {
            let client = connection.client.clone();
            // A failure can only close the connection.
            let _ = serve(connection, &authority, errands.clone()).await;
            // The client may still be sending a request that has been refused.
            let _ = client.set_nonblocking(false);
            let _ = errands.run(move |_| refusal::linger(&client)).await;
            drop(reservation);
        });
    }
}

async fn serve(connection: Intercepted, authority: &Authority, errands: Errands) -> io::Result<()> {
    let Intercepted {
        client,
        early,
        target,
    } = connection;
    let (from_client, to_client) = without_blocking(client.try_clone()?)?.into_split();
    let client = tokio::io::join(Cursor::new(early).chain(from_client), to_client);
    if target.is_plain {
        return Box::pin(Exchange::new(errands, target).serve(in_pieces(client))).await;
    }
    let limit = |tls: &mut ServerConnection| tls.set_buffer_limit(Some(TLS_BUFFER_BYTES));
    let acceptor = authority.acceptor_for(&target.destination.host)?;
    let handshake = Box::pin(acceptor.accept_with(client, limit));
    let client = in_pieces(tokio::time::timeout(HANDSHAKE_TIME, handshake).await??);
    Box::pin(Exchange::new(errands, target).serve(client)).await
}
