//! Connections on which a real key is sent. Each leads to a server that has shown who it is.

use std::error::Error;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hyper::body::Body;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;

use super::dial::{self, Destination, ServerError};
use super::reading::in_pieces;
use super::tunnel;
use crate::helper::lock;
use crate::host::sockets::{SocketTable, TcpSocket};
use crate::model::{Host, Traffic, Upstream};
use crate::plan::credentials::Interception;

pub const HANDSHAKE_TIME: Duration = Duration::from_secs(30);
/// The most that is buffered for one direction of a connection, which bounds a message's head.
pub const BUFFER_BYTES: usize = 36 * 1024;
/// The most that TLS buffers on top of that, which is one record.
pub const TLS_BUFFER_BYTES: usize = 16 * 1024;

pub struct Connector<'a> {
    plan: &'a Interception,
    upstream: &'a Upstream,
    /// The roots are parsed when they are first needed, so that no launch waits for that.
    tls: OnceLock<Result<TlsConnector, rustls::Error>>,
    sockets: Mutex<SocketTable>,
}

impl<'a> Connector<'a> {
    /// This must be made before the helper is confined.
    pub fn new(plan: &'a Interception, upstream: &'a Upstream) -> io::Result<Self> {
        Ok(Self {
            plan,
            upstream,
            tls: OnceLock::new(),
            sockets: Mutex::new(SocketTable::open()?),
        })
    }

    /// Connects to `destination`, which has `addresses` if it could be looked up. It blocks until the
    /// server has accepted.
    pub fn dial(
        &self,
        destination: &Destination,
        is_plain: bool,
        addresses: &io::Result<Vec<SocketAddr>>,
    ) -> Result<Dialled, ServerError> {
        let Destination { host, port } = destination;
        let server = match (
            self.upstream.proxy_for(host, *port, Traffic::Tunnel),
            addresses,
        ) {
            (Some(upstream), _) => {
                let server = dial::connect(&dial::resolve(&upstream.host, upstream.port)?)?;
                // In TLS the client speaks first, so nothing has come through the tunnel yet.
                tunnel::ask_upstream(&server, upstream, destination)?;
                server
            }
            (None, Ok(addresses)) if is_plain => self.connect_to_local_server(addresses)?,
            (None, Ok(addresses)) => dial::connect(addresses)?,
            (None, Err(error)) => return Err(io::Error::other(error.to_string()).into()),
        };
        if is_plain {
            return Ok(Dialled { server, tls: None });
        }
        let name = match host {
            Host::Address(address) => ServerName::from(*address),
            Host::Name(name) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
        };
        let tls = Some((self.tls()?.clone(), name));
        Ok(Dialled { server, tls })
    }

    /// A listener that is known both before and after the connection has had the port all along.
    fn connect_to_local_server(&self, addresses: &[SocketAddr]) -> Result<TcpStream, ServerError> {
        for &address in addresses {
            let Some(before) = self.known_listeners(address)? else {
                continue;
            };
            let server = dial::connect(&[address])?;
            if self.known_listeners(address)? == Some(before) {
                return Ok(server);
            }
        }
        Err(ServerError::UnknownListener)
    }

    /// The inodes of the listeners at `address`, if there are some and all may get a key.
    fn known_listeners(&self, address: SocketAddr) -> io::Result<Option<Vec<u64>>> {
        let listeners = lock(&self.sockets).able_to_take(address)?;
        let is_known = |listener: &TcpSocket| self.plan.local_servers.has(listener);
        let are_known = !listeners.is_empty() && listeners.iter().all(is_known);
        Ok(are_known.then(|| listeners.iter().map(|listener| listener.inode).collect()))
    }

    fn tls(&self) -> io::Result<&TlsConnector> {
        let connector = self.tls.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            for text in &self.plan.roots.trusted {
                roots.add_parsable_certificates(CertificateDer::pem_slice_iter(text).flatten());
            }
            Ok(Arc::new(client_config(roots)?).into())
        });
        connector
            .as_ref()
            .map_err(|error| io::Error::other(error.clone()))
    }
}

/// A connection whose server has yet to show who it is.
pub struct Dialled {
    server: TcpStream,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Dialled {
    pub async fn open<B>(self) -> Result<SendRequest<B>, ServerError>
    where
        B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        let server = without_blocking(self.server)?;
        let Some((tls, name)) = self.tls else {
            return speak_http(in_pieces(server)).await;
        };
        let limit = |tls: &mut ClientConnection| tls.set_buffer_limit(Some(TLS_BUFFER_BYTES));
        let handshake = tokio::time::timeout(HANDSHAKE_TIME, tls.connect_with(name, server, limit));
        speak_http(in_pieces(handshake.await.map_err(io::Error::from)??)).await
    }
}

#[expect(
    deprecated,
    reason = "ring lacks a post-quantum key exchange, but the other provider is a large C library"
)]
pub fn cryptography() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

pub fn client_config(roots: RootCertStore) -> Result<ClientConfig, rustls::Error> {
    let config = ClientConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(config)
}

pub fn without_blocking(stream: TcpStream) -> io::Result<tokio::net::TcpStream> {
    stream.set_nonblocking(true)?;
    tokio::net::TcpStream::from_std(stream)
}

async fn speak_http<B>(
    server: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<SendRequest<B>, ServerError>
where
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    let (sender, connection) = http1::Builder::new()
        .preserve_header_case(true)
        .max_buf_size(BUFFER_BYTES)
        .max_headers(super::head::MAX_HEADERS)
        .handshake(TokioIo::new(server))
        .await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}
