//! The replies with which the proxy turns a client down.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use super::authorize::{AuthorizeError, Denial};
use super::dial::{Destination, ServerError};
use super::head::HeadError;

const LINGER_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("over the limit of {limit} open connections")]
    TooManyConnections { limit: usize },
    #[error(transparent)]
    BadRequest(#[from] HeadError),
    #[error(transparent)]
    NotAuthorized(#[from] AuthorizeError),
    #[error("cannot reach {destination}: {cause}")]
    Unreachable {
        destination: Destination,
        cause: ServerError,
    },
    #[error("cannot reach {destination} through the upstream proxy: {cause}")]
    UnreachableThroughUpstream {
        destination: Destination,
        cause: ServerError,
    },
}

impl Refusal {
    pub fn send(&self, mut client: &TcpStream) -> io::Result<()> {
        client.write_all(self.reply().as_bytes())
    }

    /// The message is in the status line too, which is all that most clients show of a failed
    /// CONNECT. A command comes last in its line, so that it is easy to copy.
    fn reply(&self) -> String {
        let message = format!("inbounds: {self}").replace(char::is_control, " ");
        let mut phrase = format!("({message})");
        let mut body = format!("{message}\n");
        if let Some(command) = self.command_that_would_allow() {
            let advice = format!("To allow it now, run outside the sandbox: {command}");
            phrase.push_str(&format!(" {advice}"));
            body.push_str(&format!("{advice}\n"));
        }
        format!(
            "HTTP/1.1 {} {phrase}\r\n\
             Content-Type: text/plain\r\n\
             Content-Length: {}\r\n\
             Connection: close\r\n\
             \r\n\
             {body}",
            self.status(),
            body.len()
        )
    }

    fn command_that_would_allow(&self) -> Option<&str> {
        match self {
            Self::NotAuthorized(AuthorizeError::Denied(Denial::NotListed { command, .. })) => {
                command.as_deref()
            }
            _ => None,
        }
    }

    fn status(&self) -> &'static str {
        match self {
            Self::BadRequest(HeadError::TooSlow { .. }) => "408 Request Timeout",
            Self::BadRequest(HeadError::TooLarge) => "431 Request Header Fields Too Large",
            Self::BadRequest(_) => "400 Bad Request",
            Self::NotAuthorized(AuthorizeError::Denied(_)) => "403 Forbidden",
            Self::Unreachable { .. } | Self::UnreachableThroughUpstream { .. } => "502 Bad Gateway",
            Self::NotAuthorized(AuthorizeError::NotRecorded(_))
            | Self::TooManyConnections { .. } => "503 Service Unavailable",
        }
    }
}

/// Ends the reply, and for a moment discards what the client is still sending.
///
/// Closing with input unread resets the connection, and the client could then miss the reply.
pub fn linger(mut client: &TcpStream) {
    let start = Instant::now();
    let _ = client.shutdown(Shutdown::Write);
    let _ = client.set_read_timeout(Some(LINGER_TIME));
    let mut discarded = vec![0; 8192];
    while start.elapsed() < LINGER_TIME {
        if let Ok(0) | Err(_) = client.read(&mut discarded) {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_is_in_the_status_line_and_in_the_body() {
        let limit = Duration::from_secs(10);
        assert_eq!(
            Refusal::BadRequest(HeadError::TooSlow { limit }).reply(),
            "HTTP/1.1 408 Request Timeout (inbounds: no whole request head within 10s)\r\n\
             Content-Type: text/plain\r\nContent-Length: 43\r\nConnection: close\r\n\r\n\
             inbounds: no whole request head within 10s\n"
        );
    }

    #[test]
    fn a_cause_cannot_add_a_header_to_the_reply() {
        let error = AuthorizeError::NotRecorded(io::Error::other("a\r\nB: c"));
        let reply = Refusal::NotAuthorized(error).reply();
        assert_eq!(
            reply.lines().next().unwrap(),
            "HTTP/1.1 503 Service Unavailable (inbounds: cannot write the audit log: a  B: c)"
        );
    }
}
