//! The state of a watched file, in a form that can be compared and shown.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::content::{Content, Secrecy};
use super::lock::ChangeTime;
use crate::base::digest::digest;
use crate::base::examine::{self, Budget, Unexamined};
use crate::base::files::{self, FileError};
use crate::base::git::contents::is_sample_hook;
use crate::base::os_text::OsText;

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

    pub fn of_link(target: &Path) -> Self {
        Self {
            executable: false,
            content: Content::Link(target.into()),
            newest: None,
        }
    }

    pub fn without_secrets(mut self) -> Self {
        self.content.conceal(Secrecy::SomeLines);
        self
    }
}

pub struct FoundFile {
    pub path: PathBuf,
    pub meta: Metadata,
}

impl FoundFile {
    pub fn changed(&self) -> ChangeTime {
        ChangeTime::from(&self.meta)
    }

    pub fn stamp(&self) -> Content {
        Content::Stamp(stamp(&self.meta))
    }

    /// How many bytes a snapshot of this would read.
    pub fn bytes_to_read(&self) -> u64 {
        let is_read = self.meta.is_file() && self.meta.len() <= MAX_TEXT_BYTES;
        if is_read { self.meta.len() } else { 0 }
    }
}

/// Takes a snapshot of each file at and beneath `path`. No symlink is followed from there on. A
/// file that `should_read` turns down only gets a stamp.
pub fn take(
    path: &Path,
    budget: &Budget,
    mut should_read: impl FnMut(&FoundFile) -> bool,
) -> Result<Snapshots, Unexamined> {
    let found = files_beneath(path, budget)?;
    if found.len() > MAX_FILES {
        return Ok(Snapshots::from([(path.into(), of_many(&found))]));
    }
    let mut snapshots = Snapshots::new();
    for file in &found {
        let content = should_read(file).then(|| read(file).ok()).flatten();
        let snapshot = Snapshot {
            executable: file.meta.is_file() && file.meta.mode() & 0o111 != 0,
            content: content.unwrap_or_else(|| file.stamp()),
            newest: None,
        };
        snapshots.insert(OsText::from(&file.path), snapshot);
    }
    Ok(snapshots)
}

/// Whether a look at `budget` entries of `dir` finds a file that has changed after `newest`.
pub fn glance_finds_change(dir: &Path, newest: ChangeTime, mut budget: usize) -> bool {
    if !dir.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
        return true;
    }
    let mut pending = VecDeque::from([dir.to_owned()]);
    while budget > 0
        && let Some(dir) = pending.pop_front()
    {
        let Ok(entries) = fs::read_dir(&dir) else {
            return true;
        };
        for entry in entries.flatten().take(budget) {
            budget -= 1;
            let path = entry.path();
            let Ok(meta) = entry.metadata() else {
                continue;
            };
            let is_newer = ChangeTime::from(&meta) > newest;
            match (meta.is_dir(), is_newer) {
                (false, true) if !is_sample_hook(&path) => return true,
                (false, _) => {}
                // A directory whose entries have changed is the likeliest to hold a new file.
                (true, true) => pending.push_front(path),
                (true, false) => pending.push_back(path),
            }
        }
    }
    false
}

/// Everything at and beneath `top` but the directories.
///
/// Stored digests depend on the order of this list, so it must not change.
pub fn files_beneath(top: &Path, budget: &Budget) -> Result<Vec<FoundFile>, Unexamined> {
    let mut found = Vec::new();
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Some(meta) = examine::unless_out_of_reach(examine::metadata(&path))? else {
            continue;
        };
        if !meta.is_dir() {
            found.push(FoundFile { path, meta });
            continue;
        }
        match examine::unless_out_of_reach(examine::entries(&path, budget).map(Some))? {
            Some(mut entries) => {
                entries.retain(|entry| !(entry.kind.is_file() && is_sample_hook(&entry.path)));
                pending.extend(entries.into_iter().map(|entry| entry.path));
            }
            None => found.push(FoundFile { path, meta }),
        }
    }
    Ok(found)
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
        newest: found.iter().map(FoundFile::changed).max(),
    }
}

fn read(file: &FoundFile) -> Result<Content, FileError> {
    if !file.meta.is_file() {
        return Ok(Content::Link(OsText(file.path.read_link()?.into())));
    }
    // A directory on the way may have become a link. What runs is then what that link leads to.
    let opened = files::open_without_waiting(&file.path)?;
    let meta = opened.metadata()?;
    if (meta.dev(), meta.ino()) != (file.meta.dev(), file.meta.ino()) {
        return Err(FileError::Replaced);
    }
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
