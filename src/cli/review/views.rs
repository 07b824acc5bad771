//! The part of `inbounds review` that is about private views: showing what they hold, and applying it.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::diff;
use crate::base::os_text::OsText;
use crate::base::text::show;
use crate::cli::Error;
use crate::cli::output::Output;
use crate::host::Caller;
use crate::state::git_views::{Approval, Held, Subject, View};
use crate::state::review::{self, Concerned};

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error("no setting or hook called {0} is waiting to be applied; see `inbounds review`")]
    NotHeld(OsText),
}

/// Each view that a review covers, with what it holds.
pub struct Views(Vec<(View, Vec<Held>)>);

impl Views {
    /// Carries the inert settings out, so that the review sees the files with those in them.
    pub fn settle(concerned: &Concerned, caller: &Caller) -> Result<Self, Error> {
        let mut views = Vec::new();
        for view in concerned.with_views.iter().flat_map(View::all_of) {
            let held = view.settle(caller, Approval::Nothing)?.held;
            views.push((view, held));
        }
        Ok(Self(views))
    }

    pub fn held(&self) -> impl Iterator<Item = &Held> {
        self.0.iter().flat_map(|(_, held)| held)
    }

    /// What is held stays so, and is no longer a finding.
    pub fn accept(&mut self) -> Result<(), Error> {
        for (view, held) in &mut self.0 {
            view.accept(held)?;
            held.iter_mut().for_each(|each| each.is_accepted = true);
        }
        Ok(())
    }

    /// Applies what has one of these `names`, or everything if there are none.
    pub fn apply(
        &self,
        names: &[OsString],
        concerned: &Concerned,
        caller: &Caller,
    ) -> Result<Output, Error> {
        for name in names {
            if !self.held().any(|held| held.subject.is_called(name)) {
                return Err(ApplyError::NotHeld(name.into()).into());
            }
        }
        let approval = match names {
            [] => Approval::Everything,
            names => Approval::Named(names),
        };

        let mut output = Output::default();
        for (view, _) in &self.0 {
            let settled = view.settle(caller, approval)?;
            for change in &settled.written {
                for store in &concerned.with_views {
                    review::follow_applied(store, caller, change)?;
                }
            }
            for applied in &settled.applied {
                output.line(format!("applied {}", describe(applied).trim_end()));
            }
        }
        if output.is_empty() {
            output.line("nothing to apply");
        }
        Ok(output)
    }

    /// It returns whether anything is held that the user has not accepted.
    pub fn describe(&self, output: &mut Output) -> bool {
        // Several worktrees often hold the same change.
        let mut shown = BTreeSet::new();
        for held in self.held() {
            let remark = if held.is_accepted { ", accepted" } else { "" };
            let text = format!(
                "only inside{remark}: {}{}",
                describe(held),
                what_it_names(held)
            );
            if shown.insert(text.clone()) {
                output.line(text);
            }
        }
        let has_news = self.held().any(|held| !held.is_accepted);
        if has_news {
            output.line(
                "These apply only inside the sandbox. `inbounds review --apply [KEY|HOOK]...`",
            );
            output.line("carries them out, and `inbounds review --accept` leaves them inside.");
        }
        has_news
    }
}

fn title(held: &Held) -> String {
    let file = OsText::from(&held.file);
    match &held.subject {
        Subject::Setting(key) => format!("{key} in {file}"),
        Subject::Hook(name) => format!("the hook {name} ({file})"),
    }
}

fn describe(held: &Held) -> String {
    format!("{}\n{}", title(held), diff_of(held))
}

pub fn diff_of(held: &Held) -> String {
    let outside = held.outside.clone().map(review::Snapshot::without_secrets);
    diff::between(outside.as_ref(), held.inside.as_ref())
}

fn what_it_names(held: &Held) -> String {
    let mut text = String::new();
    for named in &held.names {
        let path = show(named.path());
        text.push_str(&format!(
            "(applying this makes git use {path}; read that too)\n"
        ));
    }
    text
}
