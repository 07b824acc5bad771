//! Entering new namespaces, and rehearsing that first.

use std::io;

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, clone, unshare};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getegid, geteuid};

use super::host::Namespaces;
use super::{mounts, privileges, sys};

pub fn enter(how: &Namespaces, ipc: bool, network: bool) -> io::Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    let mut flags = CloneFlags::CLONE_NEWNS;
    flags.set(CloneFlags::CLONE_NEWUSER, *how == Namespaces::User);
    flags.set(CloneFlags::CLONE_NEWIPC, ipc);
    flags.set(CloneFlags::CLONE_NEWNET, network);
    if *how == Namespaces::Privileged {
        privileges::raise()?;
    }
    unshare(flags)?;
    if *how == Namespaces::User {
        // After `--user` these files belong to root until the process is dumpable again.
        nix::sys::prctl::set_dumpable(true)?;
        std::fs::write("/proc/self/setgroups", "deny")?;
        std::fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
        std::fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))?;
    }
    // Ours must not spread to the host, and the host's later mounts must not arrive writable.
    mount(
        None::<&str>,
        "/",
        None::<&str>,
        MsFlags::MS_REC | MsFlags::MS_PRIVATE,
        None::<&str>,
    )?;
    if network {
        sys::raise_loopback()
    } else {
        Ok(())
    }
}

/// A child that tries each kind of step that a launch takes, while the launcher gets on with its plan.
pub struct Rehearsal(Result<Pid, Errno>);

impl Rehearsal {
    pub fn start(how: &Namespaces, network: bool) -> Self {
        let attempt =
            Box::new(
                || match enter(how, true, network).and_then(|()| mounts::rehearse()) {
                    Ok(()) => 0,
                    Err(error) => error.raw_os_error().unwrap_or(libc::EPERM) as isize,
                },
            );
        let mut stack = vec![0; 256 << 10];
        // SAFETY: as with fork, the child has its own copy of this single-threaded process, and it
        // needs far less stack than it is given. It sends no SIGCHLD, which the caller may be
        // ignoring or waiting for.
        Self(unsafe { clone(attempt, &mut stack, CloneFlags::empty(), None) })
    }

    pub fn outcome(self) -> Result<(), Errno> {
        match waitpid(self.0?, Some(WaitPidFlag::__WALL))? {
            WaitStatus::Exited(_, 0) => Ok(()),
            WaitStatus::Exited(_, errno) => Err(Errno::from_raw(errno)),
            _ => Err(Errno::EPERM),
        }
    }
}
