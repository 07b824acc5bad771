//! The audit log: one JSON line for each launch, refusal, proxy decision, use of a credential and
//! saved grant. It is a stored format.
//!
//! No argument and no variable's value is ever written, since either may be a prompt or a secret.

mod log_file;
mod nested;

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
    BrokerReport, CredentialReport, CredentialUse, GrantedPath, Guarantees, Layer, ProtectedPath,
    ProxyDecision, Report, SavedChange, Source,
};
use crate::plan::Plan;
use crate::policy::AuditLog;
use crate::state::refused_log;
use crate::sys::capabilities::as_caller;
use log_file::LogFile;
use nested::FromInside;
pub use nested::OuterLogs;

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
    },
    Refusal {
        reason: &'a str,
        status: u8,
    },
    Proxy(&'a ProxyDecision),
    Credential(&'a CredentialUse<'a>),
    /// The user has saved a grant, or removed one.
    Saved(&'a SavedChange),
    /// A running launch has taken up such a change.
    Allowlist(&'a SavedChange),
}

impl<'a> Event<'a> {
    fn of_launch(report: &'a Report) -> Self {
        Self::Launch {
            grants: &report.grants,
            protected: &report.protected,
            guarantees: &report.guarantees,
            network: &report.network,
            credentials: &report.credentials,
            policies: &report.policies,
            broker: report.host.broker.as_ref(),
            records_nested: report.host.records_nested,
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
    files: Vec<LogFile>,
    /// What the proxy refuses is logged here too, whether or not there is an audit log.
    refused_log: Option<LogFile>,
    outer: OuterLogs,
    identity: Identity,
    subject: Subject,
}

impl Audit {
    pub fn open(plan: &Plan) -> Result<Self, AuditError> {
        let files = open_logs(&plan.logs)?;
        let mut refused_log = None;
        if plan.has_own_allowlist() {
            refused_log = refused_log::open(&plan.store).map(LogFile::from_readable);
        }
        let report = &plan.report;
        let subject = Subject {
            cwd: report.cwd.clone(),
            settings_dir: report.settings_dir.clone(),
            agent: report.agent.clone(),
            program: report.program.clone(),
        };
        Ok(Self::new(
            files,
            refused_log,
            OuterLogs::of(&plan.caller),
            subject,
        ))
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
        Ok(Self::new(
            open_logs(logs)?,
            None,
            OuterLogs::default(),
            subject,
        ))
    }

    /// Opens as many of the resolved `logs` as can be opened, for a launch that has failed already.
    pub fn open_what_is_possible(logs: &[AuditLog], outer: OuterLogs, subject: Subject) -> Self {
        let files = logs.iter().filter_map(|log| open_log(log).ok()).collect();
        Self::new(files, None, outer, subject)
    }

    fn new(
        files: Vec<LogFile>,
        refused_log: Option<LogFile>,
        outer: OuterLogs,
        subject: Subject,
    ) -> Self {
        // Most launches have no log, and are spared the look-up of the user's name.
        let is_unused = files.is_empty() && refused_log.is_none();
        let identity = if is_unused {
            Identity::default()
        } else {
            Identity::of_this_process()
        };
        Self {
            files,
            refused_log,
            outer,
            identity,
            subject,
        }
    }

    /// Has the launches around this one log it.
    pub fn report_launch(&self, report: &Report) -> Result<(), AuditError> {
        self.outer.report_launch(&self.subject, report)
    }

    pub fn log_launch(&self, report: &Report) -> Result<(), AuditError> {
        self.write_to_all(&Event::of_launch(report))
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
        if self.files.is_empty() {
            return Ok(());
        }
        self.append_to_all(&self.own_line(event)?)
    }

    fn append_to_all(&self, line: &str) -> io::Result<()> {
        self.files.iter().try_for_each(|file| file.append(line))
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
        if let Some(log) = &self.refused_log
            && !decision.allowed
            && refused_log::has_room(log.file())
        {
            // This log only helps `trace`, and the connection is refused either way.
            let _ = log.append(&self.own_line(&event)?);
        }
        self.write_to_all(&event)
    }

    fn record_change(&self, change: &SavedChange) -> io::Result<()> {
        self.write_to_all(&Event::Allowlist(change))
    }

    fn record_use(&self, used: &CredentialUse) -> io::Result<()> {
        self.write_to_all(&Event::Credential(used))
    }

    fn descriptors(&self) -> Vec<RawFd> {
        self.files
            .iter()
            .chain(&self.refused_log)
            .map(LogFile::descriptor)
            .collect()
    }
}

impl Identity {
    fn of_this_process() -> Self {
        let uid = geteuid();
        let user = match User::from_uid(uid) {
            Ok(Some(account)) => account.name,
            _ => uid.to_string(),
        };
        Self {
            uid: uid.as_raw(),
            user,
            pid: std::process::id(),
        }
    }
}

fn open_logs(logs: &[AuditLog]) -> Result<Vec<LogFile>, AuditError> {
    logs.iter().map(open_log).collect()
}

fn open_log(log: &AuditLog) -> Result<LogFile, AuditError> {
    // After `--user`, only a log that root has chosen is opened with root's rights.
    let opened = match log.layer {
        Layer::System | Layer::Flag => as_caller(|| Ok(LogFile::open(&log.path)?)),
        _ => LogFile::open(&log.path).map_err(io::Error::from),
    };
    opened.map_err(|cause| {
        let path = OsText::from(&log.path);
        match log.layer {
            Layer::System => AuditError::OpenSystemLog { path, cause },
            _ => AuditError::Open { path, cause },
        }
    })
}
