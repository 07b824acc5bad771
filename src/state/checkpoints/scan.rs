//! Walking a checkpoint's directories, side by side with an earlier list of them.
//!
//! The walk goes from one open directory to the next, so no link can lead it elsewhere, not even one
//! that is planted while it runs.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, readlinkat};
use nix::sys::stat::{FileStat, fstatat};
use nix::unistd::{AccessFlags, Uid, faccessat, geteuid};
use walkdir::cursor::{Cursor, Dir};

use super::CheckpointError;
use super::earlier::Earlier;
use super::entry::{Attributes, Contents, Entry, Identity, Node, Reason, Stamp};
use super::leave_out::{Candidate, Rules};
use super::listing::Header;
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
        began: SystemTime::now(),
        user: geteuid(),
    };
    let mut tops = Vec::from_iter(header.coverage.tops());
    tops.sort();
    for top in tops {
        // A private view that has expired is made anew by the next launch, and is not missed.
        if header.coverage.as_seen_inside(top).is_some() && !top.exists() {
            scan.pass_earlier_entries(Some(top))?;
            while scan.earlier.take_if(|path| within(path, top))?.is_some() {}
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
    began: SystemTime,
    user: Uid,
}

/// An entry of a directory that the walk has open.
#[derive(Clone, Copy)]
struct Place<'p> {
    dir: &'p Dir,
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
                dir,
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

        let kind = match self.reason_to_leave_out(top, place, &stat, before.as_ref()) {
            Some(reason) => place.left_out(reason),
            None => self.kind_of(place, &stat),
        };
        let kind = match kind {
            Ok(kind) => kind,
            Err(cause) if files::is_missing(&cause) => {
                return (self.visit)(before, None).map(|()| false);
            }
            Err(cause) => return Err(CheckpointError::examine(place.path, cause)),
        };
        let is_dir = matches!(kind, Kind::Other(Node::Dir));
        let found = Found {
            path: place.path.into(),
            attributes: Attributes::of(&stat),
            kind,
        };
        (self.visit)(before, Some(found))?;
        Ok(is_dir)
    }

    fn reason_to_leave_out(
        &mut self,
        top: &Path,
        place: Place,
        stat: &FileStat,
        before: Option<&Entry>,
    ) -> Option<Reason> {
        let before = before.filter(|_| self.earlier.is_reference());
        if let Some(reason) = before.and_then(Entry::reason_left_out) {
            return Some(reason);
        }
        // What was left out stays so under another name, unless that name was a link to it already.
        if !before.is_some_and(|before| before.is_file_with_inode(stat.st_ino))
            && let Some(reason) = self.earlier.reason_for(stat.st_ino, || place.identity())
        {
            return Some(reason);
        }
        let candidate = Candidate {
            top,
            path: place.path,
            name: place.name,
            is_dir: stat.st_mode & libc::S_IFMT == libc::S_IFDIR,
        };
        match before {
            // A command must not get what was saved left out, for example by changing git's index.
            Some(_) => None,
            None if place.depth == 0 => self.rules.reason_for_top(candidate),
            None => self.rules.reason_for(candidate),
        }
    }

    fn kind_of(&mut self, place: Place, stat: &FileStat) -> io::Result<Kind> {
        if place.depth > MAX_DEPTH || place.path.as_os_str().len() > MAX_PATH_BYTES {
            return place.left_out(Reason::TooDeep);
        }
        Ok(match stat.st_mode & libc::S_IFMT {
            libc::S_IFREG => Kind::File(Stamp::of(stat, self.began)),
            libc::S_IFDIR if self.can_enter(place, stat) => Kind::Other(Node::Dir),
            libc::S_IFDIR => place.left_out(Reason::Unreadable)?,
            libc::S_IFLNK => Kind::Other(Node::Link(OsText(readlinkat(place.dir, place.name)?))),
            libc::S_IFIFO => Kind::Other(Node::Pipe),
            libc::S_IFSOCK => place.left_out(Reason::Socket)?,
            _ => place.left_out(Reason::Device)?,
        })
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
        let has_passed = |earlier: &Path| path.is_none_or(|path| comes_before(earlier, path));
        while let Some(entry) = self.earlier.take_if(has_passed)? {
            if self.header.is_chosen_or_above(&entry.path) {
                (self.visit)(Some(entry), None)?;
            }
        }
        let is_at_path =
            |earlier: &Path| path.is_some_and(|it| it.as_os_str() == earlier.as_os_str());
        self.earlier.take_if(is_at_path)
    }
}

/// In the order of the walk. Most paths are the same as before, which their bytes show sooner.
fn comes_before(earlier: &Path, present: &Path) -> bool {
    earlier.as_os_str() != present.as_os_str() && earlier < present
}

impl Place<'_> {
    fn identity(self) -> io::Result<Identity> {
        Ok(Identity::of(&self.dir.symlink_metadata(self.name)?))
    }

    fn left_out(self, reason: Reason) -> io::Result<Kind> {
        let identity = self.identity()?;
        Ok(Kind::Other(Node::LeftOut { reason, identity }))
    }
}

impl Found {
    pub fn mode(&self) -> u32 {
        self.attributes.mode
    }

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
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Node::LeftOut {
                    reason: Reason::Unreadable,
                    identity: Identity::of(&walkdir::symlink_metadata(&self.path)?),
                },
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
