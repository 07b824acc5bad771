//! Passing on exactly one request body.
//!
//! Whatever follows it has not been checked, and an upstream proxy would take it for a request.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use httparse::Status;

const MAX_CHUNK_LINE: u64 = 1024;

#[derive(Clone, Copy)]
pub enum Framing {
    Length(u64),
    Chunked,
}

impl Framing {
    /// Refuses a framing that the next hop could read differently.
    pub fn of(request: &httparse::Request) -> Result<Self, &'static str> {
        let values = |name: &str| -> Vec<_> {
            let headers = request.headers.iter();
            let named = headers.filter(|header| header.name.eq_ignore_ascii_case(name));
            named.map(|h| String::from_utf8_lossy(h.value)).collect()
        };
        let (lengths, codings) = (values("content-length"), values("transfer-encoding"));
        let framing = match (&lengths[..], &codings[..]) {
            ([], []) => Some(Self::Length(0)),
            ([length], []) if !length.starts_with('+') => length.parse().ok().map(Self::Length),
            ([], [coding]) if coding.eq_ignore_ascii_case("chunked") => {
                (request.version == Some(1)).then_some(Self::Chunked)
            }
            _ => None,
        };
        framing.ok_or("a body needs one Content-Length, or else Transfer-Encoding: chunked")
    }

    /// Chunks are framed afresh, without extensions or trailers.
    pub fn copy(self, from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
        if let Self::Length(length) = self {
            return copy_exactly(length, from, to);
        }
        loop {
            let Ok(Status::Complete((_, size))) = httparse::parse_chunk_size(&line(from)?) else {
                return Err(ErrorKind::InvalidData.into());
            };
            to.write_all(format!("{size:x}\r\n").as_bytes())?;
            copy_exactly(size, from, to)?;
            while line(from)? != b"\r\n" {
                if size != 0 {
                    return Err(ErrorKind::InvalidData.into());
                }
            }
            to.write_all(b"\r\n")?;
            if size == 0 {
                return Ok(());
            }
        }
    }
}

fn copy_exactly(length: u64, from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    match io::copy(&mut from.take(length), to)? == length {
        true => Ok(()),
        false => Err(ErrorKind::UnexpectedEof.into()),
    }
}

fn line(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(MAX_CHUNK_LINE).read_until(b'\n', &mut line)?;
    match line.ends_with(b"\r\n") {
        true => Ok(line),
        false => Err(ErrorKind::InvalidData.into()),
    }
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
}
