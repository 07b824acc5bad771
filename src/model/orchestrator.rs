//! What an orchestrator's launch leaves for the launches of its agents.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::os_text::OsText;
use crate::base::paths::split_last;

/// The variable that holds a JSON list of [`AgentVariable`]s. A report holds no values.
pub const AGENT_VARIABLES: &str = "INBOUNDS_AGENT_ENV";

/// This is part of a launch's report, which is a stored format. Nested launches repeat it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OrchestratorReport {
    pub name: String,
    /// Its agents can read this program's installation, which may hold their MCP servers.
    pub program: Option<OsText>,
    /// The agents that have a shim first on its PATH.
    pub shims: Vec<String>,
    /// The bundled agents that were found in its installation.
    pub bundled: Vec<BundledAgent>,
    /// Patterns of the variables that its agents get, whatever their names suggest.
    pub pass: Vec<String>,
    /// Only the orchestrator's own launch has this. A launch directly inside that one is a delegate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private: Option<PrivateDirs>,
}

/// What a delegate could leave in these, the orchestrator or another delegate would run. So each
/// delegate gets private directories of its own, and makes its copies from those in here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrivateDirs {
    pub state: OsText,
    pub cache: OsText,
    /// A delegate cannot read this one either. It holds the other delegates' own directories.
    pub temp: OsText,
    /// The directory that holds each agent's `${login}`. A delegate has only its own agent's.
    pub logins: OsText,
    /// The directories in `state` or `cache` that delegates can write after all.
    pub shared: Vec<OsText>,
    /// The variables that lead into `state` or `cache`, and that are to lead into a delegate's own.
    pub variables: Vec<OsText>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BundledAgent {
    pub path: OsText,
    /// Where the command finds the real program, if the launcher is mounted on `path`.
    pub moved_to: Option<OsText>,
}

impl OrchestratorReport {
    /// Where the real program is, if the launcher is mounted on `path`.
    pub fn program_behind(&self, path: &Path) -> Option<&Path> {
        let (dir, name) = split_last(path)?;
        let path = dir.canonicalize().ok()?.join(name);
        let bundled = self.bundled.iter().find(|each| *each.path == path)?;
        bundled.moved_to.as_deref()
    }
}

/// A variable that an agent is to have, although the orchestrator has another value or unsets it.
#[derive(Serialize, Deserialize)]
pub struct AgentVariable {
    pub name: OsText,
    pub for_orchestrator: OsText,
    pub for_agents: Option<OsText>,
}
