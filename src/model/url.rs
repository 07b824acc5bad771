//! As much of a URL as says where it leads.

use super::{Host, HostAndPort};

pub const HTTP_PORT: u16 = 80;
pub const HTTPS_PORT: u16 = 443;
const SSH_PORT: u16 = 22;
/// The ports that `--allow-host` allows when it is given none.
pub const WEB_PORTS: [u16; 2] = [HTTPS_PORT, HTTP_PORT];

/// The parts of `scheme://userinfo@host:port/rest`. It is not `Debug`: it may hold a password.
pub struct Url<'a> {
    /// In lower case.
    pub scheme: String,
    pub userinfo: Option<&'a str>,
    pub host: Host,
    pub port: Option<u16>,
    /// The path, query and fragment, as they were written.
    pub rest: &'a str,
}

impl<'a> Url<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, text) = text.split_once("://")?;
        let authority_length = text.find(['/', '?', '#', '\\']).unwrap_or(text.len());
        let (mut authority, rest) = text.split_at(authority_length);
        let mut userinfo = None;
        if let Some((before, after)) = authority.rsplit_once('@') {
            userinfo = Some(before);
            authority = after;
        }
        let HostAndPort { host, port } = HostAndPort::parse(authority).ok()?;
        Some(Self {
            scheme: scheme.to_ascii_lowercase(),
            userinfo,
            host,
            port,
            rest,
        })
    }

    /// The port that the scheme implies, if the scheme is a known one.
    pub fn default_port(&self) -> Option<u16> {
        match self.scheme.as_str() {
            "https" | "wss" => Some(HTTPS_PORT),
            "http" | "ws" => Some(HTTP_PORT),
            "ssh" => Some(SSH_PORT),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_follows_the_last_at_sign_before_the_path() {
        let url = Url::parse("HTTP://me:p@ss@A.test:81/x@b.test").unwrap();
        assert_eq!(url.scheme, "http");
        assert_eq!(url.userinfo, Some("me:p@ss"));
        assert_eq!(url.host.to_string(), "a.test");
        assert_eq!(url.port, Some(81));
        assert_eq!(url.rest, "/x@b.test");
    }

    #[test]
    fn a_url_needs_a_scheme_and_a_valid_host() {
        for text in ["a.test", "http://", "http://me@/a", "http://a.test:0"] {
            assert!(Url::parse(text).is_none(), "{text}");
        }
    }
}
