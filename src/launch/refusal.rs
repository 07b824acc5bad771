//! Logging a refusal, whichever step it comes from.

use super::Error;
use super::audit::{Audit, Subject};
use crate::base::os_text::OsText;
use crate::host::Caller;
use crate::model::{Layer, Request};
use crate::plan::PlanError;
use crate::policy::{AuditLog, Policy, catalog};
use crate::state::Store;

/// What a launch has learnt so far about where to log.
#[derive(Default)]
pub struct RefusalLog {
    /// The logs that the launch's policies name, as far as those have been read.
    pub named: Vec<AuditLog>,
    opened: Option<Audit>,
}

impl RefusalLog {
    /// From now on a refusal goes to the logs that the plan has checked, and to no others.
    pub fn keep(&mut self, audit: Audit) -> &Audit {
        self.opened.insert(audit)
    }

    pub fn write(self, request: &Request, error: &Error) {
        match self.opened {
            Some(audit) => audit.log_refusal(error),
            None => log_without_plan(self.named, request, error),
        }
    }
}

/// The launch may have ended before it read any policy, so this looks for more logs itself.
fn log_without_plan(mut logs: Vec<AuditLog>, request: &Request, error: &Error) {
    let Ok(caller) = Caller::read() else {
        return;
    };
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

/// The logs of the system's and the user's policy, each of which is read even if the other is
/// broken.
fn logs_of_configuration(caller: &Caller) -> Vec<AuditLog> {
    let store = &Store::find(caller, None);
    let mut logs = Vec::new();
    for file in [catalog::system_file(), catalog::user_file(caller)] {
        if let Ok(Some(file)) = file
            && let Ok(policy) = Policy::of_file_anywhere(&file, caller, store)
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
