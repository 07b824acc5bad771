//! Each workspace's log of the connections that the proxy refused. `trace` reads it.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};

use super::Store;

/// A launch starts a new log past this size, and stops writing to one at twice this size.
const ROTATE_AT_BYTES: u64 = 1 << 20;

/// Opens the log to append and to read. A launch does without it if that fails.
pub fn open(store: &Store) -> Option<File> {
    let [current, previous] = store.refused_logs()?;
    let dir = store.dir()?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .ok()?;
    if let Ok(meta) = current.metadata()
        && meta.len() > ROTATE_AT_BYTES
    {
        let _ = fs::rename(&current, previous);
    }
    let mut options = File::options();
    options.read(true).append(true).create(true).mode(0o600);
    options.open(current).ok()
}

pub fn has_room(log: &File) -> bool {
    log.metadata()
        .is_ok_and(|meta| meta.len() < 2 * ROTATE_AT_BYTES)
}
