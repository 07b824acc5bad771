//! The policy file format, key for key. It is a stored format: keys may be added, but none may be
//! removed or change its meaning.
//!
//! A path may start with `~` and may hold `${NAME}` or `${NAME:-fallback}`. `NAME` is a variable of
//! the environment, or one of the launcher's private directories: `${state}`, which is this
//! workspace's, `${cache}`, which the worktrees of a repository share, and `${login}`, which is this
//! agent's in every workspace.
//!
//! `build.rs` includes this folder, so it may import only `AgentDirs`, `BrokerMode`,
//! `CredentialsMode`, `Guarantee` and `NetworkMode`.

pub mod agent;
pub mod credentials;
pub mod orchestrator;
pub mod settings;
mod values;

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::model::{AgentDirs, BrokerMode, CredentialsMode, Guarantee, NetworkMode};
use agent::Agent;
use credentials::{Credential, Credentials};
use orchestrator::Orchestrator;
use settings::{RedirectedDir, ToolFiles};
pub use values::{List, Located, Number, Text};

pub const VERSION: Number = Number(1);

/// A whole file, or a `[workspace]` or `[[when]]` section in one.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    pub version: Option<Located<Number>>,
    pub description: String,
    /// Printed at each launch that uses this file or section.
    pub warning: Option<String>,
    /// Policies, by name, applied before this one.
    pub include: List<Text>,
    pub files: Files,
    pub copy: List<CopiedFile>,
    pub link: List<LinkedFile>,
    pub home: List<AgentHome>,
    pub settings: List<Rc<ToolFiles>>,
    pub redirect: List<RedirectedDir>,
    pub env: Env,
    pub network: Network,
    pub credentials: Credentials,
    pub credential: List<Credential>,
    pub guarantees: Guarantees,
    pub broker: Broker,
    pub audit: Audit,
    pub run: Run,
    pub checkpoint: Checkpoint,
    pub agent: Option<Agent>,
    /// Whether an agent is given the standing note. The last layer that sets this decides.
    pub agent_note: Option<bool>,
    /// What an agent's own `--add-dir` grants. The last layer that sets this decides.
    pub agent_dirs: Option<AgentDirs>,
    pub orchestrator: Option<Orchestrator>,
    pub ceiling: Option<Ceiling>,
    pub saved: List<Saved>,
    /// Sections that apply when the workspace is at or beneath the key.
    pub workspace: BTreeMap<Text, Section>,
    /// Sections that apply when the conditions below hold.
    pub when: List<Section>,
    /// A path that must exist for this section to apply.
    pub exists: Option<Text>,
    /// A path that must not exist for this section to apply.
    pub missing: Option<Text>,
    /// A variable that must not be empty for this section to apply.
    pub set: Option<String>,
    /// Whether the command must run as root for this section to apply, or must not.
    pub root: Option<bool>,
    /// Where the launch must keep its credentials for this section to apply.
    pub credentials_are: Option<CredentialsMode>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    /// Skip a path that is missing, or names an unset variable, instead of refusing to start.
    pub optional: bool,
    pub read: List<Text>,
    pub write: List<Text>,
    /// Writable directories that are made if they are missing.
    pub create: List<Text>,
    /// Files that are made, with this text, if they are missing. Their directories are readable.
    pub seed: BTreeMap<Text, String>,
    pub sockets: List<Text>,
    pub devices: List<Text>,
    /// A relative pattern applies in every writable directory that the user granted.
    pub protect: List<Text>,
    /// Like `protect`, but in a repository these are only watched, unless `protect` is required.
    pub tracked: List<Text>,
    /// These stay writable, and `review` reports their changes.
    pub watch: List<Text>,
    pub hide: List<Text>,
    pub unprotect: List<Text>,
    /// More paths to block, with everything beneath.
    pub block: List<Text>,
    /// Subtrees that may be granted although they are blocked by default.
    pub except: List<Text>,
    /// Root-owned files whose owner a program checks; a user namespace gets the user's own copy.
    pub reown: List<Text>,
    /// The workspace and added directories are readable, not writable.
    pub read_only: bool,
    /// Grant the repository that the workspace is a subdirectory of.
    pub repository: bool,
    /// The workspace shares no cache with the other worktrees of its repository.
    pub separate_caches: bool,
    /// Where the command can have no /tmp of its own, it may use the host's.
    pub shared_tmp: bool,
    /// The command's own /tmp is in memory, and is lost when the launch ends.
    pub discard_tmp: bool,
}

/// Grants that `inbounds policy allow` has saved.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Saved {
    /// They are for workspaces at or beneath this resolved directory. Without it, they are for all.
    pub workspace: Option<Text>,
    /// A path that is missing is skipped.
    pub read: List<Text>,
    pub write: List<Text>,
    /// These join an allowlist, but do not ask for one.
    pub hosts: List<Text>,
}

/// A file copied to `to` when it is missing there or the original has changed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CopiedFile {
    pub from: Text,
    pub to: Text,
    /// `from` and `to` are directories, and these are the patterns of the files in them.
    #[serde(default)]
    pub entries: List<Text>,
    /// JSON pointers to keys that are left out.
    #[serde(default)]
    pub unset: List<String>,
    /// Dotted keys at which what was added to the copy is kept when the copy is renewed.
    #[serde(default)]
    pub carry: List<String>,
    /// The same for a file of lines: the forms of the lines that are kept.
    #[serde(default)]
    pub carry_lines: List<String>,
    /// Each launch renews a copy if it or its original has one of these keys, or if one is `*`.
    #[serde(default)]
    pub restore: List<String>,
    /// Dotted keys of entries whose names start with the original's directory.
    #[serde(default)]
    pub rebase: List<String>,
    /// Leave out lines that set a credential, and the `user:password@` of URLs. An original that
    /// has none is granted as readable too.
    #[serde(default)]
    pub scrub: bool,
    /// Printed when scrubbing removed something.
    pub warning: Option<String>,
}

/// A symlink at `to`, in a private directory, that leads to `from`. It grants nothing.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkedFile {
    pub from: Text,
    pub to: Text,
    /// `from` and `to` are directories, and these are the patterns of the entries in them.
    #[serde(default)]
    pub entries: List<Text>,
}

/// A directory of an agent's that may have to be writable as a whole. Each entry that neither list
/// names is taken for code, and is protected and watched.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentHome {
    pub dir: Text,
    /// Patterns of the names of the entries that the agent must be able to write.
    #[serde(default)]
    pub writable: List<String>,
    /// Patterns of the paths, at any depth, that nothing runs. They are protected, but not watched.
    #[serde(default)]
    pub inert: List<String>,
}

/// Names may hold `*` and `?`, and match without regard to case.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Env {
    pub drop: List<String>,
    /// Patterns of names, each with the pattern of the values for which the variable is dropped.
    pub drop_if: BTreeMap<String, String>,
    /// Passed although `drop` or `allowlist` would remove them.
    pub pass: List<String>,
    /// Passed without the `user:password@` of their URLs.
    pub scrub: List<String>,
    /// Remove everything that no `pass` names.
    pub allowlist: bool,
    pub set: BTreeMap<Text, Text>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// The strictest mode of any layer wins.
    pub mode: NetworkMode,
    pub allow_hosts: List<Text>,
    pub allow_ports: List<NonZeroU16>,
    /// Allowed hosts that may resolve to a loopback, link-local or private address.
    pub private_hosts: List<Text>,
    /// With an open network, also allow the sockets that lead to a virtual machine's host.
    pub vsock: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Guarantees {
    pub require: List<Guarantee>,
    pub without: List<Guarantee>,
    /// Require every guarantee that `without` does not name.
    pub strict: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Broker {
    /// The last layer that sets this decides.
    pub mode: Option<BrokerMode>,
    /// The broker holds `protect`, whether or not that is required and the host has mounts.
    pub protect: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub log: Option<Text>,
    /// Send the records to journald.
    pub journal: bool,
    /// The same, through this socket in place of the usual one.
    pub journal_socket: Option<Text>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    pub supervise: bool,
    /// This asks for supervision too. The shortest of any layer wins.
    pub timeout: Option<Text>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checkpoint {
    pub enabled: bool,
    /// The names of directories that are left out, unless git tracks something in them.
    pub rebuildable: List<Text>,
    /// Patterns of such directories that are saved all the same.
    pub keep: List<Text>,
    /// Patterns of what is always left out.
    pub skip: List<Text>,
    /// The last layer that sets this decides.
    pub limit_mib: Option<NonZeroU32>,
}

/// Limits in the system policy that no later layer lifts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    pub workspace_roots: Option<List<Text>>,
    pub block: List<Text>,
    pub require: List<Guarantee>,
    pub allow_hosts: Option<List<Text>>,
    pub audit_log: Option<Text>,
    pub audit_journal: bool,
    pub audit_journal_socket: Option<Text>,
    pub supervise: bool,
    pub timeout: Option<Text>,
    /// Every launch makes a checkpoint, from which no user can leave out more.
    pub checkpoint: bool,
    /// Variables that no option or policy of the user's can pass or set.
    pub drop_env: List<String>,
}
