//! Walking a checkpoint's directories, side by side with an earlier list of them.
//!
//! The walk goes from one open directory to the next, so no link can lead it elsewhere, not even one
//! that is planted while it runs.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, readlinkat};
use nix::sys::stat::{FileStat, fstatat};
use nix::unistd::{AccessFlags, Uid, faccessat, geteuid};
use walkdir::cursor::{Cursor, Dir};

use super::CheckpointError;
use super::entry::{Attributes, Contents, Entry, Node, Reason, Stamp};
use super::leave_out::{Candidate, Rules};
use super::listing::{Header, Reader};
use super::opened_dirs::{OpenedDirs, set_mode};
use crate::base::files;
use crate::base::os_text::OsText;
use crate::base::paths::{split_last, within};

/// Each level takes a descriptor, and no longer path can be opened in one call.
const MAX_DEPTH: usize = 128;
const MAX_PATH_BYTES: usize = libc::PATH_MAX as usize - 1;
const OWNER_READS: u32 = 0o400;
const OWNER_LISTS: u32 = 0o500;

/// Something that the walk has come to. A file has not been read yet.
pub struct Found {
    pub path: OsText,
    attributes: Attributes,
    kind: Kind,
}

enum Kind {
    File(Stamp),
    Other(Node),
}

/// An earlier list, which is read as far as the walk has come.
pub struct Earlier {
    reader: Option<Reader>,
    next: Option<Entry>,
    /// The walk is to be compared with the list, and so covers and leaves out what that does.
    is_reference: bool,
}

/// Calls `visit` for each path that is in the `earlier` list, is there now, or both.
///
/// What the walk has had to open up stays so until the result is dropped.
pub fn scan(
    header: &Header,
    earlier: Earlier,
    visit: impl FnMut(Option<Entry>, Option<Found>) -> Result<(), CheckpointError>,
) -> Result<OpenedDirs, CheckpointError> {
    let mut scan = Scan {
        header,
        rules: Rules::new(&header.coverage),
        earlier,
        visit,
        opened: OpenedDirs::default(),
        last_left_out: None,
        began: SystemTime::now(),
        user: geteuid(),
    };
    let mut tops = Vec::from_iter(header.coverage.tops());
    tops.sort();
    for top in tops {
        // A private view that has expired is made anew by the next launch, and is not missed.
        if header.coverage.as_seen_inside(top).is_some() && !top.exists() {
            scan.pass_earlier_entries(Some(top))?;
            scan.last_left_out = Some(top.into());
        } else {
            scan.walk(top)?;
        }
    }
    scan.pass_earlier_entries(None)?;
    Ok(scan.opened)
}

struct Scan<'h, V> {
    header: &'h Header,
    rules: Rules<'h>,
    earlier: Earlier,
    visit: V,
    opened: OpenedDirs,
    last_left_out: Option<OsText>,
    began: SystemTime,
    user: Uid,
}

/// An entry of a directory that the walk has open.
#[derive(Clone, Copy)]
struct Place<'p> {
    dir: BorrowedFd<'p>,
    name: &'p OsStr,
    path: &'p Path,
    depth: usize,
}

impl<V: FnMut(Option<Entry>, Option<Found>) -> Result<(), CheckpointError>> Scan<'_, V> {
    fn walk(&mut self, top: &Path) -> Result<(), CheckpointError> {
        let (above, name) = split_last(top).ok_or(CheckpointError::NotADirectory(top.into()))?;
        let start = match files::open_exact(above) {
            Ok(start) => Dir::from(OwnedFd::from(start)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
            Err(cause) => return Err(CheckpointError::examine(above, cause)),
        };
        let builder = Cursor::builder().follow_root_links(false);
        let mut cursor = builder.sort_by_file_name().build_at(start, name);

        while let Some(next) = cursor.next() {
            let entry = match next {
                Ok(entry) => entry,
                Err(error) if error.io_error().is_some_and(files::is_missing) => continue,
                Err(error) => {
                    let path = above.join(error.path().unwrap_or(Path::new(name)));
                    let cause = error.into_io_error().unwrap_or(Errno::ELOOP.into());
                    return Err(CheckpointError::examine(&path, cause));
                }
            };
            let listed = entry.dir_entry();
            let path = above.join(listed.path());
            let dir = entry.parent().ok_or(Errno::EMFILE);
            let dir = dir.map_err(|cause| CheckpointError::examine(&path, cause))?;
            let is_listed_as_dir = listed.file_type().is_dir();
            let place = Place {
                dir: dir.as_fd(),
                name: listed.file_name(),
                path: &path,
                depth: listed.depth(),
            };
            if place.depth == 0 && !is_listed_as_dir {
                return Err(CheckpointError::NotADirectory(top.into()));
            }
            let is_to_be_entered = self.come_to(top, place)?;
            if is_listed_as_dir && !is_to_be_entered {
                cursor.skip_current_dir();
            }
        }
        Ok(())
    }

    /// Returns whether this is a directory whose entries count.
    fn come_to(&mut self, top: &Path, place: Place) -> Result<bool, CheckpointError> {
        if !self.header.is_chosen_or_above(place.path) {
            return Ok(false);
        }
        let stat = match fstatat(place.dir, place.name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::ENOENT) => return Ok(false),
            Err(cause) => return Err(CheckpointError::examine(place.path, cause)),
        };
        let before = self.pass_earlier_entries(Some(place.path))?;

        // A command must not get what was saved left out, for example by changing git's index.
        let reason = match before.as_ref().filter(|_| self.earlier.is_reference) {
            Some(before) => before.reason_left_out(),
            None if place.depth == 0 => self.rules.reason_for_top(top),
            None => self.rules.reason_for(Candidate {
                top,
                path: place.path,
                name: place.name,
                is_dir: stat.st_mode & libc::S_IFMT == libc::S_IFDIR,
            }),
        };
        let kind = match reason {
            Some(reason) => Kind::Other(Node::LeftOut(reason)),
            None => self
                .kind_of(place, &stat)
                .map_err(|cause| CheckpointError::examine(place.path, cause))?,
        };
        if matches!(kind, Kind::Other(Node::LeftOut(reason)) if reason != Reason::Socket) {
            self.last_left_out = Some(place.path.into());
        }
        let is_dir = matches!(kind, Kind::Other(Node::Dir));
        let found = Found {
            path: place.path.into(),
            attributes: Attributes::of(&stat),
            kind,
        };
        (self.visit)(before, Some(found))?;
        Ok(is_dir)
    }

    fn kind_of(&mut self, place: Place, stat: &FileStat) -> io::Result<Kind> {
        if place.depth > MAX_DEPTH || place.path.as_os_str().len() > MAX_PATH_BYTES {
            return Ok(Kind::Other(Node::LeftOut(Reason::TooDeep)));
        }
        Ok(Kind::Other(match stat.st_mode & libc::S_IFMT {
            libc::S_IFREG => return Ok(Kind::File(Stamp::of(stat, self.began))),
            libc::S_IFDIR if self.can_enter(place, stat) => Node::Dir,
            libc::S_IFDIR => Node::LeftOut(Reason::Unreadable),
            libc::S_IFLNK => Node::Link(OsText(readlinkat(place.dir, place.name)?)),
            libc::S_IFIFO => Node::Pipe,
            libc::S_IFSOCK => Node::LeftOut(Reason::Socket),
            _ => Node::LeftOut(Reason::Device),
        }))
    }

    fn can_enter(&mut self, place: Place, stat: &FileStat) -> bool {
        let is_own = stat.st_uid == self.user.as_raw();
        if is_own && stat.st_mode & OWNER_LISTS == OWNER_LISTS {
            return true;
        }
        let rights = AccessFlags::R_OK | AccessFlags::X_OK;
        let mode = Attributes::of(stat).mode;
        faccessat(place.dir, place.name, rights, AtFlags::AT_EACCESS).is_ok()
            || (is_own && self.opened.open_up(place.path, mode).is_ok())
    }

    /// Visits the earlier entries that come before `path`, or all that are left, as no longer there.
    /// It returns the one at `path`.
    fn pass_earlier_entries(
        &mut self,
        path: Option<&Path>,
    ) -> Result<Option<Entry>, CheckpointError> {
        while let Some(entry) = self.earlier.take_next()? {
            match path.map_or(Ordering::Less, |path| order(&entry.path, path)) {
                Ordering::Equal => return Ok(Some(entry)),
                Ordering::Greater => {
                    self.earlier.next = Some(entry);
                    break;
                }
                Ordering::Less => {}
            }
            let left_out = self.last_left_out.as_ref();
            let is_unseen = left_out.is_some_and(|dir| within(&entry.path, dir));
            if !is_unseen && self.header.is_chosen_or_above(&entry.path) {
                (self.visit)(Some(entry), None)?;
            }
        }
        Ok(None)
    }
}

/// The order of the walk. Most paths are the same as before, which their bytes show sooner.
fn order(earlier: &Path, present: &Path) -> Ordering {
    if earlier.as_os_str() == present.as_os_str() {
        return Ordering::Equal;
    }
    earlier.cmp(present)
}

impl Earlier {
    /// A list that only says what unchanged files hold. If it is damaged, it just ends early.
    pub fn as_cache(reader: Option<Reader>) -> Self {
        Self {
            reader,
            next: None,
            is_reference: false,
        }
    }

    pub fn as_reference(reader: Reader) -> Self {
        Self {
            is_reference: true,
            ..Self::as_cache(Some(reader))
        }
    }

    fn take_next(&mut self) -> Result<Option<Entry>, CheckpointError> {
        if let Some(entry) = self.next.take() {
            return Ok(Some(entry));
        }
        match self.reader.as_mut().map(Reader::next_entry) {
            Some(Ok(Some(entry))) => Ok(Some(entry)),
            Some(Err(error)) if self.is_reference => Err(error),
            _ => {
                self.reader = None;
                Ok(None)
            }
        }
    }
}

impl Found {
    /// `None` unless it is a regular file.
    pub fn stamp(&self) -> Option<&Stamp> {
        match &self.kind {
            Kind::File(stamp) => Some(stamp),
            Kind::Other(_) => None,
        }
    }

    /// `read` gets a file with its size, unless its contents are `known`. The result is `None` if
    /// the file has gone since it was found.
    pub fn into_entry(
        self,
        known: Option<Contents>,
        read: impl FnOnce(&File, u64) -> io::Result<Contents>,
    ) -> io::Result<Option<Entry>> {
        let node = match (self.kind, known) {
            (Kind::Other(node), _) => node,
            (Kind::File(stamp), Some(contents)) => Node::File { contents, stamp },
            (Kind::File(stamp), None) => match open_file(&self.path, self.attributes) {
                Ok(file) => Node::File {
                    contents: read(&file, stamp.size)?,
                    stamp,
                },
                Err(cause) if files::is_missing(&cause) => return Ok(None),
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                    Node::LeftOut(Reason::Unreadable)
                }
                Err(cause) => return Err(cause),
            },
        };
        Ok(Some(Entry {
            path: self.path,
            attributes: self.attributes,
            node,
        }))
    }
}

/// Opens a file that the walk has found, even if its mode shuts its owner out.
pub fn open_file(path: &Path, attributes: Attributes) -> io::Result<File> {
    let is_closed_to_owner = |denied: &io::Error| {
        denied.kind() == ErrorKind::PermissionDenied
            && attributes.uid == geteuid().as_raw()
            && attributes.mode & OWNER_READS == 0
    };
    match files::open_exact_to_read(path) {
        Err(denied) if is_closed_to_owner(&denied) => {
            set_mode(path, attributes.mode | OWNER_READS).map_err(|_| denied)?;
            let opened = files::open_exact_to_read(path);
            set_mode(path, attributes.mode)?;
            opened
        }
        opened => opened,
    }
}
