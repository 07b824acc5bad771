//! A server that a credential is for.

use std::fmt;
use std::str::FromStr;

use super::{HTTPS_PORT, Host, HostPattern, HostPatternError, Url};

#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    #[error(transparent)]
    Host(#[from] HostPatternError),
    /// The text is not repeated, because a URL may hold a password.
    #[error("it is not an http:// or https:// URL")]
    NotUrl,
    #[error("a key goes over plain HTTP only to localhost, and {0} is not that; use https://")]
    PlainAndRemote(Host),
}

/// A host or a wildcard, with one port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub hosts: HostPattern,
    /// It speaks HTTP without TLS. Only the host's own loopback may.
    pub is_plain: bool,
}

impl Site {
    pub fn from_url(text: &str) -> Result<Self, SiteError> {
        let url = Url::parse(text.trim()).ok_or(SiteError::NotUrl)?;
        let is_plain = match url.scheme.as_str() {
            "https" | "wss" => false,
            "http" | "ws" if url.host.is_localhost() => true,
            "http" | "ws" => return Err(SiteError::PlainAndRemote(url.host)),
            _ => return Err(SiteError::NotUrl),
        };
        let hosts = HostPattern::from_url(text).ok_or(SiteError::NotUrl)?;
        Ok(Self { hosts, is_plain })
    }

    /// A port on loopback is one service, by whichever name it is asked for.
    pub fn is_at(&self, host: &Host, port: u16) -> bool {
        self.hosts.allows(host, port)
            || (host.is_localhost() && self.hosts.loopback_ports().contains(&port))
    }

    pub fn port(&self) -> u16 {
        self.hosts.port().unwrap_or(HTTPS_PORT)
    }
}

/// A host without a scheme speaks TLS, on port 443 unless it names another.
impl FromStr for Site {
    type Err = SiteError;

    fn from_str(text: &str) -> Result<Self, SiteError> {
        if text.contains("://") {
            return Self::from_url(text);
        }
        let hosts: HostPattern = text.parse()?;
        Ok(Self {
            hosts: hosts.with_default_port(HTTPS_PORT),
            is_plain: false,
        })
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scheme = if self.is_plain { "http://" } else { "" };
        write!(f, "{scheme}{}", self.hosts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_at(site: &str, host: &str, port: u16) -> bool {
        let site: Site = site.parse().unwrap();
        site.is_at(&Host::parse(host).unwrap(), port)
    }

    #[test]
    fn a_site_has_one_port_and_loopback_has_several_names() {
        assert!(is_at("api.example.com", "API.example.com.", 443));
        assert!(!is_at("api.example.com", "api.example.com", 80));
        assert!(!is_at("api.example.com", "a.api.example.com", 443));
        assert!(is_at("https://example.com:8443/v1", "example.com", 8443));
        assert!(!is_at("https://example.com:8443/v1", "example.com", 443));
        assert!(is_at("http://localhost:4000", "::1", 4000));
        assert!(!is_at("http://localhost:4000", "127.0.0.2", 4000));
    }

    #[test]
    fn plain_http_is_only_for_loopback() {
        for url in ["http://example.com", "http://10.0.0.1", "ftp://localhost"] {
            assert!(url.parse::<Site>().is_err(), "{url}");
        }
    }
}
