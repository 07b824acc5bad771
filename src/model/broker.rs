//! What the broker does for a launch, and the bounds within which it does so.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{GrantedPath, Guarantee, ProtectedPath};
use crate::base::os_text::OsText;

/// One kind of system call that the broker answers. `sandbox/seccomp/traps.rs` lists the calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Duty {
    /// Making, binding and connecting Unix sockets.
    Sockets,
    /// Renaming and linking sockets, in directories where Landlock must refuse that.
    SocketMoves,
    /// Making and connecting TCP sockets.
    Network,
    /// Using System V objects.
    SystemV,
    /// Changing the limits and priorities of a process that is named by its id.
    Priorities,
    Signals,
    /// Changing modes, owners, times and extended attributes.
    Metadata,
    /// Writing in the grants that hold a protected path.
    Writes,
}

pub type Duties = BTreeSet<Duty>;

impl fmt::Display for Duty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Sockets => "sockets",
            Self::SocketMoves => "socket-moves",
            Self::Network => "network",
            Self::SystemV => "system-v",
            Self::Priorities => "priorities",
            Self::Signals => "signals",
            Self::Metadata => "metadata",
            Self::Writes => "writes",
        })
    }
}

/// Where the broker stands in the tree of processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Position {
    /// It is no relative of the command, which keeps the launcher's pid.
    Beside,
    /// It is the command's parent, and the launcher stays as its own parent.
    Parent,
    /// It belongs to the outermost launch. The command keeps the launcher's pid.
    Outer,
}

impl Position {
    pub fn place(self) -> &'static str {
        match self {
            Self::Beside => "beside the command",
            Self::Parent => "as a parent, for Yama",
            Self::Outer => "the outer launch's",
        }
    }
}

/// What it says of the pid does not hold for a supervised launch.
impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.place())?;
        f.write_str(match self {
            Self::Beside => ", which keeps the launcher's pid",
            Self::Parent => ", so the command has a pid of its own",
            Self::Outer => "; the command keeps the launcher's pid",
        })
    }
}

/// This is part of a launch's report, which is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokerReport {
    pub position: Position,
    /// The calls that this launch leaves to the broker.
    pub duties: Duties,
}

/// git makes most of its files in this directory of a repository, and runs nothing from there.
pub const FREE_DIR: &str = "objects";

/// What the broker may do for the processes of one launch. A nested launch sends its own to the
/// broker, which then acts only within those of every launch around the caller.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    /// The guarantees that the launch has reported as enforced.
    pub guarantees: Vec<Guarantee>,
    /// The grants that allow writing or connecting.
    pub grants: Vec<GrantedPath>,
    /// The paths that the broker keeps from changing.
    pub protected: Vec<ProtectedPath>,
    /// The writable grants in which Landlock lets the command write nothing by itself.
    pub withheld: Vec<OsText>,
    /// The directories within those that the command can write by itself after all.
    pub free: Vec<OsText>,
    /// No file in this directory may get a second name outside it.
    #[serde(default)]
    pub shared_cache: Option<OsText>,
    /// The launch has no IPC namespace, so the broker tells its System V objects from others.
    pub shares_system_v: bool,
}
