//! The parent of the command, and of every process that loses its own.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use libc::c_int;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getppid};

use super::news::{News, TIMED_OUT, has_ended};
use crate::sys::signals::wait_for_child;

pub struct Reaper {
    launcher: Pid,
    command: Pid,
    to_launcher: UnixStream,
    child_signals: SignalFd,
    has_launcher: bool,
    /// The raw status of the command, once it has ended.
    status: Option<c_int>,
    has_timed_out: bool,
    /// How many children SIGKILL has ended.
    killed: usize,
}

/// Every signal is blocked, so SIGCHLD waits to be read from this.
pub(super) fn watch_children() -> nix::Result<SignalFd> {
    let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
    SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), flags)
}

impl Reaper {
    pub(super) fn new(
        launcher: Pid,
        command: Pid,
        to_launcher: UnixStream,
        child_signals: SignalFd,
    ) -> Self {
        Self {
            launcher,
            command,
            to_launcher,
            child_signals,
            has_launcher: true,
            status: None,
            has_timed_out: false,
            killed: 0,
        }
    }

    /// The launcher answers once it has confined itself.
    pub(super) fn greet_launcher(&self) -> io::Result<()> {
        News::Started(self.command).send(&self.to_launcher)?;
        (&self.to_launcher).read_exact(&mut [0])
    }

    pub fn launcher(&self) -> Pid {
        self.launcher
    }

    pub fn command(&self) -> Pid {
        self.command
    }

    pub fn status(&self) -> Option<c_int> {
        self.status
    }

    pub fn children_killed(&self) -> usize {
        self.killed
    }

    pub fn has_timed_out(&self) -> bool {
        self.has_timed_out
    }

    /// Returns the raw status of the run. Until then it reaps orphans, and has the launcher stop and
    /// go on as the command does.
    pub fn wait_for_command(&mut self, deadline: Option<Instant>) -> c_int {
        loop {
            self.reap();
            if let Some(status) = self.status {
                return status;
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                self.has_timed_out = true;
                return TIMED_OUT;
            }
            self.sleep(deadline);
        }
    }

    /// Returns whether no child is left by the `deadline`. No descendant is left then either.
    pub fn wait_for_all(&mut self, deadline: Option<Instant>) -> bool {
        while self.reap() {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return false;
            }
            self.sleep(deadline);
        }
        true
    }

    /// Returns whether any child is left. Children that end without pause do not hold it up.
    fn reap(&mut self) -> bool {
        const MAX_AT_ONCE: usize = 256;
        let _ = self.child_signals.read_signal();
        for _ in 0..MAX_AT_ONCE {
            match wait_for_child(libc::WNOHANG) {
                Err(Errno::ECHILD) => return false,
                Ok((child, status)) if child.as_raw() != 0 => self.take(child, status),
                _ => return true,
            }
        }
        let _ = kill(Pid::this(), Signal::SIGCHLD);
        true
    }

    fn take(&mut self, child: Pid, status: c_int) {
        if libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGKILL {
            self.killed += 1;
        }
        if child != self.command || self.status.is_some() {
            return;
        }
        if has_ended(status) {
            self.status = Some(status);
            self.tell(News::Ending(match self.has_timed_out {
                true => TIMED_OUT,
                false => status,
            }));
        } else {
            self.tell(News::Changed(status));
        }
    }

    fn sleep(&mut self, deadline: Option<Instant>) {
        let mut sources = vec![PollFd::new(self.child_signals.as_fd(), PollFlags::POLLIN)];
        if self.has_launcher {
            sources.push(PollFd::new(self.to_launcher.as_fd(), PollFlags::POLLIN));
        }
        let timeout = deadline.map_or(PollTimeout::NONE, |deadline| {
            let left = deadline.saturating_duration_since(Instant::now());
            PollTimeout::try_from(left + Duration::from_millis(1)).unwrap_or(PollTimeout::MAX)
        });
        let _ = poll(&mut sources, timeout);

        // The launcher sends nothing more, so this means that it has ended. It can pass on every
        // signal but the one that kills it.
        if sources.get(1).and_then(PollFd::any) == Some(true) {
            self.has_launcher = false;
            if self.status.is_none() {
                let _ = kill(self.command, Signal::SIGKILL);
            }
        }
    }

    /// Has the launcher end with the raw `status`. If no child is left, it waits for this process.
    pub fn end_launcher(&mut self, status: c_int) {
        let has_children = self.reap();
        self.tell(match has_children {
            true => News::Changed(status),
            false => News::EndedLast(status),
        });
    }

    fn tell(&self, news: News) {
        // A command that stops and goes on without pause must not fill the channel, and so hold up
        // this process, while the launcher is stopped. A quarter full counts as having no room.
        let is_final = !matches!(news, News::Changed(status) if !has_ended(status));
        if !is_final && !self.has_room_for_news() {
            return;
        }
        let is_stop = matches!(news, News::Changed(status) if libc::WIFSTOPPED(status));
        if news.send(&self.to_launcher).is_ok() && !is_stop {
            self.wake_launcher();
        }
    }

    fn has_room_for_news(&self) -> bool {
        let mut channel = [PollFd::new(self.to_launcher.as_fd(), PollFlags::POLLOUT)];
        poll(&mut channel, PollTimeout::ZERO) == Ok(1)
    }

    /// The launcher stops when the command does, and must go on when that does.
    fn wake_launcher(&self) {
        if getppid() == self.launcher {
            let _ = kill(self.launcher, Signal::SIGCONT);
        }
    }
}
