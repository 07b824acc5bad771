//! What the two runs show about each guarantee.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::attempts::{FORBIDDEN, GRANTED};
use crate::previous::plan::Report;
use crate::previous::plan::guarantee::Guarantee;

#[derive(Serialize)]
pub struct Table {
    version: u32,
    pub passed: bool,
    abi: u32,
    namespaces: bool,
    guarantees: BTreeMap<Guarantee, Row>,
}

#[derive(Serialize)]
struct Row {
    enforced: bool,
    detail: String,
    result: &'static str,
    attempts: Vec<Tried>,
}

#[derive(Serialize)]
struct Tried {
    name: &'static str,
    /// `ok`, or why it failed.
    control: String,
    confined: String,
    outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Refused,
    GotThrough,
    /// It failed unconfined too, so it shows nothing.
    Inconclusive,
    Works,
    /// It is granted, and failed.
    Broken,
}

impl Table {
    pub fn new(report: &Report, control: &[Option<String>], confined: &[Option<String>]) -> Self {
        let mut tried: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let runs = GRANTED
            .iter()
            .chain(FORBIDDEN)
            .zip(control.iter().zip(confined));
        for (index, (&(guarantee, name, _), (control, confined))) in runs.enumerate() {
            let outcome = match (index < GRANTED.len(), control, confined) {
                (true, _, None) => Outcome::Works,
                (true, _, Some(_)) => Outcome::Broken,
                (false, _, None) => Outcome::GotThrough,
                (false, None, Some(_)) => Outcome::Refused,
                (false, Some(_), Some(_)) => Outcome::Inconclusive,
            };
            let [control, confined] =
                [control, confined].map(|failure| failure.clone().unwrap_or("ok".into()));
            tried.entry(guarantee).or_default().push(Tried {
                name,
                control,
                confined,
                outcome,
            });
        }
        let rows = report.guarantees.0.iter().map(|(&name, status)| {
            let attempts = tried.remove(&name).unwrap_or_default();
            let any = |outcome| attempts.iter().any(|tried| tried.outcome == outcome);
            let result = match status.enforced {
                false => "not enforced",
                true if any(Outcome::GotThrough) || any(Outcome::Broken) => "failed",
                true if any(Outcome::Refused) => "holds",
                true => "unproven",
            };
            (
                name,
                Row {
                    enforced: status.enforced,
                    detail: status.detail.clone(),
                    result,
                    attempts,
                },
            )
        });
        let guarantees: BTreeMap<_, _> = rows.collect();
        let passed = guarantees.values().all(|row| row.result != "failed");
        Self {
            version: 1,
            passed,
            abi: report.host.abi,
            namespaces: report.host.namespaces,
            guarantees,
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "guarantee   result        refused  by")?;
        for (name, row) in &self.guarantees {
            let count = |outcome| {
                row.attempts
                    .iter()
                    .filter(|tried| tried.outcome == outcome)
                    .count()
            };
            let refused = count(Outcome::Refused);
            let score = format!("{refused}/{}", refused + count(Outcome::GotThrough));
            writeln!(
                f,
                "{name:<10}  {:<12}  {score:>7}  {}",
                row.result, row.detail
            )?;
            for Tried {
                name,
                control,
                confined,
                outcome,
            } in row.attempts.iter().filter(|_| row.enforced)
            {
                match outcome {
                    Outcome::GotThrough => writeln!(f, "  GOT THROUGH: {name}")?,
                    Outcome::Broken => writeln!(f, "  GRANTED, BUT FAILED: {name} ({confined})")?,
                    Outcome::Inconclusive => {
                        writeln!(f, "  fails unconfined too: {name} ({control})")?
                    }
                    Outcome::Refused | Outcome::Works => {}
                }
            }
        }
        match self.passed {
            true => writeln!(
                f,
                "\nPassed: no attempt got past a guarantee that is reported as enforced."
            ),
            false => writeln!(
                f,
                "\nFAILED: a guarantee that is reported as enforced does not hold."
            ),
        }
    }
}
