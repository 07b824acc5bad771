//! The grants that `inbounds policy allow` saves in the user's policy.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::HostPattern;
use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::base::shell::quote;

/// What can be saved. A path is absolute. Its JSON is a part of the audit log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Allowance {
    Read(OsText),
    Write(OsText),
    Host(HostPattern),
}

/// The launches that a saved grant is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reach {
    /// Those whose workspace is this resolved directory, or lies beneath it.
    Workspace(OsText),
    Everywhere,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    #[serde(flatten)]
    pub allowance: Allowance,
    #[serde(rename = "workspace")]
    pub reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Removed,
}

/// One change to a policy's saved grants. Its JSON is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedChange {
    /// The resolved path of the policy.
    pub policy: OsText,
    pub change: Change,
    #[serde(flatten)]
    pub saved: Saved,
}

/// What a proxy needs in order to keep up with the user's saved hosts.
#[derive(Clone, Default)]
pub struct SavedHostRules {
    /// Those that applied when the launch read the user's policy.
    pub at_launch: Vec<Saved>,
    /// The resolved path of that policy, which need not exist yet.
    pub policy: Option<PathBuf>,
    /// How long the journal of changes was before the policy was read, if that is known.
    pub journal_length: Option<u64>,
    pub workspace: Option<PathBuf>,
    /// The only hosts that the ceiling allows, or `None` if it allows all.
    pub ceiling: Option<Vec<HostPattern>>,
}

impl Allowance {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Read(path) | Self::Write(path) => Some(path),
            Self::Host(_) => None,
        }
    }

    pub fn host(&self) -> Option<&HostPattern> {
        match self {
            Self::Host(host) => Some(host),
            Self::Read(_) | Self::Write(_) => None,
        }
    }
}

impl Reach {
    /// The narrowest that includes a launch in `workspace`. A probe has none.
    pub fn of(workspace: Option<&Path>) -> Self {
        match workspace {
            Some(dir) => Self::Workspace(dir.into()),
            None => Self::Everywhere,
        }
    }

    pub fn dir(&self) -> Option<&Path> {
        match self {
            Self::Workspace(dir) => Some(dir),
            Self::Everywhere => None,
        }
    }

    pub fn includes(&self, workspace: Option<&Path>) -> bool {
        match self {
            Self::Workspace(dir) => workspace.is_some_and(|workspace| within(workspace, dir)),
            Self::Everywhere => true,
        }
    }
}

impl Saved {
    /// The command that saves this, from any directory. There is none for a path that is not UTF-8,
    /// which a policy cannot hold.
    pub fn command(&self) -> Option<String> {
        let what = match &self.allowance {
            Allowance::Read(path) => quote(path.to_str()?),
            Allowance::Write(path) => format!("--write {}", quote(path.to_str()?)),
            Allowance::Host(host) => host_option(&host.to_string()),
        };
        let reach = match &self.reach {
            Reach::Workspace(dir) => format!("-C {}", quote(dir.to_str()?)),
            Reach::Everywhere => "--everywhere".to_owned(),
        };
        Some(format!("inbounds policy allow {what} {reach}"))
    }
}

/// The command chooses the name, and one that starts with a dash must not become an option.
fn host_option(host: &str) -> String {
    let separator = if host.starts_with('-') { '=' } else { ' ' };
    format!("--host{separator}{}", quote(host))
}

impl SavedHostRules {
    pub fn is_under_ceiling(&self, host: &HostPattern) -> bool {
        let ceiling = self.ceiling.as_ref();
        ceiling.is_none_or(|allowed| host.is_among(allowed))
    }

    /// Whether `change` is about a host that this launch may have.
    pub fn is_affected_by(&self, change: &SavedChange) -> bool {
        let Saved { allowance, reach } = &change.saved;
        self.policy.as_deref() == Some(&*change.policy)
            && reach.includes(self.workspace.as_deref())
            && allowance
                .host()
                .is_some_and(|host| self.is_under_ceiling(host))
    }
}

impl fmt::Display for Saved {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.allowance {
            Allowance::Read(path) => write!(f, "read {path}")?,
            Allowance::Write(path) => write!(f, "write {path}")?,
            Allowance::Host(host) => write!(f, "connect {host}")?,
        }
        match &self.reach {
            Reach::Workspace(dir) => write!(f, ", for {dir}"),
            Reach::Everywhere => write!(f, ", for every workspace"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_change_is_read_and_written_back_unchanged() {
        for stored in [
            r#"{"policy":"/p","change":"added","host":"a.test:81","workspace":"/w"}"#,
            r#"{"policy":"/p","change":"removed","write":"/d","workspace":null}"#,
        ] {
            let change: SavedChange = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::to_string(&change).unwrap(), stored);
        }
    }

    #[test]
    fn a_host_that_looks_like_an_option_stays_a_value() {
        let saved = Saved {
            allowance: Allowance::Host("--everywhere".parse().unwrap()),
            reach: Reach::Workspace("/a b".into()),
        };
        let expected = "inbounds policy allow --host=--everywhere -C '/a b'";
        assert_eq!(saved.command().unwrap(), expected);
    }
}
