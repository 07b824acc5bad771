//! Finding a server's addresses, and connecting to one of them.

use std::fmt;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use nix::sys::socket::{setsockopt, sockopt};

use crate::model::Host;

const TIME_FOR_ONE_ADDRESS: Duration = Duration::from_secs(10);
/// No further address is tried once this much time has passed.
const TIME_FOR_ALL_ADDRESSES: Duration = Duration::from_secs(30);
const KEEPALIVE_SECONDS: u32 = 60;

/// Why an allowed destination could not be reached.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("it has no address")]
    NoAddress,
    #[error("no valid response")]
    NoValidResponse,
    #[error("it answered {status}")]
    TunnelRefused { status: u16 },
    #[error(
        "no key goes there, since no unconfined server has had that port since before the launch; \
         start the server and launch again, or use https://"
    )]
    UnknownListener,
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// The addresses to try for `port` on `host`, in order.
pub fn resolve(host: &Host, port: u16) -> io::Result<Vec<SocketAddr>> {
    if host.is_localhost() {
        return Ok(loopback_addresses(host, port));
    }
    match host {
        Host::Address(address) => Ok(vec![SocketAddr::new(*address, port)]),
        Host::Name(name) => Ok((name.as_str(), port).to_socket_addrs()?.collect()),
    }
}

/// A port on loopback is one service, whichever family it listens on. The family that was asked
/// for comes first.
fn loopback_addresses(host: &Host, port: u16) -> Vec<SocketAddr> {
    let ipv4 = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let ipv6 = SocketAddr::from((Ipv6Addr::LOCALHOST, port));
    match host {
        Host::Address(IpAddr::V6(_)) => vec![ipv6, ipv4],
        _ => vec![ipv4, ipv6],
    }
}

/// Connects to the first of `addresses` that answers. If none does, the error is the last one's.
pub fn connect(addresses: &[SocketAddr]) -> Result<TcpStream, ServerError> {
    let start = Instant::now();
    let mut last_error = ServerError::NoAddress;
    for address in addresses {
        match TcpStream::connect_timeout(address, TIME_FOR_ONE_ADDRESS) {
            Ok(server) => {
                set_options(&server)?;
                return Ok(server);
            }
            Err(error) => last_error = ServerError::Io(error),
        }
        if start.elapsed() >= TIME_FOR_ALL_ADDRESSES {
            break;
        }
    }
    Err(last_error)
}

fn set_options(server: &TcpStream) -> io::Result<()> {
    server.set_nodelay(true)?;
    // Keeps an idle stream in the tables of NATs on the way, and notices a peer that has gone.
    setsockopt(server, sockopt::KeepAlive, &true)?;
    setsockopt(server, sockopt::TcpKeepIdle, &KEEPALIVE_SECONDS)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(host: &str) -> Vec<String> {
        let addresses = resolve(&Host::parse(host).unwrap(), 81).unwrap();
        addresses.iter().map(SocketAddr::to_string).collect()
    }

    #[test]
    fn loopback_has_both_families_with_the_one_asked_for_first() {
        assert_eq!(resolved("localhost"), ["127.0.0.1:81", "[::1]:81"]);
        assert_eq!(resolved("127.0.0.1"), ["127.0.0.1:81", "[::1]:81"]);
        assert_eq!(resolved("::1"), ["[::1]:81", "127.0.0.1:81"]);
        assert_eq!(resolved("127.0.0.2"), ["127.0.0.2:81"]);
    }

    #[test]
    fn a_server_without_an_address_cannot_be_reached() {
        assert!(matches!(connect(&[]), Err(ServerError::NoAddress)));
    }
}
