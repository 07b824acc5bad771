//! The calls that change files.

mod access;
mod arguments;
mod metadata;
mod open;
mod shortcut;
mod writes;

use nix::errno::Errno;

use super::call::Call;
use super::{GO_AHEAD, Outcome};
pub use access::{may_make_file, mode_in};
use arguments::{MetadataCall, WriteCall};

/// `None` if the call is about something else. Without `does_writes`, the broker gets only the calls
/// that could move a socket.
pub fn decide(call: &Call, does_writes: bool) -> Option<Outcome> {
    if let Some(read) = MetadataCall::read(call).transpose() {
        return Some(read.and_then(|change| metadata::change(call, change)));
    }
    let read = WriteCall::read(call).transpose()?;
    if read
        .as_ref()
        .is_ok_and(|write| shortcut::needs_no_help(call, write))
    {
        return Some(GO_AHEAD);
    }
    let ready = read.and_then(|write| writes::prepare(call, write, does_writes));
    Some(match ready {
        Ok(Some(action)) => action(),
        // If the call went ahead, the directory might have been made by then, and Landlock would
        // refuse a write that the broker allows.
        Err(Errno::ENOENT) if does_writes => Err(Errno::ENOENT),
        // Landlock judges the call, and refuses it wherever the broker would have had to act.
        Ok(None) | Err(_) => GO_AHEAD,
    })
}
