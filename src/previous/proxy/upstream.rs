//! The user's own proxy, which allowed connections still go through.

use std::net::IpAddr;

use super::address::within;
use super::pattern::{Host, Url};

/// Not `Debug`: it holds passwords.
#[derive(Clone, Default)]
pub struct Upstream {
    https: Option<Hop>,
    http: Option<Hop>,
    no_proxy: String,
}

#[derive(Clone)]
pub(super) struct Hop {
    pub host: Host,
    pub port: u16,
    /// A whole `Proxy-Authorization` line, or nothing.
    pub authorization: String,
}

impl Upstream {
    pub fn from_env() -> Result<Self, String> {
        Self::from_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let find = |name: &str| {
            let mut spellings = [name.to_owned(), name.to_uppercase()].into_iter();
            spellings.find_map(|name| {
                let value = variable(&name).filter(|value| !value.trim().is_empty())?;
                Some((name, value))
            })
        };
        let hop = |name| {
            let found = find(name).or_else(|| find("all_proxy"));
            let parsed = found.map(|(name, value)| {
                Hop::parse(value.trim()).ok_or(format!(
                    "{name} is not a proxy that an allowlist can go through; \
                     set it to http://[USER:PASSWORD@]HOST[:PORT], or unset it"
                ))
            });
            parsed.transpose()
        };
        Ok(Self {
            https: hop("https_proxy")?,
            http: hop("http_proxy")?,
            no_proxy: find("no_proxy").unwrap_or_default().1,
        })
    }

    /// The proxy to go through, if any. `plain` is a request for an `http://` URL.
    pub(super) fn hop(&self, host: &Host, port: u16, plain: bool) -> Option<&Hop> {
        let mut entries = self.no_proxy.split([',', ' ']);
        if host.is_localhost() || entries.any(|entry| exempts(entry, host, port)) {
            None
        } else if plain || port == 80 {
            self.http.as_ref()
        } else {
            self.https.as_ref()
        }
    }
}

/// Whether one `NO_PROXY` entry (`*`, a domain, an address or a range) covers this destination.
fn exempts(entry: &str, host: &Host, port: u16) -> bool {
    if let (Some((network, bits)), Host::Address(address)) = (entry.split_once('/'), host) {
        let range = network.parse::<IpAddr>().ok().zip(bits.parse().ok());
        return range.is_some_and(|(network, bits)| within(*address, network, bits));
    }
    entry == "*"
        || Host::with_port(entry.trim_start_matches(['*', '.'])).is_ok_and(|(domain, only)| {
            (*host == domain || host.is_beneath(&domain)) && only.is_none_or(|only| only == port)
        })
}

impl Hop {
    fn parse(value: &str) -> Option<Self> {
        let scheme = if value.contains("://") { "" } else { "http://" };
        let text = format!("{scheme}{value}");
        let url = Url::parse(&text).filter(|url| url.scheme == "http")?;
        if url.rest.contains('@') {
            // An unescaped `/` or `#` in the password: the user name would pass for the host.
            return None;
        }
        let authorization = url.user.map_or(String::new(), |user| {
            let colon = if user.contains(':') { "" } else { ":" };
            let token = base64(&percent_decode(&format!("{user}{colon}")));
            format!("Proxy-Authorization: Basic {token}\r\n")
        });
        Some(Self {
            host: url.host,
            port: url.port.unwrap_or(80),
            authorization,
        })
    }
}

fn percent_decode(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| !digits.starts_with('+'));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    bytes
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let encode = |group: &[u8]| {
        let byte = |index| usize::from(group.get(index).copied().unwrap_or(0));
        let bits = byte(0) << 16 | byte(1) << 8 | byte(2);
        [0, 1, 2, 3].map(|place| match place <= group.len() {
            true => char::from(DIGITS[bits >> (18 - 6 * place) & 63]),
            false => '=',
        })
    };
    bytes.chunks(3).flat_map(encode).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upstream(variables: &[(&str, &str)]) -> Result<Upstream, String> {
        Upstream::from_variables(|name| {
            let found = variables.iter().find(|(key, _)| *key == name);
            found.map(|(_, value)| (*value).to_owned())
        })
    }

    #[test]
    fn no_proxy_exempts_domains_ports_addresses_and_ranges() {
        let list = ".a.test, b.test:8443,*.c.test,10.0.0.0/8,2001:db8::/32,192.0.2.1,";
        let upstream = upstream(&[("HTTPS_PROXY", "p.test:3128"), ("no_proxy", list)]).unwrap();
        let direct = |text| {
            let (host, port) = Host::with_port(text).unwrap();
            upstream.hop(&host, port.unwrap_or(443), false).is_none()
        };
        let exempt = "a.test X.A.test b.test:8443 x.c.test 10.9.9.9 2001:db8::1 192.0.2.1 ::1";
        for host in exempt.split(' ') {
            assert!(direct(host), "{host}");
        }
        for host in "xa.test b.test 11.0.0.1 2001:db9::1 192.0.2.11".split(' ') {
            assert!(!direct(host), "{host}");
        }
    }

    #[test]
    fn credentials_become_basic_authorization() {
        for (user, token) in [
            ("Aladdin:open%20sesame", "QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),
            ("a:%zz", "YToleno="),
            ("ab", "YWI6"),
        ] {
            let hop = Hop::parse(&format!("http://{user}@p.test/")).unwrap();
            let expected = format!("Proxy-Authorization: Basic {token}\r\n");
            assert_eq!(hop.authorization, expected);
        }
    }

    #[test]
    fn an_unusable_proxy_is_named_without_its_value() {
        for value in ["socks5://me:hunter2@p.test", "http://me:1/hunter2@p.test"] {
            let error = upstream(&[("ALL_PROXY", value)]).err().unwrap();
            assert!(error.contains("ALL_PROXY") && !error.contains("hunter2"));
        }
    }
}
