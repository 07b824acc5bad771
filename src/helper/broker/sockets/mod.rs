//! `socket`, `bind`, `listen` and `connect`.
//!
//! The command never holds a Unix socket that can still connect. It gets half of a pair whose other
//! half is closed, and the broker puts a bound or connected socket in its place. So a call on any
//! other descriptor can go ahead, whatever that descriptor is by then.
//!
//! A TCP socket can always connect again, and binding it to a link-local address would take it off
//! loopback. So with an allowlist the broker makes every socket, and no `bind` or `connect` goes
//! ahead.

mod binding;
mod netlink;
mod own;
mod tcp;
mod unconnected;
mod unix;
mod waiting;

use std::os::fd::OwnedFd;
use std::sync::Mutex;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType};

use super::call::Call;
use super::layers::Layers;
use super::{GO_AHEAD, Outcome, lock};
use crate::sys::notify::{Answer, Slot};
use own::OwnSockets;
pub use tcp::Door;
use tcp::Tcp;
use unconnected::{Kind, Socket, Unconnected, inode_of};

/// No address is longer.
const MAX_ADDRESS_BYTES: usize = size_of::<libc::sockaddr_storage>();

pub struct Sockets {
    unconnected: Unconnected,
    own: Mutex<OwnSockets>,
    /// `None` unless the broker holds an allowlist.
    tcp: Option<Tcp>,
}

impl Sockets {
    pub fn new(doors: Option<Vec<Door>>, descriptor_limit: u64) -> Self {
        Self {
            unconnected: Unconnected::new(),
            own: Mutex::new(OwnSockets::new(descriptor_limit)),
            tcp: doors.map(Tcp::new),
        }
    }

    pub fn make(&self, call: &Call) -> Outcome {
        let flags = SockFlag::from_bits_truncate(call.int(1));
        let kind = Kind {
            family: AddressFamily::from_i32(call.int(0)).ok_or(Errno::EAFNOSUPPORT)?,
            style: SockType::try_from(call.int(1) & !flags.bits())?,
        };
        let waiting = flags & SockFlag::SOCK_NONBLOCK;
        let socket: OwnedFd = match kind.family {
            AddressFamily::Unix => unix::dead_socket(kind, waiting)?,
            AddressFamily::Netlink => netlink::new_socket(kind, waiting)?,
            _ => tcp::new_socket(kind, call.int(2), waiting)?,
        };
        let slot = Slot {
            number: None,
            closes_on_exec: flags.contains(SockFlag::SOCK_CLOEXEC),
        };
        let number = call.give(&socket, slot)?;
        self.unconnected.add_with_twin(kind, socket)?;
        Ok(Answer::Return(number.into()))
    }

    pub fn bind(&self, call: &Call) -> Outcome {
        let Some(socket) = self.find(call, |_| Errno::EINVAL)? else {
            return GO_AHEAD;
        };
        let address = address(call)?;
        match socket.kind.family {
            AddressFamily::Unix => binding::bind(call, &socket, &address, self),
            AddressFamily::Netlink => netlink::bind(socket, &address),
            _ => tcp::bind(call, socket, &address, &self.unconnected),
        }
    }

    pub fn listen(&self, call: &Call) -> Outcome {
        if let (Some(tcp), Ok(inode)) = (&self.tcp, inode_of(call)) {
            self.unconnected.forget(inode);
            tcp.note_listener(inode);
        }
        GO_AHEAD
    }

    pub fn connect(&self, call: &Call, layers: &Layers) -> Outcome {
        let Some(socket) = self.find(call, tcp::refusal_for_unknown)? else {
            return GO_AHEAD;
        };
        let inode = socket.inode;
        let address = address(call)?;
        let outcome = match &self.tcp {
            Some(_) if socket.kind.family == AddressFamily::Netlink => Err(Errno::EACCES),
            Some(tcp) if socket.kind.family != AddressFamily::Unix => {
                tcp.connect(call, socket, &address)
            }
            _ => unix::connect(call, &socket, &address, &self.own, layers),
        };
        if matches!(outcome, Ok(_) | Err(Errno::EINPROGRESS)) {
            self.unconnected.forget(inode);
        }
        outcome
    }

    /// The call's socket, or `None` if the call can go ahead. With an allowlist, a socket that the
    /// broker does not know gets the `refusal`.
    fn find(&self, call: &Call, refusal: fn(&Call) -> Errno) -> nix::Result<Option<Socket>> {
        let found = self.unconnected.find(call);
        if self.tcp.is_none() {
            return Ok(found.unwrap_or(None));
        }
        found?.map(Some).ok_or_else(|| refusal(call))
    }

    fn own(&self) -> std::sync::MutexGuard<'_, OwnSockets> {
        lock(&self.own)
    }
}

/// A copy of the address that `bind` or `connect` is given.
fn address(call: &Call) -> nix::Result<Address> {
    let length = usize::try_from(call.int(2)).map_err(|_| Errno::EINVAL)?;
    if length > MAX_ADDRESS_BYTES {
        return Err(Errno::EINVAL);
    }
    let bytes = call.bytes_at(call.word(1), length)?;
    let (family, rest) = bytes.split_first_chunk().ok_or(Errno::EINVAL)?;
    Ok(Address {
        family: u16::from_ne_bytes(*family).into(),
        rest: rest.to_vec(),
    })
}

struct Address {
    family: libc::c_int,
    /// What follows the family.
    rest: Vec<u8>,
}
