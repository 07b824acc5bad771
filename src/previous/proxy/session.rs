//! One connection, from the request to the last byte: decide, record, connect, carry.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::socket::{setsockopt, sockopt};

use super::address::non_public;
use super::head::{self, MAX_BYTES, MAX_HEADERS, Reader, Response};
use super::pattern::Host;
use super::relay::relay;
use super::request::{Plain, Request};
use super::upstream::Hop;
use super::{Decision, Log, Rules};

const HEAD_TIME: Duration = Duration::from_secs(10);
const ADDRESS_TIME: Duration = Duration::from_secs(10);
const CONNECT_TIME: Duration = Duration::from_secs(30);
const LINGER_TIME: Duration = Duration::from_secs(1);
const KEEPALIVE_SECONDS: u32 = 60;

pub struct Gate<'a> {
    pub rules: &'a Rules,
    /// The allowed ports of the host's loopback.
    pub ports: Vec<u16>,
    pub log: Log<'a>,
}

/// Why a destination is allowed, and the addresses that were checked.
type Verdict = Result<(String, io::Result<Vec<SocketAddr>>), String>;

impl Gate<'_> {
    pub fn proxy(&self, client: &TcpStream) {
        let _ = client.set_nodelay(true);
        if let Err(refusal) = self.answer(client) {
            let _ = refusal.send(client);
            linger(client);
        }
    }

    pub fn forward_port(&self, client: &TcpStream, port: u16) {
        let _ = client.set_nodelay(true);
        let Ok(local) = client.local_addr() else {
            return;
        };
        if let Ok(Ok(addresses)) = self.authorize(&Host::Address(local.ip()), port) {
            let _ = connect(&addresses).and_then(|server| relay(client, &server));
        }
    }

    /// Once the client has had a reply's head, a failure can only close the connection.
    fn answer(&self, client: &TcpStream) -> Result<(), Refusal> {
        let mut reader = BufReader::new(client);
        let Request { host, port, plain } =
            head::read(&mut reader, Some(HEAD_TIME), Request::parse)?;
        let addresses = self.authorize(&host, port)?;
        let hop = self.rules.upstream.hop(&host, port, plain.is_some());
        let (addresses, route) = match hop {
            Some(hop) => (resolve(&hop.host, hop.port), " through the upstream proxy"),
            None => (addresses, ""),
        };
        let failed = |error| Refusal {
            status: "502 Bad Gateway",
            text: format!("cannot reach {host}:{port}{route}: {error}"),
        };
        let server = addresses.and_then(|all| connect(&all)).map_err(failed)?;
        if let Some(plain) = plain {
            return exchange(reader, &server, &plain, hop).map_err(failed);
        }
        let early = hop.map(|hop| ask_upstream(&server, hop, &host, port));
        let early = early.transpose().map_err(failed)?.unwrap_or_default();
        let _ = tunnel(reader, &server, &early);
        Ok(())
    }

    fn authorize(&self, host: &Host, port: u16) -> Result<io::Result<Vec<SocketAddr>>, Refusal> {
        let verdict = self.decide(host, port);
        let (Ok((reason, _)) | Err(reason)) = &verdict;
        let logged = (self.log)(&Decision {
            host: host.to_string(),
            port,
            allowed: verdict.is_ok(),
            reason: reason.clone(),
        });
        let (_, addresses) = verdict.map_err(|text| Refusal {
            status: "403 Forbidden",
            text,
        })?;
        logged.map_err(|error| Refusal::busy(format!("cannot write the audit log: {error}")))?;
        Ok(addresses)
    }

    /// A name is looked up only once it is allowed, since a query can itself carry data out.
    fn decide(&self, host: &Host, port: u16) -> Verdict {
        let Rules { hosts, private, .. } = self.rules;
        let rule = match hosts.iter().find(|rule| rule.admits(host, port)) {
            Some(rule) => format!("--allow-host {rule}"),
            None if host.is_localhost() && self.ports.contains(&port) => {
                format!("--allow-port {port}")
            }
            None => {
                let flag = match port {
                    _ if host.is_localhost() => format!("--allow-port {port}"),
                    443 | 80 => format!("--allow-host {host}"),
                    _ => format!("--allow-host {host}:{port}"),
                };
                return Err(format!("{host}:{port} is not allowed; add {flag}"));
            }
        };
        let addresses = resolve(host, port);
        // An address or `localhost` was allowed knowingly; any other name says nothing of where it leads.
        let knowingly = matches!(host, Host::Address(_))
            || host.is_localhost()
            || private.iter().any(|rule| rule.admits(host, port));
        let mut found = addresses.iter().flatten();
        match found.find_map(|address| non_public(address.ip())) {
            Some(kind) if !knowingly => Err(format!(
                "{host} resolves to a {kind} address; if it should, add \
                 private_hosts = [\"{host}:{port}\"] under [network] in a policy"
            )),
            _ => Ok((rule, addresses)),
        }
    }
}

fn resolve(host: &Host, port: u16) -> io::Result<Vec<SocketAddr>> {
    let mut loopback = vec![
        SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        SocketAddr::from((Ipv6Addr::LOCALHOST, port)),
    ];
    match host {
        // A port on loopback is one service, whichever family it listens on.
        _ if host.is_localhost() => {
            loopback.sort_by_key(|address| *host != Host::Address(address.ip()));
            Ok(loopback)
        }
        Host::Address(address) => Ok(vec![(*address, port).into()]),
        Host::Name(name) => Ok((name.as_str(), port).to_socket_addrs()?.collect()),
    }
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let start = Instant::now();
    let mut outcome = Err(io::Error::other("it has no address"));
    for address in addresses {
        outcome = TcpStream::connect_timeout(address, ADDRESS_TIME);
        if outcome.is_ok() || start.elapsed() >= CONNECT_TIME {
            break;
        }
    }
    let server = outcome?;
    server.set_nodelay(true)?;
    // Keeps an idle stream in the tables of NATs on the way, and notices a peer that has gone.
    setsockopt(&server, sockopt::KeepAlive, &true)?;
    setsockopt(&server, sockopt::TcpKeepIdle, &KEEPALIVE_SECONDS)?;
    Ok(server)
}

/// Opens a tunnel through the user's proxy; returns what the far end has already said.
fn ask_upstream(mut proxy: &TcpStream, hop: &Hop, host: &Host, port: u16) -> io::Result<Vec<u8>> {
    let (target, authorization) = (format!("{host}:{port}"), &hop.authorization);
    let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{authorization}\r\n");
    proxy.write_all(request.as_bytes())?;
    let mut reader = BufReader::new(proxy);
    match response(&mut reader, Some(CONNECT_TIME))?.status {
        200..=299 => Ok(reader.buffer().to_vec()),
        status => Err(io::Error::other(format!("it answered {status}"))),
    }
}

fn response(reader: &mut Reader, time: Option<Duration>) -> io::Result<Response> {
    head::read(reader, time, Response::parse).map_err(|_| io::Error::other("no valid response"))
}

fn tunnel(reader: Reader, mut server: &TcpStream, early: &[u8]) -> io::Result<()> {
    server.write_all(reader.buffer())?;
    let mut client = reader.into_inner();
    client.write_all(&[b"HTTP/1.1 200 Connection established\r\n\r\n", early].concat())?;
    relay(client, server)
}

/// Carries one plain request and its response, both at once: a server may answer before the body.
fn exchange(
    mut request: Reader,
    mut server: &TcpStream,
    plain: &Plain,
    hop: Option<&Hop>,
) -> io::Result<()> {
    let client = *request.get_ref();
    server.write_all(&plain.head(hop.map(|hop| hop.authorization.as_str())))?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            if plain.framing.copy(&mut request, &mut server).is_ok() {
                let _ = io::copy(&mut request, &mut io::sink());
            }
            let _ = server.shutdown(Shutdown::Write);
        })?;
        let outcome = respond(server, client);
        let _ = server.shutdown(Shutdown::Both);
        let _ = client.shutdown(Shutdown::Read);
        outcome
    })
}

fn respond(server: &TcpStream, mut client: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(server);
    loop {
        let Response { status, head } = response(&mut reader, None)?;
        client.write_all(&head)?;
        if status >= 200 {
            break;
        }
    }
    let buffered = reader.buffer().len();
    if client.write_all(reader.buffer()).is_ok() {
        reader.consume(buffered);
        let _ = io::copy(&mut reader, &mut client);
    }
    Ok(())
}

/// Closing with input unread resets the connection, and a client still sending would miss the reply.
fn linger(mut client: &TcpStream) {
    let start = Instant::now();
    let _ = client.shutdown(Shutdown::Write);
    let _ = client.set_read_timeout(Some(LINGER_TIME));
    let mut unwanted = vec![0; 8192];
    while start.elapsed() < LINGER_TIME && client.read(&mut unwanted).is_ok_and(|n| n > 0) {}
}

pub struct Refusal {
    status: &'static str,
    text: String,
}

impl Refusal {
    pub fn busy(text: String) -> Self {
        let status = "503 Service Unavailable";
        Self { status, text }
    }

    /// The text is in the status line too, which is all that most clients show of a failed CONNECT.
    pub fn send(&self, mut client: &TcpStream) -> io::Result<()> {
        let text = format!("inbounds: {}", self.text.replace(char::is_control, " "));
        let reply = format!(
            "HTTP/1.1 {} ({text})\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\
             Connection: close\r\n\r\n{text}\n",
            self.status,
            text.len() + 1
        );
        client.write_all(reply.as_bytes())
    }
}

impl From<head::Error> for Refusal {
    fn from(error: head::Error) -> Self {
        let (status, text) = match error {
            head::Error::Closed => ("400 Bad Request", "the request ended early".to_owned()),
            head::Error::Malformed(cause) => ("400 Bad Request", cause.to_owned()),
            head::Error::TooSlow => (
                "408 Request Timeout",
                format!("no whole request head within {HEAD_TIME:?}"),
            ),
            head::Error::TooLarge => (
                "431 Request Header Fields Too Large",
                format!("a request head is limited to {MAX_BYTES} bytes and {MAX_HEADERS} headers"),
            ),
        };
        Self { status, text }
    }
}
