//! Builds the command's view of the file system: a read-only copy of the host's, with the writable
//! grants bound back in.

use std::fs::{self as stdfs, File, FileTimes, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use nix::mount::{MsFlags, mount};
use nix::unistd::{chroot, fchdir};

use super::sys;
use crate::previous::error::{Context, Result};
use crate::previous::fs::{Resolved, open_exact, within};
use crate::previous::plan::mounts::{Cover, Layout};
use crate::previous::text::show;

pub fn apply(layout: &Layout) -> Result<()> {
    let failed = |path: &Path| format!("cannot mount {} (try --no-namespaces)", show(path));
    let terminal = terminal();
    let host = switch_root(layout.read_only).context(|| failed("/".as_ref()))?;
    for dir in &layout.private {
        tmpfs(dir)
            .and_then(|()| furnish(dir, layout))
            .context(|| failed(dir))?;
    }
    private_terminals(&host, terminal).context(|| failed("/dev/pts".as_ref()))?;
    for (target, writable) in &layout.binds {
        let bound = open_in(&host, target)
            .and_then(|source| bind(&source, &open_exact(&target.path)?, !writable));
        bound.context(|| failed(&target.path))?;
    }
    let mut scratch = Scratch { host, made: 0 };
    for (path, (target, cover)) in &layout.covers {
        put_cover(target, *cover, &mut scratch).context(|| failed(path))?;
    }
    Ok(())
}

/// One of each kind of call that `apply` makes.
pub fn rehearse() -> io::Result<()> {
    let host = switch_root(true)?;
    private_terminals(&host, None)?;
    tmpfs("/dev".as_ref())
}

/// Moves into a copy of the whole tree, and returns the original, which no path leads to any more.
fn switch_root(read_only: bool) -> io::Result<File> {
    let host = open_exact("/".as_ref())?;
    let copy = sys::clone_tree(&host)?;
    if read_only {
        sys::make_read_only(&copy)?;
    }
    sys::attach(&copy, &host)?;
    fchdir(&copy)?;
    chroot(".")?;
    Ok(host)
}

/// Opens what was checked, or a symlink itself, in the tree under `root`.
fn open_in(root: &File, target: &Resolved) -> io::Result<File> {
    let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let how = OpenHow::new()
        .flags(flags)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS | ResolveFlag::RESOLVE_IN_ROOT);
    let file = File::from(openat2(root, &target.path, how)?);
    target.same_as(&file)?;
    Ok(file)
}

fn bind(source: &File, onto: &File, read_only: bool) -> io::Result<()> {
    let tree = sys::clone_tree(source)?;
    if read_only {
        sys::make_read_only(&tree)?;
    }
    sys::attach(&tree, onto)
}

fn tmpfs(dir: &Path) -> io::Result<()> {
    Ok(mount(
        Some("tmpfs"),
        dir,
        Some("tmpfs"),
        MsFlags::MS_NOSUID | MsFlags::MS_NODEV,
        Some("mode=1777"),
    )?)
}

/// Makes the way to each grant in a private directory. That way is read-only, since a file saved
/// beside a grant would vanish without a word.
fn furnish(dir: &Path, layout: &Layout) -> io::Result<()> {
    let make_parent = |path: &Path| stdfs::create_dir_all(path.parent().unwrap_or(dir));
    for place in layout
        .carried
        .iter()
        .filter(|place| within(&place.path, dir))
    {
        if place.is_dir() || place.inode.is_none() {
            stdfs::create_dir_all(&place.path)?;
        } else {
            make_parent(&place.path)?;
            File::create(&place.path)?;
        }
    }
    for (link, target) in layout.links.iter().filter(|(link, _)| within(link, dir)) {
        make_parent(link)?;
        symlink(target, link)?;
    }
    for top in crate::previous::fs::children(dir)
        .iter()
        .filter(|top| !top.is_symlink() && top.is_dir())
    {
        let top = open_exact(top)?;
        bind(&top, &top, true)?;
    }
    Ok(())
}

/// The caller's terminal, if a standard descriptor is one.
fn terminal() -> Option<Resolved> {
    let standard = [
        io::stdin().is_terminal(),
        io::stdout().is_terminal(),
        io::stderr().is_terminal(),
    ];
    let link = PathBuf::from(format!(
        "/proc/self/fd/{}",
        standard.iter().position(|&is| is)?
    ));
    Some(Resolved::seen(
        link.read_link().ok()?,
        &link.metadata().ok()?,
    ))
}

/// A new set of terminals. The caller's own stays open, and `ttyname` finds it as /dev/console.
fn private_terminals(host: &File, own: Option<Resolved>) -> io::Result<()> {
    if Path::new("/dev/pts").is_dir() {
        let flags = MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
        mount(
            Some("devpts"),
            "/dev/pts",
            Some("devpts"),
            flags,
            Some("newinstance,ptmxmode=0666,mode=0600"),
        )?;
    }
    let own = own
        .filter(|own| own.path.starts_with("/dev/pts"))
        .and_then(|own| open_in(host, &own).ok());
    match own.and_then(|own| Some((own, open_exact("/dev/console".as_ref()).ok()?))) {
        Some((own, console)) => bind(&own, &console, true),
        None => Ok(()),
    }
}

fn put_cover(target: &Resolved, cover: Cover, scratch: &mut Scratch) -> io::Result<()> {
    let place = open_in(&open_exact("/".as_ref())?, target)?;
    let meta = place.metadata()?;
    let stand_in = match cover {
        Cover::Pin | Cover::ReadOnly => return bind(&place, &place, cover == Cover::ReadOnly),
        Cover::Hide if meta.is_dir() => scratch.make(0, |name| stdfs::create_dir(name))?,
        // With the original's size, time and executable bit, git sees no change to commit.
        Cover::Hide => scratch.make(meta.mode() & 0o100, |name| {
            let mask = File::create(name)?;
            mask.set_len(meta.len())?;
            mask.set_times(FileTimes::new().set_modified(meta.modified()?))
        })?,
        Cover::Reown => scratch.make(0o444, |name| {
            File::create(name)?.write_all(&target.read(1 << 20)?)
        })?,
    };
    bind(&stand_in, &place, true)
}

/// A file system for masks and copies, mounted in the original tree, where the command cannot go.
struct Scratch {
    host: File,
    made: usize,
}

impl Scratch {
    fn make(
        &mut self,
        mode: u32,
        create: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<File> {
        fchdir(&self.host)?;
        if self.made == 0 {
            tmpfs("dev".as_ref())?;
        }
        self.made += 1;
        let name = PathBuf::from(format!("dev/{}", self.made));
        create(&name)?;
        stdfs::set_permissions(&name, Permissions::from_mode(mode))?;
        open_in(&self.host, &Resolved::planned(name))
    }
}
