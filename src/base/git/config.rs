//! Git's configuration files, read without running git.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::rc::Rc;

use crate::base::text::without_bom;

const BACKSPACE: u8 = 8;
/// No section that matters has a longer name, and each setting has a copy of it.
const MAX_SECTION_BYTES: usize = 64;

#[derive(Debug, PartialEq)]
pub struct Setting {
    /// `section.name` in lower case, without any subsection.
    pub key: String,
    /// What follows the section's name in its header, as it is written.
    pub subsection: Rc<str>,
    pub value: OsString,
}

/// The settings in a configuration file, in order. A name without a value is left out.
///
/// Like git, it stops at the first line that it cannot read.
pub fn parse(text: &[u8]) -> Vec<Setting> {
    let mut reader = Reader::new(without_bom(text));
    let mut section = Section::default();
    let mut settings = Vec::new();
    while let Some(first) = reader.peek() {
        match first {
            b'#' | b';' => reader.skip_line(),
            b'[' => section = reader.section_header(),
            _ if first.is_ascii_alphabetic() => settings.extend(reader.setting(&section)),
            _ if first.is_ascii_whitespace() => reader.skip_byte(),
            _ => break,
        }
    }
    settings
}

#[derive(Default)]
struct Section {
    name: String,
    subsection: Rc<str>,
}

/// Reads a file byte by byte. It sees CR LF as one LF.
pub(super) struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    pub fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    pub fn peek(&self) -> Option<u8> {
        match self.rest {
            [b'\r', b'\n', ..] => Some(b'\n'),
            rest => rest.first().copied(),
        }
    }

    pub fn skip_byte(&mut self) {
        if let [b'\r', b'\n', rest @ ..] | [_, rest @ ..] = self.rest {
            self.rest = rest;
        }
    }

    pub fn next_byte(&mut self) -> Option<u8> {
        let byte = self.peek();
        self.skip_byte();
        byte
    }

    pub fn skip_line(&mut self) {
        while let Some(byte) = self.next_byte() {
            if byte == b'\n' {
                return;
            }
        }
    }

    pub fn skip_blanks(&mut self) {
        while let Some(b' ' | b'\t') = self.peek() {
            self.skip_byte();
        }
    }

    /// Reads the name of a section or of a setting.
    pub fn word(&mut self) -> String {
        let mut name = String::new();
        while let Some(byte) = self.peek() {
            if !byte.is_ascii_alphanumeric() && byte != b'-' {
                break;
            }
            name.push(char::from(byte));
            self.skip_byte();
        }
        name
    }

    /// Reads `[section "subsection"]`.
    fn section_header(&mut self) -> Section {
        self.skip_byte();
        let mut name = self.word().to_ascii_lowercase();
        name.truncate(MAX_SECTION_BYTES);
        let mut subsection = Vec::new();
        let mut is_quoted = false;
        while let Some(byte) = self.next_byte() {
            match byte {
                b']' if !is_quoted => break,
                b'"' => is_quoted = !is_quoted,
                b'\\' => subsection.extend(self.next_byte()),
                _ => subsection.push(byte),
            }
        }
        let subsection = String::from_utf8_lossy(subsection.trim_ascii_start()).into();
        Section { name, subsection }
    }

    /// Reads `name = value`, or a name alone.
    fn setting(&mut self, section: &Section) -> Option<Setting> {
        let name = self.word().to_ascii_lowercase();
        self.skip_blanks();
        if self.peek() != Some(b'=') {
            return None;
        }
        self.skip_byte();
        Some(Setting {
            key: format!("{}.{name}", section.name),
            subsection: Rc::clone(&section.subsection),
            value: self.value(),
        })
    }

    /// Reads to the end of the line. White space at either end counts only inside quotes.
    pub fn value(&mut self) -> OsString {
        let mut value = Vec::new();
        let mut length_without_trailing_space = 0;
        let mut is_quoted = false;
        while let Some(byte) = self.next_byte() {
            match byte {
                b'\n' => break,
                b'#' | b';' if !is_quoted => {
                    self.skip_line();
                    break;
                }
                b' ' | b'\t' | b'\r' if !is_quoted => {
                    if !value.is_empty() {
                        value.push(byte);
                    }
                    continue;
                }
                b'"' => is_quoted = !is_quoted,
                b'\\' => value.extend(self.escaped_byte()),
                _ => value.push(byte),
            }
            length_without_trailing_space = value.len();
        }
        value.truncate(length_without_trailing_space);
        OsString::from_vec(value)
    }

    /// Reads what follows a backslash. At the end of a line, a backslash joins it to the next.
    fn escaped_byte(&mut self) -> Option<u8> {
        match self.next_byte()? {
            b'\n' => None,
            b'n' => Some(b'\n'),
            b't' => Some(b'\t'),
            b'b' => Some(BACKSPACE),
            other => Some(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setting(key: &str, value: &str) -> Setting {
        Setting {
            key: key.to_owned(),
            subsection: "".into(),
            value: value.into(),
        }
    }

    #[test]
    fn config_values_are_read_as_git_reads_them() {
        let text = "\u{feff}[Core] hooksPath = \" a#b\" c ; note\r\n\tbare\n\
                    [includeIf \"x]\\\"\"]\npath=one\\\ntwo";
        let expected = [
            setting("core.hookspath", " a#b c"),
            Setting {
                subsection: "x]\"".into(),
                ..setting("includeif.path", "onetwo")
            },
        ];
        assert_eq!(parse(text.as_bytes()), expected);
    }

    #[test]
    fn escapes_are_decoded_and_a_line_that_ends_in_crlf_can_be_continued() {
        let settings = parse(b"[a]\r\nb = 1\\t\\n\\b\\\\\\\r\n2\r\n");
        assert_eq!(settings, [setting("a.b", "1\t\n\u{8}\\2")]);
    }

    #[test]
    fn reading_goes_past_comments_and_stops_at_a_line_that_git_refuses() {
        let settings = parse(b"[a]\n# x = 1\n; y = 2\nb =\n!\nc = 3\n");
        assert_eq!(settings, [setting("a.b", "")]);
    }

    #[test]
    fn a_value_need_not_be_utf8() {
        let settings = parse(b"[a]b=\xff");
        assert_eq!(settings[0].value.as_encoded_bytes(), b"\xff");
    }
}
