//! Removing the drafts that a killed launch has left.

use std::collections::VecDeque;
use std::path::Path;

use super::{Slice, SweepError, remove_file};
use crate::base::examine::{self, Budget, Entry};
use crate::base::text::show;
use crate::state::drafts::{is_draft, is_draft_of_record};
use crate::state::times::{self, HOUR};

const MAX_ENTRIES_OF_WORKSPACE: usize = 100_000;
/// Drafts lie near the top of a private directory, and the rest of it may be huge.
const MAX_ENTRIES_BENEATH: usize = 500;

impl Slice<'_> {
    /// A launch makes its drafts in the workspace's own directory, `dir`. An earlier release made
    /// each beside the file that it was to become.
    pub(super) fn remove_drafts_of_workspace(&mut self, dir: &Path) -> Result<(), SweepError> {
        for entry in examine::entries(dir, &Budget::of(MAX_ENTRIES_OF_WORKSPACE))? {
            self.looks += 1;
            if entry.name() == "tmp" || entry.name() == "checkpoints" {
                // The user may want whatever is in the first. The second is tidied under its lock.
                continue;
            }
            if entry.kind.is_dir() {
                self.remove_drafts_beneath(&entry.path);
            } else if is_draft(entry.name()) || is_draft_of_record(entry.name()) {
                remove_if_abandoned(&entry)?;
            }
        }
        Ok(())
    }

    /// Looks through `top` level by level, as far as the limit allows.
    pub(super) fn remove_drafts_beneath(&mut self, top: &Path) {
        let budget = Budget::of(MAX_ENTRIES_BENEATH);
        let mut pending = VecDeque::from([top.to_owned()]);
        while let Some(dir) = pending.pop_front() {
            self.looks += 1;
            // What a command has closed, or has filled, keeps its drafts until it is cleared.
            for entry in examine::entries(&dir, &budget).unwrap_or_default() {
                self.looks += 1;
                if entry.kind.is_dir() {
                    pending.push_back(entry.path);
                } else if is_draft(entry.name())
                    && let Err(error) = remove_if_abandoned(&entry)
                {
                    tracing::debug!("cannot remove {}: {error}", show(&entry.path));
                }
            }
            if budget.spend(&dir).is_err() {
                break;
            }
        }
    }
}

/// A recent draft may be one that another launch is writing.
fn remove_if_abandoned(draft: &Entry) -> Result<(), SweepError> {
    match examine::metadata(&draft.path)? {
        Some(meta) if !times::is_within(&meta, HOUR) => remove_file(&draft.path),
        _ => Ok(()),
    }
}
