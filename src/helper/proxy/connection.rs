//! One connection, from the request to the last byte.

use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use super::authorize::{Allowed, Authorizer};
use super::dial::{self, Destination, ServerError};
use super::head::{self, Reader};
use super::intercept::{Intercepted, Interceptor, Target};
use super::refusal::{self, Refusal};
use super::relay::relay;
use super::request::Request;
use super::{plain_http, query, tunnel};
use crate::model::{Host, Traffic, UpstreamProxy};

const REQUEST_HEAD_TIME: Duration = Duration::from_secs(10);

/// Serves a client that has connected to the proxy's own port, unless it is to be intercepted.
pub fn serve_request(
    client: &Arc<TcpStream>,
    authorizer: &Authorizer,
    interceptor: Option<&Interceptor>,
) -> Option<Intercepted> {
    answer(client, authorizer, interceptor).unwrap_or_else(|refusal| {
        let _ = refusal.send(client);
        refusal::linger(client);
        None
    })
}

fn answer(
    client: &Arc<TcpStream>,
    authorizer: &Authorizer,
    interceptor: Option<&Interceptor>,
) -> Result<Option<Intercepted>, Refusal> {
    let mut from_client = BufReader::new(client.as_ref());
    let request: Request = head::read(&mut from_client, Some(REQUEST_HEAD_TIME))?;
    let destination = request.destination().clone();
    if query::is_query(&destination) {
        let _ = query::answer(client, &authorizer.saved.all());
        return Ok(None);
    }
    let allowed = authorizer.admit(client, &destination)?;
    if let Some(interceptor) = interceptor
        && let Some(site) = interceptor.site_at(&destination)
        && (site.is_plain || request.traffic() == Traffic::Tunnel)
    {
        let target = Target {
            destination,
            is_plain: site.is_plain,
            addresses: allowed.addresses,
        };
        // From here on, a failure can only close the connection.
        let early = sent_so_far(from_client, &request).ok();
        let client = client.clone();
        return Ok(early.map(|early| Intercepted {
            client,
            early,
            target,
        }));
    }

    let proxies = &authorizer.rules.upstream;
    let upstream = proxies.proxy_for(&destination.host, destination.port, request.traffic());
    let Err(cause) = connect_and_carry(from_client, &request, allowed, upstream) else {
        return Ok(None);
    };
    match upstream {
        Some(_) => Err(Refusal::UnreachableThroughUpstream { destination, cause }),
        None => Err(Refusal::Unreachable { destination, cause }),
    }
}

/// What the client has sent that is meant for the server. A tunnel is confirmed to it.
fn sent_so_far(from_client: Reader, request: &Request) -> io::Result<Vec<u8>> {
    let mut early = match request {
        Request::Tunnel(_) => Vec::new(),
        Request::PlainHttp(request) => request.head_to_send(None),
    };
    early.extend_from_slice(from_client.buffer());
    let mut client = from_client.into_inner();
    if request.traffic() == Traffic::Tunnel {
        client.write_all(tunnel::ESTABLISHED)?;
    }
    Ok(early)
}

fn connect_and_carry(
    from_client: Reader,
    request: &Request,
    allowed: Allowed,
    upstream: Option<&UpstreamProxy>,
) -> Result<(), ServerError> {
    let addresses = match upstream {
        Some(upstream) => dial::resolve(&upstream.host, upstream.port)?,
        None => allowed.addresses?,
    };
    let server = dial::connect(&addresses)?;
    match request {
        Request::Tunnel(destination) => tunnel::carry(from_client, &server, destination, upstream),
        Request::PlainHttp(request) => plain_http::carry(from_client, &server, request, upstream),
    }
}

/// Relays a client to `port` on the host's loopback, unless it is to be intercepted.
///
/// The protocol is unknown, so the client learns of a failure only from the connection's closing.
pub fn forward_port(
    client: &Arc<TcpStream>,
    port: u16,
    authorizer: &Authorizer,
    interceptor: Option<&Interceptor>,
) -> Option<Intercepted> {
    let host = Host::Address(client.local_addr().ok()?.ip());
    let mut destination = Destination { host, port };
    let allowed = authorizer.admit(client, &destination).ok()?;
    if let Some(interceptor) = interceptor
        && let Some(site) = interceptor.site_at(&destination)
    {
        // The server's certificate is for the name that the user gave it.
        destination.host = site.hosts.host().clone();
        let target = Target {
            destination,
            is_plain: site.is_plain,
            addresses: allowed.addresses,
        };
        return Some(Intercepted {
            client: client.clone(),
            early: Vec::new(),
            target,
        });
    }
    let server = dial::connect(&allowed.addresses.ok()?).ok()?;
    let _ = relay(client, &server);
    None
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::thread::{self, JoinHandle};

    use super::super::saved_hosts::SavedHosts;
    use super::super::test_sockets::{Pair, listener, port_of, read_to_end, send_last};
    use super::*;
    use crate::model::{ProxyRules, Upstream};

    /// Sends `reply` to one client. The thread returns all that the client sent.
    fn answer_once(listener: TcpListener, reply: &'static str) -> JoinHandle<String> {
        thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            send_last(&stream, reply);
            read_to_end(&stream)
        })
    }

    fn ask(rules: &ProxyRules, request: &str) -> String {
        let authorizer = Authorizer {
            rules,
            saved: SavedHosts::fixed(&rules.saved),
            log: &|_| Ok(()),
        };
        let Pair { peer, proxy } = Pair::new();
        send_last(&peer, request);
        serve_request(&Arc::new(proxy), &authorizer, None);
        read_to_end(&peer)
    }

    fn allowing(pattern: &str) -> ProxyRules {
        ProxyRules {
            hosts: vec![pattern.parse().unwrap()],
            ..ProxyRules::default()
        }
    }

    /// A listener on 127.0.0.2. Unlike 127.0.0.1, that is reached through an upstream proxy.
    struct FarEnd {
        target: String,
        _listener: TcpListener,
    }

    fn far_end() -> FarEnd {
        let listener = TcpListener::bind("127.0.0.2:0").unwrap();
        FarEnd {
            target: listener.local_addr().unwrap().to_string(),
            _listener: listener,
        }
    }

    fn allowing_through(upstream: &TcpListener, pattern: &str) -> ProxyRules {
        let url = format!("http://ab@127.0.0.1:{}", port_of(upstream));
        let lookup = |name: &str| (name == "all_proxy").then(|| url.clone());
        ProxyRules {
            upstream: Upstream::from_variables(lookup).unwrap(),
            ..allowing(pattern)
        }
    }

    #[test]
    fn bytes_sent_before_a_tunnel_is_confirmed_reach_both_ends() {
        let upstream = listener();
        let FarEnd { target, _listener } = far_end();
        let rules = allowing_through(&upstream, &target);
        let received = answer_once(upstream, "HTTP/1.1 200 OK\r\n\r\ngreeting");

        let reply = ask(&rules, &format!("CONNECT {target} HTTP/1.1\r\n\r\nhello"));
        assert_eq!(reply, "HTTP/1.1 200 Connection established\r\n\r\ngreeting");
        assert_eq!(
            received.join().unwrap(),
            format!(
                "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\
                 Proxy-Authorization: Basic YWI6\r\n\r\nhello"
            )
        );
    }

    #[test]
    fn an_upstream_proxy_that_refuses_is_reported_with_its_status() {
        let upstream = listener();
        let FarEnd { target, _listener } = far_end();
        let rules = allowing_through(&upstream, &target);
        answer_once(upstream, "HTTP/1.1 407 No\r\n\r\n");

        let reply = ask(&rules, &format!("CONNECT {target} HTTP/1.1\r\n\r\n"));
        let message = format!("cannot reach {target} through the upstream proxy: it answered 407");
        assert!(reply.starts_with("HTTP/1.1 502 "), "{reply}");
        assert!(reply.contains(&message), "{reply}");
    }

    #[test]
    fn a_server_that_does_not_speak_http_is_a_bad_gateway() {
        let server = listener();
        let target = format!("127.0.0.1:{}", port_of(&server));
        answer_once(server, "SSH-2.0\r\n");

        let request = format!("GET http://{target}/ HTTP/1.1\r\n\r\n");
        let reply = ask(&allowing(&target), &request);
        let message = format!("cannot reach {target}: no valid response");
        assert!(reply.starts_with("HTTP/1.1 502 "), "{reply}");
        assert!(reply.contains(&message), "{reply}");
    }

    #[test]
    fn a_server_that_is_not_allowed_sees_no_connection() {
        let server = listener();
        server.set_nonblocking(true).unwrap();
        let request = format!("CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\n", port_of(&server));

        let reply = ask(&ProxyRules::default(), &request);
        assert!(reply.starts_with("HTTP/1.1 403 "), "{reply}");
        assert!(server.accept().is_err());
    }
}
