//! The settings that git takes from the environment.
//!
//! A setting is a numbered key and its value, and git stops if any number below the count lacks
//! either. So the two are kept or dropped together, and those that are kept are numbered again.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::CommandEnv;
use crate::base::git_parameters;
use crate::base::secrets::{git_setting_holds_secret, holds_secret};
use crate::base::text::show;
use crate::policy::{Filter, Ruling};

const COUNT: &str = "GIT_CONFIG_COUNT";
const KEY: &str = "GIT_CONFIG_KEY_";
const VALUE: &str = "GIT_CONFIG_VALUE_";
/// `git -c` hands its settings down in this one variable.
pub const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";

/// One variable of the group.
struct Member {
    value: OsString,
    ruling: Ruling,
}

/// The count, the keys and the values, by their names.
#[derive(Default)]
pub struct GitSettings(BTreeMap<OsString, Member>);

impl GitSettings {
    pub fn has_place_for(name: &OsStr) -> bool {
        let bytes = name.as_encoded_bytes();
        name == COUNT || bytes.starts_with(KEY.as_bytes()) || bytes.starts_with(VALUE.as_bytes())
    }

    pub fn insert(&mut self, name: OsString, value: OsString, ruling: Ruling) {
        self.0.insert(name, Member { value, ruling });
    }

    /// Puts the settings that are kept in `env`, and after them the launcher's `own`.
    pub fn add_to(mut self, env: &mut CommandEnv, own: &[(&str, &str)]) {
        let mut kept = self.take_kept();
        for (key, value) in own {
            kept.push([key.into(), value.into()]);
        }

        for (name, member) in self.0 {
            if name == COUNT && !kept.is_empty() {
                continue;
            }
            // Git reads nothing beyond the count, but a script may raise the count later.
            if member.ruling == Ruling::Passed && name != COUNT {
                env.variables.insert(name, member.value);
            } else {
                env.report.dropped.push(show(name));
            }
        }
        if !kept.is_empty() {
            env.variables
                .insert(COUNT.into(), kept.len().to_string().into());
        }
        for (number, setting) in kept.into_iter().enumerate() {
            env.variables
                .extend(names_of(number).into_iter().zip(setting));
        }
    }

    /// Removes the settings that the command gets, and returns each one's key and value.
    fn take_kept(&mut self) -> Vec<[OsString; 2]> {
        let Some(count) = self.0.get(OsStr::new(COUNT)) else {
            return Vec::new();
        };
        let count_ruling = count.ruling;
        let count = count.value.to_string_lossy().trim_start().parse::<usize>();

        let mut kept = Vec::new();
        // There cannot be more settings than variables, whatever the count says.
        for number in 0..count.unwrap_or(0).min(self.0.len()) {
            let names = names_of(number);
            let is_kept = match (self.0.get(&names[0]), self.0.get(&names[1])) {
                (Some(key), Some(value)) => is_kept(count_ruling, key, value),
                _ => false,
            };
            if is_kept {
                kept.push(names.map(|name| self.take_value(&name)));
                continue;
            }
            for name in &names {
                if let Some(member) = self.0.get_mut(name) {
                    member.ruling = Ruling::Dropped;
                }
            }
        }
        kept
    }

    fn take_value(&mut self, name: &OsStr) -> OsString {
        self.0
            .remove(name)
            .map(|member| member.value)
            .unwrap_or_default()
    }
}

fn names_of(number: usize) -> [OsString; 2] {
    [KEY, VALUE].map(|prefix| format!("{prefix}{number}").into())
}

/// Passing one variable of a setting passes the others, unless one of those holds a secret.
fn is_kept(count: Ruling, key: &Member, value: &Member) -> bool {
    let rulings = [count, key.ruling, value.ruling];
    if rulings.contains(&Ruling::Forbidden) {
        return false;
    }
    let halves = [key.ruling, value.ruling];
    if !halves.contains(&Ruling::Passed) {
        let is_unlisted = rulings.iter().all(|&ruling| ruling == Ruling::Unlisted);
        if is_unlisted || rulings.contains(&Ruling::Dropped) {
            return false;
        }
    }

    let key_text = key.value.to_string_lossy();
    if holds_secret(&key_text) {
        let is_value_safe = !holds_secret(&value.value.to_string_lossy());
        return key.ruling == Ruling::Passed && (is_value_safe || value.ruling == Ruling::Passed);
    }
    value.ruling == Ruling::Passed
        || !git_setting_holds_secret(&key_text, &value.value.to_string_lossy())
}

/// What the command gets of the caller's [`PARAMETERS`]: the settings that hold no secret.
pub fn filter_parameters(filter: &Filter, list: &OsStr) -> Option<OsString> {
    match filter.ruling(OsStr::new(PARAMETERS), list) {
        Ruling::Forbidden | Ruling::Dropped | Ruling::Unlisted => return None,
        Ruling::Passed => return Some(list.to_owned()),
        Ruling::Scrubbed | Ruling::Unmentioned => {}
    }
    let mut kept = Vec::new();
    for parameter in git_parameters::parse(list)? {
        if !git_setting_holds_secret(&parameter.key, &parameter.value) {
            kept.push(parameter.written);
        }
    }
    (!kept.is_empty()).then(|| kept.join(OsStr::new(" ")))
}
