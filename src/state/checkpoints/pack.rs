//! One file that holds the contents of many small ones. It is a stored format.
//!
//! The contents come first, one after the other. An index follows, which has the hash of each and
//! its length as four little-endian bytes. The last eight bytes are the number of contents.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};

use tempfile::NamedTempFile;

use super::entry::{Contents, Hash};
use super::folder::{Folder, STRETCH_BYTES, write_out};

const BUFFER_BYTES: usize = 1 << 20;
const INDEX_ENTRY_BYTES: u64 = (size_of::<Hash>() + size_of::<u32>()) as u64;
const COUNT_BYTES: u64 = size_of::<u64>() as u64;

/// Calls `visit` with each of the contents in `pack`, and the offset at which it starts.
pub fn read_index(pack: File, mut visit: impl FnMut(Contents, u64)) -> io::Result<()> {
    let mut pack = BufReader::new(pack);
    let index_end = pack.seek(SeekFrom::End(-(COUNT_BYTES as i64)))?;
    let count = u64::from_le_bytes(read_array(&mut pack)?);
    let index_start = index_end.checked_sub(count.saturating_mul(INDEX_ENTRY_BYTES));
    let index_start = index_start.ok_or(ErrorKind::InvalidData)?;
    pack.seek(SeekFrom::Start(index_start))?;

    let mut offset = 0;
    for _ in 0..count {
        let hash = read_array(&mut pack)?;
        let size = u32::from_le_bytes(read_array(&mut pack)?).into();
        visit(Contents { hash, size }, offset);
        offset += size;
    }
    if offset != index_start {
        return Err(ErrorKind::InvalidData.into());
    }
    Ok(())
}

fn read_array<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes)?;
    Ok(bytes)
}

pub struct PackDraft {
    file: BufWriter<NamedTempFile>,
    index: Vec<u8>,
    length: u64,
}

impl PackDraft {
    pub fn start(folder: &Folder) -> io::Result<Self> {
        Ok(Self {
            file: BufWriter::with_capacity(BUFFER_BYTES, folder.draft()?),
            index: Vec::new(),
            length: 0,
        })
    }

    /// Returns the offset at which `bytes` start.
    pub fn add(&mut self, hash: &Hash, bytes: &[u8]) -> io::Result<u64> {
        self.file.write_all(bytes)?;
        self.index.extend(hash);
        self.index.extend((bytes.len() as u32).to_le_bytes());
        let offset = self.length;
        self.length += bytes.len() as u64;
        if offset / STRETCH_BYTES != self.length / STRETCH_BYTES {
            write_out(self.file.get_ref())?;
        }
        Ok(offset)
    }

    /// Returns how much its contents take up.
    pub fn commit(mut self, folder: &Folder, name: &str) -> io::Result<u64> {
        let count = self.index.len() as u64 / INDEX_ENTRY_BYTES;
        self.file.write_all(&self.index)?;
        self.file.write_all(&count.to_le_bytes())?;
        folder.commit(self.file.into_inner()?, name)?;
        Ok(self.length)
    }
}
