//! Confines an AI coding agent to its workspace, and then becomes that agent.
//!
//! The modules are layers, and each imports only from those listed before it. `launch/mod.rs` tells
//! the whole story of a launch, and docs/architecture.md is the guide to the rest.

mod base;

mod sys;

mod model;

mod host;

mod state;

mod policy;

mod agent;

mod grant;

mod plan;

mod sandbox;

mod helper;

mod launch;

mod cli;

#[cfg(any(fuzzing, test))]
pub mod fuzzing;
#[cfg(test)]
mod testing;

use std::ffi::OsString;

/// Runs the `inbounds` command line, whose first word is the program's name.
///
/// A launch replaces this process, which must have only one thread. Otherwise the exit status is
/// returned.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    cli::run(args.into_iter().collect())
}

/// The definition of the command line, from which manual pages and completions are made.
pub fn command() -> clap::Command {
    cli::command()
}
