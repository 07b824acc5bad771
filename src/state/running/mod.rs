//! Which processes of a launch are still running.
//!
//! A launch gives its process a `mark` that no descendant can shed. `search` looks for that mark in
//! the `process_table`.

pub mod family;
mod mark;
mod process_table;
mod search;
mod sockets;

use std::{fmt, io};

use crate::base::os_text::OsText;
pub use mark::Mark;
pub use process_table::{check_pid_namespace, listed_pids, start_time};
pub use search::processes_of;
pub use sockets::is_held_outside_launches;

/// Linux ignores this limit too. The broker keeps in it which nested launch a process belongs to.
pub const LAYER_LIMIT: libc::c_int = libc::RLIMIT_RSS as libc::c_int;

#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    /// The process chooses this itself. It is `?` if /proc hides the process.
    pub name: OsText,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (pid {})", self.name, self.pid)
    }
}

/// None of these means that nothing is running.
#[derive(Debug, thiserror::Error)]
pub enum RunningError {
    #[error("cannot tell whether a launch is still running: cannot read {path}: {cause}")]
    Unreadable { path: OsText, cause: io::Error },
    #[error(
        "cannot tell whether a launch is still running: /proc belongs to another pid namespace; \
         mount this one's"
    )]
    ForeignProc,
    #[error(
        "cannot tell whether a launch is still running: processes start and end faster than they \
         can be examined; try again"
    )]
    TooFast,
}
