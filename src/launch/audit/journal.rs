//! Sending records to journald, in its own protocol.
//!
//! A record is one datagram with a `NAME=value` line for each field. One that is too large for that
//! is passed as a sealed file in memory.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::time::Duration;

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::base::files::{open_exact, path_to_open};
use crate::sys::descriptors;

/// A journal that takes no record for this long counts as one that cannot be written.
const PATIENCE: Duration = Duration::from_secs(10);

/// Journald limits the rate of each of these by itself. So a command that has the proxy send many
/// records does not get the last one dropped.
#[derive(Clone, Copy)]
pub enum Priority {
    Warning = 4,
    Info = 6,
}

pub struct Journal(UnixDatagram);

impl Journal {
    /// Connects to the socket at resolved `path`. The connection still works once the process is
    /// confined, and the command does not inherit it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        socket.connect(path_to_open(&open_exact(path)?))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self(socket))
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Neither `json` nor `run` holds a newline, so nothing in them can pass for another field.
    pub fn send(&self, json: &str, run: &str, priority: Priority) -> io::Result<()> {
        let priority = priority as u8;
        let record = format!(
            "MESSAGE={json}\nPRIORITY={priority}\nSYSLOG_IDENTIFIER=inbounds\nINBOUNDS_RUN={run}\n"
        );
        let sent = match self.0.send(record.as_bytes()) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EMSGSIZE | libc::ENOBUFS)) => {
                self.send_as_file(&record)
            }
            sent => sent.map(drop),
        };
        sent.map_err(|cause| match cause.kind() {
            io::ErrorKind::WouldBlock => io::Error::other("journald does not answer"),
            _ => cause,
        })
    }

    fn send_as_file(&self, record: &str) -> io::Result<()> {
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let mut file = File::from(memfd_create("inbounds-record", flags)?);
        file.write_all(record.as_bytes())?;
        let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_WRITE;
        fcntl(&file, FcntlArg::F_ADD_SEALS(seals | SealFlag::F_SEAL_SEAL))?;
        descriptors::send_with(&self.0, &[], file.as_fd())
    }
}
