//! Why `verify` could not put a launch to the test.

use std::io;
use std::process::ExitStatus;

use nix::errno::Errno;

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error(
        "verify needs an unconfined control, so it cannot run inside a launch; ask `inbounds why` \
         instead"
    )]
    Nested,
    #[error("cannot find this program (is /proc mounted?): {0}")]
    NoLauncher(io::Error),
    #[error("verify found no directory for its files ({0}); set TMPDIR to one outside the grant")]
    NoDirectory(Unsuitable),
    #[error("cannot start a process to aim at: {0}")]
    Bystander(io::Error),
    #[error("cannot make things to aim at: {0}")]
    Fixtures(io::Error),
    #[error("cannot set up a pty: {0}")]
    Terminal(Errno),
    #[error("cannot describe the targets: {0}")]
    WriteTargets(serde_json::Error),
    #[error("--part is for inbounds itself: {0}")]
    ReadTargets(serde_json::Error),
    #[error("cannot write the outcomes: {0}")]
    WriteOutcomes(serde_json::Error),
    #[error(transparent)]
    Child(#[from] ChildError),
}

/// Why the directories that were tried will not do.
#[derive(Debug, thiserror::Error)]
pub enum Unsuitable {
    #[error("none can be written")]
    NotWritable,
    #[error("the launch grants them")]
    Granted,
    #[error(transparent)]
    Refused(ChildError),
}

/// Another run of this program gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ChildError {
    #[error("cannot start this program again: {0}")]
    Start(io::Error),
    /// The message is the child's own, and is only passed on.
    #[error("{message}")]
    Refused { message: String },
    #[error("the attempts ended with {0}")]
    Ended(ExitStatus),
    #[error("cannot read the outcomes: {0}")]
    Unreadable(serde_json::Error),
}
