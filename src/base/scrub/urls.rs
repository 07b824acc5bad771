//! Taking the credentials out of URLs.

use crate::base::secrets::{is_reference, is_secret_userinfo, userinfo};

const AFTER_SCHEME: &str = "://";
/// In these, a name without a password is an account. Elsewhere it may be a token.
const SCHEMES_WITH_ACCOUNTS: &[&str] = &[
    "ssh",
    "sftp",
    "ftp",
    "rsync",
    "smb",
    "postgres",
    "postgresql",
    "mysql",
    "mariadb",
    "mongodb",
    "mssql",
    "sqlserver",
    "oracle",
    "clickhouse",
    "cockroachdb",
];
/// A name of small letters that is no longer than this is a person's, and not a token.
const MAX_PLAIN_NAME: usize = 12;

/// `text` without the `user:password@` of its URLs.
pub fn without_userinfo(text: &str) -> String {
    let mut parts = text.split(AFTER_SCHEME);
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let secret = userinfo(part).filter(|user| may_be_secret(&kept, user));
        kept.push_str(AFTER_SCHEME);
        match secret {
            None => kept.push_str(part),
            Some(secret) => kept.push_str(&part[secret.len() + 1..]),
        }
    }
    kept
}

/// Whether a URL in `text` has a password, or a user that is more than a plain name.
pub fn has_login(text: &str) -> bool {
    for (at, _) in text.match_indices(AFTER_SCHEME) {
        let Some(user) = userinfo(&text[at + AFTER_SCHEME.len()..]) else {
            continue;
        };
        let is_plain = user.len() <= MAX_PLAIN_NAME && user.bytes().all(|b| b.is_ascii_lowercase());
        if is_secret_userinfo(user) || (!is_plain && may_be_secret(&text[..at], user)) {
            return true;
        }
    }
    false
}

/// `before` ends with the URL's scheme, which may have parts, as `git+ssh` has.
fn may_be_secret(before: &str, userinfo: &str) -> bool {
    let is_in_scheme = |character: char| character.is_ascii_alphanumeric() || character == '+';
    let scheme = &before[before.trim_end_matches(is_in_scheme).len()..];
    let mut parts = scheme.split('+');
    let has_accounts = parts.any(|part| SCHEMES_WITH_ACCOUNTS.contains(&part));
    let may_be_token = !has_accounts && !userinfo.contains(':') && !is_reference(userinfo);
    may_be_token || is_secret_userinfo(userinfo)
}

/// conda writes its token as `https://HOST/t/TOKEN/CHANNEL`.
pub fn without_path_tokens(text: &str) -> String {
    let mut parts = Vec::new();
    for part in text.split(AFTER_SCHEME) {
        let (host, mut path) = part.split_at(segment_length(part));
        if let Some(from_token) = path.strip_prefix("/t/") {
            path = &from_token[segment_length(from_token)..];
        }
        parts.push(format!("{host}{path}"));
    }
    parts.join(AFTER_SCHEME)
}

/// How far `text` runs before a slash, or before anything that ends a URL in a settings file.
fn segment_length(text: &str) -> usize {
    text.find(ends_segment).unwrap_or(text.len())
}

fn ends_segment(character: char) -> bool {
    character.is_whitespace() || matches!(character, '/' | '"' | '\'' | '<' | ',')
}
