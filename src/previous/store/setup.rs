//! Making what a plan needs on disk.
//!
//! An earlier command may have left anything in a private directory, so every step goes through a
//! handle on its parent and follows no symlink.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};

use super::{Store, is_ours};
use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs;
use crate::previous::text::show;

const MAX_COPY: u64 = 256 << 20;
/// How long the description of an earlier launch is kept.
const KEEP_LAUNCHES: Duration = Duration::from_secs(30 * 24 * 3600);

pub enum Setup {
    Dir,
    Link(PathBuf),
    File(Vec<u8>),
    /// Copied when missing, or older than the original, without the keys at these JSON pointers.
    Copy(File, Vec<String>),
    /// A link or copy whose original is gone.
    Absent,
}

impl Store {
    pub fn set_up(&self, workspace: Option<&Path>, steps: &[(PathBuf, Setup)]) -> Result<()> {
        if let Some(dir) = self.dir() {
            let name = workspace.map_or(&[][..], |dir| dir.as_os_str().as_encoded_bytes());
            match std::fs::read(dir.join("workspace")) {
                Ok(other) if other != name => {
                    refuse!("{} belongs to another workspace; remove it", show(&dir))
                }
                Ok(_) => {}
                Err(_) => self
                    .step(&dir.join("workspace"), &Setup::File(name.to_vec()))
                    .context(|| format!("cannot make {}", show(&dir)))?,
            }
        }
        for (path, step) in steps {
            self.step(path, step)
                .context(|| format!("cannot make {}", show(path)))?;
        }
        match self
            .temp_root
            .as_ref()
            .map(|dir| (dir, dir.symlink_metadata()))
        {
            Some((dir, Ok(meta))) if !is_ours(&meta) => {
                refuse!("another user has just made {}; try again", show(dir))
            }
            _ => Ok(()),
        }
    }

    /// Lets launches in other workspaces find this one's record of `dir`.
    pub fn note_writable(&self, dir: &Path) -> Result<()> {
        let Some(note) = self.notes_on(dir).map(|notes| notes.join(&self.id)) else {
            return Ok(());
        };
        self.step(&note, &Setup::File(Vec::new()))
            .context(|| format!("cannot make {}", show(&note)))
    }

    fn step(&self, path: &Path, step: &Setup) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Ok(());
        };
        let open = |dir: &File| {
            let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
            openat(dir, name, flags, Mode::empty()).map(File::from).ok()
        };
        match step {
            Setup::Dir => self.make_dir(path).map(drop),
            Setup::Absent => {
                let _ = fs::open_exact(parent)
                    .map(|dir| unlinkat(&dir, name, UnlinkatFlags::NoRemoveDir));
                Ok(())
            }
            Setup::Link(target) => {
                let dir = self.make_dir(parent)?;
                match readlinkat(&dir, name) {
                    Ok(old) if old == *target => return Ok(()),
                    Err(Errno::EINVAL) => set_aside(&dir, name),
                    _ => {}
                }
                replace(&dir, name, |draft| Ok(symlinkat(target, &dir, draft)?))
            }
            Setup::File(bytes) => {
                let dir = self.make_dir(parent)?;
                if open(&dir)
                    .and_then(|old| fs::read_open(old, MAX_COPY).ok())
                    .is_some_and(|old| old == *bytes)
                {
                    return Ok(());
                }
                if parent.ends_with("given/launches") {
                    forget_old(parent);
                }
                write(&dir, name, bytes)
            }
            Setup::Copy(original, unset) => {
                let dir = self.make_dir(parent)?;
                let copied = open(&dir).and_then(|old| {
                    old.metadata()
                        .ok()
                        .filter(|meta| meta.is_file())?
                        .modified()
                        .ok()
                });
                if copied >= Some(original.metadata()?.modified()?) {
                    return Ok(());
                }
                write(
                    &dir,
                    name,
                    &without(fs::read_open(original.try_clone()?, MAX_COPY)?, unset),
                )
            }
        }
    }

    fn make_dir(&self, path: &Path) -> io::Result<File> {
        let open = || {
            fs::open_exact(path).and_then(|dir| {
                if dir.metadata()?.is_dir() {
                    Ok(dir)
                } else {
                    Err(Errno::ENOTDIR.into())
                }
            })
        };
        let (parent, name) = match (open(), path.parent(), path.file_name()) {
            (Err(_), Some(parent), Some(name)) => (self.make_dir(parent)?, name),
            (opened, ..) => return opened,
        };
        if self.is_private(path)
            && open().is_err_and(|error| error.kind() != io::ErrorKind::NotFound)
        {
            set_aside(&parent, name);
        }
        match mkdirat(&parent, name, Mode::S_IRWXU) {
            Ok(()) | Err(Errno::EEXIST) => open(),
            Err(error) => Err(error.into()),
        }
    }
}

/// Text that is not plain JSON, or has none of the keys, stays as it is.
fn without(text: Vec<u8>, pointers: &[String]) -> Vec<u8> {
    let parsed =
        (!pointers.is_empty()).then(|| serde_json::from_slice::<serde_json::Value>(&text).ok());
    let Some(mut json) = parsed.flatten() else {
        return text;
    };
    let removed = pointers.iter().filter_map(|pointer| {
        let (parent, key) = pointer.rsplit_once('/')?;
        json.pointer_mut(parent)?
            .as_object_mut()?
            .remove(&key.replace("~1", "/").replace("~0", "~"))
    });
    if removed.count() == 0 {
        text
    } else {
        format!("{json:#}\n").into_bytes()
    }
}

fn forget_old(dir: &Path) {
    let age = |path: &PathBuf| {
        path.symlink_metadata()
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .ok()
    };
    fs::children(dir)
        .into_iter()
        .filter(|path| age(path) > Some(KEEP_LAUNCHES))
        .for_each(|path| drop(std::fs::remove_file(path)));
}

/// A name that no other launch uses, even one in another pid namespace.
fn unique(name: &OsStr, word: &str) -> PathBuf {
    let now = std::time::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_nanos();
    let mut name = name.to_owned();
    name.push(format!(".{word}-{}-{now}", std::process::id()));
    name.into()
}

/// Moves away whatever the command put where the launcher's own entry belongs.
fn set_aside(dir: &File, name: &OsStr) {
    let _ = renameat(dir, name, dir, &unique(name, "replaced"));
}

fn write(dir: &File, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
    replace(dir, name, |draft| {
        File::from(openat(dir, draft, flags, Mode::S_IRUSR | Mode::S_IWUSR)?).write_all(bytes)
    })
}

fn replace(dir: &File, name: &OsStr, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = unique(name, "new");
    make(&draft)?;
    if renameat(dir, &draft, dir, name).is_err() {
        set_aside(dir, name);
        renameat(dir, &draft, dir, name)?;
    }
    Ok(())
}
