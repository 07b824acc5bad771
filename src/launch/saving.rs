//! The parts of a launch that `inbounds policy allow` runs: its checks, and its audit log.

use std::path::Path;

use super::Error;
use super::audit::{Audit, AuditError};
use crate::agent::{Invocation, Workspace};
use crate::base::resolve::{existing, resolve};
use crate::grant::{Grant, Inputs};
use crate::host::Caller;
use crate::model::{Allowance, Options, Saved, SavedChange};
use crate::plan::{PlanError, logs};
use crate::policy::{AuditLog, Authority, Policy, Scope};
use crate::state::{Reliance, Store, Trust};

/// Checks `saved` as a launch checks the option that grants the same. An option may do less than
/// the user's policy, and the command to save a grant is often one that an agent has proposed.
///
/// `typed` is the path as the user gave it, with its links. The result is the launch's grant.
pub fn check_saved(caller: &Caller, saved: &Saved, typed: Option<&Path>) -> Result<Grant, Error> {
    // This is checked by itself, since no link is questioned if its target is granted too.
    if let Some(typed) = typed {
        let options = as_options(&saved.allowance, Some(typed));
        check_in(saved.reach.dir(), &options, &saved.allowance, caller)?;
    }
    let options = as_options(&saved.allowance, saved.allowance.path());
    let (policy, grant) = check_in(saved.reach.dir(), &options, &saved.allowance, caller)?;

    // Another section may block the path, or keep a log there. Its launches must still start.
    let no_options = Options::default();
    for dir in policy
        .sections
        .iter()
        .filter_map(|section| existing(&section.path))
    {
        if saved.reach.includes(Some(&dir.path))
            && check_in(Some(&dir.path), &no_options, &saved.allowance, caller).is_ok()
        {
            check_in(Some(&dir.path), &options, &saved.allowance, caller)?;
        }
    }
    Ok(grant)
}

/// The options that give `path` the access of `allowance`.
fn as_options(allowance: &Allowance, path: Option<&Path>) -> Options {
    let mut options = Options::default();
    match allowance {
        Allowance::Read(_) => options.read.extend(path.map(Path::to_owned)),
        Allowance::Write(_) => options.write.extend(path.map(Path::to_owned)),
        Allowance::Host(_) => {}
    }
    options
}

fn check_in(
    dir: Option<&Path>,
    options: &Options,
    allowance: &Allowance,
    caller: &Caller,
) -> Result<(Policy, Grant), Error> {
    let mut options = caller.env.complete(options)?;
    options.cwd = dir.map(Path::to_owned);
    let invocation = Invocation::default();
    let mut workspace = None;
    if dir.is_some() {
        workspace = Workspace::choose(&invocation, &options, caller)?;
    }
    let store = Store::find(caller, dir);
    let trust = Trust::load(&store, caller)?;
    let scope = Scope::new(caller, &store, &trust, dir);
    let policy = Policy::load(&options, None, scope, &mut Vec::new())?;
    let inputs = Inputs {
        client: None,
        caller: caller.clone(),
        store: policy.own_store(scope),
        options,
        invocation,
        policy,
    };

    let grant = Grant::check(&inputs, workspace, trust)?;
    logs::check(&inputs.policy.logs, &grant, &[])?;
    if let Some(host) = allowance.host()
        && !grant.limits.allows_host(Authority::System, host)
    {
        return Err(PlanError::HostBeyondCeiling(host.clone()).into());
    }
    Ok((inputs.policy, grant))
}

/// The audit logs of a launch in one workspace, open to record changes to the saved grants.
pub struct ChangeLog(Audit);

impl ChangeLog {
    /// A mistake in a policy does not stop this, so that a grant can always be removed.
    pub fn open(scope: Scope) -> Result<Self, Error> {
        let options = scope.caller.env.complete(&Options::default())?;
        let mut named = Vec::new();
        let _ = Policy::load(&options, None, scope, &mut named);

        let mut checked: Vec<AuditLog> = Vec::new();
        for log in named {
            let path = &log.path;
            let found = resolve(path).map_err(|cause| PlanError::LogUnresolvable {
                path: path.as_path().into(),
                cause,
            })?;
            if scope
                .trust
                .planted_link(&found, Reliance::Believe)
                .is_some()
            {
                return Err(PlanError::LogExposed(path.as_path().into()).into());
            }
            log.add_once(found.path, &mut checked);
        }
        Ok(Self(Audit::open_for_saving(&checked, scope.workspace)?))
    }

    pub fn record(&self, change: &SavedChange) -> Result<(), Error> {
        Ok(self.0.log_saved(change).map_err(AuditError::Write)?)
    }
}
