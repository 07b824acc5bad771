//! Finding a placeholder in a header's value, and writing that value anew with the real key.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::policy::schema::credentials::Scheme;

/// A value that has a placeholder as its whole token.
#[derive(Debug, PartialEq, Eq)]
pub enum Slot {
    /// The token follows this, which may be empty.
    After(String),
    /// The token lies between these two, and all three are in base64.
    Basic(String, String),
}

impl Slot {
    pub fn find(
        value: &str,
        schemes: &[Scheme],
        is_placeholder: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let (word, token) = value.split_once(' ').unwrap_or(("", value));
        let scheme = match word.to_ascii_lowercase().as_str() {
            "" => Scheme::Bare,
            "bearer" => Scheme::Bearer,
            "token" => Scheme::Token,
            "basic" => Scheme::Basic,
            _ => return None,
        };
        if !schemes.contains(&scheme) {
            return None;
        }
        if scheme != Scheme::Basic {
            let before = &value[..value.len() - token.len()];
            return is_placeholder(token).then(|| Self::After(before.to_owned()));
        }
        let login = String::from_utf8(BASE64.decode(token).ok()?).ok()?;
        let (user, password) = login.split_once(':')?;
        if is_placeholder(password) {
            return Some(Self::Basic(format!("{user}:"), String::new()));
        }
        // A server may greet a user by name, unless the password is what marks the name as a token.
        let is_name_a_token = matches!(password, "" | "x-oauth-basic") && is_placeholder(user);
        is_name_a_token.then(|| Self::Basic(String::new(), format!(":{password}")))
    }

    pub fn filled_with(&self, key: &str) -> String {
        match self {
            Self::After(before) => format!("{before}{key}"),
            Self::Basic(before, after) => {
                format!("Basic {}", BASE64.encode(format!("{before}{key}{after}")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: [Scheme; 4] = [Scheme::Bare, Scheme::Bearer, Scheme::Token, Scheme::Basic];

    fn swapped(value: &str, schemes: &[Scheme]) -> Option<String> {
        Slot::find(value, schemes, |token| token == "STAND").map(|slot| slot.filled_with("REAL"))
    }

    fn basic(login: &str) -> String {
        format!("Basic {}", BASE64.encode(login))
    }

    #[test]
    fn the_whole_token_is_swapped_and_all_around_it_stays() {
        for value in ["STAND", "Bearer STAND", "bearer STAND", "token STAND"] {
            assert_eq!(swapped(value, &ALL), Some(value.replace("STAND", "REAL")));
        }
        for login in ["git:STAND", "STAND:", "STAND:x-oauth-basic"] {
            let expected = basic(&login.replace("STAND", "REAL"));
            assert_eq!(swapped(&basic(login), &ALL), Some(expected));
        }
    }

    #[test]
    fn nothing_else_is_swapped() {
        for value in [
            "STAND2",
            "xSTAND",
            "Bearer STAND,x",
            "Bearer  STAND",
            "Echo STAND",
            "Basic STAND",
        ] {
            assert_eq!(swapped(value, &ALL), None, "{value}");
        }
        assert_eq!(swapped(&basic("STAND:password"), &ALL), None);
        assert_eq!(swapped("STAND", &[Scheme::Bearer]), None);
        assert_eq!(swapped("Bearer STAND", &[Scheme::Bare]), None);
        assert_eq!(swapped(&basic("git:STAND"), &[Scheme::Bearer]), None);
    }
}
