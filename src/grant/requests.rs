//! Granting what policies and options request.

use std::path::{Path, PathBuf};

use super::admit::{Candidate, Purpose};
use super::builder::Builder;
use super::{GrantError, Reason, Refusal};
use crate::base::examine::Unexamined;
use crate::base::paths::within;
use crate::base::pattern;
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::host::directory::RefusedPath;
use crate::model::{Access, Layer, Origin, Source};
use crate::policy::catalog::Group;
use crate::policy::{IfMissing, PathRequest};
use crate::state::{Reliance, can_make};

impl Builder<'_> {
    pub fn grant_writable_requests(&mut self) -> Result<(), GrantError> {
        let requests = self.policy.requests.iter();
        self.grant_requests(requests.filter(|request| request.access == Access::Write))
    }

    pub fn grant_other_requests(&mut self) -> Result<(), GrantError> {
        let requests = self.policy.requests.iter();
        self.grant_requests(requests.filter(|request| request.access != Access::Write))
    }

    /// Grants what a nested launch needs: the launcher itself, and the user's named policies.
    pub fn grant_nested_launches(&mut self) -> Result<(), GrantError> {
        let mut paths = Vec::new();
        if let Some(config_dir) = self.caller.config_dir() {
            paths.extend(Group::ON_DISK.map(|group| config_dir.join(group.folder())));
        }
        paths.extend(self.caller.launcher.clone());
        for path in paths {
            self.grant_requests([&PathRequest {
                path,
                access: Access::Read,
                if_missing: IfMissing::Skip,
                origin: Origin::new(Layer::User, Source::Launcher),
            }])?;
        }
        Ok(())
    }

    fn grant_requests<'r>(
        &mut self,
        requests: impl IntoIterator<Item = &'r PathRequest>,
    ) -> Result<(), GrantError> {
        let mut found = Vec::new();
        for request in requests {
            // A private directory is writable already, and holds whatever a command has left there.
            if self.store.is_private(&request.path) {
                continue;
            }
            for path in paths_of(request)? {
                if let Some(target) = self.resolve_request(request, &path)? {
                    found.push((request, target));
                }
            }
        }
        // Paths without links go first, so that a link inside one is judged knowing whether it is
        // writable.
        found.sort_by_key(|(_, target)| target.links.len());
        for (request, target) in found {
            self.grant_request(request, target)?;
        }
        Ok(())
    }

    /// `None` if nothing is there, and the request may be skipped.
    fn resolve_request(
        &mut self,
        request: &PathRequest,
        path: &Path,
    ) -> Result<Option<Resolved>, GrantError> {
        match (self.resolver.resolve(path), request.if_missing) {
            (Ok(target), IfMissing::Create) => Ok(Some(target)),
            (Ok(target), _) if target.exists() => Ok(Some(target)),
            (Ok(_), IfMissing::Skip | IfMissing::SkipEvenIfClosed) => Ok(None),
            (Err(cause), IfMissing::Skip | IfMissing::SkipEvenIfClosed) => {
                self.go_without(request, Unexamined::because(path, cause))?;
                Ok(None)
            }
            (Ok(target), _) => Err(GrantError::Missing(RefusedPath::new(
                &request.origin,
                &target,
            ))),
            (Err(cause), _) => Err(GrantError::Unresolvable {
                origin: request.origin.clone(),
                path: path.into(),
                cause,
            }),
        }
    }

    /// An optional path that cannot be examined is not missing. Only a built-in policy or a saved
    /// grant goes on without it, and then says so.
    fn go_without(&mut self, request: &PathRequest, path: Unexamined) -> Result<(), Unexamined> {
        if path.is_out_of_reach() || path.leads_nowhere() {
            return Ok(());
        }
        if request.origin.layer != Layer::BuiltIn
            && request.if_missing != IfMissing::SkipEvenIfClosed
        {
            return Err(path);
        }
        // One closed directory may lie on the way to many paths.
        let obstacle = path.obstacle.to_string();
        if !self.notices.iter().any(|told| told.ends_with(&obstacle)) {
            self.notices
                .push(format!("{} is not granted: {obstacle}", path.path));
        }
        Ok(())
    }

    /// Grants `target`, unless it is one of the paths that a policy may name and go without.
    fn grant_request(&mut self, request: &PathRequest, target: Resolved) -> Result<(), Refusal> {
        let origin = &request.origin;
        let is_built_in_read = origin.layer == Layer::BuiltIn && request.access == Access::Read;
        if is_built_in_read && is_inside_etc(&target.path) {
            // The public part is granted already, and a variable must not give root the rest.
            self.rules.add_links(&target.links);
            return Ok(());
        }
        if self.is_optional_and_beyond_outer_launch(request, &target) {
            return Ok(());
        }
        if !target.exists() && origin.is_default() && !can_make(&target.path) {
            // In a read-only home the agent makes do with its private directory.
            self.notices.push(format!(
                "{origin}: its usual state directory is not writable, so nothing is saved there"
            ));
            return Ok(());
        }
        if origin.layer == Layer::Flag {
            self.point_out_exposed_link(request, &target);
        }

        let Err(refusal) = self.grant_as_requested(request, target) else {
            return Ok(());
        };
        if let Reason::PlantedLink(link) = &refusal.reason {
            let option = if request.access == Access::Write {
                "--write"
            } else {
                "--read"
            };
            self.notices.push(format!(
                "{link} could have been planted, so its target is not granted; add {option} {} if \
                 it is yours{}",
                refusal.path.path,
                link.or_accept()
            ));
            return Ok(());
        }
        if is_built_in_read {
            // A variable such as JAVA_HOME may name anything, and must not stop the launch.
            tracing::debug!("{refusal}");
            return Ok(());
        }
        Err(refusal)
    }

    fn grant_as_requested(
        &mut self,
        request: &PathRequest,
        target: Resolved,
    ) -> Result<(), Refusal> {
        let origin = &request.origin;
        let mut access = request.access;
        if access == Access::Write && !origin.is_default() {
            if self.read_only && origin.layer != Layer::Flag {
                // In a read-only launch, only the command line can make an exception.
                access = Access::Read;
            } else if self.blocked.is_home(&target.path) {
                return self.work_in(&target, origin);
            }
        }
        self.grant(Candidate {
            target,
            access,
            origin: origin.clone(),
            purpose: Purpose::Requested,
        })
    }

    /// A nested launch does without what is optional. An agent cannot do without its own state.
    fn is_optional_and_beyond_outer_launch(
        &self,
        request: &PathRequest,
        target: &Resolved,
    ) -> bool {
        let is_agent_state =
            request.origin.is_agent() && request.access == Access::Write && target.exists();
        request.if_missing != IfMissing::Refuse
            && !is_agent_state
            && !self.limits.outer_launch_has(request.access, &target.path)
    }

    /// An option may follow a link that a policy may not, but the user hears of it.
    fn point_out_exposed_link(&mut self, request: &PathRequest, target: &Resolved) {
        let link = self
            .checks()
            .widening_link(target, request.access, Reliance::GrantTarget);
        if let Some(link) = link {
            self.notices.push(format!(
                "{} follows {link}, a link that the command can change, to {}",
                request.origin,
                show(&target.path)
            ));
        }
    }
}

/// Only a request for devices may be a pattern.
fn paths_of(request: &PathRequest) -> Result<Vec<PathBuf>, Unexamined> {
    match request.access {
        Access::Device => pattern::matches(Path::new("/"), &request.path),
        _ => Ok(vec![request.path.clone()]),
    }
}

fn is_inside_etc(path: &Path) -> bool {
    let etc = Path::new("/etc");
    within(path, etc) && path != etc
}
