//! `with-X`: the circumstances in which a test starts a command.

use std::ffi::CString;

use libc::*;
use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigHandler, SigSet, Signal};
use nix::unistd::{Gid, Uid};

use crate::{listener, number, sys};

/// Changes this process, and returns the arguments that are left: the command.
pub fn apply<'a>(name: &str, args: &'a [CString]) -> nix::Result<&'a [CString]> {
    let int = |i: usize| number(&args[i]);
    let used = match name {
        // UID, which is the gid too.
        "user" => {
            nix::unistd::setgroups(&[])?;
            nix::unistd::setgid(Gid::from_raw(int(0) as u32))?;
            nix::unistd::setuid(Uid::from_raw(int(0) as u32))?;
            1
        }
        "root" => {
            enter_user_namespace(0, 0)?;
            0
        }
        // SOURCE TARGET, in a private mount namespace.
        "bind" => {
            enter(CloneFlags::CLONE_NEWNS)?;
            sys!(SYS_mount, 0, c"/".as_ptr(), 0, MS_REC | MS_PRIVATE)?;
            sys!(
                SYS_mount,
                args[0].as_ptr(),
                args[1].as_ptr(),
                0,
                MS_BIND | MS_REC
            )?;
            2
        }
        "loopback" => {
            enter_network_with_loopback()?;
            0
        }
        // ADDRESS, which the new namespace's loopback device gets too.
        "network" => {
            enter_network_with_loopback()?;
            crate::network::add_address(&args[0])?;
            1
        }
        // SYSCALL-NUMBER ERRNO, as a container's filter would answer.
        "errno" => {
            listener::filter(int(0), SECCOMP_RET_ERRNO | int(1) as u32, 0)?;
            2
        }
        // The one seccomp listener is taken, for a call that nothing makes. A child holds it.
        "listener" => {
            hold_in_child(listener::trap(SYS_swapon)?)?;
            0
        }
        "tty" => {
            take_terminal()?;
            0
        }
        // NUMBER PATH, open for reading.
        "fd" => {
            let fd = sys!(SYS_openat, AT_FDCWD, args[1].as_ptr(), O_RDONLY | O_CLOEXEC)?;
            sys!(SYS_dup3, fd, int(0))?;
            2
        }
        "closed" => {
            sys!(SYS_close, int(0))?;
            1
        }
        "ignored" => {
            // SAFETY: ignoring a signal installs no handler.
            unsafe {
                nix::sys::signal::signal(Signal::try_from(int(0) as i32)?, SigHandler::SigIgn)
            }?;
            1
        }
        "blocked" => {
            SigSet::from(Signal::try_from(int(0) as i32)?).thread_block()?;
            1
        }
        // The most open files.
        "nofile" => {
            let limit = [int(0); 2];
            sys!(SYS_prlimit64, 0, RLIMIT_NOFILE, limit.as_ptr())?;
            1
        }
        // The soft and hard limit on file locks.
        "locks" => {
            let limit = [int(0); 2];
            sys!(SYS_prlimit64, 0, RLIMIT_LOCKS, limit.as_ptr())?;
            1
        }
        // GID. Root takes that group, and the command gets none of root's capabilities.
        "powerless-group" => {
            nix::unistd::setgid(Gid::from_raw(int(0) as u32))?;
            sys!(SYS_prctl, PR_SET_SECUREBITS, SECBIT_NOROOT)?;
            1
        }
        // A private mount namespace, whose /proc shows only what the user may debug.
        "hidepid" => {
            enter(CloneFlags::CLONE_NEWNS)?;
            sys!(SYS_mount, 0, c"/".as_ptr(), 0, MS_REC | MS_PRIVATE)?;
            let kind = c"proc".as_ptr();
            let options = c"hidepid=2".as_ptr();
            sys!(SYS_mount, kind, c"/proc".as_ptr(), kind, 0, options)?;
            0
        }
        "no-core" => {
            sys!(SYS_prlimit64, 0, RLIMIT_CORE, [0u64; 2].as_ptr())?;
            0
        }
        // A new session keyring, which ends with the command.
        "keyring" => {
            sys!(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING)?;
            0
        }
        _ => panic!("no wrapper named {name}"),
    };
    Ok(&args[used..])
}

fn enter_network_with_loopback() -> nix::Result<()> {
    enter(CloneFlags::CLONE_NEWNET)?;
    let mut request = [0u8; size_of::<ifreq>()];
    request[..2].copy_from_slice(b"lo");
    request[IFNAMSIZ..][..2].copy_from_slice(&(IFF_UP as u16).to_ne_bytes());
    let socket = sys!(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC)?;
    sys!(SYS_ioctl, socket, SIOCSIFFLAGS, request.as_ptr())?;
    Ok(())
}

/// The child keeps `descriptor` and nothing else open, and ends with this process.
fn hold_in_child(descriptor: i64) -> nix::Result<()> {
    let parent = sys!(SYS_pidfd_open, sys!(SYS_getpid)?)?;
    if sys!(SYS_clone, SIGCHLD)? == 0 {
        sys!(SYS_close_range, 0, descriptor.min(parent) - 1)?;
        let mut ended = pollfd {
            fd: parent as c_int,
            events: POLLIN,
            revents: 0,
        };
        let _ = sys!(SYS_ppoll, &raw mut ended, 1);
        sys!(SYS_exit_group, 0)?;
    }
    Ok(())
}

/// Makes standard input the controlling terminal of a new session.
fn take_terminal() -> nix::Result<()> {
    sys!(SYS_setsid)?;
    sys!(SYS_ioctl, 0, TIOCSCTTY)?;
    // Tests that were started in the background have inherited these as ignored.
    for key in [
        Signal::SIGINT,
        Signal::SIGQUIT,
        Signal::SIGTSTP,
        Signal::SIGTTIN,
        Signal::SIGTTOU,
        Signal::SIGHUP,
    ] {
        // SAFETY: no handler is installed.
        unsafe { nix::sys::signal::signal(key, SigHandler::SigDfl) }?;
    }
    Ok(())
}

/// Makes a namespace, through a user namespace unless this is root.
fn enter(kind: CloneFlags) -> nix::Result<()> {
    if !Uid::effective().is_root() {
        enter_user_namespace(Uid::effective().as_raw(), Gid::effective().as_raw())?;
    }
    unshare(kind)
}

fn enter_user_namespace(uid: u32, gid: u32) -> nix::Result<()> {
    let files = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{uid} {} 1", Uid::effective())),
        ("gid_map", format!("{gid} {} 1", Gid::effective())),
    ];
    unshare(CloneFlags::CLONE_NEWUSER)?;
    for (file, text) in files {
        std::fs::write(format!("/proc/self/{file}"), text).map_err(|_| Errno::last())?;
    }
    Ok(())
}
