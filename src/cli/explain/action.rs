//! The kinds of access that `why` is asked about, and that `trace` lists.

use std::fmt;
use std::path::Path;

use clap::ValueEnum;
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use crate::base::resolve::{FileKind, Resolved};
use crate::model::Operation;

/// The value of `--op`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Action {
    Read,
    Write,
    Exec,
    Connect,
}

impl Action {
    /// The operation that the kernel sees when this is done to `target`.
    pub fn operation_on(self, target: &Resolved) -> Operation {
        match self {
            Self::Read if target.is_dir() => Operation::List,
            Self::Read => Operation::Read,
            Self::Write if target.is_device() || target.kind() == Some(FileKind::Pipe) => {
                Operation::Send
            }
            Self::Write => Operation::Write,
            Self::Exec => Operation::Execute,
            Self::Connect => Operation::Connect,
        }
    }

    /// Whether the file's own mode refuses this process, so that no grant would help. For a path
    /// that does not exist, the nearest directory above it counts.
    pub fn is_refused_by_mode(self, path: &Path) -> bool {
        let needed = match self {
            Self::Read => AccessFlags::R_OK,
            Self::Write | Self::Connect => AccessFlags::W_OK,
            Self::Exec => AccessFlags::X_OK,
        };
        for nearest in path.ancestors() {
            match access(nearest, needed) {
                Err(Errno::ENOENT) => {}
                answer => return answer == Err(Errno::EACCES),
            }
        }
        false
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Exec => "exec",
            Self::Connect => "connect",
        })
    }
}
