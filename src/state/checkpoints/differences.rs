//! How the present differs from a checkpoint.
//!
//! Every file is read for this. Its times would not do, since a write through a shared mapping does
//! not always move them.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;

use super::earlier::Earlier;
use super::entry::{Contents, Entry, Hash, Identity, Node, Reason};
use super::listing::Header;
use super::opened_dirs::OpenedDirs;
use super::pool::{Pool, hash_file};
use super::scan::{self, Found};
use super::{Checkpoint, CheckpointError, Checkpoints};
use crate::base::os_text::OsText;
use crate::base::paths::upwards;
use crate::model::Coverage;

/// At least one of the two is there.
pub struct Change {
    pub before: Option<Entry>,
    pub now: Option<Entry>,
}

/// Something that no checkpoint holds, and that an undo therefore leaves as it is.
#[derive(Serialize)]
pub struct LeftOut {
    pub path: OsText,
    pub reason: Reason,
    #[serde(flatten)]
    pub fate: Fate,
    #[serde(skip)]
    identity: Identity,
}

/// What has become of something that is left out, since the checkpoint.
#[derive(PartialEq, Eq, Serialize)]
#[serde(tag = "fate", rename_all = "lowercase")]
pub enum Fate {
    /// It was there and still is, changed or not.
    Present,
    New,
    /// Something else has its name.
    Replaced,
    Moved {
        to: OsText,
    },
    Gone,
}

#[derive(Default)]
pub struct Differences {
    /// In the order of the walk, so a directory comes before what lies in it.
    pub changes: Vec<Change>,
    pub left_out: Vec<LeftOut>,
}

/// Differences, and the means to read both versions of each file.
pub struct Comparison<'c> {
    pub differences: Differences,
    pool: Pool<'c>,
    _opened: OpenedDirs,
}

impl Checkpoints {
    pub fn compare(&self, checkpoint: &Checkpoint) -> Result<Comparison<'_>, CheckpointError> {
        let header = &checkpoint.header;
        let earlier = Earlier::as_reference(&self.folder, checkpoint.number)?;
        let mut differences = Differences::default();
        let opened = scan::scan(header, earlier, |before, found| {
            let now = match found {
                Some(found) => read_for_comparison(found, before.as_ref())?,
                None => None,
            };
            differences.note(before, now, header);
            Ok(())
        })?;
        Ok(Comparison {
            differences: differences.finish(header),
            pool: Pool::open(&self.folder).map_err(|cause| self.folder.failed(cause))?,
            _opened: opened,
        })
    }
}

/// A file that is new, or has another size, differs whatever it holds. So it is not read, and its
/// hash is left as zeros.
fn read_for_comparison(
    found: Found,
    before: Option<&Entry>,
) -> Result<Option<Entry>, CheckpointError> {
    let size_before = before.and_then(Entry::contents).map(|before| before.size);
    let path = found.path.clone();
    let entry = found.into_entry(None, |file, size| {
        if size_before == Some(size) {
            return hash_file(file, size);
        }
        let hash = Hash::default();
        Ok(Contents { hash, size })
    });
    entry.map_err(|cause| CheckpointError::Examine { path, cause })
}

impl Comparison<'_> {
    /// What the file of `entry` held at the checkpoint.
    pub fn read_before(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(contents) = entry.contents() {
            self.pool.copy_out(&contents, &mut bytes)?;
        }
        Ok(bytes)
    }

    pub fn read_now(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(contents) = entry.contents() {
            let file = scan::open_file(&entry.path, entry.attributes)?;
            file.take(contents.size).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }
}

impl Differences {
    pub(super) fn note(&mut self, before: Option<Entry>, now: Option<Entry>, header: &Header) {
        let left_out_now = now.as_ref().and_then(LeftOut::of);
        if let Some(left_out) = before.as_ref().and_then(LeftOut::of) {
            let fate = match left_out_now {
                Some(now) if now.identity == left_out.identity => Fate::Present,
                Some(_) => Fate::Replaced,
                None => Fate::Gone,
            };
            return self.left_out.push(LeftOut { fate, ..left_out });
        }
        // A socket holds nothing, so a new one can be removed without being saved. Whatever has taken
        // the name of something that was saved is a change too.
        if let Some(left_out) = left_out_now
            && left_out.reason != Reason::Socket
            && before.is_none()
        {
            let fate = Fate::New;
            return self.left_out.push(LeftOut { fate, ..left_out });
        }
        let change = Change { before, now };
        let is_same = match (&change.before, &change.now) {
            (Some(before), Some(now)) => before.is_same_as(now),
            (before, now) => before.is_none() && now.is_none(),
        };
        // Above the chosen paths, only a directory that is missing counts.
        if !is_same && (header.is_chosen(change.path()) || change.lacks_dir()) {
            self.changes.push(change);
        }
    }

    /// A new directory stays for as long as something in it is left out, so it is not a change.
    pub(super) fn finish(mut self, header: &Header) -> Self {
        let mut holders = BTreeSet::new();
        for left_out in self.left_out.iter().filter(|each| each.fate == Fate::New) {
            holders.extend(upwards(&left_out.path));
        }
        self.changes
            .retain(|change| change.before.is_some() || !holders.contains(change.path()));
        self.find_moves();
        if header.only.is_empty() {
            self.left_out
                .extend(LeftOut::single_files(&header.coverage));
        }
        self
    }

    /// Takes what is new for what is no longer at its path, if the two have the same identity.
    fn find_moves(&mut self) {
        let in_the_way = self.changes.iter().flat_map(|change| &change.now);
        let mut new_paths = HashMap::new();
        new_paths.extend(
            in_the_way
                .filter_map(LeftOut::of)
                .map(|it| (it.identity, it.path)),
        );
        for new in self.left_out.iter().filter(|each| each.fate == Fate::New) {
            new_paths.insert(new.identity, new.path.clone());
        }
        for left_out in &mut self.left_out {
            if matches!(left_out.fate, Fate::Gone | Fate::Replaced)
                && let Some(to) = new_paths.remove(&left_out.identity)
            {
                left_out.fate = Fate::Moved { to };
            }
        }
        self.left_out
            .retain(|each| each.fate != Fate::New || new_paths.contains_key(&each.identity));
    }
}

impl Change {
    pub fn path(&self) -> &Path {
        let entry = self.before.as_ref().or(self.now.as_ref());
        entry.map_or(Path::new(""), |entry| &entry.path)
    }

    pub(super) fn was_dir(&self) -> bool {
        self.before.as_ref().is_some_and(Entry::is_dir)
    }

    pub(super) fn is_dir(&self) -> bool {
        self.now.as_ref().is_some_and(Entry::is_dir)
    }

    fn lacks_dir(&self) -> bool {
        self.was_dir() && !self.is_dir()
    }
}

impl LeftOut {
    pub(super) fn of(entry: &Entry) -> Option<Self> {
        let Node::LeftOut { reason, identity } = entry.node else {
            return None;
        };
        Some(Self {
            identity,
            path: entry.path.clone(),
            reason,
            fate: Fate::Present,
        })
    }

    pub(super) fn single_files(coverage: &Coverage) -> impl Iterator<Item = Self> {
        coverage.single_files.iter().map(|path| Self {
            path: path.clone(),
            reason: Reason::SingleFile,
            identity: Identity::default(),
            fate: Fate::Present,
        })
    }
}
