//! `--checkpoint`, `review --diff` and `review --undo`.

mod coverage;
mod diff;
mod faults;
mod format;
mod git;
mod keeping;
mod random_runs;
mod safety;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::support::*;

/// The type and mode of each path, with a file's contents or a link's target.
type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn tree(w: &World, top: &str) -> Tree {
    let mut tree = Tree::new();
    for path in w.snapshot(top).into_keys() {
        let meta = path.symlink_metadata().unwrap();
        let mut bytes = Vec::new();
        if meta.is_file() {
            // A test that is not root cannot read every file, but still sees its mode.
            bytes = fs::read(&path).unwrap_or_default();
        } else if meta.is_symlink() {
            bytes = path.read_link().unwrap().into_os_string().into_vec();
        }
        tree.insert(path, (meta.mode(), bytes));
    }
    tree
}

#[track_caller]
fn assert_same(found: &Tree, expected: &Tree) {
    let paths = found.keys().chain(expected.keys());
    let differing = Vec::from_iter(paths.filter(|path| found.get(*path) != expected.get(*path)));
    assert!(differing.is_empty(), "these differ: {differing:#?}");
}

fn plain_on_three_hosts() -> Worlds {
    World::three_hosts().needing(Need::User(User::Plain))
}

/// Runs `script` after a checkpoint.
#[track_caller]
fn run(w: &World, script: &str) -> Out {
    w.sh(args!["--checkpoint"], script).run().ok()
}

#[track_caller]
fn as_user(w: &World, script: &str) -> Out {
    w.bare(args!["sh", "-ec", script]).run().ok()
}

fn diff(w: &World) -> Out {
    w.inbounds(args!["review", "--diff"]).run()
}

fn undo(w: &World, words: Args) -> Out {
    w.inbounds([args!["review", "--undo"], words].concat())
        .run()
}

/// The directory of the checkpoints of the world's only workspace.
fn folder(w: &World) -> PathBuf {
    let state = w.snapshot(w.home.join(".local/state")).into_keys();
    let mut folders = state.filter(|path| path.ends_with("checkpoints"));
    folders.next().expect("a checkpoint")
}

/// The files there whose names have this ending.
fn stored(w: &World, ending: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder(w)).unwrap();
    let mut files = Vec::from_iter(files.map(|entry| entry.unwrap().path()));
    files.retain(|path| path.to_str().unwrap().ends_with(ending));
    files.sort();
    files
}

fn stored_bytes(w: &World) -> u64 {
    let size = |path: &PathBuf| path.metadata().unwrap().len();
    stored(w, "").iter().map(size).sum()
}

/// Whether `text` is anywhere in the state directory.
fn is_stored(w: &World, text: &str) -> bool {
    let state = tree(w, "home/me/.local/state");
    let holds = |bytes: &[u8]| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    state.values().any(|(_, bytes)| holds(bytes))
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn exists(path: impl AsRef<Path>) -> bool {
    path.as_ref().symlink_metadata().is_ok()
}
