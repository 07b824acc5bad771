//! Ending the helpers that write to the audit log, so that a supervisor's line is the last one.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// Only a helper that someone has stopped takes this long to end.
const PATIENCE: Duration = Duration::from_secs(2);

/// The supervisor's end of a pair of sockets. Each of those helpers has the other, and ends at once
/// when that can be read.
pub struct Leash(UnixStream);

impl Leash {
    /// Returns the helpers' end too, which no other process may keep.
    pub(super) fn new() -> io::Result<(Self, UnixStream)> {
        let (own, helpers) = UnixStream::pair()?;
        own.set_read_timeout(Some(PATIENCE))?;
        Ok((Self(own), helpers))
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Returns when they have all ended, which closes their end.
    pub fn end_helpers(mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
        let _ = self.0.read(&mut [0]);
    }
}
