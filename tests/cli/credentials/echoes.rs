//! Servers that would hand a key back, or that end a message in their own way.

use std::io::{BufRead, Read};

use super::lab::*;
use crate::support::*;

#[test]
fn a_key_that_a_server_quotes_in_an_error_or_a_header_is_overwritten() {
    in_own_network(|| {
        let mock = Mock::answering(|request, connection| {
            let status = format!("403 No\r\nX-Key: {KEY}");
            reply(connection, &status, &format!("suspended: {request}"));
        });
        let w = with_mock(World::plain());
        let session = Session::with_key(&w, args![]);
        let headers = session.bearer("MY_KEY") + "Accept-Encoding: gzip\r\n";
        let response = session.ask("api.test", "GET /", &headers);
        let stars = "*".repeat(KEY.len());
        has(&response, &["403", "suspended: GET /", &bearer(&stars)]);
        lacks(&response, KEY);
        has(&mock.take(), &[KEY, "Accept-Encoding: identity"]);
    });
}

#[test]
fn a_body_that_a_server_leaves_unread_cannot_swallow_the_next_key() {
    in_own_network(|| {
        // The mock reads no chunked body, so it takes one for another request, and stores that one's.
        let mock = Mock::answering(|request, connection| {
            if request.contains("chunked") {
                reply(connection, "200 OK", "ok");
                while connection.skip_until(b'!').is_ok_and(|count| count > 0) {}
            } else {
                reply(connection, "200 OK", "on its own");
            }
        });
        let w = with_mock(World::plain());
        let session = Session::with_key(&w, args![]);
        let mut connection = session.connect("api.test");
        let first = "POST / HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n\
                     1\r\na\r\n0\r\n\r\n";
        has(&exchange(&mut connection, first), &["200 OK"]);
        let header = session.bearer("MY_KEY");
        let second = format!("GET / HTTP/1.1\r\nHost: api.test\r\n{header}\r\n");
        has(&exchange(&mut connection, &second), &["on its own"]);
        has(&mock.take(), &[KEY]);
    });
}

#[test]
fn a_refusal_reaches_a_client_that_is_still_sending() {
    in_own_network(|| {
        let w = with_mock(World::plain());
        let session = Session::with_key(&w, args![]);
        let large = "a".repeat(4 << 20);
        let start = format!("HTTP/1.1\r\nHost: api.test\r\n{}", session.bearer("MY_KEY"));
        let length = large.len();
        for (request, status) in [
            (
                format!("POST /v1/api_keys {start}Content-Length: {length}\r\n\r\n{large}"),
                "403",
            ),
            (format!("GET / {start}X-Long: {large}\r\n\r\n"), "431"),
            (format!("GET /?{} {start}\r\n", &large[..33 << 10]), "431"),
        ] {
            let mut connection = session.connect("api.test");
            connection.get_mut().write_all(request.as_bytes()).unwrap();
            has(
                &read_message(&mut connection),
                &[&format!("HTTP/1.1 {status}")],
            );
        }
    });
}

#[test]
fn a_body_that_ends_with_its_connection_arrives_whole() {
    in_own_network(|| {
        Mock::answering(|_, connection| {
            send(
                connection,
                &format!("HTTP/1.0 200 OK\r\n\r\n{}", "a".repeat(50_000)),
            );
            *connection.get_mut() = Box::new(std::io::Cursor::new(Vec::new()));
        });
        let w = with_mock(World::plain());
        let session = Session::with_key(&w, args![]);
        let mut connection = session.connect("api.test");
        has(
            &exchange(&mut connection, "GET / HTTP/1.0\r\nHost: api.test\r\n\r\n"),
            &["200 OK"],
        );
        let mut body = String::new();
        connection.read_to_string(&mut body).unwrap();
        assert_eq!(body.len(), 50_000);
    });
}
