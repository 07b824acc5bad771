//! How the search has come to a path, which decides how much of it may be opened.

use std::path::Path;

/// A setting or a variable that has one of these in its name is about certificates.
const CERTIFICATE_WORDS: &[&str] = &["cert", "ssl", "cafile", "cainfo", "capath", "ca_", "ca-"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Listed,
    /// More settings in the tool's syntax.
    Included,
    /// Some other file or directory that the tool reads.
    Named,
}

/// What a setting means by the path that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    Anything,
    File,
    /// A file, or a directory of which only the certificates are needed.
    Certificates,
    /// An entry of such a directory.
    Certificate,
}

impl Expected {
    /// Goes by the name of the setting or the variable.
    pub fn by(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        if CERTIFICATE_WORDS.iter().any(|word| name.contains(word)) {
            Self::Certificates
        } else if name.ends_with("file") {
            Self::File
        } else {
            Self::Anything
        }
    }
}

#[derive(Clone, Copy)]
pub struct Lead<'r> {
    /// An index into the policy's `settings`.
    pub tool: usize,
    pub role: Role,
    pub expected: Expected,
    /// A variable, a setting or the place of the workspace has chosen the path, not just the policy.
    pub is_moved: bool,
    /// The directory of a project's file. Its authors or a command may have written that file, so it
    /// may lead to nothing outside.
    pub project: Option<&'r Path>,
    pub depth: usize,
}

impl Lead<'_> {
    pub fn listed_by(tool: usize) -> Self {
        Self {
            tool,
            role: Role::Listed,
            expected: Expected::Anything,
            is_moved: false,
            project: None,
            depth: 0,
        }
    }
}
