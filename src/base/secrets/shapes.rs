//! Knowing a secret by its own shape, or by what stands around it in a text.

use super::names::{ends_in_any, is_among, is_product, names_secret};
use super::values::{is_ordinary_value, is_reference};

/// Inside a longer text, a value is a secret if its name ends in one of these.
const ASSIGNED_ENDINGS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "authorization",
    "_auth",
    "apikey",
    "api_key",
    "api-key",
    "accesskey",
    "access_key",
    "accountkey",
    "private_key",
    "privatekey",
    "secret_key",
    "secret-key",
    "secretkey",
    ";pwd",
    "?key",
    "&sig",
    "-signature",
];
/// Values that turn something on or off. `changeit` is the published password of Java's
/// certificate store.
pub const SWITCHES: &[&str] = &[
    "", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "changeit",
];
/// These are no secrets either, as the value of a name inside a longer text.
const LOG_LEVELS: &[&str] = &["trace", "debug", "info", "warn", "error"];
/// Nothing but a token starts with one of these.
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "glrt-",
    "gldt-",
    "glcbt-",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xapp-1-",
    "sk-ant-",
    "sk-proj-",
    "sk-svcacct-",
    "sk-or-v1-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "pypi-AgE",
    "dckr_pat_",
    "dop_v1_",
    "shpat_",
    "AIzaSy",
    "ya29.",
    "AGE-SECRET-KEY-",
];
const MIN_AFTER_PREFIX: usize = 5;
/// Ordinary words start with these too, so a long run of letters and digits must follow.
const SHORT_TOKEN_PREFIXES: &[&str] = &[
    "sk-",
    "hf_",
    "npm_",
    "gsk_",
    "xai-",
    "hvs.",
    "rubygems_",
    "SG.",
    "AKIA",
    "ASIA",
    "eyJhbGci",
];
pub const MIN_RANDOM_RUN: usize = 16;
/// User names that say where the token goes, and are none themselves.
const TOKEN_ACCOUNTS: &[&str] = &[
    "x-access-token",
    "x-token-auth",
    "gitlab-ci-token",
    "__token__",
    "oauth",
];

/// Whether `text` plainly holds a credential, whatever it is called.
pub fn holds_secret(text: &str) -> bool {
    is_header_value(text)
        || text.contains("PRIVATE KEY-----")
        || text.contains("PRIVATE KEY BLOCK-----")
        || has_url_with_secret(text)
        || has_token(text)
        || assigns_secret(text)
        || has_option_with_secret(text)
}

/// What stands before the `@` and the host, in the text that follows a URL's `://`.
pub fn userinfo(text: &str) -> Option<&str> {
    let authority = text.split(['/', '"', '\'', ' ', '\n']).next()?;
    let (userinfo, _host) = authority.rsplit_once('@')?;
    Some(userinfo)
}

/// Whether all of `text` is the value of an `Authorization` header.
fn is_header_value(text: &str) -> bool {
    let Some((scheme, credential)) = text.trim().split_once(' ') else {
        return false;
    };
    if scheme.eq_ignore_ascii_case("bearer") {
        return !credential.contains(' ');
    }
    let is_plain_word = credential.bytes().skip(1).all(|b| b.is_ascii_lowercase());
    is_among(scheme, &["basic", "token"]) && is_base64(credential) && !is_plain_word
}

pub fn is_base64(text: &str) -> bool {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    text.len().is_multiple_of(4) && text.bytes().all(is_digit)
}

fn has_url_with_secret(text: &str) -> bool {
    if !text.contains('@') {
        return false;
    }
    let after_schemes = text.split("://").skip(1);
    after_schemes.filter_map(userinfo).any(is_secret_userinfo)
}

pub fn is_secret_userinfo(userinfo: &str) -> bool {
    let (user, password) = userinfo.split_once(':').unzip();
    if password.is_some_and(|password| !is_reference(password)) {
        return true;
    }
    let user = user.unwrap_or(userinfo);
    let is_token = looks_random(user) || user.split(['_', '-']).any(names_secret);
    is_token && !is_among(user, TOKEN_ACCOUNTS) && !is_reference(user)
}

pub fn is_in_token(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.')
}

/// Whether `word` has a long run of letters and digits, with both in it.
pub fn looks_random(word: &str) -> bool {
    for run in word.split(|character: char| !character.is_ascii_alphanumeric()) {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        if run.len() >= MIN_RANDOM_RUN && digits > 0 && digits < run.len() {
            return true;
        }
    }
    false
}

/// Whether a word of `text` has the shape of a well-known token.
pub fn has_token(text: &str) -> bool {
    let mut follows_bearer = false;
    for word in text.split(|character| !is_in_token(character)) {
        if is_token(word) || (follows_bearer && word.len() >= MIN_RANDOM_RUN) {
            return true;
        }
        follows_bearer = word.eq_ignore_ascii_case("bearer");
    }
    false
}

pub fn is_token(word: &str) -> bool {
    // No prefix in the first list is shorter than four bytes.
    if word.len() < 4 + MIN_AFTER_PREFIX {
        return false;
    }
    for prefix in TOKEN_PREFIXES {
        if let Some(rest) = word.strip_prefix(prefix) {
            return rest.len() >= MIN_AFTER_PREFIX;
        }
    }
    for prefix in SHORT_TOKEN_PREFIXES {
        if let Some(rest) = word.strip_prefix(prefix) {
            let run = rest.bytes().take_while(u8::is_ascii_alphanumeric).count();
            return run >= MIN_RANDOM_RUN || (prefix.starts_with("eyJ") && rest.contains('.'));
        }
    }
    false
}

/// Finds `password=x`, `--token=x`, `"secret": "x"` and `Authorization: x` inside a longer text.
fn assigns_secret(text: &str) -> bool {
    for (at, byte) in text.bytes().enumerate() {
        if byte != b'=' && byte != b':' {
            continue;
        }
        let before = &text[..at];
        let after = &text[at + 1..];
        let name = before.trim_end_matches(['"', '\'']);
        // A bare colon also divides the directories of a search path, and a host from its port.
        let is_assignment =
            byte == b'=' || after.starts_with([' ', '"']) || ends_in_any(name, &["authorization"]);
        let is_secrets_name =
            is_assigned_name(name) || (byte == b'=' && ends_in_secret_variable(name));
        if is_assignment && is_secrets_name && starts_with_literal(after) {
            return true;
        }
    }
    false
}

/// Whether a value under `name` is a secret, inside a longer text.
pub fn is_assigned_name(name: &str) -> bool {
    ends_in_any(name, ASSIGNED_ENDINGS) && !is_product(name)
}

/// As in the `MAKEFLAGS` that `make DB_PASS=x` sets. A compiler's `-DKEY=x` is no variable.
fn ends_in_secret_variable(text: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    let before = text.trim_end_matches(is_in_name);
    (before.is_empty() || before.ends_with(' ')) && names_secret(&text[before.len()..])
}

/// Finds `--password x`.
fn has_option_with_secret(text: &str) -> bool {
    let words = || text.split_ascii_whitespace();
    words().zip(words().skip(1)).any(|(option, value)| {
        option.starts_with("--")
            && ends_in_any(option, ASSIGNED_ENDINGS)
            && !value.starts_with('-')
            && starts_with_literal(value)
    })
}

/// Whether `text` starts with a value itself, and not with a setting or the name of a variable.
pub fn starts_with_literal(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '"', '\'']);
    if text.starts_with(['$', '`', '{', '%']) {
        return false;
    }
    let end = text.find([' ', '"', '\'', ',', ';', '&', '\n', '\r']);
    let value = &text[..end.unwrap_or(text.len())];
    let is_small_number = value.parse::<u16>().is_ok();
    !is_ordinary_value(value) && !is_among(value, LOG_LEVELS) && !is_small_number
}
