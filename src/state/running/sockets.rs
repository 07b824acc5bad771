//! Whether a socket belongs to the user's own programs, and not to a command.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::geteuid;

use super::{RunningError, listed_pids};
use crate::base::files;
use crate::sys::queries;

/// Whether a process of the user's that is in no launch has the socket `inode` open.
///
/// A command can hide its own descriptors, so it would prove nothing that no command has this one.
pub fn is_held_outside_launches(inode: u64) -> Result<bool, RunningError> {
    let socket = format!("socket:[{inode}]");
    // A server is seldom among the oldest processes.
    for pid in listed_pids()?.into_iter().rev() {
        // The mark of a launch is a soft limit below the hard one.
        let is_unmarked = || queries::lock_limit(pid).is_ok_and(|limit| limit.soft == limit.hard);
        let dir = format!("/proc/{pid}/fd");
        let dir = Path::new(&dir);
        if !dir
            .metadata()
            .is_ok_and(|meta| meta.uid() == geteuid().as_raw())
            || !is_unmarked()
        {
            continue;
        }
        let mut targets = files::entries(dir).filter_map(|entry| entry.path().read_link().ok());
        if targets.any(|target| target.as_os_str() == socket.as_str()) && is_unmarked() {
            return Ok(true);
        }
    }
    Ok(false)
}
