//! Which addresses an allowed name may lead to. Whoever runs a name's DNS can point it anywhere.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The kind of an address that is not on the public internet.
pub fn non_public(address: IpAddr) -> Option<&'static str> {
    match address.to_canonical() {
        IpAddr::V4(address) => version_4(address),
        IpAddr::V6(address) => version_6(address),
    }
}

fn version_4(address: Ipv4Addr) -> Option<&'static str> {
    match address.octets() {
        // Connecting to 0.0.0.0 reaches loopback.
        [0 | 127, ..] => Some("loopback"),
        [169, 254, ..] => Some("link-local"),
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Some("private"),
        // Azure's host services sit on a public-looking address.
        [168, 63, 129, 16] => Some("private"),
        [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..] => Some("reserved"),
        _ => None,
    }
}

fn version_6(address: Ipv6Addr) -> Option<&'static str> {
    let embedded = |high: u16, low: u16| version_4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Some("loopback"),
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0xfe80..=0xfebf, ..] => Some("link-local"),
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Some("private"),
        // Teredo.
        [0x2001, 0, ..] => Some("reserved"),
        [0x2000..=0x3fff, ..] => None,
        _ => Some("reserved"),
    }
}

/// Whether `address` shares its first `bits` with `network`.
pub fn within(address: IpAddr, network: IpAddr, bits: u32) -> bool {
    match (address, network) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits,
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits,
        _ => false,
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
        for (addresses, kind) in [
            (loopback, Some("loopback")),
            (link_local, Some("link-local")),
            (private, Some("private")),
            (reserved, Some("reserved")),
            (public, None),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(non_public(address.parse().unwrap()), kind, "{address}");
            }
        }
    }
}
