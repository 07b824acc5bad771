//! Which hosts and ports a launch may reach.

use super::env::Variables;
use super::report::Network;
use crate::previous::caller::{Caller, var};
use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs;
use crate::previous::grant::Rules;
use crate::previous::policy::Policy;
use crate::previous::policy::schema::Mode;
use crate::previous::proxy::{self, HostPattern, Upstream};
use crate::previous::sandbox::host::Host;

/// Above the kernel's range for outgoing ports, and no server's default.
const PROXY_PORT: u16 = 61080;

/// The proxy that a launch starts.
pub struct Egress {
    pub rules: proxy::Rules,
    /// Where it listens on the command's own loopback.
    pub port: u16,
    /// Ports there that lead to the same port on the host's loopback.
    pub forwarded: Vec<u16>,
}

pub fn mode(policy: &Policy, caller: &Caller) -> Mode {
    let capped = if policy.ceiling.hosts.is_some() {
        Mode::Allowlist
    } else {
        Mode::Open
    };
    let outer = caller
        .outer
        .as_ref()
        .map_or(Mode::Open, |outer| outer.network.mode);
    policy.network.mode.max(capped).max(outer)
}

pub fn needs_namespace(policy: &Policy, caller: &Caller) -> bool {
    mode(policy, caller) == Mode::Allowlist && !policy.without.contains(&super::Guarantee::Network)
}

pub fn plan(
    policy: &Policy,
    caller: &Caller,
    rules: &Rules,
    host: &Host,
) -> Result<(Network, Option<Egress>)> {
    let (wanted, mode) = (&policy.network, mode(policy, caller));
    let mut asked = wanted.hosts.clone();
    for port in &wanted.ports {
        asked.push(
            format!("localhost:{port}")
                .parse()
                .context(|| "--allow-port")?,
        );
    }
    let outer = caller
        .outer
        .as_ref()
        .map(|outer| &outer.network)
        .filter(|outer| outer.mode != Mode::Open);
    if let Some(more) =
        outer.and_then(|outer| asked.iter().find(|host| !host.is_among(&outer.hosts)))
    {
        refuse!("{more} is more than the outer launch may reach; a nested launch can only narrow");
    }
    if mode != Mode::Allowlist {
        return Ok((
            Network {
                mode,
                ..Network::default()
            },
            None,
        ));
    }

    let base_urls = base_urls(policy, rules);
    let mut hosts = asked.clone();
    hosts.extend(wanted.agent_hosts.iter().chain(&base_urls).cloned());
    if let Some(ceiling) = &policy.ceiling.hosts {
        if let Some(more) = asked.iter().find(|host| !host.is_among(ceiling)) {
            refuse!(
                "{more} is not among the hosts that the system policy allows; ask its administrator"
            );
        }
        hosts.retain(|host| host.is_among(ceiling));
        hosts.extend(
            ceiling
                .iter()
                .filter(|_| wanted.mode == Mode::Open)
                .cloned(),
        );
    }
    // A nested launch can make no namespace, so it has the outer launch's proxy or nothing.
    if let Some(outer) = outer {
        if let Some(extra) = outer
            .hosts
            .iter()
            .find(|host| wanted.mode != Mode::Open && !host.is_among(&hosts))
        {
            refuse!(
                "a nested launch shares the outer launch's proxy, which also allows {extra}; \
                 add --allow-host '{extra}', or use --net none"
            );
        }
        return Ok((outer.clone(), None));
    }
    if !host.namespaces.usable() {
        refuse!(
            "an allowlist needs a network namespace ({}); see `inbounds doctor`, use --net none, or \
             restrict the container's network instead",
            host.namespaces,
        );
    }
    hosts.sort_by_cached_key(HostPattern::to_string);
    hosts.dedup();
    // Clients skip the proxy for loopback, so an allowed address there needs a door of its own.
    let mut ports: Vec<u16> = hosts.iter().flat_map(HostPattern::loopback_ports).collect();
    ports.sort_unstable();
    ports.dedup();
    // The user chose the agent's API, which may well be a gateway on their own network.
    let private: Vec<_> = wanted.private.iter().chain(&base_urls).cloned().collect();
    let upstream = Upstream::from_env().context(|| "cannot use the upstream proxy")?;
    let port = (PROXY_PORT..u16::MAX)
        .find(|port| !ports.contains(port))
        .unwrap_or(u16::MAX);
    let rules = proxy::Rules {
        hosts: hosts.clone(),
        private: private.clone(),
        upstream,
    };
    Ok((
        Network {
            mode,
            hosts,
            ports: ports.clone(),
            private,
        },
        Some(Egress {
            rules,
            port,
            forwarded: ports,
        }),
    ))
}

/// Where the agent's API is configured to be. A file that the command can write does not count.
fn base_urls(policy: &Policy, rules: &Rules) -> Vec<HostPattern> {
    let value = |name: &String| {
        policy
            .env
            .set
            .get(std::ffi::OsStr::new(name))
            .cloned()
            .or_else(|| var(name))
    };
    let mut urls: Vec<String> = policy
        .network
        .base_urls
        .iter()
        .filter_map(|name| value(name)?.into_string().ok())
        .collect();
    for (file, keys) in &policy.network.base_url_files {
        let Some(file) = fs::existing(file).filter(|file| !rules.controls(file)) else {
            continue;
        };
        let text = String::from_utf8_lossy(&file.read(1 << 20).unwrap_or_default()).into_owned();
        for line in text
            .lines()
            .filter(|line| !line.trim_start().starts_with(['#', '/']))
        {
            // In JSON, TOML and .env files alike, the word after a key is its value.
            let words: Vec<_> = line
                .split(['"', '\'', '=', ' ', '\t', ',', '{', '}'])
                .filter(|word| !["", ":"].contains(word))
                .collect();
            urls.extend(
                words
                    .windows(2)
                    .filter(|pair| keys.iter().any(|key| key == pair[0]))
                    .map(|pair| pair[1].to_owned()),
            );
        }
    }
    urls.iter()
        .filter_map(|url| HostPattern::from_url(url))
        .collect()
}

impl Egress {
    pub fn point_at_proxy(&self, set: &mut Variables) {
        let url = format!("http://127.0.0.1:{}", self.port);
        let direct = "localhost,127.0.0.1,::1";
        for (name, value) in [
            ("HTTP_PROXY", &*url),
            ("HTTPS_PROXY", &url),
            ("ALL_PROXY", &url),
            ("NO_PROXY", direct),
        ] {
            set.extend(
                [name.to_owned(), name.to_lowercase()].map(|name| (name.into(), value.into())),
            );
        }
        set.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    }
}
