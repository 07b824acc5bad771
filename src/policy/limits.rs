//! What no layer can lift. The system's ceiling and an outer launch are the same idea: someone with
//! more authority has bounded the paths and hosts that this launch may have.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use super::Ceiling;
use crate::base::paths::within;
use crate::base::resolve::existing;
use crate::base::text::show;
use crate::host::Caller;
use crate::model::{
    Access, HostPattern, Layer, NetworkMode, Operation, Permissions, Report, Viewpoint,
};

/// Who has set a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authority {
    System,
    OuterLaunch,
}

/// A path, and what a launch wants with it.
#[derive(Clone, Copy)]
pub struct PathUse<'a> {
    pub path: &'a Path,
    pub access: Access,
    /// The command is to work in this path. That is so for everything writable, and for the
    /// workspace and added directories of a read-only launch.
    pub works_in: bool,
    pub layer: Layer,
    /// The agent whose policy asks for the path, if one does.
    pub agent: Option<&'a str>,
}

/// How a path goes beyond a limit.
#[derive(Clone, Debug)]
pub enum Exceeded {
    WorkspaceRoots(Vec<PathBuf>),
    OuterLaunch,
}

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self::WorkspaceRoots(roots) = self else {
            return f.write_str("it is more than the outer launch has");
        };
        f.write_str("it is outside the system policy's workspace roots; ")?;
        if roots.is_empty() {
            return f.write_str("it lists none, so ask its administrator");
        }
        let roots: Vec<_> = roots.iter().map(show).collect();
        write!(f, "work under {}", roots.join(", "))
    }
}

/// Every limit on a launch. A request must be within all of them.
pub struct Limits(Vec<Limit>);

struct Limit {
    authority: Authority,
    paths: PathLimit,
    read_only: bool,
    /// The most open mode that is allowed.
    network: NetworkMode,
    /// The hosts that are allowed, unless the network is open.
    hosts: Vec<HostPattern>,
}

enum PathLimit {
    Anywhere,
    WorkspaceRoots(Roots),
    /// The command may have only what these permissions give.
    Permitted(Permissions),
}

/// The command may work only beneath `roots`, and where the system's and the built-in policies
/// usually let it.
struct Roots {
    roots: Vec<PathBuf>,
    usual_places: Vec<PathBuf>,
    account_home: Option<PathBuf>,
}

impl Limits {
    pub fn new(ceiling: &Ceiling, caller: &Caller) -> Self {
        let mut limits = vec![Limit::of_ceiling(ceiling, caller)];
        limits.extend(caller.outer.as_ref().map(Limit::of_outer_launch));
        Self(limits)
    }

    /// To a client, its server's launch is like an outer one. The client has a network of its own.
    pub fn add_server(&mut self, server: &Report) {
        self.0.push(Limit {
            network: NetworkMode::Open,
            ..Limit::of_outer_launch(server)
        });
    }

    pub fn check_path(&self, wanted: PathUse) -> Result<(), Exceeded> {
        self.0
            .iter()
            .try_for_each(|limit| limit.paths.check(wanted))
    }

    /// Whether the outer launch, if there is one, has `access` to resolved `path`.
    pub fn outer_launch_has(&self, access: Access, path: &Path) -> bool {
        let wanted = PathUse {
            path,
            access,
            works_in: false,
            layer: Layer::Flag,
            agent: None,
        };
        self.of(Authority::OuterLaunch)
            .is_none_or(|limit| limit.paths.check(wanted).is_ok())
    }

    /// Whether the launch must be read-only, whatever its own policy says.
    pub fn forces_read_only(&self) -> bool {
        self.0.iter().any(|limit| limit.read_only)
    }

    /// The network mode of a launch whose own policy asks for `wanted`.
    pub fn network_mode(&self, wanted: NetworkMode) -> NetworkMode {
        self.0
            .iter()
            .fold(wanted, |mode, limit| mode.max(limit.network))
    }

    /// The only hosts that `authority` allows, or `None` if it allows all.
    pub fn hosts(&self, authority: Authority) -> Option<&[HostPattern]> {
        let limit = self.of(authority)?;
        (limit.network != NetworkMode::Open).then_some(&limit.hosts)
    }

    pub fn allows_host(&self, authority: Authority, host: &HostPattern) -> bool {
        self.hosts(authority)
            .is_none_or(|allowed| host.is_among(allowed))
    }

    fn of(&self, authority: Authority) -> Option<&Limit> {
        self.0.iter().find(|limit| limit.authority == authority)
    }
}

impl Limit {
    fn of_ceiling(ceiling: &Ceiling, caller: &Caller) -> Self {
        let paths = match &ceiling.roots {
            Some(roots) => PathLimit::WorkspaceRoots(Roots {
                roots: roots.clone(),
                usual_places: ceiling.usual_places.clone(),
                account_home: caller
                    .account_home
                    .as_ref()
                    .and_then(existing)
                    .map(|home| home.path),
            }),
            None => PathLimit::Anywhere,
        };
        let network = match ceiling.hosts {
            Some(_) => NetworkMode::Allowlist,
            None => NetworkMode::Open,
        };
        Self {
            authority: Authority::System,
            paths,
            read_only: false,
            network,
            hosts: ceiling.hosts.clone().unwrap_or_default(),
        }
    }

    fn of_outer_launch(outer: &Report) -> Self {
        Self {
            authority: Authority::OuterLaunch,
            paths: PathLimit::Permitted(outer.permissions(Viewpoint::OnPaper)),
            read_only: outer.read_only,
            network: outer.network.mode,
            hosts: outer.network.hosts.clone(),
        }
    }
}

impl PathLimit {
    fn check(&self, wanted: PathUse) -> Result<(), Exceeded> {
        match self {
            Self::Anywhere => Ok(()),
            Self::WorkspaceRoots(roots) if roots.allow(wanted) => Ok(()),
            Self::WorkspaceRoots(roots) => Err(Exceeded::WorkspaceRoots(roots.roots.clone())),
            Self::Permitted(outer) if is_granted(outer, wanted) => Ok(()),
            Self::Permitted(_) => Err(Exceeded::OuterLaunch),
        }
    }
}

impl Roots {
    fn allow(&self, wanted: PathUse) -> bool {
        let lies_in = |dirs: &[PathBuf]| dirs.iter().any(|dir| within(wanted.path, dir));
        if !wanted.works_in || lies_in(&self.roots) {
            return true;
        }
        // The user chooses the variables in a policy's paths, and the links in their home.
        match wanted.layer {
            Layer::System => lies_in(&self.usual_places),
            Layer::BuiltIn => self.in_dot_directory(wanted.path).is_some_and(|in_home| {
                lies_in(&self.usual_places) || is_named_after(in_home, wanted.agent)
            }),
            _ => false,
        }
    }

    /// The path from the account's home to `path`, if that starts with a dot.
    fn in_dot_directory<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let in_home = path.strip_prefix(self.account_home.as_ref()?).ok()?;
        let has_dot = in_home.as_os_str().as_encoded_bytes().starts_with(b".");
        has_dot.then_some(in_home)
    }
}

/// An agent's state may move to `.claude-work` or `.config/claude`, which is no other program's.
fn is_named_after(in_home: &Path, agent: Option<&str>) -> bool {
    let Some(agent) = agent else {
        return false;
    };
    let mut names = in_home.iter().map(OsStr::to_string_lossy);
    names.any(|name| name.trim_start_matches('.').starts_with(agent))
}

/// Only the outer launch's grants count. Its protections stay in force over a nested launch's.
fn is_granted(outer: &Permissions, wanted: PathUse) -> bool {
    let has = |operation| outer.decide(operation, wanted.path).grant.is_some();
    match wanted.access {
        // `--read` may name a device that the outer launch has.
        Access::Read => has(Operation::Read),
        // The outer command reaches the sockets that it has made itself, wherever it can write.
        Access::Socket => has(Operation::Connect) || has(Operation::Write),
        other => has(other.defining_operation()),
    }
}
