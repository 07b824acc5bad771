//! A private network, servers on it, and a way to speak from inside a running launch.

use std::io::{BufRead, BufReader, IoSliceMut, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::Pid;

use crate::support::*;

/// On the namespace's loopback device, yet public as far as the proxy can tell.
pub const PUBLIC: &str = "192.0.2.1";
const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

/// Runs the calling test again, alone, in a new network namespace.
pub fn in_own_network(test: impl FnOnce()) {
    const INSIDE: &str = "INBOUNDS_TEST_OWN_NETWORK";
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    if !mounts_work(User::Plain) {
        return cannot_run("the network tests need user namespaces");
    }
    let path = std::any::type_name_of_val(&test);
    let name = path
        .split_once("::")
        .unwrap()
        .1
        .replace("::{{closure}}", "");
    let world = World::plain();
    let out = Command::new(world.bin.join("probe"))
        .args(args![
            "with-network",
            PUBLIC,
            std::env::current_exe().unwrap()
        ])
        .args([&name, "--exact", "--include-ignored", "--nocapture"])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&out.stderr);
    let passed = String::from_utf8_lossy(&out.stdout).contains(" 1 passed");
    assert!(passed, "{said}");
    // Past the runner's capture: figures, and cases that could not run.
    for line in said
        .split_inclusive('\n')
        .filter(|line| !line.starts_with("inbounds: "))
    {
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
}

/// Makes the test's name server the only source of names in this world.
pub fn named(world: World) -> World {
    world.etc_file("nsswitch.conf", "hosts: files dns\n");
    world.etc_file("resolv.conf", "nameserver 127.0.0.1\nsearch .\n");
    world
}

/// What a server has been asked so far.
#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<Vec<String>>>);

impl Seen {
    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    fn add(&self, entry: String) {
        self.0.lock().unwrap().push(entry);
    }
}

/// A name server. `lan.*` is loopback, `mixed.*` is both, `flip.*` is public only the first time
/// that it is asked for, `nowhere.*` does not exist, and every other name is public.
pub fn name_server() -> Seen {
    let socket = UdpSocket::bind("127.0.0.1:53").unwrap();
    let seen = Seen::default();
    let asked = seen.clone();
    thread::spawn(move || {
        let mut packet = [0; 512];
        while let Ok((_, peer)) = socket.recv_from(&mut packet) {
            let query = Query::parse(&packet);
            let mut addresses = Vec::new();
            if query.wants_ipv4 {
                addresses = addresses_of(&query.name, &asked);
                asked.add(query.name.clone());
            }
            socket.send_to(&query.reply(&addresses), peer).unwrap();
        }
    });
    seen
}

fn addresses_of(name: &str, asked: &Seen) -> Vec<Ipv4Addr> {
    let public = PUBLIC.parse().unwrap();
    let asked_before = asked.all().iter().any(|earlier| earlier == name);
    match name.split('.').next().unwrap() {
        "nowhere" => vec![],
        "lan" => vec![Ipv4Addr::LOCALHOST],
        "flip" if asked_before => vec![Ipv4Addr::LOCALHOST],
        "mixed" => vec![public, Ipv4Addr::LOCALHOST],
        _ => vec![public],
    }
}

/// A DNS query with one question.
struct Query<'a> {
    name: String,
    wants_ipv4: bool,
    /// The header and the question, with which the reply starts too.
    start: &'a [u8],
}

impl Query<'_> {
    fn parse(packet: &[u8]) -> Query<'_> {
        // After a header of 12 bytes come the name's labels, each behind its length.
        let mut at = 12;
        let mut labels = Vec::new();
        while packet[at] != 0 {
            let length = usize::from(packet[at]);
            labels.push(String::from_utf8_lossy(&packet[at + 1..][..length]));
            at += 1 + length;
        }
        // A zero ends the name. Two bytes of type and two of class follow it.
        Query {
            name: labels.join("."),
            wants_ipv4: packet[at + 2] == 1,
            start: &packet[..at + 5],
        }
    }

    fn reply(&self, addresses: &[Ipv4Addr]) -> Vec<u8> {
        let mut reply = self.start.to_vec();
        // An authoritative reply with one question, these answers, and no other records.
        let answers = addresses.len() as u8;
        reply[2..12].copy_from_slice(&[0x85, 0x80, 0, 1, 0, answers, 0, 0, 0, 0]);
        for address in addresses {
            // The question's name, type A, class IN, no time to live, and four bytes of data.
            reply.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]);
            reply.extend(address.octets());
        }
        reply
    }
}

/// Gives each connection a thread.
pub fn serve(address: &str, handle: impl Fn(TcpStream) + Clone + Send + 'static) {
    let listener = TcpListener::bind(address).unwrap();
    nix::sys::socket::listen(&listener, nix::sys::socket::Backlog::MAXCONN).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || handle(stream));
        }
    });
}

pub fn echo(stream: TcpStream) {
    let _ = std::io::copy(&mut &stream, &mut &stream);
}

/// Answers a request with the address that it arrived at, and records all that it was sent.
/// As an upstream proxy it accepts CONNECT, unless to `refused.test`, and then plays the server.
pub fn web_server(address: &str) -> Seen {
    let seen = Seen::default();
    let asked = seen.clone();
    serve(address, move |mut stream| {
        let mut sent = read_head(&stream);
        if sent.starts_with("CONNECT refused.test") {
            return stream.write_all(b"HTTP/1.1 407 No\r\n\r\n").unwrap();
        } else if sent.starts_with("CONNECT") {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            sent += &read_head(&stream);
        }
        let _ = stream.read_to_string(&mut sent);
        asked.add(sent);
        let body = format!("hello from {}", stream.local_addr().unwrap());
        let _ = write!(
            stream,
            "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\n{body}"
        );
    });
    seen
}

/// Reads up to a blank line, and no further.
pub fn read_head(stream: &TcpStream) -> String {
    let mut reader = BufReader::with_capacity(1, stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).is_ok_and(|n| n > 0) {}
    head
}

/// Sends this and nothing more; returns the whole reply.
pub fn ask(mut stream: TcpStream, request: &str) -> String {
    let _ = stream.write_all(request.as_bytes());
    let _ = stream.shutdown(Shutdown::Write);
    let mut reply = String::new();
    let _ = stream.read_to_string(&mut reply);
    reply
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in {text:?}");
    }
}

/// A launch of `probe dial`, which makes connections on the test's behalf.
pub struct Inside {
    pub child: Child,
    line: UnixStream,
}

impl Inside {
    pub fn start(world: &World, options: Args) -> Inside {
        Inside::of(world.launch(options, args!["probe", "dial"]))
    }

    /// Returns once the command is running, in a process group of its own.
    pub fn of(launch: Cmd) -> Inside {
        let (line, theirs) = UnixStream::pair().unwrap();
        line.set_read_timeout(PATIENCE).unwrap();
        let mut command = launch.command();
        command.stdin(OwnedFd::from(theirs)).process_group(0);
        let child = command.spawn().unwrap();
        drop(command);
        let inside = Inside { child, line };
        assert!(inside.connect("").is_none());
        inside
    }

    #[allow(unsafe_code)]
    pub fn connect(&self, address: &str) -> Option<TcpStream> {
        (&self.line)
            .write_all(format!("{address}\n").as_bytes())
            .unwrap();
        let mut byte = [0];
        let mut space = nix::cmsg_space!(i32);
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let line = self.line.as_raw_fd();
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        let message = recvmsg::<()>(line, &mut buffers, Some(&mut space), flags).unwrap();
        assert_eq!(message.bytes, 1, "the launch has ended");
        let ControlMessageOwned::ScmRights(fds) = message.cmsgs().unwrap().next()? else {
            return None;
        };
        // SAFETY: the descriptor has just arrived, so nothing else owns it.
        let stream = unsafe { TcpStream::from_raw_fd(*fds.first()?) };
        stream.set_read_timeout(PATIENCE).unwrap();
        Some(stream)
    }

    pub fn proxy(&self) -> TcpStream {
        self.connect("proxy").expect("the proxy is listening")
    }

    /// The stream after a CONNECT that succeeded.
    #[track_caller]
    pub fn tunnel(&self, target: &str) -> TcpStream {
        let mut stream = self.proxy();
        stream
            .write_all(format!("CONNECT {target} HTTP/1.1\r\n\r\n").as_bytes())
            .unwrap();
        has(&read_head(&stream), &["HTTP/1.1 200"]);
        stream
    }

    /// Asks for `HOST:PORT` by CONNECT and by plain HTTP; both replies must hold every part.
    #[track_caller]
    pub fn gets(&self, target: &str, parts: &[&str]) {
        let tunnelled = format!("CONNECT {target} HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n");
        let plain = format!("GET http://{target}/ HTTP/1.1\r\n\r\n");
        for request in [tunnelled, plain] {
            has(&ask(self.proxy(), &request), parts);
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn the_proxy(world: &World) -> Pid {
    wait_until("there is one proxy", || world.helpers().len() == 1);
    world.helpers()[0]
}

/// Lets this process hold as many connections as its hard limit allows.
pub fn raise_descriptor_limit() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    let (_, hard) = getrlimit(RLIMIT_NOFILE).unwrap();
    setrlimit(RLIMIT_NOFILE, hard, hard).unwrap();
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn peak_megabytes(process: Pid) -> f64 {
    status(process, "VmHWM").parse::<f64>().unwrap() * 1024.0 / 1e6
}
