//! Making and connecting Unix sockets.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::sockopt::{
    PassCred, PeerCredentials, RcvBuf, ReceiveTimeout, SendTimeout, SndBuf,
};
use nix::sys::socket::{self, SockFlag, UnixAddr, getsockopt, setsockopt};
use nix::unistd::Pid;

use super::own::OwnSockets;
use super::unconnected::{Kind, Replacement, Socket};
use super::{Address, waiting};
use crate::helper::broker::call::Call;
use crate::helper::broker::layers::{Layer, Layers};
use crate::helper::broker::lookup::{Held, LastLink, Lookup, Named};
use crate::helper::broker::{DONE, Outcome, lock};
use crate::model::Guarantee;

pub enum Name {
    Path(OsString),
    Abstract(Vec<u8>),
    /// `bind` then has the kernel choose an abstract name.
    Unnamed,
}

impl Name {
    pub fn of(address: &Address) -> nix::Result<Self> {
        if address.family != libc::AF_UNIX {
            return Err(Errno::EINVAL);
        }
        Ok(match address.rest.as_slice() {
            [] => Self::Unnamed,
            [0, name @ ..] => Self::Abstract(name.to_vec()),
            padded => {
                let path = padded.split(|&byte| byte == 0).next().unwrap_or(padded);
                Self::Path(OsStr::from_bytes(path).to_owned())
            }
        })
    }
}

/// Half of a pair whose other half is closed. The kernel never connects it again.
pub fn dead_socket(kind: Kind, flags: SockFlag) -> nix::Result<OwnedFd> {
    let flags = flags | SockFlag::SOCK_CLOEXEC;
    let (half, _) = socket::socketpair(kind.family, kind.style, None, flags)?;
    Ok(half)
}

/// A socket that does not block, with the options that the command has set on `dead`.
pub fn successor(dead: &Socket) -> nix::Result<OwnedFd> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let new = socket::socket(dead.kind.family, dead.kind.style, flags, None)?;
    if let Some(old) = &dead.twin {
        setsockopt(&new, PassCred, &getsockopt(old, PassCred)?)?;
        setsockopt(&new, ReceiveTimeout, &getsockopt(old, ReceiveTimeout)?)?;
        setsockopt(&new, SendTimeout, &getsockopt(old, SendTimeout)?)?;
        // The kernel reports twice the size that it was given.
        setsockopt(&new, SndBuf, &(getsockopt(old, SndBuf)? / 2))?;
        setsockopt(&new, RcvBuf, &(getsockopt(old, RcvBuf)? / 2))?;
    }
    Ok(new)
}

/// Puts `new`, which does not block, in the place of the call's socket.
pub fn replace(call: &Call, new: &OwnedFd, replacement: &Replacement) -> Outcome {
    if !replacement.is_nonblocking {
        fcntl(new, FcntlArg::F_SETFL(OFlag::empty()))?;
    }
    call.give(new, replacement.slot)?;
    DONE
}

pub fn connect(
    call: &Call,
    dead: &Socket,
    address: &Address,
    own: &Mutex<OwnSockets>,
    layers: &Layers,
) -> Outcome {
    let replacement = Replacement::of(call)?;
    let dial = |server: UnixAddr| dial(call, dead, &server, replacement.is_nonblocking);
    let connected = match Name::of(address)? {
        Name::Unnamed => return Err(Errno::EINVAL),
        Name::Path(path) => {
            let start = libc::AT_FDCWD;
            let file = Lookup::new(call).file(&Named { start, path }, LastLink::Followed)?;
            check_file(call, &file, own)?;
            dial(UnixAddr::new(file.alias().as_str())?)?
        }
        Name::Abstract(name) => {
            let guardian = call.layer.guardian_of(Guarantee::Sockets);
            let is_own = |launch| lock(own).holds_name(&name, dead.kind, launch);
            // An outside name gets the same answer whether or not something listens there.
            if !guardian.is_none_or(is_own) {
                return Err(Errno::ECONNREFUSED);
            }
            let connected = dial(UnixAddr::new_abstract(&name)?)?;
            // A name cannot be held open, so another program may have taken it in between.
            if !guardian.is_none_or(|launch| is_own(launch) || serves(launch, &connected, layers)) {
                return Err(Errno::ECONNREFUSED);
            }
            connected
        }
    };
    replace(call, &connected, &replacement)
}

/// Each launch around the caller must have granted the socket, or have made it.
fn check_file(call: &Call, file: &Held, own: &Mutex<OwnSockets>) -> nix::Result<()> {
    if !file.is_socket() {
        return Err(Errno::ECONNREFUSED);
    }
    let id = file.id()?;
    let maker = lock(own).maker_of(id);
    let is_allowed = call.layer.launches().all(|(launch, bounds)| {
        let is_its_own = maker.as_ref().is_some_and(|maker| maker.is_within(launch));
        is_its_own || bounds.grants_connecting(file, id)
    });
    if is_allowed {
        return Ok(());
    }
    // A program removes a stale socket of its own only if it is told that nothing listens there.
    Err(if is_stale(file) {
        Errno::ECONNREFUSED
    } else {
        Errno::EACCES
    })
}

/// Connecting a datagram socket sends nothing, and a server does not learn of it.
fn is_stale(file: &Held) -> bool {
    let attempt = || {
        let (family, style) = (socket::AddressFamily::Unix, socket::SockType::Datagram);
        let probe = socket::socket(family, style, SockFlag::SOCK_CLOEXEC, None)?;
        socket::connect(probe.as_raw_fd(), &UnixAddr::new(file.alias().as_str())?)
    };
    attempt() == Err(Errno::ECONNREFUSED)
}

/// Whether the server at the other end of `connected` is a process of `launch`.
fn serves(launch: &Layer, connected: &OwnedFd, layers: &Layers) -> bool {
    let server = getsockopt(connected, PeerCredentials).map(|peer| Pid::from_raw(peer.pid()));
    let layer = server.and_then(|server| layers.of_any(server));
    layer.is_ok_and(|layer| layer.is_within(launch))
}

fn dial(
    call: &Call,
    dead: &Socket,
    server: &UnixAddr,
    is_nonblocking: bool,
) -> nix::Result<OwnedFd> {
    let new = successor(dead)?;
    match call.act(|| socket::connect(new.as_raw_fd(), server)) {
        // The server's queue is full.
        Err(Errno::EAGAIN) if !is_nonblocking => {
            fcntl(&new, FcntlArg::F_SETFL(OFlag::empty()))?;
            waiting::connect(call, &new, server)?;
        }
        connected => connected?,
    }
    Ok(new)
}
