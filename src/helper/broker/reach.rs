//! The directories in which a launch may connect to any socket, whoever has made it.
//!
//! The command can rename directories, so their paths prove nothing. The broker lets Landlock judge
//! by inodes, as it does from ABI 9. It keeps a ruleset in which those directories alone have the
//! right to write files, and that right stands in for the right to connect.

use std::os::fd::{AsFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::layers::on_new_thread;
use super::lookup::Held;
use crate::model::GrantedPath;
use crate::sandbox::landlock::Ruleset;
use crate::sys::on_behalf;

pub struct Reach(OwnedFd);

impl Reach {
    pub fn new(grants: &[GrantedPath]) -> nix::Result<Self> {
        let chosen = grants.iter().filter(|each| each.is_chosen_for_writing());
        let ruleset = Ruleset::marking(chosen.map(|each| &*each.path));
        ruleset.map(Self).or(Err(Errno::EIO))
    }

    /// Whether `socket`, which is known to be one, is within reach.
    pub fn covers(&self, socket: &Held) -> bool {
        let flags = OFlag::O_WRONLY | OFlag::O_CLOEXEC;
        let opened = within([self], || {
            open(socket.alias().as_str(), flags, Mode::empty())
        });
        // No socket can be opened, but the kernel says so only after Landlock has agreed.
        opened.err() == Some(Errno::ENXIO)
    }
}

/// Runs `action` so that it fails with EXDEV if it would move or link anything into one of `reaches`
/// from outside it. Landlock lets no file gain a right that way.
pub fn within<'r, T: Send>(
    reaches: impl IntoIterator<Item = &'r Reach> + Send,
    action: impl FnOnce() -> nix::Result<T> + Send,
) -> nix::Result<T> {
    on_new_thread(|| {
        for reach in reaches {
            on_behalf::restrict_self(reach.0.as_fd(), &[])?;
        }
        action()
    })
}
