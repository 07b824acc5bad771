//! Recognising credentials, which a suggestion must not hand to the command.

use std::path::Path;

use super::Explainer;
use crate::base::{files, pattern};

/// Files that hold secrets wherever they are, besides those in credential directories.
const SECRET_NAMES: &[&str] = &[
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".env",
    ".env.*",
    ".claude.json",
    "*credentials*",
    "auth.json",
    "oauth_creds.json",
    "shadow",
    "shadow-",
    "gshadow",
    "gshadow-",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
    "*_key",
    "*.key",
    "*key.pem",
    "*.p12",
    "*.pfx",
];

impl Explainer<'_> {
    /// Whether `path` is a secret, or a directory with one at its top.
    pub fn is_credential(&self, path: &Path) -> bool {
        if self.blocked.is_credential(path) || has_secret_name(path) {
            return true;
        }
        files::entries(path).any(|entry| has_secret_name(&entry.path()))
    }
}

fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    SECRET_NAMES
        .iter()
        .any(|secret| pattern::fits(secret, name))
}
