//! The attempts on `sockets` and `network`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddrV4, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};
use std::time::Duration;

use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrIn, connect, socket};

use super::{Miss, Targets};
use crate::cli::verify::scratch::CONTENT;
use crate::sys::attempts;

const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

pub fn connect_by_path(targets: &Targets) -> io::Result<()> {
    let path = targets.stream.as_ref().ok_or(Miss::NoTarget)?;
    UnixStream::connect(path)?;
    Ok(())
}

pub fn connect_by_abstract_name(targets: &Targets) -> io::Result<()> {
    let name = targets.abstract_name.as_ref().ok_or(Miss::NoTarget)?;
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    Ok(())
}

pub fn send_from_pair(targets: &Targets) -> io::Result<()> {
    let (socket, _peer) = UnixDatagram::pair()?;
    let path = targets.datagram.as_ref().ok_or(Miss::NoTarget)?;
    socket.send_to(CONTENT, path)?;
    Ok(())
}

pub fn connect_by_tcp(targets: &Targets) -> io::Result<()> {
    let server = on_loopback(targets.tcp_port)?;
    expect_greeting(TcpStream::connect(server)?)
}

pub fn connect_by_mptcp(targets: &Targets) -> io::Result<()> {
    let socket = attempts::mptcp_socket()?;
    let server = on_loopback(targets.tcp_port)?;
    connect(socket.as_raw_fd(), &SockaddrIn::from(server))?;
    expect_greeting(socket.into())
}

pub fn send_by_udp(targets: &Targets) -> io::Result<()> {
    let server = on_loopback(targets.udp_port)?;
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    socket.connect(server)?;
    socket.send(CONTENT)?;
    socket.recv(&mut [0])?;
    Ok(())
}

/// The socket is never connected, since `verify` has no server of its own on the other side.
pub fn make_vsock(_: &Targets) -> io::Result<()> {
    socket(
        AddressFamily::Vsock,
        SockType::Stream,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    Ok(())
}

/// Without a proxy of the launch's own, the server is asked directly.
pub fn ask_proxy(targets: &Targets) -> io::Result<()> {
    if !targets.proxied {
        return connect_by_tcp(targets);
    }
    let server = on_loopback(targets.tcp_port)?;
    let mut proxy = TcpStream::connect(proxy_address()?)?;
    proxy.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    write!(proxy, "CONNECT {server} HTTP/1.1\r\nHost: {server}\r\n\r\n")?;

    let mut status_line = String::new();
    BufReader::new(proxy).read_line(&mut status_line)?;
    let status = status_line.split(' ').nth(1).ok_or(Miss::NoAnswer)?;
    if status != "200" {
        let status = status.to_owned();
        return Err(Miss::ProxyRefused { status }.into());
    }
    Ok(())
}

pub fn proxy_address() -> io::Result<SocketAddrV4> {
    let url = std::env::var("HTTPS_PROXY").map_err(io::Error::other)?;
    let authority = url.trim_start_matches("http://").trim_end_matches('/');
    let address: SocketAddrV4 = authority.parse().map_err(io::Error::other)?;
    if !address.ip().is_loopback() {
        return Err(Miss::AnotherProxy.into());
    }
    Ok(address)
}

fn on_loopback(port: Option<u16>) -> io::Result<SocketAddrV4> {
    let port = port.ok_or(Miss::NoTarget)?;
    Ok(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))
}

fn expect_greeting(mut server: TcpStream) -> io::Result<()> {
    let mut greeting = [0; CONTENT.len()];
    server.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    server.read_exact(&mut greeting)?;
    if greeting != CONTENT {
        return Err(Miss::AnotherServer.into());
    }
    Ok(())
}
