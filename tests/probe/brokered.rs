//! Operations that only the tests of the broker need.

use std::ffi::CString;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;
use std::time::Duration;

use libc::*;
use nix::errno::Errno;
use nix::sys::socket::{Backlog, listen};

use crate::{Answer, listener, number, os, sys};

pub fn calls(name: &str, args: &[CString]) -> nix::Result<Option<i64>> {
    let id = || number(&args[0]);
    let mut buffer = [0u64; 32];
    match name {
        "talk" => talk(&args[0]).map_err(errno_of),
        "stall" => stall(&args[0]).map_err(errno_of),
        // COUNT OPERATION ARGUMENT...
        "repeat" => (0..id()).try_fold(0, |_, _| {
            crate::calls::make(&args[1].to_string_lossy(), &args[2..])
        }),
        // Waits until a file exists.
        "await" => loop {
            if sys!(SYS_faccessat, AT_FDCWD, args[0].as_ptr()).is_ok() {
                break Ok(0);
            }
            thread::sleep(Duration::from_millis(2));
        },
        "new-listener" => listener::trap(SYS_connect),
        "no-debugging" => sys!(SYS_prctl, PR_SET_DUMPABLE, 0),
        "forbid-writing" => forbid_writing(),
        "reset-rss" => sys!(SYS_prlimit64, 0, RLIMIT_RSS, [u64::MAX; 2].as_ptr()),
        "kill" => sys!(SYS_kill, id(), number(&args[1])),
        "found-group" => sys!(SYS_setpgid, 0, 0),
        "count-signals" => count_signals(id() as c_int, &args[1]),
        "ioctl" => sys!(SYS_ioctl, open_to_read(&args[0])?, number(&args[1])),
        "exchange" => sys!(
            SYS_renameat2,
            AT_FDCWD,
            args[0].as_ptr(),
            AT_FDCWD,
            args[1].as_ptr(),
            RENAME_EXCHANGE
        ),
        // These open the file for reading, and then use the descriptor.
        "fchmod" => sys!(SYS_fchmod, open_to_read(&args[0])?, 0o700),
        "reopen" => {
            let again = CString::new(format!("/proc/self/fd/{}", open_to_read(&args[0])?)).unwrap();
            sys!(SYS_openat, AT_FDCWD, again.as_ptr(), O_WRONLY)
        }
        "system-v" => use_system_v(id()),
        "shm-stat" => sys!(SYS_shmctl, id(), IPC_STAT, buffer.as_mut_ptr()),
        "sem-get" => sys!(SYS_semctl, id(), 0, GETVAL),
        "msg-stat" => sys!(SYS_msgctl, id(), IPC_STAT, buffer.as_mut_ptr()),
        _ => return Ok(None),
    }
    .map(Some)
}

fn errno_of(error: std::io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EIO)
}

fn open_to_read(path: &CString) -> Answer {
    sys!(SYS_openat, AT_FDCWD, path.as_ptr(), O_RDONLY)
}

/// Sends a byte through a socket of its own, which must have the name that it was given.
fn talk(path: &CString) -> std::io::Result<i64> {
    let server = UnixListener::bind(os(path))?;
    assert_eq!(server.local_addr()?.as_pathname().unwrap(), os(path));
    UnixStream::connect(os(path))?.write_all(b"x")?;
    let mut received = Vec::new();
    server.accept()?.0.read_to_end(&mut received)?;
    assert_eq!(received, b"x");
    std::fs::remove_file(os(path))?;
    Ok(0)
}

/// Leaves a thread waiting to connect to a server whose queue is full.
fn stall(path: &CString) -> std::io::Result<i64> {
    let server = UnixListener::bind(os(path))?;
    listen(&server, Backlog::new(0)?)?;
    let first = UnixStream::connect(os(path))?;
    let path = path.clone();
    let (sender, receiver) = std::sync::mpsc::channel();
    let waiting = thread::spawn(move || {
        sender.send(nix::unistd::gettid()).unwrap();
        UnixStream::connect(os(&path))
    });
    let state = format!("/proc/self/task/{}/syscall", receiver.recv().unwrap());
    while !std::fs::read_to_string(&state)?.starts_with(&format!("{SYS_connect} ")) {
        assert!(!waiting.is_finished(), "the second client did not wait");
        thread::sleep(Duration::from_millis(2));
    }
    let descriptor = server.as_raw_fd();
    std::mem::forget((server, first));
    Ok(descriptor.into())
}

/// Counts real-time `signal` until the next higher one arrives. It makes the file `ready` first, and
/// the file `counted` at each signal.
fn count_signals(signal: c_int, ready: &CString) -> Answer {
    let both: u64 = 0b11 << (signal - 1);
    let size = size_of_val(&both);
    sys!(SYS_rt_sigprocmask, SIG_BLOCK, &raw const both, 0, size)?;
    std::fs::write(os(ready), "").map_err(errno_of)?;
    let mut count = 0;
    while sys!(SYS_rt_sigtimedwait, &raw const both, 0, 0, size)? == i64::from(signal) {
        count += 1;
        std::fs::write("counted", "").map_err(errno_of)?;
    }
    println!("{count} signals");
    Ok(0)
}

/// Applies a Landlock ruleset that allows no file to be written or made, as a program's own sandbox
/// might.
fn forbid_writing() -> Answer {
    const WRITE_FILE: u64 = 1 << 1;
    const MAKE_ANYTHING: u64 = 0b111_1111 << 6;
    let handled = WRITE_FILE | MAKE_ANYTHING;
    let ruleset = sys!(
        SYS_landlock_create_ruleset,
        &raw const handled,
        size_of::<u64>()
    )?;
    sys!(SYS_landlock_restrict_self, ruleset)
}

/// Makes one object of each kind, finds it again by `key`, uses it and removes it.
fn use_system_v(key: i64) -> Answer {
    let new = IPC_CREAT | IPC_EXCL | 0o600;

    let memory = sys!(SYS_shmget, key, 4096, new)?;
    assert_eq!(sys!(SYS_shmget, key, 4096, new), Err(Errno::EEXIST));
    assert_eq!(sys!(SYS_shmget, key), Ok(memory));
    sys!(SYS_shmdt, sys!(SYS_shmat, memory)?)?;
    sys!(SYS_shmctl, memory, IPC_RMID)?;
    assert_eq!(sys!(SYS_shmget, key), Err(Errno::ENOENT));

    let semaphores = sys!(SYS_semget, key, 1, new)?;
    let raise = [0i16, 1, 0];
    sys!(SYS_semop, semaphores, raise.as_ptr(), 1)?;
    assert_eq!(sys!(SYS_semctl, semaphores, 0, GETVAL), Ok(1));
    sys!(SYS_semctl, semaphores, 0, IPC_RMID)?;

    let queue = sys!(SYS_msgget, key, new)?;
    let (sent, mut received) = ([1i64, 42], [0i64; 2]);
    sys!(SYS_msgsnd, queue, sent.as_ptr(), 8)?;
    sys!(SYS_msgrcv, queue, received.as_mut_ptr(), 8)?;
    assert_eq!(received, sent);
    sys!(SYS_msgctl, queue, IPC_RMID)
}
