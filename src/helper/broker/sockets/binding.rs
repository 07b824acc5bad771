//! Binding a Unix socket. It listens before the command gets it, so that it can never connect.

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{self, Backlog, SockFlag, UnixAddr, getsockname, getsockopt};
use nix::sys::stat::fchmod;
use nix::unistd::{Pid, chdir, fchdir};

use super::unconnected::{Kind, Replacement, Socket};
use super::unix::{Name, replace, successor};
use super::{Address, Sockets};
use crate::helper::broker::call::Call;
use crate::helper::broker::files::{may_make_file, mode_in};
use crate::helper::broker::layers::on_new_thread;
use crate::helper::broker::lookup::{Entry, Held, Lookup, Named};
use crate::helper::broker::{Outcome, errno_of};
use crate::sandbox::landlock::Ruleset;

/// File systems take their times from a clock that can be this far behind.
const CLOCK_LAG: Duration = Duration::from_millis(20);

pub fn bind(call: &Call, dead: &Socket, address: &Address, sockets: &Sockets) -> Outcome {
    let replacement = Replacement::of(call)?;
    let new = successor(dead)?;
    match Name::of(address)? {
        Name::Path(path) => {
            let start = libc::AT_FDCWD;
            bind_to_path(call, dead, &new, &Named { start, path }, sockets)?;
        }
        Name::Abstract(name) => {
            bind_to_name(
                call,
                dead.kind,
                &new,
                &UnixAddr::new_abstract(&name)?,
                sockets,
            )?;
        }
        Name::Unnamed => bind_to_name(call, dead.kind, &new, &UnixAddr::new_unnamed(), sockets)?,
    }
    // A client may bind before it connects. It then gets another socket, which has no name.
    sockets.unconnected.forget(dead.inode);
    sockets.unconnected.add(dead.kind, &new)?;
    replace(call, &new, &replacement)
}

fn bind_to_name(
    call: &Call,
    kind: Kind,
    new: &OwnedFd,
    address: &UnixAddr,
    sockets: &Sockets,
) -> nix::Result<()> {
    call.act(|| socket::bind(new.as_raw_fd(), address))?;
    socket::listen(new, Backlog::MAXCONN)?;
    let bound: UnixAddr = getsockname(new.as_raw_fd())?;
    let name = bound.as_abstract().ok_or(Errno::EINVAL)?;
    sockets.own().add_name(name, kind, new, &call.layer)
}

fn bind_to_path(
    call: &Call,
    dead: &Socket,
    new: &OwnedFd,
    named: &Named,
    sockets: &Sockets,
) -> nix::Result<()> {
    let entry = Lookup::new(call).entry(named)?;
    if !may_make_file(call, &entry) {
        let exists = entry.dir.child(&entry.name).is_ok();
        return Err(if exists {
            Errno::EADDRINUSE
        } else {
            Errno::EACCES
        });
    }
    fchmod(new, mode_in(call, &entry.dir, dead.mode)?)?;
    let current_dir = Lookup::new(call).descriptor(libc::AT_FDCWD)?;

    // Each `connect` takes this lock too, and so never finds the file before it is known as the
    // launch's own. The lock also covers the broker's current directory.
    let mut own = sockets.own();
    let began = SystemTime::now();
    let bound = make_file(call, new, &entry, &named.path, &current_dir);
    chdir("/")?;
    bound?;
    socket::listen(new, Backlog::MAXCONN)?;

    let Ok(file) = entry.dir.child(&entry.name) else {
        return Ok(());
    };
    let (id, mut launches) = (file.id()?, call.layer.bounds());
    let is_granted = file.is_socket() && launches.all(|each| each.grants_connecting(&file, id));
    if !is_granted && is_new(&file, began) && leads_to(&file, new, dead.kind)? {
        own.add_file(file, &call.layer)?;
    }
    Ok(())
}

/// Programs ask a socket for its name and pass that on, so it is bound by the caller's own `path` if
/// that is safe. The kernel then looks the path up anew, and the command may have changed a link in
/// it. So the thread that binds can make a socket only beneath the directory that was checked.
fn make_file(
    call: &Call,
    new: &OwnedFd,
    entry: &Entry,
    path: &OsStr,
    current_dir: &Held,
) -> nix::Result<()> {
    // The way to a protected path cannot change, if it has no link in it.
    let mut launches = call.layer.bounds();
    let is_safe = path == entry.place.as_os_str()
        || !launches.any(|bounds| bounds.leads_to_protected(&entry.dir_place));
    let bind_from = |dir: &Held, path: &OsStr| {
        fchdir(dir)?;
        socket::bind(new.as_raw_fd(), &UnixAddr::new(path)?)
    };
    call.act(|| {
        on_new_thread(|| {
            let ruleset = Ruleset::for_binding_in(&entry.dir);
            ruleset.and_then(Ruleset::restrict).or(Err(Errno::EACCES))?;
            if is_safe && bind_from(current_dir, path).is_ok() {
                return Ok(());
            }
            // This also serves a path through /proc/self, which means something else here.
            bind_from(&entry.dir, &entry.name)
        })
    })
}

/// The command may have put an outside socket at the name already. If that is an older one, it is
/// not even connected to in order to find out.
fn is_new(file: &Held, began: SystemTime) -> bool {
    match std::fs::metadata(file.alias()).and_then(|found| found.created()) {
        Ok(created) => created + CLOCK_LAG >= began,
        // This file system does not say.
        Err(_) => true,
    }
}

/// Whether a connection to `file` arrives at `listener`.
fn leads_to(file: &Held, listener: &OwnedFd, kind: Kind) -> nix::Result<bool> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let probe = socket::socket(kind.family, kind.style, flags, None)?;
    if socket::connect(probe.as_raw_fd(), &UnixAddr::new(file.alias().as_str())?).is_err() {
        return Ok(false);
    }
    let listener = UnixListener::from(listener.try_clone().map_err(errno_of)?);
    while let Ok((arrived, _)) = listener.accept() {
        if getsockopt(&arrived, PeerCredentials)?.pid() == Pid::this().as_raw() {
            return Ok(true);
        }
    }
    Ok(false)
}
