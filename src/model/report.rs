//! A plan as others see it: in `plan --json`, in the audit log, and from inside the launch.
//!
//! This is a stored format. Fields may be added, but none may be removed or renamed.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    ABI_SOCKETS, AgentDirs, BrokerReport, Coverage, CredentialReport, Duty, GrantedPath, Guarantee,
    Guarantees, HostPattern, NetworkMode, OrchestratorReport, Permissions, ProtectedPath,
    SocketControl, SocketLimit, Source, Supervision, Viewpoint,
};
use crate::base::os_text::OsText;
use crate::base::paths::within;

pub const VERSION: u32 = 1;

/// The variable that names the file which holds the running launch's report.
pub const LAUNCH_VARIABLE: &str = "INBOUNDS_LAUNCH";

/// The variable that holds the running launch's process id, if nested launches are recorded.
pub const PARENT_VARIABLE: &str = "INBOUNDS_PARENT";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    /// The workspace. A probe has none.
    pub cwd: Option<OsText>,
    /// The workspace of the outermost launch, if this one is nested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outer_cwd: Option<OsText>,
    pub settings_dir: Option<OsText>,
    /// What an agent's own `--add-dir` grants, here and in nested launches.
    #[serde(default, skip_serializing_if = "AgentDirs::is_default")]
    pub agent_dirs: AgentDirs,
    pub agent: Option<String>,
    /// The orchestrator that this launch, or one around it, runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub orchestrator: Option<OrchestratorReport>,
    pub program: Option<OsText>,
    pub argv: Vec<OsText>,
    pub grants: Vec<GrantedPath>,
    /// Only the paths whose protection is enforced.
    pub protected: Vec<ProtectedPath>,
    /// The files that run later by default, and that exist and are writable. `review` watches them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub watched: Vec<OsText>,
    pub guarantees: Guarantees,
    pub network: NetworkReport,
    /// The credentials that are kept outside, by this launch or by one around it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<CredentialReport>,
    /// What is saved before the command starts, by this launch or by the outermost one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Coverage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supervision: Option<Supervision>,
    pub env: EnvReport,
    pub host: HostReport,
    pub policies: Vec<Source>,
    pub read_only: bool,
    /// Whether a nested launch may choose its own workspace.
    pub nested_cwd: bool,
    /// Only the command's own copy of the report has this, since no two launches have the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording: Option<Recording>,
    pub notices: Vec<String>,
}

/// How a nested launch reaches the audit logs of the launches around it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    /// The socket of each one's recorder.
    pub sockets: Vec<OsText>,
    /// The process id of the innermost launch that has a recorder.
    pub pid: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NetworkReport {
    pub mode: NetworkMode,
    pub hosts: Vec<HostPattern>,
    /// Those of `hosts` that are there only because the user has saved them. These may come and go
    /// while the launch runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub saved: Vec<HostPattern>,
    /// The ports of the host's loopback that the command can reach.
    pub ports: Vec<u16>,
    /// The hosts that may resolve to an address which is not public.
    pub private: Vec<HostPattern>,
    /// The command can make vsock sockets, which lead to a virtual machine's host.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub vsock: bool,
}

/// The names of variables. Their values are never reported.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EnvReport {
    pub set: Vec<String>,
    pub dropped: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostReport {
    pub abi: u32,
    pub namespaces: bool,
    /// Shared directories that are replaced with empty ones, in which only grants appear.
    #[serde(rename = "private")]
    pub replaced_dirs: Vec<OsText>,
    /// The user's files and directories in whose place the command finds private ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub substituted: Vec<OsText>,
    /// Where the /tmp of each launch in this workspace is kept afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_tmp: Option<OsText>,
    /// The cache, if the other worktrees of the workspace's repository have it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_cache: Option<OsText>,
    /// An outer launch refuses all Unix sockets, whatever this launch would allow.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outer_closes_sockets: bool,
    /// The limit of each outer launch that controls Unix sockets by their path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outer_sockets: Vec<SocketLimit>,
    /// The broker that serves this launch, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broker: Option<BrokerReport>,
    /// Nested launches reach an audit log, through a socket that `grants` does not list.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub records_nested: bool,
}

impl Report {
    /// The workspace whose saved grants this launch has, since only the outermost reads them.
    pub fn outermost_cwd(&self) -> Option<&OsText> {
        self.outer_cwd.as_ref().or(self.cwd.as_ref())
    }

    /// What this launch allows, for a process that stands at `viewpoint`.
    pub fn permissions(&self, viewpoint: Viewpoint) -> Permissions {
        let mut permissions = Permissions::none();
        for grant in &self.grants {
            permissions.add(grant.clone());
        }
        for dir in &self.host.replaced_dirs {
            permissions.replaced_dirs.push(dir.to_path_buf());
        }
        permissions.protected = self.protected.clone();
        permissions.sockets = if self.closes_sockets() {
            SocketControl::AllClosed
        } else {
            self.socket_control()
        };
        permissions.outer_sockets = self.host.outer_sockets.clone();
        permissions.viewpoint = viewpoint;
        permissions
    }

    /// One of the protected paths whose private view lies in the granted directory `dir`.
    pub fn original_viewed_in(&self, dir: &Path) -> Option<&Path> {
        let has_view_there = |protected: &&ProtectedPath| {
            let copy = protected.private_view.as_deref();
            copy.is_some_and(|copy| within(copy, dir))
        };
        Some(&self.protected.iter().find(has_view_there)?.path)
    }

    /// Whether this launch leaves `duty` to a broker.
    pub fn broker_does(&self, duty: Duty) -> bool {
        let broker = self.host.broker.as_ref();
        broker.is_some_and(|broker| broker.duties.contains(&duty))
    }

    /// Whether `protect` holds by mounts of the launch's own, without which nothing can be hidden.
    pub fn can_hide(&self) -> bool {
        self.guarantees.holds(Guarantee::Protect) && self.host.namespaces
    }

    /// Whether this launch, or one that it is nested in, refuses all Unix sockets.
    pub fn closes_sockets(&self) -> bool {
        self.host.outer_closes_sockets || self.socket_control() == SocketControl::AllClosed
    }

    /// The limits on Unix sockets that stay in force over a launch that is nested in this one.
    pub fn socket_limits(&self) -> Vec<SocketLimit> {
        let mut limits = self.host.outer_sockets.clone();
        if self.socket_control() == SocketControl::ByPath {
            limits.push(SocketLimit::new(&self.grants, &self.host.replaced_dirs));
        }
        limits
    }

    /// How this launch itself controls Unix sockets.
    pub fn socket_control(&self) -> SocketControl {
        if !self.guarantees.holds(Guarantee::Sockets) {
            SocketControl::AllOpen
        } else if self.host.abi < ABI_SOCKETS && !self.broker_does(Duty::Sockets) {
            SocketControl::AllClosed
        } else {
            SocketControl::ByPath
        }
    }
}
