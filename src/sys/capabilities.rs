//! Using root's capabilities, and giving them up.

use std::io;

use caps::{CapSet, Capability, CapsHashSet};
use nix::errno::Errno;
use nix::sys::prctl;

/// Whether this process can make mounts without a user namespace.
pub fn may_mount() -> bool {
    caps::has_cap(None, CapSet::Permitted, Capability::CAP_SYS_ADMIN).unwrap_or(false)
}

/// Puts the permitted capabilities into effect.
pub fn raise() -> io::Result<()> {
    let permitted = caps::read(None, CapSet::Permitted).map_err(io::Error::other)?;
    caps::set(None, CapSet::Effective, &permitted).map_err(io::Error::other)
}

/// Runs `action` with the rights of the caller, who was root before `--user`.
pub fn as_caller<T>(action: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let before = caps::read(None, CapSet::Effective).map_err(io::Error::other)?;
    raise()?;
    let result = action();
    caps::set(None, CapSet::Effective, &before).map_err(io::Error::other)?;
    result
}

/// Gives up every capability, for good.
pub fn drop_all() -> io::Result<()> {
    drop_all_but(None)
}

/// Gives up every capability but `kept`, which stays in effect.
pub fn drop_all_but(kept: Option<Capability>) -> io::Result<()> {
    // With no_new_privs not even root regains a capability by exec, whatever the bounding set.
    prctl::set_no_new_privs()?;
    let may_bound = caps::has_cap(None, CapSet::Permitted, Capability::CAP_SETPCAP);
    if may_bound.map_err(io::Error::other)? {
        raise()?;
        empty_bounding_set()?;
    }
    // Clearing these two also clears the effective and ambient sets.
    caps::clear(None, CapSet::Inheritable).map_err(io::Error::other)?;
    let Some(kept) = kept else {
        return caps::clear(None, CapSet::Permitted).map_err(io::Error::other);
    };
    let kept = CapsHashSet::from([kept]);
    caps::set(None, CapSet::Effective, &kept).map_err(io::Error::other)?;
    caps::set(None, CapSet::Permitted, &kept).map_err(io::Error::other)
}

/// Goes by number, to include capabilities that are newer than the `caps` crate.
fn empty_bounding_set() -> io::Result<()> {
    for capability in 0..64 as libc::c_ulong {
        // SAFETY: the call takes no pointer.
        let result = unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) };
        match Errno::result(result) {
            Ok(_) => {}
            // This is past the last capability that the kernel knows.
            Err(Errno::EINVAL) => break,
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}
