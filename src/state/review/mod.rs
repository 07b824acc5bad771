//! What cannot be prevented is noticed: a baseline of the files that would run outside later.
//!
//! A launch adds what it makes writable to the workspace's record, and reminds the user of changes
//! that it sees ([`at_launch`]). `inbounds review` compares everything in the record ([`Review`]).

mod accept;
mod baseline;
mod baseline_file;
mod compare;
mod concerned;
mod content;
mod exposure;
mod findings;
mod follow;
mod glance;
mod inert_settings;
mod landmarks;
mod launch;
mod lock;
mod meaning;
mod names;
mod obstacles;
mod projects;
mod recent;
mod record;
mod recording;
mod snapshot;
mod suspects;
#[cfg(test)]
mod tests;
mod version_1;
mod walk;
mod watchers;

use std::io;

pub use accept::{accept, forget_contents};
pub use compare::Change;
pub use concerned::Concerned;
pub use content::{Content, KeptLine};
pub use exposure::Standing;
pub use findings::{Criteria, Finding, Review};
pub use follow::follow_applied;
pub use launch::{Reminder, Watchlist, at_launch};
pub use names::Names;
pub use projects::ProjectPolicy;
pub use record::Record;
pub use snapshot::Snapshot;
pub use watchers::{WatchedPattern, WatchedSet};

use super::SetupError;
use crate::base::examine::Unexamined;
use crate::base::os_text::OsText;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error(
        "cannot read the review record {path} (`inbounds review --accept` starts anew): {cause}"
    )]
    Read { path: OsText, cause: ReadProblem },
    #[error("cannot write the review record in {dir}: {cause}")]
    Write { dir: OsText, cause: io::Error },
    #[error("cannot lock {dir}: {cause}")]
    Lock { dir: OsText, cause: io::Error },
    #[error(
        "policy {0} has changed, and a command could have written it; check `inbounds review` and \
         accept, or move it out of the workspace"
    )]
    PolicyChanged(OsText),
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
}

#[derive(Debug, thiserror::Error)]
pub enum ReadProblem {
    #[error("it is from a later release")]
    LaterRelease,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}
