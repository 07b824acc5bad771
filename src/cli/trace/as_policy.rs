//! The suggestions that `inbounds policy allow` cannot save, as a section to append to a policy.

use std::collections::BTreeMap;

use crate::cli::explain::Suggestion;
use crate::policy::toml_string;

/// A `[[when]]` section with no condition always applies, and its keys clash with no others.
pub fn lines(suggestions: &[Suggestion]) -> Vec<String> {
    let mut values_by_key: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for suggestion in suggestions {
        // Only a flag can carry what is not UTF-8.
        if let Some(key) = suggestion.option.policy_key()
            && let Some(text) = suggestion.value.to_str()
        {
            values_by_key
                .entry(key)
                .or_default()
                .push(toml_string(text));
        }
    }
    let mut lines = Vec::new();
    if !values_by_key.is_empty() {
        lines.push("[[when]]".to_owned());
    }
    for (key, values) in values_by_key {
        lines.push(format!("{key} = [{}]", values.join(", ")));
    }
    lines
}
