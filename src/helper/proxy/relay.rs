//! Moving bytes both ways between two sockets, with no time limit.
//!
//! `splice` keeps the data in the kernel, so a connection costs no buffer here.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{SpliceFFlags, splice};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd;

const SPLICE_BYTES: usize = 1 << 20;
/// Pipes count against a quota shared with the user's other programs, so idle ones are closed.
const PIPE_IDLE_MILLISECONDS: u8 = 20;

/// Returns when both directions have ended, or either has failed.
pub fn relay(client: &TcpStream, server: &TcpStream) -> io::Result<()> {
    client.set_nonblocking(true)?;
    server.set_nonblocking(true)?;
    let mut directions = vec![
        Direction::new(client, server),
        Direction::new(server, client),
    ];
    while !directions.is_empty() {
        let mut events: Vec<_> = directions.iter().map(Direction::awaited_event).collect();
        let ready_count = match poll(&mut events, poll_timeout(&directions)) {
            Ok(count) => count,
            Err(Errno::EINTR) => continue,
            Err(errno) => return Err(errno.into()),
        };
        for (direction, event) in directions.iter_mut().zip(events) {
            // A flag that nix does not know counts as an event.
            let has_happened = event.any().unwrap_or(true);
            if has_happened {
                direction.advance()?;
            } else if ready_count == 0 && direction.has_idle_pipe() {
                direction.pipe = None;
            }
        }
        directions.retain(|direction| !direction.has_ended);
    }
    Ok(())
}

fn poll_timeout(directions: &[Direction]) -> PollTimeout {
    if directions.iter().any(Direction::has_idle_pipe) {
        return PollTimeout::from(PIPE_IDLE_MILLISECONDS);
    }
    PollTimeout::NONE
}

struct Pipe {
    read_end: OwnedFd,
    write_end: OwnedFd,
}

impl Pipe {
    fn new() -> io::Result<Self> {
        let (read_end, write_end) = unistd::pipe()?;
        Ok(Self {
            read_end,
            write_end,
        })
    }
}

/// The bytes that go from one socket to the other. `splice` needs a pipe between the two.
struct Direction<'a> {
    from: &'a TcpStream,
    to: &'a TcpStream,
    pipe: Option<Pipe>,
    bytes_in_pipe: usize,
    has_ended: bool,
}

impl<'a> Direction<'a> {
    fn new(from: &'a TcpStream, to: &'a TcpStream) -> Self {
        Self {
            from,
            to,
            pipe: None,
            bytes_in_pipe: 0,
            has_ended: false,
        }
    }

    fn has_idle_pipe(&self) -> bool {
        self.pipe.is_some() && self.bytes_in_pipe == 0
    }

    fn awaited_event(&self) -> PollFd<'a> {
        match self.bytes_in_pipe {
            0 => PollFd::new(self.from.as_fd(), PollFlags::POLLIN),
            _ => PollFd::new(self.to.as_fd(), PollFlags::POLLOUT),
        }
    }

    /// Fills the pipe if it is empty, and then sends on as much as the receiver will take.
    fn advance(&mut self) -> io::Result<()> {
        let pipe = match &self.pipe {
            Some(pipe) => pipe,
            None => self.pipe.insert(Pipe::new()?),
        };
        if self.bytes_in_pipe == 0 {
            match transfer(self.from, &pipe.write_end) {
                Ok(0) => {
                    self.end();
                    return Ok(());
                }
                Ok(received) => self.bytes_in_pipe = received,
                Err(Errno::EAGAIN) => return Ok(()),
                Err(errno) => return Err(errno.into()),
            }
        }
        match transfer(&pipe.read_end, self.to) {
            Ok(sent) => self.bytes_in_pipe -= sent,
            Err(Errno::EAGAIN) => {}
            // The receiver has stopped reading, but may still be sending in the other direction.
            Err(_) => self.end(),
        }
        Ok(())
    }

    fn end(&mut self) {
        self.has_ended = true;
        let _ = self.to.shutdown(Shutdown::Write);
    }
}

fn transfer(from: impl AsFd, to: impl AsFd) -> nix::Result<usize> {
    let flags = SpliceFFlags::SPLICE_F_NONBLOCK;
    splice(from, None, to, None, SPLICE_BYTES, flags)
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::super::test_sockets::{Pair, read_to_end, send_last};
    use super::*;

    #[test]
    fn one_direction_goes_on_after_the_other_has_ended() {
        let client = Pair::new();
        let server = Pair::new();
        let relaying = thread::spawn(move || relay(&client.proxy, &server.proxy));

        send_last(&client.peer, "question");
        assert_eq!(read_to_end(&server.peer), "question");
        send_last(&server.peer, "answer");
        assert_eq!(read_to_end(&client.peer), "answer");
        relaying.join().unwrap().unwrap();
    }
}
