//! What the real files held when a view was last settled. A copy differs from this by what was done
//! inside, and a real file by what was done outside.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Hooks;
use crate::base::os_text::OsText;

const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    version: u32,
    pub git_dir: OsText,
    /// The git directory's inode and time of birth. A new clone in its place starts afresh.
    identity: Option<(u64, Option<SystemTime>)>,
    /// The text of each configuration file, by its path from the git directory.
    pub configs: BTreeMap<OsText, OsText>,
    pub hooks: Option<Hooks>,
    /// The fingerprints of the held changes that the user has seen and accepted as held.
    pub accepted: BTreeSet<String>,
}

impl Base {
    /// The base of a view that has no copies yet.
    pub fn empty(git_dir: &Path) -> Self {
        let meta = git_dir.symlink_metadata().ok();
        Self {
            version: VERSION,
            git_dir: git_dir.into(),
            identity: meta.map(|meta| (meta.ino(), meta.created().ok())),
            configs: BTreeMap::new(),
            hooks: None,
            accepted: BTreeSet::new(),
        }
    }

    /// Without a base that can be read, nothing in a view is carried out, and it is made anew.
    pub fn read(file: &Path) -> Option<Self> {
        let base: Self = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        (base.version == VERSION).then_some(base)
    }

    pub fn is_of_same_repository(&self, other: &Self) -> bool {
        (&self.git_dir, self.identity) == (&other.git_dir, other.identity)
    }
}
