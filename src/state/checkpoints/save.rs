//! Writing a new checkpoint, from what a walk finds.

use super::CheckpointError;
use super::earlier::Earlier;
use super::entry::Entry;
use super::folder::Folder;
use super::listing::{self, Header, Writer};
use super::pool::Pool;
use super::scan::Found;
use super::size::{self, Total};

/// Before more than this is read, a quicker walk makes sure that all of it will fit.
const MAX_BYTES_UNCHECKED: u64 = 64 << 20;

/// If this is dropped before it is finished, nothing of it is left.
pub struct Saving<'a> {
    folder: &'a Folder,
    header: &'a Header,
    /// The checkpoint that the walk is compared with, if any.
    reference: Option<u64>,
    list: Writer,
    pool: Pool<'a>,
    total: Total,
    bytes_read: u64,
    is_size_checked: bool,
}

impl<'a> Saving<'a> {
    pub fn start(
        folder: &'a Folder,
        header: &'a Header,
        reference: Option<u64>,
    ) -> Result<Self, CheckpointError> {
        let failed = |cause| folder.failed(cause);
        folder.remove_drafts().map_err(failed)?;
        Ok(Self {
            folder,
            header,
            reference,
            list: Writer::start(folder, header).map_err(failed)?,
            pool: Pool::open(folder).map_err(failed)?,
            total: Total::default(),
            bytes_read: 0,
            is_size_checked: false,
        })
    }

    /// `before` is what the earlier list has at the same path. Before a launch, a file is not read if
    /// it is untouched since then.
    pub fn add(
        &mut self,
        found: Found,
        before: Option<&Entry>,
    ) -> Result<Option<Entry>, CheckpointError> {
        let mut known = None;
        if let Some(stamp) = found.stamp() {
            let cached = before.filter(|_| self.reference.is_none());
            known = cached.and_then(|cached| cached.contents_if_untouched(stamp));
            known = known.filter(|contents| self.pool.has(contents));
            if known.is_none() {
                self.bytes_read = self.bytes_read.saturating_add(stamp.size);
            }
        }
        let in_reference = before.filter(|_| self.reference.is_some());
        self.total.add(&found, in_reference);
        self.check_size()?;

        let path = found.path.clone();
        // An undo does not touch a file that has the contents which it is to restore.
        let unneeded = in_reference.filter(|before| before.attributes.mode == found.mode());
        let unneeded = unneeded.and_then(Entry::contents);
        let entry = found
            .into_entry(known, |file, size| self.pool.add(file, size, unneeded))
            .map_err(|cause| CheckpointError::Copy { path, cause })?;
        if let Some(entry) = &entry {
            let added = self.list.add(entry);
            added.map_err(|cause| self.folder.failed(cause))?;
        }
        Ok(entry)
    }

    fn check_size(&mut self) -> Result<(), CheckpointError> {
        let is_due = self.bytes_read > MAX_BYTES_UNCHECKED && !self.is_size_checked;
        if !is_due && self.total.exceeds(self.header).is_none() {
            return Ok(());
        }
        let earlier = match self.reference {
            Some(number) => Earlier::as_reference(self.folder, number)?,
            None => Earlier::as_cache(None),
        };
        size::check(self.header, earlier)?;
        // If the total was past a limit, something has been removed since.
        self.total = Total::default();
        self.is_size_checked = true;
        Ok(())
    }

    pub fn pool(&self) -> &Pool<'a> {
        &self.pool
    }

    /// Returns the number of the new checkpoint, which is on the disk by then.
    pub fn finish(mut self) -> Result<(u64, Pool<'a>), CheckpointError> {
        let failed = |cause| self.folder.failed(cause);
        let newest = listing::numbers(self.folder)?.pop();
        let number = newest.map_or(1, |newest| newest + 1);
        self.pool.flush().map_err(failed)?;
        if let Err(cause) = self.list.commit(self.folder, number) {
            // Only the last step may have failed, and no list must outlast its contents.
            let _ = self.folder.remove(&listing::name_of(number));
            return Err(failed(cause));
        }
        self.pool.keep_additions();
        Ok((number, self.pool))
    }
}
