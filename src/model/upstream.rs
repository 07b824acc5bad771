//! The user's own proxies, which allowed connections still go through.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use super::{HTTP_PORT, Host, HostAndPort, Site, Url};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UpstreamError {
    /// The value is not repeated, because it may hold a password.
    #[error(
        "{variable} is not a proxy that the launch's own can go through; \
         set it to http://[USER:PASSWORD@]HOST[:PORT], or unset it"
    )]
    Unusable { variable: String },
}

/// What the proxy variables say. It is not `Debug`: it holds passwords.
#[derive(Clone, Default)]
pub struct Upstream {
    https: Option<UpstreamProxy>,
    http: Option<UpstreamProxy>,
    /// Each entry of `no_proxy`, as it was written and as it was read.
    exemptions: Vec<(String, Exemption)>,
}

#[derive(Clone)]
pub struct UpstreamProxy {
    pub host: Host,
    pub port: u16,
    /// The value of the `Proxy-Authorization` header.
    authorization: Option<String>,
}

/// What a client asks a proxy for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// A CONNECT request.
    Tunnel,
    /// A request for an `http://` URL.
    PlainHttp,
}

impl Upstream {
    /// Reads `https_proxy`, `http_proxy`, `all_proxy` and `no_proxy`, in lower or upper case.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, UpstreamError> {
        let https = proxy_from_variable("https_proxy", &lookup)?;
        let http = proxy_from_variable("http_proxy", &lookup)?;
        let mut exemptions = Vec::new();
        if let Some(no_proxy) = Variable::find("no_proxy", &lookup) {
            for entry in no_proxy.value.split([',', ' ']) {
                exemptions.extend(Exemption::parse(entry).map(|read| (entry.to_owned(), read)));
            }
        }
        Ok(Self {
            https,
            http,
            exemptions,
        })
    }

    pub fn has_password(&self) -> bool {
        let mut proxies = self.https.iter().chain(&self.http);
        proxies.any(|proxy| proxy.authorization.is_some())
    }

    pub fn has_proxy_for_plain_http(&self) -> bool {
        self.http.is_some()
    }

    /// The entries of `no_proxy`, as they were written, that exempt none of `sites`.
    pub fn exemptions_apart_from(&self, sites: &[&Site]) -> Vec<&str> {
        let mut entries = Vec::new();
        for (text, exemption) in &self.exemptions {
            if !sites.iter().any(|site| exemption.may_cover(site)) {
                entries.push(text.as_str());
            }
        }
        entries
    }

    /// The proxy to go through on the way to `port` on `host`, if there is one.
    pub fn proxy_for(&self, host: &Host, port: u16, traffic: Traffic) -> Option<&UpstreamProxy> {
        let mut exemptions = self.exemptions.iter();
        let is_exempt = exemptions.any(|(_, entry)| entry.covers(host, port));
        if is_exempt || host.is_localhost() {
            return None;
        }
        if traffic == Traffic::PlainHttp || port == HTTP_PORT {
            return self.http.as_ref();
        }
        self.https.as_ref()
    }
}

struct Variable {
    name: String,
    value: String,
}

impl Variable {
    /// The lower-case name wins over the upper-case one. A blank value counts as unset.
    fn find(name: &str, lookup: &impl Fn(&str) -> Option<String>) -> Option<Self> {
        for name in [name.to_owned(), name.to_uppercase()] {
            if let Some(value) = lookup(&name)
                && !value.trim().is_empty()
            {
                return Some(Self { name, value });
            }
        }
        None
    }
}

/// The proxy that the variable `name` gives, or else the one that `all_proxy` gives.
fn proxy_from_variable(
    name: &str,
    lookup: &impl Fn(&str) -> Option<String>,
) -> Result<Option<UpstreamProxy>, UpstreamError> {
    for name in [name, "all_proxy"] {
        let Some(Variable { name, value }) = Variable::find(name, lookup) else {
            continue;
        };
        return match UpstreamProxy::parse(value.trim()) {
            Some(proxy) => Ok(Some(proxy)),
            None => Err(UpstreamError::Unusable { variable: name }),
        };
    }
    Ok(None)
}

impl UpstreamProxy {
    fn parse(value: &str) -> Option<Self> {
        let mut text = value.to_owned();
        if !text.contains("://") {
            text.insert_str(0, "http://");
        }
        let url = Url::parse(&text)?;
        if url.scheme != "http" {
            return None;
        }
        // With an unescaped `/` or `#` in the password, the user name would pass for the host.
        if url.rest.contains('@') {
            return None;
        }
        Some(Self {
            host: url.host,
            port: url.port.unwrap_or(HTTP_PORT),
            authorization: url.userinfo.map(basic_authorization),
        })
    }

    /// A whole `Proxy-Authorization` line. It is empty if the user gave no credentials.
    pub fn authorization_line(&self) -> String {
        match &self.authorization {
            Some(value) => format!("Proxy-Authorization: {value}\r\n"),
            None => String::new(),
        }
    }
}

fn basic_authorization(userinfo: &str) -> String {
    let mut credentials: Vec<u8> = percent_decode_str(userinfo).collect();
    if !userinfo.contains(':') {
        credentials.push(b':');
    }
    format!("Basic {}", BASE64.encode(credentials))
}

/// One entry of `no_proxy`.
#[derive(Clone)]
enum Exemption {
    Everything,
    Range(IpNet),
    /// An address, or a name and every name beneath it. Without a port it covers every port.
    Host(HostAndPort),
}

impl Exemption {
    /// An entry that cannot be read exempts nothing.
    fn parse(entry: &str) -> Option<Self> {
        if entry == "*" {
            return Some(Self::Everything);
        }
        if let Some((network, prefix_length)) = entry.split_once('/') {
            // `IpNet`'s own parser would accept an address such as 010.0.0.0.
            let network: IpAddr = network.parse().ok()?;
            let range = IpNet::new(network, prefix_length.parse().ok()?).ok()?;
            return Some(Self::Range(range));
        }
        let domain = HostAndPort::parse(entry.trim_start_matches(['*', '.'])).ok()?;
        Some(Self::Host(domain))
    }

    /// Clients differ in which names of loopback they take for the same.
    fn may_cover(&self, site: &Site) -> bool {
        let names = site.hosts.host().all_names();
        names.iter().any(|name| self.covers(name, site.port()))
            || matches!(self, Self::Host(entry) if site.is_at(&entry.host, site.port()))
    }

    fn covers(&self, host: &Host, port: u16) -> bool {
        match self {
            Self::Everything => true,
            Self::Range(range) => matches!(host, Host::Address(address) if range.contains(address)),
            Self::Host(entry) => {
                let covers_host = *host == entry.host || host.is_beneath(&entry.host);
                let covers_port = entry.port.is_none() || entry.port == Some(port);
                covers_host && covers_port
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn upstream(variables: &[(&str, &str)]) -> Result<Upstream, UpstreamError> {
        let variables = BTreeMap::from_iter(variables.iter().copied());
        Upstream::from_variables(|name| Some(variables.get(name)?.to_string()))
    }

    /// The proxy that is used for `destination`, or "direct".
    fn route(upstream: &Upstream, destination: &str, traffic: Traffic) -> String {
        let HostAndPort { host, port } = HostAndPort::parse(destination).unwrap();
        match upstream.proxy_for(&host, port.unwrap_or(443), traffic) {
            Some(proxy) => format!("{}:{}", proxy.host, proxy.port),
            None => "direct".to_owned(),
        }
    }

    #[test]
    fn no_proxy_exempts_domains_ports_addresses_and_ranges() {
        let list = ".a.test, b.test:8443,*.c.test,10.0.0.0/8,2001:db8::/32,192.0.2.1,";
        let upstream = upstream(&[("HTTPS_PROXY", "p.test:3128"), ("no_proxy", list)]).unwrap();
        let exempt = "a.test X.A.test b.test:8443 x.c.test 10.9.9.9 2001:db8::1 192.0.2.1 ::1";
        for host in exempt.split(' ') {
            assert_eq!(route(&upstream, host, Traffic::Tunnel), "direct", "{host}");
        }
        for host in "xa.test b.test 11.0.0.1 2001:db9::1 192.0.2.11".split(' ') {
            let route = route(&upstream, host, Traffic::Tunnel);
            assert_eq!(route, "p.test:3128", "{host}");
        }
    }

    #[test]
    fn a_star_exempts_everything_and_an_unreadable_range_nothing() {
        for (list, expected) in [
            ("*", "direct"),
            ("10.9.9.9/8", "direct"),
            ("10.0.0.1/33", "p.test:80"),
            ("010.0.0.0/8", "p.test:80"),
            ("::/0", "p.test:80"),
        ] {
            let upstream = upstream(&[("all_proxy", "p.test"), ("NO_PROXY", list)]).unwrap();
            let route = route(&upstream, "10.0.0.1", Traffic::Tunnel);
            assert_eq!(route, expected, "{list}");
        }
    }

    #[test]
    fn plain_requests_and_tunnels_to_port_80_use_the_http_proxy() {
        let upstream = upstream(&[("http_proxy", "p:1"), ("https_proxy", "p:2")]).unwrap();
        assert_eq!(route(&upstream, "a.test:443", Traffic::PlainHttp), "p:1");
        assert_eq!(route(&upstream, "a.test:80", Traffic::Tunnel), "p:1");
        assert_eq!(route(&upstream, "a.test:81", Traffic::Tunnel), "p:2");
    }

    #[test]
    fn lower_case_wins_and_all_proxy_stands_in_for_a_blank_variable() {
        let variables = [
            ("https_proxy", "p:1"),
            ("HTTPS_PROXY", "p:2"),
            ("http_proxy", " "),
            ("ALL_PROXY", "p:3"),
        ];
        let upstream = upstream(&variables).unwrap();
        assert_eq!(route(&upstream, "a.test", Traffic::Tunnel), "p:1");
        assert_eq!(route(&upstream, "a.test", Traffic::PlainHttp), "p:3");
    }

    #[test]
    fn credentials_become_basic_authorization() {
        for (userinfo, token) in [
            ("Aladdin:open%20sesame", "QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),
            ("a:%zz", "YToleno="),
            ("ab", "YWI6"),
        ] {
            let proxy = UpstreamProxy::parse(&format!("http://{userinfo}@p.test/")).unwrap();
            let expected = format!("Proxy-Authorization: Basic {token}\r\n");
            assert_eq!(proxy.authorization_line(), expected);
        }
        let anonymous = UpstreamProxy::parse("p.test").unwrap();
        assert_eq!(anonymous.authorization_line(), "");
    }

    #[test]
    fn an_unusable_proxy_is_named_without_its_value() {
        for value in ["socks5://me:hunter2@p.test", "http://me:1/hunter2@p.test"] {
            let error = upstream(&[("ALL_PROXY", value)]).err().unwrap().to_string();
            assert!(error.contains("ALL_PROXY") && !error.contains("hunter2"));
        }
    }
}
