//! Passing on exactly one request body.
//!
//! Whatever follows it has not been checked, and an upstream proxy would take it for a request.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use httparse::{Header, Status};

const MAX_CHUNK_LINE_BYTES: u64 = 1024;
const LINE_END: &[u8] = b"\r\n";

/// How the end of a body is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Length(u64),
    Chunked,
}

impl Framing {
    /// There is none if the next server could read the request's headers in another way.
    pub fn of(request: &httparse::Request) -> Option<Self> {
        let lengths = values_of(request.headers, "content-length");
        let codings = values_of(request.headers, "transfer-encoding");
        let is_http_1_1 = request.version == Some(1);
        match (lengths.as_slice(), codings.as_slice()) {
            ([], []) => Some(Self::Length(0)),
            ([length], []) => parse_length(length).map(Self::Length),
            ([], [coding]) if is_http_1_1 && coding.eq_ignore_ascii_case(b"chunked") => {
                Some(Self::Chunked)
            }
            _ => None,
        }
    }

    pub fn copy(self, from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Length(length) => copy_exactly(length, from, to),
            Self::Chunked => copy_chunks(from, to),
        }
    }
}

fn values_of<'a>(headers: &[Header<'a>], name: &str) -> Vec<&'a [u8]> {
    let mut values = Vec::new();
    for header in headers {
        if header.name.eq_ignore_ascii_case(name) {
            values.push(header.value);
        }
    }
    values
}

fn parse_length(value: &[u8]) -> Option<u64> {
    // `parse` alone would accept a leading `+`.
    if !value.iter().all(u8::is_ascii_digit) {
        return None;
    }
    str::from_utf8(value).ok()?.parse().ok()
}

/// Chunks are framed afresh, without extensions or trailers.
fn copy_chunks(from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
    loop {
        let size = read_chunk_size(from)?;
        to.write_all(format!("{size:x}\r\n").as_bytes())?;
        if size == 0 {
            skip_trailers(from)?;
            return to.write_all(LINE_END);
        }
        copy_exactly(size, from, to)?;
        if read_line(from)? != LINE_END {
            return Err(ErrorKind::InvalidData.into());
        }
        to.write_all(LINE_END)?;
    }
}

fn read_chunk_size(from: &mut impl BufRead) -> io::Result<u64> {
    match httparse::parse_chunk_size(&read_line(from)?) {
        Ok(Status::Complete((_, size))) => Ok(size),
        _ => Err(ErrorKind::InvalidData.into()),
    }
}

fn skip_trailers(from: &mut impl BufRead) -> io::Result<()> {
    while read_line(from)? != LINE_END {}
    Ok(())
}

fn copy_exactly(length: u64, from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let copied = io::copy(&mut from.take(length), to)?;
    if copied != length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// One line, with its CR LF.
fn read_line(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    let mut limited = from.take(MAX_CHUNK_LINE_BYTES);
    limited.read_until(b'\n', &mut line)?;
    if !line.ends_with(LINE_END) {
        return Err(ErrorKind::InvalidData.into());
    }
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copied(framing: Framing, sent: &str) -> Option<String> {
        let mut out = Vec::new();
        framing.copy(&mut sent.as_bytes(), &mut out).ok()?;
        String::from_utf8(out).ok()
    }

    #[test]
    fn nothing_after_the_body_is_passed_on() {
        assert_eq!(copied(Framing::Length(2), "abGET").unwrap(), "ab");
        let chunks = copied(Framing::Chunked, "02;x\r\nab\r\n0\r\nA: b\r\n\r\nGET");
        assert_eq!(chunks.unwrap(), "2\r\nab\r\n0\r\n\r\n");
    }

    #[test]
    fn a_short_or_misframed_body_is_an_error() {
        assert_eq!(copied(Framing::Length(3), "ab"), None);
        for sent in ["", "z\r\n", "1\r\nab\r\n0\r\n\r\n", "1\na\n0\n\n", "0\r\n"] {
            assert_eq!(copied(Framing::Chunked, sent), None, "{sent:?}");
        }
    }

    #[test]
    fn the_line_that_starts_a_chunk_is_limited_to_1024_bytes() {
        let longest = format!("0;{}\r\n\r\n", "x".repeat(1020));
        assert!(copied(Framing::Chunked, &longest).is_some());
        assert_eq!(copied(Framing::Chunked, &format!("0{longest}")), None);
    }
}
