//! Values that are no secrets, whatever they are called.

use std::path::Path;

use super::names::is_among;
use super::shapes::SWITCHES;

/// What a version manager or a manifest may have in place of a version.
const CHANNELS: &[&str] = &["latest", "lts", "stable", "system", "next", "*"];
/// A manifest names a package's source with one of these.
const PACKAGE_SOURCES: &[&str] = &[
    "workspace:",
    "catalog:",
    "npm:",
    "file:",
    "link:",
    "github:",
];
/// What documents write where the reader is to put a secret.
const PLACEHOLDER_STARTS: &[&str] = &["<", "...", "xxx", "your", "YOUR", "***"];
const PLACEHOLDERS: &[&str] = &[
    "test",
    "testing",
    "example",
    "fake",
    "placeholder",
    "changeme",
];
/// How many digits the id or the fingerprint of a GPG key has.
const KEY_ID_DIGITS: [usize; 3] = [8, 16, 40];
const PUBLIC_KEY_PREFIXES: &[&str] = &["ssh-ed25519 ", "ssh-rsa ", "ecdsa-sha2-", "sk-ssh-"];
const MAX_VERSION_BYTES: usize = 12;
const MAX_PRERELEASE_BYTES: usize = 20;

/// Whether `value` is a switch, a version, a path, a public key or the name of a variable.
pub fn is_ordinary_value(value: &str) -> bool {
    is_among(value, SWITCHES)
        || is_among(value, CHANNELS)
        || value
            .split(" || ")
            .flat_map(|range| range.split(' '))
            .all(is_version)
        || PACKAGE_SOURCES
            .iter()
            .any(|source| value.starts_with(source))
        || value.strip_prefix("0x").is_some_and(is_key_id)
        || is_reference(value)
        || names_file(value)
        || PUBLIC_KEY_PREFIXES.iter().any(|key| value.starts_with(key))
}

pub fn is_placeholder(value: &str) -> bool {
    is_among(value, PLACEHOLDERS)
        || PLACEHOLDER_STARTS
            .iter()
            .any(|start| value.starts_with(start))
}

pub fn is_key_id(value: &str) -> bool {
    KEY_ID_DIGITS.contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether `text` has SSH public keys, one on each line, as a list of allowed signers does.
pub fn lists_public_keys(text: &str) -> bool {
    let lines = text.lines().map(str::trim);
    let mut entries = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    entries.all(|line| PUBLIC_KEY_PREFIXES.iter().any(|key| line.contains(key)))
}

/// Whether all of `value` stands for a variable, as `$TOKEN`, `${TOKEN:-}` and `${env.TOKEN}` do.
pub fn is_reference(value: &str) -> bool {
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
    if let Some(inside) = between(value, "${", "}").or(between(value, "{{", "}}")) {
        let name = inside.trim().trim_end_matches([':', '-', '?']);
        return name.bytes().all(is_in_name);
    }
    // A password may start with a dollar sign too.
    let name = value.strip_prefix('$').unwrap_or_default();
    !name.is_empty() && name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_')
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.strip_prefix(start)?.strip_suffix(end)
}

fn is_version(value: &str) -> bool {
    let version = value.trim_start_matches(['^', '~', '<', '>', '=', 'v']);
    let (number, prerelease) = version.split_once('-').unwrap_or((version, ""));
    number.len() <= MAX_VERSION_BYTES
        && prerelease.len() <= MAX_PRERELEASE_BYTES
        && number.starts_with(|first: char| first.is_ascii_digit())
        && (number.contains('.') || value.starts_with(['^', '~', '<', '>']))
        && number
            .bytes()
            .all(|b| b.is_ascii_digit() || b".x*".contains(&b))
}

/// A secret in base64 may start with a slash.
fn names_file(value: &str) -> bool {
    let is_in_home = ["~/", "$HOME/", "${HOME}/"].map(|home| value.starts_with(home));
    let is_absolute = value.starts_with('/') && Path::new(value).exists();
    (is_in_home.contains(&true) && !value.contains(' ')) || is_absolute
}
