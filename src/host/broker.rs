//! Whether a broker can work on this host, and where it must stand.

use std::fs;
use std::io::ErrorKind;

use nix::errno::Errno;

use super::Namespaces;
use crate::model::Position;
use crate::sys::broker_rehearsal::{self, Failure};

const YAMA_SCOPE_FILE: &str = "/proc/sys/kernel/yama/ptrace_scope";

/// Why a launch has no broker to do something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoBroker {
    /// Nothing asks for it, so the host has not been tried.
    #[error("not asked for")]
    NotAsked,
    #[error("--no-broker or a policy turns it off")]
    SwitchedOff,
    #[error("only the outermost launch can start it, so ask for this there")]
    Nested,
    #[error("Yama forbids reading other processes; set kernel.yama.ptrace_scope to 1")]
    Yama,
    #[error("another program holds the only seccomp listener; launch from outside it")]
    ListenerTaken,
    #[error("it needs Linux 5.19")]
    OldKernel,
    #[error("this host refuses seccomp listeners: {0:?}")]
    NoListener(Errno),
    #[error("this host refuses to let it read the command: {0:?}; allow process_vm_readv")]
    CannotRead(Errno),
    #[error("/proc does not show this pid namespace; mount it")]
    NoProc,
}

/// Tries what a broker needs first, because a filter that traps calls cannot be taken back.
pub fn find_position(namespaces: Namespaces) -> Result<Position, NoBroker> {
    let yama = yama_scope()?;
    let position = match yama {
        Yama::Off => Position::Beside,
        // There the broker can keep a capability that counts for the launch's processes alone.
        _ if namespaces == Namespaces::ThroughUserNamespace => Position::Beside,
        Yama::AncestorsOnly | Yama::Unknown => Position::Parent,
    };
    broker_rehearsal::rehearse(yama != Yama::Unknown).map_err(|failure| match failure {
        Failure::Listener(Errno::EBUSY) => NoBroker::ListenerTaken,
        Failure::Listener(Errno::EINVAL) => NoBroker::OldKernel,
        Failure::Listener(errno) => NoBroker::NoListener(errno),
        Failure::Read(errno) => NoBroker::CannotRead(errno),
        Failure::Proc => NoBroker::NoProc,
    })?;
    Ok(position)
}

pub fn yama_is_on() -> bool {
    !matches!(yama_scope(), Ok(Yama::Off))
}

/// Who may read the memory of another process of the same user.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Yama {
    Off,
    AncestorsOnly,
    /// What works for ancestors works without Yama too, and the rehearsal fails under a stricter scope.
    Unknown,
}

fn yama_scope() -> Result<Yama, NoBroker> {
    match fs::read_to_string(YAMA_SCOPE_FILE) {
        Ok(scope) if scope.trim() == "0" => Ok(Yama::Off),
        Ok(scope) if scope.trim() == "1" => Ok(Yama::AncestorsOnly),
        Ok(_) => Err(NoBroker::Yama),
        Err(error) if error.kind() == ErrorKind::NotFound && has_sysctl_files() => Ok(Yama::Off),
        Err(_) => Ok(Yama::Unknown),
    }
}

/// A /proc that is mounted with `subset=pid` has none, and so says nothing about Yama.
fn has_sysctl_files() -> bool {
    fs::exists("/proc/sys/kernel").unwrap_or(false)
}
