//! A file system for masks and copies. It is mounted on /dev of the host's tree, where the command
//! cannot go.

use std::fs::{self, File, FileTimes, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::unistd::fchdir;

use super::mounts::open_under;
use crate::base::resolve::Resolved;
use crate::sys::mount;

pub struct Scratch<'a> {
    host_root: &'a File,
    made: usize,
}

impl<'a> Scratch<'a> {
    pub fn new(host_root: &'a File) -> Self {
        Self { host_root, made: 0 }
    }

    /// Something unreadable to mount over a hidden path.
    pub fn mask_for(&mut self, original: &Metadata) -> io::Result<File> {
        let path = self.next_path()?;
        if original.is_dir() {
            fs::create_dir(&path)?;
            return self.finish(path, 0o000);
        }
        // With the original's size, time and executable bit, git sees no change to commit.
        let mask = File::create(&path)?;
        mask.set_len(original.len())?;
        mask.set_times(FileTimes::new().set_modified(original.modified()?))?;
        drop(mask);
        self.finish(path, original.mode() & 0o100)
    }

    pub fn file_with(&mut self, contents: &[u8]) -> io::Result<File> {
        let path = self.next_path()?;
        fs::write(&path, contents)?;
        self.finish(path, 0o444)
    }

    pub fn link_to(&mut self, target: &Path) -> io::Result<File> {
        let path = self.next_path()?;
        symlink(target, &path)?;
        open_under(self.host_root, &Resolved::unchecked(path))
    }

    pub fn empty_dir(&mut self) -> io::Result<File> {
        let path = self.next_path()?;
        fs::create_dir(&path)?;
        self.finish(path, 0o700)
    }

    /// An unused path, relative to the host's root, which becomes the current directory.
    fn next_path(&mut self) -> io::Result<PathBuf> {
        fchdir(self.host_root)?;
        if self.made == 0 {
            mount::tmpfs(Path::new("dev"))?;
        }
        self.made += 1;
        Ok(PathBuf::from(format!("dev/{}", self.made)))
    }

    fn finish(&self, path: PathBuf, mode: u32) -> io::Result<File> {
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
        open_under(self.host_root, &Resolved::unchecked(path))
    }
}
