//! Explaining the decision about a path, and finding the grant that would change it.

use std::path::Path;

use super::{Action, Explainer, Explanation, LaunchOption, Remedy, limitations};
use crate::base::resolve::{self, Resolved};
use crate::base::text::show;
use crate::model::{Access, Guarantee, Layer, Operation, Override, ProtectedPath, Source};
use crate::policy::{Exceeded, PathUse};

impl Explainer<'_> {
    pub fn explain_path(&self, action: Action, target: &Resolved) -> Explanation {
        if let Some(link) = target.links.iter().find(|link| self.cannot_be_seen(link)) {
            return Explanation::denied(
                format!("the command cannot see the link {}", show(link)),
                Remedy::Advice(format!("use the link's target, {}", show(&target.path))),
            );
        }
        let operation = action.operation_on(target);
        let decision = self.permissions.decide(operation, &target.path);
        if let Some(overridden) = decision.overridden {
            return self.explain_override(overridden, action, target);
        }
        match decision.grant {
            Some(grant) => Explanation::allowed(format!(
                "{} {} ({})",
                grant.access, grant.path, grant.source
            )),
            None => Explanation::denied(
                self.describe_lack_of_grant(action, &target.path),
                self.narrowest_grant(action, &target.path),
            ),
        }
    }

    /// The guarantee that decides `action` on `target`.
    pub fn guarantee_for(&self, action: Action, target: &Resolved) -> Guarantee {
        let operation = action.operation_on(target);
        let decision = self.permissions.decide(operation, &target.path);
        if matches!(decision.overridden, Some(Override::Protected(_))) {
            Guarantee::Protect
        } else if action == Action::Connect {
            Guarantee::Sockets
        } else {
            Guarantee::Files
        }
    }

    /// Whether `dir` is ordinary enough to be suggested in place of several paths in it.
    pub fn is_ordinary(&self, dir: &Path) -> bool {
        let Some(found) = resolve::existing(dir) else {
            return false;
        };
        let objection = self.blocked.objection(&found, Access::Write, Layer::Flag);
        objection.is_none() && self.home != Some(dir) && !self.is_credential(dir)
    }

    /// Whether `path` is hidden, or lies in a directory that the launch replaces.
    pub fn cannot_be_seen(&self, path: &Path) -> bool {
        let decision = self.permissions.decide(Operation::Read, path);
        decision.overridden.is_some()
    }

    fn explain_override(
        &self,
        overridden: Override,
        action: Action,
        target: &Resolved,
    ) -> Explanation {
        match overridden {
            Override::Protected(protected) => Explanation::denied(
                format!("{} is protected ({})", protected.path, protected.source),
                lift_protection(protected),
            ),
            Override::SocketsClosed if self.report.host.outer_closes_sockets => {
                Explanation::denied(
                    "the outer launch refuses all Unix sockets",
                    Remedy::advice("start the outer launch with --without sockets"),
                )
            }
            Override::SocketsClosed => {
                let abi = self.report.host.abi;
                Explanation::denied(
                    format!(
                        "without the broker, Landlock ABI {abi} can only allow all Unix sockets or none"
                    ),
                    Remedy::add(LaunchOption::Without, Guarantee::Sockets.name()),
                )
            }
            Override::OutOfSight(dir) => {
                let dir = show(dir);
                Explanation::denied(
                    format!("the command has a {dir} of its own, without this in it"),
                    self.narrowest_grant(action, &target.path),
                )
            }
            Override::ReadOnlyMount => Explanation::denied(
                "it lies on a read-only mount",
                Remedy::advice("make it writable where the outer launch is started"),
            ),
            Override::BeyondOuterLaunch => Explanation::denied(
                "an outer launch has not granted it, and allows it only if its own command made it",
                Remedy::Advice(format!(
                    "start the outer launch with --socket {}",
                    show(&target.path)
                )),
            ),
            Override::SocketsOpen => Explanation::allowed("the `sockets` guarantee is waived"),
        }
    }

    fn describe_lack_of_grant(&self, action: Action, path: &Path) -> String {
        if action == Action::Write
            && let Some(grant) = self.permissions.decide(Operation::Read, path).grant
        {
            return format!("{} is read-only ({})", grant.path, grant.source);
        }
        "no grant covers it".to_owned()
    }

    /// The narrowest grant that allows `action` on `path`, and that a launch would accept.
    fn narrowest_grant(&self, action: Action, path: &Path) -> Remedy {
        let (option, access) = match action {
            Action::Read | Action::Exec => (LaunchOption::Read, Access::Read),
            Action::Write => (LaunchOption::Write, Access::Write),
            Action::Connect => (LaunchOption::Socket, Access::Socket),
        };
        if action == Action::Write && limitations::is_thread_name(path) {
            return Remedy::advice(limitations::THREAD_NAMES);
        }
        // To make a path, it takes a grant of the nearest directory that exists.
        let nearest = match path.ancestors().find_map(resolve::existing) {
            Some(nearest) if nearest.path == path || action == Action::Write => nearest,
            _ => return Remedy::Advice(format!("it does not exist; once it does, add {option}")),
        };
        if nearest.path == path && nearest.is_device() {
            return match action {
                Action::Exec => Remedy::advice("a device cannot be run"),
                _ => Remedy::advice("list it under `devices` in your user policy"),
            };
        }

        let Some(objection) = self.objection_to_grant(&nearest, access) else {
            return Remedy::add(option, nearest.path);
        };
        let is_tmp = nearest.path == Path::new(limitations::TMP);
        if is_tmp && !self.report.host.namespaces {
            return Remedy::advice(limitations::CLOSED_TMP);
        }
        if nearest.path == path {
            return Remedy::Advice(objection);
        }
        let dir = show(&nearest.path);
        Remedy::Advice(format!(
            "{dir} cannot be granted; make the path first, then add {option}"
        ))
    }

    /// Why a launch would not grant `access` to `target` for an option, if it would not.
    fn objection_to_grant(&self, target: &Resolved, access: Access) -> Option<String> {
        if access == Access::Write && self.home == Some(&target.path) {
            return Some("nothing can be made in or removed from the top of home".to_owned());
        }
        if let Some(objection) = self.blocked.objection(target, access, Layer::Flag) {
            return Some(objection.to_string());
        }
        let wanted = PathUse {
            agent: None,
            path: &target.path,
            access,
            works_in: access == Access::Write,
            layer: Layer::Flag,
        };
        match self.limits.check_path(wanted) {
            // The option can be given to the outer launch too.
            Ok(()) | Err(Exceeded::OuterLaunch) => None,
            Err(exceeded) => Some(exceeded.to_string()),
        }
    }
}

/// `--unprotect` lifts only a default protection, and not one that the user asked for.
fn lift_protection(protected: &ProtectedPath) -> Remedy {
    match &protected.source {
        source @ (Source::Option(_) | Source::File(_)) => {
            Remedy::Advice(format!("take that path out of {source}"))
        }
        _ => Remedy::add(LaunchOption::Unprotect, protected.path.as_os_str()),
    }
}
