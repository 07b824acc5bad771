//! Which listeners on loopback may get a key over plain HTTP.
//!
//! No certificate says who is there, and a command may listen on a free port. So the listeners are
//! looked at before the command starts, and only those very sockets get a key afterwards.

use std::net::SocketAddr;
use std::os::fd::AsRawFd;

use nix::sys::socket::{
    AddressFamily, SockFlag, SockType, SockaddrStorage, bind, setsockopt, socket, sockopt,
};
use nix::unistd::geteuid;

use super::CredentialError;
use crate::host::sockets::{self, TcpSocket};
use crate::model::Site;
use crate::state::running::is_held_outside_launches;

#[derive(Default)]
pub struct LocalServers {
    inodes: Vec<u64>,
}

impl LocalServers {
    pub(super) fn find<'s>(
        sites: impl Iterator<Item = &'s Site>,
        notices: &mut Vec<String>,
    ) -> Result<Self, CredentialError> {
        let mut ports = Vec::from_iter(sites.filter(|site| site.is_plain).map(Site::port));
        ports.sort_unstable();
        ports.dedup();

        let mut servers = Self::default();
        for port in ports {
            let listeners = sockets::listeners_on(port).map_err(CredentialError::SocketTable)?;
            for listener in &listeners {
                if is_no_commands(listener)? {
                    servers.inodes.push(listener.inode);
                }
            }
            if !listeners.iter().any(|listener| servers.has(listener)) {
                notices.push(format!(
                    "no key goes to http://localhost:{port}, since no unconfined server has that \
                     port to itself; start the server first, or use https://"
                ));
            }
        }
        Ok(servers)
    }

    /// Root's listeners may come and go, unless the command runs as root too.
    pub fn has(&self, listener: &TcpSocket) -> bool {
        self.inodes.contains(&listener.inode) || (listener.uid.is_root() && !geteuid().is_root())
    }
}

/// A command of an earlier launch may still be listening.
fn is_no_commands(listener: &TcpSocket) -> Result<bool, CredentialError> {
    if listener.uid != geteuid() {
        return Ok(true);
    }
    Ok(!can_be_shared(listener.address) && is_held_outside_launches(listener.inode)?)
}

/// With SO_REUSEPORT, a command could take some of the connections, and leave before it is seen.
fn can_be_shared(address: SocketAddr) -> bool {
    let family = match address {
        SocketAddr::V4(_) => AddressFamily::Inet,
        SocketAddr::V6(_) => AddressFamily::Inet6,
    };
    let try_to_share = || {
        let other = socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        // Connections that have ended would be in the way otherwise.
        setsockopt(&other, sockopt::ReuseAddr, &true)?;
        setsockopt(&other, sockopt::ReusePort, &true)?;
        bind(other.as_raw_fd(), &SockaddrStorage::from(address))
    };
    try_to_share() != Err(nix::Error::EADDRINUSE)
}
