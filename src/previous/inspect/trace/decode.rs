//! What a failed system call was asking for.

use std::ffi::OsString;
use std::fs;
use std::io::IoSliceMut;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use nix::errno::Errno::{self, *};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};

use crate::previous::cli::Op;
use crate::previous::plan::guarantee::Guarantee;
use crate::previous::sandbox::ptrace::Failure;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wish {
    /// The path is absolute, but not resolved.
    Path(Op, PathBuf),
    /// To make or remove this entry of a directory.
    Entry(PathBuf),
    Address(SocketAddr),
    /// Something that has no name to grant, and the guarantee that stands against it.
    Call(Guarantee, &'static str),
}

/// Nothing, unless the sandbox can answer this call with this error.
pub fn wishes(call: &Failure) -> Vec<Wish> {
    let mut wishes = Vec::new();
    // A private /tmp answers ENOENT; a mount point, EBUSY; a link between grants, EXDEV.
    if matches!(call.errno, EACCES | EPERM | EROFS | EBUSY | EXDEV | ENOENT) {
        wishes.extend(paths(call).into_iter().flatten());
    }
    if matches!(call.number, libc::SYS_connect | libc::SYS_sendto) {
        wishes.extend(peer(call));
    }
    if matches!(call.errno, EACCES | EPERM | EAFNOSUPPORT | ENOSYS) {
        wishes.extend(other(call));
    }
    wishes
}

fn paths(call: &Failure) -> [Option<Wish>; 2] {
    // By the index of the argument: a path, or a directory's descriptor that a path follows.
    let plain = |op, index: usize| path(call, op, libc::AT_FDCWD, call.args[index]);
    let at = |op, index: usize| path(call, op, call.args[index] as i32, call.args[index + 1]);
    let entry = |wish| match wish {
        Some(Wish::Path(_, path)) => Some(Wish::Entry(path)),
        other => other,
    };
    let one = match call.number {
        libc::SYS_openat => opening(call.args[2]).and_then(|op| at(op, 0)),
        libc::SYS_openat2 => {
            let flags = memory(call, call.args[2], 8)
                .try_into()
                .map(u64::from_ne_bytes);
            flags.ok().and_then(opening).and_then(|op| at(op, 0))
        }
        libc::SYS_execve => plain(Op::Exec, 0),
        libc::SYS_execveat => at(Op::Exec, 0),
        libc::SYS_truncate | libc::SYS_setxattr | libc::SYS_lsetxattr => plain(Op::Write, 0),
        libc::SYS_fchmodat | libc::SYS_fchownat | libc::SYS_utimensat => at(Op::Write, 0),
        libc::SYS_mkdirat | libc::SYS_mknodat | libc::SYS_unlinkat => entry(at(Op::Write, 0)),
        libc::SYS_symlinkat => entry(at(Op::Write, 1)),
        libc::SYS_linkat => entry(at(Op::Write, 2)),
        libc::SYS_renameat | libc::SYS_renameat2 => {
            return [entry(at(Op::Write, 0)), entry(at(Op::Write, 2))];
        }
        #[cfg(target_arch = "x86_64")]
        number => match number {
            libc::SYS_open => opening(call.args[1]).and_then(|op| plain(op, 0)),
            libc::SYS_creat | libc::SYS_chmod | libc::SYS_chown => plain(Op::Write, 0),
            libc::SYS_mkdir | libc::SYS_rmdir | libc::SYS_unlink => entry(plain(Op::Write, 0)),
            libc::SYS_symlink | libc::SYS_link => entry(plain(Op::Write, 1)),
            libc::SYS_rename => return [entry(plain(Op::Write, 0)), entry(plain(Op::Write, 1))],
            _ => None,
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => None,
    };
    [one, None]
}

fn opening(flags: u64) -> Option<Op> {
    let flags = flags as i32;
    let writes = flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0;
    (flags & libc::O_PATH == 0).then_some(if writes { Op::Write } else { Op::Read })
}

fn path(call: &Failure, op: Op, directory: i32, address: u64) -> Option<Wish> {
    named(
        call,
        op,
        directory,
        &memory(call, address, libc::PATH_MAX as usize),
    )
}

fn named(call: &Failure, op: Op, directory: i32, bytes: &[u8]) -> Option<Wish> {
    let name = bytes
        .split(|&byte| byte == 0)
        .next()
        .filter(|name| !name.is_empty())?;
    let name = PathBuf::from(OsString::from_vec(name.to_vec()));
    if name.is_absolute() {
        return Some(Wish::Path(op, name));
    }
    let base = match directory {
        libc::AT_FDCWD => format!("/proc/{}/cwd", call.thread),
        number => format!("/proc/{}/fd/{number}", call.thread),
    };
    Some(Wish::Path(op, fs::read_link(base).ok()?.join(name)))
}

fn peer(call: &Failure) -> Option<Wish> {
    const ERRORS: [Errno; 6] = [
        EACCES,
        EPERM,
        ENOENT,
        ENETUNREACH,
        ECONNREFUSED,
        EINPROGRESS,
    ];
    if !ERRORS.contains(&call.errno) {
        return None;
    }
    let index = if call.number == libc::SYS_connect {
        1
    } else {
        4
    };
    let length = (call.args[index + 1] as usize).min(size_of::<libc::sockaddr_storage>());
    let address = memory(call, call.args[index], length);
    let (family, rest) = address.split_first_chunk()?;
    let ip: IpAddr = match u16::from_ne_bytes(*family).into() {
        libc::AF_UNIX if call.errno == ECONNREFUSED => return None,
        libc::AF_UNIX if rest.first() == Some(&0) => {
            return Some(Wish::Call(
                Guarantee::Sockets,
                "connect to an abstract socket",
            ));
        }
        libc::AF_UNIX => return named(call, Op::Connect, libc::AT_FDCWD, rest),
        libc::AF_INET => (*rest.get(2..)?.first_chunk::<4>()?).into(),
        libc::AF_INET6 => (*rest.get(6..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    let port = u16::from_be_bytes(*rest.first_chunk()?);
    // A client that does not block learns of the refusal later, from a call that names no address.
    let pending = call.errno == EINPROGRESS
        && (!ip.is_loopback() || is_served(&call.thread.to_string(), port));
    (!pending).then_some(Wish::Address(SocketAddr::new(ip, port)))
}

/// Whether something listens on this TCP port in the network namespace of `/proc/PROCESS`.
pub fn is_served(process: &str, port: u16) -> bool {
    const LISTENING: &str = "0A";
    let ending = format!(":{port:04X}");
    let listens = |line: &str| matches!(line.split_whitespace().collect::<Vec<_>>()[..], [_, local, _, LISTENING, ..] if local.ends_with(&ending));
    let mut tables = ["tcp", "tcp6"]
        .iter()
        .flat_map(|name| fs::read_to_string(format!("/proc/{process}/net/{name}")));
    tables.any(|table| table.lines().any(listens))
}

/// Calls that programs probe for and do without, such as io_uring's, are not among these.
fn other(call: &Failure) -> Option<Wish> {
    use Guarantee::*;
    let [first, second] = [call.args[0] as i32, call.args[1] as i32];
    let (guarantee, what) = match call.number {
        libc::SYS_socket | libc::SYS_socketpair => match first {
            libc::AF_UNIX => (Sockets, "make a Unix socket"),
            libc::AF_INET | libc::AF_INET6 => (Network, "make an Internet socket"),
            _ => return None,
        },
        libc::SYS_kill | libc::SYS_tgkill | libc::SYS_pidfd_send_signal => {
            (Signals, "signal an outside process")
        }
        libc::SYS_shmget | libc::SYS_semget | libc::SYS_msgget => (Ipc, "use SysV IPC"),
        libc::SYS_add_key | libc::SYS_request_key | libc::SYS_keyctl => (Ipc, "use a keyring"),
        libc::SYS_ioctl if second == libc::TIOCSTI as i32 => (Terminal, "push terminal input"),
        libc::SYS_mount | libc::SYS_umount2 | libc::SYS_pivot_root => (Privileges, "change mounts"),
        libc::SYS_unshare | libc::SYS_setns | libc::SYS_clone => (Privileges, "change namespaces"),
        libc::SYS_setuid | libc::SYS_setresuid => (Privileges, "become another user"),
        _ => return None,
    };
    Some(Wish::Call(guarantee, what))
}

/// As much of these bytes as is mapped.
fn memory(call: &Failure, address: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let remote = RemoteIoVec {
        base: address as usize,
        len: length,
    };
    let read = process_vm_readv(call.thread, &mut [IoSliceMut::new(&mut bytes)], &[remote]);
    bytes.truncate(read.unwrap_or(0));
    bytes
}
