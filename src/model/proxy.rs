//! What the proxy is told, and what it records.

use serde::{Deserialize, Serialize};

use super::{Host, HostPattern, SavedHostRules, Upstream};

#[derive(Clone, Default)]
pub struct ProxyRules {
    /// The network is open, and the proxy is there only for credentials.
    pub allows_all: bool,
    /// The hosts that are allowed for as long as the launch runs.
    pub hosts: Vec<HostPattern>,
    pub saved: SavedHostRules,
    /// The allowed hosts that may resolve to an address that is not public.
    pub private: Vec<HostPattern>,
    pub upstream: Upstream,
}

/// The proxy's answer to one connection. Its JSON is a stored format.
///
/// It holds no path, query or header, because those may carry secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyDecision {
    pub host: String,
    pub port: u16,
    pub allowed: bool,
    /// The option that allowed the connection, or the message that refused it.
    pub reason: String,
}

impl ProxyDecision {
    /// Whether the connection was for the host's own loopback, which `--allow-port` opens.
    pub fn is_for_localhost(&self) -> bool {
        Host::parse(&self.host).is_ok_and(|host| host.is_localhost())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_decision_is_read_and_written_back_unchanged() {
        let stored = r#"{"host":"[::1]","port":81,"allowed":true,"reason":"--allow-port 81"}"#;
        let decision: ProxyDecision = serde_json::from_str(stored).unwrap();
        assert!(decision.is_for_localhost());
        assert_eq!(serde_json::to_string(&decision).unwrap(), stored);
    }
}
