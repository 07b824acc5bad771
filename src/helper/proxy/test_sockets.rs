//! Sockets for the proxy's unit tests, all on ports that the kernel picks on loopback.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30);

pub fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

pub fn port_of(listener: &TcpListener) -> u16 {
    listener.local_addr().unwrap().port()
}

/// The two ends of one connection.
pub struct Pair {
    /// The end that the test holds.
    pub peer: TcpStream,
    /// The end that the code under test is given.
    pub proxy: TcpStream,
}

impl Pair {
    pub fn new() -> Self {
        let listener = listener();
        let peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        peer.set_read_timeout(Some(PATIENCE)).unwrap();
        let (proxy, _) = listener.accept().unwrap();
        Self { peer, proxy }
    }
}

/// Sends `text`, and then the end of the stream.
pub fn send_last(mut stream: &TcpStream, text: &str) {
    stream.write_all(text.as_bytes()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
}

pub fn read_to_end(mut stream: impl Read) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}
