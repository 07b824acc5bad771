//! Confines an AI coding agent to its workspace, and then becomes that agent.
#![allow(dead_code, unused_imports)]

mod agent;
mod base;
mod grant;
mod helper;
mod host;
mod model;
mod policy;
mod previous;
mod state;
mod sys;

pub use previous::{command, run};
