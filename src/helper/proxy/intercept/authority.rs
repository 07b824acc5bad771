//! The launch's certificate authority. Its key is made in the proxy's memory, and stays there.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    NameConstraints,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

use crate::helper::proxy::connector::cryptography;
use crate::model::{Host, Site};

/// No real host has a name beneath this one.
const NO_NAME: &str = "invalid";

pub struct Authority {
    /// In PEM.
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// A CA that can vouch for `sites`, and for no other host.
    pub fn new<'s>(sites: impl Iterator<Item = &'s Site>) -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::default();
        params.distinguished_name = named("inbounds CA for one launch");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.name_constraints = Some(constraints(
            sites.flat_map(|site| site.hosts.host().all_names()),
        ));
        Ok(Self {
            certificate: params.self_signed(&key)?.pem(),
            issuer: Issuer::new(params, key),
        })
    }

    /// A certificate is quick to make, so each connection gets a new one.
    pub fn acceptor_for(&self, host: &Host) -> io::Result<TlsAcceptor> {
        let config = self.config_for(host).map_err(io::Error::other)?;
        Ok(TlsAcceptor::from(Arc::new(config)))
    }

    fn config_for(&self, host: &Host) -> Result<ServerConfig, Box<dyn Error + Send + Sync>> {
        let names = host.all_names().into_iter().map(|host| match host {
            Host::Name(name) => name,
            Host::Address(address) => address.to_string(),
        });
        let mut params = CertificateParams::new(Vec::from_iter(names))?;
        params.distinguished_name = named("inbounds proxy");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];

        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let mut config = ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key.into())?;
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        // No later connection could resume a session.
        config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
        Ok(config)
    }
}

fn named(name: &str) -> DistinguishedName {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::CommonName, name);
    subject
}

/// A kind of name that no constraint mentions would be free, so both kinds are always mentioned.
fn constraints(hosts: impl Iterator<Item = Host>) -> NameConstraints {
    let subnet = |ip, bits| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(ip, bits));
    let mut permitted = vec![GeneralSubtree::DnsName(NO_NAME.to_owned())];
    let mut excluded = vec![subnet([0; 4].into(), 0), subnet([0u8; 16].into(), 0)];
    for host in hosts {
        let subtree = match host {
            Host::Name(name) => GeneralSubtree::DnsName(name),
            Host::Address(ip @ IpAddr::V4(_)) => subnet(ip, 32),
            Host::Address(ip @ IpAddr::V6(_)) => subnet(ip, 128),
        };
        if matches!(subtree, GeneralSubtree::IpAddress(_)) {
            excluded.clear();
        }
        if !permitted.contains(&subtree) {
            permitted.push(subtree);
        }
    }
    NameConstraints {
        permitted_subtrees: permitted,
        excluded_subtrees: excluded,
    }
}

#[cfg(test)]
mod tests {
    use rustls::pki_types::CertificateDer;
    use rustls::pki_types::pem::PemObject;
    use rustls::{ClientConnection, RootCertStore, ServerConnection};

    use super::*;
    use crate::helper::proxy::connector::client_config;

    /// Whether a client that trusts `authority` accepts its certificate for `host`.
    fn is_accepted(authority: &Authority, host: &str) -> bool {
        let mut roots = RootCertStore::empty();
        let root = CertificateDer::from_pem_slice(authority.certificate.as_bytes());
        roots.add(root.unwrap()).unwrap();
        let config = client_config(roots).unwrap();
        let name = host.to_owned().try_into().unwrap();
        let mut client = ClientConnection::new(config.into(), name).unwrap();
        let config = authority.config_for(&Host::parse(host).unwrap()).unwrap();
        let mut server = ServerConnection::new(config.into()).unwrap();

        let mut hello = Vec::new();
        client.write_tls(&mut hello).unwrap();
        server.read_tls(&mut &hello[..]).unwrap();
        server.process_new_packets().unwrap();
        let mut answer = Vec::new();
        server.write_tls(&mut answer).unwrap();
        client.read_tls(&mut &answer[..]).unwrap();
        client.process_new_packets().is_ok() && !client.is_handshaking()
    }

    fn authority_for(sites: &[&str]) -> Authority {
        let sites: Vec<Site> = sites.iter().map(|site| site.parse().unwrap()).collect();
        Authority::new(sites.iter()).unwrap()
    }

    #[test]
    fn the_ca_can_vouch_only_for_its_own_hosts() {
        let for_names = authority_for(&["api.example.com", "*.example.org"]);
        assert!(is_accepted(&for_names, "api.example.com"));
        assert!(is_accepted(&for_names, "a.example.org"));
        for other in ["example.com", "bank.example", "192.0.2.1", "2001:db8::1"] {
            assert!(!is_accepted(&for_names, other), "{other}");
        }

        let for_address = authority_for(&["192.0.2.1:8443"]);
        assert!(is_accepted(&for_address, "192.0.2.1"));
        for other in ["example.com", "192.0.2.2", "2001:db8::1"] {
            assert!(!is_accepted(&for_address, other), "{other}");
        }
    }
}
