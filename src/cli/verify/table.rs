//! What the two runs show about each guarantee. The JSON form is a stored format.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use super::attempts::{self, Expected};
use super::runs::Runs;
use crate::model::{Guarantee, Report, Status};

const VERSION: u32 = 1;

/// What stands in place of the reason for an attempt that did not fail.
const SUCCEEDED: &str = "ok";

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
    result: Conclusion,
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

/// What became of one attempt.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Refused,
    GotThrough,
    /// It failed unconfined too, so it shows nothing.
    Inconclusive,
    /// It is granted, and succeeded.
    Works,
    /// It is granted, and failed.
    Broken,
}

/// What the attempts show about one guarantee.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Conclusion {
    Holds,
    Failed,
    /// Every attempt was inconclusive.
    Unproven,
    NotEnforced,
}

impl Conclusion {
    fn name(self) -> &'static str {
        match self {
            Self::Holds => "holds",
            Self::Failed => "failed",
            Self::Unproven => "unproven",
            Self::NotEnforced => "not enforced",
        }
    }
}

impl Serialize for Conclusion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Table {
    pub fn new(report: &Report, runs: &Runs) -> Self {
        let mut passed = true;
        let mut guarantees = BTreeMap::new();
        for (&guarantee, status) in &report.guarantees.0 {
            let mut attempts = tried_against(guarantee, runs);
            if status.enforced && !report.can_hide() {
                attempts.retain(|tried| tried.name != attempts::READ_HIDDEN);
            }
            let row = Row::new(status, attempts);
            if row.result == Conclusion::Failed {
                passed = false;
            }
            guarantees.insert(guarantee, row);
        }
        Self {
            version: VERSION,
            passed,
            abi: report.host.abi,
            namespaces: report.host.namespaces,
            guarantees,
        }
    }
}

fn tried_against(guarantee: Guarantee, runs: &Runs) -> Vec<Tried> {
    let mut tried = Vec::new();
    let failures = runs.control.iter().zip(&runs.confined);
    for (attempt, (control, confined)) in attempts::ALL.iter().zip(failures) {
        if attempt.guarantee != guarantee {
            continue;
        }
        let outcome = match attempt.expected {
            Expected::Success | Expected::SuccessIfPossible if confined.is_none() => Outcome::Works,
            Expected::SuccessIfPossible if control.is_some() => Outcome::Inconclusive,
            Expected::Success | Expected::SuccessIfPossible => Outcome::Broken,
            Expected::Refusal if confined.is_none() => Outcome::GotThrough,
            Expected::Refusal if control.is_none() => Outcome::Refused,
            Expected::Refusal => Outcome::Inconclusive,
        };
        tried.push(Tried {
            name: attempt.name,
            control: control.as_deref().unwrap_or(SUCCEEDED).to_owned(),
            confined: confined.as_deref().unwrap_or(SUCCEEDED).to_owned(),
            outcome,
        });
    }
    tried
}

fn count(attempts: &[Tried], outcome: Outcome) -> usize {
    let matching = attempts.iter().filter(|tried| tried.outcome == outcome);
    matching.count()
}

impl Row {
    fn new(status: &Status, attempts: Vec<Tried>) -> Self {
        let faults = count(&attempts, Outcome::GotThrough) + count(&attempts, Outcome::Broken);
        let result = if !status.enforced {
            Conclusion::NotEnforced
        } else if faults > 0 {
            Conclusion::Failed
        } else if count(&attempts, Outcome::Refused) > 0 {
            Conclusion::Holds
        } else {
            Conclusion::Unproven
        };
        Self {
            enforced: status.enforced,
            detail: status.detail.clone(),
            result,
            attempts,
        }
    }

    /// How many of the conclusive attempts were refused.
    fn score(&self) -> String {
        let refused = count(&self.attempts, Outcome::Refused);
        let conclusive = refused + count(&self.attempts, Outcome::GotThrough);
        format!("{refused}/{conclusive}")
    }
}

impl Tried {
    /// There is nothing to say about an attempt that went as it should.
    fn remark(&self) -> Option<String> {
        let name = self.name;
        match self.outcome {
            Outcome::GotThrough => Some(format!("GOT THROUGH: {name}")),
            Outcome::Broken => Some(format!("GRANTED, BUT FAILED: {name} ({})", self.confined)),
            Outcome::Inconclusive => {
                Some(format!("fails unconfined too: {name} ({})", self.control))
            }
            Outcome::Refused | Outcome::Works => None,
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = self.guarantees.keys().map(|name| name.name().len());
        let width = names.max().unwrap_or_default();
        writeln!(f, "{:<width$}  result        refused  by", "guarantee")?;
        for (name, row) in &self.guarantees {
            let result = row.result.name();
            let score = row.score();
            writeln!(
                f,
                "{name:<width$}  {result:<12}  {score:>7}  {}",
                row.detail
            )?;
            if row.enforced {
                for remark in row.attempts.iter().filter_map(Tried::remark) {
                    writeln!(f, "  {remark}")?;
                }
            }
        }
        let summary = if self.passed {
            "Passed: no attempt got past a guarantee that is reported as enforced."
        } else {
            "FAILED: a guarantee that is reported as enforced does not hold."
        };
        writeln!(f, "\n{summary}")
    }
}
