//! Who runs the launcher, and what kind of host it is told to behave as.

use std::process::Command;
use std::sync::LazyLock;

use nix::unistd::Uid;

use super::Args;
use super::world::PROBE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// Root; in a user namespace if an ordinary user started the tests.
    Root,
    /// The user who started the tests; for root, a uid with no passwd entry.
    Plain,
}

impl User {
    /// The owner of this user's files, as the test process sees it.
    pub fn owner(self) -> u32 {
        if self == User::Plain && is_real_root() {
            54321
        } else {
            Uid::effective().as_raw()
        }
    }

    /// The uid that the command sees.
    pub fn uid(self) -> u32 {
        if self == User::Root { 0 } else { self.owner() }
    }
}

pub fn is_real_root() -> bool {
    Uid::effective().is_root()
}

#[allow(unsafe_code)]
pub fn kernel_abi() -> u32 {
    // SAFETY: with the version flag, the call reads no memory.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) };
    u32::try_from(abi).expect("these tests need a kernel with Landlock")
}

/// Whether this user can mount in a namespace of their own, found without asking the launcher.
pub fn mounts_work(user: User) -> bool {
    static AS_ROOT: LazyLock<bool> = LazyLock::new(|| try_to_mount(User::Root));
    static AS_PLAIN: LazyLock<bool> = LazyLock::new(|| try_to_mount(User::Plain));
    match user {
        User::Root => *AS_ROOT,
        User::Plain => *AS_PLAIN,
    }
}

fn try_to_mount(user: User) -> bool {
    let mut probe = Command::new(&*PROBE);
    if user == User::Plain && is_real_root() {
        let uid = user.owner().to_string();
        probe.args(["with-user", &uid, "/proc/self/exe"]);
    }
    probe.args(["with-bind", "/dev", "/dev", "/proc/self/exe", "stat", "/"]);
    probe.output().expect("the probe starts").status.success()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host {
    pub max_abi: Option<u32>,
    pub namespaces: bool,
}

impl Host {
    /// This kernel as it is, with namespaces.
    pub const NEWEST: Host = Host {
        max_abi: None,
        namespaces: true,
    };
    /// Debian 13, Fedora and Arch: ABI 6, with namespaces.
    pub const DESKTOP: Host = Host {
        max_abi: Some(6),
        namespaces: true,
    };
    /// Stock Ubuntu 24.04, and most containers and CI runners: ABI 4, without namespaces.
    pub const RESTRICTED: Host = Host::old(4);
    /// This kernel without namespaces.
    pub const CONTAINER: Host = Host {
        max_abi: None,
        namespaces: false,
    };
    const DEBIAN_12: Host = Host {
        max_abi: Some(2),
        namespaces: true,
    };

    /// An older kernel without namespaces.
    pub const fn old(abi: u32) -> Host {
        Host {
            max_abi: Some(abi),
            namespaces: false,
        }
    }

    /// This kernel, the named hosts, and each older ABI that changes behaviour.
    pub fn all() -> Vec<Host> {
        let mut hosts = vec![Host::NEWEST, Host::CONTAINER];
        // Under emulation only the real kernel is worth the time.
        if std::env::var_os("INBOUNDS_TEST_REAL_ABI_ONLY").is_some() {
            return hosts;
        }
        let named = [Host::DESKTOP, Host::RESTRICTED, Host::DEBIAN_12];
        let older = [1, 2, 3, 5, 6, 9].map(Host::old);
        for host in named.into_iter().chain(older) {
            // A host that is not older than this kernel would repeat one of the first two.
            if host.abi() < kernel_abi() {
                hosts.push(host);
            }
        }
        hosts
    }

    pub fn abi(self) -> u32 {
        kernel_abi().min(self.max_abi.unwrap_or(u32::MAX))
    }

    pub fn flags(self) -> Args {
        let mut flags = args![];
        if let Some(abi) = self.max_abi {
            flags.extend(args!["--max-abi", abi.to_string()]);
        }
        if !self.namespaces {
            flags.push("--no-namespaces".into());
        }
        flags
    }
}
