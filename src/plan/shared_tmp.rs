//! Whether a command may write the host's /tmp, which a policy can ask for on a host without mounts.
//!
//! Landlock cannot leave anything out of that grant. So it is refused if /tmp holds something on
//! which this launch or a later one relies.

use std::path::Path;

use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::base::resolve::{Resolved, existing};
use crate::grant::{Grant, Inputs, Objection};
use crate::model::{Access, Layer};
use crate::policy::{Exceeded, PathUse};

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error(
        "the launcher keeps its own files in {0}; set TMPDIR and XDG_STATE_HOME to directories \
         outside /tmp"
    )]
    LaunchersFiles(OsText),
    #[error(
        "launches without a home keep their review records in {0}; remove it if none needs them"
    )]
    Records(OsText),
    #[error("the command could change {0}, on which later launches rely; move it out of /tmp")]
    ReliedOn(OsText),
    #[error("this launch is read-only, and could then write {0}; move it out of /tmp")]
    ReadOnly(OsText),
    #[error("{0}")]
    Blocked(Objection),
    #[error("{0}")]
    BeyondCeiling(Exceeded),
}

/// The host's /tmp, if the policy asks for it. A nested launch has what its outer launch has.
pub fn admit(inputs: &Inputs, grant: &Grant) -> Result<Option<Resolved>, Obstacle> {
    if !inputs.policy.shared_tmp || inputs.caller.is_nested() {
        return Ok(None);
    }
    let Some(tmp) = existing("/tmp").filter(Resolved::is_dir) else {
        return Ok(None);
    };
    check_launchers_files(inputs, &tmp.path)?;
    if let Some(objection) = grant.blocked.objection_to_sharing(&tmp) {
        return Err(Obstacle::Blocked(objection));
    }
    if let Some(project) = super::places::kept_unchanged_in(&tmp, grant) {
        return Err(Obstacle::ReadOnly(project.into()));
    }
    let writing = PathUse {
        path: &tmp.path,
        access: Access::Write,
        works_in: true,
        layer: Layer::User,
        agent: None,
    };
    let within_limits = grant.limits.check_path(writing);
    within_limits.map_err(Obstacle::BeyondCeiling)?;
    Ok(Some(tmp))
}

fn check_launchers_files(inputs: &Inputs, tmp: &Path) -> Result<(), Obstacle> {
    let Inputs { caller, store, .. } = inputs;
    if let Some(root) = store.roots().find(|root| within(root, tmp)) {
        return Err(Obstacle::LaunchersFiles(root.into()));
    }
    // Once /tmp has been shared, no launch keeps records there, and a command may have made these.
    let usual = tmp.join(format!("inbounds-{}", caller.uid));
    let was_shared = store.shared_tmp_notes().any(|note| note.exists());
    if !was_shared && usual.join("writable").exists() {
        return Err(Obstacle::Records(OsText::from(&usual)));
    }
    let relied_on = inputs.policy.files.iter().chain(&caller.launcher);
    for found in relied_on.filter_map(existing) {
        if let Some(step) = found.steps().find(|step| within(step, tmp)) {
            return Err(Obstacle::ReliedOn(step.into()));
        }
    }
    Ok(())
}
