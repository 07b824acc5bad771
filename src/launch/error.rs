//! Why a launch did not happen, and the exit status that says so.

use std::ffi::OsStr;

use super::audit::AuditError;
use crate::agent::InvocationError;
use crate::base::status;
use crate::grant::{GrantError, ProgramError};
use crate::helper::HelperError;
use crate::host::user::UserError;
use crate::host::{CallerError, KernelError, OptionVariableError};
use crate::plan::{AgentCommandError, PlanError};
use crate::policy::PolicyError;
use crate::sandbox::SandboxError;
use crate::state::SetupError;
use crate::state::checkpoints::CheckpointError;
use crate::state::git_views::ViewError;
use crate::state::review::RecordError;

/// There is one variant for each step that can fail, in the order of the steps.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Caller(#[from] CallerError),
    #[error(transparent)]
    OptionVariable(#[from] OptionVariableError),
    #[error(transparent)]
    User(#[from] UserError),
    #[error(transparent)]
    Invocation(#[from] InvocationError),
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Grant(#[from] GrantError),
    #[error(transparent)]
    AgentCommand(#[from] AgentCommandError),
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Audit(#[from] AuditError),
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(transparent)]
    View(#[from] ViewError),
    #[error("cannot make a checkpoint: {0}")]
    Checkpoint(CheckpointError),
    #[error(transparent)]
    Helper(#[from] HelperError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

impl Error {
    pub fn status(&self) -> u8 {
        match self {
            Self::Program(error) => error.status(),
            Self::Sandbox(error) => error.status(),
            _ => status::REFUSED,
        }
    }

    /// The command's name, if no such command was found.
    pub fn command_not_found(&self) -> Option<&OsStr> {
        match self {
            Self::Program(error) => error.command_not_found(),
            _ => None,
        }
    }
}
