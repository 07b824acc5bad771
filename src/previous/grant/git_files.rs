//! Git's pointer and configuration files, read without running git.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// The path in a one-line file such as `commondir`, or `.git` with `prefix` "gitdir: ".
pub fn pointer<'a>(text: &'a [u8], prefix: &str) -> Option<&'a Path> {
    let path = text.strip_prefix(prefix.as_bytes())?;
    let end = path.iter().rposition(|byte| !b"\r\n".contains(byte))?;
    (!path.contains(&0)).then(|| Path::new(OsStr::from_bytes(&path[..=end])))
}

/// Whether a linked worktree's git directory takes its configuration from the repository it lies in.
pub fn has_usual_commondir(dir: &Path) -> bool {
    crate::previous::fs::read_small(&dir.join("commondir"), 1 << 20)
        .is_ok_and(|text| pointer(&text, "") == Some("../..".as_ref()))
}

/// The settings in a config file, as lower-case `section.key` (without any subsection) and value.
/// Like git, it stops at the first line that it cannot read.
pub fn config(text: &[u8]) -> Vec<(String, OsString)> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let crlf = |at: usize| text[at] == b'\r' && text.get(at + 1) == Some(&b'\n');
    let mut bytes = (0..text.len())
        .filter(|&at| !crlf(at))
        .map(|at| text[at])
        .peekable();
    let (mut section, mut settings) = (String::new(), Vec::new());
    while let Some(first) = bytes.next() {
        let mut word = || {
            let letters = std::iter::from_fn(|| {
                bytes.next_if(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
            });
            letters
                .map(|byte| char::from(byte.to_ascii_lowercase()))
                .collect::<String>()
        };
        match first {
            b'#' | b';' => drop(bytes.find(|&byte| byte == b'\n')),
            b'[' => {
                section = word();
                let mut quoted = false;
                while let Some(byte) = bytes.next().filter(|&byte| quoted || byte != b']') {
                    quoted ^= byte == b'"';
                    bytes.next_if(|_| byte == b'\\');
                }
            }
            _ if first.is_ascii_alphabetic() => {
                let key = format!(
                    "{section}.{}{}",
                    char::from(first.to_ascii_lowercase()),
                    word()
                );
                while bytes.next_if(|byte| b" \t".contains(byte)).is_some() {}
                if bytes.next_if_eq(&b'=').is_some() {
                    settings.push((key, value(&mut bytes)));
                }
            }
            _ if first.is_ascii_whitespace() => {}
            _ => break,
        }
    }
    settings
}

fn value(bytes: &mut impl Iterator<Item = u8>) -> OsString {
    let (mut value, mut kept, mut quoted) = (Vec::new(), 0, false);
    while let Some(byte) = bytes.next().filter(|&byte| byte != b'\n') {
        match byte {
            b'"' => quoted = !quoted,
            b'#' | b';' if !quoted => {
                bytes.find(|&byte| byte == b'\n');
                break;
            }
            b' ' | b'\t' | b'\r' if !quoted => {
                value.extend((!value.is_empty()).then_some(byte));
                continue;
            }
            b'\\' => match bytes.next() {
                Some(b'\n') | None => {}
                Some(b'n') => value.push(b'\n'),
                Some(b't') => value.push(b'\t'),
                Some(b'b') => value.push(8),
                Some(other) => value.push(other),
            },
            _ => value.push(byte),
        }
        kept = value.len();
    }
    value.truncate(kept);
    OsString::from_vec(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn config_values_are_read_as_git_reads_them() {
        let text = "\u{feff}[Core] hooksPath = \" a#b\" c ; note\r\n\tbare\n[includeIf \"x]\\\"\"]\npath=one\\\ntwo";
        let expected = [("core.hookspath", " a#b c"), ("includeif.path", "onetwo")];
        assert_eq!(
            config(text.as_bytes()),
            expected.map(|(key, value)| (key.to_owned(), value.into()))
        );
    }
}
