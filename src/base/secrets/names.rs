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
/// These make a variable a secret wherever they stand in its name, as in `GITHUB_TOKEN_WORK`.
const SECRET_INNER_WORDS: &[&str] = &["TOKEN", "SECRET", "PASSWORD", "PASSWD", "APIKEY"];
/// Last words of a variable that says where a secret is kept, or how it is used.
const DESCRIBING_WORDS: &[&str] = &[
    "file", "path", "dir", "sock", "socket", "store", "backend", "provider", "helper", "cmd",
    "command", "time", "timeout", "ttl", "type", "length", "limit", "name", "env", "opts",
    "options", "prompt", "method", "mode",
];
/// The key of one of these is a secret. Most other keys in an editor's settings are on a keyboard.
const SERVICES: &[&str] = &["gpt", "openai", "anthropic", "claude", "gemini", "license"];
/// A file is kept for secrets if its name has one of these in it.
const SECRET_FILE_WORDS: &[&str] = &[
    "secret",
    "token",
    "credential",
    "creds",
    "passw",
    "apikey",
    "api_key",
    "api-key",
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

/// Whether the variable `name` is called after a secret, and is only about one.
pub fn describes_secret(name: &str) -> bool {
    is_among(split_last_word(name).1, DESCRIBING_WORDS) || name.starts_with("PASSWORD_STORE_")
}

/// Whether the variable `name` is a secret's, although it may not end like one.
pub fn names_secret_variable(name: &str) -> bool {
    let has_word = || {
        name.split('_')
            .any(|word| SECRET_INNER_WORDS.contains(&word))
    };
    let is_address = || ends_in_any(name, &["_url", "_uri", "_endpoint"]);
    names_secret(name) || (has_word() && !describes_secret(name) && !is_address())
}

/// Whether `name` is that of a key to a service, as `chat_gpt_key` is.
pub fn names_service_key(name: &str) -> bool {
    let mut words = name.split(['_', '-', '.']);
    ends_in_any(name, &["_key", "-key"]) && words.any(|word| ends_in_any(word, SERVICES))
}

/// Whether a file of this name is kept for secrets, whatever it calls them.
pub fn names_file_of_secrets(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with(".env")
        || name.ends_with(".env")
        || name == ".keys"
        || SECRET_FILE_WORDS.iter().any(|word| name.contains(word))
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
