//! Suggestions, written as a policy file.

use std::collections::BTreeMap;

use crate::base::text::show;
use crate::cli::explain::{LaunchOption, Suggestion};

pub fn lines(suggestions: &[Suggestion]) -> Vec<String> {
    let mut lines = vec!["version = 1".to_owned()];
    let mut values_by_key: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for suggestion in suggestions {
        let Some(text) = suggestion.value.to_str() else {
            lines.push(format!(
                "# not UTF-8, so only a flag can carry it: {suggestion}"
            ));
            continue;
        };
        let value = match suggestion.option {
            LaunchOption::AllowPort => text.to_owned(),
            _ => toml_string(text),
        };
        let key = suggestion.option.policy_key();
        values_by_key.entry(key).or_default().push(value);
    }
    for (key, values) in values_by_key {
        lines.push(format!("{key} = [{}]", values.join(", ")));
    }
    lines
}

/// A string that is safe to show, and that a policy reads back as exactly `text`.
fn toml_string(text: &str) -> String {
    // In a policy, `${` starts a variable.
    let literal = text.replace("${", "$${");
    let mut escaped = String::new();
    for character in literal.chars() {
        if needs_escape(character) {
            escaped.push_str(&format!("\\U{:08X}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    format!("\"{escaped}\"")
}

fn needs_escape(character: char) -> bool {
    let alone = character.to_string();
    matches!(character, '"' | '\\') || show(&alone) != alone
}
