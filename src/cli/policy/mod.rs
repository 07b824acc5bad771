//! `inbounds policy`: listing, showing and checking policies, and saving grants.

mod allow;
mod check;
mod list;

use std::path::Path;

use super::Error;
use super::arguments::PolicyAction;
use super::output::{Output, show_with_tabs};
use crate::host::Caller;
use crate::policy::catalog;
pub use allow::AllowError;

pub fn run(action: &PolicyAction) -> Result<Output, Error> {
    let caller = Caller::read()?;
    match action {
        PolicyAction::List => Ok(list::run(&caller)?),
        PolicyAction::Show { policy } => show(policy, &caller),
        PolicyAction::Check { policies } => check::run(policies, &caller),
        PolicyAction::Allow(args) => allow::run(args, &caller),
    }
}

fn show(name: &Path, caller: &Caller) -> Result<Output, Error> {
    let file = catalog::chosen(name, caller)?;
    let mut output = Output::default();
    for line in file.text.lines() {
        output.line(show_with_tabs(line.as_bytes()));
    }
    Ok(output)
}
