//! What a checkpoint says about one path.
//!
//! These types are a stored format, in which the order of fields and variants counts.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::sys::stat::FileStat;
use serde::{Deserialize, Serialize};
use walkdir::os::unix::MetadataExt;

use crate::base::os_text::OsText;

/// The bits of a mode that `chmod` sets.
pub const PERMISSION_BITS: u32 = 0o7777;
/// How coarse the clock of a file system can be, if its times have fractions of a second and if not.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// The BLAKE3 hash of a file's contents.
pub type Hash = [u8; blake3::OUT_LEN];

pub struct Entry {
    pub path: OsText,
    pub attributes: Attributes,
    pub node: Node,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Attributes {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Node {
    Dir,
    File {
        contents: Contents,
        stamp: Stamp,
    },
    Link(OsText),
    Pipe,
    /// Nothing more is known of it, or of what lies in it.
    LeftOut {
        reason: Reason,
        identity: Identity,
    },
}

/// What tells a file or directory from any other, under whatever name.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub inode: u64,
    /// When it was made, if the file system says. The numbers of inodes are soon used again.
    born: Option<(u64, u32)>,
}

impl Identity {
    pub fn of(meta: &walkdir::Metadata) -> Self {
        let born = meta.created().ok();
        let born = born.and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        Self {
            inode: meta.ino(),
            born: born.map(|born| (born.as_secs(), born.subsec_nanos())),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub hash: Hash,
    pub size: u64,
}

/// What shows, without reading a file, that it has not changed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    pub size: u64,
    modified: (i64, i64),
    /// No program can set this time. It is left out if it is so recent that another change could
    /// get the same one.
    changed: Option<(i64, i64)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Rebuildable,
    Skipped,
    Hidden,
    Unreadable,
    TooDeep,
    Socket,
    Device,
    SingleFile,
}

impl Entry {
    pub fn is_dir(&self) -> bool {
        matches!(self.node, Node::Dir)
    }

    pub fn contents(&self) -> Option<Contents> {
        match self.node {
            Node::File { contents, .. } => Some(contents),
            _ => None,
        }
    }

    pub fn reason_left_out(&self) -> Option<Reason> {
        match self.node {
            Node::LeftOut { reason, .. } => Some(reason),
            _ => None,
        }
    }

    pub fn is_file_with_inode(&self, inode: u64) -> bool {
        matches!(self.node, Node::File { stamp, .. } if stamp.inode == inode)
    }

    /// Times and owners do not count.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let has_same_node = match (&self.node, &other.node) {
            (Node::Dir, Node::Dir) | (Node::Pipe, Node::Pipe) => true,
            (Node::Link(own), Node::Link(others)) => own == others,
            (Node::File { contents, .. }, _) => other.contents() == Some(*contents),
            _ => false,
        };
        has_same_node && self.attributes.mode == other.attributes.mode
    }

    /// This file's contents, if `now` shows that it still has them.
    pub fn contents_if_untouched(&self, now: &Stamp) -> Option<Contents> {
        match self.node {
            Node::File { contents, stamp } if stamp == *now && stamp.changed.is_some() => {
                Some(contents)
            }
            _ => None,
        }
    }
}

impl Attributes {
    pub fn of(stat: &FileStat) -> Self {
        Self {
            mode: stat.st_mode & PERMISSION_BITS,
            uid: stat.st_uid,
            gid: stat.st_gid,
        }
    }
}

impl Stamp {
    /// `stat` was taken after `began`, and the file's contents are read after that.
    pub fn of(stat: &FileStat, began: SystemTime) -> Self {
        let tick = match stat.st_ctime_nsec {
            0 => COARSE_TICK,
            _ => FINE_TICK,
        };
        let settled = (began - tick).duration_since(UNIX_EPOCH);
        let settled = settled.unwrap_or_default();
        let settled = (settled.as_secs() as i64, settled.subsec_nanos().into());
        let changed = (stat.st_ctime, stat.st_ctime_nsec);
        Self {
            inode: stat.st_ino,
            size: stat.st_size as u64,
            modified: (stat.st_mtime, stat.st_mtime_nsec),
            changed: (changed < settled).then_some(changed),
        }
    }

    /// Whether `stat` is of the same file, and nothing has been written to it. The change time does
    /// not count, since removing another link to the file moves that too.
    pub fn is_unwritten(&self, stat: &FileStat) -> bool {
        self.inode == stat.st_ino
            && self.size == stat.st_size as u64
            && self.modified == (stat.st_mtime, stat.st_mtime_nsec)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Rebuildable => "rebuildable",
            Self::Skipped => "skipped on request",
            Self::Hidden => "hidden",
            Self::Unreadable => "you cannot read it",
            Self::TooDeep => "nested too deep",
            Self::Socket => "a socket",
            Self::Device => "a device",
            Self::SingleFile => "granted as a single file",
        })
    }
}
