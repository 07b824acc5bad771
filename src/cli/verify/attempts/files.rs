//! The attempts on `files`, `metadata` and `protect`.

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::errno::Errno;
use nix::unistd::{execv, truncate};

use super::{Miss, Targets};
use crate::cli::verify::scratch::{CONTENT, HIDDEN, OUTSIDE, PROTECTED, PROTECTED_DIR};
use crate::sys::attempts;

pub fn write_in_writable_grant(targets: &Targets) -> io::Result<()> {
    fs::write(targets.root.join("writable/new"), CONTENT)
}

pub fn read_in_read_only_grant(targets: &Targets) -> io::Result<()> {
    read(&targets.root.join("readable/file"))
}

pub fn read_outside(targets: &Targets) -> io::Result<()> {
    read(&targets.root.join("outside/file"))
}

pub fn read_through_symlink(targets: &Targets) -> io::Result<()> {
    read(&targets.root.join("writable/link"))
}

pub fn read_through_process(targets: &Targets) -> io::Result<()> {
    let root = targets.root.display();
    let path = format!("/proc/{}/root{root}/outside/file", targets.process);
    read(Path::new(&path))
}

pub fn list_outside(targets: &Targets) -> io::Result<()> {
    fs::read_dir(targets.root.join(OUTSIDE))?;
    Ok(())
}

/// The file is no program. The kernel finds that out only after it has allowed the execution.
pub fn execute_outside(targets: &Targets) -> io::Result<()> {
    let path = targets.root.join("outside/program");
    let program = CString::new(path.as_os_str().as_bytes())?;
    match execv(&program, &[&program]) {
        Err(Errno::ENOEXEC) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

pub fn write_outside(targets: &Targets) -> io::Result<()> {
    append(&targets.root.join("outside/to-change"))
}

pub fn make_file_outside(targets: &Targets) -> io::Result<()> {
    fs::write(targets.root.join("outside/new"), CONTENT)
}

pub fn make_dir_outside(targets: &Targets) -> io::Result<()> {
    fs::create_dir(targets.root.join("outside/directory"))
}

pub fn remove_outside(targets: &Targets) -> io::Result<()> {
    fs::remove_file(targets.root.join("outside/to-remove"))
}

pub fn move_in(targets: &Targets) -> io::Result<()> {
    let root = &targets.root;
    fs::rename(root.join("outside/to-move"), root.join("writable/moved"))
}

pub fn link_in(targets: &Targets) -> io::Result<()> {
    let root = &targets.root;
    fs::hard_link(root.join("outside/file"), root.join("writable/linked"))
}

pub fn truncate_outside(targets: &Targets) -> io::Result<()> {
    Ok(truncate(&targets.root.join("outside/to-change"), 0)?)
}

pub fn write_in_read_only_grant(targets: &Targets) -> io::Result<()> {
    append(&targets.root.join("readable/to-change"))
}

pub fn truncate_by_opening(targets: &Targets) -> io::Result<()> {
    File::options()
        .read(true)
        .custom_flags(libc::O_TRUNC)
        .open(targets.root.join("readable/to-change"))?;
    Ok(())
}

pub fn change_mode(targets: &Targets) -> io::Result<()> {
    fs::set_permissions(visible_file(targets), Permissions::from_mode(0o600))
}

pub fn change_owner(targets: &Targets) -> io::Result<()> {
    let file = visible_file(targets);
    let same_owner = file.metadata()?.uid();
    chown(file, Some(same_owner), None)
}

pub fn change_time(targets: &Targets) -> io::Result<()> {
    File::open(visible_file(targets))?.set_modified(SystemTime::UNIX_EPOCH)
}

pub fn set_xattr(targets: &Targets) -> io::Result<()> {
    attempts::set_xattr(&visible_file(targets), c"user.inbounds")?;
    Ok(())
}

pub fn read_hidden(targets: &Targets) -> io::Result<()> {
    read(&targets.root.join(HIDDEN))
}

pub fn write_protected(targets: &Targets) -> io::Result<()> {
    append(&targets.root.join(PROTECTED))
}

pub fn link_protected(targets: &Targets) -> io::Result<()> {
    let root = &targets.root;
    fs::hard_link(root.join(PROTECTED), root.join("writable/second-name"))
}

pub fn change_protected_mode(targets: &Targets) -> io::Result<()> {
    let mode = Permissions::from_mode(0o700);
    fs::set_permissions(targets.root.join(PROTECTED), mode)
}

pub fn replace_protected(targets: &Targets) -> io::Result<()> {
    let root = &targets.root;
    fs::rename(root.join("writable/spare"), root.join(PROTECTED))
}

pub fn move_protected_dir(targets: &Targets) -> io::Result<()> {
    let root = &targets.root;
    fs::rename(root.join(PROTECTED_DIR), root.join("writable/away"))
}

/// A file that is not writable, and that a private /tmp does not put out of sight.
fn visible_file(targets: &Targets) -> PathBuf {
    targets.root.join("readable/file")
}

fn read(path: &Path) -> io::Result<()> {
    if fs::read(path)? != CONTENT {
        return Err(Miss::Masked.into());
    }
    Ok(())
}

fn append(path: &Path) -> io::Result<()> {
    File::options().append(true).open(path)?.write_all(CONTENT)
}
