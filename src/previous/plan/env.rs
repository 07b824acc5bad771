//! The command's environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::report;
use crate::previous::policy::Environment;
use crate::previous::text::{glob, show, without_userinfo};

pub type Variables = BTreeMap<OsString, OsString>;

/// The caller's variables less those that policy drops, and then those in `set`.
pub fn build(policy: &Environment, set: Variables) -> (Variables, report::Env) {
    let upper = |patterns: &[String]| {
        patterns
            .iter()
            .map(|pattern| pattern.to_ascii_uppercase())
            .collect::<Vec<_>>()
    };
    let (drop, pass, scrub) = (
        upper(&policy.drop),
        upper(&policy.pass),
        upper(&policy.scrub),
    );
    let (mut kept, mut report) = (Variables::new(), report::Env::default());
    for (name, value) in std::env::vars_os().filter(|(name, _)| !set.contains_key(name)) {
        let capitals = name.as_encoded_bytes().to_ascii_uppercase();
        let named_in = |patterns: &[String]| {
            patterns
                .iter()
                .any(|pattern| glob(pattern.as_bytes(), &capitals))
        };
        let (scrubbed, secret) = (without_login(&value), named_in(&drop));
        if !(scrubbed.is_some() || policy.allowlist || secret) || named_in(&pass) {
            kept.insert(name, value);
        } else if !secret && named_in(&scrub) {
            kept.insert(name, scrubbed.unwrap_or(value));
        } else {
            report.dropped.push(show(name));
        }
    }
    report.dropped.sort();
    report.set = set.keys().map(show).collect();
    kept.extend(set);
    (kept, report)
}

/// `value` without the credentials in its URLs, if it has any.
fn without_login(value: &OsStr) -> Option<OsString> {
    let text = value
        .as_encoded_bytes()
        .contains(&b'@')
        .then(|| value.to_string_lossy())?;
    Some(without_userinfo(&text))
        .filter(|scrubbed| *scrubbed != text)
        .map(OsString::from)
}

/// Adds settings to those that git takes from the environment.
pub fn add_git_config(env: &mut Variables, settings: &[(&str, &str)]) {
    let count = |text: &OsString| text.to_str()?.parse::<u16>().ok();
    let first = usize::from(
        env.get(OsStr::new("GIT_CONFIG_COUNT"))
            .and_then(count)
            .unwrap_or(0),
    );
    for (index, (key, value)) in (first..).zip(settings) {
        env.insert(format!("GIT_CONFIG_KEY_{index}").into(), key.into());
        env.insert(format!("GIT_CONFIG_VALUE_{index}").into(), value.into());
    }
    env.insert(
        "GIT_CONFIG_COUNT".into(),
        (first + settings.len()).to_string().into(),
    );
}
