//! A path whose protection is in force.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Source;
use crate::base::os_text::OsText;
use crate::base::paths::{split_last, upwards, within};
use crate::base::pattern::fits;

/// A path inside a grant that is read-only or, if it is hidden, unreadable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProtectedPath {
    pub path: OsText,
    pub hidden: bool,
    pub source: Source,
    /// The last name of `path` holds wildcards. Only the broker can protect such a path.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pattern: bool,
    /// The copy that the command finds here, and may write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private_view: Option<OsText>,
}

impl ProtectedPath {
    /// Whether resolved `path` is this one, or lies beneath it.
    pub fn covers(&self, path: &Path) -> bool {
        self.match_in(path).is_some()
    }

    /// The part of resolved `path`, from its start, that is protected.
    pub fn match_in<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        if !self.pattern {
            let is_covered = within(path, &self.path);
            return is_covered.then(|| upwards(path).find(|top| within(&self.path, top)))?;
        }
        let (dir, pattern) = split_last(&self.path)?;
        if !within(path, dir) {
            return None;
        }
        upwards(path).find(|top| {
            split_last(top).is_some_and(|(parent, name)| parent == dir && fits(pattern, name))
        })
    }
}
