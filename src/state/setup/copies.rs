//! Keeping a copy in a private directory as new as its original.
//!
//! The command can change its copy, and give it any time. So the launcher keeps a stamp for each
//! copy, out of the command's reach, which says what original it was made from and what that held.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::dirs::Dirs;
use super::edits::{CopyEdits, Editor, Inherited};
use super::entry::Entry;
use crate::base::digest::{digest, fingerprint};
use crate::base::files::{self, LARGE_SETTINGS};
use crate::state::modes;

const MAX_COPY_BYTES: u64 = 256 << 20;
/// Two changes to a file that lie closer together than this may leave it with the same time.
const CLOCK_STEP: Duration = Duration::from_secs(2);

/// A file that is copied.
pub struct Original {
    pub file: File,
    /// Its path as the policy gives it, which is its identity: saving it may change its inode.
    pub path: PathBuf,
    pub edits: CopyEdits,
}

/// On disk, this follows the word `copy`, a space, the copy's path and a NUL.
#[derive(Serialize, Deserialize)]
struct Stamp {
    /// A digest of the original's path.
    identity: String,
    content: String,
    /// While the original's metadata has this digest, it need not be read.
    metadata: Option<String>,
    inherited: Inherited,
}

/// Makes the copy at `path` agree with `original`.
pub fn refresh(dirs: &mut Dirs, path: &Path, original: &Original) -> io::Result<()> {
    let Some(stamp_path) = dirs.store.stamp_of_copy(path) else {
        return Ok(());
    };
    let entry = dirs.entry(path)?;
    // This is taken before the reading, so a change during that is copied next time.
    let version = original.file.metadata()?;
    let identity = digest(original.path.as_os_str().as_bytes());
    let metadata = digest_if_settled(&version);
    if original.edits.restore.is_empty()
        && original.edits.replace.is_empty()
        && metadata.is_some()
        && entry.readable_file().is_some()
        && let Some(kept) = fs::read(&stamp_path).ok().and_then(|text| parse(&text))
        && (&kept.identity, &kept.metadata) == (&identity, &metadata)
    {
        return Ok(());
    }

    // Under the lock, the last launch to write the copy is also the last to write the stamp.
    let stamp_entry = dirs.entry(&stamp_path)?;
    let mut stamp_file = modes::open_own(&stamp_entry.dir, stamp_entry.name)?;
    stamp_file.lock()?;
    let mut kept = Vec::new();
    stamp_file.read_to_end(&mut kept)?;

    let editor = Editor {
        edits: &original.edits,
        from: &original.path,
        to: path,
    };
    let fresh = editor.fresh(files::read_opened(&original.file, MAX_COPY_BYTES)?);
    let stamp = Stamp {
        identity,
        content: fingerprint(&fresh),
        metadata,
        inherited: editor.inherited(&fresh),
    };
    let state = State::of(&entry, parse(&kept), &stamp, &version);
    update(&entry, &editor, &fresh, state, &stamp)?;

    let mut text = [b"copy ", path.as_os_str().as_bytes(), b"\0"].concat();
    serde_json::to_writer(&mut text, &stamp)?;
    if text != kept {
        stamp_file.write_all_at(&text, 0)?;
        stamp_file.set_len(text.len() as u64)?;
    }
    Ok(())
}

/// How the file that is in the copy's place relates to the original.
enum State {
    /// There is none, or it is the copy of another file.
    Unrelated,
    Current(File),
    /// It was made from an earlier version, which had these items.
    Outdated(File, Inherited),
}

impl State {
    fn of(entry: &Entry, kept: Option<Stamp>, wanted: &Stamp, original: &Metadata) -> Self {
        let Some((copy, meta)) = entry.readable_file() else {
            return Self::Unrelated;
        };
        match kept {
            Some(kept) if kept.identity != wanted.identity => Self::Unrelated,
            Some(kept) if kept.content == wanted.content => Self::Current(copy),
            Some(kept) => Self::Outdated(copy, kept.inherited),
            None if was_written_after(&meta, original) => Self::Current(copy),
            None => Self::Outdated(copy, Inherited::new()),
        }
    }
}

fn update(
    entry: &Entry,
    editor: &Editor,
    fresh: &[u8],
    state: State,
    stamp: &Stamp,
) -> io::Result<()> {
    // A copy that cannot be read must not stop the launch. It only loses what was added to it.
    let read = |copy: &File| files::read_opened(copy, LARGE_SETTINGS).ok();
    match state {
        State::Current(_) if editor.edits.restore.is_empty() => Ok(()),
        State::Current(copy) => {
            let Some(copy) = read(&copy) else {
                return entry.write(fresh);
            };
            let restored = editor.restored(fresh, &copy, &stamp.inherited);
            if restored == copy {
                return Ok(());
            }
            entry.write(&restored)
        }
        State::Outdated(copy, inherited) if editor.edits.reads_copy() => match read(&copy) {
            Some(copy) => entry.write(&editor.with_additions(fresh, &copy, &inherited)),
            None => entry.write(fresh),
        },
        State::Outdated(..) | State::Unrelated => entry.write(fresh),
    }
}

/// `None` if the file has changed so lately that it could change again and look the same.
fn digest_if_settled(meta: &Metadata) -> Option<String> {
    let changed = UNIX_EPOCH + Duration::from_secs(meta.ctime().try_into().ok()?);
    let is_settled = changed.elapsed().is_ok_and(|age| age > CLOCK_STEP);
    let version = (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec());
    is_settled.then(|| digest(format!("{version:?}").as_bytes()))
}

fn parse(stamp: &[u8]) -> Option<Stamp> {
    let json = stamp.splitn(2, |&byte| byte == 0).nth(1)?;
    serde_json::from_slice(json).ok()
}

/// The path of the copy that `stamp` is about.
pub fn copy_of(stamp: &[u8]) -> Option<&Path> {
    let heading = stamp.split(|&byte| byte == 0).next()?;
    let path = heading.splitn(2, |&byte| byte == b' ').nth(1)?;
    Some(Path::new(OsStr::from_bytes(path)))
}

/// A copy from an earlier release has no stamp, and may hold the agent's own changes. No program
/// can put a change time in the future, so a modification time counts only up to that.
fn was_written_after(copy: &Metadata, original: &Metadata) -> bool {
    let modified = (copy.mtime(), copy.mtime_nsec());
    let changed = (copy.ctime(), copy.ctime_nsec());
    modified.min(changed) > (original.ctime(), original.ctime_nsec())
}
