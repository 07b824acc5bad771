//! Size, time and number. The tests that wait are run by tests/network/run.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::lab::*;
use crate::support::*;

const CONNECT: &str = "CONNECT localhost:81 HTTP/1.1\r\n";

fn with_an_echo_server(test: impl FnOnce(&Inside)) {
    serve("127.0.0.1:81", echo);
    test(&Inside::start(&World::plain(), args!["--allow-port", "81"]));
}

#[test]
fn a_head_is_limited_to_32_kib_and_128_headers() {
    in_own_network(|| {
        with_an_echo_server(|inside| {
            let sized = |size: usize| format!("A: {}\r\n", "a".repeat(size - CONNECT.len() - 7));
            for (headers, status) in [
                (sized(32 * 1024), " 200 "),
                (sized(32 * 1024 + 1), " 431 "),
                (sized(1 << 20), " 431 "),
                ("A: a\r\n".repeat(128), " 200 "),
                ("A: a\r\n".repeat(129), " 431 "),
            ] {
                has(
                    &ask(inside.proxy(), &format!("{CONNECT}{headers}\r\n")),
                    &[status],
                );
            }
        });
    });
}

#[test]
fn what_is_not_a_proxy_request_is_refused_without_waiting_for_more() {
    in_own_network(|| {
        with_an_echo_server(|inside| {
            for start in ["\x16\x03\x01", "\x05\x01\0", "GET / HTTP/1.1\r\n\r\n"] {
                let mut stream = inside.proxy();
                stream.write_all(start.as_bytes()).unwrap();
                has(&read_head(&stream), &[" 400 "]);
            }
        });
    });
}

#[test]
fn mangled_requests_never_stop_the_proxy_or_reach_a_closed_port() {
    in_own_network(|| {
        let closed = web_server("127.0.0.1:82");
        with_an_echo_server(|inside| {
            let mut random = fastrand::Rng::with_seed(5);
            let pieces = [
                "", ":", "@", "/", "\\", "[", "]", ".", " ", "\r\n", "\0", "é", ":81",
            ];
            for _ in 0..300 {
                let start = random.choice(["CONNECT ", "PUT http://"]).unwrap();
                let mut request = format!("{start}localhost:82 HTTP/1.1\r\n\r\n");
                let at = random.usize(..request.len());
                request.replace_range(at..at + random.usize(..2), random.choice(pieces).unwrap());
                has(&ask(inside.proxy(), &request), &["HTTP/1.1 "]);
            }
            assert!(closed.all().is_empty());
            assert_eq!(ask(inside.tunnel("localhost:81"), "alive"), "alive");
        });
    });
}

#[test]
fn a_connection_past_the_1024th_is_refused_at_once_until_another_closes() {
    in_own_network(|| {
        raise_descriptor_limit();
        with_an_echo_server(|inside| {
            let mut open: Vec<_> = (0..1024).map(|_| inside.tunnel("localhost:81")).collect();
            has(&read_head(&inside.proxy()), &[" 503 ", "1024"]);
            assert_eq!(ask(open.pop().unwrap(), "alive"), "alive");
            let admitted = || ask(inside.proxy(), &format!("{CONNECT}\r\n")).contains(" 200 ");
            wait_until("there is room again", admitted);
        });
    });
}

#[test]
#[ignore = "waits for 10 seconds"]
fn a_head_must_be_whole_within_ten_seconds_however_it_trickles() {
    in_own_network(|| {
        with_an_echo_server(|inside| {
            let start = Instant::now();
            let silent = inside.proxy();
            let mut slow = inside.proxy();
            for byte in CONNECT.bytes().take(9) {
                slow.write_all(&[byte]).unwrap();
                sleep(Duration::from_secs(1));
            }
            for stream in [silent, slow] {
                has(&read_head(&stream), &[" 408 "]);
                assert!((10..14).contains(&start.elapsed().as_secs()));
            }
        });
    });
}

#[test]
#[ignore = "waits for over two minutes"]
fn streams_survive_minutes_of_silence() {
    const SILENCE: Duration = Duration::from_secs(130);
    in_own_network(|| {
        serve("127.0.0.1:81", echo);
        serve("127.0.0.1:82", |mut stream| {
            read_head(&stream);
            sleep(SILENCE);
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\nlate").unwrap();
        });
        let w = World::plain();
        let inside = Inside::start(&w, args!["--allow-port", "81", "--allow-port", "82"]);
        let streams: [TcpStream; 2] = [
            inside.tunnel("localhost:81"),
            inside.connect("[::1]:81").unwrap(),
        ];
        let mut plain = inside.proxy();
        let mut reply = String::new();
        plain
            .write_all(b"GET http://localhost:82/ HTTP/1.1\r\n\r\n")
            .unwrap();
        sleep(SILENCE);
        for stream in streams {
            assert_eq!(ask(stream, "alive"), "alive");
        }
        plain.read_to_string(&mut reply).unwrap();
        has(&reply, &["late"]);
    });
}
