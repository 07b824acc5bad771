//! Confines an AI coding agent to its workspace, and then becomes that agent.
#![allow(dead_code, unused_imports)]

mod agent;
mod base;
mod cli;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod grant;
mod helper;
mod host;
mod launch;
mod model;
mod plan;
mod policy;
mod previous;
mod sandbox;
mod state;
mod sys;
#[cfg(test)]
mod testing;

use std::ffi::OsString;

pub use cli::command;

/// Runs the `inbounds` command line, whose first word is the program's name.
///
/// A launch replaces this process, which must have only one thread. Otherwise the exit status is
/// returned.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    cli::run(args.into_iter().collect())
}
