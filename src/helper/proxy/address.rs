//! Which addresses are on the public internet. Whoever runs a name's DNS can point it anywhere.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressKind {
    Public,
    Loopback,
    LinkLocal,
    Private,
    Reserved,
}

impl AddressKind {
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_ipv4(address),
            IpAddr::V6(address) => Self::of_ipv6(address),
        }
    }

    fn of_ipv4(address: Ipv4Addr) -> Self {
        match address.octets() {
            // Connecting to 0.0.0.0 reaches loopback.
            [0 | 127, ..] => Self::Loopback,
            [169, 254, ..] => Self::LinkLocal,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Self::Private,
            // Azure's host services sit on a public-looking address.
            [168, 63, 129, 16] => Self::Private,
            [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..] => Self::Reserved,
            _ => Self::Public,
        }
    }

    fn of_ipv6(address: Ipv6Addr) -> Self {
        match address.segments() {
            [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Self::Loopback,
            // NAT64 and 6to4 lead to the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                let bits = (u32::from(high) << 16) | u32::from(low);
                Self::of_ipv4(Ipv4Addr::from_bits(bits))
            }
            [0xfe80..=0xfebf, ..] => Self::LinkLocal,
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Self::Private,
            // Teredo tunnels.
            [0x2001, 0, ..] => Self::Reserved,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Reserved,
        }
    }
}

impl fmt::Display for AddressKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Public => "public",
            Self::Loopback => "loopback",
            Self::LinkLocal => "link-local",
            Self::Private => "private",
            Self::Reserved => "reserved",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_classified_at_the_edges_of_each_range_and_in_every_wrapping() {
        let loopback = "127.0.0.1 127.255.255.255 0.0.0.0 :: ::1 ::ffff:127.0.0.1 2002:7f00:1::";
        let link_local = "169.254.0.0 169.254.255.255 fe80::1 febf::1 64:ff9b::169.254.0.1";
        let private = "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 \
                       100.127.255.255 fc00:: fdff::1 fec0::1 ::ffff:10.0.0.1";
        let reserved = "224.0.0.1 255.255.255.255 192.0.0.1 198.19.0.1 ff02::1 ::10.0.0.1 2001::1";
        let public = "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 \
                      169.255.0.0 223.255.255.255 2001:db8::1 64:ff9b::192.0.2.1 ::ffff:192.0.2.1";
        for (addresses, expected) in [
            (loopback, AddressKind::Loopback),
            (link_local, AddressKind::LinkLocal),
            (private, AddressKind::Private),
            (reserved, AddressKind::Reserved),
            (public, AddressKind::Public),
        ] {
            for address in addresses.split(' ') {
                let kind = AddressKind::of(address.parse().unwrap());
                assert_eq!(kind, expected, "{address}");
            }
        }
    }
}
