//! The system calls that take a socket address.

use std::net::{IpAddr, SocketAddr};

use nix::errno::Errno;

use super::{Intent, paths};
use crate::cli::explain::Action;
use crate::cli::trace::listeners;
use crate::model::Guarantee;
use crate::sys::ptrace::FailedCall;

const SANDBOX_ERRORS: [Errno; 6] = [
    Errno::EACCES,
    Errno::EPERM,
    Errno::ENOENT,
    Errno::ENETUNREACH,
    Errno::ECONNREFUSED,
    Errno::EINPROGRESS,
];

/// Where the IP address starts in a `sockaddr_in` and in a `sockaddr_in6`, counted from the end of
/// the family. The port comes first in both.
const IPV4_OFFSET: usize = 2;
const IPV6_OFFSET: usize = 6;

pub fn intent(call: &FailedCall) -> Option<Intent> {
    if !SANDBOX_ERRORS.contains(&call.errno) {
        return None;
    }
    let address = read_address(call)?;
    let (family, rest) = address.split_first_chunk()?;
    let ip = match libc::c_int::from(u16::from_ne_bytes(*family)) {
        libc::AF_UNIX => return unix_intent(call, rest),
        libc::AF_INET => IpAddr::from(*rest.get(IPV4_OFFSET..)?.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(IPV6_OFFSET..)?.first_chunk::<16>()?),
        _ => return None,
    };
    let port = u16::from_be_bytes(*rest.first_chunk()?);
    let peer = SocketAddr::new(ip, port);
    if call.errno == Errno::EINPROGRESS && !is_bound_to_fail(call, peer) {
        return None;
    }
    Some(Intent::Reach(peer))
}

fn read_address(call: &FailedCall) -> Option<Vec<u8>> {
    // The address's length is the argument after it.
    let index = match call.number {
        libc::SYS_connect => 1,
        libc::SYS_sendto => 4,
        _ => return None,
    };
    let length = (call.args[index + 1] as usize).min(size_of::<libc::sockaddr_storage>());
    Some(call.read_memory(call.args[index], length))
}

fn unix_intent(call: &FailedCall, name: &[u8]) -> Option<Intent> {
    let seems_unused = call.errno == Errno::ECONNREFUSED;
    if let [0, name @ ..] = name {
        // The broker gives the same answer for an outside name as for one that nobody has.
        let is_denied = !seems_unused || listeners::has_abstract_name(call.thread, name);
        return is_denied.then_some(Intent::Guarded {
            guarantee: Guarantee::Sockets,
            what: "connect to an abstract socket",
        });
    }
    if seems_unused {
        return None;
    }
    let path = paths::absolute(call, libc::AT_FDCWD, name)?;
    Some(Intent::UsePath(Action::Connect, path))
}

/// A client that does not block learns of a refusal later, from a call that names no address.
fn is_bound_to_fail(call: &FailedCall, peer: SocketAddr) -> bool {
    peer.ip().is_loopback() && !listeners::listens_beside(call.thread, peer.port())
}
