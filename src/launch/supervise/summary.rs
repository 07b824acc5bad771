//! What the supervisor prints when a run has ended.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::base::text::{count, name_some, say};
use crate::launch::audit::{AuditError, Refusals};
use crate::model::{ReviewOutcome, RunEnd};
use crate::state::running::Process;

/// The command can fill stderr, or stop a terminal's output. That must not keep the run from ending.
const TIME_TO_PRINT: Duration = Duration::from_secs(3);

pub struct Summary<'a> {
    pub log_failure: Option<AuditError>,
    pub end: &'a RunEnd,
    pub timeout: Option<Duration>,
    pub ended: &'a [Process],
    /// `None` if the launch has no proxy of its own.
    pub refused: Option<Refusals>,
    pub checkpoint: Option<u64>,
}

impl Summary<'_> {
    pub fn print(&self, quiet: bool) {
        let lines = self.lines(quiet);
        let (printing, printed) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            lines.iter().for_each(|line| say(line));
            drop(printing);
        });
        let _ = printed.recv_timeout(TIME_TO_PRINT);
    }

    /// With `quiet`, they say only what has gone wrong with the run itself.
    fn lines(&self, quiet: bool) -> Vec<String> {
        let mut lines = Vec::from_iter(self.log_failure.as_ref().map(AuditError::to_string));
        if !quiet || self.end.timed_out {
            lines.push(self.outcome());
        }
        if self.end.processes_left > 0 {
            let left = count(self.end.processes_left, "process", "processes");
            lines.push(format!("{left} could not be ended"));
        }
        if !quiet {
            lines.extend(self.processes());
            lines.extend(self.refusals());
            lines.extend(self.review());
            lines.extend(self.undo());
        }
        lines
    }

    fn outcome(&self) -> String {
        if let Some(timeout) = self.timeout.filter(|_| self.end.timed_out) {
            let timeout = humantime::format_duration(timeout);
            return format!("the command timed out after {timeout}");
        }
        let took = match self.end.duration_ms {
            short @ ..60_000 => format!("{:.1}s", short as f64 / 1000.0),
            long => humantime::format_duration(Duration::from_secs(long / 1000)).to_string(),
        };
        match self.end.signal {
            Some(signal) => format!("signal {signal} ended the command after {took}"),
            None => format!("the command exited with {} after {took}", self.end.status),
        }
    }

    fn processes(&self) -> Option<String> {
        let ended = count(self.end.processes_ended, "process", "processes");
        match self.ended {
            _ if self.end.processes_ended == 0 => None,
            [] => Some(format!("ended {ended}")),
            named => Some(format!("ended {ended}: {}", name_some(named))),
        }
    }

    fn refusals(&self) -> Option<String> {
        let Some(Refusals { found, is_partial }) = &self.refused else {
            return None;
        };
        let mut times = BTreeMap::new();
        for refusal in found {
            let host = format!("{}:{}", refusal.decision.host, refusal.decision.port);
            let what = match &refusal.credential {
                Some(credential) => format!("{credential} for {host}"),
                None => host,
            };
            *times.entry(what).or_insert(0) += 1;
        }
        let mut names = Vec::new();
        for (what, times) in times {
            names.push(match times {
                1 => what,
                _ => format!("{what} ({times} times)"),
            });
        }
        let list = match names.is_empty() {
            true => "no connection".to_owned(),
            false => name_some(&names),
        };
        let remark = if *is_partial {
            ", until its log was full"
        } else {
            ""
        };
        Some(format!("the proxy refused {list}{remark}"))
    }

    fn review(&self) -> Option<String> {
        Some(match &self.end.review {
            ReviewOutcome::Skipped => return None,
            ReviewOutcome::Clean => "review found no change to the files that run later".to_owned(),
            ReviewOutcome::Findings { headlines, .. } => {
                format!(
                    "review found: {}; see `inbounds review`",
                    name_some(headlines)
                )
            }
            ReviewOutcome::Failed { reason } => format!("review has failed: {reason}"),
        })
    }

    fn undo(&self) -> Option<String> {
        let number = self.checkpoint?;
        Some(format!(
            "`inbounds review --diff` shows all that has changed since checkpoint {number}, and \
             `--undo` takes it back"
        ))
    }
}
