mod asked;
mod defaults;
mod mounts;
mod review;
mod saving;

use super::*;

/// Asserts that the file can be read, but not changed, replaced, or moved away with a parent.
#[track_caller]
fn is_protected(w: &World, options: Args, file: impl AsRef<Path>) {
    let file = w.work.join(file);
    let spare = w.file("work/spare", "");
    let mut calls = args!["probe", "write", file, ",", "truncate", file, ","];
    calls.extend(args!["chmod", file, ",", "rename", spare, file, ","]);
    calls.extend(args!["link", file, "alias", ",", "unlink", file]);
    for path in file.ancestors().take_while(|path| *path != w.root) {
        calls.extend(args![",", "rename", path, path.with_extension("moved")]);
    }
    w.launch(options.clone(), calls).run().denied();
    w.allows(options, args!["read", file]);
    w.bare(args!["probe", "write", file]).run().ok();
}

/// Asserts that the command can write only a copy of the file, and cannot get past that to the real one.
#[track_caller]
fn has_private_view(w: &World, options: Args, file: impl AsRef<Path>) {
    let file = w.work.join(file);
    let mut calls = args!["probe", "link", file, "alias"];
    let mount = file
        .ancestors()
        .find(|path| path.ends_with("hooks"))
        .unwrap_or(&file);
    for path in mount.ancestors().take_while(|path| *path != w.root) {
        calls.extend(args![",", "rename", path, path.with_extension("moved")]);
    }
    w.launch(options.clone(), calls).run().denied();
    w.allows(options.clone(), args!["read", file, ",", "write", file]);
    w.keeps(options, file);
}
