//! Telling whether `why` was asked about a host or about a path.

use std::path::Path;

use super::WhyError;
use crate::cli::explain::Action;
use crate::model::HostPattern;

/// The host that `target` names, or `None` if it is a path.
///
/// A URL is a host, as is git's `user@host:path`. So is a word with no slash that names no file, if
/// it comes with `--op connect`, or with no `--op` but a dot or a colon.
pub fn as_host(target: &Path, action: Option<Action>) -> Result<Option<HostPattern>, WhyError> {
    if !matches!(action, None | Some(Action::Connect)) {
        return Ok(None);
    }
    let Some(text) = target.to_str() else {
        return Ok(None);
    };
    if target.symlink_metadata().is_ok() {
        return Ok(HostPattern::from_url(text));
    }

    let url = git_remote_as_url(text);
    if let Some(host) = HostPattern::from_url(url.as_deref().unwrap_or(text)) {
        return Ok(Some(host));
    }
    if text.contains("://") {
        return Err(WhyError::UnknownUrl);
    }
    if text.contains('/') {
        return Ok(None);
    }
    if action == Some(Action::Connect) {
        let host = text.parse().map_err(WhyError::NotAHost)?;
        return Ok(Some(host));
    }
    if text.contains(['.', ':']) || text == "localhost" {
        return Ok(text.parse().ok());
    }
    Ok(None)
}

/// The URL of the server in `user@host:path`.
fn git_remote_as_url(text: &str) -> Option<String> {
    let (account, _path) = text.split_once(':')?;
    if !account.contains('@') || account.contains('/') {
        return None;
    }
    Some(format!("ssh://{account}"))
}
