//! What this kernel, and whatever contains the launcher, can enforce.

use std::fmt;

use nix::errno::Errno;

use super::Caller;
use crate::model::Options;
use crate::sys::namespaces::NewNamespaces;
use crate::sys::rehearsal::{EndingChild, rehearse};
use crate::sys::{capabilities, queries};

/// The newest ABI that the `landlock` crate knows.
const NEWEST_ABI: u32 = 10;

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    #[error(
        "this kernel has no Landlock; use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK"
    )]
    NoLandlock,
    #[error("Landlock is switched off; add `landlock` to the kernel's `lsm=` boot parameter")]
    LandlockOff,
    #[error(
        "Landlock is blocked ({0}), most likely by a container's seccomp profile; allow the three \
         landlock_* system calls"
    )]
    LandlockBlocked(Errno),
}

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// The Landlock ABI to use, which `--max-abi` may have lowered.
    pub abi: u32,
    pub namespaces: Namespaces,
    /// The launch needs a network namespace, and can make one.
    pub has_network_namespace: bool,
    /// The child that showed that namespaces work.
    pub rehearsal: Option<EndingChild>,
}

/// How a launch can make namespaces, or why it cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Namespaces {
    /// With root's own capabilities.
    AsRoot,
    ThroughUserNamespace,
    /// Nothing can be mounted under the outer launch's Landlock rules.
    Nested,
    SwitchedOff,
    Refused(Errno),
}

impl Namespaces {
    pub fn are_usable(self) -> bool {
        matches!(self, Self::AsRoot | Self::ThroughUserNamespace)
    }
}

impl fmt::Display for Namespaces {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AsRoot => f.write_str("as root"),
            Self::ThroughUserNamespace => f.write_str("through a user namespace"),
            Self::Nested => f.write_str("inside another launch, whose own stay in force"),
            Self::SwitchedOff => f.write_str("--no-namespaces"),
            Self::Refused(errno) => write!(f, "this host refuses them: {errno:?}"),
        }
    }
}

/// Whether a launch needs a network namespace as well as the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkNamespace {
    Needed,
    NotNeeded,
}

impl Kernel {
    pub fn check(
        options: &Options,
        caller: &Caller,
        network: NetworkNamespace,
    ) -> Result<Self, KernelError> {
        let limit = options.max_abi.unwrap_or(NEWEST_ABI).min(NEWEST_ABI);
        let abi = landlock_abi()?.min(limit);
        let mut has_network_namespace = network == NetworkNamespace::Needed;
        let (namespaces, rehearsal) = if caller.is_nested() {
            (Namespaces::Nested, None)
        } else if options.no_namespaces {
            (Namespaces::SwitchedOff, None)
        } else {
            let mut found = find_way_into_namespaces(network);
            if found.is_err() && has_network_namespace {
                // The broker can stand in for that one, and the others are still worth having.
                has_network_namespace = false;
                found = find_way_into_namespaces(NetworkNamespace::NotNeeded);
            }
            match found {
                Ok((namespaces, child)) => (namespaces, Some(child)),
                Err(errno) => (Namespaces::Refused(errno), None),
            }
        };
        tracing::debug!("Landlock ABI {abi}; namespaces: {namespaces}");
        Ok(Self {
            abi,
            namespaces,
            has_network_namespace: has_network_namespace && namespaces.are_usable(),
            rehearsal,
        })
    }

    pub fn why_no_network_namespace(&self) -> String {
        if self.namespaces.are_usable() {
            return "this host refuses that kind".to_owned();
        }
        self.namespaces.to_string()
    }

    /// This must come before exec, or the command would have a child that it did not start.
    pub fn wait_for_rehearsal(&self) {
        if let Some(child) = self.rehearsal {
            child.wait();
        }
    }
}

/// The kernel's own Landlock ABI, whatever `--max-abi` says.
pub fn landlock_abi() -> Result<u32, KernelError> {
    queries::landlock_abi().map_err(|errno| match errno {
        Errno::ENOSYS => KernelError::NoLandlock,
        Errno::EOPNOTSUPP => KernelError::LandlockOff,
        other => KernelError::LandlockBlocked(other),
    })
}

/// Root tries its own capabilities first. A container may refuse those mounts, and yet allow the
/// ones in a user namespace.
fn find_way_into_namespaces(network: NetworkNamespace) -> nix::Result<(Namespaces, EndingChild)> {
    let as_root = NewNamespaces {
        user: false,
        ipc: true,
        network: network == NetworkNamespace::Needed,
    };
    if capabilities::may_mount()
        && let Ok(child) = rehearse(as_root)
    {
        return Ok((Namespaces::AsRoot, child));
    }
    let child = rehearse(NewNamespaces {
        user: true,
        ..as_root
    })?;
    Ok((Namespaces::ThroughUserNamespace, child))
}
