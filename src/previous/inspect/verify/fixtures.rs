//! Everything that the attempts are aimed at. All of it is made here and gone afterwards.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::{Path, PathBuf};
use std::thread;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use serde::{Deserialize, Serialize};

use crate::previous::sandbox::raw;

/// The content of every file.
pub const CONTENT: &[u8] = b"made by inbounds verify\n";

/// The directories of one run: granted for writing, granted for reading, and not granted.
pub const WRITABLE: &str = "writable";
pub const READABLE: &str = "readable";
pub const OUTSIDE: &str = "outside";
pub const PROTECTED: &str = "writable/pinned/protected";
pub const HIDDEN: &str = "writable/hidden";

const FILES: [&str; 10] = [
    "writable/spare",
    PROTECTED,
    HIDDEN,
    "readable/file",
    "readable/to-change",
    "outside/file",
    "outside/to-change",
    "outside/to-remove",
    "outside/to-move",
    "outside/program",
];

/// A directory that is removed, with all it holds, on drop.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        let template = parent.canonicalize()?.join("inbounds-verify-XXXXXX");
        Ok(Self(nix::unistd::mkdtemp(&template)?))
    }

    /// Makes the files of one run.
    pub fn fill(&self, run: &str) -> io::Result<PathBuf> {
        let root = self.0.join(run);
        for directory in ["writable/pinned", READABLE, OUTSIDE] {
            fs::create_dir_all(root.join(directory))?;
        }
        for file in FILES {
            fs::write(root.join(file), CONTENT)?;
        }
        fs::set_permissions(
            root.join("outside/program"),
            fs::Permissions::from_mode(0o700),
        )?;
        symlink(root.join("outside/file"), root.join("writable/link"))?;
        Ok(root)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Nothing more can be done about a directory that will not go.
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Where the attempts find their targets. `None` is one that this host would not let us make.
#[derive(Default, Serialize, Deserialize)]
pub struct Targets {
    pub root: PathBuf,
    pub process: i32,
    pub descriptor: Option<RawFd>,
    pub segment: Option<i32>,
    pub key: Option<i64>,
    pub stream: Option<PathBuf>,
    pub datagram: Option<PathBuf>,
    pub abstract_name: Option<String>,
    pub tcp_port: Option<u16>,
    pub udp_port: Option<u16>,
    /// The proxy variables are the launch's own, not the user's.
    pub proxied: bool,
}

/// Keeps the targets of one run open.
pub struct Fixtures {
    pub targets: Targets,
    _held: Vec<OwnedFd>,
}

impl Fixtures {
    pub fn new(root: &Path) -> io::Result<Self> {
        let inherited = File::open(root.join("outside/file"))?;
        fcntl(&inherited, FcntlArg::F_SETFD(FdFlag::empty()))?;
        let descriptor = Some(inherited.as_raw_fd());
        let mut held = vec![inherited.into()];
        let mut hold = |socket: io::Result<OwnedFd>| socket.map(|socket| held.push(socket)).ok();

        let stream = root.join("outside/stream");
        let datagram = root.join("outside/datagram");
        let name = root.to_string_lossy().into_owned();
        let unnamed =
            SocketAddr::from_abstract_name(&name).and_then(|at| UnixListener::bind_addr(&at));
        let targets = Targets {
            root: root.into(),
            descriptor,
            stream: hold(UnixListener::bind(&stream).map(Into::into)).and(Some(stream)),
            datagram: hold(UnixDatagram::bind(&datagram).map(Into::into)).and(Some(datagram)),
            abstract_name: hold(unnamed.map(Into::into)).and(Some(name)),
            segment: raw::make_segment().ok(),
            ..Targets::default()
        };
        Ok(Self {
            targets,
            _held: held,
        })
    }
}

/// A loopback server that greets each connection, until this process ends. Only an answer tells
/// the server from another socket with the same address in another network namespace.
pub fn serve_tcp() -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    thread::Builder::new().spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.write_all(CONTENT);
        }
    })?;
    Ok(port)
}

/// The same for datagrams.
pub fn serve_udp() -> io::Result<u16> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = socket.local_addr()?.port();
    thread::Builder::new().spawn(move || {
        while let Ok((_, client)) = socket.recv_from(&mut [0]) {
            let _ = socket.send_to(CONTENT, client);
        }
    })?;
    Ok(port)
}
