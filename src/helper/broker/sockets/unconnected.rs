//! The sockets that the broker has given to the command, and that have not connected yet.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::socket::{AddressFamily, SockType};
use nix::sys::stat::{FileStat, Mode, SFlag, fstat, stat};

use crate::helper::broker::call::Call;
use crate::helper::broker::lock;
use crate::helper::broker::lookup::is_kind;
use crate::helper::broker::recent::Recent;
use crate::sys::notify::Slot;

/// The broker does not learn that a socket has been closed, so it keeps only the latest.
const MAX_SOCKETS: usize = 16_384;
const MAX_TWINS: usize = 64;

/// The number of a socket's inode.
pub type Inode = u64;

#[derive(Clone, Copy)]
pub struct Kind {
    pub family: AddressFamily,
    pub style: SockType,
}

pub struct Unconnected {
    kinds: Mutex<Recent<Inode, Kind>>,
    /// The broker's own descriptors for the same sockets. Containers allow no other way to get one.
    twins: Mutex<Recent<Inode, OwnedFd>>,
}

/// The socket that a call names.
pub struct Socket {
    pub inode: Inode,
    pub kind: Kind,
    /// A program may set this before `bind`, to choose the mode of the socket's file.
    pub mode: Mode,
    /// It has the options that the command has set.
    pub twin: Option<OwnedFd>,
}

impl Unconnected {
    pub fn new() -> Self {
        Self {
            kinds: Mutex::new(Recent::new(MAX_SOCKETS)),
            twins: Mutex::new(Recent::new(MAX_TWINS)),
        }
    }

    pub fn add(&self, kind: Kind, socket: impl AsFd) -> nix::Result<Inode> {
        let inode = fstat(socket)?.st_ino;
        lock(&self.kinds).insert(inode, kind);
        Ok(inode)
    }

    pub fn add_with_twin(&self, kind: Kind, socket: OwnedFd) -> nix::Result<()> {
        let inode = self.add(kind, &socket)?;
        lock(&self.twins).insert(inode, socket);
        Ok(())
    }

    /// The call's socket, if it is one of these. Its twin is given out only once.
    pub fn find(&self, call: &Call) -> nix::Result<Option<Socket>> {
        let found = stat_of(call)?;
        let inode = found.st_ino;
        let Some(&kind) = lock(&self.kinds).get(&inode) else {
            return Ok(None);
        };
        Ok(Some(Socket {
            inode,
            kind,
            mode: Mode::from_bits_truncate(found.st_mode),
            twin: lock(&self.twins).remove(&inode),
        }))
    }

    pub fn forget(&self, inode: Inode) {
        lock(&self.kinds).remove(&inode);
        lock(&self.twins).remove(&inode);
    }
}

/// The inode of the socket in a call's first argument.
pub fn inode_of(call: &Call) -> nix::Result<Inode> {
    Ok(stat_of(call)?.st_ino)
}

fn stat_of(call: &Call) -> nix::Result<FileStat> {
    let path = call.proc_path(&format!("fd/{}", call.int(0)));
    let found = stat(path.as_str()).map_err(|_| Errno::EBADF)?;
    // An `O_PATH` descriptor of a socket's file is of the same kind, and its number could be chosen.
    let is_socket = is_kind(&found, SFlag::S_IFSOCK) && Some(found.st_dev) == *SOCKET_DEVICE;
    is_socket.then_some(found).ok_or(Errno::ENOTSOCK)
}

/// The device on which the kernel keeps the inodes of all sockets.
static SOCKET_DEVICE: std::sync::LazyLock<Option<u64>> = std::sync::LazyLock::new(|| {
    let (socket, _) = std::os::unix::net::UnixStream::pair().ok()?;
    Some(fstat(socket).ok()?.st_dev)
});

/// Where a socket goes that is to replace the one in the call's first argument.
pub struct Replacement {
    pub slot: Slot,
    pub is_nonblocking: bool,
}

impl Replacement {
    pub fn of(call: &Call) -> nix::Result<Self> {
        let flags = call.flags_of(call.int(0))?;
        Ok(Self {
            slot: Slot {
                number: Some(call.int(0)),
                closes_on_exec: flags.contains(OFlag::O_CLOEXEC),
            },
            is_nonblocking: flags.contains(OFlag::O_NONBLOCK),
        })
    }
}
