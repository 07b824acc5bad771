//! The checkpoint before a run.

use super::Error;
use crate::base::text::{name_some, say, show};
use crate::plan::Plan;
use crate::state::checkpoints::{Checkpoints, Made};

/// Returns the number of the checkpoint, if this launch makes one.
pub fn make(plan: &Plan) -> Result<Option<u64>, Error> {
    let coverage = plan.report.checkpoint.as_ref();
    // The checkpoint that a nested launch reports is the outermost launch's.
    let Some(coverage) = coverage.filter(|_| !plan.caller.is_nested()) else {
        return Ok(None);
    };
    tracing::debug!("making a checkpoint");
    let made = Checkpoints::make(&plan.store, coverage).map_err(Error::Checkpoint)?;
    if !plan.quiet {
        say(&describe(&made, plan));
    }
    Ok(Some(made.number))
}

fn describe(made: &Made, plan: &Plan) -> String {
    let mut names = Vec::new();
    for left_out in &made.left_out {
        let path = plan.workspace().map_or(&*left_out.path, |workspace| {
            left_out
                .path
                .strip_prefix(workspace)
                .unwrap_or(&left_out.path)
        });
        names.push(format!("{} ({})", show(path), left_out.reason));
    }
    let number = made.number;
    if names.is_empty() {
        return format!("saved checkpoint {number}");
    }
    format!("saved checkpoint {number}, without {}", name_some(&names))
}
