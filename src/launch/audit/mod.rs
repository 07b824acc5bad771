//! The audit log: one JSON line for each launch, refusal, proxy decision, use of a credential,
//! saved grant and end of a supervised run. It is a stored format.
//!
//! No argument and no variable's value is ever written, since either may be a prompt or a secret.

mod journal;
mod log_file;
mod nested;
mod refused;
mod sink;

use std::io;
use std::os::fd::RawFd;
use std::path::Path;
use std::time::SystemTime;

use nix::unistd::{User, geteuid};
use serde::{Deserialize, Serialize};

use crate::base::json;
use crate::base::os_text::OsText;
use crate::helper::DecisionLog;
use crate::model::report::NetworkReport;
use crate::model::{
    BrokerReport, CredentialReport, CredentialUse, GrantedPath, Guarantees, ProtectedPath,
    ProxyDecision, Report, RunEnd, SavedChange, Source, Supervision,
};
use crate::plan::Plan;
use crate::policy::AuditLog;
use crate::state::refused_log;
use journal::Priority;
use log_file::LogFile;
use nested::FromInside;
pub use nested::OuterLogs;
pub use refused::{Refusals, RefusedLog};
use sink::Sink;

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error(
        "cannot open the audit log {path}: {cause}; ask the administrator to make it writable by \
         every user"
    )]
    OpenSystemLog { path: OsText, cause: io::Error },
    #[error("cannot open the audit log {path}: {cause}; name a file that you can write")]
    Open { path: OsText, cause: io::Error },
    #[error(
        "cannot send audit records to journald at {path}: {cause}; start it, or name its socket"
    )]
    OpenJournal { path: OsText, cause: io::Error },
    #[error("cannot choose an id for the audit log: {0}")]
    RunId(getrandom::Error),
    #[error("cannot write the audit log: {0}")]
    Write(io::Error),
    #[error("cannot add this launch to the outer launch's audit log: {0}")]
    Report(io::Error),
}

/// Which launch a line is about.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subject {
    pub cwd: Option<OsText>,
    pub settings_dir: Option<OsText>,
    pub agent: Option<String>,
    pub program: Option<OsText>,
}

/// Who launched. The proxy writes its lines under the launcher's pid, and can look up no user.
#[derive(Clone, Default, Serialize)]
struct Identity {
    uid: u32,
    user: String,
    pid: u32,
    /// No two runs have the same, as they can a pid.
    run: String,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event<'a> {
    Launch {
        grants: &'a [GrantedPath],
        protected: &'a [ProtectedPath],
        guarantees: &'a Guarantees,
        network: &'a NetworkReport,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        credentials: &'a [CredentialReport],
        policies: &'a [Source],
        #[serde(skip_serializing_if = "Option::is_none")]
        broker: Option<&'a BrokerReport>,
        records_nested: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        checkpoint: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        supervision: Option<Supervision>,
    },
    Refusal {
        reason: &'a str,
        status: u8,
    },
    End(&'a RunEnd),
    Proxy(&'a ProxyDecision),
    Credential(&'a CredentialUse<'a>),
    /// The user has saved a grant, or removed one.
    Saved(&'a SavedChange),
    /// A running launch has taken up such a change.
    Allowlist(&'a SavedChange),
}

impl<'a> Event<'a> {
    fn of_launch(report: &'a Report, checkpoint: Option<u64>) -> Self {
        Self::Launch {
            grants: &report.grants,
            protected: &report.protected,
            guarantees: &report.guarantees,
            network: &report.network,
            credentials: &report.credentials,
            policies: &report.policies,
            broker: report.host.broker.as_ref(),
            records_nested: report.host.records_nested,
            checkpoint,
            supervision: report.supervision,
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    time: String,
    #[serde(flatten)]
    identity: &'a Identity,
    #[serde(flatten)]
    subject: &'a Subject,
    #[serde(flatten)]
    event: &'a Event<'a>,
    #[serde(flatten)]
    from_inside: Option<FromInside>,
}

pub struct Audit {
    sinks: Vec<Sink>,
    /// What the proxy refuses is logged here too, whether or not there is an audit log.
    refused_log: Option<LogFile>,
    outer: OuterLogs,
    identity: Identity,
    subject: Subject,
}

impl Audit {
    pub fn open(plan: &Plan) -> Result<Self, AuditError> {
        let sinks = open_logs(&plan.logs)?;
        let mut refused_log = None;
        if plan.notes_refused_hosts() {
            refused_log = refused_log::open(&plan.store).map(LogFile::from_readable);
        }
        let report = &plan.report;
        let subject = Subject {
            cwd: report.cwd.clone(),
            settings_dir: report.settings_dir.clone(),
            agent: report.agent.clone(),
            program: report.program.clone(),
        };
        Self::new(sinks, refused_log, OuterLogs::of(&plan.caller), subject)
    }

    /// Opens the resolved `logs` for `inbounds policy allow`, which starts no program.
    pub fn open_for_saving(
        logs: &[AuditLog],
        workspace: Option<&Path>,
    ) -> Result<Self, AuditError> {
        let subject = Subject {
            cwd: workspace.map(OsText::from),
            settings_dir: None,
            agent: None,
            program: None,
        };
        Self::new(open_logs(logs)?, None, OuterLogs::default(), subject)
    }

    /// Opens as many of the resolved `logs` as can be opened, for a launch that has failed already.
    pub fn open_what_is_possible(
        logs: &[AuditLog],
        outer: OuterLogs,
        subject: Subject,
    ) -> Result<Self, AuditError> {
        let sinks = logs.iter().filter_map(|log| Sink::open(log).ok()).collect();
        Self::new(sinks, None, outer, subject)
    }

    fn new(
        sinks: Vec<Sink>,
        refused_log: Option<LogFile>,
        outer: OuterLogs,
        subject: Subject,
    ) -> Result<Self, AuditError> {
        // Most launches have no log, and are spared the look-up of the user's name.
        let is_unused = sinks.is_empty() && refused_log.is_none();
        let identity = if is_unused {
            Identity::default()
        } else {
            Identity::of_this_process()?
        };
        Ok(Self {
            sinks,
            refused_log,
            outer,
            identity,
            subject,
        })
    }

    /// Has the launches around this one log it.
    pub fn report_launch(&self, report: &Report) -> Result<(), AuditError> {
        self.outer.report_launch(&self.subject, report)
    }

    pub fn log_launch(&self, report: &Report, checkpoint: Option<u64>) -> Result<(), AuditError> {
        self.write_to_all(&Event::of_launch(report, checkpoint))
            .map_err(AuditError::Write)
    }

    pub fn log_end(&self, end: &RunEnd) -> Result<(), AuditError> {
        self.write_to_all(&Event::End(end))
            .map_err(AuditError::Write)
    }

    /// The launch has failed already, so a log that cannot be written changes nothing.
    pub fn log_refusal(&self, reason: String, status: u8) {
        let _ = self.write_to_all(&Event::Refusal {
            reason: &reason,
            status,
        });
        let _ = self.outer.report_refusal(&self.subject, reason, status);
    }

    pub fn log_saved(&self, change: &SavedChange) -> io::Result<()> {
        self.write_to_all(&Event::Saved(change))
    }

    fn write_to_all(&self, event: &Event) -> io::Result<()> {
        if self.sinks.is_empty() {
            return Ok(());
        }
        let priority = match event {
            Event::End(_) => Priority::Warning,
            _ => Priority::Info,
        };
        self.append_to_all(&self.own_line(event)?, priority)
    }

    /// A log that cannot be written does not keep the line from the others.
    fn append_to_all(&self, line: &str, priority: Priority) -> io::Result<()> {
        let mut outcome = Ok(());
        for sink in &self.sinks {
            outcome = outcome.and(sink.append(line, &self.identity.run, priority));
        }
        outcome
    }

    /// This log only serves `trace` and the supervisor's summary, so it may lose a line.
    fn note_refused(&self, event: &Event) -> io::Result<()> {
        if let Some(log) = &self.refused_log
            && refused_log::has_room(log.file())
        {
            let _ = log.append(&self.own_line(event)?);
        }
        Ok(())
    }

    fn own_line(&self, event: &Event) -> io::Result<String> {
        line(&self.identity, &self.subject, event, None)
    }
}

fn line(
    identity: &Identity,
    subject: &Subject,
    event: &Event,
    from_inside: Option<FromInside>,
) -> io::Result<String> {
    let line = Line {
        version: VERSION,
        time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        identity,
        subject,
        event,
        from_inside,
    };
    // Going through a `Value` sorts the keys.
    Ok(json::to_string(&serde_json::to_value(line)?)?)
}

impl DecisionLog for Audit {
    fn record(&self, decision: &ProxyDecision) -> io::Result<()> {
        let event = Event::Proxy(decision);
        if !decision.allowed {
            self.note_refused(&event)?;
        }
        self.write_to_all(&event)
    }

    fn record_change(&self, change: &SavedChange) -> io::Result<()> {
        self.write_to_all(&Event::Allowlist(change))
    }

    fn record_use(&self, used: &CredentialUse) -> io::Result<()> {
        let event = Event::Credential(used);
        if !used.allowed {
            self.note_refused(&event)?;
        }
        self.write_to_all(&event)
    }

    fn descriptors(&self) -> Vec<RawFd> {
        let of_refused = self.refused_log.as_ref().map(LogFile::descriptor);
        let of_sinks = self.sinks.iter().map(Sink::descriptor);
        of_sinks.chain(of_refused).collect()
    }
}

impl Identity {
    fn of_this_process() -> Result<Self, AuditError> {
        let mut random = [0; 16];
        getrandom::getrandom(&mut random).map_err(AuditError::RunId)?;
        let uid = geteuid();
        let user = match User::from_uid(uid) {
            Ok(Some(account)) => account.name,
            _ => uid.to_string(),
        };
        Ok(Self {
            uid: uid.as_raw(),
            user,
            pid: std::process::id(),
            run: format!("{:032x}", u128::from_ne_bytes(random)),
        })
    }
}

fn open_logs(logs: &[AuditLog]) -> Result<Vec<Sink>, AuditError> {
    logs.iter().map(Sink::open).collect()
}
