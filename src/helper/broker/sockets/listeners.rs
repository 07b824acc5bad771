//! Asking the kernel, through `sock_diag`, which sockets listen on a TCP port.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType};

use super::unconnected::Inode;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u32 = 10;
/// The sizes of `nlmsghdr` and of `inet_diag_req_v2`.
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: usize = 56;
/// Where the local port and address, and the inode, are in an `inet_diag_msg`.
const PORT_OFFSET: usize = 4;
const ADDRESS_OFFSET: usize = 8;
const INODE_OFFSET: usize = 68;
const REPLY_BYTES: usize = 32 << 10;

/// Every listener that could receive a connection to `server`.
pub fn able_to_take(server: SocketAddr) -> nix::Result<Vec<Inode>> {
    let kernel = socket::socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkSockDiag,
    )?;
    let mut inodes = Vec::new();
    for family in [libc::AF_INET, libc::AF_INET6] {
        let request = request(family, server.port());
        socket::send(kernel.as_raw_fd(), &request, MsgFlags::empty())?;
        for message in replies(&kernel)? {
            let (address, inode) = parse(&message, family)?;
            let ip = address.ip().to_canonical();
            let is_there = ip.is_unspecified() || ip == server.ip().to_canonical();
            if is_there && address.port() == server.port() {
                inodes.push(inode);
            }
        }
    }
    Ok(inodes)
}

fn request(family: libc::c_int, port: u16) -> Vec<u8> {
    let length = HEADER_BYTES + REQUEST_BYTES;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let mut bytes = Vec::new();
    bytes.extend((length as u32).to_ne_bytes());
    bytes.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    bytes.extend(flags.to_ne_bytes());
    bytes.resize(HEADER_BYTES, 0);
    bytes.extend([family as u8, libc::IPPROTO_TCP as u8, 0, 0]);
    bytes.extend((1u32 << TCP_LISTEN).to_ne_bytes());
    bytes.extend(port.to_be_bytes());
    bytes.resize(length, 0);
    bytes
}

/// The body of each message, up to the one that ends the list.
fn replies(kernel: &OwnedFd) -> nix::Result<Vec<Vec<u8>>> {
    let mut bodies = Vec::new();
    let mut buffer = vec![0; REPLY_BYTES];
    loop {
        let received = socket::recv(kernel.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
        let mut rest = &buffer[..received];
        while !rest.is_empty() {
            let length = u32::from_ne_bytes(field(rest, 0)?) as usize;
            let body = rest.get(HEADER_BYTES..length).ok_or(Errno::EIO)?;
            match u16::from_ne_bytes(field(rest, 4)?) {
                SOCK_DIAG_BY_FAMILY => bodies.push(body.to_vec()),
                // A kernel without the module says so in the last message.
                kind if kind == libc::NLMSG_DONE as u16 && field(body, 0)? == [0; 4] => {
                    return Ok(bodies);
                }
                _ => return Err(Errno::EIO),
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn parse(message: &[u8], family: libc::c_int) -> nix::Result<(SocketAddr, Inode)> {
    let ip = match family {
        libc::AF_INET => IpAddr::from(field::<4>(message, ADDRESS_OFFSET)?),
        _ => IpAddr::from(field::<16>(message, ADDRESS_OFFSET)?),
    };
    let port = u16::from_be_bytes(field(message, PORT_OFFSET)?);
    let inode = u32::from_ne_bytes(field(message, INODE_OFFSET)?);
    Ok((SocketAddr::new(ip, port), inode.into()))
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> nix::Result<[u8; N]> {
    let found = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    found.copied().ok_or(Errno::EIO)
}
