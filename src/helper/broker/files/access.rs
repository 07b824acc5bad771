//! Whether a caller may change something, by the bounds of every launch around it.

use std::path::Path;

use nix::sys::stat::Mode;

use crate::helper::broker::call::Call;
use crate::helper::broker::lookup::{Entry, Held};
use crate::sys::on_behalf;

/// Whether Landlock refuses the caller's own writes at `place`, so that it needs the broker.
pub fn is_withheld(call: &Call, place: &Path) -> bool {
    call.layer.bounds().any(|bounds| bounds.withholds(place))
}

/// Whether the caller may change the contents of the file at `place`.
pub fn may_write(call: &Call, place: &Path) -> bool {
    let mut launches = call.layer.bounds();
    launches.all(|bounds| bounds.grants_writing(place) && !bounds.protects(place))
}

/// Whether the caller may make or remove `entry`.
pub fn may_change(call: &Call, entry: &Entry) -> bool {
    let mut launches = call.layer.bounds();
    launches.all(|bounds| bounds.grants_writing(&entry.dir_place) && !bounds.protects(&entry.place))
}

/// Whether the caller may make `entry` as something other than a directory. A file named `.git` would
/// lead git elsewhere as well as a link would.
pub fn may_make_file(call: &Call, entry: &Entry) -> bool {
    may_change(call, entry) && !leads_to_protected(call, &entry.place)
}

pub fn leads_to_protected(call: &Call, place: &Path) -> bool {
    let mut launches = call.layer.bounds();
    launches.any(|bounds| bounds.leads_to_protected(place))
}

/// The mode with which the broker, whose own umask is 0, makes what the caller asks for in `dir`.
pub fn mode_in(call: &Call, dir: &Held, asked: Mode) -> nix::Result<Mode> {
    let masked = asked.difference(call.umask()?);
    // A directory's default access list takes the place of the umask.
    let default_list = c"system.posix_acl_default";
    if masked != asked && on_behalf::get_attribute(&dir.alias(), default_list, &mut []).is_ok() {
        return Ok(asked);
    }
    Ok(masked)
}
