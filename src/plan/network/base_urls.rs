//! Where the agent's API is configured to be. A file that a command could write does not count.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::keys::{self, Chosen};
use super::provider::Chooser;
use super::regions;
use crate::base::examine::{self, Examined, Unexamined};
use crate::base::files::{self, SMALL_FILE};
use crate::base::resolve::Resolved;
use crate::base::settings::{self, Format};
use crate::base::text::show;
use crate::grant::{Grant, Inputs};
use crate::model::{Access, HostPattern};
use crate::policy::ApiSettings;

#[derive(Default)]
pub struct BaseUrls {
    pub hosts: Vec<HostPattern>,
    /// The public hosts of the cloud regions that are in use.
    pub regional: Vec<HostPattern>,
    /// One for each settings file that cannot be parsed.
    pub notices: Vec<String>,
    /// The hosts that would be found too, if every file could be believed.
    doubted: Vec<HostPattern>,
    /// The settings of each agent, with its own arguments' assignments over them.
    configured: Vec<(String, InUse)>,
    believes_all: bool,
    has_doubts: bool,
}

/// An agent's settings, and the profile and providers that it will use.
struct InUse {
    settings: Value,
    profile: Option<String>,
    providers: Vec<String>,
}

impl InUse {
    fn new(settings: Value, chooser: &Chooser) -> Self {
        let profile = chooser.profile(&settings);
        let chosen = Chosen {
            profile: profile.as_deref(),
            provider: None,
        };
        Self {
            providers: chooser.providers(&settings, chosen),
            profile,
            settings,
        }
    }

    fn values_at(&self, key: &str) -> Vec<&Value> {
        let mut values = Vec::new();
        // The first round finds a key that does not depend on a provider.
        for provider in [None].into_iter().chain(self.providers.iter().map(Some)) {
            let chosen = Chosen {
                profile: self.profile.as_deref(),
                provider: provider.map(String::as_str),
            };
            values.extend(keys::values_at(&self.settings, key, chosen));
        }
        values
    }
}

impl BaseUrls {
    pub fn find(inputs: &Inputs, grant: &Grant) -> Result<Self, Unexamined> {
        let mut found = Self::search(inputs, grant, false)?;
        if found.has_doubts {
            let all = Self::search(inputs, grant, true).unwrap_or_default();
            found.doubted = [all.hosts, all.regional].concat();
        }
        Ok(found)
    }

    /// The texts at `key` that `agent` will use. Unlike `hosts`, these may be from its arguments.
    pub fn configured_at(&self, agent: &str, key: &str) -> Vec<&str> {
        let of_agent = self.configured.iter().filter(|(name, _)| name == agent);
        let values = of_agent.flat_map(|(_, in_use)| in_use.values_at(key));
        values.filter_map(Value::as_str).collect()
    }

    /// Whether settings that cannot be believed name a host that is neither believed nor `known`.
    pub fn is_any_doubted_beyond(&self, known: &[HostPattern]) -> bool {
        let mut doubted = self.doubted.iter();
        doubted.any(|host| {
            !host.is_among(known) && !self.hosts.contains(host) && !self.regional.contains(host)
        })
    }

    fn search(inputs: &Inputs, grant: &Grant, believes_all: bool) -> Result<Self, Unexamined> {
        let Inputs { policy, caller, .. } = inputs;
        let mut found = Self {
            believes_all,
            ..Self::default()
        };
        for name in &policy.network.base_url_variables {
            if let Some(url) = policy.variable(name, caller).and_then(|url| url.to_str()) {
                found.hosts.extend(HostPattern::from_url(url));
            }
        }
        for file in &policy.network.base_url_files {
            if let Some(settings) = found.read(&file.path, inputs, grant)? {
                found.add(keys::values_named(&settings, &file.keys));
            }
        }
        for described in &policy.network.apis {
            found.add_providers_in_use(described, inputs, grant)?;
        }
        Ok(found)
    }

    fn add_providers_in_use(
        &mut self,
        described: &ApiSettings,
        inputs: &Inputs,
        grant: &Grant,
    ) -> Result<(), Unexamined> {
        let chooser = Chooser::new(&described.agent, &described.api, &inputs.invocation);
        let mut settings = Value::Null;
        for template in &described.files {
            // An earlier file may name the profile that has a file of its own.
            let profile = chooser.profile(&settings);
            if let Some(path) = path_for_profile(template, profile.as_deref())
                && let Some(later @ Value::Object(_)) = self.read(&path, inputs, grant)?
            {
                settings::merge(&mut settings, later);
            }
        }

        self.regional
            .extend(regions::hosts(&described.api, &settings, inputs));

        let mut in_use = InUse::new(settings, &chooser);
        for key in &described.api.urls {
            self.add(in_use.values_at(key));
        }
        chooser.assign_in(&mut in_use.settings);
        self.configured.push((described.agent.clone(), in_use));
        Ok(())
    }

    fn add(&mut self, urls: Vec<&Value>) {
        for url in urls {
            if let Some(host) = url.as_str().and_then(HostPattern::from_url)
                && !self.hosts.contains(&host)
            {
                self.hosts.push(host);
            }
        }
    }

    /// The settings at `path`, if they are there and can be believed.
    fn read(&mut self, path: &Path, inputs: &Inputs, grant: &Grant) -> Examined<Value> {
        let Some(mut file) = examine::target_in_reach(path)?.filter(Resolved::is_file) else {
            return Ok(None);
        };
        if !grant.limits.outer_launch_has(Access::Read, &file.path) {
            // The agent cannot read it either.
            return Ok(None);
        }
        // `Trust` is asked last, so that it sees any change that was made before the reading.
        let opened = file.open_and_update().map_err(Into::into);
        let contents = opened.and_then(|opened| files::read_opened(&opened, SMALL_FILE));
        let is_believed =
            grant.trust.believes(&file) && !inputs.store.lies_in_agent_writable(&file)?;
        self.has_doubts |= !is_believed;
        if !is_believed && !self.believes_all {
            return Ok(None);
        }
        let Some(bytes) = examine::outcome(path, contents)? else {
            return Ok(None);
        };
        match Format::of(path, &bytes).parse(&bytes) {
            Ok(settings) => Ok(Some(settings)),
            Err(malformed) => {
                let notice = format!("no base URL is taken from {}: {malformed}", show(path));
                self.notices.push(notice);
                Ok(None)
            }
        }
    }
}

/// `None` if the file's name needs a profile and there is none that can be part of a name.
fn path_for_profile(template: &Path, profile: Option<&str>) -> Option<PathBuf> {
    let Some(name) = template.file_name()?.to_str() else {
        return Some(template.to_owned());
    };
    let chosen = Chosen {
        profile: profile.filter(|profile| !profile.contains('/')),
        provider: None,
    };
    Some(template.with_file_name(chosen.fill(name)?))
}
