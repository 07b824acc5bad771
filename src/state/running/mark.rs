//! The mark by which the processes of a launch are recognised.
//!
//! It is a soft `RLIMIT_LOCKS` that is derived from the launch's store. Linux ignores that limit,
//! every descendant inherits it, and the seccomp filter keeps it from changing. Helpers start
//! before the mark is set, so they do not have it.

use std::hash::Hasher;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use fnv::FnvHasher;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::RunningError;
use crate::state::Store;
use crate::sys::queries::{self, Limit};

#[derive(Clone, Copy)]
pub struct Mark(u64);

impl Mark {
    /// Without a state directory there is no review record either, and so no mark.
    ///
    /// That directory is known by its inode, because containers on one machine have the same paths.
    pub fn of(store: &Store) -> Result<Option<Self>, RunningError> {
        let Some(root) = store.roots().next() else {
            return Ok(None);
        };
        let metadata = match root.metadata() {
            Ok(metadata) => metadata,
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            Err(cause) => {
                let path = root.into();
                return Err(RunningError::Unreadable { path, cause });
            }
        };
        let mut hasher = FnvHasher::default();
        hasher.write_u64(metadata.dev());
        hasher.write_u64(metadata.ino());
        hasher.write(store.id().as_bytes());
        Ok(Some(Self(hasher.finish())))
    }

    /// Marks this process, and all that it starts.
    pub fn apply(self) -> nix::Result<()> {
        let (_, hard) = getrlimit(Resource::RLIMIT_LOCKS)?;
        setrlimit(Resource::RLIMIT_LOCKS, self.soft_limit_under(hard), hard)
    }

    pub fn is_on(self, pid: u32) -> bool {
        queries::lock_limit(pid).is_ok_and(|limit| self.matches(limit))
    }

    pub(super) fn matches(self, limit: Limit) -> bool {
        self.soft_limit_under(limit.hard) == limit.soft
    }

    /// The hard limit is the caller's, and is normally infinite. Under a low one, stores share
    /// marks, so that a process may count for too many stores but never for too few.
    fn soft_limit_under(self, hard: u64) -> u64 {
        self.0.checked_rem(hard).unwrap_or(0)
    }
}
