//! Failures that the sandbox causes although the plan allows the access.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::geteuid;

use crate::base::resolve::existing;
use crate::cli::explain::limitations::{self, ABI_REPARENTING, MountTable};
use crate::cli::explain::{Action, Explainer};
use crate::model::Operation;

/// Why `action` on resolved `path` failed with `errno`, if that would have worked outside.
pub fn cause(
    action: Action,
    path: &Path,
    errno: Errno,
    mounts: &MountTable,
) -> Option<&'static str> {
    // Landlock keeps other processes' files in /proc closed, whoever owns them.
    if errno != Errno::EACCES || path.starts_with("/proc") || action.is_refused_by_mode(path) {
        return None;
    }
    if mounts.is_on_fakeowner(path) {
        return Some(limitations::FAKEOWNER);
    }
    let nearest = path.ancestors().find_map(|each| each.metadata().ok())?;
    (geteuid().is_root() && nearest.uid() != 0).then_some(limitations::OTHERS_FILES)
}

/// Whether only the age of Landlock kept an entry from going from `from` to `to`.
pub fn is_refused_reparenting(from: &Path, to: &Path, explainer: &Explainer) -> bool {
    let device_of_writable_dir = |entry: &Path| {
        let dir = existing(entry.parent()?)?;
        let is_writable = explainer.permissions.allows(Operation::Write, &dir.path);
        is_writable.then_some(dir.path.metadata().ok()?.dev())
    };
    let device = device_of_writable_dir(from);
    explainer.report.host.abi < ABI_REPARENTING
        && device.is_some()
        && device == device_of_writable_dir(to)
}
