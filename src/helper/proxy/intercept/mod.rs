//! Connections to the hosts that have a credential. The proxy ends their TLS, and passes each
//! request on with the real key in its placeholder's place.
//!
//! `authority` has the launch's CA. `exchange` takes a request through the steps: the `checks`, the
//! adding of `keys` by a `swap` in one header, and the way to the server and back, on which `echo`
//! takes out a key that the server quotes.

mod authority;
mod checks;
mod echo;
mod exchange;
mod keys;
mod swap;

use std::io::{self, Cursor};
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;

use tokio::io::AsyncReadExt;
use tokio::runtime::{self, Runtime};

use super::connector::{Connector, HANDSHAKE_TIME, TLS_BUFFER_BYTES, without_blocking};
use super::dial::Destination;
use super::launch::DecisionLog;
use super::refusal;
use crate::helper::keeper::KeeperLine;
use crate::model::{Site, Upstream};
use crate::plan::credentials::Interception;
use authority::Authority;
use exchange::Exchange;

pub struct Interceptor<'a> {
    plan: &'a Interception,
    authority: Authority,
    connector: Connector<'a>,
    keeper: Option<Mutex<KeeperLine>>,
    log: &'a dyn DecisionLog,
    runtime: Runtime,
}

/// Where a connection that is intercepted leads.
pub struct Target<'a> {
    pub destination: Destination,
    pub site: &'a Site,
    pub addresses: io::Result<Vec<SocketAddr>>,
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
        Ok(Self {
            authority: Authority::new(with_tls).map_err(io::Error::other)?,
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

    /// Each connection runs on its own thread. This one wakes them, and reads from the servers.
    pub fn drive_forever(&self) {
        self.runtime.block_on(std::future::pending())
    }

    pub fn site_at(&self, destination: &Destination) -> Option<&'a Site> {
        let mut sites = self.plan.sites();
        sites.find(|site| site.is_at(&destination.host, destination.port))
    }

    /// Serves `client` until its connection ends. It has sent `early` already.
    pub fn serve(&self, client: &TcpStream, early: Vec<u8>, target: Target) -> io::Result<()> {
        let outcome = self.exchange(client, early, target);
        // The client may still be sending a request that has been refused.
        client.set_nonblocking(false)?;
        refusal::linger(client);
        outcome
    }

    fn exchange(&self, client: &TcpStream, early: Vec<u8>, target: Target) -> io::Result<()> {
        self.runtime.handle().block_on(Box::pin(async {
            let (from_client, to_client) = without_blocking(client.try_clone()?)?.into_split();
            let client = tokio::io::join(Cursor::new(early).chain(from_client), to_client);
            if target.site.is_plain {
                return Exchange::new(self, target).serve(client).await;
            }
            let acceptor = self.authority.acceptor_for(&target.destination.host)?;
            let handshake =
                acceptor.accept_with(client, |tls| tls.set_buffer_limit(Some(TLS_BUFFER_BYTES)));
            let client = tokio::time::timeout(HANDSHAKE_TIME, handshake).await??;
            Exchange::new(self, target).serve(client).await
        }))
    }
}
