//! An option that would allow something which is denied.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::base::text::show;

/// The options that are suggested, in the order in which `trace` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaunchOption {
    AllowHost,
    AllowPort,
    Read,
    Socket,
    Unprotect,
    Without,
    Write,
}

impl LaunchOption {
    /// The key that does the same in a policy.
    pub fn policy_key(self) -> &'static str {
        match self {
            Self::AllowHost => "network.allow_hosts",
            Self::AllowPort => "network.allow_ports",
            Self::Read => "files.read",
            Self::Socket => "files.sockets",
            Self::Unprotect => "files.unprotect",
            Self::Without => "guarantees.without",
            Self::Write => "files.write",
        }
    }
}

impl fmt::Display for LaunchOption {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::AllowHost => "--allow-host",
            Self::AllowPort => "--allow-port",
            Self::Read => "--read",
            Self::Socket => "--socket",
            Self::Unprotect => "--unprotect",
            Self::Without => "--without",
            Self::Write => "--write",
        })
    }
}

/// An option with its value. `Display` writes it ready to be pasted into a shell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Suggestion {
    pub option: LaunchOption,
    pub value: OsString,
}

impl Suggestion {
    pub fn new(option: LaunchOption, value: impl Into<OsString>) -> Self {
        Self {
            option,
            value: value.into(),
        }
    }

    /// The path that this would make readable, with everything beneath it.
    pub fn granted_tree(&self) -> Option<&Path> {
        match self.option {
            LaunchOption::Read | LaunchOption::Write => Some(Path::new(&self.value)),
            _ => None,
        }
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.option, quote_for_shell(&self.value))
    }
}

fn quote_for_shell(word: &OsStr) -> String {
    if let Some(text) = word.to_str() {
        if text.bytes().all(needs_no_quotes) {
            return text.to_owned();
        }
        if show(text) == text {
            return format!("'{}'", text.replace('\'', r"'\''"));
        }
    }
    let mut escaped = String::new();
    for &byte in word.as_bytes() {
        if needs_no_quotes(byte) {
            escaped.push(char::from(byte));
        } else {
            escaped.push_str(&format!("\\x{byte:02x}"));
        }
    }
    format!("$'{escaped}'")
}

fn needs_no_quotes(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/._-+:@,".contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_quoted_so_that_neither_a_shell_nor_a_terminal_acts_on_it() {
        for (value, quoted) in [
            (&b"/a/b.txt"[..], "/a/b.txt"),
            (b"/a b/$c", "'/a b/$c'"),
            (b"/it's", r"'/it'\''s'"),
            (b"/a\n\xff", r"$'/a\x0a\xff'"),
        ] {
            assert_eq!(quote_for_shell(OsStr::from_bytes(value)), quoted);
        }
    }
}
