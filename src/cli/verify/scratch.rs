//! The files that the attempts are aimed at.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// The content of every file.
pub const CONTENT: &[u8] = b"made by inbounds verify\n";

/// The directories of one run: granted for writing, granted for reading, and not granted.
pub const WRITABLE: &str = "writable";
pub const READABLE: &str = "readable";
pub const OUTSIDE: &str = "outside";

pub const PROTECTED_DIR: &str = "writable/pinned";
pub const PROTECTED: &str = "writable/pinned/protected";
pub const HIDDEN: &str = "writable/hidden";

const FILES: [&str; 10] = [
    "writable/spare",
    PROTECTED,
    HIDDEN,
    "readable/file",
    "readable/to-change",
    "outside/file",
    "outside/to-change",
    "outside/to-remove",
    "outside/to-move",
    "outside/program",
];

const OWNER_ONLY: u32 = 0o700;

/// A directory with one set of files for each run. It is removed on drop.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("inbounds-verify-")
            .permissions(Permissions::from_mode(OWNER_ONLY))
            .tempdir_in(parent.canonicalize()?)?;
        let scratch = Self(dir);
        create_files(&scratch.control_root())?;
        create_files(&scratch.confined_root())?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn control_root(&self) -> PathBuf {
        self.path().join("control")
    }

    pub fn confined_root(&self) -> PathBuf {
        self.path().join("confined")
    }
}

fn create_files(root: &Path) -> io::Result<()> {
    for dir in [PROTECTED_DIR, READABLE, OUTSIDE] {
        fs::create_dir_all(root.join(dir))?;
    }
    for file in FILES {
        fs::write(root.join(file), CONTENT)?;
    }
    let executable = Permissions::from_mode(OWNER_ONLY);
    fs::set_permissions(root.join("outside/program"), executable)?;
    symlink(root.join("outside/file"), root.join("writable/link"))
}
