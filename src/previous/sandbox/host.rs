//! What this kernel, and whatever contains us, can enforce.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;

use super::namespaces::Rehearsal;
use super::privileges;
use crate::previous::cli::Options;
use crate::previous::error::{Result, refuse};

/// The newest ABI that the `landlock` crate knows.
const NEWEST_ABI: u32 = 10;

pub struct Host {
    pub abi: u32,
    pub namespaces: Namespaces,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Namespaces {
    /// With root's own capabilities.
    Privileged,
    /// Inside a new user namespace.
    User,
    /// Why not.
    Unavailable(String),
}

/// Finds out whether namespaces work by trying them in a child, since there is no way back out of
/// one that turns out to be useless, as on Ubuntu.
pub struct Probe {
    hope: Namespaces,
    rehearsal: Option<Rehearsal>,
}

impl Probe {
    pub fn start(options: &Options, nested: bool) -> Self {
        let hope = match (nested, options.no_namespaces) {
            (true, _) => {
                Namespaces::Unavailable("inside another launch, whose own stay in force".into())
            }
            (_, true) => Namespaces::Unavailable("--no-namespaces".into()),
            _ if privileges::may_mount() => Namespaces::Privileged,
            _ => Namespaces::User,
        };
        Self {
            rehearsal: hope.usable().then(|| Rehearsal::start(&hope, false)),
            hope,
        }
    }

    /// With `network`, a network namespace must work too.
    pub fn finish(self, options: &Options, network: bool) -> Result<Host> {
        let mut namespaces = self.hope;
        let mut outcome = self.rehearsal.map_or(Ok(()), Rehearsal::outcome);
        if outcome.is_ok() && network && namespaces.usable() {
            outcome = Rehearsal::start(&namespaces, true).outcome();
        }
        if outcome.is_err() && namespaces == Namespaces::Privileged {
            namespaces = Namespaces::User;
            outcome = Rehearsal::start(&namespaces, network).outcome();
        }
        if let Err(errno) = outcome {
            namespaces = Namespaces::Unavailable(format!("this host refuses them: {errno:?}"));
        }
        let abi = landlock_abi()?
            .min(options.max_abi.unwrap_or(u32::MAX))
            .min(NEWEST_ABI);
        tracing::debug!("Landlock ABI {abi}; namespaces: {namespaces}");
        Ok(Host { abi, namespaces })
    }
}

/// Asks the kernel itself, since securityfs is often not mounted.
pub fn landlock_abi() -> Result<u32> {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes a null pointer and size 0, and only returns a number.
    match Errno::result(unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_VERSION,
        )
    }) {
        Ok(abi) => Ok(abi as u32),
        Err(Errno::ENOSYS) => {
            refuse!(
                "this kernel has no Landlock; use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK"
            )
        }
        Err(Errno::EOPNOTSUPP) => {
            refuse!(
                "Landlock is switched off; add `landlock` to the kernel's `lsm=` boot parameter"
            )
        }
        Err(errno) => refuse!(
            "Landlock is blocked ({errno}), most likely by a container's seccomp profile; allow the three landlock_* system calls"
        ),
    }
}

impl Namespaces {
    pub fn usable(&self) -> bool {
        !matches!(self, Self::Unavailable(_))
    }
}

impl std::fmt::Display for Namespaces {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Privileged => "as root",
            Self::User => "through a user namespace",
            Self::Unavailable(why) => why,
        })
    }
}

pub fn is_mount_point(path: &Path) -> bool {
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_bytes()) else {
        return false;
    };
    // SAFETY: `statx` is plain data, for which all zeros is valid.
    let mut found: libc::statx = unsafe { std::mem::zeroed() };
    // SAFETY: the path is a C string, and `found` is what the call writes.
    let result = unsafe {
        libc::statx(
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_SYMLINK_NOFOLLOW,
            0,
            &mut found,
        )
    };
    result == 0 && found.stx_attributes & libc::STATX_ATTR_MOUNT_ROOT as u64 != 0
}
