//! `inbounds review`: what has changed among the files that would run outside later, or since a
//! checkpoint, and undoing a run.

mod changes;
mod checkpoint;
mod diff;
mod findings;
mod json;
mod report;
mod undo;
mod views;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Error;
use super::arguments::ReviewArgs;
use super::output::Output;
use super::workspace::NamedWorkspace;
use crate::base::text::show;
use crate::host::Caller;
use crate::host::directory::directory;
use crate::model::ReviewOutcome;
use crate::policy::{PathPattern, Policy, catalog};
use crate::state::review::{self, Concerned, Criteria, Names, Review};
use crate::state::{Store, running};
use changes::Changes;
use checkpoint::Chosen;
use report::Report;
pub use undo::UndoError;
pub use views::ApplyError;
use views::Views;

pub fn run(args: &ReviewArgs) -> Result<Output, Error> {
    let caller = Caller::read()?;
    if caller.is_nested() {
        return Err(Error::ReviewInsideLaunch);
    }
    let place = NamedWorkspace::find(args.cwd.as_deref(), &caller)?;
    let dir = &place.resolved;
    let subject = Subject::find(&caller, dir)?;
    if args.undo {
        let chosen = Chosen::find(&subject, args)?;
        return undo::run(&subject, chosen, &args.paths, args.json);
    }
    if args.diff {
        return show_diff(&subject, Chosen::find(&subject, args)?, args.json);
    }

    if subject.concerned.reviewed.is_empty() {
        // A mistyped directory must not pass for one in which nothing has changed.
        directory("--cwd", &place.written)?;
        if !args.json {
            let dir = show(dir);
            return Ok(Output::text(format!(
                "nothing to review: no launch has made {dir} writable\n"
            )));
        }
    }
    if let Some(names) = &args.apply {
        return subject.apply(names);
    }
    let report = subject.review(args.accept)?;
    match args.json {
        true => json::of_review(&subject, &report, None),
        false => Ok(report.describe()),
    }
}

/// What a supervisor reports when its run has ended.
pub fn after_run(caller: &Caller, workspace: &Path) -> ReviewOutcome {
    let report = Subject::find(caller, workspace).and_then(|subject| subject.review(false));
    let headlines = match report {
        Ok(report) => findings::headlines(&report),
        Err(error) => {
            let reason = error.to_string();
            return ReviewOutcome::Failed { reason };
        }
    };
    match headlines.len() {
        0 => ReviewOutcome::Clean,
        findings => ReviewOutcome::Findings {
            findings,
            headlines,
        },
    }
}

fn show_diff(subject: &Subject, chosen: Chosen, as_json: bool) -> Result<Output, Error> {
    // This comes first, since it carries git's inert settings out into the workspace.
    let report = subject.review(false)?;
    let comparison = chosen.checkpoints.compare(&chosen.checkpoint)?;
    let changes = Changes::with_diffs(&chosen, &comparison);
    match as_json {
        true => json::of_review(subject, &report, Some(changes)),
        false => Ok(changes.describe_with(&report)),
    }
}

/// The directory that is reviewed, and the workspaces that have to do with it.
struct Subject<'a> {
    caller: &'a Caller,
    dir: &'a Path,
    own: Store,
    concerned: Concerned,
}

impl<'a> Subject<'a> {
    fn find(caller: &'a Caller, dir: &'a Path) -> Result<Self, Error> {
        let own = Store::find(caller, Some(dir));
        Ok(Self {
            concerned: Concerned::find(&own, dir)?,
            caller,
            dir,
            own,
        })
    }

    fn review(&self, asked_to_accept: bool) -> Result<Report, Error> {
        let base = catalog::chosen(Path::new("base"), self.caller)?;
        let base = Policy::of_file_anywhere(&base, self.caller, &self.own)?;
        let protected = texts_of([base.protect, base.tracked].concat());
        let watched = texts_of(base.watch);
        let criteria = Criteria {
            names: Names::new(&protected, &watched),
            caller: self.caller,
        };

        let mut report = self.start_report(&self.concerned.writers)?;
        report.asked_to_accept = asked_to_accept;
        let may_accept = asked_to_accept && report.is_quiet();
        for store in &self.concerned.reviewed {
            let review = if may_accept {
                review::accept(store, &criteria)?
            } else {
                Review::of(store, &criteria)?
            };
            if may_accept && review.unexamined.is_empty() {
                report.accepted.absorb(review);
            } else {
                report.found.absorb(review);
            }
        }
        if may_accept && report.found.unexamined.is_empty() {
            report.views.accept()?;
        }
        Ok(report)
    }

    fn apply(&self, names: &[OsString]) -> Result<Output, Error> {
        let report = self.start_report(&self.concerned.with_views)?;
        if !report.is_quiet() {
            return Ok(report.describe_refusal_to_apply());
        }
        report.views.apply(names, &self.concerned, self.caller)
    }

    /// The processes of `writers` are looked for first, since one could change a file that has been
    /// compared, and then exit.
    fn start_report(&self, writers: &[Store]) -> Result<Report, Error> {
        Ok(Report {
            running: running::processes_of(writers),
            asked_to_accept: false,
            accepted: Review::default(),
            found: Review::default(),
            views: Views::settle(&self.concerned, self.caller)?,
        })
    }
}

fn texts_of(patterns: Vec<PathPattern>) -> Vec<PathBuf> {
    patterns.into_iter().map(|each| each.pattern).collect()
}
