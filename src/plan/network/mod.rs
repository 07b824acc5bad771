//! Which hosts and ports a launch may reach.

mod base_urls;
mod keys;
mod provider;
mod proxy;
mod regions;

use super::credentials::Interception;
use super::{Brokering, PlanError};
use crate::base::resolve::resolve;
use crate::grant::{Grant, Inputs};
use crate::host::kernel::NetworkNamespace;
use crate::host::{Caller, Kernel};
use crate::model::report::NetworkReport;
use crate::model::{
    ABI_SOCKETS, Duty, Guarantee, HostPattern, NetworkMode, ProxyRules, SavedHostRules,
};
use crate::policy::{Authority, Limits, NetworkPolicy, Policy, catalog};
pub use base_urls::BaseUrls;
pub use proxy::{ProxyPlan, proxy_port};

#[derive(Default)]
pub struct NetworkPlan {
    pub report: NetworkReport,
    pub proxy: Option<ProxyPlan>,
    pub notices: Vec<String>,
}

pub fn namespace_need(policy: &Policy, caller: &Caller) -> NetworkNamespace {
    if is_allowlist(policy, &Limits::new(&policy.ceiling, caller)) {
        NetworkNamespace::Needed
    } else {
        NetworkNamespace::NotNeeded
    }
}

pub(super) fn is_allowlist(policy: &Policy, limits: &Limits) -> bool {
    mode(policy, limits) == NetworkMode::Allowlist
}

/// A name service also looks up hosts, so its socket is only for a launch with an open network.
pub(super) fn may_ask_name_service(
    inputs: &Inputs,
    grant: &Grant,
    kernel: &Kernel,
    broker: &Brokering,
) -> bool {
    let can_grant_one_socket = kernel.abi >= ABI_SOCKETS || broker.does(Duty::Sockets);
    can_grant_one_socket && mode(&inputs.policy, &grant.limits) == NetworkMode::Open
}

pub(super) fn mode(policy: &Policy, limits: &Limits) -> NetworkMode {
    if policy.waives(Guarantee::Network) {
        return NetworkMode::Open;
    }
    limits.network_mode(policy.network.mode)
}

pub(super) fn plan(
    inputs: &Inputs,
    grant: &Grant,
    kernel: &Kernel,
    broker: &Brokering,
    interception: Option<Interception>,
) -> Result<NetworkPlan, PlanError> {
    let wanted = &inputs.policy.network;
    let limits = &grant.limits;
    let mode = mode(&inputs.policy, limits);
    if mode == NetworkMode::Open {
        return Ok(NetworkPlan {
            proxy: ProxyPlan::for_open_network(inputs, interception)?,
            ..NetworkPlan::default()
        });
    }

    let mut asked = wanted.hosts.clone();
    asked.extend(
        wanted
            .ports
            .iter()
            .map(|&port| HostPattern::localhost(port)),
    );
    if let Some(host) = first_beyond(&asked, limits, Authority::OuterLaunch) {
        return Err(PlanError::HostBeyondOuterLaunch(host));
    }
    if mode == NetworkMode::None {
        let report = NetworkReport {
            mode,
            ..NetworkReport::default()
        };
        return Ok(NetworkPlan {
            report,
            ..NetworkPlan::default()
        });
    }
    if let Some(host) = first_beyond(&asked, limits, Authority::System) {
        return Err(PlanError::HostBeyondCeiling(host));
    }

    let base_urls = BaseUrls::find(inputs, grant)?;
    let apis = [&base_urls.hosts[..], &base_urls.regional].concat();
    let hosts = allowlist(asked, wanted, &apis, limits);
    if let Some(outer) = &inputs.caller.outer
        && outer.network.mode != NetworkMode::Open
    {
        return share_outer_proxy(&outer.network, wanted, &hosts);
    }
    if !kernel.has_network_namespace
        && let Some(obstacle) = broker.obstacle_to(Duty::Network)
    {
        let why = kernel.why_no_network_namespace();
        return Err(PlanError::NoNetworkNamespace(why, obstacle));
    }
    // The user chose the agent's API, which may well be a gateway on their own network.
    let private = [wanted.private.clone(), base_urls.hosts.clone()].concat();
    let saved = saved_hosts(inputs, grant);
    let planned = own_proxy(hosts, saved, private, &inputs.caller, interception)?;

    let mut notices = base_urls.notices.clone();
    if base_urls.is_any_doubted_beyond(&planned.report.hosts) {
        // The host is not named, so that the notice cannot advertise one that a command chose.
        notices.push(
            "a command could have written the agent's settings, so their base URL is not allowed; \
             add --allow-host for it if it is yours"
                .to_owned(),
        );
    }
    Ok(NetworkPlan { notices, ..planned })
}

/// A saved host that the ceiling does not allow is left out, and stops no launch.
fn saved_hosts(inputs: &Inputs, grant: &Grant) -> SavedHostRules {
    let wanted = &inputs.policy.network;
    let policy = catalog::user_path(&inputs.caller);
    let mut rules = SavedHostRules {
        at_launch: Vec::new(),
        policy: policy.map(|path| resolve(&path).map_or(path, |found| found.path)),
        journal_length: wanted.journal_length,
        workspace: grant.workspace_dir().map(|dir| dir.path.clone()),
        ceiling: grant.limits.hosts(Authority::System).map(<[_]>::to_vec),
    };
    for saved in &wanted.saved_hosts {
        if saved
            .allowance
            .host()
            .is_some_and(|host| rules.is_under_ceiling(host))
        {
            rules.at_launch.push(saved.clone());
        }
    }
    rules
}

fn first_beyond(
    hosts: &[HostPattern],
    limits: &Limits,
    authority: Authority,
) -> Option<HostPattern> {
    hosts
        .iter()
        .find(|host| !limits.allows_host(authority, host))
        .cloned()
}

/// The hosts that were asked for, and as many of the agent's own as the ceiling allows.
fn allowlist(
    asked: Vec<HostPattern>,
    wanted: &NetworkPolicy,
    base_urls: &[HostPattern],
    limits: &Limits,
) -> Vec<HostPattern> {
    let mut hosts = asked;
    for host in wanted.agent_hosts.iter().chain(base_urls) {
        if limits.allows_host(Authority::System, host) {
            hosts.push(host.clone());
        }
    }
    // A launch that asks for no allowlist of its own gets all that the ceiling allows.
    if wanted.mode == NetworkMode::Open {
        hosts.extend_from_slice(limits.hosts(Authority::System).unwrap_or_default());
    }
    hosts.sort_by_cached_key(HostPattern::to_string);
    hosts.dedup();
    hosts
}

/// A nested launch can make no namespace, so it has the outer launch's proxy or nothing.
fn share_outer_proxy(
    outer: &NetworkReport,
    wanted: &NetworkPolicy,
    hosts: &[HostPattern],
) -> Result<NetworkPlan, PlanError> {
    // A saved host joins every allowlist, and so this one too.
    let is_extra = |host: &&HostPattern| !host.is_among(hosts) && !outer.saved.contains(host);
    if wanted.mode != NetworkMode::Open
        && let Some(extra) = outer.hosts.iter().find(is_extra)
    {
        return Err(PlanError::OuterProxyIsWider(extra.clone()));
    }
    Ok(NetworkPlan {
        report: outer.clone(),
        ..NetworkPlan::default()
    })
}

fn own_proxy(
    hosts: Vec<HostPattern>,
    saved: SavedHostRules,
    private: Vec<HostPattern>,
    caller: &Caller,
    interception: Option<Interception>,
) -> Result<NetworkPlan, PlanError> {
    let mut only_saved = Vec::new();
    for host in saved
        .at_launch
        .iter()
        .filter_map(|each| each.allowance.host())
    {
        if !hosts.contains(host) && !only_saved.contains(host) {
            only_saved.push(host.clone());
        }
    }
    let all = [hosts.as_slice(), &only_saved].concat();
    // Clients skip the proxy for loopback, so each allowed port there needs a listener of its own.
    let mut ports: Vec<u16> = all.iter().flat_map(HostPattern::loopback_ports).collect();
    ports.sort_unstable();
    ports.dedup();
    let upstream = proxy::upstream_of(caller)?;

    let report = NetworkReport {
        mode: NetworkMode::Allowlist,
        hosts: all,
        saved: only_saved,
        ports: ports.clone(),
        private: private.clone(),
        vsock: false,
    };
    let proxy = ProxyPlan {
        rules: ProxyRules {
            allows_all: false,
            hosts,
            saved,
            private,
            upstream,
        },
        port: proxy_port(&ports),
        forwarded_ports: ports,
        on_host: None,
        interception,
    };
    Ok(NetworkPlan {
        report,
        proxy: Some(proxy),
        notices: Vec::new(),
    })
}
