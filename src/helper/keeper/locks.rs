//! The locks that an agent takes when it refreshes its login.
//!
//! One kind is a directory, which its holder keeps touching and anyone may remove once it is stale.
//! The other is `flock` on a file.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::iter;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{AccessFlags, access};

use crate::base::text::show;
use crate::plan::credentials::Login;

const TOUCH_INTERVAL: Duration = Duration::from_secs(2);
/// This is well above the time between an agent's own touches.
const STALE_AFTER: Duration = Duration::from_secs(60);
/// This outlasts a lock whose holder has died.
pub const PATIENCE: Duration = Duration::from_secs(70);
const PAUSE: Duration = Duration::from_millis(20);

/// They are released when this is dropped.
pub struct Locks {
    dirs: Vec<LockDir>,
    files: Vec<File>,
}

impl Locks {
    /// Those for a whole refresh. An agent may have none, so keepers also have one of their own.
    pub fn for_refresh(login: &Login) -> io::Result<Self> {
        let agents = login.lock_paths(&login.refresh.lock_dirs);
        let dirs = iter::once(login.beside(".inbounds.lock")).chain(agents);
        Self::take(dirs, iter::empty(), PATIENCE)
    }

    /// The agent gives up soon on these, so they are never held while a server is asked.
    pub fn for_saving(login: &Login, patience: Duration) -> io::Result<Self> {
        let dirs = login.lock_paths(&login.refresh.save_lock_dirs);
        let files = login.lock_paths(&login.refresh.save_lock_files);
        Self::take(dirs, files, patience)
    }

    fn take(
        dirs: impl Iterator<Item = PathBuf>,
        files: impl Iterator<Item = PathBuf>,
        patience: Duration,
    ) -> io::Result<Self> {
        let mut locks = Self {
            dirs: Vec::new(),
            files: Vec::new(),
        };
        for path in dirs {
            // Where the user cannot make a lock, the agent has none either.
            if path
                .parent()
                .is_some_and(|dir| access(dir, AccessFlags::W_OK).is_ok())
            {
                locks.dirs.insert(0, LockDir::take(path, patience)?);
            }
        }
        for path in files {
            locks.files.push(lock_file(&path, patience)?);
        }
        Ok(locks)
    }
}

fn lock_file(path: &Path, patience: Duration) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).mode(0o600);
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.open(path)?;
    wait_for(path, patience, || match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    })?;
    Ok(file)
}

struct LockDir {
    path: PathBuf,
    /// The thread that touches it ends when the sender is dropped.
    toucher: Option<(Sender<()>, JoinHandle<()>)>,
}

impl LockDir {
    fn take(path: PathBuf, patience: Duration) -> io::Result<Self> {
        wait_for(&path, patience, || match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if is_stale(&path) {
                    let _ = fs::remove_dir(&path);
                }
                Ok(false)
            }
            made => made.map(|()| true),
        })?;
        let mut lock = Self {
            path: path.clone(),
            toucher: None,
        };
        let (stop, stopped) = mpsc::channel();
        let toucher = thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(TOUCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let now = TimeSpec::UTIME_NOW;
                let _ = utimensat(AT_FDCWD, &path, &now, &now, UtimensatFlags::NoFollowSymlink);
            }
        })?;
        lock.toucher = Some((stop, toucher));
        Ok(lock)
    }
}

impl Drop for LockDir {
    fn drop(&mut self) {
        if let Some((stop, toucher)) = self.toucher.take() {
            drop(stop);
            let _ = toucher.join();
        }
        let _ = fs::remove_dir(&self.path);
    }
}

fn is_stale(dir: &Path) -> bool {
    let touched = fs::symlink_metadata(dir).and_then(|meta| meta.modified());
    touched.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_AFTER))
}

fn wait_for(
    lock: &Path,
    patience: Duration,
    mut try_to_take: impl FnMut() -> io::Result<bool>,
) -> io::Result<()> {
    let start = Instant::now();
    while !try_to_take()? {
        if start.elapsed() > patience {
            return Err(io::Error::other(format!("{} stays locked", show(lock))));
        }
        thread::sleep(PAUSE);
    }
    Ok(())
}
