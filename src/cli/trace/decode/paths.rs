//! The system calls that take a path.

use std::ffi::OsStr;
use std::fs;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::Intent;
use crate::cli::explain::Action;
use crate::sys::ptrace::FailedCall;

const SANDBOX_ERRORS: [Errno; 6] = [
    Errno::EACCES,
    Errno::EPERM,
    Errno::EROFS,
    // For removing or replacing a mount point.
    Errno::EBUSY,
    // For a link or a rename from one grant to another.
    Errno::EXDEV,
    // For what a private /tmp puts out of sight.
    Errno::ENOENT,
];

/// Where a path is among a call's arguments.
#[derive(Clone, Copy)]
enum Argument {
    /// The index of a path that starts from the current directory.
    Path(usize),
    /// The index of a directory's descriptor, which a path follows.
    At(usize),
}

/// What a call does with its paths.
enum Effect {
    Use(Action, Argument),
    ChangeEntry(Argument),
    Link(Argument, Argument),
    Rename(Argument, Argument),
}

pub fn intents(call: &FailedCall) -> Vec<Intent> {
    let mut intents = Vec::new();
    if !SANDBOX_ERRORS.contains(&call.errno) {
        return intents;
    }
    match effect(call) {
        Some(Effect::Use(action, argument)) => {
            if let Some(path) = read_path(call, argument) {
                intents.push(Intent::UsePath(action, path));
            }
        }
        Some(Effect::ChangeEntry(argument)) => {
            intents.extend(read_path(call, argument).map(Intent::ChangeEntry));
        }
        Some(Effect::Link(from, to)) => {
            intents.extend(reparenting(call, from, to));
            intents.extend(read_path(call, to).map(Intent::ChangeEntry));
        }
        Some(Effect::Rename(from, to)) => {
            intents.extend(reparenting(call, from, to));
            intents.extend(read_path(call, from).map(Intent::ChangeEntry));
            intents.extend(read_path(call, to).map(Intent::ChangeEntry));
        }
        None => {}
    }
    intents
}

fn reparenting(call: &FailedCall, from: Argument, to: Argument) -> Option<Intent> {
    if call.errno != Errno::EXDEV {
        return None;
    }
    Some(Intent::Reparent {
        from: read_path(call, from)?,
        to: read_path(call, to)?,
    })
}

fn effect(call: &FailedCall) -> Option<Effect> {
    use Argument::{At, Path};
    use Effect::{ChangeEntry, Link, Rename, Use};
    Some(match call.number {
        libc::SYS_openat => Use(action_of_open(call.args[2])?, At(0)),
        libc::SYS_openat2 => Use(action_of_open(openat2_flags(call)?)?, At(0)),
        libc::SYS_execve => Use(Action::Exec, Path(0)),
        libc::SYS_execveat => Use(Action::Exec, At(0)),
        libc::SYS_truncate | libc::SYS_setxattr | libc::SYS_lsetxattr => {
            Use(Action::Write, Path(0))
        }
        libc::SYS_fchmodat | libc::SYS_fchownat | libc::SYS_utimensat => Use(Action::Write, At(0)),
        libc::SYS_mkdirat | libc::SYS_mknodat | libc::SYS_unlinkat => ChangeEntry(At(0)),
        libc::SYS_symlinkat => ChangeEntry(At(1)),
        libc::SYS_linkat => Link(At(0), At(2)),
        libc::SYS_renameat | libc::SYS_renameat2 => Rename(At(0), At(2)),
        _ => return effect_of_older_call(call),
    })
}

#[cfg(target_arch = "x86_64")]
fn effect_of_older_call(call: &FailedCall) -> Option<Effect> {
    use Argument::Path;
    use Effect::{ChangeEntry, Link, Rename, Use};
    Some(match call.number {
        libc::SYS_open => Use(action_of_open(call.args[1])?, Path(0)),
        libc::SYS_creat | libc::SYS_chmod | libc::SYS_chown => Use(Action::Write, Path(0)),
        libc::SYS_mkdir | libc::SYS_rmdir | libc::SYS_unlink => ChangeEntry(Path(0)),
        libc::SYS_symlink => ChangeEntry(Path(1)),
        libc::SYS_link => Link(Path(0), Path(1)),
        libc::SYS_rename => Rename(Path(0), Path(1)),
        _ => return None,
    })
}

/// Newer architectures have only the calls that take a directory's descriptor.
#[cfg(not(target_arch = "x86_64"))]
fn effect_of_older_call(_call: &FailedCall) -> Option<Effect> {
    None
}

/// Opening a mere handle takes no grant.
fn action_of_open(flags: u64) -> Option<Action> {
    let flags = flags as libc::c_int;
    if flags & libc::O_PATH != 0 {
        return None;
    }
    if flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0 {
        return Some(Action::Write);
    }
    Some(Action::Read)
}

/// The flags are the first field of the `open_how` that the call points to.
fn openat2_flags(call: &FailedCall) -> Option<u64> {
    let bytes = call.read_memory(call.args[2], size_of::<u64>());
    Some(u64::from_ne_bytes(bytes.try_into().ok()?))
}

fn read_path(call: &FailedCall, argument: Argument) -> Option<PathBuf> {
    let (dir, address) = match argument {
        Argument::Path(index) => (libc::AT_FDCWD, call.args[index]),
        Argument::At(index) => (call.args[index] as RawFd, call.args[index + 1]),
    };
    let bytes = call.read_memory(address, libc::PATH_MAX as usize);
    absolute(call, dir, &bytes)
}

/// The C string at the start of `bytes`, as a path from the calling thread's directory `dir`.
pub fn absolute(call: &FailedCall, dir: RawFd, bytes: &[u8]) -> Option<PathBuf> {
    let name = bytes.split(|&byte| byte == 0).next()?;
    if name.is_empty() {
        return None;
    }
    let path = Path::new(OsStr::from_bytes(name));
    if path.is_absolute() {
        return Some(path.to_owned());
    }
    let link_to_dir = match dir {
        libc::AT_FDCWD => format!("/proc/{}/cwd", call.thread),
        number => format!("/proc/{}/fd/{number}", call.thread),
    };
    Some(fs::read_link(link_to_dir).ok()?.join(path))
}
