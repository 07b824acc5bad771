//! Why a launch or a subcommand failed, and the exit status that says so.

use std::io;
use std::path::Path;

use super::mistyped;
use super::policy::AllowError;
use super::review::{ApplyError, UndoError};
use super::shim::ShimError;
use super::verify::VerifyError;
use super::why::WhyError;
use crate::base::os_text::OsText;
use crate::base::status;
use crate::base::text::say;
use crate::host::directory::DirectoryError;
use crate::host::{CallerError, KernelError, PathError};
use crate::launch;
use crate::policy::PolicyError;
use crate::state::ClearError;
use crate::state::checkpoints::CheckpointError;
use crate::state::git_views::ViewError;
use crate::state::review::RecordError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot write to stdout: {0}")]
    Stdout(io::Error),
    #[error("cannot write JSON: {0}")]
    Json(serde_json::Error),
    #[error("{path}: {cause}")]
    File { path: OsText, cause: io::Error },
    #[error("the review record is out of the command's reach; run `inbounds review` outside")]
    ReviewInsideLaunch,
    #[error(
        "cannot trace the command (is ptrace allowed here?); `inbounds why` needs no tracing: {0}"
    )]
    CannotTrace(io::Error),

    #[error(transparent)]
    Apply(#[from] ApplyError),
    #[error(transparent)]
    Undo(#[from] UndoError),
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    #[error(transparent)]
    View(#[from] ViewError),
    #[error(transparent)]
    Allow(#[from] AllowError),
    #[error(transparent)]
    Clear(#[from] ClearError),
    #[error(transparent)]
    Shim(#[from] ShimError),
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    Why(#[from] WhyError),

    #[error(transparent)]
    Launch(#[from] launch::Error),
    #[error(transparent)]
    Caller(#[from] CallerError),
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Record(#[from] RecordError),
}

impl Error {
    pub fn file(path: &Path, cause: io::Error) -> Self {
        Self::File {
            path: path.into(),
            cause,
        }
    }

    /// Says what went wrong on stderr, and returns the exit status.
    pub fn report(&self) -> u8 {
        if let Self::Launch(error) = self {
            say(&mistyped::with_hint(error, error.command_not_found()));
            return error.status();
        }
        say(&self.to_string());
        status::REFUSED
    }
}
