//! The servers that a credential is for: those that its policy names, and the agent's base URLs.

use crate::grant::Inputs;
use crate::model::{Site, SiteError};
use crate::plan::network::BaseUrls;
use crate::policy::Described;

/// `name` is that of the credential.
pub fn of(
    described: &Described,
    name: &str,
    inputs: &Inputs,
    base_urls: &BaseUrls,
    notices: &mut Vec<String>,
) -> Vec<Site> {
    let mut sites = described.sites.clone();
    for url in base_urls_of(described, name, inputs, base_urls) {
        match Site::from_url(url) {
            Ok(site) if !sites.contains(&site) => sites.push(site),
            Err(cause @ SiteError::PlainAndRemote(_)) => {
                let notice = format!("the base URL gets only a placeholder for {name}: {cause}");
                if !notices.contains(&notice) {
                    notices.push(notice);
                }
            }
            // The agent itself reports a URL that is not valid.
            Ok(_) | Err(_) => {}
        }
    }
    sites
}

fn base_urls_of<'a>(
    described: &Described,
    name: &str,
    inputs: &'a Inputs,
    base_urls: &'a BaseUrls,
) -> Vec<&'a str> {
    let Inputs {
        policy,
        caller,
        invocation,
        ..
    } = inputs;
    let table = &described.table;
    let mut urls = Vec::new();
    for name in &table.base_url_env {
        urls.extend(policy.variable(name, caller).and_then(|url| url.to_str()));
    }
    if invocation
        .agent()
        .is_some_and(|(name, _)| name == described.owner)
    {
        for option in &table.base_url_options {
            let last = invocation.arguments.values(option).last();
            urls.extend(last.and_then(|word| invocation.text(word).to_str()));
        }
    }
    let configured = |key: &String| base_urls.configured_at(&described.owner, key);
    let mut chosen = table.chosen_by.iter().flat_map(configured);
    if chosen.all(|variable| variable == name) {
        urls.extend(table.base_url_keys.iter().flat_map(configured));
    }
    urls
}
