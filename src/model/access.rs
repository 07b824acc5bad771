//! What can be granted, and what a command can try to do.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What is granted on a path and everything beneath it. The strongest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Write,
    /// Read and execute.
    Read,
    /// Read, write and control device files.
    Device,
    /// Connect to one Unix socket.
    Socket,
    /// See the names in a directory.
    List,
}

/// One thing that a command can try to do with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    List,
    Read,
    Execute,
    /// Decide what lies at a path: rewrite a file, or make, remove or rename an entry.
    Write,
    /// Write to a device or a named pipe. That changes no file, so no read-only mount stops it.
    Send,
    /// Use the ioctls of a device.
    Control,
    /// Connect to a Unix socket that was made outside the launch.
    Connect,
}

impl Operation {
    pub const ALL: [Self; 7] = [
        Self::List,
        Self::Read,
        Self::Execute,
        Self::Write,
        Self::Send,
        Self::Control,
        Self::Connect,
    ];
}

impl Access {
    pub fn is_stronger_than(self, other: Self) -> bool {
        self < other
    }

    /// Whether this access allows `operation`, whoever has granted it.
    pub fn allows(self, operation: Operation) -> bool {
        use Operation::{Connect, Control, Execute, List, Read, Send, Write};
        match self {
            Self::Write => matches!(operation, List | Read | Execute | Write | Send),
            Self::Read => matches!(operation, List | Read | Execute),
            Self::Device => matches!(operation, List | Read | Send | Control),
            Self::Socket => operation == Connect,
            Self::List => operation == List,
        }
    }

    /// The operation that tells this access from the weaker ones. Reading does not, since a grant
    /// of a device allows that too.
    pub fn defining_operation(self) -> Operation {
        match self {
            Self::Write => Operation::Write,
            Self::Read => Operation::Execute,
            Self::Device => Operation::Control,
            Self::Socket => Operation::Connect,
            Self::List => Operation::List,
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Write => "write",
            Self::Read => "read",
            Self::Device => "device",
            Self::Socket => "socket",
            Self::List => "list",
        })
    }
}
