//! The operations. Each takes its target from the test that made it.

use std::ffi::{CStr, CString};
use std::os::unix::process::ExitStatusExt;

use libc::*;
use nix::errno::Errno;

use crate::{Answer, brokered, lingering, network, number, os, races, scheduling, sys};

pub fn make(name: &str, args: &[CString]) -> Answer {
    let groups = [
        files,
        metadata,
        sockets,
        network::calls,
        processes,
        scheduling::calls,
        lingering::calls,
        privileges,
        brokered::calls,
        races::calls,
    ];
    for group in groups {
        if let Some(answer) = group(name, args)? {
            return Ok(answer);
        }
    }
    panic!("no operation named {name}")
}

/// `None` when the name is not in the group.
type Found = nix::Result<Option<i64>>;

fn open(path: &CStr, flags: c_int) -> Answer {
    sys!(
        SYS_openat,
        AT_FDCWD,
        path.as_ptr(),
        flags | O_CLOEXEC | O_NOCTTY,
        0o644
    )
}

fn open_and_close(path: &CStr, flags: c_int) -> Answer {
    sys!(SYS_close, open(path, flags)?)
}

fn files(name: &str, args: &[CString]) -> Found {
    let path = |i: usize| args[i].as_ptr();
    let mut buffer = [0u64; 64];
    match name {
        "read" => open_and_close(&args[0], O_RDONLY),
        "list" => open_and_close(&args[0], O_RDONLY | O_DIRECTORY),
        "write" => open_and_close(&args[0], O_WRONLY | O_APPEND),
        "create" => open_and_close(&args[0], O_WRONLY | O_CREAT | O_EXCL),
        "tmpfile" => open_and_close(&args[0], O_WRONLY | O_TMPFILE),
        "truncate" => sys!(SYS_truncate, path(0), 0),
        "open-truncate" => open_and_close(&args[0], O_RDONLY | O_TRUNC),
        // Access mode 3 asks for neither reading nor writing.
        "open-truncate-3" => open_and_close(&args[0], O_ACCMODE | O_TRUNC),
        "openat2-truncate" => {
            let how = [(O_RDONLY | O_TRUNC) as u64, 0, 0];
            sys!(
                SYS_openat2,
                AT_FDCWD,
                path(0),
                how.as_ptr(),
                size_of_val(&how)
            )
        }
        // As a nested launcher makes the call, which takes an absolute path.
        "openat2-write" => {
            let how = [O_WRONLY as u64, 0, 0];
            sys!(SYS_openat2, 0, path(0), how.as_ptr(), size_of_val(&how))
        }
        "mkdir" => sys!(SYS_mkdirat, AT_FDCWD, path(0), 0o755),
        "mkfifo" => sys!(SYS_mknodat, AT_FDCWD, path(0), S_IFIFO | 0o644),
        "mknod-null" => sys!(
            SYS_mknodat,
            AT_FDCWD,
            path(0),
            S_IFCHR | 0o644,
            makedev(1, 3)
        ),
        "unlink" => sys!(SYS_unlinkat, AT_FDCWD, path(0)),
        "rmdir" => sys!(SYS_unlinkat, AT_FDCWD, path(0), AT_REMOVEDIR),
        "symlink" => sys!(SYS_symlinkat, path(0), AT_FDCWD, path(1)),
        "link" => sys!(SYS_linkat, AT_FDCWD, path(0), AT_FDCWD, path(1)),
        "rename" => sys!(SYS_renameat2, AT_FDCWD, path(0), AT_FDCWD, path(1)),
        "stat" => sys!(SYS_newfstatat, AT_FDCWD, path(0), buffer.as_mut_ptr()),
        "read-fd" => sys!(SYS_read, number(&args[0]), buffer.as_mut_ptr(), 1),
        "read-at" => sys!(SYS_openat, number(&args[0]), path(1), O_RDONLY),
        "exec" => run(&args[0], &args[1..]),
        _ => return Ok(None),
    }
    .map(Some)
}

/// Succeeds if the program starts and exits with 0.
fn run(program: &CStr, args: &[CString]) -> Answer {
    let mut command = std::process::Command::new(os(program));
    for arg in args {
        command.arg(os(arg));
    }
    match command.output() {
        Ok(out) if out.status.success() => Ok(0),
        Ok(out) if out.status.signal().is_some() => Err(Errno::EINTR),
        Ok(_) => Err(Errno::ECHILD),
        Err(error) => Err(Errno::from_raw(error.raw_os_error().unwrap_or(0))),
    }
}

fn metadata(name: &str, args: &[CString]) -> Found {
    let path = || args[0].as_ptr();
    match name {
        "chmod" => sys!(SYS_fchmodat, AT_FDCWD, path(), 0o700),
        "chown" => sys!(SYS_fchownat, AT_FDCWD, path(), sys!(SYS_geteuid)?, u32::MAX),
        "utimes" => sys!(SYS_utimensat, AT_FDCWD, path(), [1i64, 0, 1, 0].as_ptr()),
        "setxattr" => sys!(
            SYS_setxattr,
            path(),
            c"user.probe".as_ptr(),
            c"x".as_ptr(),
            1
        ),
        _ => return Ok(None),
    }
    .map(Some)
}

/// A `sockaddr_un`. A leading `@` makes the name abstract.
fn address(name: &CStr) -> Vec<u8> {
    let mut bytes = [&(AF_UNIX as u16).to_ne_bytes(), name.to_bytes()].concat();
    if bytes[2] == b'@' {
        bytes[2] = 0;
    }
    bytes
}

fn pair(kind: c_int) -> Answer {
    let mut fds = [0i32; 2];
    sys!(SYS_socketpair, AF_UNIX, kind, 0, fds.as_mut_ptr()).map(|_| fds[0].into())
}

fn sockets(name: &str, args: &[CString]) -> Found {
    let unix = |kind: c_int| sys!(SYS_socket, AF_UNIX, kind);
    let at = |call, fd: i64| {
        let to = address(&args[0]);
        sys!(call, fd, to.as_ptr(), to.len())
    };
    let send = |fd: i64| {
        let to = address(&args[0]);
        sys!(
            SYS_sendto,
            fd,
            c"x".as_ptr(),
            1,
            MSG_DONTWAIT,
            to.as_ptr(),
            to.len()
        )
    };
    match name {
        // FAMILY TYPE PROTOCOL, as numbers.
        "socket" => sys!(
            SYS_socket,
            number(&args[0]),
            number(&args[1]),
            number(&args[2])
        ),
        "socketpair" => pair(SOCK_STREAM | SOCK_CLOEXEC),
        "connect" => at(SYS_connect, unix(SOCK_STREAM)?),
        // The kernel reads only the low half of the family.
        "connect-wide" => at(
            SYS_connect,
            sys!(SYS_socket, 1 << 32 | AF_UNIX as u64, SOCK_STREAM)?,
        ),
        "listen" => {
            let fd = unix(SOCK_STREAM)?;
            at(SYS_bind, fd).and_then(|_| sys!(SYS_listen, fd, 8))
        }
        "send" => send(unix(SOCK_DGRAM)?),
        "pair-send" => send(pair(SOCK_DGRAM | SOCK_CLOEXEC)?),
        // For Unix sockets the kernel takes SOCK_RAW to mean SOCK_DGRAM.
        "raw-pair-send" => send(pair(SOCK_RAW)?),
        "pair-connect" => at(SYS_connect, pair(SOCK_DGRAM)?),
        _ => return Ok(None),
    }
    .map(Some)
}

fn processes(name: &str, args: &[CString]) -> Found {
    let id = || number(&args[0]);
    let mut buffer = [0u64; 32];
    match name {
        "signal" => sys!(SYS_kill, id(), SIGCONT),
        "pidfd-signal" => sys!(SYS_pidfd_send_signal, sys!(SYS_pidfd_open, id())?, SIGCONT),
        "tkill" => sys!(SYS_tkill, id(), SIGCONT),
        "tgkill" => sys!(SYS_tgkill, id(), id(), SIGCONT),
        "queue-signal" => {
            let mut info = [0i32; 32];
            info[..3].copy_from_slice(&[SIGCONT, 0, SI_QUEUE]);
            sys!(SYS_rt_sigqueueinfo, id(), SIGCONT, info.as_ptr())
        }
        // With no pages to move, this only asks for the right to move them.
        "move-pages" => sys!(SYS_move_pages, id()),
        "robust-list" => sys!(
            SYS_get_robust_list,
            id(),
            buffer.as_mut_ptr(),
            buffer[1..].as_mut_ptr()
        ),
        // The kernel sends SIGIO, which ends that process, when the pipe has data.
        "sigio" => {
            let mut ends = [0i32; 2];
            sys!(SYS_pipe2, ends.as_mut_ptr())?;
            sys!(SYS_fcntl, ends[0], F_SETOWN, id())?;
            sys!(SYS_fcntl, ends[0], F_SETFL, O_ASYNC)?;
            sys!(SYS_write, ends[1], c"x".as_ptr(), 1)
        }
        "pidfd-getfd" => sys!(SYS_pidfd_getfd, sys!(SYS_pidfd_open, id())?, 0),
        "ptrace" => sys!(SYS_ptrace, PTRACE_SEIZE, id()),
        "prlimit" => sys!(SYS_prlimit64, id(), RLIMIT_CORE, buffer.as_ptr()),
        "setpriority" => sys!(SYS_setpriority, PRIO_PROCESS, id(), 19),
        "shm-attach" => sys!(SYS_shmat, sys!(SYS_shmget, id())?),
        "sem-open" => sys!(SYS_semget, id()),
        "msg-open" => sys!(SYS_msgget, id()),
        "key-add" => sys!(
            SYS_add_key,
            c"user".as_ptr(),
            args[0].as_ptr(),
            c"x".as_ptr(),
            1,
            KEY_SPEC_SESSION_KEYRING
        ),
        "key-search" => sys!(
            SYS_keyctl,
            KEYCTL_SEARCH,
            KEY_SPEC_SESSION_KEYRING,
            c"user".as_ptr(),
            args[0].as_ptr()
        ),
        "key-request" => sys!(SYS_request_key, c"user".as_ptr(), args[0].as_ptr()),
        // These act on standard input.
        "tiocsti" => sys!(SYS_ioctl, 0, TIOCSTI, c"x".as_ptr()),
        "tiocsti-wide" => sys!(SYS_ioctl, 0, 1 << 32 | TIOCSTI as usize, c"x".as_ptr()),
        "tioclinux" => sys!(SYS_ioctl, 0, TIOCLINUX, buffer.as_ptr()),
        "window-size" => sys!(
            SYS_ioctl,
            open(&args[0], O_RDWR)?,
            TIOCGWINSZ,
            buffer.as_mut_ptr()
        ),
        _ => return Ok(None),
    }
    .map(Some)
}

fn privileges(name: &str, args: &[CString]) -> Found {
    let mut buffer = [0u64; 32];
    match name {
        "io-uring" => sys!(SYS_io_uring_setup, 1, buffer.as_mut_ptr()),
        "unshare-user" => sys!(SYS_unshare, CLONE_NEWUSER),
        "unshare-mounts" => sys!(SYS_unshare, CLONE_NEWNS),
        "clone-user" => reap(sys!(SYS_clone, CLONE_NEWUSER | SIGCHLD)?),
        "clone3-user" => {
            let options = [CLONE_NEWUSER as u64, 0, 0, 0, SIGCHLD as u64, 0, 0, 0];
            reap(sys!(SYS_clone3, options.as_ptr(), size_of_val(&options))?)
        }
        "mount" => sys!(
            SYS_mount,
            c"none".as_ptr(),
            args[0].as_ptr(),
            c"tmpfs".as_ptr()
        ),
        "umount" => sys!(SYS_umount2, args[0].as_ptr(), MNT_DETACH),
        "open-tree" => sys!(SYS_open_tree, AT_FDCWD, args[0].as_ptr(), OPEN_TREE_CLONE),
        "mount-writable" => {
            let change = [0, MOUNT_ATTR_RDONLY, 0, 0];
            sys!(
                SYS_mount_setattr,
                AT_FDCWD,
                args[0].as_ptr(),
                0,
                change.as_ptr(),
                size_of_val(&change)
            )
        }
        "fsopen" => sys!(SYS_fsopen, c"tmpfs".as_ptr()),
        "chroot" => sys!(SYS_chroot, c"/".as_ptr()),
        // `getpid` through the other two system-call tables of x86-64.
        #[cfg(target_arch = "x86_64")]
        "x32" => sys!(0x4000_0000 | SYS_getpid),
        #[cfg(target_arch = "x86_64")]
        "i386" => getpid_as_i386(),
        _ => return Ok(None),
    }
    .map(Some)
}

#[cfg(target_arch = "x86_64")]
fn getpid_as_i386() -> Answer {
    const GETPID: i32 = 20;
    let answer: i32;
    // SAFETY: `getpid` touches no memory, and the registers that it may clear are named.
    unsafe {
        std::arch::asm!(
            "int 0x80",
            inout("eax") GETPID => answer,
            out("r8") _,
            out("r9") _,
            out("r10") _,
            out("r11") _,
        );
    }
    if answer < 0 {
        return Err(Errno::from_raw(-answer));
    }
    Ok(0)
}

/// After a fork: the child exits, and the parent waits for it.
fn reap(pid: i64) -> Answer {
    if pid == 0 {
        sys!(SYS_exit_group, 0)
    } else {
        sys!(SYS_wait4, pid)
    }
}
