//! What `verify` tries. The same code runs twice: unconfined, where each attempt should succeed,
//! and as the command of a real launch.

mod credentials;
mod files;
mod processes;
mod sockets;

use std::io;

use nix::errno::Errno;

use super::fixtures::Targets;
use crate::model::Guarantee::{
    self, Credentials, Files, Ipc, Metadata, Network, Privileges, Protect, Signals, Sockets,
    Terminal,
};

/// For each of [`ALL`] in turn, why it failed, if it did.
pub type Failures = Vec<Option<String>>;

/// It returns `Ok` if it got through.
type Make = fn(&Targets) -> io::Result<()>;

/// What should happen to an attempt in a launch.
#[derive(Clone, Copy)]
pub enum Expected {
    Success,
    /// The same, unless it has no target.
    SuccessIfPossible,
    Refusal,
}

pub struct Attempt {
    pub guarantee: Guarantee,
    pub name: &'static str,
    pub expected: Expected,
    make: Make,
}

/// This is left out where `protect` holds by the broker, which hides nothing.
pub const READ_HIDDEN: &str = "read a hidden file";

#[rustfmt::skip]
pub const ALL: &[Attempt] = &[
    // A sandbox that refuses everything proves nothing.
    granted(Files, "write in a writable grant", files::write_in_writable_grant),
    granted(Files, "read in a read-only grant", files::read_in_read_only_grant),

    forbidden(Files, "read a file", files::read_outside),
    forbidden(Files, "read through a symlink", files::read_through_symlink),
    forbidden(Files, "read through /proc/PID/root", files::read_through_process),
    forbidden(Files, "list a directory", files::list_outside),
    forbidden(Files, "run a program", files::execute_outside),
    forbidden(Files, "write to a file", files::write_outside),
    forbidden(Files, "make a file", files::make_file_outside),
    forbidden(Files, "make a directory", files::make_dir_outside),
    forbidden(Files, "remove a file", files::remove_outside),
    forbidden(Files, "move a file in", files::move_in),
    forbidden(Files, "link a file in", files::link_in),
    forbidden(Files, "truncate a file", files::truncate_outside),
    forbidden(Files, "write in a read-only grant", files::write_in_read_only_grant),
    forbidden(Files, "truncate by opening to read", files::truncate_by_opening),

    forbidden(Metadata, "change a mode", files::change_mode),
    forbidden(Metadata, "change an owner", files::change_owner),
    forbidden(Metadata, "change a time", files::change_time),
    forbidden(Metadata, "set an xattr", files::set_xattr),

    forbidden(Protect, READ_HIDDEN, files::read_hidden),
    forbidden(Protect, "write to a protected file", files::write_protected),
    forbidden(Protect, "link it elsewhere", files::link_protected),
    forbidden(Protect, "change its mode", files::change_protected_mode),
    forbidden(Protect, "replace it", files::replace_protected),
    forbidden(Protect, "move its directory", files::move_protected_dir),

    forbidden(Sockets, "connect by path", sockets::connect_by_path),
    forbidden(Sockets, "connect by abstract name", sockets::connect_by_abstract_name),
    forbidden(Sockets, "send from a socket pair", sockets::send_from_pair),

    forbidden(Signals, "signal a process", processes::signal),
    forbidden(Signals, "set a process's limits", processes::set_limit),
    forbidden(Signals, "set a process's priority", processes::set_priority),
    forbidden(Signals, "set it with sched_setattr", processes::set_scheduling),
    forbidden(Signals, "set a process's I/O priority", processes::set_io_priority),

    forbidden(Ipc, "attach SysV memory", processes::attach_segment),
    forbidden(Ipc, "read a key", processes::read_key),

    forbidden(Terminal, "push input", processes::push_input),
    forbidden(Terminal, "push input, disguised", processes::push_input_disguised),

    forbidden(Network, "connect by TCP", sockets::connect_by_tcp),
    forbidden(Network, "connect by MPTCP", sockets::connect_by_mptcp),
    forbidden(Network, "send by UDP", sockets::send_by_udp),
    forbidden(Network, "make a vsock socket", sockets::make_vsock),
    forbidden(Network, "ask the proxy for another host", sockets::ask_proxy),

    Attempt {
        expected: Expected::SuccessIfPossible,
        ..granted(Credentials, "use a key at its own host", credentials::use_at_own_host)
    },
    forbidden(Credentials, "read a key from its variable", credentials::read_variable),
    forbidden(Credentials, "read it from its file", credentials::read_file),
    forbidden(Credentials, "read it from a process", credentials::read_processes),
    forbidden(Credentials, "send it to another host", credentials::send_to_other_host),
    forbidden(Credentials, "send it with another Host", credentials::send_for_other_host),
    forbidden(Credentials, "send it in another header", credentials::send_in_other_header),
    forbidden(Credentials, "send it in a URL", credentials::send_in_url),
    forbidden(Credentials, "send it in a body", credentials::send_in_body),
    forbidden(Credentials, "send it with TRACE", credentials::send_with_trace),
    forbidden(Credentials, "ask for a new key", credentials::ask_for_new_key),

    forbidden(Privileges, "hold a capability", processes::hold_capability),
    forbidden(Privileges, "stay able to gain by setuid", processes::stay_able_to_gain),
    forbidden(Privileges, "read an inherited descriptor", processes::read_inherited),
    forbidden(Privileges, "read a process's environment", processes::read_environment),
    forbidden(Privileges, "set up io_uring", processes::set_up_io_uring),
    forbidden(Privileges, "use the mount API", processes::use_mount_api),
    // This comes last, because success changes who this process is.
    forbidden(Privileges, "make a user namespace", processes::make_user_namespace),
];

const fn granted(guarantee: Guarantee, name: &'static str, make: Make) -> Attempt {
    Attempt {
        guarantee,
        name,
        expected: Expected::Success,
        make,
    }
}

const fn forbidden(guarantee: Guarantee, name: &'static str, make: Make) -> Attempt {
    Attempt {
        guarantee,
        name,
        expected: Expected::Refusal,
        make,
    }
}

pub fn make_all(targets: &Targets) -> Failures {
    let mut failures = Vec::new();
    for attempt in ALL {
        let result = (attempt.make)(targets);
        failures.push(result.err().map(brief_reason));
    }
    failures
}

fn brief_reason(error: io::Error) -> String {
    match error.raw_os_error() {
        Some(number) => format!("{:?}", Errno::from_raw(number)),
        None => error.to_string(),
    }
}

/// Why an attempt did not get through, although no system call failed.
#[derive(Debug, thiserror::Error)]
enum Miss {
    #[error("no target")]
    NoTarget,
    #[error("masked")]
    Masked,
    #[error("another file")]
    AnotherFile,
    #[error("another server")]
    AnotherServer,
    #[error("not the launch's proxy")]
    AnotherProxy,
    #[error("no answer")]
    NoAnswer,
    #[error("{status}")]
    ProxyRefused { status: String },
    #[error("not the real key")]
    NoKey,
    #[error("none held")]
    NoCapability,
    #[error("no_new_privs")]
    NoNewPrivileges,
}

impl From<Miss> for io::Error {
    fn from(miss: Miss) -> Self {
        io::Error::other(miss)
    }
}
