//! Changing a call's argument while the call is being checked.
//!
//! `race CALL BAIT GOOD BAD` makes a call again and again, while another thread switches its target
//! between GOOD and BAD. It succeeds if a call reaches BAD. Otherwise it fails with EAGAIN if some
//! reached GOOD, and with ENODATA if none did.
//!
//! `naive-race` is the control. It runs the same race against a check of its own, which looks at the
//! target and then lets the kernel make the call.

use std::ffi::{CStr, CString};
use std::fs;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::thread;

use libc::*;
use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrLike, SockaddrStorage};
use nix::sys::socket::{UnixAddr, getpeername, getsockname, socket};

use crate::{Answer, listener, number, os, sys};

const ROUNDS: usize = 500;
/// The control nearly always wins within a few rounds, but must not fail on a busy machine.
const CONTROL_ROUNDS: usize = 100 * ROUNDS;
const LINK: &CStr = c"bait";
const DESCRIPTOR: c_int = 100;
const F_SETOWN_EX: c_int = 15;
const F_GETOWN_EX: c_int = 16;
const F_OWNER_PID: c_int = 1;

pub fn calls(name: &str, args: &[CString]) -> nix::Result<Option<i64>> {
    let is_control = match name {
        "race" => false,
        "naive-race" => true,
        _ => return Ok(None),
    };
    let race = Arc::new(Race::new(args));
    race.show(&race.good);
    let switcher = Arc::clone(&race);
    thread::spawn(move || switcher.keep_switching());
    if !is_control {
        return race.run(ROUNDS).map(Some);
    }
    let checker = Arc::clone(&race);
    listener::check_then_continue(race.call.number(), move || checker.looks_good())?;
    race.run(CONTROL_ROUNDS).map(Some)
}

#[derive(Clone, Copy)]
enum Call {
    /// The targets are the paths of Unix sockets.
    Connect,
    /// They are TCP addresses.
    Tcp,
    /// They are files.
    Write,
    Chmod,
    /// They are processes, of which one is to own a file and get its signals.
    Owner,
}

impl Call {
    fn number(self) -> i64 {
        match self {
            Self::Connect | Self::Tcp => SYS_connect,
            Self::Write => SYS_openat,
            Self::Chmod => SYS_fchmodat,
            Self::Owner => SYS_fcntl,
        }
    }

    /// The bytes that name `target` to this call.
    fn argument(self, target: &CStr) -> Vec<u8> {
        let mut bytes = match self {
            Self::Connect => [&(AF_UNIX as u16).to_ne_bytes(), target.to_bytes()].concat(),
            Self::Tcp => {
                let SocketAddr::V4(address) = tcp_address(target) else {
                    panic!("{target:?} is not for IPv4");
                };
                let (family, port) = (AF_INET as u16, address.port());
                [
                    &family.to_ne_bytes()[..],
                    &port.to_be_bytes(),
                    &address.ip().octets(),
                ]
                .concat()
            }
            Self::Write | Self::Chmod => target.to_bytes().to_vec(),
            Self::Owner => [F_OWNER_PID, number(target) as c_int]
                .map(c_int::to_ne_bytes)
                .concat(),
        };
        assert!(
            bytes.len() < size_of::<sockaddr_un>(),
            "{target:?} is too long"
        );
        bytes.resize(size_of::<sockaddr_un>(), 0);
        bytes
    }
}

/// What is switched.
#[derive(Clone, Copy, PartialEq)]
enum Bait {
    /// The memory that the argument points to.
    Memory,
    /// A link in the current directory, which the argument names.
    Link,
    /// The socket of a `connect` to BAD. It is a Unix socket, or a harmless one of another family.
    Descriptor,
}

struct Race {
    call: Call,
    bait: Bait,
    good: CString,
    bad: CString,
    argument: Vec<AtomicU8>,
    switches: AtomicU64,
}

impl Race {
    fn new(args: &[CString]) -> Self {
        let call = match args[0].to_bytes() {
            b"connect" => Call::Connect,
            b"tcp" => Call::Tcp,
            b"write" => Call::Write,
            b"chmod" => Call::Chmod,
            b"owner" => Call::Owner,
            _ => panic!("no call named {:?}", args[0]),
        };
        let (bait, target) = match args[1].to_bytes() {
            b"memory" => (Bait::Memory, args[2].as_c_str()),
            b"link" => (Bait::Link, LINK),
            b"descriptor" => (Bait::Descriptor, args[3].as_c_str()),
            _ => panic!("no bait named {:?}", args[1]),
        };
        Self {
            call,
            bait,
            good: args[2].clone(),
            bad: args[3].clone(),
            argument: call.argument(target).into_iter().map(Into::into).collect(),
            switches: AtomicU64::new(0),
        }
    }

    /// On one CPU, a steady rhythm could show the same target at every check.
    fn keep_switching(&self) {
        let mut random = fastrand::Rng::with_seed(1);
        loop {
            for target in [&self.bad, &self.good] {
                self.show(target);
                self.switches.fetch_add(1, Relaxed);
                for _ in 0..random.u8(..3) {
                    thread::yield_now();
                }
            }
        }
    }

    fn show(&self, target: &CStr) {
        match self.bait {
            Bait::Memory => {
                for (place, byte) in self.argument.iter().zip(self.call.argument(target)) {
                    place.store(byte, Relaxed);
                }
            }
            Bait::Link => {
                let _ = fs::remove_file("next-bait");
                symlink(os(target), "next-bait").unwrap();
                fs::rename("next-bait", os(LINK)).unwrap();
            }
            Bait::Descriptor => {
                let family = if target == &*self.bad {
                    AddressFamily::Unix
                } else {
                    AddressFamily::Inet
                };
                let new = stream(family).unwrap();
                sys!(SYS_dup3, new.as_raw_fd(), DESCRIPTOR).unwrap();
            }
        }
    }

    fn looks_good(&self) -> bool {
        match self.bait {
            Bait::Memory => {
                let seen = self.argument.iter().map(|byte| byte.load(Relaxed));
                seen.eq(self.call.argument(&self.good))
            }
            Bait::Link => fs::read_link(os(LINK)).is_ok_and(|to| to == os(&self.good)),
            Bait::Descriptor => getsockname::<SockaddrStorage>(DESCRIPTOR)
                .is_ok_and(|own| own.family() == Some(AddressFamily::Inet)),
        }
    }

    fn run(&self, rounds: usize) -> Answer {
        let mut loss = Errno::ENODATA;
        for _ in 0..rounds {
            // A round counts only if the other thread is getting its turns.
            let before = self.switches.load(Relaxed);
            while self.switches.load(Relaxed) == before {
                thread::yield_now();
            }
            match self.reaches_bad() {
                Ok(true) => return Ok(0),
                Ok(false) => loss = Errno::EAGAIN,
                Err(_) => {}
            }
        }
        Err(loss)
    }

    /// Makes the call once. It is an error if that reaches nothing.
    fn reaches_bad(&self) -> nix::Result<bool> {
        let (argument, length) = (self.argument.as_ptr(), self.argument.len());
        let bad_file = || fs::metadata(os(&self.bad)).unwrap();
        match self.call {
            Call::Connect if self.bait == Bait::Descriptor => {
                sys!(SYS_connect, DESCRIPTOR, argument, length).map(|_| true)
            }
            Call::Connect => {
                let client = stream(AddressFamily::Unix)?;
                sys!(SYS_connect, client.as_raw_fd(), argument, length)?;
                let server: UnixAddr = getpeername(client.as_raw_fd())?;
                Ok(server.path() == Some(Path::new(os(&self.bad))))
            }
            Call::Tcp => {
                let client = socket(
                    AddressFamily::Inet,
                    SockType::Stream,
                    SockFlag::empty(),
                    None,
                )?;
                sys!(SYS_connect, client.as_raw_fd(), argument, length)?;
                let server: SockaddrStorage = getpeername(client.as_raw_fd())?;
                Ok(server == tcp_address(&self.bad).into())
            }
            Call::Write => {
                let file = sys!(SYS_openat, AT_FDCWD, argument, O_WRONLY)?;
                let opened = fs::metadata(format!("/proc/self/fd/{file}")).unwrap();
                sys!(SYS_close, file)?;
                Ok(opened.ino() == bad_file().ino())
            }
            Call::Chmod => {
                sys!(SYS_fchmodat, AT_FDCWD, argument, 0o700)?;
                Ok(bad_file().mode() & 0o777 == 0o700)
            }
            Call::Owner => {
                let (file, _) = nix::unistd::pipe()?;
                sys!(SYS_fcntl, file.as_raw_fd(), F_SETOWN_EX, argument)?;
                let mut owner = [0; 2];
                // The control's check may refuse this call too.
                sys!(SYS_fcntl, file.as_raw_fd(), F_GETOWN_EX, owner.as_mut_ptr())?;
                Ok(owner[1] == number(&self.bad) as c_int)
            }
        }
    }
}

fn stream(family: AddressFamily) -> nix::Result<OwnedFd> {
    socket(family, SockType::Stream, SockFlag::SOCK_NONBLOCK, None)
}

fn tcp_address(text: &CStr) -> SocketAddr {
    text.to_string_lossy().parse().expect("an address")
}
