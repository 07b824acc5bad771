//! The agent and the kernel agree. Scripts play the agents here; tests/agents has the real ones.

mod copies;
mod homes;
mod named;
mod note;
mod regions;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::*;

/// Starts a stand-in for `agent`, which runs `script` and shows its output on stderr.
fn agent_runs(w: &World, agent: &str, options: Args, script: &str) -> Cmd {
    w.fake_agent(agent);
    w.launch(options, args![agent]).env("FAKE_DO", script)
}

/// Writes settings beneath home.
fn settings(w: &World, path: impl AsRef<Path>, value: Value) -> PathBuf {
    w.file(w.home.join(path), value.to_string())
}
