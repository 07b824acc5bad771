//! Explaining whether a host can be reached.

use super::{Explainer, Explanation, LaunchOption, Remedy, Suggestion};
use crate::helper::ask_for_saved_hosts;
use crate::model::{HostPattern, NetworkMode, Viewpoint};
use crate::plan::network::proxy_port;
use crate::policy::Authority;

impl Explainer<'_> {
    pub fn explain_host(&self, host: &HostPattern) -> Explanation {
        let network = &self.report.network;
        if network.mode == NetworkMode::Open {
            return Explanation::allowed("the network is open");
        }
        let allowlist = self.present_allowlist();
        let listed = allowlist.iter().find(|listed| listed.covers(host));
        if listed.is_none() && !self.limits.allows_host(Authority::System, host) {
            return Explanation::denied(
                "it is not among the hosts that the system policy allows",
                Remedy::advice("ask the system policy's administrator"),
            );
        }

        let loopback_port = host.loopback_ports().first().copied();
        let suggestion = match loopback_port {
            Some(port) => Suggestion::new(LaunchOption::AllowPort, port.to_string()),
            None => Suggestion::new(LaunchOption::AllowHost, host.to_string()),
        };
        if network.mode == NetworkMode::None {
            let advice =
                format!("use {suggestion} in place of --net none, or of the policy that closes it");
            return Explanation::denied("the network is closed", Remedy::Advice(advice));
        }
        if let Some(port) = loopback_port
            && allowlist
                .iter()
                .any(|listed| listed.loopback_ports().contains(&port))
        {
            if !network.ports.contains(&port) {
                let rule = "it was saved after this launch began, so only the proxy leads there";
                return Explanation::allowed(rule);
            }
            if listed.is_none() {
                return Explanation::allowed(suggestion.to_string());
            }
        }
        match listed {
            Some(listed) => Explanation::allowed(format!("{listed} is in the allowlist")),
            None => Explanation::denied("it is not in the allowlist", Remedy::Add(suggestion)),
        }
    }

    /// Inside a launch, the saved hosts may no longer be those of its report.
    fn present_allowlist(&self) -> Vec<HostPattern> {
        let network = &self.report.network;
        let mut hosts = network.hosts.clone();
        if network.mode == NetworkMode::Allowlist
            && self.permissions.viewpoint == Viewpoint::Inside
            && let Ok(saved) = ask_for_saved_hosts(proxy_port(&network.ports))
        {
            hosts.retain(|host| !network.saved.contains(host));
            hosts.extend(saved);
        }
        hosts
    }
}
