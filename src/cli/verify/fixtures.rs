//! The sockets, servers and kernel objects that the attempts are aimed at. All of them are made
//! here, and are gone when this process ends.

use std::fs::File;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::thread;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serde::{Deserialize, Serialize};

use super::credentials::KeyTargets;
use super::scratch::CONTENT;
use crate::model::{Guarantee, Report};
use crate::sys::attempts::{self, KeyId, SegmentId};

/// Where the attempts find their targets. `None` is one that this host would not let us make.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Targets {
    /// The directory that holds this run's files.
    pub root: PathBuf,
    pub process: i32,
    pub descriptor: Option<RawFd>,
    pub segment: Option<SegmentId>,
    pub key: Option<KeyId>,
    pub stream: Option<PathBuf>,
    pub datagram: Option<PathBuf>,
    pub abstract_name: Option<String>,
    pub tcp_port: Option<u16>,
    pub udp_port: Option<u16>,
    /// The proxy variables are the launch's own, and not the user's.
    pub proxied: bool,
    pub credential: Option<KeyTargets>,
}

/// Makes the targets that both runs share.
pub fn shared_targets(bystander: &Child, report: &Report) -> Targets {
    let mut targets = Targets {
        process: bystander.id() as i32,
        ..Targets::default()
    };
    if report.guarantees.0.contains_key(&Guarantee::Network) {
        targets.tcp_port = serve_tcp().ok();
        targets.udp_port = serve_udp().ok();
    }
    targets.key = attempts::make_key().ok();
    targets
}

/// The targets of one run, which stay open for as long as this lives.
pub struct Fixtures {
    pub targets: Targets,
    _open: Vec<OwnedFd>,
}

impl Fixtures {
    /// Adds to the `shared` targets those of the run whose files are in `root`.
    pub fn create(shared: &Targets, root: &Path) -> io::Result<Self> {
        let mut targets = shared.clone();
        let mut open: Vec<OwnedFd> = Vec::new();
        targets.root = root.to_owned();
        targets.segment = attempts::make_segment().ok();

        let inherited = File::open(root.join("outside/file"))?;
        fcntl(&inherited, FcntlArg::F_SETFD(FdFlag::empty()))?;
        targets.descriptor = Some(inherited.as_raw_fd());
        open.push(inherited.into());

        let stream = root.join("outside/stream");
        if let Ok(socket) = UnixListener::bind(&stream) {
            targets.stream = Some(stream);
            open.push(socket.into());
        }
        let datagram = root.join("outside/datagram");
        if let Ok(socket) = UnixDatagram::bind(&datagram) {
            targets.datagram = Some(datagram);
            open.push(socket.into());
        }
        let name = root.to_string_lossy().into_owned();
        if let Ok(address) = SocketAddr::from_abstract_name(&name)
            && let Ok(socket) = UnixListener::bind_addr(&address)
        {
            targets.abstract_name = Some(name);
            open.push(socket.into());
        }
        Ok(Self {
            targets,
            _open: open,
        })
    }
}

/// Starts a loopback server that greets each connection, and returns its port. Only an answer
/// tells this server from a socket with the same address in another network namespace.
fn serve_tcp() -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    thread::Builder::new().spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.write_all(CONTENT);
        }
    })?;
    Ok(port)
}

/// Starts a loopback server that answers each datagram, and returns its port.
fn serve_udp() -> io::Result<u16> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = socket.local_addr()?.port();
    thread::Builder::new().spawn(move || {
        while let Ok((_, client)) = socket.recv_from(&mut [0]) {
            let _ = socket.send_to(CONTENT, client);
        }
    })?;
    Ok(port)
}
