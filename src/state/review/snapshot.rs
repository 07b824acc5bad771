//! The state of a watched file, in a form that can be compared and shown.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lock::ChangeTime;
use crate::base::digest::digest;
use crate::base::files::{self, FileError};
use crate::base::os_text::OsText;
use crate::base::paths::has_extension;
use crate::base::resolve::Resolved;

/// A change to a larger file is noticed, but cannot be shown as a diff.
const MAX_TEXT_BYTES: u64 = 256 << 10;
/// A directory with more files than this gets one snapshot for all of them.
pub const MAX_FILES: usize = 100;

pub type Snapshots = BTreeMap<OsText, Snapshot>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub executable: bool,
    pub content: Content,
    /// For a directory of many files, the latest change time among them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) newest: Option<ChangeTime>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Text(OsText),
    Link(OsText),
    /// Inode, size and change time; or the digest of those, for a directory of many files.
    Stamp(String),
}

/// `newest` is left out, since a version 1 record lacks it and the content implies it.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.executable == other.executable && self.content == other.content
    }
}

impl Snapshot {
    pub fn of_text(text: &[u8]) -> Self {
        Self {
            executable: false,
            content: Content::Text(OsText(OsString::from_vec(text.to_vec()))),
            newest: None,
        }
    }
}

struct FoundFile {
    path: PathBuf,
    meta: Metadata,
}

/// Takes a snapshot of each file at and beneath `path`. No symlink is followed from there on.
pub fn take(path: &Path) -> Snapshots {
    let found = files_beneath(path);
    if found.len() > MAX_FILES {
        return Snapshots::from([(path.into(), of_many(&found))]);
    }
    let mut snapshots = Snapshots::new();
    for file in &found {
        snapshots.insert(OsText::from(&file.path), of_one(file));
    }
    snapshots
}

/// Whether a look at `budget` entries of `dir` finds a file that has changed after `newest`.
pub fn glance_finds_change(dir: &Path, newest: ChangeTime, mut budget: usize) -> bool {
    if !dir.symlink_metadata().is_ok_and(|meta| is_listable(&meta)) {
        return true;
    }
    let mut pending = VecDeque::from([dir.to_owned()]);
    while budget > 0
        && let Some(dir) = pending.pop_front()
    {
        for entry in files::entries(&dir).take(budget) {
            budget -= 1;
            let path = entry.path();
            let Ok(meta) = entry.metadata() else {
                continue;
            };
            if is_sample_hook(&path) {
                continue;
            }
            let is_newer = ChangeTime::from(&meta) > newest;
            match (is_listable(&meta), is_newer) {
                (false, true) => return true,
                (false, false) => {}
                // A directory whose entries have changed is the likeliest to hold a new file.
                (true, true) => pending.push_front(path),
                (true, false) => pending.push_back(path),
            }
        }
    }
    false
}

/// Stored digests depend on the order of this list, so it must not change.
fn files_beneath(top: &Path) -> Vec<FoundFile> {
    let mut found = Vec::new();
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(meta) = path.symlink_metadata() else {
            continue;
        };
        if is_listable(&meta) {
            let children = files::children(&path).into_iter();
            pending.extend(children.filter(|child| !is_sample_hook(child)));
        } else {
            found.push(FoundFile { path, meta });
        }
    }
    found
}

/// A directory that cannot be listed can still hold a hook that runs, so it is stamped as a file.
fn is_listable(meta: &Metadata) -> bool {
    meta.is_dir() && meta.mode() & 0o500 == 0o500
}

/// Git never runs these.
fn is_sample_hook(path: &Path) -> bool {
    has_extension(path, "sample")
}

fn of_many(found: &[FoundFile]) -> Snapshot {
    let mut stamps = String::new();
    for FoundFile { path, meta } in found {
        stamps.push_str(&format!("{path:?} {}\n", stamp(meta)));
    }
    let summary = format!("{} files, {}", found.len(), digest(stamps.as_bytes()));
    Snapshot {
        executable: false,
        content: Content::Stamp(summary),
        newest: found.iter().map(|file| ChangeTime::from(&file.meta)).max(),
    }
}

fn of_one(file: &FoundFile) -> Snapshot {
    Snapshot {
        executable: file.meta.is_file() && file.meta.mode() & 0o111 != 0,
        content: read(file).unwrap_or_else(|_| Content::Stamp(stamp(&file.meta))),
        newest: None,
    }
}

fn read(file: &FoundFile) -> Result<Content, FileError> {
    if !file.meta.is_file() {
        return Ok(Content::Link(OsText(file.path.read_link()?.into())));
    }
    // A directory on the way may have become a link. What runs is then what that link leads to.
    let opened = files::open_without_waiting(&file.path)?;
    Resolved::seen(&file.path, &file.meta).confirm(&opened)?;
    let text = files::read_opened(&opened, MAX_TEXT_BYTES)?;
    Ok(Content::Text(OsText(OsString::from_vec(text))))
}

fn stamp(meta: &Metadata) -> String {
    format!(
        "inode {}, {} bytes, changed at {}.{:09}",
        meta.ino(),
        meta.len(),
        meta.ctime(),
        meta.ctime_nsec()
    )
}
