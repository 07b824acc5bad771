//! Logging a refusal that came before there was a plan, in every audit log that can still be found.

use super::Error;
use super::audit::{Audit, Subject};
use crate::agent::{Invocation, Workspace};
use crate::base::os_text::OsText;
use crate::host::Caller;
use crate::model::{Layer, Request};
use crate::plan::PlanError;
use crate::policy::{AuditLog, Policy, Scope, catalog};
use crate::state::{Store, Trust};

pub fn log_without_plan(request: &Request, error: &Error) {
    let Ok(caller) = Caller::read() else {
        return;
    };
    let mut logs = logs_of_layers(request, &caller).unwrap_or_default();
    logs.extend(logs_of_configuration(&caller));
    if let Ok(Some(log)) = AuditLog::from_options(&request.options, &caller) {
        logs.push(log);
    }

    // A log that the command could redirect is not written, unless the administrator chose it.
    if let Error::Plan(PlanError::LogExposed(exposed)) = error {
        logs.retain(|log| log.layer == Layer::System || log.path != **exposed);
    }
    logs.sort_by(|a, b| a.path.cmp(&b.path));
    logs.dedup_by(|a, b| a.path == b.path);

    Audit::open_what_is_possible(&logs, subject(request, &caller)).log_refusal(error);
}

/// Repeats the first steps of the launch, as far as they succeed.
fn logs_of_layers(request: &Request, caller: &Caller) -> Result<Vec<AuditLog>, Error> {
    let options = caller.env.complete(&request.options)?;
    let invocation = Invocation::parse(&request.command, &options, caller)?;
    let workspace = Workspace::choose(&invocation, &options, caller)?;
    let workspace = workspace.as_ref().map(Workspace::path);
    let store = &Store::find(caller, workspace);
    let trust = &Trust::load(store, caller)?;
    let scope = Scope {
        caller,
        store,
        trust,
        workspace,
    };
    Ok(Policy::logs_despite_errors(
        &options,
        invocation.policy_file.as_ref(),
        scope,
    ))
}

/// The logs of the system's and the user's policy, each of which is read even if the other is broken.
fn logs_of_configuration(caller: &Caller) -> Vec<AuditLog> {
    let store = &Store::find(caller, None);
    let trust = &Trust::without_history(store);
    let scope = Scope {
        caller,
        store,
        trust,
        workspace: None,
    };
    let mut logs = Vec::new();
    for file in [catalog::system_file(), catalog::user_file(caller)] {
        if let Ok(Some(file)) = file
            && let Ok(policy) = Policy::of_file(&file, scope)
        {
            logs.extend(policy.logs);
        }
    }
    logs
}

/// The launch as it was asked for, since nothing has been resolved.
fn subject(request: &Request, caller: &Caller) -> Subject {
    let options = &request.options;
    let cwd = options.cwd.as_ref().or(caller.current_dir.as_ref().ok());
    Subject {
        cwd: cwd.map(OsText::from),
        settings_dir: options.settings_dir.as_ref().map(OsText::from),
        agent: options.agent.clone(),
        program: request.command.first().map(OsText::from),
    }
}
