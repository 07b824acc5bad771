//! Users' text: showing it safely, storing it exactly, and matching it.

use std::ffi::{OsStr, OsString};
use std::fmt::Write as _;
use std::io::Write as _;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// `text` on one line, with control characters and invalid bytes escaped.
pub fn show(text: impl AsRef<OsStr>) -> String {
    let mut shown = String::new();
    for chunk in text.as_ref().as_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders {
                shown.extend(c.escape_default());
            } else {
                shown.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02x}");
        }
    }
    shown
}

/// Writes one line to stderr. A closed stderr is no reason to fail.
pub fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("inbounds: {}\n", show(line)).as_bytes());
}

/// A path or argument that survives JSON: a byte that is not UTF-8 (or is NUL) is written as NUL
/// and two hex digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Os(pub OsString);

impl<T: AsRef<OsStr> + ?Sized> From<&T> for Os {
    fn from(text: &T) -> Self {
        Self(text.as_ref().to_owned())
    }
}

impl std::ops::Deref for Os {
    type Target = Path;
    fn deref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl Serialize for Os {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut encoded = String::new();
        for chunk in self.0.as_bytes().utf8_chunks() {
            encoded.push_str(&chunk.valid().replace('\0', "\x0000"));
            for byte in chunk.invalid() {
                let _ = write!(encoded, "\0{byte:02x}");
            }
        }
        serializer.serialize_str(&encoded)
    }
}

impl<'de> Deserialize<'de> for Os {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let encoded = String::deserialize(deserializer)?;
        let mut parts = encoded.split('\0');
        let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
        for part in parts {
            let byte = part
                .get(..2)
                .and_then(|hex| u8::from_str_radix(hex, 16).ok());
            bytes.push(byte.ok_or_else(|| serde::de::Error::custom("bad byte escape"))?);
            bytes.extend(&part.as_bytes()[2..]);
        }
        Ok(Self(OsString::from_vec(bytes)))
    }
}

/// Whether `name` fits `pattern`, in which `*` is any run of bytes and `?` any one.
pub fn glob(pattern: &[u8], name: &[u8]) -> bool {
    let (mut p, mut n, mut retry) = (0, 0, None);
    while n < name.len() {
        match (pattern.get(p), retry) {
            (Some(b'*'), _) => (p, retry) = (p + 1, Some((p + 1, n))),
            (Some(&c), _) if c == b'?' || c == name[n] => (p, n) = (p + 1, n + 1),
            (_, Some((after, from))) => (p, n, retry) = (after, from + 1, Some((after, from + 1))),
            _ => return false,
        }
    }
    pattern[p..].iter().all(|&c| c == b'*')
}

/// `text` without the `user:password@` of its URLs.
pub fn without_userinfo(text: &str) -> String {
    let mut parts = text.split("://");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part
            .split(['/', '"', '\'', ' ', '\n'])
            .next()
            .unwrap_or_default();
        // `ssh://git@host` names an account, not a secret.
        let secret = |at: &usize| authority[..*at].contains(':') || !kept.ends_with("ssh");
        let host = authority.rfind('@').filter(secret).map_or(0, |at| at + 1);
        kept.push_str("://");
        kept.push_str(&part[host..]);
    }
    kept
}

/// FNV-1a: a short name that is the same in every release. It is not a security measure.
pub fn digest(bytes: &[u8]) -> String {
    let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_json() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let bytes =
                (0..random.usize(..12)).map(|_| [0, b'0', 0xc3, 0xa9, 0xff][random.usize(..5)]);
            let original = Os(OsString::from_vec(bytes.collect()));
            let json = serde_json::to_string(&original).unwrap();
            assert_eq!(serde_json::from_str::<Os>(&json).unwrap(), original);
        }
    }

    #[test]
    fn a_star_matches_any_run_and_a_question_mark_one_byte() {
        for (pattern, name, fits) in [
            (".env*", ".env", true),
            ("*_KEY", "A_KEY_KEY", true),
            ("*_KEY", "A_KEYS", false),
            ("a?c", "ac", false),
            ("*a*b", "xaxab", true),
        ] {
            assert_eq!(
                glob(pattern.as_bytes(), name.as_bytes()),
                fits,
                "{pattern} {name}"
            );
        }
    }

    #[test]
    fn urls_lose_their_credentials_and_nothing_else() {
        let text = "https://u:p@a/x@y https://token@b ssh://git@c";
        assert_eq!(
            without_userinfo(text),
            "https://a/x@y https://b ssh://git@c"
        );
    }

    #[test]
    fn digests_never_change_because_stored_records_are_named_by_them() {
        assert_eq!(digest(b"a"), "af63dc4c8601ec8c");
    }
}
