//! Policy files and options, layered into one [`Policy`]: everything that is asked for, with no
//! path checked yet. [`Limits`] holds what no layer can lift.

mod agent_files;
pub mod catalog;
mod ceiling;
mod client;
mod credentials;
mod delegate;
mod error;
mod expand;
mod file;
mod layering;
mod limits;
mod load;
mod logs;
mod mistakes;
mod options;
mod orchestrator;
mod ownership;
mod project;
mod reader;
mod run;
mod saved;
pub mod schema;
mod settings;
mod variable_filter;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::host::Caller;
use crate::model::{
    Access, AgentDirs, BrokerMode, CredentialsMode, Guarantee, HostPattern, NetworkMode, Origin,
    Saved, Source, Supervision,
};
use crate::state::review::ProjectPolicy;
use crate::state::{CopyEdits, Store, Trust};
pub use agent_files::{AgentFiles, NamingFiles};
pub use ceiling::Ceiling;
pub use client::Client;
pub use credentials::{CredentialPolicy, Described, Unsupported, is_repository_name};
pub use error::{PolicyError, Problem};
pub use expand::expand;
pub use file::PolicyFile;
pub use limits::{Authority, Exceeded, Limits, PathUse};
pub use logs::{AuditLog, LogKind};
pub use orchestrator::Orchestration;
pub use run::CheckpointPolicy;
pub use saved::{EditError, SavedGrants, toml_string};
pub use settings::{RecordedDir, ToolSettings};
pub use variable_filter::{Filter, Ruling};

/// What a policy's variables and sections are read against.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub caller: &'a Caller,
    pub store: &'a Store,
    pub trust: &'a Trust,
    pub workspace: Option<&'a Path>,
    /// The command's name, as it was typed.
    pub command: Option<&'a str>,
    /// `${login}` is unset, so that what an outer launch has made of it stays as it is.
    pub keeps_outer_login: bool,
    /// Where the launch is taken to keep its credentials. A later layer may show that to be wrong.
    pub credentials: CredentialsMode,
}

impl<'a> Scope<'a> {
    pub fn new(
        caller: &'a Caller,
        store: &'a Store,
        trust: &'a Trust,
        workspace: Option<&'a Path>,
    ) -> Self {
        Self {
            caller,
            store,
            trust,
            workspace,
            command: None,
            keeps_outer_login: false,
            credentials: CredentialsMode::Inside,
        }
    }
}

#[derive(Default)]
pub struct Policy {
    /// Each policy that was applied, in order.
    pub sources: Vec<Source>,
    /// The files of those policies, other than built-in ones and projects' own.
    pub files: Vec<PathBuf>,
    pub projects: Vec<ProjectPolicy>,
    /// The directory of each `[workspace]` section, whether or not it applies.
    pub sections: Vec<NamedPath>,
    /// The same for each `[[saved]]` section that has one.
    pub saved_workspaces: Vec<PathBuf>,
    pub notices: Vec<String>,

    pub requests: Vec<PathRequest>,
    pub protect: Vec<PathPattern>,
    pub tracked: Vec<PathPattern>,
    pub watch: Vec<PathPattern>,
    pub hide: Vec<PathPattern>,
    pub unprotect: Vec<PathPattern>,
    pub block: Vec<NamedPath>,
    /// Subtrees that may be granted although they are blocked by default.
    pub except: Vec<PathBuf>,
    /// Patterns of root's files that a user namespace replaces with the user's own copy.
    pub reown: Vec<PathBuf>,
    pub placements: Vec<Placement>,
    pub homes: Vec<AgentHome>,
    pub settings: Vec<ToolSettings>,
    pub recorded_dirs: Vec<RecordedDir>,
    pub agent_files: AgentFiles,
    pub agent_dirs: AgentDirs,
    pub orchestration: Option<Orchestration>,
    /// The workspace and added directories are readable, and not writable.
    pub read_only: bool,
    /// The repository that the workspace is a subdirectory of is granted too.
    pub repository: bool,
    pub separate_caches: bool,
    pub shared_tmp: bool,
    pub discard_tmp: bool,

    pub env: EnvPolicy,
    pub network: NetworkPolicy,
    pub credentials: CredentialPolicy,
    pub require: Vec<Requirement>,
    pub without: Vec<Guarantee>,
    /// Every default guarantee that is not waived is required.
    pub strict: bool,
    pub broker: BrokerPolicy,
    pub checkpoint: CheckpointPolicy,
    pub supervision: Option<Supervision>,
    pub logs: Vec<AuditLog>,
    pub ceiling: Ceiling,
}

/// A path that a policy or an option asks to have granted.
#[derive(Clone, Debug)]
pub struct PathRequest {
    pub path: PathBuf,
    pub access: Access,
    pub if_missing: IfMissing,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfMissing {
    Refuse,
    Skip,
    /// Skip it, and also if it cannot be examined, with a notice then.
    SkipEvenIfClosed,
    /// Make it, as a directory.
    Create,
}

/// A path, and where a policy names it.
pub struct NamedPath {
    pub path: PathBuf,
    pub origin: Origin,
}

/// Paths to protect, hide or unprotect.
#[derive(Clone, Debug)]
pub struct PathPattern {
    pub pattern: PathBuf,
    /// A relative pattern applies here, as well as in each writable directory.
    pub base: Option<PathBuf>,
    pub origin: Origin,
}

/// A directory of an agent's in which everything is code, except what the two lists name.
pub struct AgentHome {
    pub dir: PathBuf,
    pub writable: Vec<String>,
    pub inert: Vec<String>,
    pub origin: Origin,
}

/// A file that the launcher puts in place for the command.
pub struct Placement {
    pub from: PathBuf,
    pub to: PathBuf,
    pub method: Method,
    pub origin: Origin,
}

#[derive(Clone)]
pub enum Method {
    /// A link in a private directory.
    Link,
    /// A copy in a private directory.
    Copy { edits: CopyEdits },
    /// A copy in a private directory, without credentials. `warning` is shown if there were any.
    Scrub { warning: Option<String> },
    /// The original itself is made from this text, if it is missing.
    Seed(String),
}

/// The lists hold patterns of variables' names.
#[derive(Default)]
pub struct EnvPolicy {
    pub drop: Vec<String>,
    /// The patterns of `drop` that are not built in.
    pub withheld: Vec<String>,
    pub drop_if: Vec<VariablePattern>,
    pub pass: Vec<String>,
    pub scrub: Vec<String>,
    pub allowlist: bool,
    pub set: BTreeMap<OsString, OsString>,
    /// The parts of `pass` and `set` that come from agents' policies.
    pub passed_for_agents: Vec<String>,
    pub set_for_agents: BTreeSet<OsString>,
}

/// Patterns for the name and the value of a variable.
pub struct VariablePattern {
    pub name: String,
    pub value: String,
}

#[derive(Default)]
pub struct NetworkPolicy {
    pub mode: NetworkMode,
    pub hosts: Vec<HostPattern>,
    pub ports: Vec<u16>,
    /// The hosts that may resolve to an address which is not public.
    pub private: Vec<HostPattern>,
    /// An open network includes vsock.
    pub vsock: bool,
    /// These join an allowlist, but do not ask for one.
    pub agent_hosts: Vec<HostPattern>,
    /// So do these, which are from the user's policy, and may change while a launch runs.
    pub saved_hosts: Vec<Saved>,
    /// How long the journal of those changes was before that policy was read.
    pub journal_length: Option<u64>,
    /// Variables that hold the URL of the agent's API.
    pub base_url_variables: Vec<String>,
    pub base_url_files: Vec<BaseUrlFile>,
    pub apis: Vec<ApiSettings>,
}

/// An agent's `[agent.api]` table, with the paths of its files expanded.
pub struct ApiSettings {
    pub agent: String,
    pub files: Vec<PathBuf>,
    pub api: schema::agent::Api,
}

/// A settings file, and the keys in it that hold the URL of the agent's API.
pub struct BaseUrlFile {
    pub path: PathBuf,
    pub keys: Vec<String>,
}

#[derive(Default)]
pub struct BrokerPolicy {
    pub mode: BrokerMode,
    /// The broker is to hold `protect`, even where mounts could.
    pub protect: bool,
}

pub struct Requirement {
    pub guarantee: Guarantee,
    pub by: Source,
}

impl Policy {
    pub fn waives(&self, guarantee: Guarantee) -> bool {
        self.without.contains(&guarantee)
    }

    /// Whether a launch is to be refused if default `guarantee` does not hold.
    pub fn requires(&self, guarantee: Guarantee) -> bool {
        let is_named = self.require.iter().any(|each| each.guarantee == guarantee);
        is_named || (self.strict && !self.waives(guarantee))
    }

    /// The store of `scope`, with the private directories that a launch under this policy has.
    pub fn own_store(&self, scope: Scope) -> Store {
        let store = scope.store.with_credentials(self.credentials.mode);
        if self.read_only {
            store.for_read_only()
        } else if self.separate_caches {
            store.with_separate_cache()
        } else if self.repository {
            store.in_enclosing_repository(scope.workspace, scope.caller, scope.trust)
        } else {
            store
        }
    }

    /// The orchestrator, if the command is one of its clients.
    pub fn client_of(&self) -> Option<&Orchestration> {
        self.orchestration.as_ref().filter(|each| each.is_client)
    }

    /// The names of the agents whose policies were applied.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().filter_map(|source| match source {
            Source::Agent(name) => Some(&**name),
            _ => None,
        })
    }

    /// The value that the policy gives a variable, or else the caller's own.
    pub fn variable<'a>(&'a self, name: &str, caller: &'a Caller) -> Option<&'a OsStr> {
        match self.env.set.get(OsStr::new(name)) {
            Some(value) => Some(value),
            None => caller.env.get(name),
        }
    }
}
