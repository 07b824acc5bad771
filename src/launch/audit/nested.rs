//! How a nested launch gets into the logs of the launches around it.
//!
//! Any process inside can send such a message. So the recorder reads it into these types, writes a
//! line of its own from them, and marks that line.

use std::io;
use std::os::fd::RawFd;

use serde::{Deserialize, Serialize};

use super::{Audit, AuditError, Event, Identity, Priority, Sink, Subject, line};
use crate::base::json;
use crate::base::os_text::OsText;
use crate::base::text::say;
use crate::helper::{NestedLog, send_to_recorder};
use crate::host::Caller;
use crate::model::Report;
use crate::model::report::PARENT_VARIABLE;

#[derive(Serialize, Deserialize)]
struct Message {
    pid: u32,
    parent: u32,
    subject: Subject,
    outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Launch(Box<Report>),
    Refusal { reason: String, status: u8 },
}

/// The fields that only a line from inside has.
#[derive(Serialize)]
pub struct FromInside {
    reported_from_inside: bool,
    /// The process id of the launch whose recorder wrote the line. No message can choose it.
    reported_to: u32,
    parent: u32,
}

/// The recorders of the launches around this one, if any has a log.
#[derive(Default)]
pub struct OuterLogs {
    sockets: Vec<OsText>,
    parent: u32,
}

impl OuterLogs {
    pub fn of(caller: &Caller) -> Self {
        let outer = caller.outer.as_ref();
        let Some(recording) = outer.and_then(|outer| outer.recording.as_ref()) else {
            return Self::default();
        };
        // A program in between may have passed on only the variable that a nested launch must have.
        let named = caller.env.get(PARENT_VARIABLE);
        let parent = named.and_then(|digits| digits.to_str()?.parse().ok());
        Self {
            sockets: recording.sockets.clone(),
            parent: parent.unwrap_or(recording.pid),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sockets.is_empty()
    }

    /// A process may outlive the outer command and its recorder. It could run any program without a
    /// line, so a refusal would protect nothing.
    pub fn report_launch(&self, subject: &Subject, report: &Report) -> Result<(), AuditError> {
        let sent = self.send(subject, || {
            Outcome::Launch(Box::new(Report {
                argv: Vec::new(),
                notices: Vec::new(),
                // It would promise an `end` line, which only the outer run has in that log.
                supervision: None,
                ..report.clone()
            }))
        });
        match sent {
            Err(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => {
                say("the outer launch has ended, so this one is not in its audit log");
                Ok(())
            }
            sent => sent.map_err(AuditError::Report),
        }
    }

    pub fn report_refusal(&self, subject: &Subject, reason: String, status: u8) -> io::Result<()> {
        self.send(subject, || Outcome::Refusal { reason, status })
    }

    fn send(&self, subject: &Subject, outcome: impl FnOnce() -> Outcome) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let message = json::to_string(&Message {
            pid: std::process::id(),
            parent: self.parent,
            subject: subject.clone(),
            outcome: outcome(),
        })?;
        let mut sockets = self.sockets.iter();
        sockets.try_for_each(|socket| send_to_recorder(socket, message.as_bytes()))
    }
}

impl NestedLog for Audit {
    fn record_nested(&self, message: &[u8]) -> io::Result<usize> {
        let message: Message = serde_json::from_slice(message)?;
        let event = match &message.outcome {
            Outcome::Launch(report) => Event::of_launch(report, None),
            Outcome::Refusal { reason, status } => Event::Refusal {
                reason,
                status: *status,
            },
        };
        let identity = Identity {
            pid: message.pid,
            ..self.identity.clone()
        };
        let mark = FromInside {
            reported_from_inside: true,
            reported_to: self.identity.pid,
            parent: message.parent,
        };
        let line = line(&identity, &message.subject, &event, Some(mark))?;
        self.append_to_all(&line, Priority::Info)?;
        Ok(line.len())
    }

    fn descriptors(&self) -> Vec<RawFd> {
        self.sinks.iter().map(Sink::descriptor).collect()
    }
}
