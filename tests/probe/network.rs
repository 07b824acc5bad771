//! Reaching the test's own servers, and the network namespace that they live in.

use std::ffi::{CStr, CString};
use std::io::{IoSlice, stdin};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::time::Duration;

use libc::*;
use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, MsgFlags, SockaddrLike, SockaddrStorage, sendmsg};

use crate::{Answer, sys};

pub fn calls(name: &str, args: &[CString]) -> nix::Result<Option<i64>> {
    match name {
        "tcp" => connect_to(&args[0], 0),
        "tcp-timed" => connect_without_blocking(&args[0]),
        "mptcp" => connect_to(&args[0], IPPROTO_MPTCP),
        "fast-open" => send_to(&args[0], SOCK_STREAM, MSG_FASTOPEN),
        "udp" => send_to(&args[0], SOCK_DGRAM, 0),
        "resolve" => {
            let found = (&*args[0].to_string_lossy(), 80).to_socket_addrs();
            found.map(|_| 0).map_err(|_| Errno::ENOENT)
        }
        // Listens until the probe exits.
        "serve" => TcpListener::bind(&*args[0].to_string_lossy())
            .map(|listener| listener.into_raw_fd().into())
            .map_err(|_| Errno::last()),
        "dial" => dial(),
        "bind-first-free" => bind_first_free(args),
        "bind-link-local" => bind_link_local(),
        "interfaces" => list_interfaces(),
        _ => return Ok(None),
    }
    .map(Some)
}

fn parse(address: &CStr) -> SocketAddr {
    address.to_string_lossy().parse().expect("an address")
}

fn connect_to(address: &CStr, protocol: c_int) -> Answer {
    let to = SockaddrStorage::from(parse(address));
    let fd = sys!(SYS_socket, family(&to), SOCK_STREAM, protocol)?;
    sys!(SYS_connect, fd, to.as_ptr(), to.len())
}

/// With a time limit, the standard library connects without blocking.
fn connect_without_blocking(address: &CStr) -> Answer {
    match TcpStream::connect_timeout(&parse(address), Duration::from_secs(10)) {
        Ok(_) => Ok(0),
        Err(error) => Err(Errno::from_raw(error.raw_os_error().unwrap_or(ETIMEDOUT))),
    }
}

/// Sends a byte without connecting first.
fn send_to(address: &CStr, kind: c_int, flags: c_int) -> Answer {
    let to = SockaddrStorage::from(parse(address));
    let fd = sys!(SYS_socket, family(&to), kind)?;
    let byte = c"x".as_ptr();
    sys!(SYS_sendto, fd, byte, 1, flags, to.as_ptr(), to.len())
}

/// Tries each address on one socket, and closes that again.
fn bind_first_free(addresses: &[CString]) -> Answer {
    let fd = sys!(SYS_socket, AF_INET, SOCK_STREAM)?;
    let mut addresses = addresses
        .iter()
        .map(|each| SockaddrStorage::from(parse(each)));
    let bound = addresses.find_map(|own| sys!(SYS_bind, fd, own.as_ptr(), own.len()).ok());
    sys!(SYS_close, fd)?;
    bound.ok_or(Errno::EADDRINUSE)
}

/// Even a `bind` that fails ties a socket to the interface of a link-local address. This prints the
/// interface that the socket has afterwards.
fn bind_link_local() -> Answer {
    let own = SockaddrStorage::from(parse(c"[fe80::1%7]:0"));
    let fd = sys!(SYS_socket, AF_INET6, SOCK_STREAM)?;
    let _ = sys!(SYS_bind, fd, own.as_ptr(), own.len());
    let (mut interface, mut length) = (0 as c_int, size_of::<c_int>());
    let (value, length) = (&raw mut interface, &raw mut length);
    sys!(
        SYS_getsockopt,
        fd,
        SOL_SOCKET,
        SO_BINDTOIFINDEX,
        value,
        length
    )?;
    println!("interface {interface}");
    Ok(0)
}

fn list_interfaces() -> Answer {
    let mut first = std::ptr::null_mut();
    // SAFETY: the call writes one pointer.
    Errno::result(unsafe { getifaddrs(&raw mut first) })?;
    assert!(!first.is_null());
    Ok(0)
}

fn family(address: &SockaddrStorage) -> c_int {
    address.family().expect("IPv4 or IPv6") as c_int
}

/// Standard input is a Unix socket. For each address read from it, or the word `proxy`, this
/// connects and sends the connection back, so that the test can speak from inside the sandbox.
fn dial() -> nix::Result<i64> {
    for line in stdin().lines().map_while(Result::ok) {
        let proxy = std::env::var("HTTPS_PROXY").unwrap_or_default();
        let address = match line.as_str() {
            "proxy" => proxy.trim_start_matches("http://"),
            address => address,
        };
        let stream = TcpStream::connect(address);
        let fds: Vec<_> = stream.iter().map(AsRawFd::as_raw_fd).collect();
        let rights = [ControlMessage::ScmRights(&fds)];
        sendmsg::<()>(0, &[IoSlice::new(b".")], &rights, MsgFlags::empty(), None)?;
    }
    Ok(0)
}

/// In a new network namespace: gives loopback one more address, and opens the low ports to all.
pub fn add_address(address: &CStr) -> nix::Result<()> {
    let address: std::net::Ipv4Addr = address.to_string_lossy().parse().expect("an address");
    let mut request = [0u8; size_of::<ifreq>()];
    request[..4].copy_from_slice(b"lo:1");
    request[IFNAMSIZ..][..2].copy_from_slice(&(AF_INET as u16).to_ne_bytes());
    request[IFNAMSIZ + 4..][..4].copy_from_slice(&address.octets());
    let socket = sys!(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC)?;
    sys!(SYS_ioctl, socket, SIOCSIFADDR, request.as_ptr())?;
    std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0").map_err(|_| Errno::last())
}
