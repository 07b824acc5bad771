//! `inbounds verify`: tries to break each guarantee, once unconfined and once in a real launch.

mod attempts;
mod credentials;
mod error;
mod fixtures;
mod launcher;
mod part;
mod runs;
mod scratch;
mod setup;
mod table;

use std::ffi::OsString;

use super::Error;
use super::arguments::VerifyArgs;
use super::output::Output;
use crate::host::Caller;
use launcher::Launcher;
use setup::Setup;
use table::Table;

pub use error::VerifyError;

/// `words` are the arguments as they were typed, which the launch that is tested gets too.
pub fn run(args: &VerifyArgs, words: Vec<OsString>) -> Result<Output, Error> {
    if let Some(part) = &args.part {
        return Ok(part::play(part)?);
    }
    let caller = Caller::read()?;
    if caller.is_nested() {
        return Err(VerifyError::Nested.into());
    }
    // The launcher notes who the caller is before planning makes this process the `--user`.
    let launcher = Launcher::new(words, &args.options, &caller)?;
    let setup = Setup::find(&launcher, &args.options, &caller)?;
    let runs = runs::run_both(&launcher, &setup)?;

    let table = Table::new(&setup.report, &runs);
    let mut output = if args.json {
        Output::json(&table)?
    } else {
        Output::text(table.to_string())
    };
    if !table.passed {
        output.answer_no();
    }
    Ok(output)
}
