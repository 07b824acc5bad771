//! Taking whole entries out of a file that has a key and a value on each line.

use std::iter::Peekable;
use std::str::SplitInclusive;

use super::script;
use crate::base::secrets::{
    ends_in_any, holds_secret, is_bundler_login, is_ordinary_value, names_secret, secrets_in,
};

/// A key that ends in one of these sets no secret, but is of no use without one.
const LOGIN_KEY_ENDINGS: &[&str] = &["keyfile", "username"];
/// Only this much of the end of a key is looked at, so that a long line takes no long time.
const MAX_KEY_BYTES: usize = 128;
/// No ordinary value is longer than this.
const MAX_VALUE_BYTES: usize = 1024;
const TRIPLE_QUOTES: [&str; 2] = ["\"\"\"", "'''"];

type Lines<'a> = Peekable<SplitInclusive<'a, char>>;

/// Which keys are left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    Secrets,
    SecretsAndLogins,
}

impl Keys {
    pub fn include(self, key: &str) -> bool {
        let mut start = key.len().saturating_sub(MAX_KEY_BYTES);
        while !key.is_char_boundary(start) {
            start += 1;
        }
        let bare = key[start..].trim_end_matches([' ', '\t', '"', '\'', '[', ']']);
        // An item of a list, such as `"cargo:token",`, is no key.
        let is_key = bare.ends_with(|character: char| character.is_ascii_alphanumeric());
        let is_login = self == Self::SecretsAndLogins && ends_in_any(bare, LOGIN_KEY_ENDINGS);
        is_bundler_login(bare) || (is_key && (is_login || names_secret(bare)))
    }
}

/// A user's name goes only from a file that holds a secret too.
pub fn without_secret_lines(text: &str) -> String {
    let kept = without_lines(text, Keys::Secrets);
    if kept.len() == text.len() {
        return kept;
    }
    without_lines(text, Keys::SecretsAndLogins)
}

fn without_lines(text: &str, keys: Keys) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        if is_prose(line) {
            kept.push_str(&script::without_secrets(line));
            continue;
        }
        let goes_on = lines
            .peek()
            .is_some_and(|next| continues(indentation(line), line, next));
        let is_secret = |value: &str| goes_on || !is_ordinary(value);
        if assigned_values(line, keys).any(is_secret)
            || value_after_first_word(line, keys).is_some_and(is_secret)
            || holds_secret(line)
            || !secrets_in(line).is_empty()
        {
            skip_rest_of_value(line, &mut lines);
        } else {
            kept.push_str(line);
        }
    }
    kept
}

/// Whether `line` is a comment in words, and not an entry that has been commented out.
fn is_prose(line: &str) -> bool {
    let Some(comment) = line.trim_start().strip_prefix(['#', ';']) else {
        return false;
    };
    !comment.contains('=') && comment.split_whitespace().count() > 3
}

/// What follows each `=` and `: ` whose key is among `keys`. An inline table has several on a line.
fn assigned_values(line: &str, keys: Keys) -> impl Iterator<Item = &str> {
    let separators = line.match_indices("=").chain(line.match_indices(": "));
    separators
        .filter(move |(at, _)| keys.include(&line[..*at]))
        .map(|(at, separator)| &line[at + separator.len()..])
}

/// Java properties and `.yarnrc` may put only a space or a colon after a key.
fn value_after_first_word(line: &str, keys: Keys) -> Option<&str> {
    let line = line.trim_start();
    let word = line.split_whitespace().next()?;
    let key = word.split('=').next().unwrap_or_default();
    // Neither a section header nor an npm scope such as `@auth:registry` is a credential.
    if key.starts_with('[') || key.contains('@') {
        return None;
    }
    let mut end = 0;
    for part in key.split_inclusive(':') {
        end += part.len();
        if keys.include(part.trim_end_matches(':')) {
            return Some(line[end..].trim_start_matches([' ', '\t', '=', ':']));
        }
    }
    None
}

/// `rest` runs from the start of a value to the end of its line.
fn is_ordinary(rest: &str) -> bool {
    if rest.len() > MAX_VALUE_BYTES {
        return false;
    }
    let value = rest.trim();
    let value = value.split_once(" # ").map_or(value, |(value, _)| value);
    let value = value.trim_end_matches([' ', ',']);
    for quote in ['"', '\''] {
        if let Some(inside) = value.strip_prefix(quote) {
            return inside.strip_suffix(quote).is_some_and(is_ordinary_value);
        }
    }
    is_ordinary_value(value)
}

/// A value may go on after its first line: in triple quotes, in brackets, after a backslash, or
/// indented.
fn skip_rest_of_value(first: &str, lines: &mut Lines) {
    let bracket = first.trim_end().ends_with(" [").then_some("]");
    if let Some(end) = unclosed_triple_quote(first).or(bracket) {
        for line in lines.by_ref() {
            if line.contains(end) {
                break;
            }
        }
    }
    let depth = indentation(first);
    let mut previous = first;
    while let Some(line) = lines.next_if(|line| continues(depth, previous, line)) {
        previous = line;
    }
    if first.trim_end().ends_with('{') {
        lines.next_if(|line| line.trim() == "}");
    }
}

/// Whether `line` goes on with a value whose key is indented by `depth`.
fn continues(depth: usize, previous: &str, line: &str) -> bool {
    let is_indented = !line.trim().is_empty() && indentation(line) > depth;
    is_indented || previous.trim_end().ends_with('\\')
}

fn unclosed_triple_quote(line: &str) -> Option<&'static str> {
    let mut quotes = TRIPLE_QUOTES.into_iter();
    quotes.find(|quote| line.matches(quote).count() == 1)
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
