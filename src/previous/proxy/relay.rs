//! Moving bytes both ways between two sockets, with no time limit.
//!
//! `splice` keeps the data in the kernel, so a connection costs no buffer here.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{SpliceFFlags, splice};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::pipe;

const SPLICE_BYTES: usize = 1 << 20;
/// Pipes count against a quota shared with the user's other programs, so idle ones are closed.
const PIPE_IDLE_MILLISECONDS: u8 = 20;

/// Returns when both directions have ended, or either has failed.
pub fn relay(client: &TcpStream, server: &TcpStream) -> io::Result<()> {
    client.set_nonblocking(true)?;
    server.set_nonblocking(true)?;
    let mut flows = vec![Flow::new(client, server), Flow::new(server, client)];
    while !flows.is_empty() {
        let mut waits: Vec<_> = flows.iter().map(Flow::wait).collect();
        let timeout = match flows.iter().any(Flow::has_idle_pipe) {
            true => PIPE_IDLE_MILLISECONDS.into(),
            false => PollTimeout::NONE,
        };
        let quiet = match poll(&mut waits, timeout) {
            Err(Errno::EINTR) => continue,
            ready => ready? == 0,
        };
        for (flow, wait) in flows.iter_mut().zip(waits) {
            if wait.any() != Some(false) {
                flow.advance()?;
            } else if quiet && flow.has_idle_pipe() {
                flow.pipe = None;
            }
        }
        flows.retain(|flow| !flow.ended);
    }
    Ok(())
}

/// One direction.
struct Flow<'a> {
    from: &'a TcpStream,
    to: &'a TcpStream,
    pipe: Option<(OwnedFd, OwnedFd)>,
    /// Bytes in the pipe.
    held: usize,
    ended: bool,
}

impl<'a> Flow<'a> {
    fn new(from: &'a TcpStream, to: &'a TcpStream) -> Self {
        Self {
            from,
            to,
            pipe: None,
            held: 0,
            ended: false,
        }
    }

    fn has_idle_pipe(&self) -> bool {
        self.pipe.is_some() && self.held == 0
    }

    fn wait(&self) -> PollFd<'a> {
        match self.held {
            0 => PollFd::new(self.from.as_fd(), PollFlags::POLLIN),
            _ => PollFd::new(self.to.as_fd(), PollFlags::POLLOUT),
        }
    }

    fn advance(&mut self) -> io::Result<()> {
        let (outlet, inlet) = match &self.pipe {
            Some(pipe) => pipe,
            None => self.pipe.insert(pipe()?),
        };
        if self.held == 0 {
            match transfer(self.from, inlet) {
                Err(Errno::EAGAIN) => return Ok(()),
                filled => self.held = filled?,
            }
            if self.held == 0 {
                self.end();
                return Ok(());
            }
        }
        match transfer(outlet, self.to) {
            Ok(sent) => self.held -= sent,
            Err(Errno::EAGAIN) => {}
            // The peer has stopped reading; its last words may still be on their way back.
            Err(_) => self.end(),
        }
        Ok(())
    }

    fn end(&mut self) {
        self.ended = true;
        let _ = self.to.shutdown(Shutdown::Write);
    }
}

fn transfer(from: impl AsFd, to: impl AsFd) -> nix::Result<usize> {
    let flags = SpliceFFlags::SPLICE_F_NONBLOCK;
    splice(from, None, to, None, SPLICE_BYTES, flags)
}
