//! An option that would allow something which is denied.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use crate::base::shell::quote;
use crate::model::{Allowance, HostPattern};

/// The options that are suggested, in the order in which `trace` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaunchOption {
    AllowHost,
    AllowPort,
    Read,
    Socket,
    Unprotect,
    Without,
    Write,
}

impl LaunchOption {
    /// The key that does the same in a policy, for an option that no command saves.
    pub fn policy_key(self) -> Option<&'static str> {
        match self {
            Self::Socket => Some("files.sockets"),
            Self::Unprotect => Some("files.unprotect"),
            Self::Without => Some("guarantees.without"),
            Self::AllowHost | Self::AllowPort | Self::Read | Self::Write => None,
        }
    }
}

impl fmt::Display for LaunchOption {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::AllowHost => "--allow-host",
            Self::AllowPort => "--allow-port",
            Self::Read => "--read",
            Self::Socket => "--socket",
            Self::Unprotect => "--unprotect",
            Self::Without => "--without",
            Self::Write => "--write",
        })
    }
}

/// An option with its value. `Display` writes it ready to be pasted into a shell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Suggestion {
    pub option: LaunchOption,
    pub value: OsString,
}

impl Suggestion {
    pub fn new(option: LaunchOption, value: impl Into<OsString>) -> Self {
        Self {
            option,
            value: value.into(),
        }
    }

    /// What `inbounds policy allow` would save in its place, if it can save this kind of grant.
    pub fn allowance(&self) -> Option<Allowance> {
        let text = self.value.to_str()?;
        Some(match self.option {
            LaunchOption::Read => Allowance::Read(text.into()),
            LaunchOption::Write => Allowance::Write(text.into()),
            LaunchOption::AllowHost => Allowance::Host(text.parse().ok()?),
            LaunchOption::AllowPort => Allowance::Host(HostPattern::localhost(text.parse().ok()?)),
            LaunchOption::Socket | LaunchOption::Unprotect | LaunchOption::Without => return None,
        })
    }

    /// The path that this would make readable, with everything beneath it.
    pub fn granted_tree(&self) -> Option<&Path> {
        match self.option {
            LaunchOption::Read | LaunchOption::Write => Some(Path::new(&self.value)),
            _ => None,
        }
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.option, quote(&self.value))
    }
}
