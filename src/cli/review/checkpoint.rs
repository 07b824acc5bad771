//! Which checkpoint `--diff` and `--undo` are about.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Subject, UndoError};
use crate::base::paths::upwards;
use crate::base::text::show;
use crate::cli::Error;
use crate::cli::arguments::ReviewArgs;
use crate::state::Store;
use crate::state::checkpoints::{Checkpoint, Checkpoints};
use crate::state::review::Record;

pub struct Chosen {
    pub workspace: PathBuf,
    /// The workspace is the very directory that is reviewed.
    is_here: bool,
    pub store: Store,
    pub checkpoints: Checkpoints,
    pub checkpoint: Checkpoint,
}

impl Chosen {
    pub(super) fn find(subject: &Subject, args: &ReviewArgs) -> Result<Self, Error> {
        let chosen = Self::nearest(subject, args.from)?;
        let chosen = chosen.ok_or_else(|| UndoError::NoCheckpoint(subject.dir.into()))?;
        if args.cwd.is_none() && args.from.is_none() {
            chosen.check_is_newest(subject)?;
        }
        Ok(chosen)
    }

    /// That of the nearest workspace at or above the subject's directory. One further up is never
    /// taken in its place, since an undo there would change far more.
    fn nearest(subject: &Subject, number: Option<u64>) -> Result<Option<Self>, Error> {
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
            return Ok(checkpoint.map(|checkpoint| Self {
                is_here: workspace == subject.dir,
                workspace: workspace.to_owned(),
                store,
                checkpoints,
                checkpoint,
            }));
        }
        Ok(None)
    }

    /// After a run further up, the user means that run, and not an older one in a subdirectory.
    fn check_is_newest(&self, subject: &Subject) -> Result<(), Error> {
        for above in upwards(&self.workspace).skip(1) {
            let checkpoints = Checkpoints::of(&subject.own.of_workspace(above))?;
            if let Some(latest) = checkpoints.and_then(|all| all.latest().ok()?)
                && latest.includes(subject.dir)
                && latest.header.made() > self.checkpoint.header.made()
            {
                return Err(UndoError::TwoWorkspaces {
                    near: self.workspace.as_path().into(),
                    above: above.into(),
                }
                .into());
            }
        }
        Ok(())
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

impl fmt::Display for Chosen {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.checkpoint.fmt(f)?;
        if !self.is_here {
            write!(f, " in {}", show(&self.workspace))?;
        }
        Ok(())
    }
}
