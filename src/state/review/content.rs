//! What is kept of a watched file: enough to compare it and to show a diff, but none of its secrets.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use crate::base::digest::fingerprint;
use crate::base::os_text::OsText;
use crate::base::secrets::line_may_hold_secret;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Text(OsText),
    /// A text that is not kept whole.
    Concealed {
        fingerprint: String,
        /// There are none if only the fingerprint is kept.
        lines: Vec<KeptLine>,
    },
    Link(OsText),
    /// Inode, size and change time; or the digest of those, for a directory of many files.
    Stamp(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeptLine {
    Text(OsText),
    Fingerprint(String),
}

/// How much of a text must stay out of the record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrecy {
    /// The lines that may hold a secret.
    SomeLines,
    EveryLine,
    /// Everything but a fingerprint of the whole.
    Whole,
}

/// A text equals what was kept of it.
impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) | (Self::Link(a), Self::Link(b)) => a == b,
            (Self::Stamp(a), Self::Stamp(b)) => a == b,
            _ => self.fingerprint().is_some() && self.fingerprint() == other.fingerprint(),
        }
    }
}

impl Content {
    fn fingerprint(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(fingerprint(text.as_bytes())),
            Self::Concealed { fingerprint, .. } => Some(fingerprint.clone()),
            Self::Link(_) | Self::Stamp(_) => None,
        }
    }

    /// The lines of a text, as far as they are known.
    pub fn lines(&self) -> Vec<KeptLine> {
        match self {
            Self::Text(text) => {
                let bytes = text.as_bytes();
                let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
                let lines = bytes.split(|&byte| byte == b'\n').map(OsStr::from_bytes);
                lines.map(|line| KeptLine::Text(line.into())).collect()
            }
            Self::Concealed { lines, .. } => lines.clone(),
            Self::Link(_) | Self::Stamp(_) => Vec::new(),
        }
    }

    /// The whole text, if each line that was not kept is still in a `later` version of it. A line of
    /// JSON may have gained or lost its comma there.
    pub fn recover(&self, later: &[u8]) -> Option<Vec<u8>> {
        let (whole, lines) = match self {
            Self::Text(text) => return Some(text.as_bytes().to_vec()),
            Self::Concealed { fingerprint, lines } => (fingerprint, lines),
            Self::Link(_) | Self::Stamp(_) => return None,
        };
        let mut candidates = BTreeMap::new();
        for line in later.split(|&byte| byte == b'\n') {
            let (start, end) = line.split_at(line.trim_ascii_end().len());
            let bare = start.strip_suffix(b",").unwrap_or(start);
            for candidate in [[bare, end].concat(), [bare, b",", end].concat()] {
                candidates.insert(fingerprint(&candidate), candidate);
            }
        }
        let mut text = Vec::new();
        for line in lines {
            match line {
                KeptLine::Text(line) => text.extend(line.as_bytes()),
                KeptLine::Fingerprint(line) => text.extend(candidates.get(line)?),
            }
            text.push(b'\n');
        }
        if fingerprint(&text) != *whole {
            text.pop();
        }
        (fingerprint(&text) == *whole).then_some(text)
    }

    pub fn conceal(&mut self, secrecy: Secrecy) {
        let Some(fingerprint) = self.fingerprint() else {
            return;
        };
        let lines = self.lines();
        let mut kept = Vec::new();
        if secrecy != Secrecy::Whole {
            let mut awaits_value = false;
            for line in &lines {
                let is_secret = secrecy == Secrecy::EveryLine || line.may_hold_secret();
                let is_kept = !is_secret && !awaits_value;
                kept.push(if is_kept {
                    line.clone()
                } else {
                    line.concealed()
                });
                awaits_value = !is_kept && line.is_unfinished();
            }
        }
        if kept != lines {
            *self = Self::Concealed {
                fingerprint,
                lines: kept,
            };
        }
    }
}

impl KeptLine {
    pub fn concealed(&self) -> Self {
        match self {
            Self::Text(text) => Self::Fingerprint(fingerprint(text.as_bytes())),
            Self::Fingerprint(_) => self.clone(),
        }
    }

    /// Whether the value of a name on this line may stand on the next.
    fn is_unfinished(&self) -> bool {
        let Self::Text(text) = self else {
            return false;
        };
        let line = text.as_bytes().trim_ascii();
        let is_option = line.starts_with(b"\"-") || line.starts_with(b"- -");
        is_option || line.last().is_some_and(|last| b"\\=:|>".contains(last))
    }

    fn may_hold_secret(&self) -> bool {
        matches!(self, Self::Text(text) if line_may_hold_secret(&text.to_string_lossy()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_on_the_line_after_its_name_is_concealed_too() {
        for text in [
            "DB_PASSWORD=\\\ndummy\n",
            "  \"--password\",\n  \"dummy\"\n",
        ] {
            let mut kept = Content::Text(text.into());
            kept.conceal(Secrecy::SomeLines);
            assert!(!serde_json::to_string(&kept).unwrap().contains("dummy"));
        }
    }

    #[test]
    fn a_concealed_text_loses_its_secret_and_still_equals_only_itself() {
        let text = Content::Text("use flake\nexport API_KEY=dummy\n".into());
        let other = Content::Text("use flake\nexport API_KEY=other\n".into());
        for secrecy in [Secrecy::SomeLines, Secrecy::EveryLine, Secrecy::Whole] {
            let mut kept = text.clone();
            kept.conceal(secrecy);
            let stored = serde_json::to_string(&kept).unwrap();
            assert!(!stored.contains("dummy"));
            assert_eq!(stored.contains("flake"), secrecy == Secrecy::SomeLines);
            assert_eq!(kept, text);
            assert_ne!(kept, other);
        }
    }
}
