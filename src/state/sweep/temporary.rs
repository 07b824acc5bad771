//! Removing the /tmp of launches that ended long ago.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use super::expiry::move_into;
use super::{Slice, SweepError};
use crate::state::Store;
use crate::state::kept_tmp::{holds_files, search};
use crate::state::running::processes_of;
use crate::state::times::{self, DAY};

/// How long a launch's /tmp is kept after its last change, with files in it and without.
const KEEP_FILES: Duration = DAY.saturating_mul(7);
const KEEP_EMPTY: Duration = DAY;
/// What a search for running commands counts for.
const LOOKS_FOR_PROCESSES: usize = 500;

impl Slice<'_> {
    pub(super) fn discard_old_tmps(&mut self, workspace: &Store) -> Result<(), SweepError> {
        let mut expired = workspace.kept_tmps()?;
        self.looks += expired.len();
        expired.retain(|dir| has_expired(dir));
        let Some(trash) = workspace.trash_dir().filter(|_| !expired.is_empty()) else {
            return Ok(());
        };
        self.looks += LOOKS_FOR_PROCESSES;
        let Some(in_use) = mounts_of_commands(workspace) else {
            return Ok(());
        };
        for dir in expired.iter().filter(|dir| !is_named_in(&in_use, dir)) {
            self.pay_for_removal(dir)?;
            // Removing it in place, over several slices, would make it look new.
            move_into(&trash, dir)?;
        }
        Ok(())
    }
}

fn has_expired(dir: &Path) -> bool {
    let has_changed_within = |period| {
        // A tree that is too large to search goes by what is near its top.
        search(dir, |meta| times::is_within(meta, period)).unwrap_or(false)
    };
    let period = if holds_files(dir) {
        KEEP_FILES
    } else {
        KEEP_EMPTY
    };
    !has_changed_within(period)
}

/// The mount tables of the workspace's running commands. `None` if they cannot be read.
fn mounts_of_commands(workspace: &Store) -> Option<Vec<u8>> {
    let mut tables = Vec::new();
    let processes = processes_of(std::slice::from_ref(workspace)).ok()?;
    for process in &processes {
        match fs::read(format!("/proc/{}/mountinfo", process.pid)) {
            Ok(table) => tables.extend(table),
            // A command's children end all the time, and the others have the same mounts.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINVAL)) => {}
            Err(_) => return None,
        }
    }
    (processes.is_empty() || !tables.is_empty()).then_some(tables)
}

/// The name of `dir` is unique, and has nothing in it that a mount table escapes.
fn is_named_in(tables: &[u8], dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or(dir.as_os_str()).as_bytes();
    tables.windows(name.len()).any(|part| part == name)
}
