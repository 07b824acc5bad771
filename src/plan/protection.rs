//! Which protections will really be in force, by the launch's mounts, another's, or the broker.

use std::path::Path;

use super::mounts::movable_parents;
use super::{Brokering, PlanError};
use crate::base::examine::{self, Budget};
use crate::base::files;
use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::grant::{Grant, Protected, Rules};
use crate::host::Kernel;
use crate::model::{Access, Duty, Guarantee, ProtectedPath};
use crate::policy::Policy;
use crate::sys::queries::is_mount_point;

pub fn mounts_defaults(policy: &Policy, kernel: &Kernel) -> bool {
    kernel.namespaces.are_usable() && !policy.waives(Guarantee::Protect)
}

/// Whether the user asks to have something read-only that no mount will hold.
pub fn needs_broker(grant: &Grant, kernel: &Kernel) -> bool {
    if kernel.namespaces.are_usable() {
        return false;
    }
    let protection = &grant.protection;
    let mut existing = protection.iter().filter(|path| !path.origin.is_default());
    existing.any(|path| !path.hidden && !is_held_already(path, &grant.rules))
        || protection.reserved().any(|name| !name.origin.is_default())
}

/// A launch with neither mounts nor a broker to write for it drops the defaults. Each path that the
/// user asked for must then have a container's or an outer launch's mount on it already.
pub fn enforced(
    policy: &Policy,
    grant: &Grant,
    kernel: &Kernel,
    broker: &Brokering,
) -> Result<Vec<ProtectedPath>, PlanError> {
    if let Some(absent) = &grant.protection.absent
        && !broker.does(Duty::Writes)
    {
        return Err(PlanError::NothingToProtect(absent.clone()));
    }
    if policy.waives(Guarantee::Protect) {
        return Ok(Vec::new());
    }
    let mut enforced = Vec::new();
    for protected in grant.protection.iter() {
        let is_default = protected.origin.is_default();
        let is_mounted = kernel.namespaces.are_usable()
            || (!is_default && is_held_already(protected, &grant.rules));
        // The broker can hide nothing, so what is hidden by default is only read-only.
        let is_brokered = broker.does(Duty::Writes) && (is_default || !protected.hidden);
        if is_mounted || is_brokered {
            enforced.push(ProtectedPath {
                path: OsText::from(&protected.target.path),
                hidden: protected.hidden && is_mounted,
                source: protected.origin.source.clone(),
                pattern: false,
                private_view: protected.private_view.as_ref().map(OsText::from),
            });
        } else if !is_default {
            return Err(refusal(protected, &grant.rules, kernel, broker));
        }
    }
    if broker.does(Duty::Writes) {
        for name in grant.protection.reserved() {
            enforced.push(ProtectedPath {
                path: OsText::from(&name.path),
                hidden: false,
                source: name.origin.source.clone(),
                pattern: name.is_pattern,
                private_view: None,
            });
        }
    }
    Ok(enforced)
}

fn refusal(protected: &Protected, rules: &Rules, kernel: &Kernel, broker: &Brokering) -> PlanError {
    let or_the_broker = match broker.obstacle_to(Duty::Writes) {
        Some(obstacle) if !protected.hidden => format!(" or the broker ({obstacle})"),
        _ => String::new(),
    };
    PlanError::ProtectionNeedsMounts {
        origin: Box::new(protected.origin.clone()),
        path: OsText::from(&protected.target.path),
        namespaces: kernel.namespaces,
        or_the_broker,
        container_options: container_options(protected, &unpinned_parents(protected, rules)),
    }
}

fn is_held_already(protected: &Protected, rules: &Rules) -> bool {
    is_mounted_already(protected, rules) && unpinned_parents(protected, rules).is_empty()
}

fn unpinned_parents<'a>(protected: &'a Protected, rules: &'a Rules) -> Vec<&'a Path> {
    let parents = movable_parents(&protected.target.path, rules);
    parents.filter(|dir| !is_mount_point(dir)).collect()
}

fn is_mounted_already(protected: &Protected, rules: &Rules) -> bool {
    let target = &protected.target;
    // A writable grant beneath a read-only directory may be a mount of its own.
    let mut writable_beneath = rules
        .iter()
        .filter(|rule| rule.access() == Access::Write && within(rule.path(), &target.path));
    let is_read_only = files::is_on_read_only_mount(&target.path)
        && writable_beneath.all(|rule| files::is_on_read_only_mount(rule.path()));
    if !protected.hidden {
        return is_read_only;
    }
    is_read_only && is_mount_point(&target.path) && shows_nothing(target)
}

/// `target` lies on a read-only mount, so a mode that shuts the launcher out will stay.
fn shows_nothing(target: &Resolved) -> bool {
    let emptiness = if target.is_dir() {
        examine::entries(&target.path, &Budget::of(0)).map(drop)
    } else if target.is_file() {
        examine::contents(&target.path, 0).map(drop)
    } else {
        Ok(())
    };
    emptiness.err().is_none_or(|cause| cause.is_out_of_reach())
}

/// The options of `docker run` that would protect a path.
fn container_options(protected: &Protected, unpinned: &[&Path]) -> String {
    let mut options = Vec::new();
    for dir in unpinned.iter().rev() {
        options.push(format!("-v {0}:{0}", show(dir)));
    }
    let path = show(&protected.target.path);
    options.push(if !protected.hidden {
        format!("-v {path}:{path}:ro")
    } else if protected.target.is_dir() {
        format!("--tmpfs {path}:ro")
    } else {
        format!("-v /dev/null:{path}:ro")
    });
    options.join(" ")
}
