//! Becoming another user, and giving up every capability.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use caps::{CapSet, Capability};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::unistd::{self, Gid, Uid, User};

use crate::previous::error::{Context, Result, refuse};
use crate::previous::text::show;

/// Becomes the user that `--user` names, before anything is read on their behalf. Root's
/// capabilities stay permitted, but out of effect, until [`drop_all`].
pub fn become_user(wanted: &str, workspace: &Path) -> Result<()> {
    let (uid, gid) = identify(wanted, workspace)?;
    let account = User::from_uid(uid).ok().flatten();
    let gid = gid
        .or(account.as_ref().map(|account| account.gid))
        .unwrap_or(Gid::from_raw(uid.as_raw()));
    if uid == unistd::geteuid() && (wanted == "workspace" || gid == unistd::getegid()) {
        return Ok(());
    }
    if !unistd::geteuid().is_root() {
        refuse!(
            "--user '{}' needs root; start inbounds as root, or leave it out",
            show(wanted)
        );
    }
    let name = account
        .as_ref()
        .and_then(|account| std::ffi::CString::new(&*account.name).ok());
    let switch = || {
        name.map_or_else(
            || unistd::setgroups(&[]),
            |name| unistd::initgroups(&name, gid),
        )?;
        unistd::setresgid(gid, gid, gid)?;
        prctl::set_keepcaps(true)?;
        unistd::setresuid(uid, uid, uid)
    };
    switch().context(|| format!("cannot become uid {uid} (it takes CAP_SETUID and CAP_SETGID)"))?;

    let owns =
        |home: &std::path::PathBuf| home.metadata().is_ok_and(|meta| meta.uid() == uid.as_raw());
    let home = crate::previous::caller::path_var("HOME")
        .filter(owns)
        .or(account.as_ref().map(|account| account.dir.clone()));
    let name = account.map(|account| account.name.into());
    for (variable, value) in [("HOME", home), ("USER", name.clone()), ("LOGNAME", name)] {
        // SAFETY: there is no other thread to read the environment.
        unsafe {
            match value {
                Some(value) => std::env::set_var(variable, value),
                None => std::env::remove_var(variable),
            }
        }
    }
    Ok(())
}

fn identify(wanted: &str, workspace: &Path) -> Result<(Uid, Option<Gid>)> {
    if wanted == "workspace" {
        let meta = workspace
            .metadata()
            .context(|| format!("--user workspace: {}", show(workspace)))?;
        return Ok((meta.uid().into(), Some(meta.gid().into())));
    }
    // To the kernel, the largest id means "leave it as it is".
    let id = |text: &str| text.parse::<u32>().ok().filter(|&id| id != u32::MAX);
    let found = match wanted.split_once(':') {
        Some((uid, gid)) => id(uid)
            .zip(id(gid))
            .map(|(uid, gid)| (uid.into(), Some(gid.into()))),
        None => id(wanted)
            .map(Uid::from)
            .or_else(|| Some(User::from_name(wanted).ok()??.uid))
            .map(|uid| (uid, None)),
    };
    match found {
        Some(found) => Ok(found),
        None => refuse!(
            "--user '{}': there is no such user; give UID, UID:GID, a name or `workspace`",
            show(wanted)
        ),
    }
}

pub fn may_mount() -> bool {
    caps::has_cap(None, CapSet::Permitted, Capability::CAP_SYS_ADMIN).unwrap_or(false)
}

/// Puts the permitted capabilities into effect.
pub fn raise() -> io::Result<()> {
    let permitted = caps::read(None, CapSet::Permitted).map_err(io::Error::other)?;
    caps::set(None, CapSet::Effective, &permitted).map_err(io::Error::other)
}

/// Does something for the caller, who was root before `--user`.
pub fn as_caller<T>(action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let before = caps::read(None, CapSet::Effective).map_err(io::Error::other)?;
    raise()?;
    let result = action();
    caps::set(None, CapSet::Effective, &before).map_err(io::Error::other)?;
    result
}

pub fn drop_all() -> io::Result<()> {
    // With no_new_privs not even root regains a capability by exec, whatever the bounding set.
    prctl::set_no_new_privs()?;
    if caps::has_cap(None, CapSet::Permitted, Capability::CAP_SETPCAP).map_err(io::Error::other)? {
        raise()?;
        // By number, to include capabilities that are newer than the `caps` crate.
        for capability in 0..64 as libc::c_ulong {
            // SAFETY: no pointers.
            match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) })
            {
                Err(Errno::EINVAL) => break,
                dropped => dropped?,
            };
        }
    }
    // Clearing these also clears the effective and ambient sets.
    caps::clear(None, CapSet::Inheritable)
        .and_then(|()| caps::clear(None, CapSet::Permitted))
        .map_err(io::Error::other)
}
