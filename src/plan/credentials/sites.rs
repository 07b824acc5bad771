//! The servers that a credential is for: those that its policy names, and the agent's base URLs.

use super::CredentialError;
use crate::grant::Inputs;
use crate::model::{Site, SiteError};
use crate::plan::network::BaseUrls;
use crate::policy::Described;

/// `name` is that of the credential, for a message.
pub fn of(
    described: &Described,
    name: &str,
    inputs: &Inputs,
    base_urls: &BaseUrls,
) -> Result<Vec<Site>, CredentialError> {
    let mut sites = described.sites.clone();
    for url in base_urls_of(described, inputs, base_urls) {
        match Site::from_url(url) {
            Ok(site) if !sites.contains(&site) => sites.push(site),
            Err(cause @ SiteError::PlainAndRemote(_)) => {
                let name = name.to_owned();
                return Err(CredentialError::BaseUrl { name, cause });
            }
            // The agent itself reports a URL that is not valid.
            Ok(_) | Err(_) => {}
        }
    }
    Ok(sites)
}

fn base_urls_of<'a>(
    described: &Described,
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
    for key in &table.base_url_keys {
        urls.extend(base_urls.configured_at(&described.owner, key));
    }
    urls
}
