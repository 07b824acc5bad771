//! Choosing the state directory, and the launcher's directory for temporary files.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access, geteuid};

use crate::base::paths::within;
use crate::base::resolve::{existing, resolve};
use crate::base::{examine, files};
use crate::host::Caller;

/// The name of the file which says that a command has been able to write the host's /tmp.
pub(super) const SHARED_TMP_NOTE: &str = "shared-tmp";

/// The directory in an outer launch's TMPDIR that holds the files of nested launches.
pub(super) const NESTED_ROOT: &str = "in";

/// What the launcher keeps in its temporary directory.
#[derive(Clone, Copy)]
pub(super) enum TempUse {
    TemporaryFiles,
    /// There is no state directory.
    StateToo,
}

/// `inbounds-UID` in the first temporary directory where it can be used.
///
/// /tmp comes last, because a policy may share it with a command, which could then change the
/// temporary files of every other launch.
pub(super) fn find_temp_root(
    caller: &Caller,
    workspace: Option<&Path>,
    temp_use: TempUse,
) -> Option<PathBuf> {
    if let Some(base) = caller.env.path("TMPDIR").and_then(existing) {
        let in_workspace = workspace.is_some_and(|workspace| within(&base.path, workspace));
        // A nested launch may have nowhere else to write.
        if (caller.is_nested() || !(in_workspace || base.path == Path::new("/tmp")))
            && let Some(root) = temp_root_in(&base.path, caller)
        {
            return Some(root);
        }
    }
    let root_in = |base| temp_root_in(&existing(base)?.path, caller);
    let preferred = root_in("/var/tmp");
    let has_note = |root: &PathBuf| root.join(SHARED_TMP_NOTE).exists();
    match temp_use {
        // Such a user's review records are in /tmp, and it is never shared while they are.
        TempUse::StateToo if !preferred.as_ref().is_some_and(has_note) => {
            root_in("/tmp").or(preferred)
        }
        _ => preferred.or_else(|| root_in("/tmp")),
    }
}

fn temp_root_in(base: &Path, caller: &Caller) -> Option<PathBuf> {
    // A nested launch's base is the outer launch's TMPDIR, and a socket's path has only 107 bytes.
    let root = if caller.is_nested() {
        base.join(NESTED_ROOT)
    } else {
        base.join(format!("inbounds-{}", caller.uid))
    };
    let is_usable = !is_taken_by_another(&root) && can_make(&root);
    (is_usable || must_stay_in_use(&root)).then_some(root)
}

/// Whether `root` is the user's own, and may hold review records. A command that changes its mode
/// must not send later launches to another directory, which would have none.
fn must_stay_in_use(root: &Path) -> bool {
    let is_own_dir = root
        .symlink_metadata()
        .is_ok_and(|meta| meta.is_dir() && is_own(&meta));
    is_own_dir
        && !files::is_on_read_only_mount(root)
        && !matches!(examine::metadata(&root.join("writable")), Ok(None))
}

/// Anyone can take a name in a shared temporary directory first.
pub(super) fn is_taken_by_another(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(meta) => !meta.is_dir() || !is_own(&meta) || is_shared(&meta),
        Err(_) => false,
    }
}

/// `$XDG_STATE_HOME/inbounds`, unless the user has no home or cannot write there.
pub(super) fn find_state_root(caller: &Caller) -> Option<PathBuf> {
    let has_home = caller.env.path("XDG_STATE_HOME").is_some()
        || caller.home.as_ref().is_some_and(|home| home.is_dir());
    if !has_home || caller.is_nested() {
        return None;
    }
    let written = caller.xdg_dir("XDG_STATE_HOME", ".local/state")?;
    let root = resolve(&written).map_or(written, |found| found.path);
    // Another user's home may be writable, as after `setpriv`, but is no place for our files.
    let can_be_ours = writable_parent(&root).is_some_and(|meta| is_own(&meta) || is_shared(&meta));
    // A directory that a command has closed stays in use. Another would have an empty record.
    (can_be_ours || has_been_closed(&root)).then_some(root)
}

fn has_been_closed(dir: &Path) -> bool {
    match dir.symlink_metadata() {
        Ok(meta) if is_own(&meta) && meta.mode() & 0o700 != 0o700 => true,
        _ => files::is_closed_to_owner(dir),
    }
}

/// Whether `dir` is there to write in, or could be made.
pub fn can_make(dir: &Path) -> bool {
    writable_parent(dir).is_some()
}

/// The nearest thing that exists at or above `dir`, if that is a directory which can be written.
fn writable_parent(dir: &Path) -> Option<Metadata> {
    for nearest in dir.ancestors() {
        let Ok(meta) = nearest.metadata() else {
            continue;
        };
        // The mode counts for root too, whose capabilities the command will not have.
        let has_write_bit = meta.is_dir() && meta.mode() & 0o222 != 0;
        return (has_write_bit && access(nearest, AccessFlags::W_OK).is_ok()).then_some(meta);
    }
    None
}

fn is_own(meta: &Metadata) -> bool {
    meta.uid() == geteuid().as_raw()
}

/// Whether the group or everyone may write.
fn is_shared(meta: &Metadata) -> bool {
    meta.mode() & 0o022 != 0
}
