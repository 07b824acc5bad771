//! Confines an AI coding agent to its workspace, and then becomes that agent.
#![allow(dead_code, unused_imports)]

mod agent;
mod base;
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

pub use previous::{command, run};
