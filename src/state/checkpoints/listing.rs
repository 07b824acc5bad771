//! A checkpoint's list: what was at each path. It is a stored format.
//!
//! The first line is the [`Header`], in JSON. A record for each entry follows, in the order of a
//! walk that sorts each directory by name. A record is its length, as four little-endian bytes, and
//! then a [`Record`] in postcard's format. The list ends with a length of zero and the BLAKE3 hash of
//! all the records. It is written and read one entry at a time, so its size costs no memory.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::CheckpointError;
use super::entry::{Attributes, Entry, Hash, Node};
use super::folder::Folder;
use crate::base::json;
use crate::base::os_text::OsText;
use crate::base::paths::{is_plain, within};
use crate::model::Coverage;

const VERSION: u32 = 1;
const ENDING: &str = ".list";
const BUFFER_BYTES: usize = 256 << 10;
/// A record has at most a path and a link's target, in which a byte may take three.
const MAX_RECORD_BYTES: usize = 64 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    version: u32,
    /// In UTC, and in the format of RFC 3339.
    pub time: String,
    pub occasion: Occasion,
    pub coverage: Coverage,
    /// If there are any, only these paths were saved, with the directories above them.
    pub only: Vec<OsText>,
}

/// What a checkpoint was made before.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Occasion {
    Launch,
    Undo,
}

/// The field that every version of the header has.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Record<'a> {
    /// The path starts with this many bytes of the one before, and goes on with `rest`.
    shared: usize,
    rest: &'a [u8],
    attributes: Attributes,
    node: Node,
}

impl Header {
    pub(super) fn new(occasion: Occasion, coverage: Coverage, only: Vec<OsText>) -> Self {
        Self {
            version: VERSION,
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            occasion,
            coverage,
            only,
        }
    }

    pub fn made(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(&self.time).ok()
    }

    pub(super) fn includes(&self, path: &Path) -> bool {
        self.coverage.tops().any(|dir| within(path, dir))
    }

    /// Whether `path` is saved in full, as opposed to not at all or only as the way to something.
    pub(super) fn is_chosen(&self, path: &Path) -> bool {
        self.only.is_empty() || self.only.iter().any(|chosen| within(path, chosen))
    }

    pub(super) fn is_chosen_or_above(&self, path: &Path) -> bool {
        self.is_chosen(path) || self.only.iter().any(|chosen| within(chosen, path))
    }
}

pub fn numbers(folder: &Folder) -> Result<Vec<u64>, CheckpointError> {
    let stems = folder.stems(ENDING).map_err(|cause| folder.failed(cause))?;
    let mut numbers: Vec<u64> = stems.iter().filter_map(|stem| stem.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

pub fn name_of(number: u64) -> String {
    format!("{number}{ENDING}")
}

pub struct Writer {
    file: BufWriter<NamedTempFile>,
    last_path: Vec<u8>,
    record: Vec<u8>,
    hasher: blake3::Hasher,
}

impl Writer {
    pub fn start(folder: &Folder, header: &Header) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, folder.draft()?);
        writeln!(file, "{}", json::to_string(header)?)?;
        Ok(Self {
            file,
            last_path: Vec::new(),
            record: vec![0; MAX_RECORD_BYTES],
            hasher: blake3::Hasher::new(),
        })
    }

    pub fn add(&mut self, entry: &Entry) -> io::Result<()> {
        let path = entry.path.as_bytes();
        let pairs = path.iter().zip(&self.last_path);
        let shared = pairs.take_while(|(own, last)| own == last).count();
        let record = Record {
            shared,
            rest: &path[shared..],
            attributes: entry.attributes,
            node: entry.node.clone(),
        };
        let record = postcard::to_slice(&record, &mut self.record).map_err(io::Error::other)?;
        self.file.write_all(&(record.len() as u32).to_le_bytes())?;
        self.file.write_all(record)?;
        self.hasher.update(record);
        path.clone_into(&mut self.last_path);
        Ok(())
    }

    pub fn commit(mut self, folder: &Folder, number: u64) -> io::Result<()> {
        self.file.write_all(&0_u32.to_le_bytes())?;
        self.file.write_all(self.hasher.finalize().as_bytes())?;
        folder.commit(self.file.into_inner()?, &name_of(number))
    }
}

pub struct Reader {
    pub header: Header,
    number: u64,
    file: BufReader<File>,
    path: Vec<u8>,
    record: Vec<u8>,
    hasher: blake3::Hasher,
}

impl Reader {
    pub fn open(folder: &Folder, number: u64) -> Result<Self, CheckpointError> {
        let damaged = |cause| CheckpointError::Damaged { number, cause };
        let file = folder.read(&name_of(number)).map_err(damaged)?;
        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        let mut line = Vec::new();
        file.read_until(b'\n', &mut line).map_err(damaged)?;

        let malformed = |cause: serde_json::Error| damaged(cause.into());
        let Versioned { version } = serde_json::from_slice(&line).map_err(malformed)?;
        if version != VERSION {
            return Err(CheckpointError::LaterRelease(number));
        }
        Ok(Self {
            header: serde_json::from_slice(&line).map_err(malformed)?,
            number,
            file,
            path: Vec::new(),
            record: Vec::new(),
            hasher: blake3::Hasher::new(),
        })
    }

    /// `None` means that the list has ended, and is whole. It must not be asked again then.
    pub fn next_entry(&mut self) -> Result<Option<Entry>, CheckpointError> {
        let number = self.number;
        self.read_entry()
            .map_err(|cause| CheckpointError::Damaged { number, cause })
    }

    fn read_entry(&mut self) -> io::Result<Option<Entry>> {
        let mut length = [0; 4];
        self.file.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length) as usize;
        if length == 0 {
            return self.check_end().map(|()| None);
        }
        self.record.resize(length.min(MAX_RECORD_BYTES), 0);
        self.file.read_exact(&mut self.record)?;
        self.hasher.update(&self.record);

        let record: Record = postcard::from_bytes(&self.record).map_err(io::Error::other)?;
        self.path.truncate(record.shared);
        self.path.extend_from_slice(record.rest);
        let path = OsText::from(OsStr::from_bytes(&self.path));
        if !is_plain(&path) || !self.header.includes(&path) {
            return Err(io::Error::other("it names a path outside its directories"));
        }
        Ok(Some(Entry {
            path,
            attributes: record.attributes,
            node: record.node,
        }))
    }

    fn check_end(&mut self) -> io::Result<()> {
        let mut stored = Hash::default();
        self.file.read_exact(&mut stored)?;
        if self.hasher.finalize() != stored {
            return Err(io::Error::other("its list does not match its checksum"));
        }
        Ok(())
    }
}
