//! The proxy that a launch starts, and the variables that lead programs to it.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use crate::grant::Inputs;
use crate::host::Caller;
use crate::host::sockets;
use crate::model::{ProxyRules, Site, Upstream, UpstreamError};
use crate::plan::PlanError;
use crate::plan::credentials::{CredentialError, Interception};
use crate::plan::environment::Variables;

/// This is above the kernel's range for outgoing ports, and is no server's default.
const PROXY_PORT: u16 = 61080;
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub struct ProxyPlan {
    pub rules: ProxyRules,
    /// Where it listens on the command's own loopback.
    pub port: u16,
    /// Ports there that lead to the same port on the host's loopback.
    pub forwarded_ports: Vec<u16>,
    /// With an open network, that loopback is the host's. The port is a free one, which this holds.
    pub on_host: Option<TcpListener>,
    pub interception: Option<Interception>,
}

/// Where the proxy listens, in a launch that may reach `forwarded_ports` of the host's loopback.
pub fn proxy_port(forwarded_ports: &[u16]) -> u16 {
    let free = (PROXY_PORT..u16::MAX).find(|port| !forwarded_ports.contains(port));
    free.unwrap_or(u16::MAX)
}

pub(super) fn upstream_of(caller: &Caller) -> Result<Upstream, UpstreamError> {
    Upstream::from_variables(|name| Some(caller.env.get(name)?.to_string_lossy().into_owned()))
}

impl ProxyPlan {
    /// An open network needs a proxy only to hold a credential, as the upstream proxy's password is.
    pub(super) fn for_open_network(
        inputs: &Inputs,
        interception: Option<Interception>,
    ) -> Result<Option<Self>, PlanError> {
        if !inputs.policy.credentials.are_outside() || inputs.caller.is_nested() {
            return Ok(None);
        }
        let upstream = upstream_of(&inputs.caller);
        if interception.is_none() && !upstream.as_ref().is_ok_and(Upstream::has_password) {
            return Ok(None);
        }
        let (listener, port) = listen_on_host().map_err(PlanError::NoProxyPort)?;
        // Without this table, the proxy could not tell other users' connections apart.
        sockets::listeners_on(port).map_err(CredentialError::SocketTable)?;
        Ok(Some(Self {
            rules: ProxyRules {
                allows_all: true,
                upstream: upstream?,
                ..ProxyRules::default()
            },
            port,
            forwarded_ports: Vec::new(),
            on_host: Some(listener),
            interception,
        }))
    }

    /// Every port of the command's loopback that leads to the proxy.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        self.forwarded_ports.iter().copied().chain([self.port])
    }

    /// The variables that point programs at the proxy.
    pub(in crate::plan) fn variables(&self, caller: &Caller) -> Variables {
        let url = format!("http://127.0.0.1:{}", self.port);
        let mut variables = Variables::new();
        let mut set = |name: &str, value: &str| {
            variables.insert(name.into(), value.into());
            variables.insert(name.to_lowercase().into(), value.into());
        };
        set("HTTPS_PROXY", &url);
        if self.rules.allows_all {
            // As little as possible takes another way than it would without the proxy.
            let sites = Vec::from_iter(self.interception.iter().flat_map(Interception::sites));
            let is_set = |name| caller.env.get(name).is_some();
            if self.rules.upstream.has_proxy_for_plain_http()
                || sites.iter().any(|site| site.is_plain)
            {
                set("HTTP_PROXY", &url);
            }
            if is_set("ALL_PROXY") || is_set("all_proxy") {
                set("ALL_PROXY", &url);
            }
            set("NO_PROXY", &self.exemptions_apart_from(&sites).join(","));
        } else {
            set("HTTP_PROXY", &url);
            set("ALL_PROXY", &url);
            set("NO_PROXY", &LOOPBACK_NAMES.join(","));
        }
        variables.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        variables
    }

    fn exemptions_apart_from(&self, sites: &[&Site]) -> Vec<&str> {
        let mut entries = self.rules.upstream.exemptions_apart_from(sites);
        if !sites.iter().any(|site| site.hosts.host().is_localhost()) {
            entries.retain(|entry| !LOOPBACK_NAMES.contains(entry));
            entries.extend(LOOPBACK_NAMES);
        }
        entries
    }
}

fn listen_on_host() -> io::Result<(TcpListener, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}
