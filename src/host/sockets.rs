//! Asking the kernel, through `sock_diag`, about the host's TCP sockets.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType};
use nix::unistd::Uid;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u8 = 10;
/// The size of `nlmsghdr`.
const HEADER_BYTES: usize = 16;
/// Where the fields of an `inet_diag_msg` are.
const STATE_OFFSET: usize = 1;
const PORT_OFFSET: usize = 4;
const ADDRESS_OFFSET: usize = 8;
const UID_OFFSET: usize = 64;
const INODE_OFFSET: usize = 68;
const REPLY_BYTES: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct TcpSocket {
    pub address: SocketAddr,
    pub uid: Uid,
    /// It is 0 once no process has the socket open.
    pub inode: u64,
    is_listening: bool,
}

/// The listeners on `port`, for a caller that asks only once.
pub fn listeners_on(port: u16) -> nix::Result<Vec<TcpSocket>> {
    SocketTable::open()?.listeners_on(port)
}

/// It stays usable in a process that can make no more sockets of its kind.
pub struct SocketTable(OwnedFd);

impl SocketTable {
    pub fn open() -> nix::Result<Self> {
        let kernel = socket::socket(
            AddressFamily::Netlink,
            SockType::Raw,
            SockFlag::SOCK_CLOEXEC,
            SockProtocol::NetlinkSockDiag,
        )?;
        Ok(Self(kernel))
    }

    fn listeners_on(&mut self, port: u16) -> nix::Result<Vec<TcpSocket>> {
        let mut listeners = Vec::new();
        for any in [IpAddr::from([0; 4]), IpAddr::from([0u8; 16])] {
            let [local, peer] = [port, 0].map(|port| SocketAddr::new(any, port));
            listeners.extend(self.ask(libc::NLM_F_DUMP, 1 << TCP_LISTEN, local, peer)?);
        }
        listeners.retain(|listener| listener.address.port() == port);
        Ok(listeners)
    }

    /// Every listener that could receive a connection to `server`.
    pub fn able_to_take(&mut self, server: SocketAddr) -> nix::Result<Vec<TcpSocket>> {
        let mut listeners = self.listeners_on(server.port())?;
        listeners.retain(|listener| {
            let ip = listener.address.ip().to_canonical();
            ip.is_unspecified() || ip == server.ip().to_canonical()
        });
        Ok(listeners)
    }

    /// The user whose open socket at `local` is connected to `peer`.
    pub fn user_at(&mut self, local: SocketAddr, peer: SocketAddr) -> nix::Result<Uid> {
        // If there is no such connection, the kernel answers with any listener at `local`.
        match self.ask(0, u32::MAX, local, peer)?[..] {
            [found] if !found.is_listening && found.inode != 0 => Ok(found.uid),
            _ => Err(Errno::ENOENT),
        }
    }

    fn ask(
        &mut self,
        flags: libc::c_int,
        states: u32,
        local: SocketAddr,
        peer: SocketAddr,
    ) -> nix::Result<Vec<TcpSocket>> {
        let kernel = self.0.as_raw_fd();
        let request = request(flags, states, local, peer);
        socket::send(kernel, &request, MsgFlags::empty())?;

        let mut sockets = Vec::new();
        let mut buffer = vec![0; REPLY_BYTES];
        loop {
            let received = socket::recv(kernel, &mut buffer, MsgFlags::empty())?;
            let mut rest = &buffer[..received];
            while !rest.is_empty() {
                let length = u32::from_ne_bytes(field(rest, 0)?) as usize;
                let body = rest.get(HEADER_BYTES..length).ok_or(Errno::EIO)?;
                match u16::from_ne_bytes(field(rest, 4)?) {
                    SOCK_DIAG_BY_FAMILY if flags == 0 => return Ok(vec![parse(body)?]),
                    SOCK_DIAG_BY_FAMILY => sockets.push(parse(body)?),
                    // A kernel without the module says so in the last message.
                    kind if kind == libc::NLMSG_DONE as u16 && field(body, 0)? == [0; 4] => {
                        return Ok(sockets);
                    }
                    _ => return Err(Errno::EIO),
                }
                rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
}

/// An `nlmsghdr` and an `inet_diag_req_v2`.
fn request(flags: libc::c_int, states: u32, local: SocketAddr, peer: SocketAddr) -> Vec<u8> {
    let family = match local {
        SocketAddr::V4(_) => libc::AF_INET,
        SocketAddr::V6(_) => libc::AF_INET6,
    };
    let mut body = vec![family as u8, libc::IPPROTO_TCP as u8, 0, 0];
    body.extend(states.to_ne_bytes());
    body.extend(local.port().to_be_bytes());
    body.extend(peer.port().to_be_bytes());
    for address in [local, peer] {
        match address.ip() {
            IpAddr::V4(ip) => body.extend(ip.octets().into_iter().chain([0; 12])),
            IpAddr::V6(ip) => body.extend(ip.octets()),
        }
    }
    // Any interface, and no cookie.
    body.extend([0; 4]);
    body.extend([0xff; 8]);

    let mut bytes = Vec::new();
    bytes.extend(((HEADER_BYTES + body.len()) as u32).to_ne_bytes());
    bytes.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    bytes.extend(((libc::NLM_F_REQUEST | flags) as u16).to_ne_bytes());
    bytes.resize(HEADER_BYTES, 0);
    bytes.extend(body);
    bytes
}

fn parse(message: &[u8]) -> nix::Result<TcpSocket> {
    let ip = match field(message, 0)?.map(libc::c_int::from) {
        [libc::AF_INET] => IpAddr::from(field::<4>(message, ADDRESS_OFFSET)?),
        _ => IpAddr::from(field::<16>(message, ADDRESS_OFFSET)?),
    };
    let port = u16::from_be_bytes(field(message, PORT_OFFSET)?);
    Ok(TcpSocket {
        address: SocketAddr::new(ip, port),
        uid: u32::from_ne_bytes(field(message, UID_OFFSET)?).into(),
        inode: u32::from_ne_bytes(field(message, INODE_OFFSET)?).into(),
        is_listening: field(message, STATE_OFFSET)? == [TCP_LISTEN],
    })
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> nix::Result<[u8; N]> {
    let found = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    found.copied().ok_or(Errno::EIO)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_connection_has_a_user_only_while_it_is_open() {
        let mut table = SocketTable::open().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        assert_eq!(table.able_to_take(server).unwrap().len(), 1);

        let client = TcpStream::connect(server).unwrap();
        let (_accepted, peer) = listener.accept().unwrap();
        assert_eq!(table.user_at(peer, server), Ok(Uid::effective()));
        // Only the listener is at the server's address for this peer.
        let stranger = SocketAddr::new(peer.ip(), 1);
        assert!(table.user_at(server, stranger).is_err());
        drop(client);
    }
}
