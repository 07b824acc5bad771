//! An allowlist without a network namespace. The command's TCP sockets reach the proxy, and the
//! command's own listeners on loopback. Anything else gets the error that a namespace would give.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::sockopt::BindToDevice;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrStorage, setsockopt};

use super::unconnected::{Inode, Kind, Replacement, Socket, Unconnected};
use super::{Address, waiting};
use crate::helper::broker::call::Call;
use crate::helper::broker::recent::Recent;
use crate::helper::broker::{DONE, Outcome, errno_of, lock};
use crate::host::sockets::SocketTable;
use crate::sys::{descriptors, on_behalf};

const MAX_LISTENERS: usize = 16_384;
/// A connection over loopback arrives at once, unless a firewall drops it.
const ARRIVAL_MILLISECONDS: u16 = 5000;

/// A port on which the proxy seems to listen. It really receives its connections from the broker, so
/// no other program can use it, and any number of launches can have the same port.
pub struct Door {
    pub port: u16,
    pub to_proxy: UnixStream,
}

pub struct Tcp {
    doors: Vec<Door>,
    own_listeners: Mutex<Recent<Inode, ()>>,
}

/// The command cannot undo the binding to loopback, so it listens to no other host either.
pub fn new_socket(kind: Kind, protocol: libc::c_int, flags: SockFlag) -> nix::Result<OwnedFd> {
    if kind.style != SockType::Stream || !matches!(protocol, 0 | libc::IPPROTO_TCP) {
        return Err(Errno::EACCES);
    }
    let flags = flags | SockFlag::SOCK_CLOEXEC;
    let new = socket::socket(kind.family, kind.style, flags, None)?;
    setsockopt(&new, BindToDevice, &OsString::from("lo"))?;
    Ok(new)
}

pub fn bind(call: &Call, socket: Socket, address: &Address, unconnected: &Unconnected) -> Outcome {
    let own = parse(address, socket.kind.family)?;
    let ip = own.ip().to_canonical();
    let kind = socket.kind;
    let (twin, replacement) = twin_or_new(call, socket)?;
    let bound = if ip.is_loopback() || ip.is_unspecified() {
        call.act(|| socket::bind(twin.as_raw_fd(), &SockaddrStorage::from(own)))
    } else {
        Err(Errno::EADDRNOTAVAIL)
    };
    match (bound, replacement) {
        // Without its twin, the port becomes free when the command closes the socket.
        (Ok(()), None) => {}
        (Ok(()), Some(replacement)) => {
            unconnected.add(kind, &twin)?;
            call.give(&twin, replacement.slot)?;
        }
        // The command may try another port.
        (Err(_), None) => unconnected.add_with_twin(kind, twin)?,
        (Err(_), Some(_)) => {}
    }
    bound.and(DONE)
}

/// A socket that has been bound, or has failed to connect, has no twin any more. A new one is then
/// to replace it.
fn twin_or_new(call: &Call, socket: Socket) -> nix::Result<(OwnedFd, Option<Replacement>)> {
    if let Some(twin) = socket.twin {
        return Ok((twin, None));
    }
    let replacement = Replacement::of(call)?;
    let mut flags = SockFlag::empty();
    flags.set(SockFlag::SOCK_NONBLOCK, replacement.is_nonblocking);
    Ok((new_socket(socket.kind, 0, flags)?, Some(replacement)))
}

/// The answer to `connect` on a socket that is not waiting to connect. Programs make that call to
/// learn that an earlier one has succeeded.
pub fn refusal_for_unknown(call: &Call) -> Errno {
    let path = call.proc_path(&format!("fd/{}", call.int(0)));
    let mut protocol = [0; 32];
    let _ = on_behalf::get_attribute(&path, c"system.sockprotoname", &mut protocol);
    if protocol.starts_with(b"TCP") || protocol.starts_with(b"UNIX-STREAM") {
        return Errno::EISCONN;
    }
    Errno::EACCES
}

impl Tcp {
    pub fn new(doors: Vec<Door>) -> Self {
        Self {
            doors,
            own_listeners: Mutex::new(Recent::new(MAX_LISTENERS)),
        }
    }

    pub fn note_listener(&self, inode: Inode) {
        lock(&self.own_listeners).insert(inode, ());
    }

    pub fn connect(&self, call: &Call, socket: Socket, address: &Address) -> Outcome {
        let server = server_at(address, socket.kind.family)?;
        let door = self.doors.iter().find(|door| door.port == server.port());
        if door.is_none() && !self.has_only_own_listeners(server)? {
            return Err(Errno::ECONNREFUSED);
        }
        let (client, replacement) = twin_or_new(call, socket)?;
        let client = TcpStream::from(client);
        let connected = match door {
            Some(door) => door.admit(call, &client, server),
            None => dial(call, &client, server),
        };
        if let (Ok(()) | Err(Errno::EINPROGRESS), Some(replacement)) = (connected, replacement) {
            call.give(&client, replacement.slot)?;
        }
        connected.and(DONE)
    }

    fn has_only_own_listeners(&self, server: SocketAddr) -> nix::Result<bool> {
        let listening = SocketTable::open().and_then(|mut table| table.able_to_take(server));
        let listening = listening.or(Err(Errno::ECONNREFUSED))?;
        let mut own = lock(&self.own_listeners);
        Ok(!listening.is_empty() && listening.iter().all(|each| own.get(&each.inode).is_some()))
    }
}

impl Door {
    /// Connects `client` to a listener that exists only for it, and gives the proxy the other end.
    fn admit(&self, call: &Call, client: &TcpStream, asked: SocketAddr) -> nix::Result<()> {
        let listener = TcpListener::bind((asked.ip().to_canonical(), 0)).map_err(errno_of)?;
        listener.set_nonblocking(true).map_err(errno_of)?;
        let port = listener.local_addr().map_err(errno_of)?.port();
        let connected = dial(call, client, SocketAddr::new(asked.ip(), port));
        if !matches!(connected, Ok(()) | Err(Errno::EINPROGRESS)) {
            return connected;
        }
        let other_end = accept_from(&listener, client.local_addr().map_err(errno_of)?)?;
        descriptors::send(&self.to_proxy, other_end.as_fd()).or(Err(Errno::ECONNREFUSED))?;
        connected
    }
}

/// Any other program that has found the listener is turned away.
fn accept_from(listener: &TcpListener, client: SocketAddr) -> nix::Result<TcpStream> {
    let expected = SocketAddr::new(client.ip().to_canonical(), client.port());
    loop {
        let mut arrival = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
        if poll(&mut arrival, ARRIVAL_MILLISECONDS)? == 0 {
            return Err(Errno::ETIMEDOUT);
        }
        let (stream, peer) = listener.accept().map_err(errno_of)?;
        if peer == expected {
            return Ok(stream);
        }
    }
}

fn dial(call: &Call, client: &TcpStream, server: SocketAddr) -> nix::Result<()> {
    let server = SockaddrStorage::from(server);
    if fcntl(client, FcntlArg::F_GETFL)? & libc::O_NONBLOCK == 0 {
        return waiting::connect(call, client, &server);
    }
    call.act(|| socket::connect(client.as_raw_fd(), &server))
}

/// The address on loopback that the caller means. A firewall may lead the rest of 127.0.0.0/8
/// elsewhere, as Docker's leads 127.0.0.11 to a name server.
fn server_at(address: &Address, family: AddressFamily) -> nix::Result<SocketAddr> {
    let asked = parse(address, family)?;
    let ip = match (asked.ip().to_canonical(), family) {
        (IpAddr::V4(Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED), AddressFamily::Inet) => {
            IpAddr::from(Ipv4Addr::LOCALHOST)
        }
        (IpAddr::V4(Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED), _) => {
            Ipv4Addr::LOCALHOST.to_ipv6_mapped().into()
        }
        (IpAddr::V6(Ipv6Addr::LOCALHOST | Ipv6Addr::UNSPECIFIED), _) => Ipv6Addr::LOCALHOST.into(),
        _ => return Err(Errno::ENETUNREACH),
    };
    Ok(SocketAddr::new(ip, asked.port()))
}

/// The broker uses this value, which names no interface, and never the caller's own bytes.
fn parse(address: &Address, family: AddressFamily) -> nix::Result<SocketAddr> {
    if address.family != family as libc::c_int {
        return Err(Errno::EAFNOSUPPORT);
    }
    let (port, rest) = address.rest.split_first_chunk().ok_or(Errno::EINVAL)?;
    let ip = if family == AddressFamily::Inet {
        rest.first_chunk::<4>().copied().map(IpAddr::from)
    } else {
        // The label of the flow comes first.
        let rest = rest.get(4..).unwrap_or_default();
        rest.first_chunk::<16>().copied().map(IpAddr::from)
    };
    let ip = ip.ok_or(Errno::EINVAL)?;
    Ok(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}
