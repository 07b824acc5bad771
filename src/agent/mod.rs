//! The command as an agent: which agent it is, and what its own arguments ask for.
//!
//! Everything that differs between agents is data in `policies/agents/`.

mod arguments;
mod invocation;
mod workspace;

#[cfg(any(fuzzing, test))]
pub use arguments::Arguments;
pub use arguments::Word;
pub use invocation::{Invocation, Mention, Role};
pub use workspace::Workspace;

use crate::base::os_text::OsText;
use crate::host::PathError;
use crate::host::directory::DirectoryError;
use crate::policy::PolicyError;

#[derive(Debug, thiserror::Error)]
pub enum InvocationError {
    #[error("the command's name is blank; name a program")]
    BlankName,
    #[error("--agent '{0}': no agent has this name; see `inbounds policy list`, or use `none`")]
    UnknownAgent(OsText),
    #[error(transparent)]
    Ambiguous(#[from] arguments::Ambiguous),
    #[error("cannot find the current directory: {0}")]
    NoCurrentDir(std::io::Error),
    #[error(
        "a nested launch starts in its caller's directory; leave out --cwd, or start the outer \
         launch with INBOUNDS_ENABLE_WORKING_DIRECTORY=true"
    )]
    NestedElsewhere,
    #[error(transparent)]
    Workspace(#[from] DirectoryError),
    /// The agent's own arguments name the directory.
    #[error(transparent)]
    AgentWorkspace(DirectoryError),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
}
