//! The state of a watched file, in a form that can be compared and shown.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::previous::fs::{self, Resolved};
use crate::previous::grant::git_files::{has_usual_commondir, pointer};
use crate::previous::text::{Os, digest};

/// Beyond these, a change is noticed but cannot be shown as a diff.
const MAX_TEXT: u64 = 256 << 10;
const MAX_FILES: usize = 100;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub executable: bool,
    pub content: Content,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Text(Os),
    Link(Os),
    /// Inode, size and change time, which no program can set back.
    Stamp(String),
}

/// Adds the files at and beneath `path`. No symlink is followed from there on.
pub fn take(path: &Path, into: &mut BTreeMap<Os, Snapshot>) {
    let (mut files, mut pending) = (Vec::new(), vec![path.to_owned()]);
    while let Some(path) = pending.pop() {
        match path.symlink_metadata() {
            // A directory that cannot be listed can still hold a hook that runs.
            Ok(meta) if meta.is_dir() && meta.mode() & 0o500 == 0o500 => {
                // Git never runs its sample hooks.
                pending.extend(
                    fs::children(&path)
                        .into_iter()
                        .filter(|child| child.extension().is_none_or(|ending| ending != "sample")),
                );
            }
            Ok(meta) => files.push((path, meta)),
            Err(_) => {}
        }
    }
    if files.len() > MAX_FILES {
        let stamps: String = files
            .iter()
            .map(|(path, meta)| format!("{path:?} {}\n", stamp(meta)))
            .collect();
        let content = Content::Stamp(format!(
            "{} files, {}",
            files.len(),
            digest(stamps.as_bytes())
        ));
        into.insert(
            path.into(),
            Snapshot {
                executable: false,
                content,
            },
        );
        return;
    }
    for (path, meta) in files {
        let key = Os::from(&path);
        let file = Resolved::seen(path, &meta);
        let content = match meta.is_file() {
            true => read(&file).map(|bytes| Content::Text(Os(OsString::from_vec(bytes)))),
            false => file
                .path
                .read_link()
                .map(|target| Content::Link(Os(target.into()))),
        };
        let content = content.unwrap_or_else(|_| Content::Stamp(stamp(&meta)));
        into.insert(
            key,
            Snapshot {
                executable: meta.is_file() && meta.mode() & 0o111 != 0,
                content,
            },
        );
    }
}

/// A directory on the way may have become a link. What runs is then what it leads to.
fn read(file: &Resolved) -> std::io::Result<Vec<u8>> {
    let opened = fs::open_now(&file.path)?;
    file.same_as(&opened)?;
    fs::read_open(opened, MAX_TEXT)
}

fn stamp(meta: &Metadata) -> String {
    format!(
        "inode {}, {} bytes, changed at {}.{:09}",
        meta.ino(),
        meta.len(),
        meta.ctime(),
        meta.ctime_nsec()
    )
}

/// What decides what git runs, for a `.git` that no launch knew of.
pub fn git_files(dot_git: &Path) -> Vec<PathBuf> {
    if !dot_git.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
        // A linked worktree takes everything from its repository, which is looked at by itself.
        let text = fs::read_small(dot_git, 1 << 20).unwrap_or_default();
        let dir =
            pointer(&text, "gitdir: ").and_then(|dir| fs::existing(&dot_git.parent()?.join(dir)));
        let linked = |dir: Resolved| {
            dir.path
                .parent()
                .is_some_and(|all| all.ends_with(".git/worktrees"))
                && has_usual_commondir(&dir.path)
        };
        return if dir.is_some_and(linked) {
            Vec::new()
        } else {
            vec![dot_git.to_owned()]
        };
    }
    let mut files: Vec<_> = ["config", "config.worktree", "commondir", "hooks"]
        .map(|name| dot_git.join(name))
        .into();
    for linked in fs::children(&dot_git.join("worktrees")) {
        files.push(linked.join("config.worktree"));
        files.extend((!has_usual_commondir(&linked)).then(|| linked.join("commondir")));
    }
    files.extend(
        fs::children(&dot_git.join("modules"))
            .iter()
            .flat_map(|module| git_files(module)),
    );
    files
}
