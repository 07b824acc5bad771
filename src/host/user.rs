//! `--user`: becoming another user before anything is read on that user's behalf.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::prctl;
use nix::unistd::{self, Gid, Uid, User};

use super::{Caller, CallerError, PathError};
use crate::base::os_text::OsText;
use crate::model::Options;
use crate::sys::process::replace_variable;

/// The value of `--user` that means the owner of the workspace.
const WORKSPACE_OWNER: &str = "workspace";

#[derive(Debug, thiserror::Error)]
pub enum UserError {
    #[error("--user '{0}': there is no such user; give UID, UID:GID, a name or `workspace`")]
    Unknown(OsText),
    #[error("--user '{0}' needs root; start inbounds as root, or leave it out")]
    NeedsRoot(OsText),
    #[error("--user workspace: {path}: {cause}")]
    Workspace { path: OsText, cause: io::Error },
    #[error("cannot become uid {uid} (it takes CAP_SETUID and CAP_SETGID): {cause}")]
    Switch { uid: Uid, cause: Errno },
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Caller(#[from] CallerError),
}

/// Becomes the user that `--user` names, if any, and returns the caller as that user.
///
/// Root's capabilities stay permitted, but out of effect, until the sandbox drops them.
pub fn switch(caller: Caller, options: &Options) -> Result<Caller, UserError> {
    let Some(wanted) = options.user.as_deref() else {
        return Ok(caller);
    };
    let workspace = options.cwd.as_deref().unwrap_or(Path::new("."));
    let (uid, gid) = identify(wanted, &caller.absolute("--cwd", workspace)?)?;
    let account = User::from_uid(uid).ok().flatten();
    let gid = match (gid, &account) {
        (Some(gid), _) => gid,
        (None, Some(account)) => account.gid,
        (None, None) => Gid::from_raw(uid.as_raw()),
    };

    let group_will_do = wanted == WORKSPACE_OWNER || gid == unistd::getegid();
    if uid == caller.uid && group_will_do {
        return Ok(caller);
    }
    if !caller.uid.is_root() {
        return Err(UserError::NeedsRoot(wanted.into()));
    }
    set_ids(uid, gid, account.as_ref()).map_err(|cause| UserError::Switch { uid, cause })?;

    let home = new_home(&caller, uid, account.as_ref());
    let name = account.as_ref().map(|account| OsStr::new(&account.name));
    replace_variable("HOME", home.as_deref().map(Path::as_os_str));
    replace_variable("USER", name);
    replace_variable("LOGNAME", name);
    Ok(Caller::read()?)
}

fn identify(wanted: &str, workspace: &Path) -> Result<(Uid, Option<Gid>), UserError> {
    if wanted == WORKSPACE_OWNER {
        let meta = workspace.metadata().map_err(|cause| UserError::Workspace {
            path: workspace.into(),
            cause,
        })?;
        return Ok((meta.uid().into(), Some(meta.gid().into())));
    }
    if let Some((uid, gid)) = wanted.split_once(':') {
        if let (Some(uid), Some(gid)) = (parse_id(uid), parse_id(gid)) {
            return Ok((uid.into(), Some(gid.into())));
        }
    } else if let Some(uid) = parse_id(wanted) {
        return Ok((uid.into(), None));
    } else if let Ok(Some(account)) = User::from_name(wanted) {
        return Ok((account.uid, None));
    }
    Err(UserError::Unknown(wanted.into()))
}

/// To the kernel, the largest id means "leave it as it is", so that one is no id.
fn parse_id(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&id| id != u32::MAX)
}

fn set_ids(uid: Uid, gid: Gid, account: Option<&User>) -> nix::Result<()> {
    match account.map(|account| CString::new(account.name.as_str())) {
        Some(Ok(name)) => unistd::initgroups(&name, gid)?,
        _ => unistd::setgroups(&[])?,
    }
    unistd::setresgid(gid, gid, gid)?;
    prctl::set_keepcaps(true)?;
    unistd::setresuid(uid, uid, uid)
}

/// `$HOME` stays if the new user owns it. Otherwise it becomes the account's home.
fn new_home(caller: &Caller, uid: Uid, account: Option<&User>) -> Option<PathBuf> {
    if let Some(home) = caller.env.path("HOME")
        && let Ok(meta) = home.metadata()
        && meta.uid() == uid.as_raw()
    {
        return Some(home.to_owned());
    }
    Some(account?.dir.clone())
}
