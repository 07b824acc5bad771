//! Writing a word for the user to paste into a shell. The launcher itself never runs one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::text::show;

/// `word`, quoted so that neither a shell nor a terminal acts on any part of it.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    if let Some(text) = word.to_str() {
        if text.bytes().all(needs_no_quotes) {
            return text.to_owned();
        }
        if show(text) == text {
            return format!("'{}'", text.replace('\'', r"'\''"));
        }
    }
    let mut escaped = String::new();
    for &byte in word.as_bytes() {
        if needs_no_quotes(byte) {
            escaped.push(char::from(byte));
        } else {
            escaped.push_str(&format!("\\x{byte:02x}"));
        }
    }
    format!("$'{escaped}'")
}

fn needs_no_quotes(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/._-+:@,".contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_quoted_so_that_neither_a_shell_nor_a_terminal_acts_on_it() {
        for (value, quoted) in [
            (&b"/a/b.txt"[..], "/a/b.txt"),
            (b"/a b/$c", "'/a b/$c'"),
            (b"/it's", r"'/it'\''s'"),
            (b"/a\n\xff", r"$'/a\x0a\xff'"),
        ] {
            assert_eq!(quote(OsStr::from_bytes(value)), quoted);
        }
    }
}
