//! An earlier list, which is read as far as a walk has come.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::CheckpointError;
use super::entry::{Entry, Identity, Node, Reason};
use super::folder::Folder;
use super::listing::Reader;

pub struct Earlier {
    reader: Option<Reader>,
    next: Option<Entry>,
    /// What the list leaves out, by its inode, if the walk is to be compared with the list.
    left_out: Option<HashMap<u64, (Identity, Reason)>>,
}

impl Earlier {
    /// A list that only says what unchanged files hold. If it is damaged, it just ends early.
    pub fn as_cache(reader: Option<Reader>) -> Self {
        Self {
            reader,
            next: None,
            left_out: None,
        }
    }

    /// A list that the walk is compared with. The walk covers and leaves out what that does.
    pub fn as_reference(folder: &Folder, number: u64) -> Result<Self, CheckpointError> {
        let mut left_out = HashMap::new();
        let mut list = Reader::open(folder, number)?;
        while let Some(entry) = list.next_entry()? {
            // What was too deep can be saved once it has been moved up.
            if let Node::LeftOut { reason, identity } = entry.node
                && reason != Reason::TooDeep
            {
                left_out.insert(identity.inode, (identity, reason));
            }
        }
        Ok(Self {
            reader: Some(Reader::open(folder, number)?),
            next: None,
            left_out: Some(left_out),
        })
    }

    pub fn is_reference(&self) -> bool {
        self.left_out.is_some()
    }

    /// Why the list has left out what has this `inode`, under any name. Few inodes are of interest, so
    /// the rest of the identity is asked for only then.
    pub fn reason_for(
        &self,
        inode: u64,
        identity: impl FnOnce() -> io::Result<Identity>,
    ) -> Option<Reason> {
        let &(known, reason) = self.left_out.as_ref()?.get(&inode)?;
        (identity().ok()? == known).then_some(reason)
    }

    /// The next entry, if its path `is_wanted`.
    pub fn take_if(
        &mut self,
        is_wanted: impl FnOnce(&Path) -> bool,
    ) -> Result<Option<Entry>, CheckpointError> {
        if self.next.is_none() {
            match self.reader.as_mut().map(Reader::next_entry) {
                Some(Ok(Some(entry))) => self.next = Some(entry),
                Some(Err(error)) if self.is_reference() => return Err(error),
                _ => self.reader = None,
            }
        }
        Ok(self.next.take_if(|entry| is_wanted(&entry.path)))
    }
}
