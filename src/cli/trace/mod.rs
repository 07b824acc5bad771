//! `inbounds trace`: runs the real launch, and afterwards lists what it was denied.

mod as_policy;
mod decode;
mod denials;
mod listeners;
mod merge;
mod summary;
mod unexplained;

use super::arguments::TraceArgs;
use super::explain::Explainer;
use super::output::write_stderr;
use super::{Error, run_launch};
use crate::base::status;
use crate::launch::{self, RefusedLog};
use crate::sys::ptrace;
use denials::{Denials, Habits};

/// Returns the command's exit status.
pub fn run(args: &TraceArgs) -> Result<u8, Error> {
    let plan = launch::plan(&args.request)?;
    if plan.grant.program.is_err() {
        // There is nothing to run, and the launch says why.
        return Ok(run_launch(&args.request));
    }
    let explainer = Explainer::of_plan(&plan);
    let habits = if args.all {
        Habits::Listed
    } else {
        Habits::Counted
    };
    let mut denials = Denials::new(&explainer, habits);

    let proxy_log = RefusedLog::open_at_end(&plan);
    let ended = ptrace::follow(|| run_launch(&args.request), |call| denials.add_call(call))
        .map_err(Error::CannotTrace)?;
    if let Some(proxy_log) = proxy_log {
        for refusal in proxy_log.refusals_of(ended.pid).found {
            if refusal.credential.is_none() {
                denials.add_refused_host(refusal.decision);
            }
        }
    }

    write_stderr(&summary::render(&denials, &explainer));
    Ok(status::as_a_shell_reports(ended.status))
}
