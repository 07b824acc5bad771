//! Explaining whether a host can be reached.

use super::{Explainer, Explanation, LaunchOption, Remedy, Suggestion};
use crate::model::{HostPattern, NetworkMode};
use crate::policy::Authority;

impl Explainer<'_> {
    pub fn explain_host(&self, host: &HostPattern) -> Explanation {
        let network = &self.report.network;
        if network.mode == NetworkMode::Open {
            return Explanation::allowed("the network is open");
        }
        let listed = network.hosts.iter().find(|listed| listed.covers(host));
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
        if let Some(listed) = listed {
            return Explanation::allowed(format!("{listed} is in the allowlist"));
        }
        if let Some(port) = loopback_port
            && network.ports.contains(&port)
        {
            return Explanation::allowed(suggestion.to_string());
        }
        Explanation::denied("it is not in the allowlist", Remedy::Add(suggestion))
    }
}
