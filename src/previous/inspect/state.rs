//! `inbounds state`.

use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::previous::caller::Caller;
use crate::previous::cli::StateAction;
use crate::previous::error::{Context, Result};
use crate::previous::fs;
use crate::previous::store::Store;
use crate::previous::text::show;

pub fn run(action: &StateAction) -> Result<String> {
    let caller = Caller::find()?;
    let any = Store::find(&caller, None);
    let dirs = any
        .root
        .iter()
        .flat_map(|root| fs::children(&root.join("workspaces")));
    let mut stores: Vec<_> = dirs
        .map(|dir| any.of_workspace(show(dir.file_name().unwrap_or_default())))
        .collect();
    if let StateAction::Clear { cwd, all: false } = action {
        // The workspace itself may be gone.
        let path = caller.absolute("--cwd", cwd.as_deref().unwrap_or(".".as_ref()))?;
        let wanted = Store::find(
            &caller,
            Some(&fs::resolve(&path).context(|| show(&path))?.path),
        );
        stores.retain(|store| store.id == wanted.id);
    }
    let mut lines = String::new();
    for store in stores {
        let Some(dir) = store.dir() else { continue };
        let name = Some(show(store.workspace()))
            .filter(|name| !name.is_empty())
            .unwrap_or("(probes)".into());
        let temps = [store.temp(), store.for_read_only().temp()]
            .into_iter()
            .flatten();
        let parts = ["cache", "state", "read-only", "given"]
            .into_iter()
            .map(|part| dir.join(part))
            .chain(temps);
        let parts = parts.chain(store.refused_logs().into_iter().flatten());
        let (clear, mut bytes) = (matches!(action, StateAction::Clear { .. }), 0);
        for part in parts.filter(|part| part.symlink_metadata().is_ok()) {
            bytes += size(&part, clear);
            if clear {
                let removed = if part.is_dir() {
                    std::fs::remove_dir_all(&part)
                } else {
                    std::fs::remove_file(&part)
                };
                removed.context(|| format!("cannot remove {}", show(&part)))?;
            }
        }
        let megabytes = bytes as f64 / 1e6;
        lines += &match clear {
            true => format!("cleared {megabytes:.1} MB for {name}\n"),
            false => format!("{megabytes:8.1} MB  {name}\n             {}\n", show(&dir)),
        };
    }
    Ok(if lines.is_empty() {
        "nothing is kept\n".into()
    } else {
        lines
    })
}

/// With `unlock`, also makes directories removable: Go leaves its module cache read-only.
fn size(top: &Path, unlock: bool) -> u64 {
    let (mut total, mut pending) = (0, vec![top.to_owned()]);
    while let Some(path) = pending.pop() {
        let Ok(meta) = path.symlink_metadata() else {
            continue;
        };
        total += meta.blocks() * 512;
        if meta.is_dir() {
            if let Some(dir) = (unlock && meta.mode() & 0o700 != 0o700)
                .then(|| fs::open_exact(&path).ok())
                .flatten()
            {
                // Through the handle, in case a running command swaps the directory for a link.
                let handle = format!("/proc/self/fd/{}", dir.as_raw_fd());
                let _ = std::fs::set_permissions(handle, std::fs::Permissions::from_mode(0o700));
            }
            pending.extend(fs::children(&path));
        }
    }
    total
}
