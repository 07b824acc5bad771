//! What is kept for a repository, whichever workspace it is used from: the remotes that commands have
//! added. Without that list, a command could add a remote in one launch, and track it in the next.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::digest::digest;
use crate::base::files::is_missing;
use crate::base::git::document::{Document, Edits};
use crate::base::git::inert::remotes_of;
use crate::base::git::surroundings::{Surroundings, repository_of};
use crate::host::{Caller, git};
use crate::state::setup::Dirs;
use crate::state::{Store, modes};

/// What is needed to judge `edits` to the configuration `file`. `None` if that cannot be found out.
pub fn surroundings(
    store: &Store,
    caller: &Caller,
    file: &Path,
    edits: &Edits,
) -> Option<Surroundings> {
    let mut sections = edits.keys().map(|key| key.section.name.as_str());
    // Tracking, which is the usual change, needs no survey.
    let mut surroundings = if sections.any(|name| name != "branch") {
        Surroundings::of(file, git::start_survey(caller))?
    } else {
        Surroundings::default()
    };
    surroundings.added_remotes = added_remotes(store, file)?;
    Some(surroundings)
}

/// The remotes that commands have added to the configuration `file`. `None` if that is not known.
pub fn added_remotes(store: &Store, file: &Path) -> Option<BTreeSet<OsString>> {
    match fs::read(list_for(store, file)?) {
        Ok(list) => {
            let names = list.split(|&byte| byte == b'\n').map(OsStr::from_bytes);
            Some(names.map(OsStr::to_owned).collect())
        }
        Err(error) => is_missing(&error).then(BTreeSet::new),
    }
}

/// Notes the remotes that an inert change to `file` adds. No such name has a line break.
pub fn note_added_remotes(
    store: &Store,
    file: &Path,
    before: &Document,
    after: &Document,
) -> io::Result<()> {
    let added: BTreeSet<_> = &remotes_of(after) - &remotes_of(before);
    let Some(path) = list_for(store, file).filter(|_| !added.is_empty()) else {
        return Ok(());
    };
    let entry = Dirs::new(store).entry(&path)?;
    let mut list = modes::open_own(&entry.dir, entry.name)?;
    list.lock()?;
    list.read_to_end(&mut Vec::new())?;
    for name in added {
        list.write_all(&[b"\n", name.as_bytes()].concat())?;
    }
    Ok(())
}

fn list_for(store: &Store, file: &Path) -> Option<PathBuf> {
    let id = digest(repository_of(file).as_os_str().as_bytes());
    Some(store.root()?.join("git").join(id))
}
