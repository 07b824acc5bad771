//! What a client asks of the proxy.

use httparse::{EMPTY_HEADER, Status};

use super::body::Framing;
use super::head::{self, Error, MAX_HEADERS, Parsed};
use super::pattern::{Host, Url};

const NOT_FOR_A_PROXY: &str = "this proxy takes CONNECT HOST:PORT, or a request for an http:// URL";

pub struct Request {
    pub host: Host,
    pub port: u16,
    /// `None` for CONNECT.
    pub plain: Option<Plain>,
}

pub struct Plain {
    pub framing: Framing,
    method: String,
    authority: String,
    path: String,
    minor_version: u8,
    headers: Vec<u8>,
}

impl Request {
    pub fn parse(bytes: &[u8]) -> Parsed<Self> {
        let mut headers = [EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let Status::Complete(length) = request.parse(bytes)? else {
            return Ok(None);
        };
        let method = request.method.unwrap_or_default();
        let target = request.path.unwrap_or_default();
        if method.eq_ignore_ascii_case("CONNECT") {
            let (host, port) = Host::with_port(target).map_err(Error::Malformed)?;
            let port = port.ok_or(Error::Malformed(NOT_FOR_A_PROXY))?;
            let plain = None;
            return Ok(Some((Self { host, port, plain }, length)));
        }
        let url = Url::parse(target).filter(|url| url.scheme == "http");
        let url = url.ok_or(Error::Malformed(NOT_FOR_A_PROXY))?;
        let (host, port) = (url.host, url.port.unwrap_or(80));
        let plain = Some(Plain {
            framing: Framing::of(&request).map_err(Error::Malformed)?,
            method: method.to_owned(),
            authority: match port {
                80 => host.to_string(),
                _ => format!("{host}:{port}"),
            },
            path: format!("/{}", url.rest.strip_prefix('/').unwrap_or(url.rest)),
            minor_version: request.version.unwrap_or(1),
            headers: head::end_to_end(request.headers, &["host"]),
        });
        Ok(Some((Self { host, port, plain }, length)))
    }
}

impl Plain {
    /// The head for the server or, given its authorization line, for an upstream proxy.
    ///
    /// `Host` is the one that was checked: the client's could pick another site on that server.
    pub fn head(&self, upstream: Option<&str>) -> Vec<u8> {
        let Self {
            method,
            authority,
            path,
            minor_version,
            ..
        } = self;
        let origin = upstream.map_or(String::new(), |_| format!("http://{authority}"));
        let start = format!(
            "{method} {origin}{path} HTTP/1.{minor_version}\r\n\
             Host: {authority}\r\nConnection: close\r\n{}",
            upstream.unwrap_or_default()
        );
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_request_is_rebuilt_around_the_host_that_was_checked() {
        let sent = b"GET http://b.test@A.test.:81?q HTTP/1.1\r\nHost: b.test\r\nAccept: */*\r\n\
                     Proxy-Authorization: mine\r\nConnection: keep-alive\r\n\r\n";
        let plain = Request::parse(sent).unwrap().unwrap().0.plain.unwrap();
        assert_eq!(
            String::from_utf8(plain.head(None)).unwrap(),
            "GET /?q HTTP/1.1\r\nHost: a.test:81\r\nConnection: close\r\nAccept: */*\r\n\r\n"
        );
        assert!(
            plain
                .head(Some(""))
                .starts_with(b"GET http://a.test:81/?q ")
        );
    }

    #[test]
    fn a_request_with_no_single_reading_is_malformed() {
        for head in [
            "GET / HTTP/1.1",
            "GET https://a.test/ HTTP/1.1",
            "CONNECT a.test HTTP/1.1",
            "CONNECT a.test:443/b HTTP/1.1",
            "connect http://a.test/ HTTP/1.1",
            "PUT http://a.test/ HTTP/1.1\r\nContent-Length: +1",
            "PUT http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2",
            "PUT http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked",
            "PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: gzip",
            "PUT http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked",
        ] {
            let parsed = Request::parse(format!("{head}\r\n\r\n").as_bytes());
            assert!(matches!(parsed, Err(Error::Malformed(_))), "{head}");
        }
    }
}
