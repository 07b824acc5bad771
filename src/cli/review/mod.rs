//! `inbounds review`: what has changed among the files that would run outside later.

mod diff;
mod report;
mod views;

use std::path::{Path, PathBuf};

use super::Error;
use super::arguments::ReviewArgs;
use super::output::Output;
use super::workspace::NamedWorkspace;
use crate::base::text::show;
use crate::host::Caller;
use crate::host::directory::directory;
use crate::policy::{PathPattern, Policy, catalog};
use crate::state::review::{self, Concerned, Criteria, Names, Review};
use crate::state::{Store, running};
use report::Report;
pub use views::ApplyError;
use views::Views;

pub fn run(args: &ReviewArgs) -> Result<Output, Error> {
    let caller = Caller::read()?;
    if caller.is_nested() {
        return Err(Error::ReviewInsideLaunch);
    }
    let place = NamedWorkspace::find(args.cwd.as_deref(), &caller)?;
    let own = Store::find(&caller, Some(&place.resolved));
    let concerned = Concerned::find(&own, &place.resolved)?;
    if concerned.reviewed.is_empty() {
        // A mistyped directory must not pass for one in which nothing has changed.
        directory("--cwd", &place.written)?;
        let dir = show(&place.resolved);
        return Ok(Output::text(format!(
            "nothing to review: no launch has made {dir} writable\n"
        )));
    }

    let base = catalog::chosen(Path::new("base"), &caller)?;
    let base = Policy::of_file_anywhere(&base, &caller, &own)?;
    let protected = texts_of([base.protect, base.tracked].concat());
    let watched = texts_of(base.watch);
    let criteria = Criteria {
        names: Names::new(&protected, &watched),
        caller: &caller,
    };

    // This comes first, since a process could change a file that has been compared, and then exit.
    let running = match args.apply {
        Some(_) => running::processes_of(&concerned.with_views),
        None => running::processes_of(&concerned.writers),
    };
    let is_quiet = running.as_ref().is_ok_and(Vec::is_empty);
    let may_accept = args.accept && is_quiet;
    let mut report = Report {
        running,
        asked_to_accept: args.accept,
        accepted: Review::default(),
        found: Review::default(),
        views: Views::settle(&concerned, &caller)?,
    };
    match &args.apply {
        Some(names) if is_quiet => return report.views.apply(names, &concerned, &caller),
        Some(_) => return Ok(report.describe_refusal_to_apply()),
        None => {}
    }
    for store in &concerned.reviewed {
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
    Ok(report.describe())
}

fn texts_of(patterns: Vec<PathPattern>) -> Vec<PathBuf> {
    patterns.into_iter().map(|each| each.pattern).collect()
}
