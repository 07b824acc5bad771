//! When a login is refreshed, and how the result is saved.
//!
//! A refresh token works once. So the file is read again under the locks, in case somebody else has
//! just refreshed, and room for the result is made before the token is spent.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::Token;
use super::locks::{self, Locks};
use super::refresh::{RefreshError, Refresher};
use crate::plan::credentials::{Login, LoginError, Tokens};
use crate::sys::queries::is_mount_point;

/// Agents refresh minutes earlier than this, so one that is running outside usually comes first.
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
/// A command can provoke a rejection, and a clock can be wrong. Neither brings refreshes more often.
const PAUSE_AFTER_REFRESH: Duration = Duration::from_secs(60);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// An agent without a lock may have spent the token first. It gets this long to save the new one.
const LOOKS_FOR_RIVAL: usize = 20;
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// Once a token is spent, its successor waits no longer than this for the locks.
const PATIENCE_TO_SAVE: Duration = Duration::from_secs(2);
const SPARE_BYTES: usize = 16 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum RenewalError {
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error("it has expired, and cannot be refreshed from here; log in again, outside the sandbox")]
    NotRefreshable,
    #[error("it was not refreshed, since the result could not have been saved: {0}")]
    NotSavable(#[from] io::Error),
    #[error(
        "it was not refreshed, since a file that is mounted by itself cannot be replaced; mount its \
         directory"
    )]
    MountedAlone,
    #[error(transparent)]
    Refresh(#[from] RefreshError),
    #[error("{0}")]
    Again(String),
}

/// What the keeper knows about one login.
pub struct Renewal<'a> {
    login: &'a Login,
    refreshed: Option<Instant>,
    failed: Option<(Instant, String)>,
    unsaved: Option<Unsaved>,
}

/// New tokens that are not in the file yet.
struct Unsaved {
    /// The refresh token that they replace.
    spent: String,
    tokens: Tokens,
    issued: SystemTime,
    draft: Option<NamedTempFile>,
    /// It keeps everybody else from trying the spent token.
    _turn: Locks,
}

impl<'a> Renewal<'a> {
    pub fn new(login: &'a Login) -> Self {
        Self {
            login,
            refreshed: None,
            failed: None,
            unsaved: None,
        }
    }

    /// The file is read each time, so a refresh or a logout outside counts at once.
    pub fn token(
        &mut self,
        rejected: Option<&str>,
        refresher: &Refresher,
    ) -> Result<Token, RenewalError> {
        self.try_to_save();
        let mut was_refreshed = false;
        let mut contents = self.contents()?;
        if self.is_due(&contents, rejected) {
            if let Some((time, reason)) = &self.failed
                && time.elapsed() < PAUSE_AFTER_FAILURE
            {
                return Err(RenewalError::Again(reason.clone()));
            }
            let outcome = self.refresh(rejected, refresher);
            self.failed = outcome
                .as_ref()
                .err()
                .map(|error| (Instant::now(), error.to_string()));
            was_refreshed = outcome?;
            contents = self.contents()?;
        }
        Ok(Token {
            value: self.login.access_token(&contents)?.to_owned(),
            was_refreshed,
        })
    }

    /// What the file holds, or will hold once it can be saved.
    fn contents(&self) -> Result<Value, LoginError> {
        let mut contents = self.login.read()?;
        self.add_unsaved(&mut contents);
        Ok(contents)
    }

    /// Returns whether there was anything to add. There is not if the user has logged in anew.
    fn add_unsaved(&self, contents: &mut Value) -> bool {
        match &self.unsaved {
            Some(unsaved) if self.login.refresh_token(contents) == Some(&unsaved.spent) => {
                self.login.update(contents, &unsaved.tokens, unsaved.issued);
                true
            }
            _ => false,
        }
    }

    fn is_due(&self, contents: &Value, rejected: Option<&str>) -> bool {
        let expiry = self.login.expiry(contents);
        let has_expired = expiry.is_some_and(|time| time <= SystemTime::now() + EXPIRY_MARGIN);
        let is_rejected = rejected.is_some() && self.login.access_token(contents).ok() == rejected;
        let is_refreshed_here = self
            .refreshed
            .is_some_and(|time| time.elapsed() < PAUSE_AFTER_REFRESH);
        !is_refreshed_here && (has_expired || (is_rejected && !self.is_saved_lately()))
    }

    /// Whether anybody, such as another launch's keeper, has just written the file.
    fn is_saved_lately(&self) -> bool {
        let saved = self.login.file.metadata().and_then(|meta| meta.modified());
        saved.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < PAUSE_AFTER_REFRESH))
    }

    /// Returns whether it was this keeper that refreshed the login.
    fn refresh(
        &mut self,
        rejected: Option<&str>,
        refresher: &Refresher,
    ) -> Result<bool, RenewalError> {
        let login = self.login;
        // A second refresh would lose track of what the file still holds.
        if self.has_unsaved() {
            return Err(RenewalError::NotRefreshable);
        }
        if is_mount_point(&login.file) {
            return Err(RenewalError::MountedAlone);
        }
        let turn = Locks::for_refresh(login)?;
        // This waits for an agent that is saving.
        drop(Locks::for_saving(login, locks::PATIENCE)?);
        let contents = self.contents()?;
        if !self.is_due(&contents, rejected) {
            return Ok(false);
        }
        let token = login.refresh_token(&contents).filter(|_| login.may_refresh);
        let spent = token.ok_or(RenewalError::NotRefreshable)?;
        let draft = self.new_draft(contents.to_string().len() + SPARE_BYTES)?;

        let issued = SystemTime::now();
        let tokens = match refresher.refresh(login, spent) {
            Ok(tokens) => tokens,
            Err(RefreshError::Refused(_)) if self.is_replaced_soon(spent) => return Ok(false),
            Err(error) => return Err(error.into()),
        };
        self.refreshed = Some(Instant::now());
        self.unsaved = Some(Unsaved {
            spent: spent.to_owned(),
            tokens,
            issued,
            draft: Some(draft),
            _turn: turn,
        });
        self.try_to_save();
        Ok(true)
    }

    fn is_replaced_soon(&self, spent: &str) -> bool {
        (0..LOOKS_FOR_RIVAL).any(|_| {
            thread::sleep(PAUSE_BETWEEN_LOOKS);
            let contents = self.login.read();
            contents.is_ok_and(|contents| self.login.refresh_token(&contents) != Some(spent))
        })
    }

    /// A file beside the login that only the user can read, and that takes up `bytes`.
    fn new_draft(&self, bytes: usize) -> io::Result<NamedTempFile> {
        let mut prefix = self.login.file.file_name().unwrap_or_default().to_owned();
        prefix.push(".tmp.");
        let mut draft = NamedTempFile::with_prefix_in(prefix, self.login.dir())?;
        draft.write_all(&vec![b' '; bytes])?;
        Ok(draft)
    }

    pub fn has_unsaved(&self) -> bool {
        self.unsaved.is_some()
    }

    /// If this fails, the new tokens stay in memory.
    pub fn try_to_save(&mut self) {
        let Some(unsaved) = &mut self.unsaved else {
            return;
        };
        let draft = unsaved.draft.take();
        if self.save(draft).is_ok() {
            self.unsaved = None;
        }
    }

    fn save(&self, draft: Option<NamedTempFile>) -> Result<(), RenewalError> {
        // Losing the tokens would be worse than saving them without these.
        let _locks = Locks::for_saving(self.login, PATIENCE_TO_SAVE);
        let mut contents = self.login.read()?;
        if !self.add_unsaved(&mut contents) {
            return Ok(());
        }
        let text = format!("{contents:#}\n");
        let draft = draft.map_or_else(|| self.new_draft(0), Ok)?;
        draft.as_file().write_all_at(text.as_bytes(), 0)?;
        draft.as_file().set_len(text.len() as u64)?;
        draft.as_file().sync_all()?;
        draft.persist(&self.login.file).map_err(io::Error::from)?;
        Ok(File::open(self.login.dir())?.sync_all()?)
    }
}
