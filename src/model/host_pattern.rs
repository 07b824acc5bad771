//! Hosts in one canonical spelling, and the patterns that allow them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const DEFAULT_PORTS: [u16; 2] = [443, 80];

/// What is matched is what is resolved: nothing downstream sees the client's own spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Host {
    /// Lower case, without a trailing dot.
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if let Some(inner) = text.strip_prefix('[').and_then(|t| t.strip_suffix(']')) {
            let address: Ipv6Addr = inner.parse().map_err(|_| "that is no IPv6 address")?;
            return Ok(Self::Address(address.to_canonical()));
        }
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let legal = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let last = name.rsplit('.').next().unwrap_or_default();
        if name.is_empty() {
            Err("the name is empty")
        } else if !name.is_ascii() {
            Err("an international name must be in its xn-- form")
        } else if !name.chars().all(legal) {
            Err("a name holds only letters, digits, `-`, `_` and `.`, after an optional `*.`")
        } else if name.len() > 253 || name.split('.').any(|l| l.is_empty() || l.len() > 63) {
            Err("a part of the name is empty or too long")
        } else if last.starts_with("0x") || last.bytes().all(|b| b.is_ascii_digit()) {
            // The resolver would read 0x7f.1 and 2130706433 as addresses.
            Err("an IPv4 address is four decimal numbers up to 255")
        } else {
            Ok(Self::Name(name))
        }
    }

    /// Parses `HOST`, `HOST:PORT`, `[IPV6]:PORT` or a bare IPv6 address.
    pub fn with_port(text: &str) -> Result<(Self, Option<u16>), &'static str> {
        match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                let digits = port.bytes().all(|b| b.is_ascii_digit());
                let port = port.parse().ok().filter(|&port| digits && port != 0);
                let port = port.ok_or("the port must be a number from 1 to 65535")?;
                Ok((Self::parse(host)?, Some(port)))
            }
            _ => Ok((Self::parse(text)?, None)),
        }
    }

    pub fn is_localhost(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(ip) => *ip == Ipv4Addr::LOCALHOST || *ip == Ipv6Addr::LOCALHOST,
        }
    }

    /// Whether this is a name with at least one more label in front of `parent`.
    pub fn is_beneath(&self, parent: &Self) -> bool {
        let (Self::Name(name), Self::Name(parent)) = (self, parent) else {
            return false;
        };
        name.strip_suffix(parent).is_some_and(|l| l.ends_with('.'))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "{name}"),
            Self::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// The parts of `scheme://user@host:port/rest`.
pub(super) struct Url<'a> {
    pub scheme: String,
    pub user: Option<&'a str>,
    pub host: Host,
    pub port: Option<u16>,
    pub rest: &'a str,
}

impl<'a> Url<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, text) = text.split_once("://")?;
        let end = text.find(['/', '?', '#', '\\']).unwrap_or(text.len());
        let (authority, rest) = text.split_at(end);
        let (user, authority) = match authority.rsplit_once('@') {
            Some((user, authority)) => (Some(user), authority),
            None => (None, authority),
        };
        let (host, port) = Host::with_port(authority).ok()?;
        Some(Self {
            scheme: scheme.to_ascii_lowercase(),
            user,
            host,
            port,
            rest,
        })
    }
}

/// An exact name, `*.example.com` or an IP address, with a port or else 443 and 80.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    host: Host,
    wildcard: bool,
    port: Option<u16>,
}

impl HostPattern {
    /// Exactly the host and port that `url` leads to.
    pub fn from_url(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim())?;
        let default = match url.scheme.as_str() {
            "https" | "wss" => 443,
            "http" | "ws" => 80,
            "ssh" => 22,
            _ => return None,
        };
        Some(Self {
            host: url.host,
            wildcard: false,
            port: Some(url.port.unwrap_or(default)),
        })
    }

    pub fn matches(&self, host: &str, port: u16) -> bool {
        Host::parse(host).is_ok_and(|host| self.admits(&host, port))
    }

    pub(super) fn admits(&self, host: &Host, port: u16) -> bool {
        let named = match self.wildcard {
            true => host.is_beneath(&self.host),
            false => *host == self.host,
        };
        named && self.ports().contains(&port)
    }

    /// Whether everything that `other` matches is matched by this too.
    pub fn covers(&self, other: &Self) -> bool {
        let named = (self.wildcard == other.wildcard && self.host == other.host)
            || (self.wildcard && other.host.is_beneath(&self.host));
        named && other.ports().iter().all(|port| self.ports().contains(port))
    }

    /// Whether one pattern of `list` covers this.
    pub fn is_among(&self, list: &[Self]) -> bool {
        list.iter().any(|wider| wider.covers(self))
    }

    /// Its ports, if it names the host's own loopback.
    pub fn loopback_ports(&self) -> Vec<u16> {
        match !self.wildcard && self.host.is_localhost() {
            true => self.ports().to_vec(),
            false => Vec::new(),
        }
    }

    fn ports(&self) -> &[u16] {
        match &self.port {
            Some(port) => std::slice::from_ref(port),
            None => &DEFAULT_PORTS,
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "write example.com, *.example.com or an IP address, \
                             with :PORT unless it is 443 or 80";
        if text.contains(['/', '@']) {
            // Not echoed: a URL may hold a password.
            return Err(format!("a URL or address range is not a host; {FORMS}"));
        }
        let invalid = |cause| format!("{text:?} is not a host: {cause}; {FORMS}");
        let parent = text.strip_prefix("*.");
        let (host, port) = Host::with_port(parent.unwrap_or(text)).map_err(invalid)?;
        if parent.is_some() && matches!(host, Host::Address(_)) {
            return Err(invalid("an address takes no wildcard"));
        }
        Ok(Self {
            host,
            wildcard: parent.is_some(),
            port,
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.wildcard { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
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
            let error = text.parse::<HostPattern>().unwrap_err();
            assert!(error.contains("*.example.com") && !error.contains("hunter2"));
        }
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

    #[test]
    fn patterns_round_trip_and_cover_exactly_those_that_match_no_more() {
        let names = ["a", "a.a", "ba.a", "b.a.a", "b"];
        let mut patterns = vec![pattern("::1"), pattern("[::1]:80")];
        let mut hosts = vec!["::1".to_owned()];
        for name in names {
            hosts.extend([name.to_owned(), format!("z.{name}")]);
            for port in ["", ":80", ":81"] {
                patterns.extend(["", "*."].map(|star| pattern(&format!("{star}{name}{port}"))));
            }
        }
        for wide in &patterns {
            assert_eq!(*wide, pattern(&wide.to_string()));
            for narrow in &patterns {
                let subset = [80, 81, 443].iter().all(|&port| {
                    let mut matched = hosts.iter().filter(|host| narrow.matches(host, port));
                    matched.all(|host| wide.matches(host, port))
                });
                assert_eq!(wide.covers(narrow), subset, "{wide} {narrow}");
            }
        }
    }
}
