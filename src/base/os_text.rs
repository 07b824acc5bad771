//! A path or argument that can be stored in JSON and shown in a message, whatever its bytes.

use std::borrow::Borrow;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::text::show;

/// In JSON, a byte that is NUL or not UTF-8 is written as NUL and two hexadecimal digits.
/// `Display` escapes the text as [`show`] does.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OsText(pub OsString);

impl OsText {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl<T: AsRef<OsStr> + ?Sized> From<&T> for OsText {
    fn from(text: &T) -> Self {
        Self(text.as_ref().to_owned())
    }
}

impl Deref for OsText {
    type Target = Path;

    fn deref(&self) -> &Path {
        Path::new(&self.0)
    }
}

/// Lets a map with `OsText` keys be searched without making a key.
impl Borrow<OsStr> for OsText {
    fn borrow(&self) -> &OsStr {
        &self.0
    }
}

impl fmt::Display for OsText {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&show(&self.0))
    }
}

impl Serialize for OsText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(text) = self.0.to_str()
            && !text.contains('\0')
        {
            return serializer.serialize_str(text);
        }
        let mut encoded = String::new();
        for chunk in self.as_bytes().utf8_chunks() {
            encoded.push_str(&chunk.valid().replace('\0', "\x0000"));
            for byte in chunk.invalid() {
                encoded.push_str(&format!("\0{byte:02x}"));
            }
        }
        serializer.serialize_str(&encoded)
    }
}

impl<'de> Deserialize<'de> for OsText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let encoded = String::deserialize(deserializer)?;
        let Some((start, escaped)) = encoded.split_once('\0') else {
            return Ok(Self(encoded.into()));
        };
        let mut bytes = Vec::from(start);
        for part in escaped.split('\0') {
            let Some((digits, rest)) = part.split_at_checked(2) else {
                return Err(D::Error::custom("bad byte escape"));
            };
            bytes.push(u8::from_str_radix(digits, 16).map_err(D::Error::custom)?);
            bytes.extend(rest.as_bytes());
        }
        Ok(Self(OsString::from_vec(bytes)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_json() {
        let mut random = fastrand::Rng::with_seed(1);
        let awkward = [0, b'0', 0xc3, 0xa9, 0xff];
        for _ in 0..2000 {
            let mut bytes = Vec::new();
            for _ in 0..random.usize(..12) {
                bytes.push(awkward[random.usize(..awkward.len())]);
            }
            let original = OsText(OsString::from_vec(bytes));
            let json = serde_json::to_string(&original).unwrap();
            assert_eq!(serde_json::from_str::<OsText>(&json).unwrap(), original);
        }
    }
}
