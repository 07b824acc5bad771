//! The name or address of a host on the network, in one canonical spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const LOCALHOST: &str = "localhost";
const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    #[error("that is no IPv6 address")]
    BadIpv6Address,
    #[error("an IPv4 address is four decimal numbers up to 255")]
    BadIpv4Address,
    #[error("the name is empty")]
    Empty,
    #[error("an international name must be in its xn-- form")]
    NotAscii,
    #[error("a name holds only letters, digits, `-`, `_` and `.`, after an optional `*.`")]
    BadCharacter,
    #[error("a part of the name is empty or too long")]
    BadLength,
    #[error("the port must be a number from 1 to 65535")]
    BadPort,
}

/// The proxy matches and resolves this value. Nothing after it sees the client's own spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// In lower case, without a trailing dot.
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn localhost() -> Self {
        Self::Name(LOCALHOST.to_owned())
    }

    /// Parses a name or an address. An IPv6 address may be in brackets.
    pub fn parse(text: &str) -> Result<Self, HostError> {
        if let Some(inner) = between_brackets(text) {
            let address: Ipv6Addr = inner.parse().map_err(|_| HostError::BadIpv6Address)?;
            return Ok(Self::Address(address.to_canonical()));
        }
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        check_name(&name)?;
        Ok(Self::Name(name))
    }

    /// Whether this is `localhost`, 127.0.0.1 or ::1.
    pub fn is_localhost(&self) -> bool {
        match self {
            Self::Name(name) => name == LOCALHOST,
            Self::Address(IpAddr::V4(address)) => *address == Ipv4Addr::LOCALHOST,
            Self::Address(IpAddr::V6(address)) => *address == Ipv6Addr::LOCALHOST,
        }
    }

    /// This host by each name that a client may know it by. Only loopback has several.
    pub fn all_names(&self) -> Vec<Self> {
        if !self.is_localhost() {
            return vec![self.clone()];
        }
        let [ipv4, ipv6] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        vec![Self::localhost(), Self::Address(ipv4), Self::Address(ipv6)]
    }

    pub fn is_address(&self) -> bool {
        matches!(self, Self::Address(_))
    }

    /// Whether this is a name with at least one more label in front of `parent`.
    pub fn is_beneath(&self, parent: &Self) -> bool {
        let (Self::Name(name), Self::Name(parent)) = (self, parent) else {
            return false;
        };
        let Some(labels) = name.strip_suffix(parent) else {
            return false;
        };
        labels.ends_with('.')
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

fn between_brackets(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.strip_suffix(']')
}

fn check_name(name: &str) -> Result<(), HostError> {
    if name.is_empty() {
        return Err(HostError::Empty);
    }
    if !name.is_ascii() {
        return Err(HostError::NotAscii);
    }
    if !name.bytes().all(is_name_byte) {
        return Err(HostError::BadCharacter);
    }
    if name.len() > MAX_NAME_BYTES || !name.split('.').all(has_label_length) {
        return Err(HostError::BadLength);
    }
    // The resolver would read 0x7f.1 and 2130706433 as addresses.
    let last_label = name.rsplit('.').next().unwrap_or_default();
    if last_label.starts_with("0x") || has_only_digits(last_label) {
        return Err(HostError::BadIpv4Address);
    }
    Ok(())
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn has_label_length(label: &str) -> bool {
    (1..=MAX_LABEL_BYTES).contains(&label.len())
}

fn has_only_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A host, and the port that was written after it, if one was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostAndPort {
    pub host: Host,
    pub port: Option<u16>,
}

impl HostAndPort {
    /// Parses `HOST`, `HOST:PORT`, `[IPV6]:PORT` or a bare IPv6 address.
    pub fn parse(text: &str) -> Result<Self, HostError> {
        if let Some((host, port)) = text.rsplit_once(':')
            && (host.ends_with(']') || !host.contains(':'))
        {
            let port = Some(parse_port(port)?);
            let host = Host::parse(host)?;
            return Ok(Self { host, port });
        }
        let host = Host::parse(text)?;
        Ok(Self { host, port: None })
    }
}

fn parse_port(text: &str) -> Result<u16, HostError> {
    match text.parse() {
        // `parse` alone would accept a leading `+`.
        Ok(port) if port != 0 && has_only_digits(text) => Ok(port),
        _ => Err(HostError::BadPort),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_host_becomes_one_that_parses_to_the_same() {
        for (text, canonical) in [
            ("Example.COM.", "example.com"),
            ("2001:DB8:0::1", "[2001:db8::1]"),
            ("[::ffff:192.0.2.1]", "192.0.2.1"),
        ] {
            let host = Host::parse(text).unwrap();
            assert_eq!(host.to_string(), canonical);
            assert_eq!(Host::parse(canonical), Ok(host));
        }
    }

    #[test]
    fn each_kind_of_mistake_has_its_own_error() {
        for (text, expected) in [
            ("[a]", HostError::BadIpv6Address),
            ("0x7f.1", HostError::BadIpv4Address),
            ("a.0x1", HostError::BadIpv4Address),
            (".", HostError::Empty),
            ("bücher.test", HostError::NotAscii),
            ("a b", HostError::BadCharacter),
            ("a..b", HostError::BadLength),
            ("a:+1", HostError::BadPort),
            ("a b:0", HostError::BadPort),
        ] {
            assert_eq!(HostAndPort::parse(text), Err(expected), "{text}");
        }
    }

    #[test]
    fn a_label_may_have_63_bytes_and_a_name_253() {
        assert!(Host::parse(&"a".repeat(63)).is_ok());
        assert_eq!(Host::parse(&"a".repeat(64)), Err(HostError::BadLength));

        let longest = format!("{}a", "a.".repeat(126));
        assert!(Host::parse(&longest).is_ok());
        assert_eq!(Host::parse(&(longest + "a")), Err(HostError::BadLength));
    }

    #[test]
    fn an_ipv6_address_has_a_port_only_after_brackets() {
        assert_eq!(HostAndPort::parse("::1:80").unwrap().port, None);
        assert_eq!(HostAndPort::parse("[::1]:80").unwrap().port, Some(80));
    }

    #[test]
    fn localhost_is_one_name_and_two_addresses() {
        for text in ["LocalHost.", "127.0.0.1", "[::1]", "::ffff:127.0.0.1"] {
            assert!(Host::parse(text).unwrap().is_localhost(), "{text}");
        }
        for text in ["a.localhost", "127.0.0.2", "0.0.0.0", "::"] {
            assert!(!Host::parse(text).unwrap().is_localhost(), "{text}");
        }
    }
}
