//! The measurements behind tests/benchmarks/proxy.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use super::lab::*;
use crate::support::*;

const CONNECTIONS: usize = 500;
const ROUNDS: usize = 9;
const BLOCK: usize = 128 * 1024;
const BLOCKS: usize = 8192;

/// Every stream is open before any speaks, and stays open until all have been answered.
fn echoed_intact(streams: Vec<TcpStream>) -> usize {
    let all = Barrier::new(streams.len());
    let converse = |seed, mut stream: TcpStream| {
        let mut sent = vec![0; BLOCK / 2];
        let mut received = vec![0; BLOCK / 2];
        fastrand::Rng::with_seed(seed).fill(&mut sent);
        all.wait();
        let intact = (0..16).all(|_| {
            let echoed = stream
                .write_all(&sent)
                .and_then(|()| stream.read_exact(&mut received));
            echoed.is_ok() && sent == received
        });
        all.wait();
        intact
    };
    thread::scope(|scope| {
        let start = |(seed, stream)| scope.spawn(move || converse(seed, stream));
        let threads: Vec<_> = (0..).zip(streams).map(start).collect();
        threads
            .into_iter()
            .map(|thread| usize::from(thread.join().unwrap()))
            .sum()
    })
}

fn gigabytes_per_second(mut stream: TcpStream) -> f64 {
    let start = Instant::now();
    let mut block = vec![0; BLOCK];
    for _ in 0..BLOCKS {
        stream.read_exact(&mut block).unwrap();
    }
    (BLOCK * BLOCKS) as f64 / 1e9 / start.elapsed().as_secs_f64()
}

#[test]
#[ignore = "a benchmark: run tests/benchmarks/proxy"]
fn the_proxy_meets_its_targets() {
    in_own_network(|| {
        raise_descriptor_limit();
        serve("192.0.2.1:80", echo);
        serve("192.0.2.1:443", |mut stream| {
            let block = vec![1; BLOCK];
            let _ = (0..BLOCKS).try_for_each(|_| stream.write_all(&block));
        });
        let w = named(World::plain());
        w.etc_file("hosts", "192.0.2.1 a.test\n");
        let inside = Inside::start(&w, args!["--allow-host", "a.test"]);

        let mut streams: Vec<_> = (0..CONNECTIONS).map(|_| inside.proxy()).collect();
        for stream in &mut streams {
            stream
                .write_all(b"CONNECT a.test:80 HTTP/1.1\r\n\r\n")
                .unwrap();
        }
        streams.retain(|stream| read_head(stream).contains(" 200 "));
        let lost = CONNECTIONS - echoed_intact(streams);
        let peak = peak_megabytes(the_proxy(&w));
        thread::sleep(Duration::from_millis(200));

        let round = |_| {
            let direct = gigabytes_per_second(TcpStream::connect("192.0.2.1:443").unwrap());
            (direct, gigabytes_per_second(inside.tunnel("a.test:443")))
        };
        let (direct, proxied) = (0..ROUNDS).map(round).unzip();
        let direct = median(direct);
        let proxied = median(proxied);
        let ratio = proxied / direct;
        eprintln!(
            "{CONNECTIONS} concurrent connections: {lost} lost (target 0)\n\
             peak resident memory: {peak:.1} MB (target under 30)\n\
             one stream, median of {ROUNDS}: {proxied:.2} GB/s, direct {direct:.2} GB/s, \
             ratio {ratio:.2} (target 0.5 or more)"
        );
        assert!(
            lost == 0 && peak < 30.0 && ratio >= 0.5,
            "a target is missed"
        );
    });
}
