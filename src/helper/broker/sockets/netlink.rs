//! The netlink sockets with which programs list the network's interfaces, under an allowlist.

use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{self, NetlinkAddr, SockFlag, SockProtocol};

use super::Address;
use super::unconnected::{Kind, Socket};
use crate::helper::broker::{DONE, Outcome};

/// The filter lets no other protocol through.
pub fn new_socket(kind: Kind, flags: SockFlag) -> nix::Result<OwnedFd> {
    let flags = flags | SockFlag::SOCK_CLOEXEC;
    socket::socket(kind.family, kind.style, flags, SockProtocol::NetlinkRoute)
}

pub fn bind(unbound: Socket, address: &Address) -> Outcome {
    // Two bytes of padding come first.
    let (words, _) = address.rest.get(2..).unwrap_or_default().as_chunks();
    let (Some(twin), &[port, groups, ..]) = (unbound.twin, words) else {
        return Err(Errno::EINVAL);
    };
    let own = NetlinkAddr::new(u32::from_ne_bytes(port), u32::from_ne_bytes(groups));
    socket::bind(twin.as_raw_fd(), &own).and(DONE)
}
