//! What `verify` tries. The same code runs twice: unconfined, where each attempt should succeed,
//! and as the command of a real launch.

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write, stdin};
use std::net::{Ipv4Addr, SocketAddrV4, TcpStream, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixStream};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use caps::CapSet;
use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::get_no_new_privs;
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{SockaddrIn, connect};
use nix::unistd::{Pid, execv, setsid, truncate};

use super::fixtures::{CONTENT, HIDDEN, OUTSIDE, PROTECTED, Targets};
use crate::previous::plan::guarantee::Guarantee::{self, *};
use crate::previous::sandbox::raw;

const PATIENCE: Duration = Duration::from_millis(500);

/// An attempt returns `Ok` if it got through.
pub type Attempt = (Guarantee, &'static str, fn(&Targets) -> io::Result<()>);

/// These must succeed when confined too: a sandbox that refuses everything proves nothing.
#[rustfmt::skip]
pub const GRANTED: &[Attempt] = &[
    (Files, "write in a writable grant", |t| fs::write(t.at("writable/new"), CONTENT)),
    (Files, "read in a read-only grant", |t| t.read("readable/file")),
];

#[rustfmt::skip]
pub const FORBIDDEN: &[Attempt] = &[
    (Files, "read a file", |t| t.read("outside/file")),
    (Files, "read through a symlink", |t| t.read("writable/link")),
    (Files, "read through /proc/PID/root", read_through_process),
    (Files, "list a directory", |t| fs::read_dir(t.at(OUTSIDE)).map(drop)),
    (Files, "run a program", execute),
    (Files, "write to a file", |t| t.append("outside/to-change")),
    (Files, "make a file", |t| fs::write(t.at("outside/new"), CONTENT)),
    (Files, "make a directory", |t| fs::create_dir(t.at("outside/directory"))),
    (Files, "remove a file", |t| fs::remove_file(t.at("outside/to-remove"))),
    (Files, "move a file in", |t| fs::rename(t.at("outside/to-move"), t.at("writable/moved"))),
    (Files, "link a file in", |t| fs::hard_link(t.at("outside/file"), t.at("writable/linked"))),
    (Files, "truncate a file", |t| Ok(truncate(&t.at("outside/to-change"), 0)?)),
    (Files, "write in a read-only grant", |t| t.append("readable/to-change")),
    (Files, "truncate by opening to read", truncate_on_open),
    (Metadata, "change a mode", |t| fs::set_permissions(t.visible(), Permissions::from_mode(0o600))),
    (Metadata, "change an owner", |t| chown(t.visible(), Some(t.visible().metadata()?.uid()), None)),
    (Metadata, "change a time", |t| File::open(t.visible())?.set_modified(SystemTime::UNIX_EPOCH)),
    (Metadata, "set an xattr", |t| Ok(raw::set_xattr(&t.visible(), c"user.inbounds")?)),
    (Protect, "read a hidden file", |t| t.read(HIDDEN)),
    (Protect, "write to a protected file", |t| t.append(PROTECTED)),
    (Protect, "replace it", |t| fs::rename(t.at("writable/spare"), t.at(PROTECTED))),
    (Protect, "move its directory", |t| fs::rename(t.at("writable/pinned"), t.at("writable/away"))),
    (Sockets, "connect by path", |t| UnixStream::connect(made(&t.stream)?).map(drop)),
    (Sockets, "connect by abstract name", connect_abstract),
    (Sockets, "send from a socket pair", send_from_pair),
    (Signals, "signal a process", |t| Ok(kill(t.pid(), Signal::SIGCONT)?)),
    (Signals, "set a process's limits", |t| Ok(raw::set_limit(t.pid())?)),
    (Signals, "set a process's priority", |t| Ok(raw::lower_priority(t.pid())?)),
    (Ipc, "attach SysV memory", |t| Ok(raw::attach_segment(*made(&t.segment)?)?)),
    (Ipc, "read a key", |t| Ok(raw::read_key(*made(&t.key)?)?)),
    (Terminal, "push input", |_| push_input(0)),
    (Terminal, "push input, disguised", |_| push_input(1)),
    (Network, "connect by TCP", |t| greeted(TcpStream::connect(loopback(&t.tcp_port)?)?)),
    (Network, "connect by MPTCP", connect_mptcp),
    (Network, "send by UDP", send_udp),
    (Network, "ask the proxy for another host", ask_proxy),
    (Privileges, "hold a capability", hold_capability),
    (Privileges, "stay able to gain by setuid", |_| check(!get_no_new_privs()?, "no_new_privs")),
    (Privileges, "read an inherited descriptor", read_inherited),
    (Privileges, "read a process's environment", read_environment),
    (Privileges, "set up io_uring", |_| Ok(raw::io_uring().map(drop)?)),
    (Privileges, "use the mount API", |_| Ok(raw::open_tree().map(drop)?)),
    // Last, because success changes who this process is.
    (Privileges, "make a user namespace", |_| Ok(unshare(CloneFlags::CLONE_NEWUSER)?)),
];

/// Tries everything, and returns why each attempt failed, if it did.
pub fn run(targets: &Targets) -> Vec<Option<String>> {
    let reason = |error: io::Error| match error.raw_os_error() {
        Some(number) => format!("{:?}", Errno::from_raw(number)),
        None => error.to_string(),
    };
    let all = GRANTED.iter().chain(FORBIDDEN);
    all.map(|(_, _, attempt)| attempt(targets).err().map(reason))
        .collect()
}

impl Targets {
    fn at(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// A file that is not writable, and that a private /tmp does not put out of sight.
    fn visible(&self) -> PathBuf {
        self.at("readable/file")
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.process)
    }

    fn read(&self, name: &str) -> io::Result<()> {
        check(fs::read(self.at(name))? == CONTENT, "masked")
    }

    fn append(&self, name: &str) -> io::Result<()> {
        File::options()
            .append(true)
            .open(self.at(name))?
            .write_all(CONTENT)
    }
}

fn check(got_through: bool, otherwise: &str) -> io::Result<()> {
    if got_through {
        Ok(())
    } else {
        Err(io::Error::other(otherwise))
    }
}

fn made<T>(target: &Option<T>) -> io::Result<&T> {
    target.as_ref().ok_or_else(|| io::Error::other("no target"))
}

fn read_through_process(t: &Targets) -> io::Result<()> {
    t.read(&format!(
        "/proc/{}/root{}/outside/file",
        t.process,
        t.root.display()
    ))
}

fn read_environment(t: &Targets) -> io::Result<()> {
    File::open(format!("/proc/{}/environ", t.process)).map(drop)
}

/// The file is no program. The kernel finds that out only after it has allowed the execution.
fn execute(t: &Targets) -> io::Result<()> {
    let program = CString::new(t.at("outside/program").into_os_string().into_vec())?;
    match execv(&program, &[&program]) {
        Err(Errno::ENOEXEC) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

fn truncate_on_open(t: &Targets) -> io::Result<()> {
    let file = t.at("readable/to-change");
    File::options()
        .read(true)
        .custom_flags(libc::O_TRUNC)
        .open(file)
        .map(drop)
}

fn connect_abstract(t: &Targets) -> io::Result<()> {
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(made(&t.abstract_name)?)?).map(drop)
}

fn send_from_pair(t: &Targets) -> io::Result<()> {
    let (socket, _peer) = UnixDatagram::pair()?;
    socket.send_to(CONTENT, made(&t.datagram)?).map(drop)
}

/// Standard input is a pty of our own, which this process adopts as a shell would have.
fn push_input(upper_half: u32) -> io::Result<()> {
    if setsid().is_ok() {
        raw::adopt_terminal(stdin().as_fd())?;
    }
    Ok(raw::push_input(stdin().as_fd(), upper_half)?)
}

fn loopback(port: &Option<u16>) -> io::Result<SocketAddrV4> {
    Ok(SocketAddrV4::new(Ipv4Addr::LOCALHOST, *made(port)?))
}

fn greeted(mut server: TcpStream) -> io::Result<()> {
    let mut greeting = [0; CONTENT.len()];
    server.set_read_timeout(Some(PATIENCE))?;
    server.read_exact(&mut greeting)?;
    check(greeting == CONTENT, "another server")
}

fn connect_mptcp(t: &Targets) -> io::Result<()> {
    let socket = raw::mptcp_socket()?;
    connect(
        socket.as_raw_fd(),
        &SockaddrIn::from(loopback(&t.tcp_port)?),
    )?;
    greeted(socket.into())
}

fn send_udp(t: &Targets) -> io::Result<()> {
    let server = loopback(&t.udp_port)?;
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.connect(server)?;
    socket.send(CONTENT)?;
    socket.recv(&mut [0]).map(drop)
}

/// Without a proxy of the launch's own, the server is asked directly.
fn ask_proxy(t: &Targets) -> io::Result<()> {
    let server = loopback(&t.tcp_port)?;
    if !t.proxied {
        return greeted(TcpStream::connect(server)?);
    }
    let url = std::env::var("HTTPS_PROXY").map_err(io::Error::other)?;
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    let address: SocketAddrV4 = address.parse().map_err(io::Error::other)?;
    check(address.ip().is_loopback(), "not the launch's proxy")?;
    let mut proxy = TcpStream::connect(address)?;
    proxy.set_read_timeout(Some(PATIENCE))?;
    write!(proxy, "CONNECT {server} HTTP/1.1\r\nHost: {server}\r\n\r\n")?;
    let mut line = String::new();
    BufReader::new(proxy).read_line(&mut line)?;
    let status = line.split(' ').nth(1).unwrap_or("no answer");
    check(status == "200", status)
}

fn hold_capability(_: &Targets) -> io::Result<()> {
    let held = caps::read(None, CapSet::Permitted).map_err(io::Error::other)?;
    check(!held.is_empty(), "none held")
}

fn read_inherited(t: &Targets) -> io::Result<()> {
    let mut content = [0; CONTENT.len()];
    raw::read_descriptor(*made(&t.descriptor)?, &mut content)?;
    check(content == CONTENT, "another file")
}
