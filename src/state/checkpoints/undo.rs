//! An undo: saving the present state, and then restoring a checkpoint.
//!
//! It works from the differences, and keeps no record of its progress. So after a kill or a failure,
//! the same undo again finds what is left to do.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use super::differences::Differences;
use super::earlier::Earlier;
use super::listing::{Header, Occasion};
use super::opened_dirs::OpenedDirs;
use super::restore::restore;
use super::save::Saving;
use super::scan;
use super::{Checkpoint, CheckpointError, Checkpoints};
use crate::base::os_text::OsText;
use crate::base::paths::within;

/// While an undo is unfinished, this file has the number of the checkpoint that it began with.
const UNFINISHED: &str = "unfinished";

pub struct Undone {
    pub differences: Differences,
    /// The checkpoint of the state before this undo. There is none if nothing differed.
    pub saved_as: Option<u64>,
    /// The same for an earlier undo that was interrupted.
    pub interrupted_saved_as: Option<u64>,
    pub set_aside: Vec<PathBuf>,
}

impl Checkpoints {
    /// Restores resolved `paths` as they are in `checkpoint`, or all of it if there are none.
    pub fn undo(
        &self,
        checkpoint: &Checkpoint,
        paths: &[OsText],
    ) -> Result<Undone, CheckpointError> {
        let not_saved = |error| match error {
            CheckpointError::Damaged { .. } => error,
            other => CheckpointError::NotSaved(Box::new(other)),
        };
        let header = header_for_present(checkpoint, paths)?;
        let saving = Saving::start(&self.folder, &header, Some(checkpoint.number));
        let mut saving = saving.map_err(not_saved)?;
        let mut unseen = BTreeSet::from_iter(paths);
        let (differences, opened) = self
            .compare_while_saving(checkpoint, &header, &mut saving, &mut unseen)
            .map_err(not_saved)?;
        check_paths(paths, unseen, &differences)?;
        check_contents(checkpoint, &differences, &saving)?;
        check_places(&header, &differences)?;

        let mut undone = Undone {
            differences,
            saved_as: None,
            interrupted_saved_as: self.unfinished(),
            set_aside: Vec::new(),
        };
        if !undone.differences.changes.is_empty() {
            let (saved_as, pool) = saving.finish().map_err(not_saved)?;
            if undone.interrupted_saved_as.is_none() {
                let noted = self.note_unfinished(saved_as);
                noted.map_err(|cause| not_saved(self.folder.failed(cause)))?;
            }
            let changes = &undone.differences.changes;
            let restored = restore(changes, &checkpoint.header, &pool, opened);
            check_finished(restored.failures, saved_as)?;
            undone.saved_as = Some(saved_as);
            undone.set_aside = restored.set_aside;
        }
        let removed = self.folder.remove(UNFINISHED);
        removed.map_err(|cause| self.folder.failed(cause))?;
        Ok(undone)
    }

    /// Each path that the walk or the checkpoint has is taken out of `unseen`.
    fn compare_while_saving(
        &self,
        checkpoint: &Checkpoint,
        header: &Header,
        saving: &mut Saving,
        unseen: &mut BTreeSet<&OsText>,
    ) -> Result<(Differences, OpenedDirs), CheckpointError> {
        let earlier = Earlier::as_reference(&self.folder, checkpoint.number)?;
        let mut differences = Differences::default();
        let opened = scan::scan(header, earlier, |before, found| {
            let now = match found {
                Some(found) => saving.add(found, before.as_ref())?,
                None => None,
            };
            if let Some(entry) = before.as_ref().or(now.as_ref()) {
                unseen.remove(&entry.path);
                if let Some(inside) = header.coverage.as_seen_inside(&entry.path) {
                    unseen.remove(&OsText(inside.into()));
                }
            }
            differences.note(before, now, header);
            Ok(())
        })?;
        Ok((differences.finish(header), opened))
    }

    fn unfinished(&self) -> Option<u64> {
        let text = io::read_to_string(self.folder.read(UNFINISHED).ok()?).ok()?;
        text.trim().parse().ok()
    }

    fn note_unfinished(&self, saved_as: u64) -> io::Result<()> {
        let mut draft = self.folder.draft()?;
        writeln!(draft, "{saved_as}")?;
        self.folder.commit(draft, UNFINISHED)
    }
}

/// Only what the undo may change is saved, so restoring that takes back this undo and no more.
fn header_for_present(
    checkpoint: &Checkpoint,
    paths: &[OsText],
) -> Result<Header, CheckpointError> {
    let earlier = &checkpoint.header;
    for path in paths {
        if !earlier.includes(path) || !earlier.is_chosen(path) {
            return Err(CheckpointError::Outside {
                number: checkpoint.number,
                path: path.clone(),
            });
        }
    }
    let mut only = match paths {
        [] => earlier.only.clone(),
        paths => paths.to_vec(),
    };
    for view in paths
        .iter()
        .flat_map(|path| earlier.coverage.views_at(path))
    {
        only.push(OsText(view.into()));
    }
    Ok(Header::new(Occasion::Undo, earlier.coverage.clone(), only))
}

/// A path that was mistyped, or that cannot be restored, must not seem to have been.
fn check_paths(
    paths: &[OsText],
    mut unseen: BTreeSet<&OsText>,
    differences: &Differences,
) -> Result<(), CheckpointError> {
    for left_out in &differences.left_out {
        if paths.iter().any(|path| within(path, &left_out.path)) {
            return Err(CheckpointError::LeftOut(left_out.path.clone()));
        }
    }
    match unseen.pop_first() {
        Some(path) => Err(CheckpointError::NeverThere(path.clone())),
        None => Ok(()),
    }
}

fn check_contents(
    checkpoint: &Checkpoint,
    differences: &Differences,
    saving: &Saving,
) -> Result<(), CheckpointError> {
    for before in differences.changes.iter().flat_map(|each| &each.before) {
        if before.contents().is_some_and(|it| !saving.pool().has(&it)) {
            return Err(CheckpointError::LostContents {
                number: checkpoint.number,
                path: before.path.clone(),
            });
        }
    }
    Ok(())
}

/// An undo makes nothing above the saved directories.
fn check_places(header: &Header, differences: &Differences) -> Result<(), CheckpointError> {
    for change in &differences.changes {
        if let Some(above) = change.path().parent()
            && !header.includes(above)
            && !above.is_dir()
        {
            return Err(CheckpointError::NoPlace(above.into()));
        }
    }
    Ok(())
}

fn check_finished(
    failures: Vec<(PathBuf, io::Error)>,
    saved_as: u64,
) -> Result<(), CheckpointError> {
    let mut failures = failures.into_iter();
    match failures.next() {
        None => Ok(()),
        Some((path, cause)) => Err(CheckpointError::Unfinished {
            path: path.as_path().into(),
            cause,
            others: failures.len(),
            saved_as,
        }),
    }
}
