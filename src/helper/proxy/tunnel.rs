//! Carrying a CONNECT request: after the reply, bytes pass unread in both directions.

use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::dial::{Destination, ServerError};
use super::head::Reader;
use super::relay::relay;
use super::response::Response;
use crate::model::UpstreamProxy;

const UPSTREAM_REPLY_TIME: Duration = Duration::from_secs(30);
pub const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

/// Carries a tunnel until it ends. `server` leads to `upstream` if there is one, and otherwise to
/// `destination`.
///
/// It fails only while the client can still be sent a refusal.
pub fn carry(
    from_client: Reader,
    server: &TcpStream,
    destination: &Destination,
    upstream: Option<&UpstreamProxy>,
) -> Result<(), ServerError> {
    let server_greeting = match upstream {
        Some(upstream) => ask_upstream(server, upstream, destination)?,
        None => Vec::new(),
    };
    // From here on, a failure can only close the connection.
    let _ = confirm_and_relay(from_client, server, &server_greeting);
    Ok(())
}

/// Asks the user's proxy for a tunnel. Returns what the far end has already sent through it.
pub fn ask_upstream(
    mut stream: &TcpStream,
    upstream: &UpstreamProxy,
    destination: &Destination,
) -> Result<Vec<u8>, ServerError> {
    let authorization = upstream.authorization_line();
    let request =
        format!("CONNECT {destination} HTTP/1.1\r\nHost: {destination}\r\n{authorization}\r\n");
    stream.write_all(request.as_bytes())?;

    let mut reader = BufReader::new(stream);
    let response = Response::read(&mut reader, Some(UPSTREAM_REPLY_TIME))?;
    if !response.is_success() {
        let status = response.status;
        return Err(ServerError::TunnelRefused { status });
    }
    Ok(reader.buffer().to_vec())
}

fn confirm_and_relay(
    from_client: Reader,
    mut server: &TcpStream,
    server_greeting: &[u8],
) -> io::Result<()> {
    // A client may send its first bytes without waiting for the reply.
    server.write_all(from_client.buffer())?;
    let mut client = from_client.into_inner();
    client.write_all(&[ESTABLISHED, server_greeting].concat())?;
    relay(client, server)
}
