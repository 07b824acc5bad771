//! What the directories in an agent's own arguments are granted for.
//!
//! `build.rs` includes this file, so it may import nothing from the crate.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentDirs {
    /// They hold settings, and are read-only even inside a writable grant.
    Read,
    #[default]
    Write,
}

impl AgentDirs {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
