//! The journal through which `inbounds policy allow` tells running proxies of a saved host.
//!
//! A proxy never reads the policy again, since that may lie where a command can write. It follows
//! this file, which no command can. The journal only grows, by one line of JSON for each change.
//!
//! A change is written to the policy first and to the journal afterwards, while a launch notes the
//! journal's length first and reads the policy afterwards. So a launch misses no change, and needs
//! no lock.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Store, modes};
use crate::base::os_text::OsText;
use crate::base::{files, json};
use crate::model::SavedChange;

const NAME: &str = "saved-hosts.jsonl";
/// The most that a reader takes at a time. No line is nearly as long.
const CHUNK_BYTES: u64 = 1 << 20;
const MAX_WAIT_FOR_LOCK: Duration = Duration::from_secs(30);
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(5);

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("neither HOME nor /tmp is writable, so there is no state directory")]
    NoStateDir,
    #[error("cannot use {path}: {cause}")]
    Unusable { path: OsText, cause: io::Error },
    #[error("another process has held the lock on {0} for too long; end it, and try again")]
    Busy(OsText),
}

/// The journal's length, unless that cannot be told.
pub fn length(store: &Store) -> Option<u64> {
    match store.root()?.join(NAME).metadata() {
        Ok(meta) => Some(meta.len()),
        Err(error) => files::is_missing(&error).then_some(0),
    }
}

/// The journal, locked. Whoever changes saved grants holds it, so that no change is lost.
pub struct Writer {
    file: File,
    path: PathBuf,
}

impl Writer {
    pub fn lock(store: &Store) -> Result<Self, JournalError> {
        let root = store.root().ok_or(JournalError::NoStateDir)?;
        let path = root.join(NAME);
        let file = open_or_make(root).map_err(unusable(&path))?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { file, path }),
                Err(TryLockError::Error(cause)) => return Err(unusable(&path)(cause)),
                Err(TryLockError::WouldBlock) if start.elapsed() > MAX_WAIT_FOR_LOCK => {
                    return Err(JournalError::Busy(path.as_path().into()));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE_BETWEEN_TRIES),
            }
        }
    }

    pub fn append(&self, change: &SavedChange) -> Result<(), JournalError> {
        self.write_line(change).map_err(unusable(&self.path))
    }

    fn write_line(&self, change: &SavedChange) -> io::Result<()> {
        let end = self.file.metadata()?.len();
        let mut last = [b'\n'];
        self.file.read_at(&mut last, end.saturating_sub(1))?;
        // A full disk may have cut the last line short.
        let separator = if last == [b'\n'] { "" } else { "\n" };
        let line = format!("{separator}{}\n", json::to_string(change)?);
        self.file.write_all_at(line.as_bytes(), end)
    }
}

/// The journal, open for reading only.
pub struct Reader {
    file: File,
    position: u64,
}

impl Reader {
    /// Starts at an earlier [`length`], or else at the end. Without a state directory there is no
    /// journal, and nothing can be saved.
    pub fn open(store: &Store, earlier_length: Option<u64>) -> Result<Option<Self>, JournalError> {
        let Some(root) = store.root() else {
            return Ok(None);
        };
        let path = root.join(NAME);
        let open = || {
            let end = open_or_make(root)?.metadata()?.len();
            Ok(Self {
                file: files::open_exact_to_read(&path)?,
                position: earlier_length.unwrap_or(end).min(end),
            })
        };
        open().map(Some).map_err(unusable(&path))
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// The changes that have been written in full since the last call.
    pub fn new_changes(&mut self) -> io::Result<Vec<SavedChange>> {
        let mut changes = Vec::new();
        loop {
            let unread = self.file.metadata()?.len().saturating_sub(self.position);
            let mut bytes = vec![0; unread.min(CHUNK_BYTES) as usize];
            self.file.read_exact_at(&mut bytes, self.position)?;
            let Some(last_newline) = bytes.iter().rposition(|&byte| byte == b'\n') else {
                if unread > CHUNK_BYTES {
                    return Err(ErrorKind::InvalidData.into());
                }
                return Ok(changes);
            };
            for line in bytes[..last_newline].split(|&byte| byte == b'\n') {
                // Whoever wrote a line that was cut short has been told so.
                changes.extend(serde_json::from_slice::<SavedChange>(line));
            }
            self.position += last_newline as u64 + 1;
        }
    }
}

fn open_or_make(root: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(root)?;
    modes::open_own(&files::open_exact(root)?, OsStr::new(NAME))
}

fn unusable(path: &Path) -> impl FnOnce(io::Error) -> JournalError {
    let path = path.into();
    move |cause| JournalError::Unusable { path, cause }
}
