//! The promises that a launch makes.
//!
//! `build.rs` includes this file, so it may import nothing from the crate.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The first Landlock ABI that controls truncation.
pub const ABI_TRUNCATE: u32 = 3;
/// The first Landlock ABI that keeps signals and abstract sockets inside.
pub const ABI_SCOPES: u32 = 6;
/// The first Landlock ABI that controls Unix sockets by their path.
pub const ABI_SOCKETS: u32 = 9;

/// `plan/guarantees.rs` says which of these a host can enforce, and `sandbox/` enforces them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Guarantee {
    /// Only granted files can be read, written or run.
    Files,
    /// Modes, owners, times and extended attributes can be changed only in a writable grant.
    Metadata,
    /// Protected paths are read-only, and hidden ones unreadable.
    Protect,
    /// Unix sockets outside the grant cannot be reached.
    Sockets,
    /// Outside processes cannot be signalled, or given other limits or priorities.
    Signals,
    /// Outside System V objects, message queues and keyrings cannot be reached.
    Ipc,
    /// Input cannot be pushed into the terminal.
    Terminal,
    /// The command has no capabilities, and can gain none.
    Privileges,
    /// The network is closed, or limited to an allowlist.
    Network,
    /// The command has placeholders, and the real keys stay outside.
    Credentials,
}

impl Guarantee {
    pub const ALL: [Self; 10] = [
        Self::Files,
        Self::Metadata,
        Self::Protect,
        Self::Sockets,
        Self::Signals,
        Self::Ipc,
        Self::Terminal,
        Self::Privileges,
        Self::Network,
        Self::Credentials,
    ];

    /// The guarantees that every launch lists, and that `--strict` requires. The others are listed
    /// only when something asks for them.
    pub fn defaults() -> impl Iterator<Item = Self> {
        let is_default = |name: &Self| !matches!(name, Self::Network | Self::Credentials);
        Self::ALL.into_iter().filter(is_default)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Metadata => "metadata",
            Self::Protect => "protect",
            Self::Sockets => "sockets",
            Self::Signals => "signals",
            Self::Ipc => "ipc",
            Self::Terminal => "terminal",
            Self::Privileges => "privileges",
            Self::Network => "network",
            Self::Credentials => "credentials",
        }
    }
}

impl fmt::Display for Guarantee {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub enforced: bool,
    /// How the guarantee is enforced, or why it is not.
    pub detail: String,
}

impl Status {
    pub fn enforced(how: impl Into<String>) -> Self {
        Self {
            enforced: true,
            detail: how.into(),
        }
    }

    pub fn not_enforced(why: impl Into<String>) -> Self {
        Self {
            enforced: false,
            detail: why.into(),
        }
    }
}

/// The sandbox is built from this table, so what is reported and what is applied cannot differ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guarantees(pub BTreeMap<Guarantee, Status>);

impl Guarantees {
    pub fn holds(&self, guarantee: Guarantee) -> bool {
        self.0.get(&guarantee).is_some_and(|status| status.enforced)
    }
}
