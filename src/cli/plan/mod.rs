//! `inbounds plan`: what a launch would do.

mod columns;
mod page;

use super::arguments::PlanArgs;
use super::output::Output;
use super::{Error, mistyped};
use crate::launch;
use page::{Detail, Page};

pub fn run(args: &PlanArgs) -> Result<Output, Error> {
    let plan = launch::plan(&args.request)?;
    let mut report = plan.report;
    if let Err(error) = &plan.grant.program
        && !args.request.command.is_empty()
    {
        let note = mistyped::with_hint(error, error.command_not_found());
        report.notices.push(note);
    }
    if args.json {
        return Output::json(&report);
    }

    let detail = match args.request.options.verbose {
        0 => Detail::Brief,
        _ => Detail::Full,
    };
    let page = Page {
        report: &report,
        detail,
        home: plan.caller.home,
        private_dir: plan.store.dir(),
    };
    Ok(Output::text(page.render()))
}
