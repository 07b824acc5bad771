//! The Unix sockets that the launch has bound itself, and which of its layers has bound each.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent};

use super::unconnected::Kind;
use crate::helper::broker::layers::Layer;
use crate::helper::broker::lookup::{FileId, Held};
use crate::helper::broker::recent::Recent;

/// Each entry takes a descriptor, so each table has at most this many, and at most a quarter of what
/// the broker may open.
const MAX_ENTRIES: u64 = 4096;

/// Sockets of different types can have the same abstract name.
type AbstractName = (Vec<u8>, libc::c_int);

pub struct OwnSockets {
    /// Each file is kept open, so that its inode's number goes to no outside socket.
    files: Recent<FileId, (Held, Arc<Layer>)>,
    names: Recent<AbstractName, (Watched, Arc<Layer>)>,
}

impl OwnSockets {
    pub fn new(descriptor_limit: u64) -> Self {
        let capacity = MAX_ENTRIES.min(descriptor_limit / 4) as usize;
        Self {
            files: Recent::new(capacity),
            names: Recent::new(capacity),
        }
    }

    pub fn add_file(&mut self, file: Held, maker: &Arc<Layer>) -> nix::Result<()> {
        let is_linked = |file: &Held| file.stat().is_ok_and(|found| found.st_nlink > 0);
        self.files.retain(|(file, _)| is_linked(file));
        self.files.insert(file.id()?, (file, Arc::clone(maker)));
        Ok(())
    }

    pub fn maker_of(&mut self, file: FileId) -> Option<Arc<Layer>> {
        self.files.get(&file).map(|(_, maker)| Arc::clone(maker))
    }

    pub fn add_name(
        &mut self,
        name: &[u8],
        kind: Kind,
        socket: &OwnedFd,
        maker: &Arc<Layer>,
    ) -> nix::Result<()> {
        self.names.retain(|(socket, _)| socket.is_open());
        let key = (name.to_vec(), kind.style as libc::c_int);
        let entry = (Watched::new(socket)?, Arc::clone(maker));
        self.names.insert(key, entry);
        Ok(())
    }

    /// Whether a socket that `launch` has bound to abstract `name` is still open. No other can have
    /// the name until it is closed.
    pub fn holds_name(&mut self, name: &[u8], kind: Kind, launch: &Layer) -> bool {
        let found = self.names.get(&(name.to_vec(), kind.style as libc::c_int));
        found.is_some_and(|(socket, maker)| maker.is_within(launch) && socket.is_open())
    }
}

/// An epoll instance lists a socket for as long as anyone has it open, and does not keep it open.
struct Watched(Epoll);

impl Watched {
    fn new(socket: &OwnedFd) -> nix::Result<Self> {
        let watcher = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        watcher.add(socket, EpollEvent::empty())?;
        Ok(Self(watcher))
    }

    fn is_open(&self) -> bool {
        let listing = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.0.0.as_raw_fd()));
        listing.is_ok_and(|listing| listing.contains("\ntfd:"))
    }
}
