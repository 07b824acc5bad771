//! Which profile and which providers an agent will use.
//!
//! For an allowlist, the agent's arguments can only choose among what its settings define.

use serde_json::Value;

use super::keys::{self, Chosen};
use crate::agent::Invocation;
use crate::base::key_paths;
use crate::base::settings::{Format, merge};
use crate::policy::schema::agent::{Api, Choice};

pub struct Chooser<'a> {
    api: &'a Api,
    /// Each of the agent's options with one of its values, in the order in which they were given.
    options: Vec<(&'a str, &'a str)>,
}

impl<'a> Chooser<'a> {
    /// The arguments count only if the command is the agent whose policy has `api`.
    pub fn new(agent: &str, api: &'a Api, invocation: &'a Invocation) -> Self {
        let mut options = Vec::new();
        if invocation.agent().is_some_and(|(name, _)| name == agent) {
            for given in &invocation.arguments.options {
                for &word in &given.values {
                    let value = invocation.text(word).to_str().unwrap_or_default();
                    options.push((given.name.as_str(), value));
                }
            }
        }
        Self { api, options }
    }

    pub fn profile(&self, settings: &Value) -> Option<String> {
        self.choose(&self.api.profile, settings, Chosen::default())
            .pop()
    }

    pub fn providers(&self, settings: &Value, chosen: Chosen) -> Vec<String> {
        let mut providers = Vec::new();
        for choice in &self.api.provider {
            providers.extend(self.choose(choice, settings, chosen));
        }
        providers
    }

    /// Applies each argument such as `-c KEY=VALUE`. A value that is not TOML is a string.
    pub fn assign_in(&self, settings: &mut Value) {
        for &(option, assignment) in &self.options {
            let Some((key, text)) = assignment
                .split_once('=')
                .filter(|_| self.api.assign.has(option))
            else {
                continue;
            };
            let parsed = Format::Toml.parse(format!("value = {text}").as_bytes());
            let value =
                parsed.map_or_else(|_| text.trim().into(), |mut table| table["value"].take());
            if let Some(place) = key_paths::place(settings, &Vec::from_iter(key.trim().split('.')))
            {
                merge(place, value);
            }
        }
    }

    fn choose(&self, choice: &Choice, settings: &Value, chosen: Chosen) -> Vec<String> {
        let mut names = Vec::new();
        for text in self.stated(choice, settings, chosen) {
            let end = choice.until.and_then(|until| text.find(until));
            names.push(text[..end.unwrap_or(text.len())].to_owned());
        }
        if names.is_empty() {
            names.extend(only_entry(choice, settings, chosen).or(choice.default.clone()));
        }
        names
    }

    /// What the last of the choice's options says, or else the first of its keys that is set.
    fn stated<'s>(&'s self, choice: &Choice, settings: &'s Value, chosen: Chosen) -> Vec<&'s str> {
        for &(option, value) in self.options.iter().rev() {
            if choice.options.has(option) {
                return vec![value];
            }
        }
        for key in &choice.keys {
            if let Some(value) = chosen.fill(key).and_then(|key| self.assigned(&key)) {
                return vec![value];
            }
            let values = keys::values_at(settings, key, chosen);
            if !values.is_empty() {
                return values.into_iter().filter_map(Value::as_str).collect();
            }
        }
        Vec::new()
    }

    /// The value that an argument such as `-c KEY=VALUE` gives `key`.
    fn assigned(&self, key: &str) -> Option<&'a str> {
        for &(option, assignment) in self.options.iter().rev() {
            if self.api.assign.has(option)
                && let Some((assigned_key, value)) = assignment.split_once('=')
                && assigned_key.trim() == key
            {
                return Some(value.trim().trim_matches(['"', '\'']));
            }
        }
        None
    }
}

fn only_entry(choice: &Choice, settings: &Value, chosen: Chosen) -> Option<String> {
    let table = keys::values_at(settings, choice.only_one_in.as_ref()?, chosen).pop()?;
    match keys::entries(table)[..] {
        [(name, _)] => Some(name.to_owned()),
        _ => None,
    }
}
