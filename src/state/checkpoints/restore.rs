//! Putting back what a checkpoint holds. The present state has been saved already.
//!
//! Each directory is opened without following any link, and each step names one entry of it. A file
//! is replaced by a rename and never written in place, so a hard link to it elsewhere is not changed,
//! and a kill leaves the old version or the new one.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, fchownat, mkfifoat, symlinkat, unlinkat};

use super::differences::Change;
use super::entry::{Attributes, Entry, Node, PERMISSION_BITS, Reason};
use super::listing::Header;
use super::opened_dirs::OpenedDirs;
use super::pool::Pool;
use crate::base::digest::digest;
use crate::base::files;
use crate::base::paths::split_last;
use crate::state::drafts::unique_suffix;
use crate::state::modes::{self, DIR_MODE, FILE_MODE};

const SET_ID_BITS: u32 = libc::S_ISUID | libc::S_ISGID;

#[derive(Default)]
pub struct Restored {
    /// The new paths of what was in the way, and is left out or holds something that is.
    pub set_aside: Vec<PathBuf>,
    pub failures: Vec<(PathBuf, io::Error)>,
}

/// A path that cannot be restored does not keep the others from it.
pub fn restore(changes: &[Change], header: &Header, pool: &Pool, opened: OpenedDirs) -> Restored {
    let mut restoring = Restoring {
        header,
        pool,
        opened,
        // A second try has the same name, and so clears away what a killed one has left.
        draft: format!(".inbounds-undo-{}", digest(header.time.as_bytes())).into(),
        restored: Restored::default(),
    };
    // Removing comes first, since it makes room on a full disk.
    for change in changes.iter().rev() {
        if let Some(now) = change.now.as_ref().filter(|_| is_in_the_way(change))
            && let Err(cause) = restoring.remove(now, change.before.is_some())
        {
            restoring.fail(change, cause);
        }
    }
    for change in changes {
        let replaced = change.now.as_ref().filter(|_| !is_in_the_way(change));
        if let Some(before) = &change.before
            && let Err(cause) = restoring.put_back(before, replaced)
        {
            restoring.fail(change, cause);
        }
    }
    let mut restored = restoring.restored;
    restored.failures.extend(restoring.opened.close());
    restored
}

/// Whether what is there now must go, since no rename will replace it.
fn is_in_the_way(change: &Change) -> bool {
    let is_left_out = change
        .now
        .as_ref()
        .and_then(Entry::reason_left_out)
        .is_some();
    is_left_out || change.before.is_none() || change.was_dir() != change.is_dir()
}

struct Restoring<'a> {
    header: &'a Header,
    pool: &'a Pool<'a>,
    opened: OpenedDirs,
    draft: OsString,
    restored: Restored,
}

impl Restoring<'_> {
    fn fail(&mut self, change: &Change, cause: io::Error) {
        let path = change.path().to_owned();
        self.restored.failures.push((path, cause));
    }

    /// The directory that holds `path`, which can be written, and the name in it.
    fn place_of<'p>(&mut self, path: &'p Path) -> io::Result<(File, &'p OsStr)> {
        let (above, name) = split_last(path).ok_or(Errno::EINVAL)?;
        let dir = files::open_exact(above)?;
        let meta = dir.metadata()?;
        if modes::lacks(&meta, DIR_MODE) && self.header.includes(above) {
            // If it is another user's, the step itself says what is wrong.
            let _ = self.opened.open_up(above, meta.mode() & PERMISSION_BITS);
        }
        Ok((dir, name))
    }

    fn remove(&mut self, now: &Entry, is_name_needed: bool) -> io::Result<()> {
        let (dir, name) = self.place_of(&now.path)?;
        check_still(&dir, name, Some(now))?;
        if now.reason_left_out().is_some_and(|it| it != Reason::Socket) {
            return self.set_aside(&dir, name, now);
        }
        if !now.is_dir() {
            return Ok(unlinkat(&dir, name, UnlinkatFlags::NoRemoveDir)?);
        }
        match unlinkat(&dir, name, UnlinkatFlags::RemoveDir) {
            Err(Errno::ENOTEMPTY) if is_name_needed => self.set_aside(&dir, name, now)?,
            removed => removed?,
        }
        self.opened.forget(&now.path);
        Ok(())
    }

    fn set_aside(&mut self, dir: &File, name: &OsStr, now: &Entry) -> io::Result<()> {
        let aside = format!("inbounds-left-out-{}", unique_suffix());
        renameat(dir, name, dir, aside.as_str())?;
        self.restored.set_aside.push(now.path.with_file_name(aside));
        Ok(())
    }

    fn put_back(&mut self, before: &Entry, replaced: Option<&Entry>) -> io::Result<()> {
        let (dir, name) = self.place_of(&before.path)?;
        if before.is_dir() {
            if replaced.is_none() {
                mkdirat(&dir, name, DIR_MODE)?;
                give_to_owner(&dir, name, before.attributes);
            }
            // The mode is set last, since it may keep out what belongs in the directory.
            let mode = before.attributes.mode;
            self.opened.set_final_mode(&before.path, mode);
            return Ok(());
        }

        let draft = self.draft.as_os_str();
        let discard_draft = || unlinkat(&dir, draft, UnlinkatFlags::NoRemoveDir);
        let _ = discard_draft();
        let put = self
            .make_draft(&dir, before)
            .and_then(|()| check_still(&dir, name, replaced))
            .and_then(|()| Ok(renameat(&dir, draft, &dir, name)?));
        if put.is_err() {
            let _ = discard_draft();
        }
        put
    }

    fn make_draft(&self, dir: &File, before: &Entry) -> io::Result<()> {
        let draft = self.draft.as_os_str();
        let attributes = before.attributes;
        match &before.node {
            Node::File { contents, .. } => {
                let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
                let mut file = File::from(openat(dir, draft, flags, FILE_MODE)?);
                self.pool.copy_out(contents, &mut file)?;
                let mut mode = attributes.mode;
                if !give_to_owner(dir, draft, attributes) {
                    // It would run with the rights of another user than it did.
                    mode &= !SET_ID_BITS;
                }
                file.set_permissions(Permissions::from_mode(mode))
            }
            Node::Link(target) => {
                symlinkat(&**target, dir, draft)?;
                give_to_owner(dir, draft, attributes);
                Ok(())
            }
            Node::Pipe => {
                mkfifoat(dir, draft, FILE_MODE)?;
                give_to_owner(dir, draft, attributes);
                modes::set_at(dir, draft, Mode::from_bits_truncate(attributes.mode))
            }
            Node::Dir | Node::LeftOut { .. } => Err(Errno::EINVAL.into()),
        }
    }
}

/// Returns whether that was allowed. Only root can give a file to another user.
fn give_to_owner(dir: &File, name: &OsStr, attributes: Attributes) -> bool {
    let user = Some(attributes.uid.into());
    let group = Some(attributes.gid.into());
    fchownat(dir, name, user, group, AtFlags::AT_SYMLINK_NOFOLLOW).is_ok()
}

/// Fails unless what is at `name` is what was `saved`, so that an edit during the undo is not lost.
fn check_still(dir: &File, name: &OsStr, saved: Option<&Entry>) -> io::Result<()> {
    let stat = match fstatat(dir, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
        Err(Errno::ENOENT) if saved.is_none() => return Ok(()),
        stat => stat?,
    };
    let kind = stat.st_mode & libc::S_IFMT;
    let is_as_saved = saved.is_some_and(|saved| match &saved.node {
        Node::File { stamp, .. } => kind == libc::S_IFREG && stamp.is_unwritten(&stat),
        Node::Link(target) => readlinkat(dir, name).is_ok_and(|now| now == target.0),
        Node::Dir => kind == libc::S_IFDIR,
        Node::Pipe => kind == libc::S_IFIFO,
        Node::LeftOut { identity, .. } => stat.st_ino == identity.inode,
    });
    if !is_as_saved {
        return Err(io::Error::other("it has changed during the undo"));
    }
    Ok(())
}
