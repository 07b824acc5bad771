//! Why a launch did not happen, and the exit status that says so.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(String),
    /// A refusal that quotes an argument, which may be a prompt, so it is not logged in full.
    #[error("{0}")]
    Quoting(String),
    /// Unlike any other refusal, this one is not written to a log that the user chose.
    #[error("the command could write the audit log {}; keep it outside every writable grant", crate::previous::text::show(.0))]
    ExposedLog(std::path::PathBuf),
    #[error("{0}")]
    NotExecutable(String),
    #[error("{0}")]
    NotFound(String),
}

impl Error {
    pub fn quoting(self) -> Self {
        Self::Quoting(self.to_string())
    }

    pub fn status(&self) -> u8 {
        match self {
            Self::Refused(_) | Self::Quoting(_) | Self::ExposedLog(_) => 125,
            Self::NotExecutable(_) => 126,
            Self::NotFound(_) => 127,
        }
    }
}

/// Returns [`Error::Refused`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::previous::error::Error::Refused(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Turns any failure into a refusal that says what was being done.
pub trait Context<T> {
    fn context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| Error::Refused(format!("{}: {cause}", doing())))
    }
}
