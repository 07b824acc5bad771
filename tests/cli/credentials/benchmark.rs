//! The measurements of interception behind tests/benchmarks/proxy.

use std::io::BufRead;
use std::net::TcpStream;
use std::sync::{Barrier, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use super::lab::*;
use crate::support::*;

const STREAMS: usize = 200;
const EVENTS: usize = 500;
const PAUSE: Duration = Duration::from_millis(20);
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Each event has its number and the time at which it was sent. Only the real key gets any.
fn stream_events(request: &str, connection: &mut Connection) {
    send(
        connection,
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
    );
    for number in (0..EVENTS).filter(|_| request.contains(KEY)) {
        thread::sleep(PAUSE);
        let event = format!(
            "data: {number} {} {:200}\n\n",
            START.elapsed().as_nanos(),
            ""
        );
        send(connection, &format!("{:x}\r\n{event}\r\n", event.len()));
    }
    send(connection, "0\r\n\r\n");
}

/// How long each event that arrived in its turn was on its way, in milliseconds.
fn delays(mut connection: Connection, header: &str) -> Vec<f64> {
    let body = "a".repeat(100_000);
    let head = format!(
        "POST / HTTP/1.1\r\nHost: api.test\r\nContent-Length: {}\r\n{header}",
        body.len()
    );
    exchange(&mut connection, &format!("{head}\r\n{body}"));
    let mut delays = Vec::new();
    for line in connection
        .lines()
        .map_while(Result::ok)
        .take_while(|line| line != "0")
    {
        if let Some(sent) = line.strip_prefix(&format!("data: {} ", delays.len())) {
            let sent: u128 = sent.trim().parse().unwrap();
            delays.push((START.elapsed().as_nanos() - sent) as f64 / 1e6);
        }
    }
    delays
}

#[test]
#[ignore = "a benchmark: run tests/benchmarks/proxy"]
fn interception_meets_its_targets() {
    in_own_network(|| {
        raise_descriptor_limit();
        Mock::answering(stream_events);
        let w = with_mock(World::plain());
        let system = std::fs::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap();
        w.etc_file("ssl/certs/ca-certificates.crt", &(system + &mock_ca()));
        let session = Session::with_key(&w, args![]);
        let header = session.bearer("MY_KEY");

        let direct = handshake(
            TcpStream::connect((PUBLIC, 443)).unwrap(),
            "api.test",
            &mock_ca(),
        );
        let direct = median(delays(direct.unwrap(), &bearer(KEY)));
        let added = median(delays(session.connect("api.test"), &header)) - direct;

        let connections = Vec::from_iter((0..STREAMS).map(|_| session.connect("api.test")));
        let all = Barrier::new(STREAMS);
        let under_load: Vec<f64> = thread::scope(|scope| {
            let start = |connection| {
                scope.spawn(|| {
                    all.wait();
                    delays(connection, &header)
                })
            };
            let threads = Vec::from_iter(connections.into_iter().map(start));
            threads
                .into_iter()
                .flat_map(|each| each.join().unwrap())
                .collect()
        });
        let lost = STREAMS * EVENTS - under_load.len();
        let peak = peak_megabytes(the_proxy(&w));
        eprintln!(
            "one stream: an event is delayed by {added:.2} ms at the median (target under 2)\n\
             {STREAMS} streams of {EVENTS} events: {lost} lost (target 0), each on its way for \
             {:.2} ms at the median\n\
             peak resident memory with those streams: {peak:.1} MB (target under 30)",
            median(under_load)
        );
        assert!(
            added < 2.0 && lost == 0 && peak < 30.0,
            "a target is missed"
        );
    });
}
