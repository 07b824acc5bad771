//! Carrying one request for an `http://` URL, and its response.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

use super::body::Framing;
use super::dial::ServerError;
use super::head::Reader;
use super::request::PlainRequest;
use super::response::Response;
use crate::model::UpstreamProxy;

/// Carries the request and its response. `server` leads to `upstream` if there is one, and
/// otherwise to the request's destination.
///
/// It fails only until the client has had the head of the final response.
pub fn carry(
    from_client: Reader,
    mut server: &TcpStream,
    request: &PlainRequest,
    upstream: Option<&UpstreamProxy>,
) -> Result<(), ServerError> {
    let client = *from_client.get_ref();
    server.write_all(&request.head_to_send(upstream))?;
    thread::scope(|scope| {
        // The body has a thread of its own, because a server may answer before it has read it.
        let send_body = move || pass_request_body(from_client, server, request.framing);
        thread::Builder::new().spawn_scoped(scope, send_body)?;
        let outcome = pass_response(server, client);
        // These wake that thread, whichever socket it is waiting for.
        let _ = server.shutdown(Shutdown::Both);
        let _ = client.shutdown(Shutdown::Read);
        outcome
    })
}

/// Passes on the body and discards whatever follows it. The server sees the end of the stream when
/// the client ends it, or as soon as the body turns out to be broken.
fn pass_request_body(mut from_client: Reader, mut server: &TcpStream, framing: Framing) {
    if framing.copy(&mut from_client, &mut server).is_ok() {
        let _ = io::copy(&mut from_client, &mut io::sink());
    }
    let _ = server.shutdown(Shutdown::Write);
}

fn pass_response(server: &TcpStream, mut client: &TcpStream) -> Result<(), ServerError> {
    let mut from_server = BufReader::new(server);
    loop {
        let response = Response::read(&mut from_server, None)?;
        client.write_all(&response.head_for_client())?;
        if response.is_final() {
            break;
        }
    }
    // From here on, a failure can only close the connection.
    let _ = pass_response_body(from_server, client);
    Ok(())
}

fn pass_response_body(mut from_server: Reader, mut client: &TcpStream) -> io::Result<()> {
    // What came with the head goes out at once, however long the server takes over the rest.
    let buffered = from_server.buffer().len();
    client.write_all(from_server.buffer())?;
    from_server.consume(buffered);
    io::copy(&mut from_server, &mut client)?;
    Ok(())
}
