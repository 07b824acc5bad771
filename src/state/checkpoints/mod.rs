//! Checkpoints: saved states of a workspace's writable project directories.
//!
//! ```text
//! STATE/workspaces/ID/checkpoints/NUMBER.list   what was at each path                (listing.rs)
//!                                 NAME.pack     the contents of many small files     (pack.rs)
//!                                 HASH.file     the contents of one large file       (pool.rs)
//!                                 unfinished    an undo has begun, and has not ended (undo.rs)
//! ```
//!
//! Each file is written as a draft, flushed to the disk and then renamed, and a list only after the
//! contents that it names. So a checkpoint is whole, or it is not there.

mod differences;
mod earlier;
mod entry;
mod error;
mod expiry;
mod folder;
mod leave_out;
mod listing;
mod opened_dirs;
mod pack;
mod pool;
mod restore;
mod save;
mod scan;
mod size;
mod tracked;
mod undo;

use std::fmt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::Store;
use crate::model::Coverage;
pub use differences::{Change, Comparison, Differences, Fate, LeftOut};
use earlier::Earlier;
pub use entry::{Entry, Node, Reason};
pub use error::CheckpointError;
use folder::Folder;
use listing::Reader;
pub use listing::{Header, Occasion};
use save::Saving;
pub use undo::Undone;

/// A workspace's checkpoints, which no other process changes while this value lives.
pub struct Checkpoints {
    folder: Folder,
}

pub struct Checkpoint {
    pub number: u64,
    pub header: Header,
}

/// A checkpoint that a launch has just made.
pub struct Made {
    pub number: u64,
    pub left_out: Vec<LeftOut>,
}

impl Checkpoints {
    /// `None` if the workspace of `store` has never had one, or has been cleared since.
    pub fn of(store: &Store) -> Result<Option<Self>, CheckpointError> {
        Ok(Folder::open(store)?.map(|folder| Self { folder }))
    }

    /// Saves what `coverage` names, and then removes the checkpoints that have expired.
    pub fn make(store: &Store, coverage: &Coverage) -> Result<Made, CheckpointError> {
        let folder = Folder::make(store)?;
        let checkpoints = Self { folder };
        let header = Header::new(Occasion::Launch, coverage.clone(), Vec::new());

        // The last checkpoint only spares reading files again, so damage to it stops nothing.
        let last = checkpoints.latest().ok().flatten();
        let last = last.and_then(|last| checkpoints.reader(last.number).ok());
        let mut saving = Saving::start(&checkpoints.folder, &header, None)?;
        let mut left_out = Vec::new();
        scan::scan(&header, Earlier::as_cache(last), |before, found| {
            let Some(found) = found else {
                return Ok(());
            };
            let saved = saving.add(found, before.as_ref())?;
            left_out.extend(saved.as_ref().and_then(LeftOut::of));
            Ok(())
        })?;
        let (number, pool) = saving.finish()?;
        left_out.extend(LeftOut::single_files(coverage));

        if let Err(error) = checkpoints.remove_expired(pool) {
            tracing::debug!("cannot remove expired checkpoints: {error}");
        }
        Ok(Made { number, left_out })
    }

    /// The number of each checkpoint, from the oldest to the newest.
    pub fn numbers(&self) -> Result<Vec<u64>, CheckpointError> {
        listing::numbers(&self.folder)
    }

    pub fn get(&self, number: u64) -> Result<Checkpoint, CheckpointError> {
        if !self.numbers()?.contains(&number) {
            return Err(CheckpointError::NoSuchNumber(number));
        }
        let mut list = self.reader(number)?;
        let mut header = list.header.clone();
        // An undo of some paths has also replaced any file or link that was on the way to them.
        while !header.only.is_empty()
            && let Some(entry) = list.next_entry()?
        {
            if !entry.is_dir() && !header.is_chosen(&entry.path) {
                header.only.push(entry.path);
            }
        }
        Ok(Checkpoint { number, header })
    }

    /// The newest checkpoint that a launch has made.
    pub fn latest(&self) -> Result<Option<Checkpoint>, CheckpointError> {
        for number in self.numbers()?.into_iter().rev() {
            let header = self.reader(number)?.header;
            if header.occasion == Occasion::Launch {
                return Ok(Some(Checkpoint { number, header }));
            }
        }
        Ok(None)
    }

    fn reader(&self, number: u64) -> Result<Reader, CheckpointError> {
        Reader::open(&self.folder, number)
    }
}

impl Checkpoint {
    /// Whether resolved `path` is one of the directories that were saved, or lies in one.
    pub fn includes(&self, path: &Path) -> bool {
        self.header.includes(path)
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let before = match self.header.occasion {
            Occasion::Launch => "a launch",
            Occasion::Undo => "an undo",
        };
        let time = humantime::format_rfc3339_seconds(self.header.made().unwrap_or(UNIX_EPOCH));
        write!(
            f,
            "checkpoint {} (made at {time}, before {before})",
            self.number
        )
    }
}
