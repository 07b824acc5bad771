//! Refusing, by name, the credentials that the command would get and that cannot be kept outside.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{CredentialError, CredentialPlan};
use crate::base::examine;
use crate::base::files::LARGE_SETTINGS;
use crate::base::key_paths::{self, Found};
use crate::base::pattern;
use crate::base::resolve::Resolved;
use crate::base::secrets::{
    ends_in_any, git_setting_holds_secret, holds_secret, is_ordinary_value, is_placeholder,
    variable_is_secret,
};
use crate::base::settings::Format;
use crate::grant::{Grant, Inputs};
use crate::plan::environment::Variables;
use crate::policy::Unsupported;
use crate::state::Content;

pub fn check_files(inputs: &Inputs, grant: &Grant) -> Result<(), CredentialError> {
    for unsupported in &inputs.policy.credentials.unsupported {
        for path in unsupported
            .files
            .iter()
            .flat_map(|path| pattern::fitting_last_name(path))
        {
            if let Some(file) = examine::target_in_reach(&path)?
                && is_in_reach(&path, &file, grant)
            {
                check_file(&path, &file, unsupported)?;
            }
        }
    }
    Ok(())
}

/// Whether the command can read `file`, which is at `path`, or gets a copy of it.
pub fn is_in_reach(path: &Path, file: &Resolved, grant: &Grant) -> bool {
    let is_readable = grant.rules.can_read(&file.path) && !grant.protection.hides(&file.path);
    is_readable || copied_files(grant).any(|original| original == path)
}

pub fn copied_files(grant: &Grant) -> impl Iterator<Item = &PathBuf> {
    grant
        .placements
        .iter()
        .filter_map(|step| match &step.content {
            Content::Copy(original) => Some(&original.path),
            _ => None,
        })
}

fn check_file(path: &Path, file: &Resolved, known: &Unsupported) -> Result<(), CredentialError> {
    if known.keys.is_empty() && known.suspect_keys.is_empty() {
        return Err(CredentialError::UnsupportedFile(path.into()));
    }
    let Some(text) = examine::outcome(path, file.read(LARGE_SETTINGS))? else {
        return Ok(());
    };
    let settings = Format::of(path, &text).parse(&text);
    let settings = settings.map_err(|cause| CredentialError::Malformed {
        path: path.into(),
        cause,
    })?;

    let at = |keys| values_at(&settings, keys);
    let certain = at(&known.keys).filter(|found| is_set(found.value));
    let suspected = at(&known.suspect_keys).filter(looks_secret);
    match certain.chain(suspected).next() {
        Some(found) => Err(CredentialError::UnsupportedKey {
            key: found.names.join(".").as_str().into(),
            path: path.into(),
        }),
        None => Ok(()),
    }
}

fn values_at<'v>(settings: &'v Value, keys: &'v [String]) -> impl Iterator<Item = Found<'v>> {
    keys.iter().flat_map(|key| key_paths::find(settings, key))
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(table) => !table.is_empty(),
    }
}

fn looks_secret(found: &Found) -> bool {
    let name = found.names.last().map_or("", |name| name);
    match found.value {
        // The parser of `.env` files puts this character in place of a dollar sign.
        Value::String(text) => is_secret(name, &text.replace(char::REPLACEMENT_CHARACTER, "$")),
        // These are a program's arguments, where an option tells what the next word is.
        Value::Array(words) => {
            holds_secret(&Vec::from_iter(words.iter().filter_map(Value::as_str)).join(" "))
        }
        _ => false,
    }
}

/// Whether there is a secret anywhere in `value`, which is called `name`.
pub fn has_secret(name: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => is_secret(name, text),
        Value::Array(items) => items.iter().any(|item| has_secret(name, item)),
        Value::Object(table) => table.iter().any(|(name, value)| has_secret(name, value)),
        _ => false,
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    let lists_headers = ends_in_any(name, &["headers"]);
    value.lines().any(|line| match line.split_once(':') {
        Some((header, rest)) if lists_headers && !header.contains(['=', '{']) => {
            is_secret_line(header.trim(), rest.trim())
        }
        _ => is_secret_line(name, line),
    })
}

/// A value that only names a variable or a file, as `Bearer ${TOKEN}` does, is none.
fn is_secret_line(name: &str, value: &str) -> bool {
    let (other_words, last_word) = value.rsplit_once(' ').unwrap_or(("", value));
    let is_harmless =
        is_ordinary_value(last_word) || is_placeholder(last_word) || last_word.starts_with("{env:");
    match is_harmless {
        true => holds_secret(other_words),
        false => variable_is_secret(name, value),
    }
}

pub fn check_variables(
    inputs: &Inputs,
    env: &Variables,
    plan: &CredentialPlan,
) -> Result<(), CredentialError> {
    let unsupported = &inputs.policy.credentials.unsupported;
    let mut listed = unsupported.iter().flat_map(|each| &each.variables);
    if let Some(name) = listed.find(|name| env.contains_key(OsStr::new(name))) {
        return Err(CredentialError::UnsupportedVariable(name.as_str().into()));
    }
    for (name, value) in env {
        let (name_text, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_refused = if plan.variables.contains_key(name) {
            false
        } else if let Some(number) = name_text.strip_prefix("GIT_CONFIG_VALUE_") {
            let key = env.get(OsStr::new(&format!("GIT_CONFIG_KEY_{number}")));
            let setting = (
                key.cloned().unwrap_or_default().to_string_lossy().into(),
                value.into(),
            );
            !plan.git_settings.contains(&setting)
                && git_setting_holds_secret(&setting.0, &setting.1)
        } else {
            !name_text.starts_with("GIT_CONFIG_KEY_") && is_secret(&name_text, &value)
        };
        if is_refused {
            return Err(CredentialError::UnsupportedVariable(name.into()));
        }
    }
    Ok(())
}
