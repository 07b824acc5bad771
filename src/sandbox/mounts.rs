//! Builds the command's view of the file system: a read-only copy of the host's, with the writable
//! grants mounted back in, and the protected paths covered.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::unix::fs::symlink;
use std::path::Path;

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

use super::scratch::Scratch;
use super::{SandboxError, covers};
use crate::base::files::{SMALL_FILE, open_exact};
use crate::base::paths::within;
use crate::base::resolve::{Resolved, is_change};
use crate::plan::mounts::{Bind, MountKind, MountPlan, Overlay};
use crate::sys::mount::{self, BindMode};

/// Without `has_kept_dir`, the plan's kept directory could not be made.
pub fn apply(plan: &MountPlan, has_kept_dir: bool) -> Result<(), SandboxError> {
    let terminal = callers_terminal();
    let host_root = mount::switch_root(plan.root_mode).map_err(failed_at("/"))?;
    for dir in &plan.replaced_dirs {
        let kept = plan
            .kept
            .as_ref()
            .filter(|kept| has_kept_dir && kept.replaces == *dir);
        let replaced = match kept {
            Some(kept) => mount_kept_dir(&host_root, &kept.dir, dir),
            None => mount::tmpfs(dir),
        };
        replaced
            .and_then(|()| make_ways_in(dir, plan))
            .map_err(failed_at(dir))?;
    }
    replace_terminals(&host_root, terminal).map_err(failed_at("/dev/pts"))?;
    let mut scratch = Scratch::new(&host_root);
    for (dir, cover) in &plan.covers {
        covers::mount(dir, cover, plan, &mut scratch).map_err(failed_at(dir))?;
    }
    for bind in &plan.binds {
        match bind
            .target
            .despite_saving(|| bind_from_host(&host_root, bind))
        {
            Err(error) if bind.may_vanish && is_change(&error) => {}
            mounted => mounted.map_err(failed_at(&bind.target.path))?,
        }
    }
    for (path, overlay) in &plan.overlays {
        match overlay
            .target
            .despite_saving(|| mount_overlay(overlay, &mut scratch))
        {
            Err(error) if overlay.may_vanish && error.kind() == io::ErrorKind::NotFound => {}
            mounted => mounted.map_err(failed_at(path))?,
        }
    }
    Ok(())
}

fn failed_at(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> SandboxError {
    move |cause| {
        let path = path.as_ref().into();
        if is_change(&cause) {
            return SandboxError::Changed(path);
        }
        SandboxError::Mount { path, cause }
    }
}

/// Opens what was checked, or a symlink itself, in the tree under `root`.
pub(super) fn open_under(root: &File, target: &Resolved) -> io::Result<File> {
    let how = OpenHow::new()
        .flags(OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS | ResolveFlag::RESOLVE_IN_ROOT);
    let file = File::from(openat2(root, &target.path, how)?);
    target.confirm(&file)?;
    Ok(file)
}

fn bind_from_host(host_root: &File, bind: &Bind) -> io::Result<()> {
    let source = open_under(host_root, &bind.target)?;
    mount::bind(&source, &open_exact(&bind.target.path)?, bind.mode)
}

fn mount_kept_dir(host_root: &File, kept: &Path, dir: &Path) -> io::Result<()> {
    let source = open_under(host_root, &Resolved::unchecked(kept))?;
    mount::bind(&source, &open_exact(dir)?, BindMode::Unchanged)
}

/// Makes the way to each grant in a directory that has been replaced with an empty one.
fn make_ways_in(dir: &Path, plan: &MountPlan) -> io::Result<()> {
    create_mount_points(dir, plan)?;
    // That way is read-only, since a file saved beside a grant would vanish without a word.
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            let top = open_exact(&entry.path())?;
            mount::bind(&top, &top, BindMode::ReadOnly)?;
        }
    }
    Ok(())
}

fn create_mount_points(dir: &Path, plan: &MountPlan) -> io::Result<()> {
    for point in plan
        .mount_points
        .iter()
        .filter(|point| within(&point.path, dir))
    {
        if point.is_dir() || !point.exists() {
            fs::create_dir_all(&point.path)?;
        } else {
            fs::create_dir_all(point.path.parent().unwrap_or(dir))?;
            File::create(&point.path)?;
        }
    }
    for link in plan.links.iter().filter(|link| within(&link.path, dir)) {
        fs::create_dir_all(link.path.parent().unwrap_or(dir))?;
        symlink(&link.target, &link.path)?;
    }
    Ok(())
}

/// The caller's pseudo-terminal, if a standard descriptor is one.
fn callers_terminal() -> Option<Resolved> {
    let link = Path::new(if io::stdin().is_terminal() {
        "/proc/self/fd/0"
    } else if io::stdout().is_terminal() {
        "/proc/self/fd/1"
    } else if io::stderr().is_terminal() {
        "/proc/self/fd/2"
    } else {
        return None;
    });
    let terminal = Resolved::seen(link.read_link().ok()?, &link.metadata().ok()?);
    terminal.path.starts_with("/dev/pts").then_some(terminal)
}

/// Mounts a new set of terminals. The caller's own stays open, and `ttyname` finds it as
/// /dev/console.
fn replace_terminals(host_root: &File, callers: Option<Resolved>) -> io::Result<()> {
    mount::private_terminals()?;
    if let Some(callers) = callers
        && let Ok(terminal) = open_under(host_root, &callers)
        && let Ok(console) = open_exact(Path::new("/dev/console"))
    {
        mount::bind(&terminal, &console, BindMode::ReadOnly)?;
    }
    Ok(())
}

fn mount_overlay(overlay: &Overlay, scratch: &mut Scratch) -> io::Result<()> {
    let place = open_under(&open_exact(Path::new("/"))?, &overlay.target)?;
    match &overlay.kind {
        MountKind::Pin => mount::bind(&place, &place, BindMode::Fixed),
        MountKind::ReadOnly => mount::bind(&place, &place, BindMode::ReadOnly),
        MountKind::Hide => {
            let mask = scratch.mask_for(&place.metadata()?)?;
            mount::bind(&mask, &place, BindMode::ReadOnly)
        }
        MountKind::Reown => {
            let copy = scratch.file_with(&overlay.target.read(SMALL_FILE)?)?;
            mount::bind(&copy, &place, BindMode::ReadOnly)
        }
        MountKind::PrivateView(view) => mount_private_view(view, &place, scratch),
        MountKind::Substitute(contents) => {
            mount::bind(&scratch.file_with(contents)?, &place, BindMode::ReadOnly)
        }
        MountKind::StandIn { launcher, moved_to } => {
            mount::bind(&place, &open_exact(moved_to)?, BindMode::ReadOnly)?;
            mount::bind(&scratch.link_to(launcher)?, &place, BindMode::ReadOnly)
        }
        MountKind::Redirect(to) => match Resolved::unless_link(to.clone()) {
            Some(dir) if dir.is_dir() => mount::bind(&dir.reopen()?, &place, BindMode::Unchanged),
            // Another command has just removed it. The original must not get the rule in its place.
            _ => mount::bind(&scratch.empty_dir()?, &place, BindMode::ReadOnly),
        },
    }
}

/// A file is covered with a symlink, so that a program can save the view by renaming a new file over
/// it. If a command has put something else where the view should be, the original is read-only.
fn mount_private_view(view: &Path, place: &File, scratch: &mut Scratch) -> io::Result<()> {
    let kind = place.metadata()?.file_type();
    let is_same_kind = |found: &File| found.metadata().is_ok_and(|meta| meta.file_type() == kind);
    match open_exact(view).ok().filter(is_same_kind) {
        Some(dir) if kind.is_dir() => mount::bind(&dir, place, BindMode::Unchanged),
        Some(_) if kind.is_file() => {
            mount::bind(&scratch.link_to(view)?, place, BindMode::ReadOnly)
        }
        _ => mount::bind(place, place, BindMode::ReadOnly),
    }
}
