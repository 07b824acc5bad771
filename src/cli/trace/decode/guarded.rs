//! The system calls that a guarantee refuses, and that no grant would allow.
//!
//! Calls that programs probe for and do without, such as io_uring's, are left out.

use nix::errno::Errno;

use super::Intent;
use crate::model::Guarantee::{Ipc, Network, Privileges, Signals, Sockets, Terminal};
use crate::sys::IOPRIO_WHO_PROCESS;
use crate::sys::ptrace::FailedCall;

const SANDBOX_ERRORS: [Errno; 4] = [
    Errno::EACCES,
    Errno::EPERM,
    Errno::EAFNOSUPPORT,
    Errno::ENOSYS,
];

pub fn intent(call: &FailedCall) -> Option<Intent> {
    if is_refused_change_of_owner(call) {
        return Some(Intent::ChangeOwner);
    }
    if !SANDBOX_ERRORS.contains(&call.errno) {
        return None;
    }
    let (guarantee, what) = match call.number {
        libc::SYS_socket | libc::SYS_socketpair => match call.args[0] as libc::c_int {
            libc::AF_UNIX if is_for_datagrams(call) => (Sockets, "make a Unix datagram socket"),
            libc::AF_UNIX => (Sockets, "make a Unix socket"),
            libc::AF_INET | libc::AF_INET6 if is_for_datagrams(call) => {
                (Network, "make a UDP socket")
            }
            libc::AF_INET | libc::AF_INET6 => (Network, "make an Internet socket"),
            libc::AF_VSOCK if call.errno == Errno::EACCES => return Some(Intent::MakeVsock),
            _ => return None,
        },
        // Programs fall back to `kill`.
        libc::SYS_pidfd_send_signal if call.errno == Errno::ENOSYS => return None,
        libc::SYS_kill
        | libc::SYS_tkill
        | libc::SYS_tgkill
        | libc::SYS_rt_sigqueueinfo
        | libc::SYS_rt_tgsigqueueinfo
        | libc::SYS_pidfd_send_signal => (Signals, "signal an outside process"),
        libc::SYS_prlimit64 if call.args[0] as libc::pid_t != 0 => {
            (Signals, "use the limits of a process by its id")
        }
        libc::SYS_setpriority | libc::SYS_ioprio_set | libc::SYS_sched_setattr
            if is_refused_for_its_target(call) =>
        {
            (Signals, "set the priority of a process or thread by its id")
        }
        libc::SYS_shmget | libc::SYS_semget | libc::SYS_msgget => (Ipc, "use SysV IPC"),
        libc::SYS_add_key | libc::SYS_request_key | libc::SYS_keyctl => (Ipc, "use a keyring"),
        // The kernel looks only at the lower half of a request.
        libc::SYS_ioctl if call.args[1] as u32 == libc::TIOCSTI as u32 => {
            (Terminal, "push terminal input")
        }
        libc::SYS_mount | libc::SYS_umount2 | libc::SYS_pivot_root => (Privileges, "change mounts"),
        libc::SYS_unshare | libc::SYS_setns | libc::SYS_clone => (Privileges, "change namespaces"),
        libc::SYS_setuid | libc::SYS_setresuid => (Privileges, "become another user"),
        _ => return None,
    };
    Some(Intent::Guarded { guarantee, what })
}

/// In a user namespace, an owner that it does not map is an invalid argument.
fn is_refused_change_of_owner(call: &FailedCall) -> bool {
    let changes_owner = match call.number {
        libc::SYS_fchown | libc::SYS_fchownat => true,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown | libc::SYS_lchown => true,
        _ => false,
    };
    changes_owner && matches!(call.errno, Errno::EPERM | Errno::EINVAL)
}

fn is_for_datagrams(call: &FailedCall) -> bool {
    let flags = libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    call.args[1] as libc::c_int & !flags == libc::SOCK_DGRAM
}

/// The kernel itself refuses to raise a priority, which a call for the calling thread may ask for.
fn is_refused_for_its_target(call: &FailedCall) -> bool {
    let [first, second] = [call.args[0] as libc::c_int, call.args[1] as libc::c_int];
    let is_for_the_caller = match call.number {
        libc::SYS_setpriority => first == libc::PRIO_PROCESS as libc::c_int && second == 0,
        libc::SYS_ioprio_set => first == IOPRIO_WHO_PROCESS && second == 0,
        _ => first == 0,
    };
    call.errno == Errno::EPERM && !is_for_the_caller
}
