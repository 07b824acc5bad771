//! Why a plan could not be put in force.

use std::ffi::NulError;
use std::io;
use std::path::Path;

use landlock::RulesetError;
use nix::errno::Errno;

use crate::base::os_text::OsText;
use crate::base::status;
use crate::state::running::RunningError;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("cannot create a Landlock ruleset: {0}")]
    CreateRuleset(RulesetError),
    #[error("cannot grant {path}: {cause}")]
    Reopen { path: OsText, cause: io::Error },
    #[error("cannot add a Landlock rule: {0}")]
    AddRule(RulesetError),
    #[error("cannot apply Landlock (it nests 16 deep at most): {0}")]
    Restrict(RulesetError),
    #[error("the kernel applied only part of the Landlock ruleset; please report this")]
    PartlyRestricted,
    #[error("cannot enter namespaces; try --no-namespaces: {0}")]
    Namespaces(io::Error),
    #[error("cannot mount {path} (try --no-namespaces): {cause}")]
    Mount { path: OsText, cause: io::Error },
    #[error("{0} was replaced or removed during the launch; try again")]
    Changed(OsText),
    #[error("cannot drop capabilities: {0}")]
    Capabilities(io::Error),
    #[error("cannot enter {path} (as root, try --user workspace): {cause}")]
    StartDir { path: OsText, cause: io::Error },
    #[error("cannot set RLIMIT_LOCKS, by which `inbounds review` finds the command: {0}")]
    Mark(Errno),
    #[error(transparent)]
    NoMark(#[from] RunningError),
    #[error("cannot install the seccomp filter: {0}")]
    Seccomp(#[from] seccompiler::Error),
    #[error("cannot install the seccomp filter with its listener; try --no-broker: {0}")]
    Listener(Errno),
    #[error("cannot apply Landlock (it nests 16 deep at most) or tell the outer broker of it: {0}")]
    Announce(io::Error),
    #[error("cannot close inherited descriptors: {0}")]
    Descriptors(io::Error),
    #[error("an argument or variable: {0}")]
    Nul(#[from] NulError),
    #[error("cannot run {0}: No such file or directory; is its interpreter installed?")]
    NoInterpreter(OsText),
    #[error("cannot run {program}: {}; `inbounds trace` shows what it is denied", .errno.desc())]
    NotExecutable { program: OsText, errno: Errno },
}

impl SandboxError {
    pub(super) fn from_exec(program: &Path, errno: Errno) -> Self {
        let program = program.into();
        match errno {
            Errno::ENOENT => Self::NoInterpreter(program),
            _ => Self::NotExecutable { program, errno },
        }
    }

    pub fn status(&self) -> u8 {
        match self {
            Self::NoInterpreter(_) => status::NOT_FOUND,
            Self::NotExecutable { .. } => status::NOT_EXECUTABLE,
            _ => status::REFUSED,
        }
    }
}
