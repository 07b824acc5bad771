//! The processes that `verify` starts. Each is this program again, as `verify --part PART`.

use std::io::{self, Read};

use super::fixtures::Targets;
use super::{VerifyError, attempts};
use crate::cli::output::Output;

/// The part of a process that does nothing, so that attempts can be aimed at it.
pub const BYSTANDER: &str = "bystander";

/// The part of a process that makes every attempt on `targets`.
pub fn attempting(targets: &Targets) -> Result<String, VerifyError> {
    serde_json::to_string(targets).map_err(VerifyError::WriteTargets)
}

pub fn play(part: &str) -> Result<Output, VerifyError> {
    if part == BYSTANDER {
        // It lasts until its input ends.
        let _ = io::stdin().read(&mut [0]);
        return Ok(Output::default());
    }
    let targets = serde_json::from_str(part).map_err(VerifyError::ReadTargets)?;
    let failures = attempts::make_all(&targets);
    let json = serde_json::to_string(&failures).map_err(VerifyError::WriteOutcomes)?;
    Ok(Output::text(json))
}
