//! Making, removing and moving files for the command, where Landlock does not let it.
//!
//! Refusing is left to Landlock, so a mistake in deciding that a call needs no help opens nothing.

use std::ffi::OsString;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, RenameFlags, renameat2};
use nix::sys::stat::{Mode, SFlag, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, truncate, unlinkat};

use super::access::{
    is_withheld, leads_to_protected, may_change, may_make_file, may_write, mode_in,
};
use super::arguments::{Subject, WriteCall};
use super::open;
use crate::helper::broker::call::Call;
use crate::helper::broker::lookup::{Entry, Held, Lookup, Named};
use crate::helper::broker::{DONE, Outcome, reach};

/// Something that has been checked, and is ready to be done.
pub type Action<'a> = Box<dyn FnOnce() -> Outcome + 'a>;
/// `None` if the broker has nothing to do for the call, or must not do it.
pub type Prepared<'a> = nix::Result<Option<Action<'a>>>;

pub fn prepare<'a>(call: &'a Call, write: WriteCall, does_writes: bool) -> Prepared<'a> {
    match write {
        WriteCall::Rename(from, to, flags) => rename(call, &from, &to, flags, does_writes),
        WriteCall::Link(from, to) => link(call, &from, &to),
        WriteCall::Open(named, flags, mode) => open::prepare(call, &named, flags, mode),
        WriteCall::MakeDir(named, mode) => make_dir(call, &named, mode),
        WriteCall::MakeNode(named, mode) => make_node(call, &named, mode),
        WriteCall::Symlink(text, named) => symlink(call, text, &named),
        WriteCall::Remove(named, flags) => remove(call, &named, flags),
        WriteCall::Truncate(subject, length) => set_length(call, &subject, length),
    }
}

fn acting<'a>(
    call: &'a Call,
    action: impl FnOnce() -> nix::Result<()> + Send + 'a,
) -> Prepared<'a> {
    Ok(Some(Box::new(move || call.act(action).and(DONE))))
}

/// No socket may be brought within the reach of a launch around the caller.
fn moving<'a>(
    call: &'a Call,
    may_move_socket: bool,
    action: impl FnOnce() -> nix::Result<()> + Send + 'a,
) -> Prepared<'a> {
    if !may_move_socket {
        return acting(call, action);
    }
    let reaches = call.layer.bounds().flat_map(|bounds| &bounds.reach);
    acting(call, move || reach::within(reaches, action))
}

/// Programs such as `mv` take this error as the sign to copy instead.
fn as_between_file_systems<'a>() -> Prepared<'a> {
    Ok(Some(Box::new(|| Err(Errno::EXDEV))))
}

/// The entry, if the caller may change it and cannot do so by itself.
fn entry_to_change(call: &Call, named: &Named) -> nix::Result<Option<Entry>> {
    let entry = Lookup::new(call).entry(named)?;
    let is_for_broker = is_withheld(call, &entry.dir_place) && may_change(call, &entry);
    Ok(is_for_broker.then_some(entry))
}

fn make_dir<'a>(call: &'a Call, named: &Named, mode: Mode) -> Prepared<'a> {
    let Some(Entry { dir, name, .. }) = entry_to_change(call, named)? else {
        return Ok(None);
    };
    let mode = mode_in(call, &dir, mode)?;
    acting(call, move || mkdirat(dir, &*name, mode))
}

fn make_node<'a>(call: &'a Call, named: &Named, mode: libc::mode_t) -> Prepared<'a> {
    let kind = SFlag::from_bits_retain(mode & libc::S_IFMT);
    let is_device = kind == SFlag::S_IFCHR || kind == SFlag::S_IFBLK;
    let entry = entry_to_change(call, named)?.filter(|entry| may_make_file(call, entry));
    let Some(Entry { dir, name, .. }) = entry.filter(|_| !is_device) else {
        return Ok(None);
    };
    let mode = mode_in(call, &dir, Mode::from_bits_truncate(mode))?;
    acting(call, move || mknodat(dir, &*name, kind, mode, 0))
}

fn symlink<'a>(call: &'a Call, text: OsString, named: &Named) -> Prepared<'a> {
    match entry_to_change(call, named)? {
        Some(entry) if may_make_file(call, &entry) => {
            acting(call, move || symlinkat(&*text, entry.dir, &*entry.name))
        }
        _ => Ok(None),
    }
}

fn remove<'a>(call: &'a Call, named: &Named, flags: libc::c_int) -> Prepared<'a> {
    let kind = match flags {
        0 => UnlinkatFlags::NoRemoveDir,
        libc::AT_REMOVEDIR => UnlinkatFlags::RemoveDir,
        _ => return Ok(None),
    };
    let Some(Entry { dir, name, .. }) = entry_to_change(call, named)? else {
        return Ok(None);
    };
    acting(call, move || unlinkat(dir, &*name, kind))
}

fn set_length<'a>(call: &'a Call, subject: &Subject, length: i64) -> Prepared<'a> {
    let file = subject.open(call)?;
    let place = file.place()?;
    if !is_withheld(call, &place) || !may_write(call, &place) {
        return Ok(None);
    }
    acting(call, move || truncate(file.alias().as_str(), length))
}

fn rename<'a>(
    call: &'a Call,
    from: &Named,
    to: &Named,
    flags: u32,
    does_writes: bool,
) -> Prepared<'a> {
    let known = RenameFlags::RENAME_NOREPLACE | RenameFlags::RENAME_EXCHANGE;
    let flags = RenameFlags::from_bits_retain(flags);
    if !known.contains(flags) {
        return Ok(None);
    }
    let from = Lookup::new(call).entry(from)?;
    let moves_socket = || {
        from.dir
            .child(&from.name)
            .is_ok_and(|file| file.is_socket())
    };
    if !does_writes && !moves_socket() {
        return Ok(None);
    }
    let to = Lookup::new(call).entry(to)?;
    let needs_help = is_withheld(call, &from.dir_place) || is_withheld(call, &to.dir_place);
    if !(needs_help || moves_socket()) || !may_change(call, &from) || !may_change(call, &to) {
        return Ok(None);
    }
    if leads_to_protected(call, &from.place) {
        return Ok(None);
    }
    // What is moved is not looked at, since it could be exchanged for something else.
    if leads_to_protected(call, &to.place) {
        return as_between_file_systems();
    }
    let changes_dir = from.dir.id()? != to.dir.id()?;
    moving(call, changes_dir, move || {
        renameat2(from.dir, &*from.name, to.dir, &*to.name, flags)
    })
}

/// Whether `file` would have a name in the shared cache and one outside it, so that another worktree
/// could edit it. pnpm uses the cache only if it can link an empty file into it.
fn would_link_worktrees(call: &Call, file: &Held, from: &Path, to: &Path) -> bool {
    let is_empty = || file.stat().is_ok_and(|found| found.st_size == 0);
    call.layer
        .bounds()
        .any(|bounds| match (bounds.shares(from), bounds.shares(to)) {
            (true, false) => true,
            (false, true) => !is_empty(),
            _ => false,
        })
}

fn link<'a>(call: &'a Call, from: &Subject, to: &Named) -> Prepared<'a> {
    let file = from.open(call)?;
    let place = file.place()?;
    let to = Lookup::new(call).entry(to)?;
    if would_link_worktrees(call, &file, &place, &to.place) {
        return as_between_file_systems();
    }
    let needs_help = is_withheld(call, &place) || is_withheld(call, &to.dir_place);
    if !needs_help && !file.is_socket() {
        return Ok(None);
    }
    // A second name would outlast the grant or the protection of the first.
    let from_dir = place.parent().unwrap_or(&place);
    if !may_write(call, from_dir) || !may_write(call, &place) || !may_change(call, &to) {
        return Ok(None);
    }
    if leads_to_protected(call, &to.place) {
        return as_between_file_systems();
    }
    moving(call, file.is_socket(), move || {
        let through_alias = AtFlags::AT_SYMLINK_FOLLOW;
        linkat(AT_FDCWD, &*file.alias(), to.dir, &*to.name, through_alias)
    })
}
