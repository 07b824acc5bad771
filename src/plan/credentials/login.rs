//! A saved login: reading its file, and putting refreshed tokens into what that holds.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

use crate::base::files::{self, FileError, SMALL_FILE};
use crate::base::key_paths;
use crate::base::resolve::existing;
use crate::base::settings::{Format, Malformed};
use crate::base::text::without_bom;
use crate::model::{Site, Url};
use crate::policy::Described;
use crate::policy::schema::credentials::Refresh;

/// A server that names no lifetime for a token is taken to mean this one.
const USUAL_LIFETIME_SECONDS: u32 = 3600;

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Unreadable(#[from] FileError),
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("it has no text at `{0}`")]
    Lacks(String),
    #[error("its format is not a known one")]
    UnknownFormat,
}

/// An OAuth login that the keeper refreshes.
pub struct Login {
    /// It is resolved.
    pub file: PathBuf,
    /// Where the agent looks for the file, and keeps its locks. It is resolved too.
    pub home: PathBuf,
    /// The key of the access token.
    pub key: String,
    pub refresh: Refresh,
    /// The server that refreshes it, and the path to ask there.
    pub site: Site,
    pub path: String,
    /// The system's ceiling allows that server.
    pub may_refresh: bool,
}

/// A server's answer to a refresh (RFC 6749, 5.1).
pub struct Tokens(Value);

impl Tokens {
    /// Whatever token there is must be kept, because by now the old refresh token is spent.
    pub fn parse(reply: &[u8]) -> Option<Self> {
        let reply = serde_json::from_slice(reply).ok()?;
        text_at(&reply, "access_token").or(text_at(&reply, "refresh_token"))?;
        Some(Self(reply))
    }
}

impl Login {
    /// `None` unless `described` says how to refresh it.
    pub(super) fn new(described: &Described, named: &Path, file: &Path) -> Option<Self> {
        let url = described.refresh_url.as_ref()?.trim();
        let rest = Url::parse(url)?.rest;
        Some(Self {
            file: file.to_owned(),
            home: existing(named.parent()?)?.path,
            key: described.table.key.clone()?,
            refresh: described.table.refresh.clone()?,
            site: Site::from_url(url).ok()?,
            path: format!("/{}", rest.trim_start_matches('/')),
            may_refresh: true,
        })
    }

    pub fn read(&self) -> Result<Value, LoginError> {
        read(&self.file, Some(&self.key))
    }

    pub fn access_token<'v>(&self, contents: &'v Value) -> Result<&'v str, LoginError> {
        let token = text_at(contents, &self.key)
            .map(str::trim)
            .filter(|text| is_token(text));
        token.ok_or_else(|| LoginError::Lacks(self.key.clone()))
    }

    pub fn refresh_token<'v>(&self, contents: &'v Value) -> Option<&'v str> {
        text_at(contents, &self.refresh.token)
    }

    /// `None` if nothing says when the access token expires.
    pub fn expiry(&self, contents: &Value) -> Option<SystemTime> {
        let since_epoch = match &self.refresh.expires_at {
            Some(key) => Duration::from_millis(value_at(contents, key)?.as_f64()? as u64),
            None => {
                let claims = self.access_token(contents).ok()?.split('.').nth(1)?;
                let claims = URL_SAFE_NO_PAD.decode(claims).ok()?;
                let claims: Value = serde_json::from_slice(&claims).ok()?;
                Duration::from_secs(claims["exp"].as_u64()?)
            }
        };
        UNIX_EPOCH.checked_add(since_epoch)
    }

    /// Puts `tokens`, which were issued at `time`, into `contents`. All else stays as it is.
    pub fn update(&self, contents: &mut Value, tokens: &Tokens, time: SystemTime) {
        let refresh = &self.refresh;
        let lifetime = tokens.0["expires_in"]
            .as_f64()
            .map(|seconds| seconds as u32);
        let lifetime = Duration::from_secs(lifetime.unwrap_or(USUAL_LIFETIME_SECONDS).into());
        let expiry = time.duration_since(UNIX_EPOCH).unwrap_or_default() + lifetime;
        let stamp = humantime::format_rfc3339_millis(time).to_string();

        let token = |name| text_at(&tokens.0, name).map(Value::from);
        let updates = [
            (Some(&self.key), token("access_token")),
            (Some(&refresh.token), token("refresh_token")),
            (refresh.id_token.as_ref(), token("id_token")),
            (
                refresh.expires_at.as_ref(),
                Some((expiry.as_millis() as u64).into()),
            ),
            (refresh.refreshed_at.as_ref(), Some(stamp.into())),
        ];
        for (key, value) in updates {
            if let (Some(key), Some(value)) = (key, value) {
                set(contents, key, value);
            }
        }
    }

    pub fn dir(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// The file's own path with `suffix` added to its name.
    pub fn beside(&self, suffix: &str) -> PathBuf {
        with_suffix(&self.file, suffix)
    }

    /// Where the locks are that a policy calls `names`.
    pub fn lock_paths(&self, names: &[String]) -> impl Iterator<Item = PathBuf> {
        names.iter().map(|name| match name.strip_prefix("{dir}") {
            Some(suffix) => with_suffix(&self.home, suffix),
            None => self.home.join(name),
        })
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// The settings in the file at resolved `path`, or its whole text if no `key` is looked for.
pub(super) fn read(path: &Path, key: Option<&str>) -> Result<Value, LoginError> {
    let file = files::open_exact_to_read(path).map_err(FileError::from)?;
    let bytes = files::read_opened(&file, SMALL_FILE)?;
    match key {
        Some(_) => Ok(Format::of(path, &bytes).parse(&bytes)?),
        None => Ok(String::from_utf8_lossy(without_bom(&bytes)).into()),
    }
}

/// Whether a header can carry `text` as one word.
pub(super) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

pub(super) fn value_at<'v>(contents: &'v Value, key: &str) -> Option<&'v Value> {
    key_paths::get(contents, &Vec::from_iter(key.split('.')))
}

pub(super) fn text_at<'v>(contents: &'v Value, key: &str) -> Option<&'v str> {
    value_at(contents, key)?
        .as_str()
        .filter(|text| !text.is_empty())
}

pub(super) fn set(contents: &mut Value, key: &str, value: Value) {
    if let Some(place) = key_paths::place(contents, &Vec::from_iter(key.split('.'))) {
        *place = value;
    }
}
