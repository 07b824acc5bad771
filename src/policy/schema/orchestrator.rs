//! The `[orchestrator]` table: how a program that starts agents itself is confined.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{List, Text};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Orchestrator {
    /// The commands that this policy applies to by itself. The default is the file's name.
    pub commands: List<String>,
    /// The agents that it can start. The policy of each one that is installed is included.
    pub agents: List<Text>,
    /// Agents that a Python package brings with it, by their paths beneath `site-packages`.
    pub bundled: List<Text>,
    /// Patterns of files' names. An argument that names such a file makes it readable and protected.
    pub inputs: List<String>,
    /// Variables for the orchestrator alone. Its agents get the values that these replace.
    pub env: BTreeMap<Text, Text>,
    /// Files in a private directory, with the text that each launch puts in them.
    pub files: BTreeMap<Text, String>,
    /// Private directories that its delegates can write too.
    pub shared: List<Text>,
    /// Directories that it would fail to make. They are made if they are missing, and not granted.
    pub expects: List<Text>,
    pub clients: Option<Clients>,
}

/// Commands that talk to a running orchestrator, and that may run what it tells them to.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clients {
    pub commands: List<String>,
    /// The variable that names the directory of the orchestrator's Unix sockets.
    pub sockets_env: Text,
    /// The orchestrator's port on loopback.
    pub port: Option<Text>,
}
