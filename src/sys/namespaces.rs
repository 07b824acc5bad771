//! Entering new namespaces.

use std::fs;
use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{Gid, Uid, getegid, geteuid};

use super::capabilities;

/// The namespaces to make besides a mount namespace, which is always made.
#[derive(Clone, Copy, Debug)]
pub struct NewNamespaces {
    /// Without a user namespace, the others are made with root's own capabilities.
    pub user: bool,
    pub ipc: bool,
    pub network: bool,
}

/// Moves this process into new namespaces. There is no way back.
pub fn enter(new: NewNamespaces) -> io::Result<()> {
    let uid = geteuid();
    let gid = getegid();
    let mut flags = CloneFlags::CLONE_NEWNS;
    flags.set(CloneFlags::CLONE_NEWUSER, new.user);
    flags.set(CloneFlags::CLONE_NEWIPC, new.ipc);
    flags.set(CloneFlags::CLONE_NEWNET, new.network);

    if new.user {
        unshare(flags)?;
        map_own_ids(uid, gid)?;
    } else {
        capabilities::raise()?;
        unshare(flags)?;
    }
    only_receive_mounts()?;
    if new.network {
        raise_loopback()?;
    }
    Ok(())
}

fn map_own_ids(uid: Uid, gid: Gid) -> io::Result<()> {
    // After `--user` these files belong to root until the process is dumpable again.
    prctl::set_dumpable(true)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))
}

/// Our mounts must not spread to the host. Each bind mount decides whether the host's later mounts
/// arrive in it.
fn only_receive_mounts() -> nix::Result<()> {
    let flags = MsFlags::MS_REC | MsFlags::MS_SLAVE;
    mount(None::<&str>, "/", None::<&str>, flags, None::<&str>)
}

fn raise_loopback() -> nix::Result<()> {
    let handle = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    // SAFETY: `ifreq` is plain data, for which all zeros is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[0] = b'l' as libc::c_char;
    request.ifr_name[1] = b'o' as libc::c_char;
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`.
    let result = unsafe { libc::ioctl(handle.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    Errno::result(result)?;
    Ok(())
}
