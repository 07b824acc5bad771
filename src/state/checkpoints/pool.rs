//! The contents of files, each kept once for all of a workspace's checkpoints.
//!
//! Small contents go into packs, since making a file costs more than copying a few kilobytes. Large
//! ones are files of their own, which the kernel clones where the file system can do that.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use tempfile::NamedTempFile;

use super::entry::{Contents, Hash};
use super::folder::{Folder, STRETCH_BYTES, write_out};
use super::pack::{self, PackDraft};
use crate::state::store::name_for_this_launch;

/// Contents of this size and more get a file of their own.
const LARGE_BYTES: u64 = 1 << 20;
const PACK_ENDING: &str = ".pack";
const LARGE_ENDING: &str = ".file";

pub struct Pool<'f> {
    folder: &'f Folder,
    packs: Vec<Pack>,
    small: HashMap<Hash, Place>,
    large: HashSet<Hash>,
    /// It will be the next of `packs`.
    draft: Option<PackDraft>,
    /// The files that have been added, and that go again unless [`Self::keep_additions`] is called.
    additions: Vec<String>,
    buffer: Vec<u8>,
}

struct Pack {
    name: String,
    /// How much its contents take up.
    bytes: u64,
}

#[derive(Clone, Copy)]
struct Place {
    pack: u32,
    size: u32,
    offset: u64,
}

/// Reads `file`, of which at most `size` bytes count, so that one which keeps growing has an end.
pub fn hash_file(file: &File, size: u64) -> io::Result<Contents> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(file.take(size))?;
    Ok(hashed_by(&hasher))
}

/// It is the copy that is hashed, since the original may be changing.
fn copy_into(draft: &mut NamedTempFile, original: &File, size: u64) -> io::Result<Contents> {
    let mut hasher = blake3::Hasher::new();
    loop {
        let start = hasher.count();
        let stretch = (size - start).min(STRETCH_BYTES);
        // Between two files this is `copy_file_range`, which clones.
        let copied = io::copy(&mut original.take(stretch), draft.as_file_mut())?;
        draft.seek(SeekFrom::Start(start))?;
        hasher.update_reader(draft.as_file())?;
        if copied < STRETCH_BYTES {
            return Ok(hashed_by(&hasher));
        }
        write_out(draft)?;
    }
}

fn hashed_by(hasher: &blake3::Hasher) -> Contents {
    Contents {
        hash: hasher.finalize().into(),
        size: hasher.count(),
    }
}

impl<'f> Pool<'f> {
    pub fn open(folder: &'f Folder) -> io::Result<Self> {
        let mut pool = Self {
            folder,
            packs: Vec::new(),
            small: HashMap::new(),
            large: HashSet::new(),
            draft: None,
            additions: Vec::new(),
            buffer: Vec::new(),
        };
        for stem in folder.stems(LARGE_ENDING)? {
            let hash = blake3::Hash::from_hex(stem).ok();
            pool.large.extend(hash.map(Hash::from));
        }
        // A newer pack counts over an older one, in which the same contents may be damaged.
        let mut packs = folder.stems(PACK_ENDING)?;
        packs.sort_unstable_by(|one, other| other.cmp(one));
        for stem in packs {
            pool.take_in_pack(stem + PACK_ENDING)?;
        }
        Ok(pool)
    }

    /// A damaged pack counts as empty, so that whatever still exists of its contents is saved again.
    fn take_in_pack(&mut self, name: String) -> io::Result<()> {
        let pack = self.packs.len() as u32;
        let mut bytes = 0;
        let read = pack::read_index(self.folder.read(&name)?, |contents, offset| {
            let size = contents.size as u32;
            let place = Place { pack, size, offset };
            self.small.entry(contents.hash).or_insert(place);
            bytes += contents.size;
        });
        match read {
            Ok(()) => self.packs.push(Pack { name, bytes }),
            Err(_) => self.small.retain(|_, place| place.pack != pack),
        }
        Ok(())
    }

    pub fn has(&self, contents: &Contents) -> bool {
        self.small.contains_key(&contents.hash) || self.large.contains(&contents.hash)
    }

    /// Adds the first `size` bytes of `file`, unless the pool has an undamaged copy. That of the
    /// `unneeded` contents is not checked.
    pub fn add(
        &mut self,
        file: &File,
        size: u64,
        unneeded: Option<Contents>,
    ) -> io::Result<Contents> {
        if size >= LARGE_BYTES {
            return self.add_large(file, size, unneeded);
        }
        let mut bytes = std::mem::take(&mut self.buffer);
        bytes.clear();
        bytes.reserve(size as usize);
        file.take(size).read_to_end(&mut bytes)?;
        let contents = Contents {
            hash: blake3::hash(&bytes).into(),
            size: bytes.len() as u64,
        };
        if self.lacks(contents, unneeded) {
            self.add_to_draft(contents.hash, &bytes)?;
        }
        self.buffer = bytes;
        Ok(contents)
    }

    fn lacks(&self, contents: Contents, unneeded: Option<Contents>) -> bool {
        let place = self.small.get(&contents.hash);
        let is_in_draft = place.is_some_and(|place| place.pack as usize == self.packs.len());
        let is_believed = is_in_draft || unneeded == Some(contents);
        !self.has(&contents) || !(is_believed || self.is_whole(&contents))
    }

    fn is_whole(&self, contents: &Contents) -> bool {
        match self.small.get(&contents.hash) {
            Some(&place) => self.read_small(&contents.hash, place).is_ok(),
            None => self.open_large(contents).is_ok(),
        }
    }

    fn add_to_draft(&mut self, hash: Hash, bytes: &[u8]) -> io::Result<()> {
        let draft = match &mut self.draft {
            Some(draft) => draft,
            None => self.draft.insert(PackDraft::start(self.folder)?),
        };
        let place = Place {
            pack: self.packs.len() as u32,
            size: bytes.len() as u32,
            offset: draft.add(&hash, bytes)?,
        };
        self.small.insert(hash, place);
        Ok(())
    }

    fn add_large(
        &mut self,
        mut file: &File,
        size: u64,
        unneeded: Option<Contents>,
    ) -> io::Result<Contents> {
        let contents = hash_file(file, size)?;
        if !self.lacks(contents, unneeded) {
            return Ok(contents);
        }
        let mut draft = self.folder.draft()?;
        file.rewind()?;
        let contents = copy_into(&mut draft, file, size)?;
        let name = name_of_large(&contents.hash);
        if self.large.insert(contents.hash) {
            self.additions.push(name.clone());
        }
        self.folder.commit(draft, &name)?;
        Ok(contents)
    }

    /// When this returns, all that has been added is on the disk, and can be read.
    pub fn flush(&mut self) -> io::Result<()> {
        let Some(draft) = self.draft.take() else {
            return Ok(());
        };
        let name = name_for_this_launch() + PACK_ENDING;
        self.additions.push(name.clone());
        let bytes = draft.commit(self.folder, &name)?;
        self.packs.push(Pack { name, bytes });
        Ok(())
    }

    /// A checkpoint now names what has been added.
    pub fn keep_additions(&mut self) {
        self.additions.clear();
    }

    /// Writes `contents` to `to`, provided that what is stored still has the right hash.
    pub fn copy_out(&self, contents: &Contents, to: &mut impl Write) -> io::Result<()> {
        if let Some(&place) = self.small.get(&contents.hash) {
            return to.write_all(&self.read_small(&contents.hash, place)?);
        }
        io::copy(&mut self.open_large(contents)?, to).map(drop)
    }

    fn open_large(&self, contents: &Contents) -> io::Result<File> {
        let mut stored = self.folder.read(&name_of_large(&contents.hash))?;
        if hash_file(&stored, u64::MAX)? != *contents {
            return Err(damaged());
        }
        stored.rewind()?;
        Ok(stored)
    }

    fn read_small(&self, hash: &Hash, place: Place) -> io::Result<Vec<u8>> {
        let pack = self.packs.get(place.pack as usize).ok_or_else(damaged)?;
        let mut bytes = vec![0; place.size as usize];
        let file = self.folder.read(&pack.name)?;
        file.read_exact_at(&mut bytes, place.offset)?;
        if blake3::hash(&bytes) != *hash {
            return Err(damaged());
        }
        Ok(bytes)
    }

    /// Removes the contents that are not `wanted`. A pack that is small, or that is mostly unwanted,
    /// goes too, once the rest of it is in a new one.
    pub fn keep_only(mut self, wanted: &HashSet<Hash>) -> io::Result<()> {
        for hash in self.large.difference(wanted) {
            self.folder.remove(&name_of_large(hash))?;
        }
        self.small.retain(|hash, _| wanted.contains(hash));
        let mut used = vec![0; self.packs.len()];
        for place in self.small.values() {
            used[place.pack as usize] += u64::from(place.size);
        }
        let is_dissolved = Vec::from_iter(
            (self.packs.iter().zip(used))
                .map(|(pack, used)| used < LARGE_BYTES || used < pack.bytes / 2),
        );

        let mut moved = Vec::new();
        for (&hash, &place) in &self.small {
            if is_dissolved[place.pack as usize] {
                moved.push((hash, place));
            }
        }
        moved.sort_unstable_by_key(|(_, place)| (place.pack, place.offset));
        for (hash, place) in moved {
            match self.read_small(&hash, place) {
                // It is lost already, and must not keep the rest from being removed.
                Err(damaged) if damaged.kind() == ErrorKind::InvalidData => {}
                bytes => self.add_to_draft(hash, &bytes?)?,
            }
        }
        self.flush()?;
        self.keep_additions();
        for (pack, is_dissolved) in self.packs.iter().zip(is_dissolved) {
            if is_dissolved {
                self.folder.remove(&pack.name)?;
            }
        }
        Ok(())
    }
}

/// A checkpoint that has failed, as on a full disk, leaves nothing.
impl Drop for Pool<'_> {
    fn drop(&mut self) {
        for name in &self.additions {
            let _ = self.folder.remove(name);
        }
    }
}

fn name_of_large(hash: &Hash) -> String {
    format!("{}{LARGE_ENDING}", blake3::Hash::from(*hash))
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "its saved contents are damaged")
}
