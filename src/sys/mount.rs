//! Single mount operations. The caller must be in a mount namespace of its own.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::unistd::{chroot, fchdir};

use super::descriptors::take_ownership;
use crate::base::files::{open_exact, path_to_open};

// The `libc` crate lacks these, which are the same on every architecture.
const OPEN_TREE_CLONE: libc::c_int = 0x01;
const MOVE_MOUNT_F_EMPTY_PATH: libc::c_int = 0x04;
const MOVE_MOUNT_T_EMPTY_PATH: libc::c_int = 0x40;
const MOUNT_ATTR_RDONLY: u64 = 0x01;

/// Act on the descriptor itself, and on every mount beneath it.
const WHOLE_TREE: libc::c_int = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;

/// The kernel's `struct mount_attr`.
#[derive(Default)]
#[repr(C)]
struct MountAttributes {
    set: u64,
    clear: u64,
    propagation: u64,
    user_namespace: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindMode {
    /// Each mount stays as writable as it was, and goes on receiving the host's later mounts.
    Unchanged,
    /// As writable as it was, but no later mount arrives, which could cover what is mounted in it.
    Fixed,
    /// No later mount arrives here either, since it would arrive writable.
    ReadOnly,
}

/// Mounts a copy of the tree at `source` on `target`.
pub fn bind(source: &File, target: &File, mode: BindMode) -> io::Result<()> {
    let tree = copy_tree(source, mode)?;
    attach(&tree, target)
}

/// Moves this process into a copy of the whole tree. It returns the original root, to which no path
/// leads any more.
pub fn switch_root(mode: BindMode) -> io::Result<File> {
    let original = open_exact(Path::new("/"))?;
    let copy = copy_tree(&original, mode)?;
    attach(&copy, &original)?;
    fchdir(&copy)?;
    chroot(".")?;
    Ok(original)
}

/// Mounts an empty file system on `dir`.
pub fn tmpfs(dir: &Path) -> io::Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("tmpfs"), dir, Some("tmpfs"), flags, Some("mode=1777"))?;
    Ok(())
}

/// Mounts on the directory `under` a read-only union of `over` and itself.
pub fn overlay(over: &File, under: &File) -> io::Result<()> {
    let [over, under] = [over, under].map(path_to_open);
    let flags = MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    // Where `xino` is on by default, each mount in a user namespace writes to the kernel's log.
    let options = format!("lowerdir={over}:{under},xino=off");
    let kind = Some("overlay");
    mount(kind, under.as_str(), kind, flags, Some(options.as_str()))?;
    Ok(())
}

/// Mounts a new, empty set of terminals on /dev/pts, if the host has that directory.
pub fn private_terminals() -> io::Result<()> {
    let dir = Path::new("/dev/pts");
    if dir.is_dir() {
        let flags = MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
        let options = "newinstance,ptmxmode=0666,mode=0600";
        mount(Some("devpts"), dir, Some("devpts"), flags, Some(options))?;
    }
    Ok(())
}

/// A detached copy of the mounts at and beneath `source`.
fn copy_tree(source: &File, mode: BindMode) -> io::Result<File> {
    let flags = OPEN_TREE_CLONE | libc::O_CLOEXEC | WHOLE_TREE;
    // SAFETY: the path is a C string, and the call returns a new descriptor.
    let tree = unsafe {
        let result = libc::syscall(libc::SYS_open_tree, source.as_raw_fd(), c"".as_ptr(), flags);
        take_ownership(result)?
    };
    let tree = File::from(tree);
    match mode {
        BindMode::Unchanged => {}
        BindMode::Fixed => make_private(&tree, 0)?,
        BindMode::ReadOnly => make_private(&tree, MOUNT_ATTR_RDONLY)?,
    }
    Ok(tree)
}

/// Cuts `tree` off from the host's later mounts, and gives it the attributes in `set`.
fn make_private(tree: &File, set: u64) -> io::Result<()> {
    let attributes = MountAttributes {
        set,
        propagation: libc::MS_PRIVATE,
        ..MountAttributes::default()
    };
    // SAFETY: the path is a C string, and `attributes` has the size that is passed.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            WHOLE_TREE,
            &raw const attributes,
            size_of::<MountAttributes>(),
        )
    };
    Errno::result(result)?;
    Ok(())
}

fn attach(tree: &File, target: &File) -> io::Result<()> {
    // SAFETY: both paths are C strings.
    let result = unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            tree.as_raw_fd(),
            c"".as_ptr(),
            target.as_raw_fd(),
            c"".as_ptr(),
            MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH,
        )
    };
    Errno::result(result)?;
    Ok(())
}
