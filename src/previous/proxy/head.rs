//! Reading and passing on the head of an HTTP message, within limits of size and time.

use std::io::{BufRead, BufReader, ErrorKind};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use httparse::{EMPTY_HEADER, Header, Status};

pub const MAX_BYTES: usize = 32 * 1024;
pub const MAX_HEADERS: usize = 128;

/// Headers that describe one hop, and so stop here.
const HOP_BY_HOP: [&str; 6] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

pub type Reader<'a> = BufReader<&'a TcpStream>;

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    Closed,
    TooSlow,
    TooLarge,
    Malformed(&'static str),
}

impl From<httparse::Error> for Error {
    fn from(error: httparse::Error) -> Self {
        match error {
            httparse::Error::TooManyHeaders => Self::TooLarge,
            _ => Self::Malformed("this is not HTTP/1"),
        }
    }
}

/// A complete head and its length, or `None` while more is needed.
pub type Parsed<T> = Result<Option<(T, usize)>, Error>;

/// Consumes one head and nothing after it. `time` is for the whole of it, not for each read.
pub fn read<T>(
    reader: &mut Reader,
    time: Option<Duration>,
    parse: fn(&[u8]) -> Parsed<T>,
) -> Result<T, Error> {
    let (stream, start, mut bytes) = (*reader.get_ref(), Instant::now(), Vec::new());
    let wait = |time| stream.set_read_timeout(time).map_err(|_| Error::TooSlow);
    while bytes.len() < MAX_BYTES {
        wait(time.map(|time| time.saturating_sub(start.elapsed())))?;
        let fresh = match reader.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(Error::TooSlow),
            Ok([]) | Err(_) => return Err(Error::Closed),
            Ok(fresh) => fresh,
        };
        let before = bytes.len();
        bytes.extend(fresh.iter().take(MAX_BYTES - before));
        if let Some((head, length)) = parse(&bytes)? {
            reader.consume(length - before);
            return wait(None).map(|()| head);
        }
        reader.consume(bytes.len() - before);
    }
    Err(Error::TooLarge)
}

/// The header lines to pass on: all but the hop's own and `also_drop`.
pub fn end_to_end(headers: &[Header], also_drop: &[&str]) -> Vec<u8> {
    let kept = headers.iter().filter(|header| {
        let mut dropped = HOP_BY_HOP.iter().chain(also_drop);
        !dropped.any(|name| header.name.eq_ignore_ascii_case(name))
    });
    kept.flat_map(|header| [header.name.as_bytes(), b": ", header.value, b"\r\n"].concat())
        .collect()
}

pub struct Response {
    pub status: u16,
    /// The head as the client gets it: a final one says that the connection will close.
    pub head: Vec<u8>,
}

impl Response {
    pub fn parse(bytes: &[u8]) -> Parsed<Self> {
        let mut headers = [EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        let Status::Complete(length) = response.parse(bytes)? else {
            return Ok(None);
        };
        let status = response.code.unwrap_or_default();
        let reason = response.reason.unwrap_or_default();
        let mut head = format!("HTTP/1.1 {status} {reason}\r\n").into_bytes();
        head.extend(end_to_end(response.headers, &[]));
        if status >= 200 {
            head.extend(b"Connection: close\r\n");
        }
        head.extend(b"\r\n");
        Ok(Some((Self { status, head }, length)))
    }
}
