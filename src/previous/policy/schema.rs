//! The policy file format, key for key.
//!
//! A path may start with `~` and may hold `${NAME}` or `${NAME:-fallback}`, where `NAME` is an
//! environment variable or one of the launcher's private, writable directories: `${cache}` and
//! `${state}` (this workspace's) and `${login}` (this agent's, in every workspace).

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::agent::Agent;
use crate::previous::plan::guarantee::Guarantee;

/// A string that remembers its place in the file, for error messages.
pub type Text = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Document {
    pub version: Option<Spanned<i64>>,
    pub description: String,
    /// Printed at each launch that uses this file or section.
    pub warning: Option<String>,
    /// Policies, by name, applied before this one.
    pub include: Vec<Text>,
    pub files: Files,
    pub copy: Vec<Copy>,
    pub link: Vec<Link>,
    pub env: Env,
    pub network: Network,
    pub guarantees: Guarantees,
    pub audit: Audit,
    pub agent: Option<Agent>,
    pub ceiling: Option<Ceiling>,
    /// Sections that apply when the workspace is at or beneath the key.
    pub workspace: BTreeMap<Text, Document>,
    /// Sections that apply when their `exists`, `missing` and `set` conditions hold.
    pub when: Vec<Document>,
    pub exists: Option<Text>,
    pub missing: Option<Text>,
    /// A variable that is not empty.
    pub set: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    /// Skip a path that is missing, or names an unset variable, instead of refusing to start.
    pub optional: bool,
    pub read: Vec<Text>,
    pub write: Vec<Text>,
    /// Writable directories that are made if they are missing.
    pub create: Vec<Text>,
    /// Files that are made, with this text, if they are missing. Their directories are readable.
    pub seed: BTreeMap<Text, String>,
    pub sockets: Vec<Text>,
    pub devices: Vec<Text>,
    /// A relative pattern applies in every writable directory that the user granted.
    pub protect: Vec<Text>,
    pub hide: Vec<Text>,
    pub unprotect: Vec<Text>,
    /// More paths to block, with everything beneath.
    pub block: Vec<Text>,
    /// Subtrees that may be granted although they are blocked by default.
    pub except: Vec<Text>,
    /// Root-owned files whose owner a program checks; a user namespace gets the user's own copy.
    pub reown: Vec<Text>,
    /// The workspace and added directories are readable, not writable.
    pub read_only: bool,
    /// Grant the repository that the workspace is a subdirectory of.
    pub repository: bool,
}

/// A file copied to `to` when it is missing there or the original is newer.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    pub from: Text,
    pub to: Text,
    /// `from` and `to` are directories, and these are the patterns of the files in them.
    #[serde(default)]
    pub entries: Vec<Text>,
    /// JSON pointers to keys that are left out.
    #[serde(default)]
    pub unset: Vec<String>,
    /// Leave out lines that set a credential, and the `user:password@` of URLs. An original that
    /// has none is granted as readable too.
    #[serde(default)]
    pub scrub: bool,
    /// Printed when scrubbing removed something.
    pub warning: Option<String>,
}

/// A symlink at `to`, in a private directory, that leads to `from`. It grants nothing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub from: Text,
    pub to: Text,
    /// `from` and `to` are directories, and these are the patterns of the entries in them.
    #[serde(default)]
    pub entries: Vec<Text>,
}

/// Names may hold `*` and `?`, and match without regard to case.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Env {
    pub drop: Vec<String>,
    /// Passed although `drop` or `allowlist` would remove them.
    pub pass: Vec<String>,
    /// Passed without the `user:password@` of their URLs.
    pub scrub: Vec<String>,
    /// Remove everything that no `pass` names.
    pub allowlist: bool,
    pub set: BTreeMap<Text, Text>,
}

#[derive(
    Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord, serde::Serialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Open,
    Allowlist,
    None,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// The strictest mode of any layer wins.
    pub mode: Mode,
    pub allow_hosts: Vec<Text>,
    pub allow_ports: Vec<std::num::NonZeroU16>,
    /// Allowed hosts that may resolve to a loopback, link-local or private address.
    pub private_hosts: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Guarantees {
    pub require: Vec<Guarantee>,
    pub without: Vec<Guarantee>,
    /// Require every guarantee that `without` does not name.
    pub strict: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub log: Option<Text>,
}

/// Limits in the system policy that no later layer lifts.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ceiling {
    pub workspace_roots: Option<Vec<Text>>,
    pub block: Vec<Text>,
    pub require: Vec<Guarantee>,
    pub allow_hosts: Option<Vec<Text>>,
    pub audit_log: Option<Text>,
}
