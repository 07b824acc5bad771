//! A plan as others see it: `plan --json`, the audit log, and the command itself.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::guarantee::Guarantees;
use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs::{self, within};
use crate::previous::grant::Access;
use crate::previous::policy::Source;
use crate::previous::policy::schema::Mode;
use crate::previous::proxy::HostPattern;
use crate::previous::text::{Os, show};

/// Names the file that describes the running launch.
pub const LAUNCH_VARIABLE: &str = "INBOUNDS_LAUNCH";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    /// `None` for a probe, which has no workspace.
    pub cwd: Option<Os>,
    pub settings_dir: Option<Os>,
    pub agent: Option<String>,
    pub program: Option<Os>,
    pub argv: Vec<Os>,
    pub grants: Vec<Granted>,
    /// Only what is really protected.
    pub protected: Vec<Shielded>,
    pub guarantees: Guarantees,
    pub network: Network,
    pub env: Env,
    pub host: Host,
    pub policies: Vec<Source>,
    pub read_only: bool,
    /// A nested launch may choose its directory.
    pub nested_cwd: bool,
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Granted {
    pub path: Os,
    pub access: Access,
    pub source: Source,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shielded {
    pub path: Os,
    pub hidden: bool,
    pub source: Source,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Network {
    pub mode: Mode,
    pub hosts: Vec<HostPattern>,
    pub ports: Vec<u16>,
    pub private: Vec<HostPattern>,
}

/// Names only.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Env {
    pub set: Vec<String>,
    pub dropped: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    pub abi: u32,
    pub namespaces: bool,
    /// Directories replaced by empty ones, in which only what is granted appears.
    pub private: Vec<Os>,
}

pub struct Decision {
    pub allowed: bool,
    /// The path and source of the grant or protection that decides.
    pub rule: Option<(PathBuf, Source)>,
}

impl Report {
    /// The launch that this process is inside, if any. The variable alone is not believed, since
    /// a nested launch inherits grants and would be a way around the system policy.
    pub fn running() -> Result<Option<Self>> {
        if !crate::previous::sandbox::is_inside() {
            return Ok(None);
        }
        let Some(file) = crate::previous::caller::path_var(LAUNCH_VARIABLE) else {
            refuse!(
                "this is inside another launch, but {LAUNCH_VARIABLE} is not set; pass that variable on"
            );
        };
        let describe = || format!("cannot read the outer launch's plan, {}", show(&file));
        serde_json::from_slice(&fs::read_small(&file, 64 << 20).context(describe)?)
            .context(describe)
    }

    /// The nearest grant that gives `access` to resolved `path`.
    pub fn giving(&self, access: Access, path: &Path) -> Option<&Granted> {
        let is_private = |dir: &Path| self.host.private.iter().any(|private| **private == *dir);
        // What leads to a grant in a private directory is read-only, and holds nothing else.
        let sealed = |dir: &Path| {
            let top = path.ancestors().find(|top| top.parent() == Some(dir));
            top.is_some_and(|top| self.grants.iter().any(|grant| within(&grant.path, top)))
        };
        let fits = |grant: &&Granted| {
            let by_device =
                grant.access == Access::Device && matches!(access, Access::Read | Access::Write);
            (grant.access.includes(access) || by_device)
                && within(path, &grant.path)
                && !(is_private(&grant.path) && sealed(&grant.path))
        };
        self.grants
            .iter()
            .filter(fits)
            .max_by_key(|grant| grant.path.as_os_str().len())
    }

    /// Whether a grant gives `access` to resolved `path`, protected or not.
    pub fn gives(&self, access: Access, path: &Path) -> bool {
        self.giving(access, path).is_some()
            || (access == Access::Socket && self.gives(Access::Write, path))
    }

    /// Whether the content of resolved `path` can be read, or written.
    pub fn decide(&self, path: &Path, write: bool) -> Decision {
        if let Some(shield) = self
            .protected
            .iter()
            .find(|shield| (write || shield.hidden) && within(path, &shield.path))
        {
            return Decision {
                allowed: false,
                rule: Some((shield.path.to_path_buf(), shield.source.clone())),
            };
        }
        let grant = self.giving(if write { Access::Write } else { Access::Read }, path);
        Decision {
            allowed: grant.is_some(),
            rule: grant.map(|grant| (grant.path.to_path_buf(), grant.source.clone())),
        }
    }
}
