//! Logging a refusal, whichever step it comes from.

mod logs;
mod wording;

use super::Error;
use super::audit::{Audit, OuterLogs};
use crate::base::status;
use crate::host::Caller;
use crate::model::Request;
use crate::policy::AuditLog;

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
            // The steps that follow a plan speak only of paths that the plan has checked.
            Some(audit) => audit.log_refusal(error.to_string(), error.status()),
            None => log_without_plan(self.named, request, error),
        }
    }
}

/// Tells the launches around this one of a command line that could not be read. An orchestrator makes
/// that from a workflow or a model, so its user may never see the message.
pub fn report_misuse() {
    let Ok(caller) = Caller::read() else {
        return;
    };
    let subject = wording::subject(&Request::default(), &caller);
    let reason = "an option, or a variable that stands for one, is not valid".to_owned();
    let _ = OuterLogs::of(&caller).report_refusal(&subject, reason, status::REFUSED);
}

fn log_without_plan(named: Vec<AuditLog>, request: &Request, error: &Error) {
    let Ok(caller) = Caller::read() else {
        return;
    };
    let logs = logs::to_write(named, request, &caller, error);
    let outer = OuterLogs::of(&caller);
    if logs.is_empty() && outer.is_empty() {
        return;
    }
    let subject = wording::subject(request, &caller);
    if let Ok(audit) = Audit::open_what_is_possible(&logs, outer, subject) {
        audit.log_refusal(wording::reason(error, request, &caller), error.status());
    }
}
