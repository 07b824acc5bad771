//! Which checkpoint `--diff` and `--undo` are about.

use std::path::{Path, PathBuf};

use super::{Subject, UndoError};
use crate::base::paths::upwards;
use crate::base::text::show;
use crate::cli::Error;
use crate::state::Store;
use crate::state::checkpoints::{Checkpoint, Checkpoints};
use crate::state::review::Record;

pub struct Chosen {
    pub workspace: PathBuf,
    pub store: Store,
    pub checkpoints: Checkpoints,
    pub checkpoint: Checkpoint,
}

impl Chosen {
    /// The checkpoints are those of the nearest workspace at or above the subject's directory. One
    /// further up is never taken in its place, since an undo there would change far more.
    pub(super) fn find(subject: &Subject, number: Option<u64>) -> Result<Self, Error> {
        for workspace in upwards(subject.dir) {
            let store = subject.own.of_workspace(workspace);
            let Some(checkpoints) = Checkpoints::of(&store)? else {
                if Record::exists(&store) {
                    break;
                }
                continue;
            };
            let checkpoint = match number {
                Some(number) => Some(checkpoints.get(number)?),
                None => checkpoints.latest()?,
            };
            let Some(checkpoint) = checkpoint else {
                break;
            };
            return Ok(Self {
                workspace: workspace.to_owned(),
                store,
                checkpoints,
                checkpoint,
            });
        }
        Err(UndoError::NoCheckpoint(subject.dir.into()).into())
    }

    /// Where the command finds `path`, if that lies in a private view.
    pub fn as_seen_inside(&self, path: &Path) -> Option<PathBuf> {
        self.checkpoint.header.coverage.as_seen_inside(path)
    }

    /// A path in the workspace is shown from its top.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.workspace) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => show(inside),
            Err(_) => show(path),
        }
    }
}
