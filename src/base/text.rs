//! Showing users' text without letting it drive the terminal.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

/// `text` on one line, with control characters and invalid bytes escaped.
pub fn show(text: impl AsRef<OsStr>) -> String {
    let bytes = text.as_ref().as_bytes();
    let mut shown = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if drives_terminal(character) {
                shown.extend(character.escape_default());
            } else {
                shown.push(character);
            }
        }
        for byte in chunk.invalid() {
            shown.push_str(&format!("\\x{byte:02x}"));
        }
    }
    shown
}

/// Whether `character` is a control, breaks a line, or reverses the direction of what follows.
pub fn drives_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes one line to stderr. A closed stderr is no reason to fail.
pub fn say(line: &str) {
    let line = format!("inbounds: {}\n", show(line));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// The first few of `items`, and how many more there are.
pub fn name_some(items: &[impl Display]) -> String {
    const MAX_NAMED: usize = 5;
    let mut names = Vec::from_iter(items.iter().take(MAX_NAMED).map(ToString::to_string));
    if items.len() > MAX_NAMED {
        names.push(format!("and {} more", items.len() - MAX_NAMED));
    }
    names.join(", ")
}

/// `number`, with the form of a noun that goes with it.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// Splits `NAME=VALUE` at its first `=`. A word without one has no value.
pub fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let bytes = word.as_bytes();
    match bytes.iter().position(|&byte| byte == b'=') {
        Some(at) => (
            OsStr::from_bytes(&bytes[..at]),
            Some(OsStr::from_bytes(&bytes[at + 1..])),
        ),
        None => (word, None),
    }
}

/// Like `str::replace`, for text that may not be UTF-8.
pub fn replace_all(text: &OsStr, old: &OsStr, new: &OsStr) -> OsString {
    if old.is_empty() {
        return text.to_owned();
    }
    let text = text.as_bytes();
    let mut replaced = OsString::new();
    let mut done = 0;
    for start in memchr::memmem::find_iter(text, old.as_bytes()) {
        replaced.push(OsStr::from_bytes(&text[done..start]));
        replaced.push(new);
        done = start + old.len();
    }
    replaced.push(OsStr::from_bytes(&text[done..]));
    replaced
}

/// Whether `text` is empty, or holds only white space.
pub fn is_blank(text: impl AsRef<OsStr>) -> bool {
    text.as_ref().as_bytes().trim_ascii().is_empty()
}

/// As much of the start of `text` as fits in `limit` bytes.
pub fn prefix(text: &str, limit: usize) -> &str {
    let mut end = text.len().min(limit);
    while !text.is_char_boundary(end) {
        end -= 1;
    }
    &text[..end]
}

/// `text` without the byte order mark that some editors put first.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_is_shown_can_move_the_cursor() {
        let text = OsStr::from_bytes(b"a\x1b[2K\n\xff\xe2\x80\xae\xc3\xa9");
        assert_eq!(show(text), r"a\u{1b}[2K\n\xff\u{202e}é");
    }
}
