//! Telling a signal for the launcher's process group from one for its pid.
//!
//! The command is in that group, and has the first kind already. The two look alike to their
//! receiver, so the launcher keeps a child in the group that does nothing but say which signals it
//! has had too. The kernel signals the newer members of a group first.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use libc::c_int;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

use crate::helper::process::confine_waiting_launcher;
use crate::sys::process::spawn_child;
use crate::sys::signals::take_pending;

/// Only a witness that someone has stopped takes this long.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Witness {
    pid: Pid,
    channel: UnixStream,
}

impl Witness {
    /// Every signal is blocked, and so stays pending in the child until it is asked about.
    pub fn start() -> io::Result<Self> {
        let (channel, its_end) = UnixStream::pair()?;
        channel.set_read_timeout(Some(PATIENCE))?;
        let pid = spawn_child(&[its_end.as_raw_fd()], || answer_questions(its_end))?;
        Ok(Self { pid, channel })
    }

    /// After an error, it must not be asked again.
    pub fn has_had(&self, signal: c_int) -> io::Result<bool> {
        // A SIGSTOP for the whole group may have been followed by a SIGCONT for the launcher alone.
        if signal == libc::SIGCONT {
            kill(self.pid, Signal::SIGCONT)?;
            return Ok(false);
        }
        let mut answer = [0];
        (&self.channel).write_all(&[signal as u8])?;
        (&self.channel).read_exact(&mut answer)?;
        Ok(answer == [1])
    }

    pub fn is(&self, process: Pid) -> bool {
        self.pid == process
    }

    /// Ends it, and leaves nobody a process to reap.
    pub fn dismiss(self) {
        let _ = kill(self.pid, Signal::SIGKILL);
        let _ = waitpid(self.pid, None);
    }
}

fn answer_questions(mut channel: UnixStream) {
    if confine_waiting_launcher().is_err() {
        return;
    }
    let mut signal = [0];
    while channel.read_exact(&mut signal).is_ok() {
        let _ = channel.write_all(&[take_pending(signal[0].into()).into()]);
    }
}
