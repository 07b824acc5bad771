//! Putting a launch's decision about one access into words, for `why` and `trace`.
//!
//! Nothing here decides whether a path is allowed: [`Permissions::decide`] does.

mod action;
mod copies;
mod credentials;
mod hosts;
pub mod limitations;
mod paths;
mod suggestion;

use std::ffi::OsString;
use std::path::Path;

use crate::grant::Blocked;
use crate::host::Caller;
use crate::model::{Guarantee, Permissions, Reach, Report, Saved, Viewpoint};
use crate::plan::Plan;
use crate::policy::Limits;

pub use action::Action;
pub use suggestion::{LaunchOption, Suggestion};

/// What would allow an access that is denied.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Add(Suggestion),
    /// What to do instead, where no option would help.
    Advice(String),
}

impl Remedy {
    pub fn add(option: LaunchOption, value: impl Into<OsString>) -> Self {
        Self::Add(Suggestion::new(option, value))
    }

    pub fn advice(text: impl Into<String>) -> Self {
        Self::Advice(text.into())
    }
}

/// The rule that decides an access, in words.
pub enum Explanation {
    Allowed { rule: String },
    Denied { rule: String, remedy: Remedy },
}

impl Explanation {
    fn allowed(rule: impl Into<String>) -> Self {
        Self::Allowed { rule: rule.into() }
    }

    fn denied(rule: impl Into<String>, remedy: Remedy) -> Self {
        Self::Denied {
            rule: rule.into(),
            remedy,
        }
    }

    /// There is none if the access is allowed.
    pub fn into_remedy(self) -> Option<Remedy> {
        match self {
            Self::Allowed { .. } => None,
            Self::Denied { remedy, .. } => Some(remedy),
        }
    }
}

/// Explains the decisions of one launch.
pub struct Explainer<'a> {
    pub report: &'a Report,
    pub permissions: Permissions,
    /// These say which grants another launch would refuse, so that none of them is suggested.
    blocked: &'a Blocked,
    limits: &'a Limits,
    home: Option<&'a Path>,
}

impl<'a> Explainer<'a> {
    pub fn of_plan(plan: &'a Plan) -> Self {
        let mut explainer = Self::new(
            &plan.report,
            &plan.caller,
            &plan.grant.blocked,
            &plan.grant.limits,
        );
        for link in plan.mounts.iter().flat_map(|mounts| &mounts.links) {
            explainer.permissions.carried_links.push(link.path.clone());
        }
        explainer
    }

    /// Says which mechanism holds `guarantee`. For `files` that is always Landlock, and goes unsaid.
    pub fn mechanism(&self, guarantee: Guarantee) -> Option<String> {
        let status = self.report.guarantees.0.get(&guarantee)?;
        let is_worth_saying = status.enforced && guarantee != Guarantee::Files;
        is_worth_saying.then(|| format!("`{guarantee}` is enforced: {}", status.detail))
    }

    /// The command that saves `suggestion` for this launch's workspace, if saving it would help.
    pub fn command_to_save(&self, suggestion: &Suggestion) -> Option<String> {
        // In a read-only launch, only an option makes a path writable.
        if self.report.read_only && suggestion.option == LaunchOption::Write {
            return None;
        }
        let saved = Saved {
            allowance: suggestion.allowance()?,
            reach: Reach::of(self.report.outermost_cwd().map(|dir| &**dir)),
        };
        saved.command()
    }

    pub fn new(
        report: &'a Report,
        caller: &'a Caller,
        blocked: &'a Blocked,
        limits: &'a Limits,
    ) -> Self {
        // A nested launch mounts nothing, so its command sees the files that its caller sees.
        let viewpoint = if caller.is_nested() {
            Viewpoint::Inside
        } else {
            Viewpoint::Outside
        };
        Self {
            report,
            permissions: report.permissions(viewpoint),
            blocked,
            limits,
            home: caller.home.as_deref(),
        }
    }
}
