//! The system calls that a guarantee refuses, and that no grant would allow.
//!
//! Calls that programs probe for and do without, such as io_uring's, are left out.

use nix::errno::Errno;

use super::Intent;
use crate::model::Guarantee::{Ipc, Network, Privileges, Signals, Sockets, Terminal};
use crate::sys::ptrace::FailedCall;

const SANDBOX_ERRORS: [Errno; 4] = [
    Errno::EACCES,
    Errno::EPERM,
    Errno::EAFNOSUPPORT,
    Errno::ENOSYS,
];

pub fn intent(call: &FailedCall) -> Option<Intent> {
    if !SANDBOX_ERRORS.contains(&call.errno) {
        return None;
    }
    let (guarantee, what) = match call.number {
        libc::SYS_socket | libc::SYS_socketpair => match call.args[0] as libc::c_int {
            libc::AF_UNIX => (Sockets, "make a Unix socket"),
            libc::AF_INET | libc::AF_INET6 => (Network, "make an Internet socket"),
            _ => return None,
        },
        libc::SYS_kill | libc::SYS_tgkill | libc::SYS_pidfd_send_signal => {
            (Signals, "signal an outside process")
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
