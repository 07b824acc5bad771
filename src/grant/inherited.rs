//! Granting what an outer launch passes down.

use std::path::{Path, PathBuf};

use super::Refusal;
use super::admit::{Candidate, Purpose};
use super::builder::Builder;
use crate::base::paths::within;
use crate::base::resolve::existing;
use crate::model::{Access, GrantedPath, Layer, Origin, Report, Source};

/// The options of an orchestrator's launch that are meant for its agents' tools too.
const OPTIONS_FOR_AGENTS: [&str; 3] = ["--read", "--write", "--socket"];

impl Builder<'_> {
    /// A nested launch keeps what the outer launch's policies granted, but none of the directories
    /// that the outer launch was told to work in.
    pub fn inherit_from_outer_launch(&mut self) -> Result<(), Refusal> {
        let Some(outer) = &self.caller.outer else {
            return Ok(());
        };
        for granted in &outer.grants {
            // Git's private views follow the repository's own grant, in `inherit_private_views`.
            if self.is_inherited(granted)
                && outer.original_viewed_in(&granted.path).is_none()
                && let Some(access) = self.inherited_access(granted, outer)
            {
                self.inherit(&granted.path, access, granted.source.clone())?;
            }
        }
        let orchestrators = self.caller.orchestrators_dirs();
        for dir in orchestrators.iter().flat_map(|dirs| &dirs.shared) {
            self.inherit(dir, Access::Write, Source::Launcher)?;
        }
        Ok(())
    }

    fn inherit(&mut self, path: &Path, access: Access, source: Source) -> Result<(), Refusal> {
        let Some(target) = existing(path).filter(|found| found.links.is_empty()) else {
            return Ok(());
        };
        self.grant(Candidate {
            target,
            access,
            origin: Origin::new(Layer::BuiltIn, source),
            purpose: Purpose::Inherited,
        })
    }

    fn is_inherited(&self, granted: &GrantedPath) -> bool {
        match &granted.source {
            Source::File(_) | Source::BuiltIn(_) | Source::Launcher => true,
            Source::Option(name) if OPTIONS_FOR_AGENTS.contains(&&**name) => {
                self.caller.orchestrators_dirs().is_some()
            }
            // An agent's state is inherited only by a launch that has that agent's policy.
            other => self.policy.sources.contains(other),
        }
    }

    /// `None` if the launch is to have no access at all.
    fn inherited_access(&self, granted: &GrantedPath, outer: &Report) -> Option<Access> {
        if granted.access != Access::Write {
            return Some(granted.access);
        }
        if let Some(dirs) = self.caller.orchestrators_dirs()
            && granted.source == Source::Launcher
        {
            if granted.path == dirs.state || granted.path == dirs.cache {
                return Some(Access::Read);
            }
            if let Ok(agent) = granted.path.strip_prefix(&*dirs.logins) {
                let mut own = self.policy.agents();
                return own.any(|name| agent == name).then_some(Access::Write);
            }
            // Delegates are kept from each other's directories, also if those lie in /tmp.
            if within(&dirs.temp, &granted.path) || holds_a_project(&granted.path, &[], outer) {
                return None;
            }
        }
        let is_users_choice = matches!(granted.source, Source::File(_) | Source::Option(_));
        let must_be_read_only = self.read_only
            && (is_users_choice || holds_a_project(&granted.path, &self.read_only_roots, outer));
        Some(if must_be_read_only {
            Access::Read
        } else {
            Access::Write
        })
    }
}

/// Whether `dir`, such as the outer launch's /tmp, holds one of `own_projects` or a directory that
/// the outer launch works in. A rule that made it writable would make those writable too.
fn holds_a_project(dir: &Path, own_projects: &[PathBuf], outer: &Report) -> bool {
    let is_outer_project =
        |granted: &GrantedPath| granted.access == Access::Write && !granted.source.is_default();
    own_projects.iter().any(|project| within(project, dir))
        || outer
            .grants
            .iter()
            .any(|granted| is_outer_project(granted) && within(&granted.path, dir))
}
