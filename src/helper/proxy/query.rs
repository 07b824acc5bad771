//! Asking the proxy which saved hosts it has now. From inside a launch, only the proxy can tell.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use super::dial::Destination;
use crate::model::{Host, HostPattern};

/// No real host has a name beneath `invalid`.
const NAME: &str = "saved-hosts.inbounds.invalid";
const REPLY_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n";
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 4 << 20;

pub fn is_query(destination: &Destination) -> bool {
    matches!(&destination.host, Host::Name(name) if name == NAME)
}

pub fn answer(mut client: &TcpStream, hosts: &[HostPattern]) -> io::Result<()> {
    let mut reply = REPLY_HEAD.to_owned();
    for host in hosts {
        reply.push_str(&format!("{host}\n"));
    }
    client.write_all(reply.as_bytes())
}

/// Asks the proxy at `port` of this process's loopback.
pub fn ask_for_saved_hosts(port: u16) -> io::Result<Vec<HostPattern>> {
    let mut proxy = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), PATIENCE)?;
    proxy.set_read_timeout(Some(PATIENCE))?;
    proxy.write_all(format!("GET http://{NAME}/ HTTP/1.1\r\n\r\n").as_bytes())?;
    let mut reply = String::new();
    proxy.take(MAX_REPLY_BYTES).read_to_string(&mut reply)?;

    let body = reply
        .strip_prefix(REPLY_HEAD)
        .ok_or(ErrorKind::InvalidData)?;
    let hosts = body
        .lines()
        .map(|line| line.parse().map_err(io::Error::other));
    hosts.collect()
}
