//! What the proxy does with the headers of plain HTTP: `Connection` and `Upgrade`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use super::lab::*;
use crate::support::*;

const SWITCH: &str = "HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n";
const SECOND_REQUEST: &str = "GET http://b.test/ HTTP/1.1\r\n\r\n";

fn offer(protocols: &str) -> String {
    format!(
        "GET http://a.test/ws HTTP/1.1\r\nConnection: keep-alive, Upgrade\r\n\
         Upgrade: {protocols}\r\n\r\n"
    )
}

/// Sends `reply` after a request's head, and then all that it was sent, that head included.
fn mirror(address: &str, reply: &'static str) {
    serve(address, move |mut stream| {
        let head = read_head(&stream);
        write!(stream, "{reply}{head}").unwrap();
        echo(stream);
    });
}

fn launches() -> impl Iterator<Item = (World, Inside)> {
    let worlds = World::three_hosts();
    worlds.map(named).map(|w| {
        let inside = Inside::start(&w, args!["--allow-host", "a.test"]);
        (w, inside)
    })
}

fn read_rest(mut stream: &TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_header_that_connection_names_is_dropped_in_both_directions() {
    in_own_network(|| {
        name_server();
        let reply = "HTTP/1.1 200 OK\r\nconnection: x-back\r\nX-Back: dropped\r\nX-B: kept\r\n\r\n";
        mirror("192.0.2.1:80", reply);
        let request = "GET http://a.test/ HTTP/1.1\r\nConnection: close,\tx-hop\r\n\
                       X-Hop: dropped\r\nX-A: kept\r\nx-two: dropped\r\nConnection: X-Two\r\n\r\n";
        for (_world, inside) in launches() {
            let both_heads = ask(inside.proxy(), request);
            has(&both_heads, &["X-A: kept", "X-B: kept"]);
            assert!(!both_heads.contains("dropped"), "{both_heads}");
        }
    });
}

#[test]
fn connection_cannot_turn_a_body_into_a_second_request() {
    in_own_network(|| {
        name_server();
        mirror("192.0.2.1:80", "HTTP/1.1 200 OK\r\n\r\n");
        let length = format!("Content-Length: {}\r\n", SECOND_REQUEST.len());
        let request = format!(
            "PUT http://a.test/ HTTP/1.1\r\nConnection: content-length\r\n{length}\r\n\
             {SECOND_REQUEST}"
        );
        for (_world, inside) in launches() {
            has(&ask(inside.proxy(), &request), &[&length]);
        }
    });
}

#[test]
fn an_accepted_upgrade_carries_bytes_both_ways() {
    in_own_network(|| {
        name_server();
        mirror("192.0.2.1:80", SWITCH);
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
        for (_world, inside) in launches() {
            let mut stream = inside.proxy();
            write!(stream, "{}early\r\n\r\n", offer("websocket")).unwrap();
            has(&read_head(&stream), &["HTTP/1.1 101 ", upgrade]);
            has(&read_head(&stream), &["GET /ws HTTP/1.1", upgrade]);
            assert_eq!(read_head(&stream), "early\r\n\r\n");

            stream.write_all(b"late").unwrap();
            stream.shutdown(Shutdown::Write).unwrap();
            assert_eq!(read_rest(&stream), "late");
        }
    });
}

#[test]
fn nothing_more_reaches_a_server_that_declines_an_upgrade() {
    in_own_network(|| {
        name_server();
        mirror("192.0.2.1:80", "HTTP/1.1 200 OK\r\n\r\n");
        for (_world, inside) in launches() {
            let reply = ask(inside.proxy(), &(offer("websocket") + SECOND_REQUEST));
            has(&reply, &["HTTP/1.1 200 ", "Upgrade: websocket"]);
            assert!(!reply.contains("b.test"), "{reply}");
        }
    });
}

#[test]
fn an_upgrade_that_was_not_offered_is_a_bad_gateway() {
    in_own_network(|| {
        name_server();
        mirror("192.0.2.1:80", SWITCH);
        for (_world, inside) in launches() {
            for request in [
                "GET http://a.test/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\n".to_owned(),
                offer("websocket").replace("HTTP/1.1", "HTTP/1.0"),
            ] {
                has(&ask(inside.proxy(), &request), &["HTTP/1.1 502 "]);
            }
        }
    });
}

#[test]
fn an_upstream_proxy_is_offered_only_websocket() {
    in_own_network(|| {
        name_server();
        mirror("127.0.0.1:3128", SWITCH);
        let w = named(World::plain());
        let launch = w.launch(args!["--allow-host", "a.test"], args!["probe", "dial"]);
        let inside = Inside::of(launch.env("http_proxy", "127.0.0.1:3128"));

        let reply = ask(inside.proxy(), &offer("h2c, websocket"));
        has(&reply, &["HTTP/1.1 101 ", "GET http://a.test/ws "]);
        assert!(!reply.contains("h2c"), "{reply}");
        has(&ask(inside.proxy(), &offer("h2c")), &["HTTP/1.1 502 "]);
    });
}
