//! Deciding whether a destination is allowed, and recording the decision.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use super::address::AddressKind;
use super::dial::{self, Destination};
use super::saved_hosts::SavedHosts;
use crate::model::{Allowance, HostPattern, ProxyDecision, ProxyRules, Reach, Saved};

/// Why the rules do not allow a destination.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("{destination} is not allowed; add {}", option_that_would_allow(.destination))]
    NotListed {
        destination: Destination,
        /// What the user can run in order to allow it at once.
        command: Option<String>,
    },
    #[error("{destination} is not allowed by the system policy; ask its administrator")]
    BeyondCeiling { destination: Destination },
    #[error(
        "{} resolves to a {kind} address; if it should, add \
         private_hosts = [\"{destination}\"] under [network] in a policy",
        .destination.host
    )]
    NotPublic {
        destination: Destination,
        kind: AddressKind,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum AuthorizeError {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("cannot write the audit log: {0}")]
    NotRecorded(io::Error),
}

#[derive(Debug)]
pub struct Allowed {
    /// The option that allows the destination, as the log shows it.
    option: String,
    /// Only a saved host allows it, which the user may remove.
    is_revocable: bool,
    /// The addresses that were checked. A second lookup could give others.
    ///
    /// A failed lookup denies nothing, because an upstream proxy may still know the name.
    pub addresses: io::Result<Vec<SocketAddr>>,
}

pub struct Authorizer<'a> {
    pub rules: &'a ProxyRules,
    pub saved: SavedHosts<'a>,
    pub log: &'a (dyn Fn(&ProxyDecision) -> io::Result<()> + Sync),
}

impl Authorizer<'_> {
    /// Authorizes `client` for as long as `destination` stays allowed. With an open network there is
    /// nothing to decide or to record.
    pub fn admit(
        &self,
        client: &Arc<TcpStream>,
        destination: &Destination,
    ) -> Result<Allowed, AuthorizeError> {
        if self.rules.allows_all {
            return Ok(Allowed {
                option: String::new(),
                is_revocable: false,
                addresses: dial::resolve(&destination.host, destination.port),
            });
        }
        let allowed = self.authorize(destination)?;
        if allowed.is_revocable {
            self.saved.watch(client, destination);
        }
        Ok(allowed)
    }

    /// Decides, and records the decision. A connection that cannot be recorded is refused.
    fn authorize(&self, destination: &Destination) -> Result<Allowed, AuthorizeError> {
        let outcome = self.decide(destination);
        let reason = match &outcome {
            Ok(allowed) => allowed.option.clone(),
            Err(denial) => denial.to_string(),
        };
        let recorded = (self.log)(&ProxyDecision {
            host: destination.host.to_string(),
            port: destination.port,
            allowed: outcome.is_ok(),
            reason,
        });
        let allowed = outcome?;
        recorded.map_err(AuthorizeError::NotRecorded)?;
        Ok(allowed)
    }

    fn decide(&self, destination: &Destination) -> Result<Allowed, Denial> {
        let lasting = self.option_that_allows(destination);
        let is_revocable = lasting.is_none();
        let Some(option) = lasting.or_else(|| self.saved_host_that_allows(destination)) else {
            return Err(self.deny_unlisted(destination.clone()));
        };
        // A name is looked up only once it is allowed, since a query can itself carry data out.
        let addresses = dial::resolve(&destination.host, destination.port);
        if let Ok(addresses) = &addresses {
            self.check_addresses(destination, addresses)?;
        }
        Ok(Allowed {
            option,
            is_revocable,
            addresses,
        })
    }

    fn option_that_allows(&self, destination: &Destination) -> Option<String> {
        let Destination { host, port } = destination;
        for pattern in &self.rules.hosts {
            if pattern.allows(host, *port) {
                return Some(format!("--allow-host {pattern}"));
            }
        }
        let mut loopback_ports = self
            .rules
            .hosts
            .iter()
            .flat_map(HostPattern::loopback_ports);
        if host.is_localhost() && loopback_ports.any(|allowed| allowed == *port) {
            return Some(format!("--allow-port {port}"));
        }
        None
    }

    fn saved_host_that_allows(&self, destination: &Destination) -> Option<String> {
        let pattern = self.saved.pattern_that_allows(destination)?;
        Some(format!("policy allow --host {pattern}"))
    }

    fn deny_unlisted(&self, destination: Destination) -> Denial {
        let rules = &self.rules.saved;
        let exact = HostPattern::for_connection(&destination.host, destination.port);
        // The ceiling may allow only one of the two ports of the web.
        let candidates = [exact.with_web_ports(), exact];
        let Some(host) = candidates
            .into_iter()
            .find(|host| rules.is_under_ceiling(host))
        else {
            return Denial::BeyondCeiling { destination };
        };
        let saved = Saved {
            allowance: Allowance::Host(host),
            reach: Reach::of(rules.workspace.as_deref()),
        };
        Denial::NotListed {
            destination,
            command: saved.command(),
        }
    }

    fn check_addresses(
        &self,
        destination: &Destination,
        addresses: &[SocketAddr],
    ) -> Result<(), Denial> {
        if self.may_be_private(destination) {
            return Ok(());
        }
        for address in addresses {
            let kind = AddressKind::of(address.ip());
            if kind != AddressKind::Public {
                let destination = destination.clone();
                return Err(Denial::NotPublic { destination, kind });
            }
        }
        Ok(())
    }

    /// A user who allows an address or `localhost` knows where it leads. Any other name can lead
    /// anywhere, so the policy must say that it is private.
    fn may_be_private(&self, destination: &Destination) -> bool {
        let Destination { host, port } = destination;
        if host.is_address() || host.is_localhost() {
            return true;
        }
        let private = &self.rules.private;
        private.iter().any(|pattern| pattern.allows(host, *port))
    }
}

fn option_that_would_allow(destination: &Destination) -> String {
    let Destination { host, port } = destination;
    if host.is_localhost() {
        return format!("--allow-port {port}");
    }
    let pattern = HostPattern::for_connection(host, *port).with_web_ports();
    format!("--allow-host {pattern}")
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::model::Host;

    fn destination(host: &str, port: u16) -> Destination {
        let host = Host::parse(host).unwrap();
        Destination { host, port }
    }

    fn rules() -> ProxyRules {
        ProxyRules {
            hosts: vec!["10.0.0.1".parse().unwrap(), "127.0.0.1:81".parse().unwrap()],
            private: vec!["lan.test:443".parse().unwrap()],
            ..ProxyRules::default()
        }
    }

    fn with_a_full_log(rules: &ProxyRules) -> Authorizer<'_> {
        Authorizer {
            rules,
            saved: SavedHosts::fixed(&rules.saved),
            log: &|_| Err(io::ErrorKind::StorageFull.into()),
        }
    }

    /// Authorizes one destination, and returns the one decision that was recorded.
    fn recorded(host: &str, port: u16) -> ProxyDecision {
        let decisions = Mutex::new(Vec::new());
        let log = |decision: &ProxyDecision| {
            decisions.lock().unwrap().push(decision.clone());
            Ok(())
        };
        let rules = rules();
        let authorizer = Authorizer {
            rules: &rules,
            saved: SavedHosts::fixed(&rules.saved),
            log: &log,
        };
        let outcome = authorizer.authorize(&destination(host, port));
        let decisions = decisions.lock().unwrap();
        assert_eq!(decisions.len(), 1);
        assert_eq!(decisions[0].allowed, outcome.is_ok());
        decisions[0].clone()
    }

    #[test]
    fn an_allowed_destination_is_recorded_with_the_option_that_allows_it() {
        for (host, port, reason) in [
            ("10.0.0.1", 443, "--allow-host 10.0.0.1"),
            ("localhost", 81, "--allow-port 81"),
            ("::1", 81, "--allow-port 81"),
        ] {
            let decision = recorded(host, port);
            assert!(decision.allowed, "{host}");
            assert_eq!(decision.reason, reason);
        }
    }

    #[test]
    fn a_denial_names_the_option_to_add() {
        for (host, port, option) in [
            ("192.0.2.1", 443, "--allow-host 192.0.2.1"),
            ("192.0.2.1", 80, "--allow-host 192.0.2.1"),
            ("10.0.0.1", 81, "--allow-host 10.0.0.1:81"),
            ("localhost", 443, "--allow-port 443"),
        ] {
            let decision = recorded(host, port);
            assert!(!decision.allowed, "{host}");
            let expected = format!("{host}:{port} is not allowed; add {option}");
            assert_eq!(decision.reason, expected);
        }
    }

    #[test]
    fn one_private_address_denies_a_name_unless_the_policy_expects_it_on_that_port() {
        let rules = rules();
        let authorizer = with_a_full_log(&rules);
        let mixed = [
            "192.0.2.1:80".parse().unwrap(),
            "10.0.0.1:80".parse().unwrap(),
        ];
        let expected = destination("lan.test", 443);
        let unexpected = destination("lan.test", 80);

        assert_eq!(authorizer.check_addresses(&expected, &mixed), Ok(()));
        assert_eq!(authorizer.check_addresses(&unexpected, &mixed[..1]), Ok(()));
        let denial = authorizer.check_addresses(&unexpected, &mixed).unwrap_err();
        assert_eq!(
            denial.to_string(),
            "lan.test resolves to a private address; if it should, add \
             private_hosts = [\"lan.test:80\"] under [network] in a policy"
        );
    }

    #[test]
    fn a_log_that_fails_refuses_what_is_allowed_and_leaves_a_denial_as_it_is() {
        let rules = rules();
        let authorizer = with_a_full_log(&rules);
        let listed = authorizer.authorize(&destination("localhost", 81));
        assert!(matches!(listed, Err(AuthorizeError::NotRecorded(_))));
        let unlisted = authorizer.authorize(&destination("localhost", 82));
        assert!(matches!(unlisted, Err(AuthorizeError::Denied(_))));
    }
}
