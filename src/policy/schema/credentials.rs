//! The `[credentials]` table and the `[[credential]]` sections.
//!
//! A key of a file is dotted. A call is `PATH` or `METHOD PATH`, and its path may have wildcards.

use serde::{Deserialize, Serialize};

use super::{List, Text};
use crate::model::CredentialsMode;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Credentials {
    /// The strictest mode of any layer wins. The other keys count only with `outside`.
    pub mode: CredentialsMode,
    /// What `{repository}` stands for, as `OWNER/NAME`. The last layer that sets this decides.
    pub repository: Option<Text>,
    /// Allow the calls that a credential lists as `unscoped`.
    pub allow_unscoped: bool,
    /// Calls for which no credential is used.
    pub refuse: List<Text>,
    /// Paths that are blocked, since they may hold real keys. The last name may be a pattern.
    pub close: List<Text>,
    /// Files that are searched for the real keys. The last name may be a pattern, and a relative
    /// path lies in the workspace.
    pub search: List<Text>,
    pub unsupported: List<Unsupported>,
}

/// Credentials that cannot be kept outside. A launch whose command could read one is refused.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Unsupported {
    /// Variables that are a credential, or lead to one, whatever their value.
    pub variables: List<String>,
    /// The last name may be a pattern. Without keys, all of each file is a credential.
    pub files: List<Text>,
    /// Any value at one of these is a credential, or leads to one.
    pub keys: List<String>,
    /// A value at one of these is a credential if it looks like one.
    pub suspect_keys: List<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Credential {
    /// Each of these holds a key. With `files`, each gets the placeholder of the key in the file.
    pub variables: List<Text>,
    /// The key is in the first of these that exists.
    pub files: List<Text>,
    /// Where in the file it is. Without this, it is all of the file.
    pub key: Option<String>,
    /// The placeholder starts with the first of these that the real key starts with.
    pub prefixes: List<String>,

    pub hosts: List<Text>,
    /// Variables, options of the agent, and keys of its `[agent.api]` files that give more hosts.
    pub base_url_env: List<String>,
    pub base_url_options: List<String>,
    pub base_url_keys: List<String>,
    /// A key of those files that names the variable with the provider's own key. If it names another
    /// than this credential's, `base_url_keys` give no host.
    pub chosen_by: Option<String>,
    /// The default is `Authorization`.
    pub header: Option<Text>,
    /// The default is `bearer` in `Authorization`, and `bare` in any other header.
    pub schemes: List<Scheme>,

    /// If there are any, the key is used for no other call.
    pub only: List<Text>,
    pub refuse: List<Text>,
    /// Calls that cannot be limited to one repository.
    pub unscoped: List<Text>,
    /// Settings for git, each a key and its value.
    pub git: List<(String, String)>,

    pub stand_in: Option<StandIn>,
    pub refresh: Option<Refresh>,
}

/// How a key stands in its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    /// It is the whole value.
    Bare,
    Bearer,
    Token,
    /// It is the password, or the user's name, of Basic authentication.
    Basic,
}

/// A JSON file that the command gets in place of the real one, with the placeholder at `key`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandIn {
    pub file: Text,
    /// Keys that are copied from the real file. No other is.
    #[serde(default)]
    pub keep: List<String>,
    /// Keys of JSON web tokens that are copied without their signatures.
    #[serde(default)]
    pub unsigned: List<String>,
    /// Top-level keys with other secrets than the login, which the agent can do without.
    #[serde(default)]
    pub omit: List<String>,
    /// Merged over the rest.
    pub json: Option<Text>,
}

/// How an OAuth login in a JSON file is refreshed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refresh {
    pub url: Text,
    pub client_id: String,
    /// The key of the refresh token.
    pub token: String,
    /// The key of the expiry, in milliseconds. Without it, the access token's own claim counts.
    pub expires_at: Option<String>,
    pub id_token: Option<String>,
    /// The key of the time of the last refresh.
    pub refreshed_at: Option<String>,
    /// Directories that the agent makes, as locks, for the whole of a refresh. These and the next
    /// two start at the login's directory, for which `{dir}` stands.
    #[serde(default)]
    pub lock_dirs: List<String>,
    /// The directories that it makes, and the files that it locks, while it saves.
    #[serde(default)]
    pub save_lock_dirs: List<String>,
    #[serde(default)]
    pub save_lock_files: List<String>,
}
