//! Which of the caller's variables the command gets.

use std::ffi::{OsStr, OsString};

use super::{Ceiling, EnvPolicy};
use crate::base::pattern::{fits, fits_any_in_either_case};
use crate::base::scrub::{has_login, without_userinfo};
use crate::base::secrets::variable_is_secret;

/// What the policies say about a variable, before its value is searched for a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Forbidden,
    Passed,
    Dropped,
    Scrubbed,
    /// An allowlist does not name it.
    Unlisted,
    Unmentioned,
}

pub struct Filter<'a> {
    pub policy: &'a EnvPolicy,
    pub ceiling: &'a Ceiling,
}

impl Filter<'_> {
    pub fn ruling(&self, name: &OsStr, value: &OsStr) -> Ruling {
        let policy = self.policy;
        if self.ceiling.forbids_variable(name) {
            Ruling::Forbidden
        } else if fits_any_in_either_case(&policy.pass, name) {
            Ruling::Passed
        } else if fits_any_in_either_case(&policy.drop, name) || self.drops_for_value(name, value) {
            Ruling::Dropped
        } else if fits_any_in_either_case(&policy.scrub, name) {
            Ruling::Scrubbed
        } else if policy.allowlist {
            Ruling::Unlisted
        } else {
            Ruling::Unmentioned
        }
    }

    /// The value that the command gets for one of the caller's variables, if it gets one.
    pub fn apply(&self, name: &OsStr, value: &OsStr) -> Option<OsString> {
        let kept = match self.ruling(name, value) {
            Ruling::Forbidden | Ruling::Dropped | Ruling::Unlisted => return None,
            Ruling::Passed => return Some(value.to_owned()),
            Ruling::Scrubbed => without_login(value).unwrap_or_else(|| value.to_owned()),
            Ruling::Unmentioned if has_login(&value.to_string_lossy()) => return None,
            Ruling::Unmentioned => value.to_owned(),
        };
        let is_secret = variable_is_secret(&name.to_string_lossy(), &kept.to_string_lossy());
        (!is_secret).then_some(kept)
    }

    fn drops_for_value(&self, name: &OsStr, value: &OsStr) -> bool {
        for rule in &self.policy.drop_if {
            if fits_any_in_either_case(&[&rule.name], name) && fits(&rule.value, value) {
                return true;
            }
        }
        false
    }
}

/// `value` without the credentials in its URLs, if it has any.
fn without_login(value: &OsStr) -> Option<OsString> {
    if !value.as_encoded_bytes().contains(&b'@') {
        return None;
    }
    let text = value.to_string_lossy();
    let scrubbed = without_userinfo(&text);
    (scrubbed != text).then(|| scrubbed.into())
}
