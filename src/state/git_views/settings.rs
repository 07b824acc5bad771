//! Settling the copy of one configuration file.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::lock_file::{self, LockFile};
use super::repository::{note_added_remotes, surroundings};
use super::view::Settling;
use super::{Held, Subject, ViewError};
use crate::base::git::config::Setting;
use crate::base::git::document::{Document, Edits, Key, Value};
use crate::base::git::inert::Judge;
use crate::base::git::named::{Named, named_by};
use crate::base::os_text::OsText;
use crate::state::review::Snapshot;

/// A copy with more changed keys than this is made anew.
const MAX_EDITS: usize = 2000;
/// No inert setting is added to a larger file, so that a command cannot fill it past what a launch
/// reads.
const MAX_REAL_BYTES: usize = 256 << 10;
/// Git holds a lock for a moment. An older one in the view is left from a process that was killed.
const LOCK_LIFE: Duration = Duration::from_secs(10);
/// `git init` finds out wrongly that modes do not work, because the copy is reached through a link.
const NEVER_KEPT: &str = "core.filemode";

/// The three versions of one configuration file.
struct Versions {
    real_path: PathBuf,
    copy_path: PathBuf,
    real: Vec<u8>,
    copy: Option<Vec<u8>>,
    base: Option<Vec<u8>>,
}

impl Settling<'_> {
    /// `name` is the file's path from the git directory.
    pub(super) fn settle_config(&mut self, name: &OsText) -> Result<(), ViewError> {
        let real_path = self.view.git_dir.join(&**name);
        let Some(real) = lock_file::read(&real_path) else {
            self.base.configs.remove(name);
            return Ok(());
        };
        let copy_path = self.view.copies_dir().join(&**name);
        self.remove_stale_lock(&copy_path);
        let base = self.base.configs.get(name);
        let mut file = Versions {
            base: base.map(|text| text.as_bytes().to_vec()),
            copy: lock_file::read(&copy_path),
            real_path,
            copy_path,
            real,
        };

        let mut new_copy = None;
        if let Some((real, edits)) = file.edits_made_inside() {
            let (real, left) = self.carry_out(&file.real_path, real, edits)?;
            self.hold(&file.real_path, &real, &left);
            new_copy = real.edited(&left).map(|copy| copy.text().to_vec());
            file.real = real.text().to_vec();
        }
        let is_renewed = self.renew_copy(&file, new_copy.as_ref().unwrap_or(&file.real));
        if is_renewed.map_err(|cause| self.view.failed(cause))? {
            let text = OsText(OsString::from_vec(file.real));
            self.base.configs.insert(name.clone(), text);
        }
        Ok(())
    }

    /// Writes the inert and the approved `edits` to the real file. It returns what that then holds,
    /// and the edits that are left.
    fn carry_out(
        &mut self,
        path: &Path,
        mut real: Document,
        mut edits: Edits,
    ) -> Result<(Document, Edits), ViewError> {
        let mut approved = edits.clone();
        approved.retain(|key, _| self.approval.covers(&Subject::Setting(key.clone())));
        if !approved.is_empty() {
            let written = real.edited(&approved).ok_or_else(|| cannot_edit(path))?;
            write_real(path, &real, &written).map_err(|cause| ViewError::Apply {
                path: path.into(),
                cause,
            })?;
            self.settled
                .applied
                .extend(describe(path, &real, &approved));
            self.settled.note_written(path, real.text(), written.text());
            edits.retain(|key, _| !approved.contains_key(key));
            real = written;
        }

        let inert = self.inert_part(path, &real, &edits).unwrap_or_default();
        if let Some(written) = real.edited(&inert).filter(|_| !inert.is_empty())
            && written.text().len() <= MAX_REAL_BYTES
        {
            // What cannot be written now is held, and is tried again next time.
            let outcome = note_added_remotes(&self.view.store, path, &real, &written)
                .and_then(|()| write_real(path, &real, &written));
            match outcome {
                Ok(()) => {
                    edits.retain(|key, _| !inert.contains_key(key));
                    real = written;
                }
                Err(error) => tracing::debug!("cannot write {}: {error}", OsText::from(path)),
            }
        }
        Ok((real, edits))
    }

    fn inert_part(&self, path: &Path, real: &Document, edits: &Edits) -> Option<Edits> {
        let inside = real.edited(edits)?;
        let surroundings = surroundings(&self.view.store, self.caller, path, edits)?;
        let judge = Judge::new(real, &inside, &surroundings);
        let mut inert = edits.clone();
        inert.retain(|key, _| judge.is_inert(key));
        Some(inert)
    }

    fn hold(&mut self, path: &Path, real: &Document, edits: &Edits) {
        self.settled.held.extend(describe(path, real, edits));
    }

    /// Gives the copy `text`, and returns whether it has that now. A copy that a running command is
    /// changing is left for next time, since either of the two changes would be lost.
    fn renew_copy(&mut self, file: &Versions, text: &[u8]) -> io::Result<bool> {
        if file.copy.as_deref() == Some(text) {
            return Ok(true);
        }
        let entry = self.dirs.entry(&file.copy_path)?;
        let lock = LockFile::take(&file.copy_path);
        let is_in_use = lock.is_err() || lock_file::read(&file.copy_path) != file.copy;
        if is_in_use && file.copy.is_some() && file.base.is_some() {
            return Ok(false);
        }
        entry.write(text)?;
        Ok(true)
    }

    /// Git's message about a lock names the repository's own file, so nobody would find this one.
    fn remove_stale_lock(&mut self, copy: &Path) {
        let lock = PathBuf::from(lock_file::lock_name(copy.as_os_str()));
        let Ok(made) = lock.symlink_metadata().and_then(|meta| meta.modified()) else {
            return;
        };
        if !made.elapsed().is_ok_and(|age| age < LOCK_LIFE) {
            let _ = self.discard(&lock);
        }
    }
}

impl Versions {
    /// The real file, and the changes to the copy that no change outside has overtaken. `None` if
    /// there are none, or if one of the versions cannot be read.
    fn edits_made_inside(&self) -> Option<(Document, Edits)> {
        if self.copy == self.base {
            return None;
        }
        let base = Document::parse(self.base.as_ref()?)?;
        let real = Document::parse(&self.real)?;
        let mut edits = base.edits_towards(&Document::parse(self.copy.as_ref()?)?);
        edits.retain(|key, _| real.values(key) == base.values(key) && key.kind() != NEVER_KEPT);
        (1..=MAX_EDITS)
            .contains(&edits.len())
            .then_some((real, edits))
    }
}

fn write_real(path: &Path, old: &Document, new: &Document) -> io::Result<()> {
    let lock = LockFile::take(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => io::Error::other("git has locked it; try again"),
        _ => error,
    })?;
    lock.rewrite_in_place(old.text(), new.text())
}

fn cannot_edit(path: &Path) -> ViewError {
    ViewError::Apply {
        path: path.into(),
        cause: io::Error::other("its last line is unfinished; repair it"),
    }
}

fn describe<'e>(
    path: &'e Path,
    real: &'e Document,
    edits: &'e Edits,
) -> impl Iterator<Item = Held> + 'e {
    edits.iter().map(move |(key, values)| Held {
        subject: Subject::Setting(key.clone()),
        file: path.to_owned(),
        outside: as_lines(key, real.values(key)),
        inside: as_lines(key, values),
        names: named_by_values(key, values),
        is_accepted: false,
    })
}

fn named_by_values(key: &Key, values: &[Value]) -> Vec<Named> {
    let mut names = Vec::new();
    for value in values.iter().flatten() {
        names.extend(named_by(&Setting {
            key: format!("{}.{}", key.section.name, key.name),
            subsection: "".into(),
            value: value.clone(),
        }));
    }
    names
}

/// One line for each value, whatever it holds.
fn as_lines(key: &Key, values: &[Value]) -> Option<Snapshot> {
    let mut text = Vec::new();
    for value in values {
        text.extend(key.to_string().bytes());
        if let Some(value) = value {
            text.extend(b" = ");
            let lines: Vec<_> = value.as_bytes().split(|&byte| byte == b'\n').collect();
            text.extend(lines.join(&b"\\n"[..]));
        }
        text.push(b'\n');
    }
    (!values.is_empty()).then(|| Snapshot::of_text(&text))
}
