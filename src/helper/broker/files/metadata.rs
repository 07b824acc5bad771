//! Changing modes, owners, times and extended attributes. Landlock has no say in these calls, so
//! none of them ever goes ahead.

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{FchmodatFlags, SFlag, UtimensatFlags, fchmodat, utimensat};
use nix::unistd::fchownat;

use super::arguments::{Change, MetadataCall};
use crate::helper::broker::call::Call;
use crate::helper::broker::lookup::{Held, is_kind};
use crate::helper::broker::{DONE, Outcome};
use crate::model::Guarantee;
use crate::sys::on_behalf;

pub fn change(call: &Call, asked: MetadataCall) -> Outcome {
    let file = asked.subject.open(call)?;
    if !is_allowed(call, &file)? {
        return Err(Errno::EACCES);
    }
    call.check_still_waiting()?;

    let alias = file.alias();
    let path = alias.as_str();
    match asked.change {
        // Older kernels would change a mode that means nothing.
        Change::Mode(_) if is_kind(&file.stat()?, SFlag::S_IFLNK) => Err(Errno::EOPNOTSUPP),
        Change::Mode(mode) => fchmodat(AT_FDCWD, path, mode, FchmodatFlags::FollowSymlink),
        Change::Owner(user, group) => {
            let (user, group) = (Some(user.into()), Some(group.into()));
            fchownat(AT_FDCWD, path, user, group, AtFlags::empty())
        }
        Change::Times([accessed, changed]) => {
            let through_alias = UtimensatFlags::FollowSymlink;
            utimensat(AT_FDCWD, path, &accessed, &changed, through_alias)
        }
        Change::SetAttribute(name, value, flags) => {
            on_behalf::set_attribute(path, &name, &value, flags)
        }
        Change::RemoveAttribute(name) => on_behalf::remove_attribute(path, &name),
    }?;
    DONE
}

fn is_allowed(call: &Call, file: &Held) -> nix::Result<bool> {
    let place = file.place()?;
    let is_within_bounds = call.layer.bounds().all(|bounds| {
        let is_granted = !bounds.holds(Guarantee::Metadata) || bounds.grants_writing(&place);
        is_granted && !bounds.protects(&place)
    });
    if is_within_bounds {
        return Ok(true);
    }
    // A pipe, a socket pair and a file in memory have no name that another program could open.
    let found = file.stat()?;
    let is_channel = is_kind(&found, SFlag::S_IFIFO) || is_kind(&found, SFlag::S_IFSOCK);
    let is_unlinked = is_kind(&found, SFlag::S_IFREG) && found.st_nlink == 0;
    Ok((is_channel && place.is_relative()) || is_unlinked)
}
