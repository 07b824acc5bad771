//! Why a checkpoint cannot be made, read or restored.

use std::io;
use std::path::Path;

use super::size::TooLarge;
use crate::base::os_text::OsText;
use crate::state::ClearError;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("cannot examine {path}: {cause}")]
    Examine { path: OsText, cause: io::Error },
    #[error("cannot copy {path} to the state directory: {cause}")]
    Copy { path: OsText, cause: io::Error },
    #[error("cannot use {path}: {cause}")]
    Folder { path: OsText, cause: io::Error },
    #[error("{0} is no longer a directory; move it away")]
    NotADirectory(OsText),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error(transparent)]
    Closed(#[from] Box<ClearError>),

    #[error("there is no checkpoint {0}; `inbounds state list` shows those that are kept")]
    NoSuchNumber(u64),
    #[error("checkpoint {0} is from a later release")]
    LaterRelease(u64),
    #[error("checkpoint {number} is damaged: {cause}")]
    Damaged { number: u64, cause: io::Error },
    #[error("checkpoint {number} is damaged: it has lost the contents of {path}")]
    LostContents { number: u64, path: OsText },

    #[error("{path} is not among what checkpoint {number} has saved")]
    Outside { number: u64, path: OsText },
    #[error("{0} does not exist, and did not at the checkpoint")]
    NeverThere(OsText),
    #[error("{0} is left out of checkpoints, so it cannot be restored or removed")]
    LeftOut(OsText),
    #[error("nothing was changed, because {0} is gone; make that directory first")]
    NoPlace(OsText),
    #[error("nothing was changed, because the present state cannot be saved first: {0}")]
    NotSaved(Box<CheckpointError>),
    #[error(
        "cannot restore {path}{}: {cause}; the rest is done, checkpoint {saved_as} holds what was \
         there before, and the same command finishes the undo if the cause can be removed",
        if *.others > 0 { format!(" and {others} more") } else { String::new() }
    )]
    Unfinished {
        path: OsText,
        cause: io::Error,
        others: usize,
        saved_as: u64,
    },
}

impl CheckpointError {
    pub(super) fn examine(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Examine {
            path: path.into(),
            cause: cause.into(),
        }
    }
}
