//! `inbounds review --json`. Fields may be added, but none may be removed or renamed.

use serde::Serialize;

use super::changes::Changes;
use super::findings::{self, Item};
use super::{Report, Subject};
use crate::base::os_text::OsText;
use crate::cli::Error;
use crate::cli::output::Output;

pub const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    cwd: OsText,
    /// A launch has made the directory writable, so there was something to review.
    reviewed: bool,
    /// No finding raises an alarm.
    clean: bool,
    findings: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<Vec<Item>>,
    other_files: &'a [OsText],
    #[serde(skip_serializing_if = "Option::is_none")]
    checkpoint: Option<Changes<'a>>,
}

pub(super) fn of_review(
    subject: &Subject,
    report: &Report,
    changes: Option<Changes>,
) -> Result<Output, Error> {
    let findings = findings::list(report);
    let document = Document {
        version: VERSION,
        cwd: subject.dir.into(),
        reviewed: !subject.concerned.reviewed.is_empty(),
        clean: !findings.iter().any(|finding| finding.alarm),
        findings,
        accepted: (report.asked_to_accept).then(|| findings::of_review(&report.accepted)),
        other_files: &report.found.others,
        checkpoint: changes,
    };
    let mut output = Output::json(&document)?;
    let has_changes = document.checkpoint.is_some_and(|all| !all.is_empty());
    if !document.clean || has_changes {
        output.answer_no();
    }
    Ok(output)
}
