//! Makes one system call and says what the kernel answered. It shares no code with the launcher.
//!
//! `probe OP ARG... [, OP ARG...]...` prints a line for each operation, `ok` or an errno's name,
//! and exits 1 if any failed. `probe with-X ARG... COMMAND...` changes the process, then execs.
//! `probe dump ARG...` prints the state of the process as JSON.

// Rust's own `main` would ignore SIGPIPE and reopen closed standard descriptors.
#![no_main]
#![allow(unsafe_code)]

mod brokered;
mod calls;
mod lingering;
mod listener;
mod network;
mod races;
mod scheduling;
mod wrappers;

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;

type Answer = nix::Result<i64>;

/// A raw system call, with unused arguments zero.
macro_rules! sys {
    ($number:expr $(, $arg:expr)*) => {{
        let given: &[usize] = &[$($arg as usize),*];
        $crate::syscall($number, given)
    }};
}
use sys;

fn syscall(number: i64, given: &[usize]) -> Answer {
    let mut a = [0; 6];
    a[..given.len()].copy_from_slice(given);
    // SAFETY: callers pass integers, or pointers to live buffers of the size that the call expects.
    Errno::result(unsafe { libc::syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]) })
}

fn number(word: &CStr) -> i64 {
    word.to_string_lossy().parse().expect("a number")
}

fn os(word: &CStr) -> &OsStr {
    OsStr::from_bytes(word.to_bytes())
}

fn dump(args: &[CString]) {
    let mut status = serde_json::Map::new();
    let text = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    for line in text.lines() {
        if let Some((key, value)) = line.split_once(':') {
            status.insert(key.into(), value.trim().into());
        }
    }
    let mut env = serde_json::Map::new();
    for (name, value) in std::env::vars_os() {
        let value = value.to_string_lossy();
        env.insert(name.to_string_lossy().into(), value.into());
    }
    let open = |fd: &i32| sys!(libc::SYS_fcntl, *fd, libc::F_GETFD).is_ok();
    let state = serde_json::json!({
        "argv": args.iter().map(|arg| arg.to_string_lossy()).collect::<Vec<_>>(),
        "argv_bytes": args.iter().map(|arg| arg.to_bytes()).collect::<Vec<_>>(),
        "cwd": std::env::current_dir().unwrap_or_default().to_string_lossy(),
        "pid": std::process::id(),
        "session": sys!(libc::SYS_getsid, 0).ok(),
        "fds": (0..1024).filter(open).collect::<Vec<_>>(),
        "env": env,
        "status": status,
    });
    println!("{state}");
}

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: the C runtime passes `argc` valid strings.
    let word = |i| unsafe { CStr::from_ptr(*argv.add(i)) }.to_owned();
    let args: Vec<CString> = (1..argc as usize).map(word).collect();
    let first = args.first().expect("an operation").to_string_lossy();
    if first == "dump" {
        dump(&args[1..]);
        return 0;
    }
    if let Some(name) = first.strip_prefix("with-") {
        let Err(errno) = wrappers::apply(name, &args[1..])
            .and_then(|command| nix::unistd::execvp(&command[0], command));
        eprintln!("probe: {first}: {errno}");
        return 99;
    }
    let mut failed = false;
    for call in args.split(|word| word.to_bytes() == b",") {
        match calls::make(&call[0].to_string_lossy(), &call[1..]) {
            Ok(_) => println!("ok"),
            Err(errno) => {
                println!("{errno:?}");
                failed = true;
            }
        }
    }
    failed.into()
}
