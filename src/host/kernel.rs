//! What this kernel, and whatever contains the launcher, can enforce.

use std::fmt;
use std::io;
use std::path::Path;

use nix::errno::Errno;

use super::Caller;
use crate::model::Options;
use crate::sys::mount::{self, BindMode};
use crate::sys::namespaces::{self, NewNamespaces};
use crate::sys::process::Trial;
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

/// Finds out whether namespaces work by rehearsing them in a child process. Ubuntu lets a process
/// enter a namespace and then denies everything in it, and there is no way back out.
///
/// The child runs while the launcher reads policies and checks paths.
pub struct KernelCheck {
    max_abi: Option<u32>,
    expected: Namespaces,
    rehearsal: Option<Trial>,
}

impl KernelCheck {
    pub fn start(options: &Options, caller: &Caller) -> Self {
        let expected = if caller.is_nested() {
            Namespaces::Nested
        } else if options.no_namespaces {
            Namespaces::SwitchedOff
        } else if capabilities::may_mount() {
            Namespaces::AsRoot
        } else {
            Namespaces::ThroughUserNamespace
        };
        let mut rehearsal = None;
        if expected.are_usable() {
            rehearsal = Some(start_rehearsal(expected, NetworkNamespace::NotNeeded));
        }
        Self {
            max_abi: options.max_abi,
            expected,
            rehearsal,
        }
    }

    pub fn finish(self, network: NetworkNamespace) -> Result<Kernel, KernelError> {
        let namespaces = match self.rehearsal {
            Some(rehearsal) => conclude(rehearsal, self.expected, network),
            None => self.expected,
        };
        let limit = self.max_abi.unwrap_or(NEWEST_ABI).min(NEWEST_ABI);
        let abi = landlock_abi()?.min(limit);
        tracing::debug!("Landlock ABI {abi}; namespaces: {namespaces}");
        Ok(Kernel { abi, namespaces })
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

fn conclude(rehearsal: Trial, expected: Namespaces, network: NetworkNamespace) -> Namespaces {
    let mut namespaces = expected;
    let mut outcome = rehearsal.outcome();
    if outcome.is_ok() && network == NetworkNamespace::Needed {
        outcome = start_rehearsal(namespaces, network).outcome();
    }
    // A container may refuse root's own mounts, and yet allow those in a user namespace.
    if outcome.is_err() && namespaces == Namespaces::AsRoot {
        namespaces = Namespaces::ThroughUserNamespace;
        outcome = start_rehearsal(namespaces, network).outcome();
    }
    match outcome {
        Ok(()) => namespaces,
        Err(errno) => Namespaces::Refused(errno),
    }
}

fn start_rehearsal(namespaces: Namespaces, network: NetworkNamespace) -> Trial {
    let new = NewNamespaces {
        user: namespaces == Namespaces::ThroughUserNamespace,
        ipc: true,
        network: network == NetworkNamespace::Needed,
    };
    Trial::start(|| rehearse(new))
}

/// Makes one of each kind of call that the sandbox makes.
fn rehearse(new: NewNamespaces) -> io::Result<()> {
    namespaces::enter(new)?;
    mount::switch_root(BindMode::ReadOnly)?;
    mount::private_terminals()?;
    mount::tmpfs(Path::new("/dev"))
}
