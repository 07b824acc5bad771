//! What the reaper tells the waiting launcher about the command.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use libc::c_int;
use nix::unistd::Pid;

use crate::base::status;

/// The raw status of a run whose time was up, however its command has then ended.
pub const TIMED_OUT: c_int = libc::W_EXITCODE(status::TIMED_OUT as c_int, 0);

#[derive(Clone, Copy)]
pub enum News {
    Started(Pid),
    /// The command has ended, so its pid may become another's. The launcher is to end with this raw
    /// status, once it is told again.
    Ending(c_int),
    /// The command has stopped, continued or ended, with this raw status.
    Changed(c_int),
    /// The command has ended with this raw status and has left no process, so the reaper ends too.
    EndedLast(c_int),
}

impl News {
    pub fn send(self, mut channel: &UnixStream) -> io::Result<()> {
        let (kind, number) = match self {
            Self::Started(command) => (b'S', command.as_raw()),
            Self::Ending(status) => (b'X', status),
            Self::Changed(status) => (b'C', status),
            Self::EndedLast(status) => (b'E', status),
        };
        channel.write_all(&[&[kind][..], &number.to_ne_bytes()].concat())
    }

    /// `None` once the reaper has gone.
    pub fn receive(mut channel: &UnixStream) -> Option<Self> {
        let mut bytes = [0; 5];
        channel.read_exact(&mut bytes).ok()?;
        let [kind, number @ ..] = bytes;
        let number = c_int::from_ne_bytes(number);
        match kind {
            b'S' => Some(Self::Started(Pid::from_raw(number))),
            b'X' => Some(Self::Ending(number)),
            b'C' => Some(Self::Changed(number)),
            b'E' => Some(Self::EndedLast(number)),
            _ => None,
        }
    }
}

pub fn has_ended(status: c_int) -> bool {
    libc::WIFEXITED(status) || libc::WIFSIGNALED(status)
}
