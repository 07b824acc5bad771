//! Rewriting the user's policy: whole or not at all, one writer at a time, and never unrecorded.

use std::fs::{DirBuilder, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::AllowError;
use crate::base::resolve::resolve;
use crate::cli::Error;
use crate::launch::ChangeLog;
use crate::model::{Change, Layer, Saved, SavedChange};
use crate::policy::{PolicyFile, SavedGrants, Scope, catalog};
use crate::state::{Reliance, Trust, journal};

const NEW_POLICY: &str = "version = 1\n";

pub struct UserPolicy<'a> {
    /// Where launches look for it.
    path: PathBuf,
    /// Where that leads. This is the file that is replaced, so that a link stays a link.
    target: PathBuf,
    scope: Scope<'a>,
}

/// The edited grants, and those that the edit is about.
type Edited<'a> = Result<(SavedGrants<'a>, Vec<Saved>), AllowError>;

impl<'a> UserPolicy<'a> {
    pub fn find(scope: Scope<'a>) -> Result<Self, Error> {
        let path = catalog::user_path(scope.caller).ok_or(AllowError::NoConfigDir)?;
        let found = resolve(&path).map_err(|cause| Error::file(&path, cause))?;
        if let Some(link) = scope.trust.planted_link(&found, Reliance::FollowTypedPath) {
            return Err(AllowError::PlantedPolicy(link).into());
        }
        Ok(Self {
            path,
            target: found.path,
            scope,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Applies `edit` to the saved grants, and returns them as they then are.
    pub fn change(
        &self,
        change: Change,
        mut edit: impl FnMut(SavedGrants<'a>) -> Edited<'a>,
    ) -> Result<SavedGrants<'a>, Error> {
        // An edit that is refused makes nothing, not even the file that is locked.
        edit(self.read()?)?;
        let journal = journal::Writer::lock(self.scope.store).map_err(AllowError::from)?;

        let before = self.read()?;
        let old_text = before.file.text.clone();
        let (after, subjects) = edit(before)?;
        let mut changes = Vec::new();
        for saved in subjects {
            changes.push(SavedChange {
                policy: self.target.as_path().into(),
                change,
                saved,
            });
        }

        if after.file.text != old_text {
            self.replace(&old_text, &after.file.text, &changes)?;
        }
        for change in changes
            .iter()
            .filter(|each| each.saved.allowance.host().is_some())
        {
            journal.append(change).map_err(AllowError::NotAnnounced)?;
        }
        Ok(after)
    }

    /// A launch refuses a changed policy that a command could have written, whoever changed it.
    pub fn note_on_review(&self) -> Option<String> {
        let trust = Trust::load(self.scope.store, self.scope.caller).ok()?;
        let workspace = trust
            .planted(&self.target, Reliance::TakeAsUsers)?
            .unreviewed_in()?;
        Some(format!(
            "a command could write that file, so launches wait for `inbounds review --accept` in \
             {workspace}"
        ))
    }

    fn read(&self) -> Result<SavedGrants<'a>, Error> {
        let file = match PolicyFile::read_if_present(&self.path, Layer::User)? {
            Some(file) => file,
            None => PolicyFile::parse(Layer::User, self.path.clone(), NEW_POLICY.to_owned())?,
        };
        Ok(SavedGrants::read(file, self.scope)?)
    }

    /// Everything that is likely to fail comes before the log's line, and that before the change.
    fn replace(&self, old: &str, new: &str, changes: &[SavedChange]) -> Result<(), Error> {
        let path = self.target.as_path();
        let cannot_write = |cause| AllowError::Write {
            path: path.into(),
            cause,
        };
        let present = path.metadata().ok();
        if present
            .as_ref()
            .is_some_and(|meta| meta.permissions().readonly())
        {
            return Err(AllowError::ReadOnly(path.into()).into());
        }
        let log = ChangeLog::open(self.scope)?;
        let draft = write_draft(path, new, present.as_ref()).map_err(cannot_write)?;
        // An editor takes no lock.
        if self.read()?.file.text != old {
            return Err(AllowError::ChangedMeanwhile(path.into()).into());
        }
        for change in changes {
            log.record(change)?;
        }
        draft
            .persist(path)
            .map_err(|failed| cannot_write(failed.error))?;
        Ok(())
    }
}

/// A file beside `path` that holds `text`, with the owner and mode of the one that is `present`.
fn write_draft(path: &Path, text: &str, present: Option<&Metadata>) -> io::Result<NamedTempFile> {
    let dir = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let mut draft = NamedTempFile::with_prefix_in(".policy-", dir)?;
    draft.write_all(text.as_bytes())?;
    if let Some(meta) = present {
        fchown(draft.as_file(), Some(meta.uid()), Some(meta.gid()))?;
        draft.as_file().set_permissions(meta.permissions())?;
    }
    draft.as_file().sync_all()?;
    Ok(draft)
}
