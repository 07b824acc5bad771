//! The part of a launch that `inbounds policy check` runs.

use std::path::Path;

use super::Error;
use crate::agent::Invocation;
use crate::grant::{Grant, Inputs};
use crate::host::Caller;
use crate::model::Options;
use crate::policy::{Policy, PolicyFile, Scope};
use crate::state::{Store, Trust};

/// Applies `file` alone, and checks its paths as a launch in `workspace` would. The workspace only
/// chooses which sections apply.
pub fn check_policy(
    caller: &Caller,
    file: &PolicyFile,
    workspace: Option<&Path>,
) -> Result<Policy, Error> {
    let store = Store::find(caller, None);
    let trust = Trust::without_history(&store);
    let scope = Scope::new(caller, &store, &trust, workspace);
    let inputs = Inputs {
        client: None,
        policy: Policy::of_file(file, scope)?,
        caller: caller.clone(),
        options: Options::default(),
        invocation: Invocation::default(),
        store,
    };
    Grant::check(&inputs, None, trust)?;
    Ok(inputs.policy)
}
