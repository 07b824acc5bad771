//! Knowing a secret by the name that it is given.

/// A name that ends in one of these is a secret's, however it is divided into words.
const SECRET_ENDINGS: &[&str] = &[
    "token",
    "access-tokens",
    "secret",
    "secrets",
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "pass",
    "pwd",
    "key",
    "auth",
    "authident",
    "auth_ident",
    "authorization",
    "bearer",
    "credential",
    "credentials",
    "creds",
    "cookie",
    "jwt",
    "mnemonic",
    "extraheader",
    "httpheaders",
];
/// These mean a secret only as the whole of a name's last word. Any header may carry one.
const SECRET_LAST_WORDS: &[&str] = &["pat", "pw", "psk", "dsn", "otp", "headers", "cookies"];
/// Words that only look like one of [`SECRET_ENDINGS`]. `commonKey` does not end in such a word.
const ORDINARY_WORDS: &[&str] = &[
    "bypass",
    "compass",
    "multipass",
    "donkey",
    "hotkey",
    "monkey",
    "turkey",
    "valkey",
    "xauth",
    "goauth",
    "gpgkey",
    "sortkey",
];
/// These are no secrets, however they are divided into words.
const ORDINARY_ENDINGS: &[&str] = &["askpass", "pubkey", "publickey", "public_key", "public-key"];
/// Last words that leave a secret a secret, as in `authHeaderValue` or `SIGNING_KEY_BASE64`.
const QUALIFIERS: &[&str] = &[
    "value",
    "header",
    "data",
    "content",
    "contents",
    "string",
    "text",
    "raw",
    "json",
    "pem",
    "hex",
    "b",
    "base",
    "encoded",
    "hash",
    "old",
    "new",
    "dev",
    "staging",
    "prod",
    "production",
    "live",
    "ro",
    "rw",
];
/// Bundler's settings that have `__` in their names. Every other such name is a host's.
const BUNDLER_SETTINGS: &[&str] = &["BUILD", "LOCAL", "MIRROR", "PATH"];

/// Whether `name` is the name of a secret, in any of the ways of writing a name.
pub fn names_secret(name: &str) -> bool {
    let mut rest = without_trailing_marks(name);
    loop {
        let (before, word) = split_last_word(rest);
        if ends_in_any(rest, SECRET_ENDINGS) {
            return !is_among(word, ORDINARY_WORDS)
                && !ends_in_any(rest, ORDINARY_ENDINGS)
                && !is_product(rest);
        }
        if !is_among(word, QUALIFIERS) {
            return is_among(word, SECRET_LAST_WORDS);
        }
        rest = without_trailing_marks(before);
    }
}

/// Whether `name` is that of the password manager's own tool, as in a list of versions.
pub fn is_product(name: &str) -> bool {
    let before = name.strip_suffix("1password");
    before
        .is_some_and(|before| !before.ends_with(|last: char| last.is_alphanumeric() || last == '_'))
}

pub fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|known| word.eq_ignore_ascii_case(known))
}

/// Whether `text` ends in one of `endings`, in either case.
pub fn ends_in_any(text: &str, endings: &[&str]) -> bool {
    let text = text.as_bytes();
    for ending in endings {
        if let Some(start) = text.len().checked_sub(ending.len())
            && text[start..].eq_ignore_ascii_case(ending.as_bytes())
        {
            return true;
        }
    }
    false
}

/// `name` up to its last letter, so without a closing quote or a number.
fn without_trailing_marks(name: &str) -> &str {
    name.trim_end_matches(|character: char| !character.is_ascii_alphabetic())
}

/// A word starts after anything but a letter, and at a capital that follows a small letter.
fn split_last_word(name: &str) -> (&str, &str) {
    let bytes = name.as_bytes();
    let mut start = bytes.len();
    while start > 0 && bytes[start - 1].is_ascii_alphabetic() {
        let is_at_capital = bytes.get(start).is_some_and(u8::is_ascii_uppercase);
        if is_at_capital && bytes[start - 1].is_ascii_lowercase() {
            break;
        }
        start -= 1;
    }
    name.split_at(start)
}

/// Bundler keeps the login for `gems.example.com` in `BUNDLE_GEMS__EXAMPLE__COM`.
pub fn is_bundler_login(name: &str) -> bool {
    let setting = name.strip_prefix("BUNDLE_").unwrap_or_default();
    match setting.split_once("__") {
        Some(("GEM", rest)) => rest.contains("__"),
        Some((first, _)) => !BUNDLER_SETTINGS.contains(&first),
        None => false,
    }
}
