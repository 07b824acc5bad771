//! What this kernel, and whatever contains the launcher, can enforce.

use std::fmt;

use nix::errno::Errno;

use super::Caller;
use crate::model::Options;
use crate::sys::namespaces::NewNamespaces;
use crate::sys::rehearsal::{EndingChild, Rehearsal};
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

/// A check of the kernel that is under way. Trying namespaces takes a tenth of a launch, so a child
/// does it while the launcher checks the grant.
pub struct KernelCheck {
    max_abi: u32,
    /// The kinds of namespaces that are to be tried, from the best on.
    attempts: Vec<NewNamespaces>,
    /// The rehearsal of the first of those, or why none is tried.
    first: Result<Rehearsal, Namespaces>,
}

impl KernelCheck {
    pub fn start(options: &Options, caller: &Caller, network: NetworkNamespace) -> Self {
        let mut attempts = Vec::new();
        let first = if caller.is_nested() {
            Err(Namespaces::Nested)
        } else if options.no_namespaces {
            Err(Namespaces::SwitchedOff)
        } else {
            attempts = ways_into_namespaces(network);
            Rehearsal::start(attempts[0]).map_err(Namespaces::Refused)
        };
        Self {
            max_abi: options.max_abi.unwrap_or(NEWEST_ABI).min(NEWEST_ABI),
            attempts,
            first,
        }
    }

    pub fn finish(self) -> Result<Kernel, KernelError> {
        let mut kernel = Kernel {
            abi: landlock_abi()?.min(self.max_abi),
            namespaces: Namespaces::SwitchedOff,
            has_network_namespace: false,
            rehearsal: None,
        };
        let found = self
            .first
            .and_then(|first| first_that_works(first, self.attempts));
        match found {
            Ok((entered, child)) => {
                kernel.namespaces = match entered.user {
                    true => Namespaces::ThroughUserNamespace,
                    false => Namespaces::AsRoot,
                };
                kernel.has_network_namespace = entered.network;
                kernel.rehearsal = Some(child);
            }
            Err(unusable) => kernel.namespaces = unusable,
        }
        tracing::debug!(
            "Landlock ABI {}; namespaces: {}",
            kernel.abi,
            kernel.namespaces
        );
        Ok(kernel)
    }
}

impl Kernel {
    pub fn check(
        options: &Options,
        caller: &Caller,
        network: NetworkNamespace,
    ) -> Result<Self, KernelError> {
        KernelCheck::start(options, caller, network).finish()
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
/// ones in a user namespace. The broker can stand in for a network namespace, and the others are
/// still worth having without one.
fn ways_into_namespaces(network: NetworkNamespace) -> Vec<NewNamespaces> {
    let mut ways = Vec::new();
    let with_network = (network == NetworkNamespace::Needed).then_some(true);
    for network in with_network.into_iter().chain([false]) {
        let as_root = NewNamespaces {
            user: false,
            ipc: true,
            network,
        };
        if capabilities::may_mount() {
            ways.push(as_root);
        }
        ways.push(NewNamespaces {
            user: true,
            ..as_root
        });
    }
    ways
}

/// `first` is the rehearsal of the first of `ways`. The error is the one that the last has met.
fn first_that_works(
    first: Rehearsal,
    ways: Vec<NewNamespaces>,
) -> Result<(NewNamespaces, EndingChild), Namespaces> {
    let mut started = Some(first);
    let mut failure = Errno::EPERM;
    for way in ways {
        let rehearsal = started.take().map_or_else(|| Rehearsal::start(way), Ok);
        match rehearsal.and_then(Rehearsal::finish) {
            Ok(child) => return Ok((way, child)),
            Err(errno) => failure = errno,
        }
    }
    Err(Namespaces::Refused(failure))
}
