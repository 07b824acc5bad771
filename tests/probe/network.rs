//! Reaching the test's own servers, and the network namespace that they live in.

use std::ffi::{CStr, CString};
use std::io::{IoSlice, stdin};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::{AsRawFd, IntoRawFd};

use libc::*;
use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, MsgFlags, SockaddrLike, SockaddrStorage, sendmsg};

use crate::sys;

pub fn calls(name: &str, args: &[CString]) -> nix::Result<Option<i64>> {
    let reach = |kind: c_int, protocol: c_int, flags: Option<c_int>| {
        let to: SocketAddr = args[0].to_string_lossy().parse().expect("an address");
        let family = if to.is_ipv4() { AF_INET } else { AF_INET6 };
        let (fd, to) = (
            sys!(SYS_socket, family, kind, protocol)?,
            SockaddrStorage::from(to),
        );
        match flags {
            None => sys!(SYS_connect, fd, to.as_ptr(), to.len()),
            Some(flags) => sys!(
                SYS_sendto,
                fd,
                c"x".as_ptr(),
                1,
                flags,
                to.as_ptr(),
                to.len()
            ),
        }
    };
    match name {
        "tcp" => reach(SOCK_STREAM, 0, None),
        // A time limit makes it connect without blocking.
        "tcp-timed" => {
            let to = args[0].to_string_lossy().parse().expect("an address");
            let connected = TcpStream::connect_timeout(&to, std::time::Duration::from_secs(10));
            connected
                .map(|_| 0)
                .map_err(|error| Errno::from_raw(error.raw_os_error().unwrap_or(ETIMEDOUT)))
        }
        "mptcp" => reach(SOCK_STREAM, IPPROTO_MPTCP, None),
        "fast-open" => reach(SOCK_STREAM, 0, Some(MSG_FASTOPEN)),
        "udp" => reach(SOCK_DGRAM, 0, Some(0)),
        "resolve" => {
            let found = (&*args[0].to_string_lossy(), 80).to_socket_addrs();
            found.map(|_| 0).map_err(|_| Errno::ENOENT)
        }
        // Listens until the probe exits.
        "serve" => TcpListener::bind(&*args[0].to_string_lossy())
            .map(|listener| listener.into_raw_fd().into())
            .map_err(|_| Errno::last()),
        "dial" => dial(),
        _ => return Ok(None),
    }
    .map(Some)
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
pub fn furnish(address: &CStr) -> nix::Result<()> {
    let address: std::net::Ipv4Addr = address.to_string_lossy().parse().expect("an address");
    let mut request = [0u8; size_of::<ifreq>()];
    request[..4].copy_from_slice(b"lo:1");
    request[IFNAMSIZ..][..2].copy_from_slice(&(AF_INET as u16).to_ne_bytes());
    request[IFNAMSIZ + 4..][..4].copy_from_slice(&address.octets());
    let socket = sys!(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC)?;
    sys!(SYS_ioctl, socket, SIOCSIFADDR, request.as_ptr())?;
    std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0").map_err(|_| Errno::last())
}
