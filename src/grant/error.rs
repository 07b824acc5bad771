//! Why a path is not granted.

use std::{fmt, io};

use super::Objection;
use crate::base::examine::Unexamined;
use crate::base::files::FileError;
use crate::base::os_text::OsText;
use crate::host::PathError;
use crate::host::directory::{DirectoryError, RefusedPath};
use crate::model::{Origin, Source};
use crate::policy::Exceeded;
use crate::state::PlantedPath;

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{origin}: cannot use {path}: {cause}")]
    Unresolvable {
        origin: Origin,
        path: OsText,
        cause: io::Error,
    },
    #[error("{0}: it does not exist; check the spelling")]
    Missing(RefusedPath),
    #[error(transparent)]
    NothingToProtect(#[from] super::Absent),
    #[error("{0}: `**` would walk the whole workspace; write each depth, as in `*/.env`")]
    RecursivePattern(Origin),
    #[error(
        "--policy repo: a command could have made {0}; name the directory with --add-dir if it is \
         yours{accept}",
        accept = .0.or_accept_change()
    )]
    PlantedRepository(PlantedPath),
    #[error("cannot read {path}: {cause}")]
    UnreadableOriginal { path: OsText, cause: FileError },
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
    #[error("{0}, or add --without protect")]
    CannotProtect(Unexamined),
    #[error(
        "{0} is protected, and the system's ceiling requires `protect`, so it cannot be granted"
    )]
    ProtectedUnderCeiling(OsText),
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error(transparent)]
    Path(#[from] PathError),
    /// The agent's own arguments name the directory.
    #[error(transparent)]
    AgentDirectory(DirectoryError),
    #[error(transparent)]
    AgentPath(PathError),
}

/// A path that was not admitted.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {reason}")]
pub struct Refusal {
    pub path: Box<RefusedPath>,
    pub reason: Reason,
}

#[derive(Debug, thiserror::Error)]
pub enum Reason {
    #[error("the command could have planted {0}; name the file itself")]
    PlantedLink(PlantedPath),
    #[error(
        "a command could have planted that link; name its target, or run \
         `inbounds review --accept` in {workspace}"
    )]
    UnreviewedLink { workspace: OsText },
    #[error(transparent)]
    Blocked(Objection),
    #[error(transparent)]
    BeyondLimit(BeyondLimit),
    #[error("the system policy blocks {0}; point XDG_STATE_HOME and TMPDIR elsewhere")]
    StateUnderCeiling(OsText),
    #[error("it may be a credential, which is granted only if the user names it")]
    DerivedCredential,
    #[error("it is not a Unix socket; name the socket itself")]
    NotASocket,
    #[error("it is not a device; name each one")]
    NotADevice,
    #[error("only the user's or the system's policy may grant a device")]
    DeviceFromUntrustedLayer,
    #[error("it is a device; list it under `devices` in your user policy")]
    DeviceAsFile,
    #[error("it is a socket; use --socket")]
    SocketAsFile,
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
}

#[derive(Debug, thiserror::Error)]
pub struct BeyondLimit {
    pub exceeded: Exceeded,
    pub asked_by: Source,
}

impl fmt::Display for BeyondLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.exceeded.fmt(f)?;
        match (&self.exceeded, &self.asked_by) {
            (Exceeded::WorkspaceRoots(_), _) => Ok(()),
            (Exceeded::OuterLaunch, Source::Agent(agent)) => {
                write!(f, "; start the outer launch with --policy {agent}")
            }
            (Exceeded::OuterLaunch, _) => {
                f.write_str("; a nested launch can only narrow, so grant it there first")
            }
        }
    }
}
