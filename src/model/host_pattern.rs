//! The patterns that say which hosts a command may connect to.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Host, HostAndPort, HostError, Url, WEB_PORTS};

const WILDCARD_PREFIX: &str = "*.";
const FORMS: &str =
    "write example.com, *.example.com or an IP address, with :PORT unless it is 443 or 80";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostPatternError {
    /// The text is not repeated, because a URL may hold a password.
    #[error("a URL or address range is not a host; {FORMS}")]
    UrlOrRange,
    #[error("{text:?} is not a host: {cause}; {FORMS}")]
    BadHost { text: String, cause: HostError },
    #[error("{text:?} is not a host: an address takes no wildcard; {FORMS}")]
    WildcardAddress { text: String },
}

/// An exact name, `*.example.com` or an IP address, with a port or else 443 and 80.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    host: Host,
    /// A wildcard stands for the names beneath `host`, and not for `host` itself.
    is_wildcard: bool,
    port: Option<u16>,
}

impl HostPattern {
    /// The pattern `localhost:PORT`.
    pub fn localhost(port: u16) -> Self {
        Self::exactly(Host::localhost(), port)
    }

    /// Exactly the host and port that `url` leads to.
    pub fn from_url(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim())?;
        let default_port = url.default_port()?;
        Some(Self::exactly(url.host, url.port.unwrap_or(default_port)))
    }

    /// Exactly the destination of one connection. Loopback is `localhost`, however it was named.
    pub fn for_connection(host: &Host, port: u16) -> Self {
        if host.is_localhost() {
            return Self::localhost(port);
        }
        Self::exactly(host.clone(), port)
    }

    /// This as a user would write it: without a web port, except on the host's own loopback.
    pub fn with_web_ports(&self) -> Self {
        let is_implied = |port: &u16| WEB_PORTS.contains(port) && !self.host.is_localhost();
        Self {
            port: self.port.filter(|port| !is_implied(port)),
            ..self.clone()
        }
    }

    /// This with `port`, unless it names one.
    pub fn with_default_port(self, port: u16) -> Self {
        Self {
            port: self.port.or(Some(port)),
            ..self
        }
    }

    /// The host itself, or the one beneath which a wildcard's names lie.
    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    fn exactly(host: Host, port: u16) -> Self {
        Self {
            host,
            is_wildcard: false,
            port: Some(port),
        }
    }

    /// Whether this allows a connection to `port` on `host`.
    pub fn allows(&self, host: &Host, port: u16) -> bool {
        self.allows_host(host) && self.ports().contains(&port)
    }

    /// Like `allows`, for a host as a client would spell it.
    #[cfg(any(test, fuzzing))]
    pub fn matches(&self, host: &str, port: u16) -> bool {
        Host::parse(host).is_ok_and(|host| self.allows(&host, port))
    }

    /// Whether this allows everything that `other` allows.
    pub fn covers(&self, other: &Self) -> bool {
        let covers_hosts = if other.is_wildcard {
            self.is_wildcard && (other.host == self.host || other.host.is_beneath(&self.host))
        } else {
            self.allows_host(&other.host)
        };
        covers_hosts && other.ports().iter().all(|port| self.ports().contains(port))
    }

    /// Whether one pattern of `list` covers this.
    pub fn is_among(&self, list: &[Self]) -> bool {
        list.iter().any(|wider| wider.covers(self))
    }

    /// Its ports, if it names the host's own loopback.
    pub fn loopback_ports(&self) -> Vec<u16> {
        if self.is_wildcard || !self.host.is_localhost() {
            return Vec::new();
        }
        self.ports().to_vec()
    }

    fn allows_host(&self, host: &Host) -> bool {
        if self.is_wildcard {
            host.is_beneath(&self.host)
        } else {
            *host == self.host
        }
    }

    fn ports(&self) -> &[u16] {
        match &self.port {
            Some(port) => std::slice::from_ref(port),
            None => &WEB_PORTS,
        }
    }
}

impl FromStr for HostPattern {
    type Err = HostPatternError;

    fn from_str(text: &str) -> Result<Self, HostPatternError> {
        if text.contains(['/', '@']) {
            return Err(HostPatternError::UrlOrRange);
        }
        let is_wildcard = text.starts_with(WILDCARD_PREFIX);
        let without_wildcard = text.strip_prefix(WILDCARD_PREFIX).unwrap_or(text);
        let HostAndPort { host, port } = match HostAndPort::parse(without_wildcard) {
            Ok(parsed) => parsed,
            Err(cause) => {
                let text = text.to_owned();
                return Err(HostPatternError::BadHost { text, cause });
            }
        };
        if is_wildcard && host.is_address() {
            let text = text.to_owned();
            return Err(HostPatternError::WildcardAddress { text });
        }
        Ok(Self {
            host,
            is_wildcard,
            port,
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_wildcard {
            f.write_str(WILDCARD_PREFIX)?;
        }
        write!(f, "{}", self.host)?;
        if let Some(port) = self.port {
            write!(f, ":{port}")?;
        }
        Ok(())
    }
}

impl TryFrom<String> for HostPattern {
    type Error = HostPatternError;

    fn try_from(text: String) -> Result<Self, HostPatternError> {
        text.parse()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> HostPattern {
        text.parse().unwrap()
    }

    #[test]
    fn names_match_on_label_boundaries_whatever_their_case_or_trailing_dot() {
        for (text, host, port, expected) in [
            ("Example.COM.", "eXample.com", 443, true),
            ("example.com", "example.com.", 80, true),
            ("example.com", "example.com..", 80, false),
            ("example.com", "example.com", 22, false),
            ("example.com:22", "example.com", 443, false),
            ("example.com", "www.example.com", 443, false),
            ("*.example.com", "a.b.example.com", 443, true),
            ("*.example.com", "example.com", 443, false),
            ("*.example.com", ".example.com", 443, false),
            ("*.example.com", "notexample.com", 443, false),
            ("*.example.com", "a.example.com.other.test", 443, false),
            ("*.example.com", "other.test\0.example.com", 443, false),
            ("*.example.com", "other.test/.example.com", 443, false),
            ("2001:db8::1", "[2001:DB8:0::1]", 443, true),
            ("192.0.2.1:81", "::ffff:192.0.2.1", 81, true),
            ("192.0.2.1", "192.0.2.01", 443, false),
        ] {
            assert_eq!(pattern(text).matches(host, port), expected, "{text} {host}");
        }
    }

    #[test]
    fn near_misses_are_refused_with_the_right_forms() {
        let misses = "|*|*.|a.*.b|*a.b|a b|a..b|a:|a:0|a:+1|a:65536|:80|[a]|[::1|*.1.2.3.4|1.2.3\
                      |0x7f.1|2130706433|bücher.test|10.0.0.0/8|a,b|https://me:hunter2@a.test";
        for text in misses.split('|') {
            let error = text.parse::<HostPattern>().unwrap_err().to_string();
            assert!(error.contains("*.example.com") && !error.contains("hunter2"));
        }
    }

    #[test]
    fn an_error_gives_the_text_and_the_cause() {
        let error = "*.192.0.2.1".parse::<HostPattern>().unwrap_err();
        assert_eq!(
            error.to_string(),
            "\"*.192.0.2.1\" is not a host: an address takes no wildcard; \
             write example.com, *.example.com or an IP address, with :PORT unless it is 443 or 80"
        );
    }

    #[test]
    fn localhost_with_a_port_is_the_pattern_that_a_user_would_write() {
        assert_eq!(HostPattern::localhost(3000), pattern("localhost:3000"));
    }

    #[test]
    fn a_url_gives_its_exact_host_and_port() {
        for (url, expected) in [
            ("https://me:p@ss@API.test/v1?a@b", Some("api.test:443")),
            ("http://[::1]:8080", Some("[::1]:8080")),
            ("http://a.test\\@b.test", Some("a.test:80")),
            ("https://*.test", None),
            ("file:///a", None),
            ("api.test", None),
        ] {
            assert_eq!(HostPattern::from_url(url), expected.map(pattern), "{url}");
        }
    }

    #[test]
    fn only_the_hosts_own_loopback_has_loopback_ports() {
        assert_eq!(pattern("LocalHost:81").loopback_ports(), [81]);
        assert_eq!(pattern("::1").loopback_ports(), [443, 80]);
        assert!(pattern("*.localhost").loopback_ports().is_empty());
    }

    fn matches_all_that_the_other_does(
        wide: &HostPattern,
        narrow: &HostPattern,
        hosts: &[String],
    ) -> bool {
        for host in hosts {
            for port in [80, 81, 443] {
                if narrow.matches(host, port) && !wide.matches(host, port) {
                    return false;
                }
            }
        }
        true
    }

    #[test]
    fn patterns_round_trip_and_cover_exactly_those_that_match_no_more() {
        let mut patterns = vec![pattern("::1"), pattern("[::1]:80")];
        let mut hosts = vec!["::1".to_owned()];
        for name in ["a", "a.a", "ba.a", "b.a.a", "b"] {
            hosts.extend([name.to_owned(), format!("z.{name}")]);
            for port in ["", ":80", ":81"] {
                patterns.push(pattern(&format!("{name}{port}")));
                patterns.push(pattern(&format!("*.{name}{port}")));
            }
        }
        for wide in &patterns {
            assert_eq!(*wide, pattern(&wide.to_string()));
            for narrow in &patterns {
                let expected = matches_all_that_the_other_does(wide, narrow, &hosts);
                assert_eq!(wide.covers(narrow), expected, "{wide} {narrow}");
            }
        }
    }
}
