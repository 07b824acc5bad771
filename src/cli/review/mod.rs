//! `inbounds review`: what has changed among the files that would run outside later.

mod diff;

use std::path::{Path, PathBuf};

use super::Error;
use super::arguments::ReviewArgs;
use super::output::Output;
use super::workspace::NamedWorkspace;
use crate::base::text::show;
use crate::host::Caller;
use crate::host::directory::directory;
use crate::policy::{Policy, PolicyError, catalog};
use crate::state::Store;
use crate::state::review::{Record, Review};

pub fn run(args: &ReviewArgs) -> Result<Output, Error> {
    let caller = Caller::read()?;
    if caller.is_nested() {
        return Err(Error::ReviewInsideLaunch);
    }
    let workspace = NamedWorkspace::find(args.cwd.as_deref(), &caller)?;
    let store = Store::find(&caller, Some(&workspace.resolved));
    if !Record::exists(&store) {
        // A mistyped directory must not pass for one in which nothing has changed.
        directory("--cwd", &workspace.written)?;
        let dir = show(&workspace.resolved);
        return Ok(Output::text(format!(
            "nothing to review: no launch has made {dir} writable\n"
        )));
    }

    let patterns = default_protections(&caller, &store)?;
    let patterns: Vec<&Path> = patterns.iter().map(PathBuf::as_path).collect();
    if args.accept {
        let accepted = Review::accept(&store, &workspace.resolved, &patterns)?;
        return Ok(describe_accepted(&accepted));
    }
    let review = Review::of(&store, &workspace.resolved, &patterns)?;
    Ok(describe_findings(&review))
}

/// The patterns that every launch protects.
fn default_protections(caller: &Caller, store: &Store) -> Result<Vec<PathBuf>, PolicyError> {
    let base =
        Policy::of_file_anywhere(&catalog::chosen(Path::new("base"), caller)?, caller, store)?;
    let mut patterns = Vec::new();
    for protected in base.protect {
        patterns.push(protected.pattern);
    }
    Ok(patterns)
}

fn describe_accepted(review: &Review) -> Output {
    let mut output = Output::default();
    for change in &review.changes {
        output.line(format!("accepted {}", change.path));
    }
    for (link, target) in &review.new_links {
        output.line(format!("accepted {} -> {}", show(link), show(target)));
    }
    output
}

fn describe_findings(review: &Review) -> Output {
    let mut output = Output::default();
    if !review.new_links.is_empty() {
        output.line("New links that lead outside, which a grant will follow once you accept:");
        for (link, target) in &review.new_links {
            output.line(format!("  {} -> {}", show(link), show(target)));
        }
        output.line("");
    }
    if review.changes.is_empty() {
        output.line("no changes");
        return output;
    }
    for change in &review.changes {
        output.line(diff::describe(change));
    }
    output.line("These can run outside the sandbox. Undo what you did not expect, then run");
    output.line("`inbounds review --accept`.");
    output.answer_no();
    output
}
