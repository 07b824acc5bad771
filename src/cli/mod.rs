//! The command line: its arguments, and one file or folder for each subcommand.

mod agents;
mod arguments;
mod error;
mod explain;
mod mistyped;
mod output;
mod parse;
mod usage;
mod workspace;

mod completions;
mod doctor;
mod plan;
mod policy;
mod review;
mod shim;
mod state;
mod trace;
mod verify;
mod why;

use std::ffi::OsString;

use clap::CommandFactory;

use crate::launch;
use crate::model::Request;
use crate::sys;
use arguments::{CommandLine, Subcommand};
use error::Error;
use parse::Parsed;

/// Runs a command line and returns its exit status, unless a launch replaces this process.
pub fn run(args: Vec<OsString>) -> u8 {
    sys::descriptors::fill_standard();
    sys::name_services::configure();

    let outcome = match parse::parse(args) {
        Ok(Parsed::Launch(request)) => return run_launch(&request),
        Ok(Parsed::Subcommand(subcommand, words)) => run_subcommand(subcommand, words),
        Ok(Parsed::Usage(message)) => return usage::print(&message),
        Err(error) => Err(error),
    };
    match outcome {
        Ok(status) => status,
        Err(error) => error.report(),
    }
}

/// The definition of the command line, from which manual pages and completions are made.
pub fn command() -> clap::Command {
    CommandLine::command()
}

/// Becomes the command. If that fails, it says why and returns the exit status.
fn run_launch(request: &Request) -> u8 {
    let Err(error) = launch::launch(request, review::after_run);
    Error::from(error).report()
}

fn run_subcommand(subcommand: Subcommand, words: Vec<OsString>) -> Result<u8, Error> {
    let output = match subcommand {
        Subcommand::Plan(args) => plan::run(&args)?,
        Subcommand::Why(args) => why::run(&args)?,
        // Standard output belongs to the command that is traced.
        Subcommand::Trace(args) => return trace::run(&args),
        Subcommand::Doctor(args) => doctor::run(&args)?,
        Subcommand::Verify(args) => verify::run(&args, words)?,
        Subcommand::Review(args) => review::run(&args)?,
        Subcommand::Policy(action) => policy::run(&action)?,
        Subcommand::Shim(args) => shim::run(&args)?,
        Subcommand::State(action) => state::run(&action)?,
        Subcommand::Completions { shell } => completions::run(shell),
    };
    output.print()
}
