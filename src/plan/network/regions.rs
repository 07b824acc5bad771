//! The hosts of a cloud whose API has one for each region.

use std::collections::BTreeMap;

use serde_json::Value;

use super::keys::{self, Chosen};
use crate::base::pattern::fits;
use crate::grant::Inputs;
use crate::model::HostPattern;
use crate::policy::schema::agent::{Api, Cloud};

/// The hosts of the clouds that the agent's variables, or those in its `settings`, choose.
pub fn hosts(api: &Api, settings: &Value, inputs: &Inputs) -> Vec<HostPattern> {
    let variables = variables(api, settings, inputs);
    let mut hosts = Vec::new();
    for cloud in &api.cloud {
        let is_on = |name: &String| {
            let value = variables.get(name.as_str());
            value.is_some_and(|value| !matches!(*value, "" | "0" | "false"))
        };
        if !cloud.set.as_ref().is_none_or(is_on) {
            continue;
        }
        for region in regions(cloud, &variables) {
            for template in &cloud.hosts {
                hosts.extend(template.replace("{region}", region).parse().ok());
            }
        }
    }
    hosts
}

/// The variables that the agent is started with, and over them those that its settings set.
fn variables<'a>(api: &Api, settings: &'a Value, inputs: &'a Inputs) -> BTreeMap<&'a str, &'a str> {
    let mut variables = BTreeMap::new();
    for (name, value) in inputs.caller.env.iter().chain(&inputs.policy.env.set) {
        variables.extend(name.to_str().zip(value.to_str()));
    }
    let tables = match api.env.as_deref() {
        Some("") => vec![settings],
        Some(key) => keys::values_at(settings, key, Chosen::default()),
        None => Vec::new(),
    };
    for (name, value) in tables.into_iter().flat_map(keys::entries) {
        variables.extend(value.as_str().map(|value| (name, value)));
    }
    variables
}

fn regions<'a>(cloud: &'a Cloud, variables: &BTreeMap<&str, &'a str>) -> Vec<&'a str> {
    let mut regions = Vec::new();
    for (position, pattern) in cloud.region_env.iter().enumerate() {
        let named = variables.iter().filter(|(name, _)| fits(pattern, name));
        regions.extend(
            named
                .map(|(_, value)| value.trim())
                .filter(|value| is_region(value)),
        );
        if position == 0 && regions.is_empty() {
            regions.extend(cloud.default.as_deref());
        }
    }
    regions
}

/// Anything else could make another host of a template.
fn is_region(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed)
}
