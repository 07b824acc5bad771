//! What a failed system call was trying to do.

mod guarded;
mod paths;
mod peers;

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::cli::explain::Action;
use crate::model::Guarantee;
use crate::sys::ptrace::FailedCall;

/// Paths are absolute, but not resolved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Intent {
    UsePath(Action, PathBuf),
    /// To make or remove this entry of a directory.
    ChangeEntry(PathBuf),
    /// To rename or link a file, where the kernel has said that this crosses devices.
    Reparent {
        from: PathBuf,
        to: PathBuf,
    },
    ChangeOwner,
    /// To run this 32-bit program.
    Run32Bit(PathBuf),
    Reach(SocketAddr),
    MakeVsock,
    /// Something that has no name to grant, and that a guarantee stands against.
    Guarded {
        guarantee: Guarantee,
        what: &'static str,
    },
}

/// There are none unless the sandbox can answer this call with this error.
pub fn intents(call: &FailedCall) -> Vec<Intent> {
    if call.is_32_bit {
        let program = fs::read_link(format!("/proc/{}/exe", call.thread));
        return vec![Intent::Run32Bit(program.unwrap_or_else(|_| "?".into()))];
    }
    let mut intents = paths::intents(call);
    intents.extend(peers::intent(call));
    intents.extend(guarded::intent(call));
    intents
}
