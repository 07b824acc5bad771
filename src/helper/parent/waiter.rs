//! The launcher that stays behind, and stands in for the command towards whoever started it.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use libc::c_int;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getpgid, getpgrp};

use super::Role;
use super::news::{News, TIMED_OUT, has_ended};
use super::terminal::Terminal;
use super::witness::Witness;
use crate::base::status;
use crate::helper::process::confine_waiting_launcher;
use crate::state::running::family::is_child;
use crate::sys::on_behalf::send_signal;
use crate::sys::process::exit_with;
use crate::sys::signals::{let_through, raise_blocked, wait_for_child};

struct Waiter {
    reaper: Pid,
    role: Role,
    command: Pid,
    /// The raw status to end with, once the command has ended. No more signals are passed on then.
    final_status: Option<c_int>,
    /// `None` once the reaper has gone.
    to_reaper: Option<UnixStream>,
    signals: SignalFd,
    /// Without one, the command may get a signal for the whole group twice.
    witness: Option<Witness>,
    terminal: Option<Terminal>,
}

/// Every signal is blocked, and this process never returns to the launch.
pub fn wait(
    reaper: Pid,
    to_reaper: UnixStream,
    role: Role,
    terminal: Option<Terminal>,
    detached: io::Result<()>,
) {
    let start = |()| Waiter::new(reaper, to_reaper, role, terminal);
    if let Some(waiter) = detached.ok().and_then(start) {
        waiter.run();
    }
    // The channel is closed, so the reaper refuses the launch, and the command says so.
    let _ = waitpid(reaper, None);
    exit_with(status::REFUSED.into())
}

impl Waiter {
    fn new(
        reaper: Pid,
        mut to_reaper: UnixStream,
        role: Role,
        terminal: Option<Terminal>,
    ) -> Option<Self> {
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let signals = SignalFd::with_flags(&SigSet::all(), flags).ok()?;
        let witness = Witness::start().ok();
        confine_waiting_launcher().ok()?;
        to_reaper.write_all(&[0]).ok()?;
        let News::Started(command) = News::receive(&to_reaper)? else {
            return None;
        };
        Some(Self {
            reaper,
            role,
            command,
            final_status: None,
            to_reaper: Some(to_reaper),
            signals,
            witness,
            terminal,
        })
    }

    fn run(mut self) -> ! {
        loop {
            let mut sources = vec![PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)];
            if let Some(channel) = &self.to_reaper {
                sources.push(PollFd::new(channel.as_fd(), PollFlags::POLLIN));
            }
            let _ = poll(&mut sources, PollTimeout::NONE);
            while self.has_news() {
                self.take_news();
            }
            while let Ok(Some(signal)) = self.signals.read_signal() {
                self.take_signal(&signal);
            }
        }
    }

    fn has_news(&self) -> bool {
        self.to_reaper.as_ref().is_some_and(|channel| {
            let mut source = [PollFd::new(channel.as_fd(), PollFlags::POLLIN)];
            poll(&mut source, PollTimeout::ZERO) == Ok(1)
        })
    }

    fn take_news(&mut self) {
        match self.to_reaper.as_ref().and_then(News::receive) {
            Some(News::Changed(status)) => self.follow(status),
            Some(News::EndedLast(status)) => {
                // This way the command's use of CPU time counts as the launcher's.
                let _ = waitpid(self.reaper, None);
                self.end_as(status);
            }
            Some(News::Ending(status)) => self.final_status = Some(status),
            Some(News::Started(_)) | None => self.go_on_without_reaper(),
        }
    }

    fn go_on_without_reaper(&mut self) {
        self.to_reaper = None;
        // Once the reaper has gone, its children are this process's.
        let _ = waitpid(self.reaper, None);
        if let Some(status) = self.final_status {
            self.end_as(status);
        }
        if !is_child(self.command.as_raw() as u32) {
            // The command's status has been lost with the reaper.
            self.end_as(libc::W_EXITCODE(status::REFUSED.into(), 0));
        }
        if self.role == Role::Supervisor {
            let _ = send_signal(self.command, libc::SIGKILL);
        }
    }

    fn take_signal(&mut self, info: &siginfo) {
        let signal = info.ssi_signo as c_int;
        if signal == libc::SIGCHLD && info.ssi_code > 0 {
            self.reap();
        } else if self.final_status.is_none() && !self.has_reached_command(info) {
            let _ = send_signal(self.command, signal);
        }
    }

    /// Orphans come here if this is a container's first process, or if the reaper has been killed.
    fn reap(&mut self) {
        while let Ok((child, status)) = wait_for_child(libc::WNOHANG)
            && child.as_raw() != 0
        {
            if child == self.command {
                self.follow(status);
            } else if has_ended(status) {
                self.witness.take_if(|witness| witness.is(child));
            }
        }
    }

    /// Whether the signal was sent to a process group that the command is in too, or is the reaper's.
    fn has_reached_command(&mut self, info: &siginfo) -> bool {
        let signal = info.ssi_signo as c_int;
        let answer = self.witness.as_ref().map(|witness| witness.has_had(signal));
        if let Some(Err(_)) = answer {
            self.dismiss_witness();
        }
        let is_for_group = matches!(answer, Some(Ok(true)));
        let sender = Pid::from_raw(info.ssi_pid as libc::pid_t);
        sender == self.reaper || (is_for_group && getpgid(Some(self.command)) == Ok(getpgrp()))
    }

    fn dismiss_witness(&mut self) {
        if let Some(witness) = self.witness.take() {
            witness.dismiss();
        }
    }

    fn follow(&mut self, status: c_int) {
        if has_ended(status) {
            self.end_as(status);
        }
        if libc::WIFSTOPPED(status) && self.command_is_still_stopped() {
            let signal = libc::WSTOPSIG(status);
            raise_blocked(signal);
            let_through(signal);
        }
    }

    /// A SIGCONT that is waiting to be passed on would be lost by stopping, and later news means
    /// that the command has gone on already.
    fn command_is_still_stopped(&mut self) -> bool {
        let mut is_continued = false;
        while let Ok(Some(signal)) = self.signals.read_signal() {
            is_continued |= signal.ssi_signo as c_int == libc::SIGCONT
                && signal.ssi_pid as libc::pid_t != self.reaper.as_raw();
            self.take_signal(&signal);
        }
        !is_continued && !self.has_news()
    }

    fn end_as(&mut self, status: c_int) -> ! {
        self.dismiss_witness();
        if let Some(terminal) = self.terminal.as_ref().filter(|_| status == TIMED_OUT) {
            terminal.restore();
        }
        if libc::WIFEXITED(status) {
            exit_with(libc::WEXITSTATUS(status));
        }
        let signal = libc::WTERMSIG(status);
        raise_blocked(signal);
        let_through(signal);
        // A container's first process ignores its own signals.
        exit_with(status::of_signal(signal).into())
    }
}
