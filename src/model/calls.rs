//! Which calls of an API a credential may be used for.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::base::pattern::fits;

/// In a pattern, this stands for every method but GET and HEAD.
const WRITE: &str = "WRITE";
const REPOSITORY: &str = "{repository}";
/// A chain of servers may decode a path several times.
const MAX_DECODINGS: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error("a call is written as \"/path/*\" or \"POST /path/*\"")]
pub struct BadCallPattern;

/// A path with wildcards, and perhaps a method. Paths match without regard to case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallPattern {
    method: Option<String>,
    path: String,
}

impl CallPattern {
    pub fn needs_repository(&self) -> bool {
        self.path.contains(REPOSITORY)
    }

    pub fn for_repository(&self, repository: &str) -> Self {
        Self {
            method: self.method.clone(),
            path: self.path.replace(REPOSITORY, &repository.to_lowercase()),
        }
    }

    fn fits(&self, method: &str, path: &str) -> bool {
        let fits_method = match self.method.as_deref() {
            None => true,
            Some(WRITE) => !matches!(method, "GET" | "HEAD"),
            Some(named) => named.eq_ignore_ascii_case(method),
        };
        fits_method && fits(&self.path, path)
    }
}

impl FromStr for CallPattern {
    type Err = BadCallPattern;

    fn from_str(text: &str) -> Result<Self, BadCallPattern> {
        let (method, path) = match text.split_once(' ') {
            Some((method, path)) => (Some(method), path),
            None => (None, text),
        };
        let is_method =
            |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_uppercase());
        if !method.is_none_or(is_method) || !path.starts_with(['/', '*']) || path.contains(' ') {
            return Err(BadCallPattern);
        }
        Ok(Self {
            method: method.map(str::to_owned),
            path: path.to_lowercase(),
        })
    }
}

impl fmt::Display for CallPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.method {
            Some(method) => write!(f, "{method} {}", self.path),
            None => f.write_str(&self.path),
        }
    }
}

#[derive(Clone, Default)]
pub struct Calls {
    /// If there are any, no other call is allowed.
    pub only: Vec<CallPattern>,
    /// These would make a new key, or the like. Nothing allows them.
    pub refused: Vec<CallPattern>,
    /// These cannot be held to one repository.
    pub unscoped: Vec<CallPattern>,
    pub allows_unscoped: bool,
}

/// No message repeats the path, which may hold a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallRefusal {
    #[error("servers could read this path in several ways")]
    Ambiguous,
    #[error("the call fits `{0}`, which could make a new key or pass access on")]
    Refused(CallPattern),
    #[error(
        "`{0}` cannot be limited to one repository; use the REST API, or set allow_unscoped = true \
         under [credentials] in your policy"
    )]
    Unscoped(CallPattern),
    #[error("the call is outside its scope, which `inbounds plan` shows")]
    OutOfScope,
}

impl Calls {
    /// What any of `all` refuses is refused. If some have a scope, the call must be in one of those.
    pub fn check_together<'c>(
        all: impl Iterator<Item = &'c Self>,
        method: &str,
        path: &str,
    ) -> Result<(), CallRefusal> {
        let mut scopes = Vec::new();
        for calls in all {
            match calls.check(method, path) {
                outcome @ (Ok(()) | Err(CallRefusal::OutOfScope | CallRefusal::Unscoped(_)))
                    if !calls.only.is_empty() =>
                {
                    scopes.push(outcome)
                }
                outcome => outcome?,
            }
        }
        if scopes.iter().any(Result::is_ok) {
            return Ok(());
        }
        scopes.into_iter().collect()
    }

    /// `path` is as the client sent it, without its query.
    fn check(&self, method: &str, path: &str) -> Result<(), CallRefusal> {
        let plain = plainest_form(path).ok_or(CallRefusal::Ambiguous)?;
        let first_in = |patterns: &[CallPattern]| {
            let mut patterns = patterns.iter();
            patterns.find(|each| each.fits(method, &plain)).cloned()
        };
        if let Some(pattern) = first_in(&self.refused) {
            return Err(CallRefusal::Refused(pattern));
        }
        let unscoped = first_in(&self.unscoped);
        if let Some(pattern) = unscoped.clone().filter(|_| !self.allows_unscoped) {
            return Err(CallRefusal::Unscoped(pattern));
        }
        // A server may take the path as it is written, or in its plainest form.
        let written = path.to_lowercase();
        let mut allowed = self.only.iter().chain(&unscoped);
        let is_allowed =
            allowed.any(|each| each.fits(method, &plain) && each.fits(method, &written));
        if is_allowed || self.only.is_empty() {
            return Ok(());
        }
        Err(CallRefusal::OutOfScope)
    }
}

/// `path` as the most lenient server would read it. `None` if it could lead to another directory.
fn plainest_form(path: &str) -> Option<String> {
    let mut decoded = path.to_owned();
    for round in 0.. {
        let next = percent_decode_str(&decoded).decode_utf8_lossy();
        if next == decoded {
            break;
        } else if round == MAX_DECODINGS {
            return None;
        }
        decoded = next.into_owned();
    }
    if !decoded.starts_with('/') || decoded.contains(char::is_control) {
        return None;
    }
    let mut segments = Vec::new();
    for segment in decoded.split(['/', '\\']) {
        match segment.split(';').next().unwrap_or_default().trim() {
            "" => {}
            "." | ".." => return None,
            name => segments.push(name),
        }
    }
    Some(format!("/{}", segments.join("/")).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(texts: &[&str]) -> Vec<CallPattern> {
        let parse = |text: &&str| text.parse::<CallPattern>().unwrap();
        let parsed = texts.iter().map(parse);
        parsed.map(|each| each.for_repository("Me/App")).collect()
    }

    fn scoped() -> Calls {
        Calls {
            only: patterns(&["/repos/{repository}/*", "GET /user"]),
            refused: patterns(&["WRITE /repos/{repository}/keys*"]),
            unscoped: patterns(&["/graphql"]),
            allows_unscoped: false,
        }
    }

    #[test]
    fn only_calls_in_scope_pass() {
        let calls = scoped();
        for (method, path) in [
            ("POST", "/repos/me/APP/issues"),
            ("GET", "/repos/me/app/branches/a%2Fb"),
            ("GET", "/repos/me/app/compare/a...b"),
            ("GET", "/repos/me/app/keys"),
            ("GET", "/user"),
        ] {
            assert_eq!(calls.check(method, path), Ok(()), "{method} {path}");
        }
        for (method, path) in [
            ("GET", "/repos/me/app2/issues"),
            ("GET", "/repos/me/app/../other/issues"),
            ("GET", "/repos/me/app/%2e%2e/other/issues"),
            ("GET", "/repos/me/app/..;/other/issues"),
            ("GET", "/repos/me/app/..%5Cother/issues"),
            ("GET", "/repos/me%2Fapp/issues"),
            ("GET", "/repos/me/app;x/issues"),
            ("PATCH", "/user"),
            ("POST", "/graphql"),
        ] {
            assert!(calls.check(method, path).is_err(), "{method} {path}");
        }
    }

    #[test]
    fn what_cannot_be_scoped_passes_once_it_is_allowed() {
        let calls = Calls {
            allows_unscoped: true,
            ..scoped()
        };
        assert_eq!(calls.check("POST", "/graphql"), Ok(()));
        assert_eq!(calls.check("GET", "/gists"), Err(CallRefusal::OutOfScope));
    }

    #[test]
    fn no_spelling_of_a_refused_call_passes() {
        let calls = Calls {
            refused: patterns(&["WRITE /v1/api_keys"]),
            ..Calls::default()
        };
        assert_eq!(calls.check("POST", "/v1/messages"), Ok(()));
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..2000 {
            let mut path = String::new();
            for letter in "/v1/api_keys".chars() {
                match (random.u8(..8), letter) {
                    (0, _) => path.push_str(&format!("%{:02x}", letter as u8)),
                    (1, _) => path.push_str(&format!("%25{:02X}", letter as u8)),
                    (2, '/') => path.push_str("//"),
                    (3, '/') => path.push_str("/./"),
                    (4, '/') => path.push_str("/x/../"),
                    (5, _) => path.push(letter.to_ascii_uppercase()),
                    _ => path.push(letter),
                }
            }
            path.push_str(random.choice(["", "/", ";a=b", "%20", "%00"]).unwrap());
            assert!(calls.check("POST", &path).is_err(), "{path}");
        }
    }
}
