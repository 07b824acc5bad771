//! Knowing a key among a command's arguments, although no policy describes it.

use serde_json::Value;

use super::unsupported::has_secret;
use crate::base::secrets::{ends_in_any, has_token, looks_random};

/// The name of an option that takes a key ends in one of these.
const KEY_OPTIONS: [&str; 4] = ["api-key", "api_key", "apikey", "-token"];

/// Whether `word`, which follows the argument `before`, is a key or has one in it.
pub fn holds_key(before: &str, word: &str) -> bool {
    let (option, value) = match word.split_once('=') {
        Some((option, value)) if option.starts_with("--") => (option, value),
        _ => (before, word),
    };
    let is_options_key = option.starts_with("--") && ends_in_any(option, &KEY_OPTIONS);
    // A prompt may name a file such as `github_pat_helper.rs`.
    let mut words = word.split_whitespace();
    (is_options_key && looks_random(value))
        || words.any(|word| has_token(word) && looks_random(word))
        || is_settings_with_key(value.as_bytes())
}

/// Whether `text` is a JSON object with a secret in it.
pub fn is_settings_with_key(text: &[u8]) -> bool {
    let settings = serde_json::from_slice::<Value>(text);
    settings.is_ok_and(|settings| settings.is_object() && has_secret("", &settings))
}
