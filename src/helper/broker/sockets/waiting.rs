//! Connecting for a caller that would wait, without keeping its signals from it.

use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::socket::sockopt::SendTimeout;
use nix::sys::socket::{self, SockaddrLike, getsockopt, setsockopt};
use nix::sys::time::{TimeVal, TimeValLike};

use crate::helper::broker::call::Call;

/// While a server's queue is full, this is how often the broker looks whether the caller has a signal.
const PATIENCE_MILLISECONDS: i64 = 50;

/// Connects `client`, which blocks, and waits for as long as its own time limit allows.
pub fn connect(
    call: &Call,
    client: &(impl AsFd + Sync),
    server: &(impl SockaddrLike + Sync),
) -> nix::Result<()> {
    let limit = getsockopt(client, SendTimeout)?;
    let patience = TimeVal::milliseconds(PATIENCE_MILLISECONDS);
    setsockopt(client, SendTimeout, &patience)?;
    let longest = Duration::from_micros(limit.num_microseconds().unsigned_abs());
    let connected = keep_trying(call, longest, || {
        socket::connect(client.as_fd().as_raw_fd(), server)
    });
    setsockopt(client, SendTimeout, &limit)?;
    connected
}

/// If `longest` is zero, there is no limit.
fn keep_trying(
    call: &Call,
    longest: Duration,
    attempt: impl Fn() -> nix::Result<()> + Sync,
) -> nix::Result<()> {
    let began = Instant::now();
    loop {
        let unfinished = match call.act(&attempt) {
            Err(Errno::EAGAIN) => Errno::EAGAIN,
            Err(Errno::EINPROGRESS | Errno::EALREADY) => Errno::EINPROGRESS,
            finished => return finished,
        };
        if !longest.is_zero() && began.elapsed() >= longest {
            return Err(unfinished);
        }
        call.check_not_interrupted()?;
    }
}
