//! The tables that say where a tool's own settings are.

use serde::{Deserialize, Serialize};

use super::{List, Text};

/// Files that a tool reads, which the command gets without their secrets.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolFiles {
    /// Patterns of paths. A variable at the start of one is taken to lead the tool there.
    pub files: List<Text>,
    /// Patterns of paths from `XDG_CONFIG_HOME`.
    pub config: List<Text>,
    /// Patterns of paths from each directory above the workspace.
    pub above: List<Text>,
    /// Variables that hold paths or, if there are `names` or `includes`, options.
    pub variables: List<String>,
    pub syntax: Syntax,
    /// The keys whose values name a file or a directory.
    pub names: List<String>,
    /// The keys whose values name more settings, in the same syntax.
    pub includes: List<String>,
    /// Where the tool also looks in `XDG_CONFIG_HOME`, for a file that no variable moves.
    pub fallback: Option<Text>,
    /// The tool stops if its settings refer to a variable that is not set.
    pub needs_variables: bool,
    /// The tool itself saves the last of its `files`.
    pub writable: bool,
    /// A closed file is pointed out only if one of these is on PATH.
    pub programs: List<String>,
}

/// How secrets are found in a file, and taken out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Syntax {
    /// Keys and values, or XML. An entry with a secret goes as a whole.
    #[default]
    Entries,
    /// Code or prose. Only the secret itself goes.
    Text,
    Shell,
    Git,
}

/// A directory of the user's whose path a tool records in the workspace.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RedirectedDir {
    pub from: Text,
    /// The private directory that mounts show at `from`.
    pub to: Text,
    /// The file in the workspace that records the path, and the key in it.
    pub record: Text,
    pub key: String,
    /// Files in the workspace that show that the tool is used there, before it has made a record.
    #[serde(default)]
    pub signs: List<String>,
    /// The variables that lead the tool to the directory.
    #[serde(default)]
    pub variables: List<String>,
    /// Printed if the recorded directory stays closed.
    pub warning: Option<String>,
}
